//! Selects the event stream of an HTTP connection for each message: that of its session, or else
//! the connection's own.
//!
//! Messages that are still queued for a session's stream when the client closes it are sent on the
//! connection's own stream, ahead of any newer message.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{Mutex, OwnedMutexGuard, mpsc};

/// How many messages can be queued for a stream before the agent has to wait. A new session sends a
/// few before the client can have opened its stream.
const STREAM_QUEUE_CAPACITY: usize = 8;

/// The fields of a JSON-RPC message that routing needs.
#[derive(Deserialize)]
pub struct RoutingFields {
    pub id: Option<Value>,
    pub method: Option<String>,
    params: Option<SessionIdField>,
    pub result: Option<SessionIdField>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionIdField {
    session_id: Option<String>,
}

/// The queued messages of one stream. Its reader holds the lock on `receiver`.
struct StreamQueue {
    sender: mpsc::Sender<String>,
    receiver: Arc<Mutex<mpsc::Receiver<String>>>,
}

impl Default for StreamQueue {
    fn default() -> Self {
        let (sender, receiver) = mpsc::channel(STREAM_QUEUE_CAPACITY);
        Self { sender, receiver: Arc::new(receiver.into()) }
    }
}

impl StreamQueue {
    fn has_reader(&self) -> bool {
        self.receiver.try_lock().is_err()
    }
}

/// A request from the client that has no response yet.
struct UnansweredRequest {
    method: String,
    session_id: Option<String>,
    /// Its session had no stream, so all of the session's messages use the connection's stream
    /// until the response, which keeps them in order.
    uses_connection_stream: bool,
}

#[derive(Default)]
pub struct StreamRouter {
    connection_queue: StreamQueue,
    session_queues: HashMap<String, StreamQueue>,
    unanswered_requests: HashMap<Value, UnansweredRequest>,
    /// The messages that were queued for a session's stream when the client closed it.
    undelivered: VecDeque<String>,
}

impl StreamRouter {
    /// Opens a stream, or returns `None` if it is already open. A client may open a session's
    /// stream before it has loaded the session.
    pub fn open_stream(
        &mut self,
        session_id: Option<&str>,
    ) -> Option<OwnedMutexGuard<mpsc::Receiver<String>>> {
        let queue = match session_id {
            Some(session_id) => self.session_queues.entry(session_id.to_owned()).or_default(),
            None => &self.connection_queue,
        };
        queue.receiver.clone().try_lock_owned().ok()
    }

    /// The client has closed a session's stream. Until it opens another, that session's messages go
    /// on the connection's own, since waiting for capacity would block all other messages.
    pub fn close_stream(&mut self, session_id: &str, messages: &mut mpsc::Receiver<String>) {
        self.session_queues.remove(session_id);
        messages.close();
        self.undelivered.extend(std::iter::from_fn(|| messages.try_recv().ok()));
    }

    pub fn push_undelivered(&mut self, message: String) {
        self.undelivered.push_back(message);
    }

    /// Removes the oldest undelivered message, and returns it with the sender of its stream.
    pub fn pop_undelivered(&mut self) -> Option<(String, mpsc::Sender<String>)> {
        Some((self.undelivered.pop_front()?, self.connection_queue.sender.clone()))
    }

    /// Records a request from the client, so that its response can be routed.
    pub fn track_request(&mut self, fields: RoutingFields) {
        if let (Some(id), Some(method)) = (fields.id, fields.method) {
            let session_id = fields.params.and_then(|params| params.session_id);
            let uses_connection_stream =
                session_id.as_ref().is_none_or(|id| !self.session_queues.contains_key(id));
            self.unanswered_requests
                .insert(id, UnansweredRequest { method, session_id, uses_connection_stream });
        }
    }

    /// Returns the sender of the stream for the agent's message.
    pub fn route_message(&mut self, fields: RoutingFields) -> mpsc::Sender<String> {
        let session_id = match fields.method {
            Some(_) => fields.params.and_then(|params| params.session_id).filter(|session_id| {
                let forces_connection_stream = |request: &UnansweredRequest| {
                    request.uses_connection_stream
                        && request.session_id.as_ref() == Some(session_id)
                };
                !self.unanswered_requests.values().any(forces_connection_stream)
            }),
            None => self.handle_response(fields),
        };
        // The session's queue is full, and its stream is still not open. It may never be, so it is
        // treated as closed.
        if let Some(session_id) = &session_id
            && let Some(StreamQueue { sender, receiver }) = self.session_queues.get(session_id)
            && sender.capacity() == 0
            && let Ok(mut messages) = receiver.clone().try_lock_owned()
        {
            self.close_stream(session_id, &mut messages);
        }
        session_id
            .and_then(|session_id| self.session_queues.get(&session_id))
            .unwrap_or(&self.connection_queue)
            .sender
            .clone()
    }

    /// Adds or removes the queue of a session that the response opens or closes. Returns the
    /// session whose stream carries the response.
    fn handle_response(&mut self, fields: RoutingFields) -> Option<String> {
        let UnansweredRequest { method, session_id, uses_connection_stream } =
            self.unanswered_requests.remove(&fields.id?)?;
        let result_session_id =
            fields.result.and_then(|result| result.session_id.or(session_id.clone()));
        match (&*method, result_session_id) {
            ("session/new" | "session/load" | "session/resume", Some(id)) => {
                self.session_queues.entry(id).or_default();
            }
            // An open stream is left for the client to close. Some clients would treat its end as
            // the end of the whole connection.
            ("session/close" | "session/delete", Some(id))
                if self.session_queues.get(&id).is_some_and(|queue| !queue.has_reader()) =>
            {
                self.session_queues.remove(&id);
            }
            _ => {}
        }
        session_id.filter(|_| !uses_connection_stream)
    }
}
