//! ACP on streamable HTTP: the client POSTs its messages, and reads the agent's as server-sent
//! events.
//!
//! An ACP connection begins with `initialize`, and spans many HTTP requests. It has one event
//! stream of its own, and one for each session.

mod dispatch;
mod stream_router;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use dispatch::StreamDispatcher;
use futures::StreamExt;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::StatusCode;
use hyper::body::Frame;
use hyper::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE, HeaderName, HeaderValue};
use stream_router::RoutingFields;
use tokio::sync::{mpsc, oneshot};

use super::connection::{ConnectionPermit, add_heartbeats};
use super::http_types::{
    HttpError, HttpRequest, HttpResponse, build_empty_response, build_response,
};
use super::json_lines::{MAX_MESSAGE_BYTES, MESSAGE_TOO_LARGE_ERROR};
use super::timeouts::REQUEST_TIMEOUT;
use crate::session::lock_mutex;

pub const CONNECTION_ID_HEADER: HeaderName = HeaderName::from_static("acp-connection-id");
const SESSION_ID_HEADER: HeaderName = HeaderName::from_static("acp-session-id");
const JSON_MEDIA_TYPE: &str = "application/json";
const EVENT_STREAM_MEDIA_TYPE: &str = "text/event-stream";

#[derive(Clone, Default)]
pub struct HttpConnectionTable(Arc<Mutex<HashMap<String, HttpConnection>>>);

/// The connection ends when this is dropped.
struct HttpConnection {
    to_agent: mpsc::Sender<String>,
    dispatcher: Arc<StreamDispatcher>,
    /// The client has opened the connection's own stream.
    has_connection_stream: bool,
    _close_sender: oneshot::Sender<()>,
}

/// Ends a connection when it is dropped.
struct ConnectionGuard {
    connections: HttpConnectionTable,
    id: String,
}

impl Drop for ConnectionGuard {
    fn drop(&mut self) {
        lock_mutex(&self.connections.0).remove(&self.id);
    }
}

fn get_header(request: &HttpRequest, name: HeaderName) -> Option<&str> {
    request.headers().get(name)?.to_str().ok()
}

fn require_header(
    request: &HttpRequest,
    name: HeaderName,
    media_type: &str,
    status: StatusCode,
) -> Result<(), HttpError> {
    if get_header(request, name.clone())
        .is_some_and(|value| value.to_lowercase().contains(media_type))
    {
        Ok(())
    } else {
        Err(HttpError(status, format!("the header {name} must be {media_type}")))
    }
}

fn create_bad_request_error(cause: impl ToString) -> HttpError {
    HttpError(StatusCode::BAD_REQUEST, cause.to_string())
}

fn create_connection_ended_error() -> HttpError {
    HttpError(StatusCode::NOT_FOUND, "the connection has ended. Send `initialize` again.".into())
}

fn get_connection_id(request: &HttpRequest) -> Result<String, HttpError> {
    let error_message =
        "the header Acp-Connection-Id is missing. The answer to `initialize` has it.";
    get_header(request, CONNECTION_ID_HEADER)
        .map(str::to_owned)
        .ok_or_else(|| create_bad_request_error(error_message))
}

/// Reads a request's body. One that is too long is still read to its end, or the client would never
/// see the error response.
async fn read_body(request: HttpRequest) -> Result<String, HttpError> {
    let mut chunks = request.into_body().into_data_stream();
    // `None` once it is too long.
    let mut buffer = Some(Vec::new());
    while let Some(chunk) = chunks.next().await.transpose().map_err(create_bad_request_error)? {
        match &mut buffer {
            Some(bytes) if bytes.len() + chunk.len() <= MAX_MESSAGE_BYTES => {
                bytes.extend_from_slice(&chunk);
            }
            _ => buffer = None,
        }
    }
    let bytes = buffer
        .ok_or_else(|| HttpError(StatusCode::PAYLOAD_TOO_LARGE, MESSAGE_TOO_LARGE_ERROR.into()))?;
    String::from_utf8(bytes).map_err(|_| create_bad_request_error("the message is not valid UTF-8"))
}

impl HttpConnectionTable {
    pub async fn handle_post(
        &self,
        request: HttpRequest,
        acquire_permit: impl FnOnce() -> Result<ConnectionPermit, HttpError>,
    ) -> Result<HttpResponse, HttpError> {
        require_header(
            &request,
            CONTENT_TYPE,
            JSON_MEDIA_TYPE,
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
        )?;
        let id = get_connection_id(&request);
        let message = read_body(request).await?;
        if message.trim_start().starts_with('[') {
            return Err(create_bad_request_error("send one message at a time, and no batch"));
        }
        let fields: RoutingFields = serde_json::from_str(&message).map_err(|error| {
            create_bad_request_error(format!("this is not a JSON-RPC message: {error}"))
        })?;
        if fields.method.as_deref() == Some("initialize") && fields.id.is_some() {
            return self.open_connection(message, acquire_permit()?).await;
        }
        let to_agent = lock_mutex(&self.0)
            .get(&id?)
            .ok_or_else(create_connection_ended_error)
            .map(|connection| {
                connection.dispatcher.track_request(fields);
                connection.to_agent.clone()
            })?;
        to_agent.send(message).await.map_err(|_| create_connection_ended_error())?;
        Ok(build_empty_response(StatusCode::ACCEPTED))
    }

    async fn open_connection(
        &self,
        message: String,
        permit: ConnectionPermit,
    ) -> Result<HttpResponse, HttpError> {
        let id = uuid::Uuid::new_v4().to_string();
        let (to_agent, incoming) = mpsc::channel(1);
        let (_close_sender, close_receiver) = oneshot::channel();
        to_agent.try_send(message).map_err(|_| create_connection_ended_error())?;
        let dispatcher = Arc::new(StreamDispatcher::default());
        let mut connection_stream =
            dispatcher.open_stream(None).ok_or_else(create_connection_ended_error)?;
        let outgoing =
            futures::sink::unfold(dispatcher.clone(), |dispatcher, message| async move {
                dispatcher.send_message(message).await.map(|()| dispatcher)
            });
        lock_mutex(&self.0).insert(
            id.clone(),
            HttpConnection { to_agent, dispatcher, has_connection_stream: false, _close_sender },
        );
        let guard = ConnectionGuard { connections: self.clone(), id: id.clone() };
        tokio::spawn(async move {
            let ConnectionGuard { connections, id } = &guard;
            // A client that never opens the stream must not keep its permit forever.
            let is_abandoned = async {
                tokio::time::sleep(REQUEST_TIMEOUT).await;
                lock_mutex(&connections.0)
                    .get(id)
                    .is_some_and(|connection| !connection.has_connection_stream)
            };
            tokio::select! {
                () = permit.serve(outgoing, incoming) => {}
                _ = close_receiver => {}
                true = is_abandoned => {}
            }
        });
        let response_message =
            connection_stream.recv().await.ok_or_else(create_connection_ended_error)?;
        let is_accepted = serde_json::from_str(&response_message)
            .is_ok_and(|fields: RoutingFields| fields.result.is_some());
        let mut response = build_response(
            StatusCode::OK,
            JSON_MEDIA_TYPE,
            Full::from(response_message).boxed_unsync(),
        );
        if is_accepted {
            response
                .headers_mut()
                .insert(CONNECTION_ID_HEADER, id.parse().map_err(create_bad_request_error)?);
        } else {
            lock_mutex(&self.0).remove(&id);
        }
        Ok(response)
    }

    /// Opens an event stream, for a GET. The connection ends when the client closes its own stream.
    pub fn handle_get(&self, request: &HttpRequest) -> Result<HttpResponse, HttpError> {
        require_header(request, ACCEPT, EVENT_STREAM_MEDIA_TYPE, StatusCode::NOT_ACCEPTABLE)?;
        let (id, session_id) =
            (get_connection_id(request)?, get_header(request, SESSION_ID_HEADER));
        let mut connections = lock_mutex(&self.0);
        let connection = connections.get_mut(&id).ok_or_else(create_connection_ended_error)?;
        let create_conflict_error =
            || HttpError(StatusCode::CONFLICT, "this stream is open already".into());
        let messages =
            connection.dispatcher.open_stream(session_id).ok_or_else(create_conflict_error)?;
        connection.has_connection_stream |= session_id.is_none();
        let guard = session_id.is_none().then(|| ConnectionGuard { connections: self.clone(), id });
        let format_event = move |message: Option<String>| {
            // This moves `guard` into the stream. `:` is a comment, for the heartbeat.
            let _guard = &guard;
            Ok(Frame::data(
                message.map_or(":\n\n".into(), |text| format!("data: {text}\n\n")).into(),
            ))
        };
        let events = StreamBody::new(add_heartbeats(messages).map(format_event));
        let mut response =
            build_response(StatusCode::OK, EVENT_STREAM_MEDIA_TYPE, events.boxed_unsync());
        response.headers_mut().extend([
            (CACHE_CONTROL, HeaderValue::from_static("no-store")),
            // Without this, nginx buffers the events.
            (HeaderName::from_static("x-accel-buffering"), HeaderValue::from_static("no")),
        ]);
        Ok(response)
    }

    /// A client may close its streams first, which has ended the connection already.
    pub fn handle_delete(&self, request: &HttpRequest) -> Result<HttpResponse, HttpError> {
        lock_mutex(&self.0).remove(&get_connection_id(request)?);
        Ok(build_empty_response(StatusCode::ACCEPTED))
    }
}
