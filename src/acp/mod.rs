//! Serves the Agent Client Protocol on one connection.
//!
//! `v1` translates between that version's messages and the session layer. The other modules are
//! independent of the protocol version.

mod client_quirks;
pub mod malformed_request;
pub mod meta;
mod ordered_writer;
mod tool_output_buffer;
pub mod v1;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol::{Error, ErrorCode};
pub use client_quirks::CLIENT_NAME_VARIABLE;
use futures::{Sink, Stream};
use ordered_writer::OrderedWriter;
pub use v1::initialize::LOGIN_VARIABLE;

use crate::session::{AgentConfig, CommandError};

/// How long the remaining responses are written after the client has closed its end.
const FINAL_WRITE_TIMEOUT: Duration = Duration::from_millis(500);

/// Serves one client until `incoming` ends. Then, or if this future is dropped, the sessions of
/// this connection are terminated.
pub async fn serve(
    config: Arc<AgentConfig>,
    outgoing: impl Sink<String, Error = io::Error> + Send + 'static,
    incoming: impl Stream<Item = io::Result<String>> + Send + 'static,
) -> anyhow::Result<()> {
    let (writer, transport) = OrderedWriter::new(outgoing, incoming);
    let server = Arc::new(v1::Server::new(config, writer.clone()));
    let disconnect = async {
        writer.wait_for_disconnect().await;
        tokio::time::sleep(FINAL_WRITE_TIMEOUT).await;
    };
    let result = tokio::select! {
        biased;
        result = v1::dispatch_messages(&server, transport) => result,
        () = disconnect => Ok(()),
    };
    server.terminate_sessions().await;
    Ok(result?)
}

fn create_invalid_params_error(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::INVALID_PARAMS, format!("{cause:#}"))
}

fn convert_command_error(error: CommandError) -> Error {
    let code = match error {
        CommandError::Stopped => ErrorCode::INTERNAL_ERROR,
        CommandError::QueueFull => ErrorCode::INVALID_REQUEST,
        CommandError::InvalidValue(_) => ErrorCode::INVALID_PARAMS,
    };
    Error::new(code, error.to_string())
}
