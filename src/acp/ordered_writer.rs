//! Writes messages to a client in order, with backpressure.
//!
//! Responses and requests go through the SDK. Updates are written directly, because the SDK's queue
//! is unbounded and would grow while a client does not read. The SDK also serializes each message
//! twice.
//!
//! An update could therefore overtake a message in the SDK's queue. To prevent that, a caller sends
//! a [`FlushMarker`] through that queue, and waits in [`OrderedWriter::wait_for_marker`].

use std::io;
use std::pin::Pin;
use std::sync::Arc;

use agent_client_protocol::{Agent, ConnectTo, JsonRpcNotification, Lines};
use futures::{Sink, SinkExt, Stream, StreamExt};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, Notify, Semaphore};
use tokio_util::sync::CancellationToken;

use super::malformed_request::validate_message;

/// A notification that passes through the SDK's queue, and is never sent to the client.
#[derive(Clone, Debug, Deserialize, JsonRpcNotification, Serialize)]
#[notification(method = "_acp-wrap/mark")]
pub struct FlushMarker {}

/// The SDK's serialization of [`FlushMarker`]. Check it when the SDK is upgraded.
const FLUSH_MARKER_JSON: &str = r#"{"jsonrpc":"2.0","method":"_acp-wrap/mark","params":{}}"#;

type MessageSink = Pin<Box<dyn Sink<String, Error = io::Error> + Send>>;

pub struct OrderedWriter {
    /// `None` after a write has failed.
    sink: Mutex<Option<MessageSink>>,
    /// Has a permit for each marker that has left the SDK's queue.
    markers: Semaphore,
    /// Cancelled when the SDK has shut the connection down.
    shutdown: CancellationToken,
    /// Notified when the client's messages have ended, or a write has failed.
    disconnect: Notify,
}

/// The SDK's reference to the writer, which the SDK drops at shutdown.
struct ShutdownGuard(Arc<OrderedWriter>);

impl Drop for ShutdownGuard {
    fn drop(&mut self) {
        self.0.markers.close();
        self.0.shutdown.cancel();
    }
}

impl OrderedWriter {
    /// Also returns the transport for the SDK.
    pub fn new(
        outgoing: impl Sink<String, Error = io::Error> + Send + 'static,
        incoming: impl Stream<Item = io::Result<String>> + Send + 'static,
    ) -> (Arc<Self>, impl ConnectTo<Agent>) {
        let writer = Arc::new(Self {
            sink: Mutex::new(Some(Box::pin(outgoing))),
            markers: Semaphore::new(0),
            shutdown: CancellationToken::new(),
            disconnect: Notify::new(),
        });
        let write_sdk_message = |guard: ShutdownGuard, message: String| async move {
            if message == FLUSH_MARKER_JSON {
                guard.0.markers.add_permits(1);
            } else {
                guard.0.write_message(message).await?;
            }
            Ok(guard)
        };
        let sdk_sink = futures::sink::unfold(ShutdownGuard(writer.clone()), write_sdk_message);
        let error_writer = writer.clone();
        let valid_messages = incoming.filter_map(move |message| {
            let writer = error_writer.clone();
            async move {
                match validate_message(message) {
                    Ok(message) => Some(message),
                    Err(error) => writer.write_message(error.to_response()).await.err().map(Err),
                }
            }
        });
        let notified_writer = writer.clone();
        let end_of_stream = futures::stream::poll_fn(move |_| {
            notified_writer.disconnect.notify_one();
            None.into()
        });
        (writer, Lines::new(sdk_sink, valid_messages.chain(end_of_stream)))
    }

    async fn write_message(&self, message: String) -> io::Result<()> {
        let mut sink = self.sink.lock().await;
        let result = sink.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.send(message).await;
        result.inspect_err(|_| {
            *sink = None;
            self.disconnect.notify_one();
        })
    }

    /// Returns when the serialized `notification` has been written, or the connection has ended.
    pub async fn write_notification(&self, notification: String) {
        tokio::select! {
            biased;
            _ = self.write_message(notification) => {}
            () = self.shutdown.cancelled() => {}
        }
    }

    /// Waits until a [`FlushMarker`] has left the SDK's queue, or the connection has ended.
    pub async fn wait_for_marker(&self) {
        if let Ok(permit) = self.markers.acquire().await {
            permit.forget();
        }
    }

    pub async fn wait_for_disconnect(&self) {
        self.disconnect.notified().await;
    }
}
