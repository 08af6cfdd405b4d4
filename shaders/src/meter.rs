//! Counting what a GPU is asked to do. Unlike times, these are the same on every adapter.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[cfg(feature = "kernels")]
use burn_cubecl::cubecl::{launched::LaunchedKernels, logging};

pub static LAUNCHES: AtomicUsize = AtomicUsize::new(0);
pub static UPLOADED: AtomicUsize = AtomicUsize::new(0);
pub static READS: AtomicUsize = AtomicUsize::new(0);

/// What a piece of work asked of the GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GpuCounters {
    /// Shader launches, burn's and ours.
    pub launches: usize,
    /// Distinct shaders among them, each of which is compiled once.
    pub shaders: usize,
    /// Bytes of data sent to the device.
    pub uploaded: usize,
    /// Reads from the device.
    pub reads: usize,
}

/// It sees each launch but those of a replay, which are counted where they are made.
#[cfg(feature = "kernels")]
struct Observer;

#[cfg(feature = "kernels")]
impl logging::LaunchObserver for Observer {
    fn launched(&self, _: &'static str) {
        count(&LAUNCHES, 1);
    }
}

impl GpuCounters {
    /// Does `work`, and counts what the whole process asks of a GPU meanwhile.
    pub fn measure<T>(work: impl FnOnce() -> T) -> (T, Self) {
        #[cfg(feature = "kernels")]
        let _watching = logging::LaunchObservation::new(std::sync::Arc::new(Observer));
        #[cfg(feature = "kernels")]
        let shaders = LaunchedKernels::new();
        let counts = || [&LAUNCHES, &UPLOADED, &READS].map(|counter| counter.load(Relaxed));
        let before = counts();
        let result = work();
        let after = counts();
        let [launches, uploaded, reads] =
            std::array::from_fn(|at| after[at].wrapping_sub(before[at]));
        let traffic = Self {
            launches,
            #[cfg(feature = "kernels")]
            shaders: shaders.finish().len(),
            #[cfg(not(feature = "kernels"))]
            shaders: 0,
            uploaded,
            reads,
        };
        (result, traffic)
    }
}

pub fn count(counter: &AtomicUsize, amount: usize) {
    counter.fetch_add(amount, Relaxed);
}
