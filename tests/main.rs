//! Tests from outside: the library through its public interface, and the built command.

mod cli;
mod imports;
mod library;
