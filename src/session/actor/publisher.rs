//! The last stage of a session's output: saves each event, updates the watched state, and sends the
//! event to the attached client.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::future::pending;
use std::path::PathBuf;

use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, watch};

use super::event_queue::QueuedEvent;
use crate::session::client::ClientSupport;
use crate::session::event::{
    SessionEvent, SessionRequest, TranscriptUpdate, TurnEnd, TurnGuard, Update,
};
use crate::session::history::to_stored_event;
use crate::session::persistence::SessionPersistence;
use crate::session::state::SessionState;
use crate::storage::StoredEvent;
use crate::types::{ApprovalPolicy, ConfigOption, FileChange, ToolCallId, ToolState, TurnOutcome};

pub struct EventPublisher {
    pub persistence: SessionPersistence,
    state: watch::Sender<SessionState>,
    /// The options that the profile has.
    config_options: Vec<ConfigOption>,
    /// `None` while no client is attached.
    sender: Option<mpsc::Sender<SessionEvent>>,
    client_support: ClientSupport,
    /// Saved events that wait for capacity in `sender`.
    outbox: VecDeque<SessionEvent>,
    /// For the next [`TurnEnd`].
    is_prompt_unsent: bool,
}

impl EventPublisher {
    pub fn new(
        persistence: SessionPersistence,
        state: watch::Sender<SessionState>,
        config_options: Vec<ConfigOption>,
    ) -> Self {
        Self {
            persistence,
            state,
            config_options,
            sender: None,
            client_support: ClientSupport::default(),
            outbox: VecDeque::new(),
            is_prompt_unsent: false,
        }
    }

    pub fn attach_client(&mut self, support: ClientSupport, sender: mpsc::Sender<SessionEvent>) {
        (self.client_support, self.sender) = (support, Some(sender));
    }

    pub fn detach_client(&mut self) {
        (self.client_support, self.sender) = (ClientSupport::default(), None);
    }

    pub fn client_support(&self) -> &ClientSupport {
        &self.client_support
    }

    pub fn approval_policy(&self) -> ApprovalPolicy {
        self.state.borrow().approval_policy
    }

    pub fn is_flushed(&self) -> bool {
        self.outbox.is_empty()
    }

    /// Sends as many events as the client has capacity for, and returns whether it can take one
    /// more. With `is_closing` and no client, the events are discarded, since none will attach.
    pub fn flush(&mut self, is_closing: bool) -> bool {
        while let Some(sender) = &self.sender {
            match sender.try_reserve() {
                Ok(permit) => match self.outbox.pop_front() {
                    Some(event) => {
                        permit.send(event);
                        continue;
                    }
                    None => return true,
                },
                Err(TrySendError::Full(())) => return false,
                Err(TrySendError::Closed(())) => {}
            }
            self.detach_client();
        }
        if is_closing {
            self.outbox.clear();
        }
        is_closing
    }

    /// Waits until [`Self::flush`] has something to do.
    pub async fn wait_for_capacity(&mut self) {
        match &self.sender {
            Some(sender) => _ = sender.reserve().await,
            None => pending().await,
        }
    }

    pub fn publish_event(&mut self, event: QueuedEvent) {
        match event {
            QueuedEvent::Update(update) => self.publish_update(update),
            QueuedEvent::Request(request) => {
                if let SessionRequest::User(request) = &request {
                    self.state.send_modify(|state| state.pending_request = Some(request.clone()));
                }
                self.outbox.push_back(SessionEvent::Request(request));
            }
            QueuedEvent::SaveOnly(event) => {
                self.is_prompt_unsent |= matches!(event, StoredEvent::PromptNotSent);
                self.save_event(event);
            }
        }
    }

    fn publish_update(&mut self, mut update: Update) {
        match &mut update {
            Update::Transcript(update) => {
                make_paths_utf8(update);
                if let Some(event) = to_stored_event(update) {
                    self.save_event(event);
                }
                // A request about a tool call is obsolete once that has started or finished.
                if let TranscriptUpdate::ToolCallStarted { call, .. }
                | TranscriptUpdate::ToolCallFinished { call, .. } = *update
                {
                    self.publish_update(Update::RequestCancelled { call });
                }
            }
            Update::StateChanged(tool_state) => {
                self.save_event(StoredEvent::StateChanged(Box::new(Cow::Borrowed(tool_state))));
                self.publish_tool_state(tool_state);
            }
            Update::RequestCancelled { call } => {
                if !self.clear_pending_request(*call) {
                    return;
                }
            }
            Update::ToolStarting
            | Update::BackgroundWorkStarted
            | Update::BackgroundWorkFinished => {}
        }
        self.outbox.push_back(SessionEvent::Update(update));
    }

    /// A mode or model from the user's arguments stays selected until the tool reports its own.
    fn publish_tool_state(&mut self, tool_state: &mut ToolState) {
        self.state.send_modify(|state| {
            for &option in &self.config_options {
                if tool_state.variables.selected(option).is_none() {
                    let previous_id = state.tool.variables.selected(option).map(str::to_owned);
                    tool_state.variables.select(option, previous_id);
                }
            }
            state.tool.clone_from(tool_state);
        });
    }

    pub fn publish_turn_end(&mut self, outcome: TurnOutcome, guard: TurnGuard) {
        self.save_event(StoredEvent::TurnEnded { outcome: outcome.clone() });
        let is_prompt_unsent = std::mem::take(&mut self.is_prompt_unsent);
        self.outbox.push_back(SessionEvent::TurnEnded(TurnEnd {
            outcome,
            is_prompt_unsent,
            guard,
        }));
    }

    /// Ends a prompt that was cancelled in the queue. Nothing is saved, because it had no turn.
    pub fn publish_cancelled_prompt(&mut self, guard: TurnGuard) {
        let end = TurnEnd { outcome: TurnOutcome::Cancelled, is_prompt_unsent: false, guard };
        self.outbox.push_back(SessionEvent::TurnEnded(end));
    }

    /// Returns whether the request `call` was pending.
    pub fn clear_pending_request(&mut self, call: ToolCallId) -> bool {
        self.state.send_if_modified(|state| {
            state.pending_request.take_if(|request| request.call == call).is_some()
        })
    }

    pub fn mark_stopped(&mut self) {
        self.state.send_modify(|state| state.is_stopped = true);
    }

    /// A warning about the write is sent before the event, and is not saved itself.
    fn save_event(&mut self, event: StoredEvent) {
        if let Some(warning) = self.persistence.write_event(event) {
            let update = Update::Transcript(TranscriptUpdate::Notice(warning));
            self.outbox.push_back(SessionEvent::Update(update));
        }
    }
}

/// Replaces the invalid UTF-8 in `path`, which JSON cannot represent.
pub fn make_path_utf8(path: &mut PathBuf) {
    *path = path.to_string_lossy().into_owned().into();
}

fn make_paths_utf8(update: &mut TranscriptUpdate) {
    if let TranscriptUpdate::ToolCall { path: Some(path), .. }
    | TranscriptUpdate::FileEdited { path, .. } = update
    {
        make_path_utf8(path);
    }
    if let TranscriptUpdate::FileEdited { change: FileChange::Moved { from }, .. } = update {
        make_path_utf8(from);
    }
}
