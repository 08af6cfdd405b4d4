//! Dynamic batching: a thread takes all requests that are waiting, and answers them together.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

use super::error::ApiError;

const MAX_BATCH_SIZE: usize = 64;

/// A request, and the channel for its answer. Dropping the channel reports an internal error.
type PendingRequest<R, A> = (R, oneshot::Sender<A>);

pub struct Batcher<R, A> {
    queue: SyncSender<PendingRequest<R, A>>,
}

impl<R: Send + 'static, A: Send + 'static> Batcher<R, A> {
    /// Starts `thread_count` threads. `answer_batch` returns one answer for each request.
    pub fn start(
        thread_count: usize,
        capacity: usize,
        answer_batch: impl Fn(&[R]) -> Vec<A> + Clone + Send + 'static,
    ) -> anyhow::Result<Self> {
        let (queue, receiver) = sync_channel(capacity);
        let receiver = Arc::new(Mutex::new(receiver));
        for _ in 0..thread_count {
            // In a pool of its own, a batch's parallel iterators never wait for a reload or a slow request.
            let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
            let (receiver, answer_batch) = (receiver.clone(), answer_batch.clone());
            pool.spawn(move || {
                while let Some(batch) = receive_batch(&receiver) {
                    run_batch(batch, &answer_batch);
                }
            });
        }
        Ok(Self { queue })
    }

    pub async fn submit(&self, request: R) -> Result<A, ApiError> {
        let (reply, answer) = oneshot::channel();
        self.queue
            .try_send((request, reply))
            .map_err(|_| ApiError::overloaded())?;
        answer.await.map_err(|_| ApiError::internal())
    }
}

/// Waits for a request, and returns it with any behind it, less those whose client has left.
fn receive_batch<R, A>(
    receiver: &Mutex<Receiver<PendingRequest<R, A>>>,
) -> Option<Vec<PendingRequest<R, A>>> {
    let receiver = receiver.lock().ok()?;
    let requests = std::iter::once(receiver.recv().ok()?).chain(receiver.try_iter());
    Some(
        requests
            .filter(|(_, reply)| !reply.is_closed())
            .take(MAX_BATCH_SIZE)
            .collect(),
    )
}

/// After a panic, each request is run alone, so that only the one that causes it fails.
fn run_batch<R, A>(batch: Vec<PendingRequest<R, A>>, answer_batch: &impl Fn(&[R]) -> Vec<A>) {
    let (requests, replies): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
    match catch_unwind(AssertUnwindSafe(|| answer_batch(&requests))) {
        Ok(answers) => {
            for (reply, answer) in replies.into_iter().zip(answers) {
                let _ = reply.send(answer);
            }
        }
        Err(_) if requests.len() > 1 => {
            for request in requests.into_iter().zip(replies) {
                run_batch(vec![request], answer_batch);
            }
        }
        Err(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Panics on a divisor of zero.
    fn divide_twelve(divisors: &[u32]) -> Vec<u32> {
        divisors.iter().map(|divisor| 12 / divisor).collect()
    }

    #[test]
    fn the_thread_survives_a_panic() {
        let batcher = Batcher::start(1, 4, divide_twelve).unwrap();
        let answers = [0, 3].map(|divisor| pollster::block_on(batcher.submit(divisor)));
        assert_eq!(answers, [Err(ApiError::internal()), Ok(4)]);
    }

    #[test]
    fn a_panic_fails_no_other_request_of_its_batch() {
        let (replies, answers): (Vec<_>, Vec<_>) = (0..3).map(|_| oneshot::channel()).unzip();
        run_batch([2, 0, 3].into_iter().zip(replies).collect(), &divide_twelve);
        let answers: Vec<_> = answers
            .into_iter()
            .map(|answer| answer.blocking_recv().ok())
            .collect();
        assert_eq!(answers, [Some(6), None, Some(4)]);
    }
}
