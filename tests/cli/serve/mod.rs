//! `serve`, on a loopback port.

mod access;
mod endpoints;
mod load;
mod process;
mod reloading;
mod rules;
mod shop;
mod users;
