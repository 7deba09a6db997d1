//! Helpers for code that runs on the event loop.

use std::future::pending;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::time::Instant;

/// Locks `mutex`, even if it is poisoned.
pub fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `job` on the blocking thread pool, so that other sessions are served meanwhile. A panic in
/// `job` propagates to the caller.
pub async fn run_blocking<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(job).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and is about to drop the caller too.
        Err(_) => pending().await,
    }
}

/// Waits until `deadline`, or forever if it is `None`. An expired deadline bypasses the timer,
/// which would round the wait up to a millisecond.
pub async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) if deadline > Instant::now() => tokio::time::sleep_until(deadline).await,
        Some(_) => tokio::task::yield_now().await,
        None => pending().await,
    }
}
