//! A session's connection to its client, and the features that the client supports.

use std::sync::Arc;

use agent_client_protocol::Client;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    ClientCapabilities, JsonRpcMessage, Notification, SessionId, SessionNotification, SessionUpdate,
};

use crate::acp::client_quirks::ClientQuirks;
use crate::acp::ordered_writer::{FlushMarker, OrderedWriter};

/// The capabilities that the client has declared in `initialize`.
#[derive(Clone, Copy, Default)]
pub struct ClientFeatures {
    /// Without this, a notice is sent as a finished tool call.
    pub has_notices: bool,
    /// The client returns its text of a file, including unsaved changes.
    pub can_read_files: bool,
    pub can_write_files: bool,
    /// The client can run a command in its own terminal.
    pub has_terminal: bool,
    pub has_elicitation: bool,
    /// Zed's extension: a display-only terminal, to which the agent streams a command's output.
    pub has_output_terminal: bool,
    pub quirks: ClientQuirks,
}

pub fn has_extension(capabilities: &ClientCapabilities, name: &str) -> bool {
    capabilities.meta.as_ref().and_then(|meta| meta.get(name)) == Some(&true.into())
}

impl ClientFeatures {
    pub fn new(capabilities: &ClientCapabilities, quirks: ClientQuirks) -> Self {
        let ClientCapabilities { session, fs, terminal, elicitation, .. } = capabilities;
        Self {
            has_notices: session.as_ref().is_some_and(|session| session.notices.is_some()),
            can_read_files: fs.read_text_file,
            can_write_files: fs.write_text_file,
            has_terminal: *terminal,
            has_elicitation: elicitation
                .as_ref()
                .is_some_and(|elicitation| elicitation.form.is_some()),
            has_output_terminal: has_extension(capabilities, "terminal_output"),
            quirks,
        }
    }
}

#[derive(Clone)]
pub struct ClientConnection {
    pub client: ConnectionTo<Client>,
    pub session_id: SessionId,
    pub features: ClientFeatures,
    pub writer: Arc<OrderedWriter>,
}

impl ClientConnection {
    /// Waits while the client is not reading.
    pub async fn send_updates(&self, updates: impl IntoIterator<Item = SessionUpdate>) {
        for update in updates {
            let params = Some(SessionNotification::new(self.session_id.clone(), update));
            let notification = Notification { method: "session/update".into(), params };
            if let Ok(message) = serde_json::to_string(&JsonRpcMessage::wrap(notification)) {
                self.writer.write_notification(message).await;
            }
        }
    }

    /// Waits until each response and request so far is written, so that no update overtakes one.
    pub async fn flush(&self) {
        if self.client.send_notification(FlushMarker {}).is_ok() {
            self.writer.wait_for_marker().await;
        }
    }
}
