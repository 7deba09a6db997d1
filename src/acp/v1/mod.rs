//! Translates between ACP version 1 and the session layer.
//!
//! `request_handlers` turns the client's requests into calls on a session's handle. For each open
//! session, an `event_forwarder` task turns the session's events into updates, requests and prompt
//! responses.

mod buffer_sync;
mod client_connection;
mod client_terminal;
mod config_options;
mod editor_review;
mod event_forwarder;
mod history_replay;
pub mod initialize;
mod mcp_servers;
mod prompt_content;
mod request_handlers;
mod session_updates;
mod status_updates;
pub mod user_requests;

use std::sync::Arc;

use agent_client_protocol::v1::schema::{CancelNotification, ClientRequest};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{
    Agent, Client, ConnectTo, Error, ErrorCode, JsonRpcResponse, on_receive_notification,
    on_receive_request,
};
pub use initialize::SCREEN_METHOD;
pub(super) use request_handlers::Server;
use serde_json::Value;

use super::create_invalid_params_error;

/// Dispatches each message from `transport` to `server`, until the connection ends.
pub(super) async fn dispatch_messages(
    server: &Arc<Server>,
    transport: impl ConnectTo<Agent> + 'static,
) -> Result<(), Error> {
    Agent
        .v1()
        // One handler takes all requests, because the SDK tries its handlers in sequence, and each
        // attempt costs time.
        .on_receive_request(
            async |request, responder, client| {
                dispatch_request(server, request, responder, client).await
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |notification: CancelNotification, _| {
                server.cancel_prompts(notification).await;
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_to(transport)
        .await
}

async fn dispatch_request(
    server: &Arc<Server>,
    request: ClientRequest,
    responder: Responder<Value>,
    client: ConnectionTo<Client>,
) -> Result<(), Error> {
    use ClientRequest::*;
    match request {
        PromptRequest(request) => server.submit_prompt(request, responder.cast()).await,
        InitializeRequest(request) => responder.cast().respond(server.initialize(request)),
        NewSessionRequest(_) | LoadSessionRequest(_) | ResumeSessionRequest(_)
            if !server.is_initialized() =>
        {
            responder.respond_with_error(Error::new(
                ErrorCode::INVALID_REQUEST,
                "send `initialize` first",
            ))
        }
        AuthenticateRequest(request) => {
            responder.cast().respond_with_result(initialize::authenticate(server.config(), request))
        }
        // This is awaited here, so that it is answered even if the client's input ends after it.
        NewSessionRequest(request) => responder
            .cast()
            .respond_with_result(Box::pin(server.create_session(request, client)).await),
        LoadSessionRequest(request) => {
            respond_in_task(responder.cast(), server.clone().load_session(request, client))
        }
        ResumeSessionRequest(request) => {
            respond_in_task(responder.cast(), server.clone().resume_session(request, client))
        }
        ListSessionsRequest(request) => {
            respond_in_task(responder.cast(), server.clone().list_sessions(request))
        }
        CloseSessionRequest(request) => {
            respond_in_task(responder.cast(), server.clone().close_session(request))
        }
        DeleteSessionRequest(request) => {
            respond_in_task(responder.cast(), server.clone().delete_session(request))
        }
        SetSessionModeRequest(request) => {
            responder.cast().respond_with_result(server.set_mode(request).await)
        }
        SetSessionConfigOptionRequest(request) => {
            responder.cast().respond_with_result(server.set_config_option(request).await)
        }
        ExtMethodRequest(request) if &*request.method == SCREEN_METHOD => {
            match serde_json::from_str(request.params.get()) {
                Ok(request) => respond_in_task(responder, server.clone().get_screen(request)),
                Err(error) => responder.respond_with_error(create_invalid_params_error(error)),
            }
        }
        request => responder.respond_with_error(Error::method_not_found().data(request.method())),
    }
}

/// While a handler runs, the SDK delivers no other message, not even a cancel. So a slow `response`
/// is computed in its own task.
fn respond_in_task<T: JsonRpcResponse>(
    responder: Responder<T>,
    response: impl Future<Output = Result<T, Error>> + Send + 'static,
) -> Result<(), Error> {
    tokio::spawn(async move { responder.respond_with_result(response.await) });
    Ok(())
}
