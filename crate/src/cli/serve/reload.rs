//! When to reload: after a file has changed, on SIGHUP, and repeatedly after a failure.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::anyhow;

use super::loader::{Loader, Observation, ReloadReport};
use super::metrics::Metrics;
use super::snapshot::SnapshotCell;
use crate::cli::print::{format_error, print_diagnostics, print_note, print_warning};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The delay before a failed reload is retried. It doubles up to [`MAX_RETRY_DELAY`].
const MIN_RETRY_DELAY: Duration = Duration::from_secs(1);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(30);

/// A flag that SIGHUP sets.
pub fn register_hangup() -> io::Result<Arc<AtomicBool>> {
    let flag = Arc::<AtomicBool>::default();
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGHUP, flag.clone())?;
    Ok(flag)
}

/// Starts the thread that keeps the returned cell up to date.
pub fn spawn_watcher(
    loader: Loader,
    hangup: Arc<AtomicBool>,
    metrics: Arc<Metrics>,
) -> Arc<SnapshotCell> {
    release_free_memory();
    let snapshots = Arc::new(SnapshotCell::new(loader.get_snapshot()));
    let watcher = Watcher {
        loader,
        snapshots: snapshots.clone(),
        metrics,
        logged_errors: Vec::new(),
    };
    std::thread::spawn(move || watcher.poll_files(&hangup));
    snapshots
}

/// Returns freed memory to the system. glibc would keep some of the buffers of each load.
fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        #[expect(unsafe_code, reason = "the standard library has no binding")]
        // SAFETY: this is glibc's signature. The function is thread-safe, and accepts any padding.
        unsafe extern "C" {
            safe fn malloc_trim(padding: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}

struct Watcher {
    loader: Loader,
    snapshots: Arc<SnapshotCell>,
    metrics: Arc<Metrics>,
    /// The errors of the last reload, which a retry does not log again.
    logged_errors: Vec<String>,
}

impl Watcher {
    fn poll_files(mut self, hangup: &AtomicBool) {
        let mut attempted_stamps = self.loader.get_stamps();
        let mut files = attempted_stamps.map(|stamp| Observation {
            stamp,
            age: POLL_INTERVAL,
        });
        let mut retry_time = None;
        let mut retry_delay = MIN_RETRY_DELAY;
        loop {
            let is_forced = hangup.swap(false, Relaxed);
            if is_forced {
                // A file that was replaced just before the signal needs two polls to count as stable.
                self.observe_files(&mut files);
            }
            self.observe_files(&mut files);
            let mut has_change = false;
            for (file, attempted) in files
                .iter()
                .zip(&mut attempted_stamps)
                .filter(|(file, _)| file.is_stable())
            {
                has_change |= std::mem::replace(attempted, file.stamp) != file.stamp;
            }
            if has_change || is_forced {
                retry_delay = MIN_RETRY_DELAY;
                self.logged_errors.clear();
            } else if retry_time.is_some_and(|time| time <= Instant::now())
                && files.iter().all(Observation::is_stable)
            {
                retry_delay = MAX_RETRY_DELAY.min(2 * retry_delay);
            } else {
                continue;
            }
            let is_stale = self.reload_files(files, is_forced);
            release_free_memory();
            retry_time = is_stale.then(|| Instant::now() + retry_delay);
        }
    }

    /// Waits for one interval, and updates `files`.
    fn observe_files(&self, files: &mut [Observation; 3]) {
        std::thread::sleep(POLL_INTERVAL);
        for (file, stamp) in files.iter_mut().zip(self.loader.files.read_stamps()) {
            let age = if stamp == file.stamp {
                file.age + POLL_INTERVAL
            } else {
                Duration::ZERO
            };
            *file = Observation { stamp, age };
        }
    }

    /// Reloads, publishes the snapshot and logs the outcome. Returns whether any file was rejected.
    fn reload_files(&mut self, files: [Observation; 3], is_forced: bool) -> bool {
        let previous_stamps = self.loader.get_stamps();
        let report = catch_unwind(AssertUnwindSafe(|| self.loader.reload(files, is_forced)));
        let ReloadReport {
            errors,
            diagnostics,
        } = report.unwrap_or_else(|_| ReloadReport {
            errors: vec![anyhow!("internal error")],
            diagnostics: Vec::new(),
        });
        let errors: Vec<_> = errors.iter().map(format_error).collect();
        let is_stale = !errors.is_empty();
        if !is_stale || errors != self.logged_errors {
            self.metrics.count_reload(!is_stale);
            print_diagnostics(&diagnostics);
            for error in &errors {
                print_warning(format!("reload rejected: {error}"));
            }
            print_note(describe_outcome(
                previous_stamps
                    .into_iter()
                    .zip(self.loader.get_stamps())
                    .map(|(a, b)| a != b),
                is_stale,
            ));
        }
        self.logged_errors = errors;
        self.snapshots
            .publish_snapshot(self.loader.get_snapshot(), is_stale);
        is_stale
    }
}

/// `is_replaced` has a flag for the model, the item table and the histories.
fn describe_outcome(is_replaced: impl Iterator<Item = bool>, is_stale: bool) -> String {
    let names = ["the model", "the item table", "the histories"]
        .into_iter()
        .zip(is_replaced);
    let replaced: Vec<_> = names
        .filter_map(|(name, is_replaced)| is_replaced.then_some(name))
        .collect();
    match (is_stale, replaced.is_empty()) {
        (false, _) => "Reloaded".to_owned(),
        (true, true) => "Still serving what was loaded before".to_owned(),
        (true, false) => format!("Reloaded only {}", replaced.join(" and ")),
    }
}
