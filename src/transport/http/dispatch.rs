//! Delivers the agent's messages to the event streams of an HTTP connection, in order.

use std::io;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedMutexGuard, mpsc};

use super::stream_router::{RoutingFields, StreamRouter};
use crate::session::lock_mutex;
use crate::transport::timeouts::DEAD_PEER_TIMEOUT;

#[derive(Default)]
pub struct StreamDispatcher {
    router: Mutex<StreamRouter>,
    /// Held while a message is being sent, so that messages are not reordered.
    send_lock: tokio::sync::Mutex<()>,
}

/// The messages of one stream, for as long as the client has it open.
pub struct StreamReceiver {
    receiver: OwnedMutexGuard<mpsc::Receiver<String>>,
    session_id: Option<String>,
    dispatcher: Arc<StreamDispatcher>,
}

impl StreamDispatcher {
    pub fn track_request(&self, fields: RoutingFields) {
        lock_mutex(&self.router).track_request(fields);
    }

    /// Opens the stream of `session_id`, or else the connection's own. Returns `None` if it is
    /// already open.
    pub fn open_stream(self: &Arc<Self>, session_id: Option<&str>) -> Option<StreamReceiver> {
        let receiver = lock_mutex(&self.router).open_stream(session_id)?;
        Some(StreamReceiver {
            receiver,
            session_id: session_id.map(str::to_owned),
            dispatcher: self.clone(),
        })
    }

    pub async fn send_message(&self, message: String) -> io::Result<()> {
        let fields = serde_json::from_str(&message)?;
        let _send_guard = self.send_lock.lock().await;
        let stream = lock_mutex(&self.router).route_message(fields);
        self.flush_undelivered().await;
        if let Err(unsent) = stream.send(message).await {
            lock_mutex(&self.router).push_undelivered(unsent.0);
            self.flush_undelivered().await;
        }
        Ok(())
    }

    async fn flush_undelivered(&self) {
        loop {
            let Some((message, stream)) = lock_mutex(&self.router).pop_undelivered() else {
                return;
            };
            // If that fails, the connection has ended.
            let _ = stream.send(message).await;
        }
    }
}

impl Drop for StreamReceiver {
    fn drop(&mut self) {
        let Some(session_id) = &self.session_id else { return };
        lock_mutex(&self.dispatcher.router).close_stream(session_id, &mut self.receiver);
        // Flush the undelivered messages now. `send_message` would do so, but the agent may send no
        // further message.
        let dispatcher = Arc::downgrade(&self.dispatcher);
        tokio::spawn(async move {
            let dispatcher = dispatcher.upgrade()?;
            let _send_guard = dispatcher.send_lock.lock().await;
            tokio::time::timeout(DEAD_PEER_TIMEOUT, dispatcher.flush_undelivered()).await.ok()
        });
    }
}

impl Deref for StreamReceiver {
    type Target = mpsc::Receiver<String>;

    fn deref(&self) -> &Self::Target {
        &self.receiver
    }
}

impl DerefMut for StreamReceiver {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.receiver
    }
}
