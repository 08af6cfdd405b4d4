//! Calling the library without the GIL, on a thread pool that survives a fork.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use cinecoder::Error;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::diagnostics::convert_error;

/// The pool, with the id of the process that owns its threads. A forked child starts its own.
static POOL: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);

fn get_pool() -> &'static ThreadPool {
    let mut pool = POOL.lock().expect("no holder panics");
    let process_id = std::process::id();
    pool.take_if(|(owner_id, _)| *owner_id != process_id);
    let start_pool = || {
        Box::leak(Box::new(
            ThreadPoolBuilder::new()
                .build()
                .expect("threads can be started"),
        ))
    };
    pool.get_or_insert_with(|| (process_id, start_pool())).1
}

/// Runs `task` on the pool with the GIL released, and converts its error to an exception.
pub fn run_detached<T: Send>(
    py: Python,
    task: impl FnOnce() -> cinecoder::Result<T> + Send,
) -> PyResult<T> {
    let pool = get_pool();
    py.detach(|| pool.install(task)).map_err(convert_error)
}

/// Numbers as the bytes that `numpy.frombuffer` takes.
pub fn to_py_bytes<T: bytemuck::Pod>(py: Python, numbers: &[T]) -> Py<PyBytes> {
    PyBytes::new(py, bytemuck::cast_slice(numbers)).unbind()
}

/// Stops a bulk call that runs on another thread.
#[pyclass(frozen)]
pub struct CancellationToken(AtomicBool);

#[pymethods]
impl CancellationToken {
    #[new]
    fn new() -> Self {
        Self(AtomicBool::new(false))
    }

    fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl CancellationToken {
    pub fn require_active(&self) -> cinecoder::Result<()> {
        let is_cancelled = self.0.load(Ordering::Relaxed);
        (!is_cancelled).ok_or_else(|| Error::input("the call was cancelled"))
    }
}
