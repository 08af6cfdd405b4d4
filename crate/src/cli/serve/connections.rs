//! Accepting connections, their limit and their timeouts, and graceful shutdown.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use prometheus_client::metrics::gauge::Gauge;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

/// The time that a connection has to send its next request's headers. It is also the idle timeout.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// The time that a closing connection has to finish its request.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CONNECTIONS: u64 = 10_000;
/// File descriptors that connections leave free, for reloading and for the runtime.
const RESERVED_DESCRIPTORS: u64 = 64;
/// This bounds a request's headers, and the memory of a connection.
const MAX_BUFFER_BYTES: usize = 64 << 10;
const LISTEN_BACKLOG: u32 = 4096;
/// The delay after an eviction that frees no slot, or after a failure to accept.
const RETRY_DELAY: Duration = Duration::from_millis(10);

pub fn bind_listener(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()?
    } else {
        TcpSocket::new_v6()?
    };
    // On Windows, this option would let two servers bind one port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(LISTEN_BACKLOG)
}

/// Raises the limit on file descriptors, and returns the number of connections that it allows.
fn raise_connection_limit() -> usize {
    let requested = MAX_CONNECTIONS + RESERVED_DESCRIPTORS;
    let descriptor_limit = rlimit::increase_nofile_limit(requested).unwrap_or(requested);
    descriptor_limit
        .saturating_sub(RESERVED_DESCRIPTORS)
        .clamp(1, MAX_CONNECTIONS) as usize
}

/// The open connections.
#[derive(Default)]
struct ConnectionSet {
    /// Each task returns its connection's sequence number.
    tasks: JoinSet<u64>,
    /// By sequence number. Dropping a sender closes its connection after any request in flight.
    close_handles: BTreeMap<u64, oneshot::Sender<()>>,
    accepted_count: u64,
}

impl ConnectionSet {
    fn spawn_connection(&mut self, stream: TcpStream, router: Router) {
        let (close_handle, closed) = oneshot::channel();
        self.accepted_count += 1;
        let sequence_number = self.accepted_count;
        self.close_handles.insert(sequence_number, close_handle);
        self.tasks.spawn(async move {
            serve_connection(stream, router, closed).await;
            sequence_number
        });
    }

    /// Waits until a connection has ended. Returns `None` if there is none.
    async fn join_next(&mut self) -> Option<()> {
        if let Ok(sequence_number) = self.tasks.join_next().await? {
            self.close_handles.remove(&sequence_number);
        }
        Some(())
    }

    /// Closes the oldest connections until `max_count` remain, so that idle ones cannot lock out
    /// new clients.
    async fn evict_excess(&mut self, max_count: usize) {
        while self.tasks.len() > max_count {
            self.close_handles.pop_first();
            let _ = timeout(RETRY_DELAY, self.join_next()).await;
        }
    }
}

async fn serve_connection(stream: TcpStream, router: Router, closed: oneshot::Receiver<()>) {
    let _ = stream.set_nodelay(true);
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MAX_BUFFER_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    let mut connection = pin!(connection);
    tokio::select! {
        // A request that has already arrived is read before the connection is closed.
        biased;
        _ = connection.as_mut() => return,
        _ = closed => connection.as_mut().graceful_shutdown(),
    }
    let _ = timeout(DRAIN_TIMEOUT, connection).await;
}

/// Serves connections until `shutdown`, and then finishes the requests in flight.
pub async fn serve_connections(
    listener: TcpListener,
    router: Router,
    gauge: &Gauge,
    shutdown: impl Future<Output = ()>,
) {
    let max_count = raise_connection_limit();
    let mut connections = ConnectionSet::default();
    let accept_connections = async {
        loop {
            tokio::select! {
                biased;
                Some(()) = connections.join_next() => {}
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) => {
                        connections.evict_excess(max_count - 1).await;
                        connections.spawn_connection(stream, router.clone());
                    }
                    Err(_) => sleep(RETRY_DELAY).await,
                },
            }
            gauge.set(connections.tasks.len() as i64);
        }
    };
    tokio::select! {
        () = accept_connections => {}
        () = shutdown => {}
    }
    drop(listener);
    connections.close_handles.clear();
    while connections.join_next().await.is_some() {}
}

/// A future that completes on Ctrl-C or SIGTERM.
#[cfg(unix)]
pub fn register_shutdown() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// A future that completes on Ctrl-C.
#[cfg(windows)]
pub fn register_shutdown() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
