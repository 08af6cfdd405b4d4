//! The page. It draws what the worker reports, and keeps the visitor's ratings.

mod address;
mod browser;
mod discover;
mod engine;
mod lab;
mod messages;
mod models;
mod opener;
mod ratings;
mod runs;
mod shell;
mod site;
mod state;
mod yours;

fn main() {
    console_error_panic_hook::set_once();
    leptos::mount::mount_to_body(shell::Shell);
}
