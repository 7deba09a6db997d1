//! The task that sends one session's events to the client, and returns the client's responses to
//! the session.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{PromptResponse, StopReason as AcpStopReason};
use agent_client_protocol::{Error, ErrorCode, RequestCancellationHandle};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

use super::buffer_sync::BufferSync;
use super::client_connection::{ClientConnection, ClientFeatures};
use super::client_terminal::TerminalCommand;
use super::config_options::create_commands_update;
use super::editor_review::submit_edits;
use super::session_updates::UpdateTranslator;
use super::status_updates::StatusDisplay;
use super::{config_options, user_requests};
use crate::acp::meta::{UNSENT_FLAG, create_meta_flag};
use crate::acp::{convert_command_error, create_invalid_params_error};
use crate::profile::Profile;
use crate::session::{
    CommandError, SessionEvent, SessionHandle, SessionRequest, TranscriptUpdate, TurnEnd, Update,
    UserRequest, UserRequestKind, lock_mutex, sleep_until,
};
use crate::types::{Notice, StopReason, ToolState, TurnOutcome, UserAnswer};

/// A cancel needs a fast response. This limits the wait for the editor to update its buffers or to
/// kill a command.
const CANCEL_CLEANUP_TIMEOUT: Duration = Duration::from_millis(150);

/// The responders of a session's unanswered prompts, in the order in which their turns end.
pub type PromptResponders = Arc<Mutex<VecDeque<Responder<PromptResponse>>>>;

pub struct EventForwarder {
    connection: ClientConnection,
    profile: Arc<Profile>,
    session: SessionHandle,
    responders: PromptResponders,
    translator: UpdateTranslator,
    buffers: BufferSync,
    status: StatusDisplay,
    /// The base for the next updates of the config options and the commands.
    last_sent_state: ToolState,
    /// Cancels the JSON-RPC request for the session's pending user request.
    request_cancellation: Option<RequestCancellationHandle>,
    terminal_command: Option<TerminalCommand>,
}

impl EventForwarder {
    pub fn new(
        connection: ClientConnection,
        profile: Arc<Profile>,
        session: SessionHandle,
        responders: PromptResponders,
    ) -> Self {
        let uses_client_terminal = connection.features.has_terminal && profile.uses_client_terminal;
        let has_output_terminal = connection.features.has_output_terminal && !uses_client_terminal;
        let features = ClientFeatures { has_output_terminal, ..connection.features };
        let last_sent_state = session.state().tool.clone();
        Self {
            translator: UpdateTranslator::new(features, session.run_index()),
            status: StatusDisplay::new(session.run_index()),
            connection,
            profile,
            session,
            responders,
            buffers: BufferSync::default(),
            last_sent_state,
            request_cancellation: None,
            terminal_command: None,
        }
    }

    /// Runs until `events` ends. The `notices` are sent when the first turn begins.
    pub async fn run(mut self, mut events: mpsc::Receiver<SessionEvent>, notices: Vec<Notice>) {
        // The client must have the response with the session's id before any update for it.
        self.connection.flush().await;
        self.send_commands().await;
        self.send_usage().await;
        let mut deferred_notices = Some(notices);
        let opened_at = Instant::now();
        let mut resend_delays = self.connection.features.quirks.command_resend_delays();
        loop {
            let event = tokio::select! {
                biased;
                () = sleep_until(self.translator.get_output_deadline()) => {
                    self.connection.send_updates(self.translator.flush_due_output()).await;
                    continue;
                }
                () = sleep_until(resend_delays.first().map(|delay| opened_at + *delay)) => {
                    resend_delays = &resend_delays[1..];
                    self.send_commands().await;
                    continue;
                }
                () = sleep_until(self.status.startup_deadline) => {
                    self.send_startup_status().await;
                    continue;
                }
                event = events.recv() => event,
            };
            let Some(event) = event else { return self.fail_unanswered_prompts() };
            // The state can change at any time, so that does not show that a turn has begun.
            if !matches!(event, SessionEvent::Update(Update::StateChanged(_)))
                && let Some(notices) = deferred_notices.take()
            {
                // These are resent, because a client may drop the updates that closely follow
                // `session/new`.
                self.send_commands().await;
                let policy = self.session.state().approval_policy;
                let updates = config_options::create_updates(
                    &self.profile,
                    None,
                    &self.last_sent_state,
                    policy,
                );
                self.connection.send_updates(updates).await;
                self.send_notices(notices).await;
            }
            self.forward_event(event).await;
        }
    }

    async fn forward_event(&mut self, event: SessionEvent) {
        let is_title = matches!(
            event,
            SessionEvent::Update(Update::Transcript(TranscriptUpdate::TitleChanged { .. }))
        );
        if !is_title {
            self.connection.send_updates(self.status.finish_startup()).await;
        }
        match event {
            SessionEvent::Update(update) => self.forward_update(update).await,
            SessionEvent::Request(request) => self.forward_request(request).await,
            SessionEvent::TurnEnded(turn_end) => self.respond_to_prompt(turn_end).await,
        }
    }

    async fn forward_update(&mut self, update: Update) {
        match update {
            Update::Transcript(update) => {
                if let TranscriptUpdate::FileEdited { path, change, .. } = &update
                    && self.connection.features.can_read_files
                {
                    self.buffers.add_change(path, change);
                }
                if let TranscriptUpdate::ToolCallFinished { call, .. } = update
                    && let Some(command) =
                        self.terminal_command.take_if(|command| command.call == call)
                {
                    let _ = timeout(CANCEL_CLEANUP_TIMEOUT, command.kill()).await;
                }
                self.connection.send_updates(self.translator.translate_update(update)).await;
            }
            Update::StateChanged(state) => self.send_state(*state).await,
            Update::ToolStarting => {
                self.status.schedule_startup(self.connection.features.has_notices)
            }
            Update::BackgroundWorkStarted => {}
            Update::BackgroundWorkFinished => self.sync_buffers(Duration::MAX).await,
            Update::RequestCancelled { .. } => {
                if let Some(cancellation) = self.request_cancellation.take() {
                    // This fails only if the client has disconnected.
                    let _ = cancellation.cancel();
                    self.connection.flush().await;
                }
            }
        }
    }

    async fn forward_request(&mut self, request: SessionRequest) {
        let session = self.session.clone();
        match request {
            SessionRequest::User(request) => {
                self.send_user_request(Arc::unwrap_or_clone(request)).await
            }
            SessionRequest::EditorReview { call, edits } => {
                for edit in &edits {
                    self.buffers.remove_file(&edit.path);
                }
                let failures = submit_edits(&self.connection, edits).await;
                tokio::spawn(async move { session.report_editor_review(call, failures).await });
            }
            SessionRequest::ClientTerminal { call, command } => {
                let (connection, call_id) =
                    (self.connection.clone(), self.translator.format_call_id(call));
                self.terminal_command =
                    Some(TerminalCommand::spawn(connection, session, call, call_id, command));
            }
        }
    }

    async fn send_user_request(&mut self, UserRequest { call, kind }: UserRequest) {
        let connection = &self.connection;
        let request = match kind {
            UserRequestKind::Permission { text, mut details } => {
                let (category, scope) = (details.approval_category.take(), details.scope.clone());
                let tool_call = self.translator.describe_permission(call, &text, *details);
                user_requests::request_permission(
                    connection,
                    tool_call,
                    category.as_deref(),
                    &scope,
                )
            }
            UserRequestKind::Review { edits, note, is_unverified } => {
                let tool_call = self.translator.describe_review(call, edits, note);
                user_requests::request_review(connection, tool_call, is_unverified)
            }
            UserRequestKind::Elicitation { text, options, checked } => {
                user_requests::request_elicitation(connection, text, options, checked)
            }
        };
        self.request_cancellation = Some(request.cancellation);
        let (session, response) = (self.session.clone(), request.response);
        tokio::spawn(async move {
            let choice = response.await;
            session.answer_request(UserAnswer { call, choice }).await;
        });
        self.connection.flush().await;
    }

    async fn respond_to_prompt(&mut self, TurnEnd { outcome, is_prompt_unsent, guard }: TurnEnd) {
        let is_cancelled = outcome == TurnOutcome::Cancelled;
        self.sync_buffers(if is_cancelled { CANCEL_CLEANUP_TIMEOUT } else { Duration::MAX }).await;
        self.send_turn_summary(&outcome).await;
        let meta = is_prompt_unsent.then(|| create_meta_flag(UNSENT_FLAG));
        let Some(responder) = lock_mutex(&self.responders).pop_front() else { return };
        let _ = responder
            .respond_with_result(convert_outcome(outcome).map(|response| response.meta(meta)));
        drop(guard);
        // The updates of a queued prompt must not overtake this response.
        if self.has_unanswered_prompt() {
            self.connection.flush().await;
        }
    }

    /// The session has stopped. Its running prompt has failed, and the queued ones never started.
    fn fail_unanswered_prompts(&self) {
        let mut responders = std::mem::take(&mut *lock_mutex(&self.responders)).into_iter();
        if let Some(responder) = responders.next() {
            let _ = responder.respond_with_error(convert_command_error(CommandError::Stopped));
        }
        for responder in responders {
            let _ = responder.respond(PromptResponse::new(AcpStopReason::Cancelled));
        }
    }

    fn has_unanswered_prompt(&self) -> bool {
        !lock_mutex(&self.responders).is_empty()
    }

    async fn send_notices(&mut self, notices: impl IntoIterator<Item = Notice>) {
        for notice in notices {
            let updates = self.translator.translate_update(TranscriptUpdate::Notice(notice));
            self.connection.send_updates(updates).await;
        }
    }

    async fn send_commands(&mut self) {
        self.connection
            .send_updates(create_commands_update(&self.profile, &self.last_sent_state))
            .await;
    }

    async fn send_startup_status(&mut self) {
        self.status.startup_deadline = None;
        let text = format!("Starting {}…", self.profile.name);
        if self.connection.features.has_notices {
            self.send_notices([Notice::info(text)]).await;
        } else {
            self.connection.send_updates([self.status.create_startup_call(text)]).await;
        }
    }

    /// Sends the attached files, the cost, and the reason why a login is needed. This is for
    /// editors without notices, which show no usage either, and may hide an error's message.
    async fn send_turn_summary(&mut self, outcome: &TurnOutcome) {
        if self.connection.features.has_notices {
            return;
        }
        let auth_error = match outcome {
            TurnOutcome::AuthRequired(cause) => Some(Notice::error(cause)),
            _ => None,
        };
        let summary = self
            .status
            .update_summary(&self.last_sent_state)
            .filter(|_| self.profile.attach.is_some());
        self.send_notices(summary.into_iter().chain(auth_error)).await;
    }

    async fn sync_buffers(&mut self, sync_timeout: Duration) {
        if self.connection.features.can_read_files
            && let Ok(conflicts) =
                timeout(sync_timeout, self.buffers.update_buffers(&self.connection)).await
        {
            self.send_notices(conflicts).await;
        }
    }

    async fn send_state(&mut self, state: ToolState) {
        let policy = self.session.state().approval_policy;
        let mut updates = config_options::create_updates(
            &self.profile,
            Some(&self.last_sent_state),
            &state,
            policy,
        );
        if state.available_items != self.last_sent_state.available_items {
            updates.extend(create_commands_update(&self.profile, &state));
        }
        self.last_sent_state = state;
        self.connection.send_updates(updates).await;
        if self.has_unanswered_prompt() {
            self.send_usage().await;
        }
    }

    async fn send_usage(&mut self) {
        self.connection.send_updates(self.status.update_usage(&self.last_sent_state)).await;
    }
}

fn convert_outcome(outcome: TurnOutcome) -> Result<PromptResponse, Error> {
    Ok(PromptResponse::new(match outcome {
        TurnOutcome::Completed | TurnOutcome::Stopped(StopReason::EndTurn) => {
            AcpStopReason::EndTurn
        }
        TurnOutcome::Cancelled | TurnOutcome::Stopped(StopReason::Cancelled) => {
            AcpStopReason::Cancelled
        }
        TurnOutcome::Stopped(StopReason::MaxTokens) => AcpStopReason::MaxTokens,
        TurnOutcome::Stopped(StopReason::MaxTurnRequests) => AcpStopReason::MaxTurnRequests,
        TurnOutcome::Stopped(StopReason::Refusal) => AcpStopReason::Refusal,
        TurnOutcome::InvalidPrompt(cause) => return Err(create_invalid_params_error(cause)),
        TurnOutcome::Failed(cause) => return Err(Error::new(ErrorCode::INTERNAL_ERROR, cause)),
        TurnOutcome::AuthRequired(cause) => {
            return Err(Error::new(ErrorCode::AUTH_REQUIRED, cause));
        }
    }))
}
