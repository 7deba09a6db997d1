//! ACP on a WebSocket: each message is a text frame.

use std::io;
use std::time::Duration;

use futures::{Stream, StreamExt};
use hyper::StatusCode;
use hyper::header::{HeaderValue, SEC_WEBSOCKET_PROTOCOL};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::sync::mpsc;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::auth;
use super::connection::{ConnectionPermit, add_heartbeats};
use super::http_types::{HttpError, HttpRequest, HttpResponse};
use super::json_lines::{MAX_MESSAGE_BYTES, MESSAGE_TOO_LARGE_ERROR};
use super::timeouts::PING_TIMEOUT;

const ACP_SUBPROTOCOL: &str = "acp";
/// How long a client has to read the close frame.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

pub fn accept_upgrade(
    request: HttpRequest,
    permit: ConnectionPermit,
) -> Result<HttpResponse, HttpError> {
    let mut response = create_response_with_body(&request, Default::default)
        .map_err(|error| HttpError(StatusCode::BAD_REQUEST, error.to_string()))?;
    // A browser that offers any subprotocol needs one to be chosen.
    if auth::list_subprotocols(request.headers()).any(|name| name == ACP_SUBPROTOCOL) {
        response
            .headers_mut()
            .insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(ACP_SUBPROTOCOL));
    }
    // ACP's transport specification asks for this header, although it is never used for a
    // WebSocket.
    if let Ok(id) = uuid::Uuid::new_v4().to_string().parse() {
        response.headers_mut().insert(super::http::CONNECTION_ID_HEADER, id);
    }
    tokio::spawn(async move {
        if let Ok(socket) = hyper::upgrade::on(request).await {
            serve_websocket(TokioIo::new(socket), permit).await;
        }
    });
    Ok(response)
}

async fn serve_websocket(socket: TokioIo<Upgraded>, permit: ConnectionPermit) {
    let max_bytes = Some(MAX_MESSAGE_BYTES);
    let config = WebSocketConfig::default().max_message_size(max_bytes).max_frame_size(max_bytes);
    let config = config.read_buffer_size(16 * 1024).write_buffer_size(0);
    let socket = WebSocketStream::from_raw_socket(socket, Role::Server, Some(config)).await;
    let (mut sink, mut stream) = socket.split();
    let (to_agent, incoming) = mpsc::channel(1);
    let (outgoing, mut to_client) = mpsc::channel(1);
    let outgoing = futures::sink::unfold(outgoing, |outgoing, message| async move {
        outgoing
            .send(message)
            .await
            .map(|()| outgoing)
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    });
    let to_frame = |text: Option<String>| Ok(text.map_or(Message::Ping("".into()), Message::text));
    let close_frame = tokio::select! {
        biased;
        close_frame = forward_client_messages(&mut stream, to_agent) => close_frame,
        () = permit.serve(outgoing, incoming) => None,
        _ = add_heartbeats(&mut to_client).map(to_frame).forward(&mut sink) => None,
    };
    let mut socket = sink.reunite(stream).expect("they are halves of one socket");
    let _ = tokio::time::timeout(CLOSE_TIMEOUT, async {
        let _ = socket.close(close_frame).await;
        let _ = tokio::io::AsyncWriteExt::shutdown(socket.get_mut()).await;
        // Closing with bytes unread would reset the connection, and the reason would be lost.
        tokio::io::copy(socket.get_mut(), &mut tokio::io::sink()).await
    })
    .await;
}

/// Forwards the text `frames` to the agent until they end. If a client error ended them, returns
/// the close frame to send.
async fn forward_client_messages(
    mut frames: impl Stream<Item = Result<Message, Error>> + Unpin,
    to_agent: mpsc::Sender<String>,
) -> Option<CloseFrame> {
    let (code, reason) = loop {
        let Ok(frame) = tokio::time::timeout(PING_TIMEOUT, frames.next()).await else {
            break (CloseCode::Policy, "no ping was answered");
        };
        match frame? {
            Ok(Message::Text(text)) => to_agent.send(text.as_str().to_owned()).await.ok()?,
            Ok(Message::Close(_)) => return None,
            // ACP says to ignore binary frames.
            Ok(_) => {}
            Err(Error::Capacity(_)) => break (CloseCode::Size, MESSAGE_TOO_LARGE_ERROR),
            Err(Error::Utf8(_)) => break (CloseCode::Invalid, "the message is not valid UTF-8"),
            Err(_) => return None,
        }
    };
    Some(CloseFrame { code, reason: reason.into() })
}
