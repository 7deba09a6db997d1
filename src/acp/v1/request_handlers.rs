//! Handles the requests of one connection, which can access only the sessions that it has opened.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use agent_client_protocol::v1::schema::*;
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Client, Error, ErrorCode};
use serde::Deserialize;
use serde_json::json;

use super::client_connection::{ClientConnection, ClientFeatures};
use super::event_forwarder::{EventForwarder, PromptResponders};
use super::history_replay::replay_history;
use super::mcp_servers::convert_mcp_servers;
use super::prompt_content::convert_prompt;
use super::{buffer_sync, config_options, initialize};
use crate::acp::client_quirks::ClientQuirks;
use crate::acp::ordered_writer::OrderedWriter;
use crate::acp::{convert_command_error, create_invalid_params_error};
use crate::engine::EngineStatus;
use crate::session::{
    AgentConfig, ClientSupport, HistoryReader, OpenedSession, SessionHandle, SessionManager,
    SessionParams, lock_mutex, run_blocking,
};
use crate::storage::{SessionKey, SessionLister, SessionSummary};
use crate::types::{ConfigOption, Notice};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ScreenRequest {
    session_id: SessionId,
}

/// A session that this connection has opened. Dropping this terminates the session.
struct OwnedSession {
    handle: SessionHandle,
    cwd: PathBuf,
    responders: PromptResponders,
}

impl OwnedSession {
    fn new(handle: SessionHandle, cwd: PathBuf) -> Arc<Self> {
        Arc::new(Self { handle, cwd, responders: PromptResponders::default() })
    }
}

impl Drop for OwnedSession {
    fn drop(&mut self) {
        self.handle.terminate();
    }
}

/// The parameters that `session/new`, `session/load` and `session/resume` share.
struct OpenSessionRequest {
    cwd: PathBuf,
    additional_directories: Vec<PathBuf>,
    mcp_servers: Vec<McpServer>,
}

/// The modes and config options of a session, with their current values.
struct SelectionState {
    modes: Option<SessionModeState>,
    config_options: Vec<SessionConfigOption>,
}

pub struct Server {
    config: Arc<AgentConfig>,
    writer: Arc<OrderedWriter>,
    /// `None` until the client has sent `initialize`.
    features: Mutex<Option<ClientFeatures>>,
    sessions: Mutex<HashMap<SessionId, Arc<OwnedSession>>>,
    /// Closing one of these sessions again is no error.
    closed_ids: Mutex<HashSet<SessionId>>,
    lister: Mutex<SessionLister>,
}

impl Server {
    pub fn new(config: Arc<AgentConfig>, writer: Arc<OrderedWriter>) -> Self {
        Self {
            config,
            writer,
            features: Mutex::default(),
            sessions: Mutex::default(),
            closed_ids: Mutex::default(),
            lister: Mutex::default(),
        }
    }

    pub fn config(&self) -> &AgentConfig {
        &self.config
    }

    pub fn is_initialized(&self) -> bool {
        lock_mutex(&self.features).is_some()
    }

    pub fn initialize(&self, request: InitializeRequest) -> InitializeResponse {
        let quirks = ClientQuirks::from_client_name(request.client_info.map(|info| info.name));
        *lock_mutex(&self.features) =
            Some(ClientFeatures::new(&request.client_capabilities, quirks));
        initialize::create_response(&self.config, &request.client_capabilities)
    }

    pub async fn create_session(
        &self,
        request: NewSessionRequest,
        client: ConnectionTo<Client>,
    ) -> Result<NewSessionResponse, Error> {
        let NewSessionRequest { cwd, additional_directories, mcp_servers, .. } = request;
        let key = SessionKey::new_v4();
        let request = OpenSessionRequest { cwd: cwd.clone(), additional_directories, mcp_servers };
        let (params, mcp_notice) = self.convert_open_request(key, request);
        let result = SessionManager::global().create_session(self.config.clone(), params).await;
        let session = OwnedSession::new(result.map_err(create_invalid_params_error)?.handle, cwd);
        tracing::info!("session {key} started");
        let connection = self.create_connection(key.to_string().into(), client);
        let selections = self.attach_session(session, connection, Vec::from_iter(mcp_notice)).await;
        Ok(NewSessionResponse::new(key.to_string())
            .modes(selections.modes)
            .config_options(selections.config_options))
    }

    pub async fn load_session(
        self: Arc<Self>,
        request: LoadSessionRequest,
        client: ConnectionTo<Client>,
    ) -> Result<LoadSessionResponse, Error> {
        let LoadSessionRequest { session_id, cwd, additional_directories, mcp_servers, .. } =
            request;
        let request = OpenSessionRequest { cwd, additional_directories, mcp_servers };
        let selections =
            self.reopen_session(self.create_connection(session_id, client), request, true).await?;
        Ok(LoadSessionResponse::new()
            .modes(selections.modes)
            .config_options(selections.config_options))
    }

    pub async fn resume_session(
        self: Arc<Self>,
        request: ResumeSessionRequest,
        client: ConnectionTo<Client>,
    ) -> Result<ResumeSessionResponse, Error> {
        let ResumeSessionRequest { session_id, cwd, additional_directories, mcp_servers, .. } =
            request;
        let request = OpenSessionRequest { cwd, additional_directories, mcp_servers };
        let selections =
            self.reopen_session(self.create_connection(session_id, client), request, false).await?;
        Ok(ResumeSessionResponse::new()
            .modes(selections.modes)
            .config_options(selections.config_options))
    }

    /// Opens a saved session, unless it is already open on this connection.
    async fn reopen_session(
        &self,
        connection: ClientConnection,
        request: OpenSessionRequest,
        replays_history: bool,
    ) -> Result<SelectionState, Error> {
        let id = &connection.session_id;
        let key = parse_session_key(id).ok_or_else(|| create_not_found_error(id))?;
        let history = HistoryReader::open(self.config.store.clone(), key).await;
        let history = history.map_err(create_invalid_params_error)?;
        if let Ok(session) = self.get_session(id) {
            if replays_history && !lock_mutex(&session.responders).is_empty() {
                let message = "a turn is in progress in this session. Wait for it, or cancel it.";
                return Err(Error::new(ErrorCode::INVALID_REQUEST, message));
            }
            if replays_history && let Some(history) = history {
                replay_history(&connection, history, Vec::new()).await;
            }
            return Ok(self.get_selection_state(&session.handle));
        }
        let history = history.ok_or_else(|| create_not_found_error(id))?;
        let cwd = request.cwd.clone();
        let (params, mcp_notice) = self.convert_open_request(key, request);
        let result = SessionManager::global().resume_session(self.config.clone(), params).await;
        let OpenedSession { handle, warnings: mut notices } =
            result.map_err(create_invalid_params_error)?;
        let session = OwnedSession::new(handle, cwd);
        tracing::info!("session {key} started");
        if replays_history {
            replay_history(&connection, history, std::mem::take(&mut notices)).await;
        }
        notices.extend(mcp_notice);
        Ok(self.attach_session(session, connection, notices).await)
    }

    /// Also returns a notice if the tool cannot use some of the MCP servers.
    fn convert_open_request(
        &self,
        id: SessionKey,
        request: OpenSessionRequest,
    ) -> (SessionParams, Option<Notice>) {
        let OpenSessionRequest { cwd, additional_directories, mcp_servers } = request;
        let (mcp_servers, notice) = convert_mcp_servers(&self.config.profile, mcp_servers);
        (SessionParams { id, cwd, additional_directories, mcp_servers }, notice)
    }

    fn create_connection(
        &self,
        session_id: SessionId,
        client: ConnectionTo<Client>,
    ) -> ClientConnection {
        let features = lock_mutex(&self.features).unwrap_or_default();
        ClientConnection { client, session_id, features, writer: self.writer.clone() }
    }

    /// Adds `session` to this connection, and spawns its forwarder. That runs only when the
    /// caller's task yields, so the client gets the response before any update.
    async fn attach_session(
        &self,
        session: Arc<OwnedSession>,
        connection: ClientConnection,
        notices: Vec<Notice>,
    ) -> SelectionState {
        // The state is read before `attach`, after which the session's events can change it.
        let selections = self.get_selection_state(&session.handle);
        let forwarder = EventForwarder::new(
            connection.clone(),
            self.config.profile.clone(),
            session.handle.clone(),
            session.responders.clone(),
        );
        let features = connection.features;
        let support = ClientSupport {
            has_elicitation: features.has_elicitation,
            has_terminal: features.has_terminal,
            has_edit_review: features.quirks.reviews_writes()
                && features.can_read_files
                && features.can_write_files,
            buffer_reader: buffer_sync::create_buffer_reader(&connection),
        };
        let events = session.handle.attach(support).await;
        lock_mutex(&self.sessions).insert(connection.session_id, session);
        tokio::spawn(forwarder.run(events, notices));
        selections
    }

    fn get_selection_state(&self, handle: &SessionHandle) -> SelectionState {
        let (profile, state) = (&self.config.profile, handle.state());
        SelectionState {
            modes: config_options::create_mode_state(profile, &state.tool),
            config_options: config_options::list_config_options(
                profile,
                &state.tool,
                state.approval_policy,
            ),
        }
    }

    fn get_session(&self, id: &SessionId) -> Result<Arc<OwnedSession>, Error> {
        lock_mutex(&self.sessions).get(id).cloned().ok_or_else(|| create_not_found_error(id))
    }

    pub async fn list_sessions(
        self: Arc<Self>,
        request: ListSessionsRequest,
    ) -> Result<ListSessionsResponse, Error> {
        let read_page = move || {
            let (cwd, cursor) = (request.cwd.as_deref(), request.cursor.as_deref());
            lock_mutex(&self.lister).read_page(&self.config.store, cwd, cursor)
        };
        let (page, next_cursor) =
            run_blocking(read_page).await.map_err(create_invalid_params_error)?;
        let sessions = page.into_iter().map(|SessionSummary { id, header, modified_at }| {
            let updated_at =
                humantime::format_rfc3339_millis(modified_at.max(std::time::UNIX_EPOCH));
            SessionInfo::new(id.to_string(), header.cwd)
                .additional_directories(header.additional_directories)
                .title(header.title)
                .updated_at(updated_at.to_string())
        });
        Ok(ListSessionsResponse::new(sessions.collect()).next_cursor(next_cursor))
    }

    pub async fn close_session(
        self: Arc<Self>,
        request: CloseSessionRequest,
    ) -> Result<CloseSessionResponse, Error> {
        let id = &request.session_id;
        if !self.close_if_open(id).await && !lock_mutex(&self.closed_ids).contains(id) {
            return Err(create_not_found_error(id));
        }
        Ok(CloseSessionResponse::new())
    }

    pub async fn delete_session(
        self: Arc<Self>,
        request: DeleteSessionRequest,
    ) -> Result<DeleteSessionResponse, Error> {
        self.close_if_open(&request.session_id).await;
        if let Some(key) = parse_session_key(&request.session_id) {
            let result = SessionManager::delete_session(self.config.store.clone(), key).await;
            result.map_err(create_invalid_params_error)?;
        }
        Ok(DeleteSessionResponse::new())
    }

    /// Returns whether the session was open, once its tool has exited.
    async fn close_if_open(&self, id: &SessionId) -> bool {
        let Some(session) = lock_mutex(&self.sessions).remove(id) else { return false };
        lock_mutex(&self.closed_ids).insert(id.clone());
        session.handle.close().await;
        true
    }

    /// Returns when each session has done its last trust check, which the exit of this process must
    /// not interrupt.
    pub async fn terminate_sessions(&self) {
        let sessions = std::mem::take(&mut *lock_mutex(&self.sessions));
        for session in sessions.values() {
            session.handle.terminate();
        }
        for session in sessions.values() {
            session.handle.wait_until_stopped().await;
        }
    }

    /// The session's forwarder uses `responder` when the prompt's turn ends.
    pub async fn submit_prompt(
        &self,
        request: PromptRequest,
        responder: Responder<PromptResponse>,
    ) -> Result<(), Error> {
        let submission = async {
            let session = self.get_session(&request.session_id)?;
            let quirks = lock_mutex(&self.features).unwrap_or_default().quirks;
            let prompt = convert_prompt(request.prompt, quirks, &session.cwd)?;
            session.handle.submit_prompt(prompt).await.map_err(convert_command_error)?;
            Ok(session)
        };
        match submission.await {
            // The session cannot end the turn before this, since it runs on the same thread.
            Ok(session) => {
                lock_mutex(&session.responders).push_back(responder);
                Ok(())
            }
            Err(error) => responder.respond_with_error(error),
        }
    }

    pub async fn cancel_prompts(&self, notification: CancelNotification) {
        if let Ok(session) = self.get_session(&notification.session_id) {
            session.handle.cancel_prompts().await;
        }
    }

    pub async fn set_mode(
        &self,
        request: SetSessionModeRequest,
    ) -> Result<SetSessionModeResponse, Error> {
        let session = self.get_session(&request.session_id)?;
        let result =
            session.handle.select_option(ConfigOption::Mode.name(), &request.mode_id.0).await;
        result.map_err(convert_command_error)?;
        Ok(SetSessionModeResponse::new())
    }

    pub async fn set_config_option(
        &self,
        request: SetSessionConfigOptionRequest,
    ) -> Result<SetSessionConfigOptionResponse, Error> {
        let SessionConfigOptionValue::ValueId { value } = request.value else {
            let cause = format!("`{}` takes the id of a choice", request.config_id);
            return Err(create_invalid_params_error(cause));
        };
        let session = self.get_session(&request.session_id)?;
        let result = if &*request.config_id.0 == config_options::APPROVALS_OPTION_ID {
            session
                .handle
                .set_approval_policy(config_options::parse_approval_policy(&value.0)?)
                .await
        } else {
            session.handle.select_option(&request.config_id.0, &value.0).await
        };
        result.map_err(convert_command_error)?;
        Ok(SetSessionConfigOptionResponse::new(
            self.get_selection_state(&session.handle).config_options,
        ))
    }

    pub async fn get_screen(
        self: Arc<Self>,
        request: ScreenRequest,
    ) -> Result<serde_json::Value, Error> {
        let session = self.get_session(&request.session_id)?;
        let (screen, status) = session.handle.get_screen().await.map_err(convert_command_error)?;
        let mut response = json!(screen);
        response["running"] = (!matches!(status, EngineStatus::Exited(_))).into();
        Ok(response)
    }
}

fn create_not_found_error(id: &SessionId) -> Error {
    Error::new(ErrorCode::RESOURCE_NOT_FOUND, format!("there is no session {id}"))
        .data(json!({ "sessionId": id }))
}

/// Accepts only the canonical form. An uppercase UUID would open the same session under a second
/// id.
fn parse_session_key(id: &SessionId) -> Option<SessionKey> {
    id.0.parse().ok().filter(|key: &SessionKey| key.to_string() == *id.0)
}
