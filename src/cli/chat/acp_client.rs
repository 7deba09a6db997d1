//! The ACP client of `acp-wrap chat`. It connects to a server in the same process over the real
//! protocol, so `chat` shows what an editor would receive.

use std::path::PathBuf;
use std::sync::Mutex;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::*;
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{
    Agent, Client, Error, JsonRpcRequest, Lines, UntypedMessage, on_receive_notification,
    on_receive_request,
};
use anyhow::{Result, anyhow};
use tokio::sync::mpsc;

use crate::acp::meta::{UNSENT_FLAG, has_meta_flag};
use crate::acp::v1::SCREEN_METHOD;
use crate::acp::v1::user_requests::{PERMISSION_OPTIONS, is_review};
use crate::session::{AgentConfig, lock_mutex};
use crate::transport::json_lines::{MAX_MESSAGE_BYTES, create_line_transport};
use crate::types::UserResponse;

const PIPE_CAPACITY_BYTES: usize = 64 * 1024;
const EVENT_CHANNEL_CAPACITY: usize = 16;

/// Sends the response to a permission request.
pub type PermissionResponder = Box<dyn FnOnce(UserResponse) + Send>;

/// An update or a request from the agent, reduced to what `chat` shows.
pub enum ChatEvent {
    /// A user message in the history of a loaded session.
    UserMessage(String),
    AgentMessage(String),
    Thought(String),
    Notice(String),
    /// A tool call with this title has begun.
    ToolCall(String),
    /// The whole output of the latest tool call so far.
    ToolCallOutput(Vec<String>),
    Diff {
        path: PathBuf,
        old: String,
        new: String,
    },
    /// A tool call has failed, or was rejected.
    ToolCallFailed,
    /// The name and the lines of a section of `:help`. It replaces an earlier one of that name.
    HelpSection(&'static str, Vec<String>),
    PermissionRequest {
        title: String,
        text: String,
        /// The request asks whether to keep the turn's edits, so a rejection reverts them.
        is_review: bool,
        answer: PermissionResponder,
    },
}

pub enum TurnResult {
    Completed,
    Cancelled,
    /// The tool is waiting for other input, so it did not receive the message.
    PromptNotSent,
}

pub struct ChatClient {
    agent: ConnectionTo<Agent>,
    cwd: PathBuf,
    session_id: Mutex<SessionId>,
}

impl ChatClient {
    fn get_session_id(&self) -> SessionId {
        lock_mutex(&self.session_id).clone()
    }

    async fn send_request<R: JsonRpcRequest>(&self, request: R) -> Result<R::Response> {
        self.agent.send_request(request).block_task().await.map_err(convert_error)
    }

    pub async fn send_prompt(&self, text: String) -> Result<TurnResult> {
        let response =
            self.send_request(PromptRequest::new(self.get_session_id(), vec![text.into()])).await?;
        if response.stop_reason == StopReason::Cancelled {
            return Ok(TurnResult::Cancelled);
        }
        // A script that has asked its questions and exited never needed the message.
        let is_pending =
            has_meta_flag(response.meta.as_ref(), UNSENT_FLAG) && self.is_tool_running().await?;
        Ok(if is_pending { TurnResult::PromptNotSent } else { TurnResult::Completed })
    }

    async fn is_tool_running(&self) -> Result<bool> {
        let params = serde_json::json!({ "sessionId": self.get_session_id() });
        let request = UntypedMessage::new(SCREEN_METHOD, params).map_err(convert_error)?;
        Ok(self.send_request(request).await?["running"] == true)
    }

    pub fn cancel_turn(&self) -> Result<()> {
        self.agent
            .send_notification(CancelNotification::new(self.get_session_id()))
            .map_err(convert_error)
    }

    /// The id, time and title of each saved session in `cwd`, newest first.
    pub async fn list_sessions(&self) -> Result<Vec<[String; 3]>> {
        let (mut rows, mut cursor) = (Vec::new(), None);
        loop {
            let page = self
                .send_request(ListSessionsRequest::new().cwd(self.cwd.clone()).cursor(cursor))
                .await?;
            let to_row = |info: SessionInfo| {
                [
                    info.session_id.to_string(),
                    info.updated_at.unwrap_or_default(),
                    info.title.unwrap_or_default(),
                ]
            };
            rows.extend(page.sessions.into_iter().map(to_row));
            cursor = page.next_cursor;
            if cursor.is_none() {
                return Ok(rows);
            }
        }
    }

    /// Continues the saved session `id`, or opens a new one, and closes the one that was open.
    pub async fn switch_session(&self, id: Option<String>) -> Result<()> {
        let next_id = match id.map(SessionId::new) {
            Some(id) => self
                .send_request(LoadSessionRequest::new(id.clone(), self.cwd.clone()))
                .await
                .map(|_| id)?,
            None => self.send_request(NewSessionRequest::new(self.cwd.clone())).await?.session_id,
        };
        let previous_id = std::mem::replace(&mut *lock_mutex(&self.session_id), next_id.clone());
        if previous_id != next_id {
            self.send_request(CloseSessionRequest::new(previous_id)).await?;
        }
        Ok(())
    }

    pub async fn delete_session(&self, id: String) -> Result<()> {
        if *self.get_session_id().0 == *id {
            self.switch_session(None).await?;
        }
        self.send_request(DeleteSessionRequest::new(id)).await.map(drop)
    }

    pub async fn set_config_option(&self, name: &str, id: &str) -> Result<()> {
        self.send_request(SetSessionConfigOptionRequest::new(
            self.get_session_id(),
            name.to_owned(),
            SessionConfigValueId::new(id),
        ))
        .await
        .map(drop)
    }
}

fn convert_error(error: Error) -> anyhow::Error {
    anyhow!(error.message)
}

/// Starts a server, opens a session in `cwd`, and runs `run_chat` as its client.
pub async fn run_chat_client<T>(
    config: AgentConfig,
    cwd: PathBuf,
    run_chat: impl AsyncFnOnce(ChatClient, mpsc::Receiver<ChatEvent>) -> Result<T>,
) -> Result<T> {
    let (client_stream, server_stream) = tokio::io::duplex(PIPE_CAPACITY_BYTES);
    let (client_reader, client_writer) = tokio::io::split(client_stream);
    // The server's messages need no size limit, and a review request can exceed the usual one.
    let (client_outgoing, client_incoming) =
        create_line_transport(client_reader, client_writer, usize::MAX);
    let (server_reader, server_writer) = tokio::io::split(server_stream);
    let (server_outgoing, server_incoming) =
        create_line_transport(server_reader, server_writer, MAX_MESSAGE_BYTES);
    let (event_sender, events) = mpsc::channel(EVENT_CHANNEL_CAPACITY);
    let event_sender = &event_sender;
    let client = Client
        .v1()
        .on_receive_notification(
            async |notification: SessionNotification, _| {
                for event in convert_update(notification.update) {
                    let _ = event_sender.send(event).await;
                }
                Ok(())
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async |request: RequestPermissionRequest, responder, _| {
                for event in convert_permission_request(request, responder) {
                    let _ = event_sender.send(event).await;
                }
                Ok(())
            },
            on_receive_request!(),
        )
        .connect_with(
            Lines::new(client_outgoing, client_incoming),
            async |agent: ConnectionTo<Agent>| {
                let session_capabilities =
                    ClientSessionCapabilities::new().notices(NoticeCapabilities::new());
                let initialize_request = InitializeRequest::new(ProtocolVersion::V1)
                    .client_capabilities(ClientCapabilities::new().session(session_capabilities));
                agent.send_request(initialize_request).block_task().await?;
                let session =
                    agent.send_request(NewSessionRequest::new(cwd.clone())).block_task().await?;
                let _ = event_sender
                    .send(convert_config_options(session.config_options.unwrap_or_default()))
                    .await;
                let session_id = Mutex::new(session.session_id);
                Ok(run_chat(ChatClient { agent, cwd, session_id }, events).await)
            },
        );
    tokio::select! {
        biased;
        result = client => result.map_err(convert_error)?,
        Err(error) = crate::acp::serve(config.into(), server_outgoing, server_incoming) => Err(error),
    }
}

fn convert_permission_request(
    request: RequestPermissionRequest,
    responder: Responder<RequestPermissionResponse>,
) -> Vec<ChatEvent> {
    let fields = &request.tool_call.fields;
    let content = fields.content.as_deref().unwrap_or_default();
    let title = fields.title.clone().unwrap_or_default();
    let text = extract_texts(content).concat();
    let is_review = is_review(&request);
    // The diffs of a review have been shown during the turn.
    let mut events = if is_review { Vec::new() } else { extract_diffs(content) };
    let answer = Box::new(move |response| {
        let _ =
            responder.respond(RequestPermissionResponse::new(convert_response(&request, response)));
    });
    events.push(ChatEvent::PermissionRequest { title, text, is_review, answer });
    events
}

/// A `response` that `request` does not offer counts as a cancel.
fn convert_response(
    request: &RequestPermissionRequest,
    response: UserResponse,
) -> RequestPermissionOutcome {
    let id = PERMISSION_OPTIONS.iter().find(|spec| spec.response == response).map(|spec| spec.id);
    match request.options.iter().find(|option| Some(&*option.option_id.0) == id) {
        Some(option) => RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
            option.option_id.clone(),
        )),
        None => RequestPermissionOutcome::Cancelled,
    }
}

fn extract_text(block: &ContentBlock) -> String {
    if let ContentBlock::Text(text) = block { text.text.clone() } else { String::new() }
}

fn extract_texts(content: &[ToolCallContent]) -> Vec<String> {
    let to_text = |item: &ToolCallContent| match item {
        ToolCallContent::Content(item) => Some(extract_text(&item.content)),
        _ => None,
    };
    content.iter().filter_map(to_text).collect()
}

fn extract_diffs(content: &[ToolCallContent]) -> Vec<ChatEvent> {
    let to_diff = |item: &ToolCallContent| match item {
        ToolCallContent::Diff(diff) => Some(ChatEvent::Diff {
            path: diff.path.clone(),
            old: diff.old_text.clone().unwrap_or_default(),
            new: diff.new_text.clone(),
        }),
        _ => None,
    };
    content.iter().filter_map(to_diff).collect()
}

/// Returns the section of `:help` with lines such as `:mode NAME  now code; one of code, ask`.
fn convert_config_options(options: Vec<SessionConfigOption>) -> ChatEvent {
    let format_option = |option: SessionConfigOption| {
        let SessionConfigKind::Select(SessionConfigSelect {
            current_value,
            options: SessionConfigSelectOptions::Ungrouped(values),
            ..
        }) = option.kind
        else {
            return None;
        };
        let ids: Vec<_> = values.into_iter().map(|value| value.value.0).collect();
        let usage = format!("{} NAME", option.id);
        Some(format!(":{usage:17} now {current_value}; one of {}", ids.join(", ")))
    };
    ChatEvent::HelpSection(
        "config options",
        options.into_iter().filter_map(format_option).collect(),
    )
}

fn convert_update(update: SessionUpdate) -> Vec<ChatEvent> {
    match update {
        SessionUpdate::AgentMessageChunk(chunk) => {
            vec![ChatEvent::AgentMessage(extract_text(&chunk.content))]
        }
        SessionUpdate::AgentThoughtChunk(chunk) => {
            vec![ChatEvent::Thought(extract_text(&chunk.content))]
        }
        SessionUpdate::UserMessageChunk(chunk) => {
            vec![ChatEvent::UserMessage(extract_text(&chunk.content))]
        }
        SessionUpdate::Notice(notice) => {
            let description = notice.description.unwrap_or_default();
            vec![ChatEvent::Notice(format!("{}\n{description}", notice.title))]
        }
        SessionUpdate::Plan(plan) => {
            let format_entry = |entry: &PlanEntry| {
                let checkmark = if entry.status == PlanEntryStatus::Completed { 'x' } else { ' ' };
                format!("[{checkmark}] {}\n", entry.content)
            };
            vec![ChatEvent::Notice(plan.entries.iter().map(format_entry).collect())]
        }
        SessionUpdate::AvailableCommandsUpdate(update) => {
            let format_command =
                |command: AvailableCommand| format!("/{:17} {}", command.name, command.description);
            let lines = update.available_commands.into_iter().map(format_command).collect();
            vec![ChatEvent::HelpSection("commands", lines)]
        }
        SessionUpdate::ConfigOptionUpdate(update) => {
            vec![convert_config_options(update.config_options)]
        }
        SessionUpdate::ToolCall(call) => vec![ChatEvent::ToolCall(call.title)],
        SessionUpdate::ToolCallUpdate(update) => {
            let ToolCallUpdateFields { title, content, status, .. } = update.fields;
            let content = content.unwrap_or_default();
            let mut events = Vec::from_iter(title.map(ChatEvent::ToolCall));
            events.push(ChatEvent::ToolCallOutput(extract_texts(&content)));
            events.extend(extract_diffs(&content));
            events.extend(
                (status == Some(ToolCallStatus::Failed)).then_some(ChatEvent::ToolCallFailed),
            );
            events
        }
        _ => Vec::new(),
    }
}
