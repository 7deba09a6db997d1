//! Runs the agent for one network connection, whichever transport carries its messages.

use std::io;
use std::sync::Arc;

use futures::{Sink, Stream};
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use super::timeouts::HEARTBEAT_INTERVAL;
use crate::session::AgentConfig;

/// The right to serve one connection with the agent `config`. It counts against the listener's
/// connection limit until it is dropped.
pub struct ConnectionPermit {
    config: Arc<AgentConfig>,
    _permit: OwnedSemaphorePermit,
}

impl ConnectionPermit {
    pub fn new(config: Arc<AgentConfig>, permit: OwnedSemaphorePermit) -> Self {
        Self { config, _permit: permit }
    }

    /// Runs the agent on `incoming` and `outgoing`, until `incoming` ends.
    pub async fn serve(
        self,
        outgoing: impl Sink<String, Error = io::Error> + Send + 'static,
        mut incoming: mpsc::Receiver<String>,
    ) {
        let incoming = futures::stream::poll_fn(move |cx| {
            incoming.poll_recv(cx).map(|message| message.map(Ok))
        });
        // An error is not logged: it can quote a message, and only means that the client has
        // disconnected.
        let _ = crate::acp::serve(self.config.clone(), outgoing, incoming).await;
    }
}

/// Yields each of the `messages`, and a `None` every [`HEARTBEAT_INTERVAL`].
pub fn add_heartbeats(
    messages: impl std::ops::DerefMut<Target = mpsc::Receiver<String>>,
) -> impl Stream<Item = Option<String>> {
    let mut heartbeat_timer = tokio::time::interval_at(
        tokio::time::Instant::now() + HEARTBEAT_INTERVAL,
        HEARTBEAT_INTERVAL,
    );
    heartbeat_timer.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    futures::stream::unfold(
        (messages, heartbeat_timer),
        |(mut messages, mut heartbeat_timer)| async move {
            let message = tokio::select! {
                biased;
                _ = heartbeat_timer.tick() => None,
                message = messages.recv() => Some(message?),
            };
            Some((message, (messages, heartbeat_timer)))
        },
    )
}
