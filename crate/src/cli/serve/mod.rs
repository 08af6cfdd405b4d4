//! `cinecoder serve`
//!
//! A request passes through [`connections`], [`access`] and [`routes`], is parsed by [`requests`], and
//! is answered on a thread of the [`scheduler`] from the current [`snapshot`]. [`reload`] replaces
//! that when the files change.

mod access;
mod batcher;
mod completeness;
mod connections;
mod error;
mod lane;
mod loader;
mod metrics;
mod reload;
mod requests;
mod routes;
mod scheduler;
mod snapshot;

use std::net::ToSocketAddrs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::http::HeaderValue;
use clap::Args;

use super::options::{ItemTableFlags, ReadFlags};
use super::print::{print_diagnostics, print_note};
use access::AccessPolicy;
use loader::{Loader, SourceFiles};
use metrics::Metrics;
use scheduler::Scheduler;

/// One thread for connections keeps this many cores busy with scoring.
const CORES_PER_CONNECTION_THREAD: usize = 4;

/// Answer requests over HTTP, and reload the model, the items and the histories when their files change
#[derive(Args)]
#[command(
    after_help = r#"If CINECODER_TOKEN is set, every request but /health needs it as a bearer token.
If CINECODER_USER_SECRET is set, a browser may send "user" with "user_signature", which is the
HMAC-SHA256 of the id under that secret, in hex.

Examples:
  cinecoder serve shop.safetensors --items stock.csv --history orders.csv
  curl localhost:8000/recommend -d '{"history": ["1", "2"], "k": 5}'
  curl localhost:8000/recommend -d '{"user": "c1", "where": ["price<=20"]}'
  curl localhost:8000/openapi.json"#
)]
pub struct Serve {
    /// A file from `cinecoder train`
    model: PathBuf,
    #[command(flatten)]
    items: ItemTableFlags,
    /// Events in any format that `train` reads, so that a request can name a user
    #[arg(long, value_name = "FILE")]
    history: Option<PathBuf>,
    /// The address to listen on. Any but a loopback address needs a token
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The port; 0 takes any that is free
    #[arg(long, default_value_t = 8000)]
    port: u16,
    /// Answer anyone who can reach the address, with no token and under any host name
    #[arg(long)]
    no_token: bool,
    /// Let pages of this origin call the server, such as https://shop.example. May be repeated
    #[arg(long, value_name = "ORIGIN", value_parser = access::parse_origin)]
    cors: Vec<HeaderValue>,
    #[command(flatten)]
    read: ReadFlags,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        let host = &self.host;
        let addresses = (host.as_str(), self.port).to_socket_addrs();
        let address = addresses.ok().and_then(|mut addresses| addresses.next());
        let address =
            address.with_context(|| format!("--host: {host} is no address of this machine"))?;
        let access = AccessPolicy::from_environment(host, address.ip(), self.no_token, self.cors)?;

        let hangup = reload::register_hangup()?;
        let files = SourceFiles {
            model: self.model,
            items: self.items,
            history: self.history,
            read: self.read,
        };
        let (loader, diagnostics) = Loader::load(files)?;
        let metrics = Arc::new(Metrics::new());
        let snapshots = reload::spawn_watcher(loader, hangup, metrics.clone());
        let scheduler = Scheduler::start(snapshots.clone())?;
        let router = routes::create_router(access, scheduler, snapshots, metrics.clone());

        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(rayon::current_num_threads().div_ceil(CORES_PER_CONNECTION_THREAD))
            .enable_all()
            .build()?;
        runtime.block_on(async {
            let listener = connections::bind_listener(address).with_context(|| {
                format!("cannot listen on {address}; choose another --port or --host")
            })?;
            let shutdown = connections::register_shutdown()?;
            print_note(format!("Listening on http://{}", listener.local_addr()?));
            print_diagnostics(&diagnostics);
            connections::serve_connections(listener, router, &metrics.connections, shutdown).await;
            Ok(())
        })
    }
}
