//! A thread pool with a bounded queue, for requests that are answered one by one.

use std::sync::Arc;

use tokio::sync::{Semaphore, oneshot};

use super::error::ApiError;

pub struct Lane {
    pool: rayon::ThreadPool,
    /// A job holds its permit until it ends, even if its request has timed out.
    permits: Arc<Semaphore>,
}

impl Lane {
    /// `capacity` bounds the jobs that are queued or running.
    pub fn start(thread_count: usize, capacity: usize) -> anyhow::Result<Self> {
        // The panic hook has printed the cause. Without a handler, rayon would abort the process.
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(thread_count)
            .panic_handler(drop)
            .build()?;
        Ok(Self {
            pool,
            permits: Arc::new(Semaphore::new(capacity)),
        })
    }

    /// Queues `job` at once, and returns a future of its result.
    pub fn submit<T, F>(&self, job: F) -> impl Future<Output = Result<T, ApiError>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        let (reply, result) = oneshot::channel();
        let queued = self.permits.clone().try_acquire_owned().map(|permit| {
            self.pool.spawn_fifo(move || {
                if !reply.is_closed() {
                    let value = job();
                    drop(permit);
                    let _ = reply.send(value);
                }
            });
        });
        async move {
            queued.map_err(|_| ApiError::overloaded())?;
            result.await.map_err(|_| ApiError::internal())
        }
    }
}

#[cfg(test)]
mod tests {
    use pollster::block_on;

    use super::*;

    #[test]
    fn a_full_lane_rejects_jobs_until_one_ends() {
        let lane = Lane::start(1, 1).unwrap();
        let (release, released) = std::sync::mpsc::channel();
        let blocked = lane.submit(move || released.recv().unwrap());
        assert_eq!(block_on(lane.submit(|| 2)), Err(ApiError::overloaded()));
        release.send(1).unwrap();
        assert_eq!(block_on(blocked), Ok(1));
        assert_eq!(block_on(lane.submit(|| 3)), Ok(3));
    }

    #[test]
    fn the_lane_survives_a_panic() {
        let lane = Lane::start(1, 2).unwrap();
        let answers = [0_u32, 3].map(|divisor| block_on(lane.submit(move || 12 / divisor)));
        assert_eq!(answers, [Err(ApiError::internal()), Ok(4)]);
    }
}
