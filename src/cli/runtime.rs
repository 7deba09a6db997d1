//! Sets up logging and the async runtime.

use std::time::Duration;

use anyhow::Result;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Logs acp-wrap's own events to stderr. The SDK's are filtered out, because they can quote a
/// request, which may hold secrets.
pub fn init_logging() {
    let level = std::env::var("ACP_WRAP_LOG").ok().and_then(|level| level.parse().ok());
    let filter = Targets::new().with_target("acp_wrap", level.unwrap_or(LevelFilter::WARN));
    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().with_writer(std::io::stderr))
        .with(filter)
        .init();
}

/// Runs `future` on this thread. One thread serves all sessions, so that a message reaches the tool
/// without waiting for another thread to wake.
pub fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        // With tokio's default, an unused worker thread would wake the idle process seconds later,
        // only to exit.
        .thread_keep_alive(Duration::from_millis(200))
        .build()?;
    let result = runtime.block_on(future);
    // A pending read of stdin or a running git command must not delay the exit.
    runtime.shutdown_background();
    result
}
