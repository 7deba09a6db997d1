//! The interface through which a client controls a session.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::{Semaphore, mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::client::{ClientSupport, UserPrompt};
use super::command::SessionCommand;
use super::config::AgentConfig;
use super::config_options::validate_selection;
use super::event::SessionEvent;
use super::state::SessionState;
use crate::emulator::ScreenSnapshot;
use crate::engine::EngineStatus;
use crate::types::{ApprovalPolicy, ToolCallId, UserAnswer};

/// The running prompt is not counted.
const MAX_QUEUED_PROMPT_COUNT: usize = 64;
const EVENT_CHANNEL_CAPACITY: usize = 8;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum CommandError {
    #[error("the session has stopped. Start a new one.")]
    Stopped,
    #[error("{MAX_QUEUED_PROMPT_COUNT} prompts are waiting already. Wait, or cancel them.")]
    QueueFull,
    #[error("{0}")]
    InvalidValue(String),
}

/// Dropping a handle does not end its session: call [`Self::close`] or [`Self::terminate`].
#[derive(Clone)]
pub struct SessionHandle {
    config: Arc<AgentConfig>,
    commands: mpsc::Sender<SessionCommand>,
    state: watch::Sender<SessionState>,
    termination: CancellationToken,
    queue_slots: Arc<Semaphore>,
    run_index: u64,
}

impl SessionHandle {
    pub(super) fn new(
        config: Arc<AgentConfig>,
        commands: mpsc::Sender<SessionCommand>,
        state: watch::Sender<SessionState>,
        termination: CancellationToken,
        run_index: u64,
    ) -> Self {
        let queue_slots = Arc::new(Semaphore::new(1 + MAX_QUEUED_PROMPT_COUNT));
        Self { config, commands, state, termination, queue_slots, run_index }
    }

    pub(super) fn is_same_session(&self, other: &Self) -> bool {
        self.commands.same_channel(&other.commands)
    }

    /// The number of times that the session was opened before. Tool call ids and reply numbers are
    /// unique only within one run.
    pub fn run_index(&self) -> u64 {
        self.run_index
    }

    /// The result holds a read lock, so it must be dropped before the next `await`.
    pub fn state(&self) -> watch::Ref<'_, SessionState> {
        self.state.borrow()
    }

    pub fn watch_state(&self) -> watch::Receiver<SessionState> {
        self.state.subscribe()
    }

    /// Makes the caller the session's only client, and returns its events. The receiver ends when
    /// the session ends, is detached, or gets another client.
    ///
    /// While events are not received, the session stops reading the tool's output.
    pub async fn attach(&self, support: ClientSupport) -> mpsc::Receiver<SessionEvent> {
        let (sender, receiver) = mpsc::channel(EVENT_CHANNEL_CAPACITY);
        self.notify(SessionCommand::Attach(support, sender)).await;
        receiver
    }

    /// Ends the client's event stream. The session stays open, and keeps later events for the next
    /// client. Dropping the receiver also detaches, but discards the events that are in it.
    pub async fn detach(&self) {
        self.notify(SessionCommand::Detach).await;
    }

    /// Starts a turn, or queues `prompt` behind the earlier ones.
    pub async fn submit_prompt(&self, prompt: UserPrompt) -> Result<(), CommandError> {
        let slot = self.queue_slots.clone().try_acquire_owned();
        self.send(SessionCommand::Prompt(prompt, slot.map_err(|_| CommandError::QueueFull)?)).await
    }

    /// Cancels the running turn and every queued prompt.
    pub async fn cancel_prompts(&self) {
        self.notify(SessionCommand::Cancel).await;
    }

    pub async fn answer_request(&self, answer: UserAnswer) {
        self.notify(SessionCommand::Answer(answer)).await;
    }

    pub async fn report_terminal_exit(&self, call: ToolCallId, output: String, exit_code: i32) {
        self.notify(SessionCommand::ClientTerminalExited { call, output, exit_code }).await;
    }

    /// `failures` has each file that is not in the editor's review, with the cause.
    pub async fn report_editor_review(&self, call: ToolCallId, failures: Vec<(PathBuf, String)>) {
        self.notify(SessionCommand::EditorReviewSubmitted { call, failures }).await;
    }

    /// Selects the value `id` for the mode or the model. [`Self::state`] has it on return, and the
    /// tool gets it before the next message.
    pub async fn select_option(&self, option_name: &str, id: &str) -> Result<(), CommandError> {
        let result = validate_selection(&self.config.profile, &self.state().tool, option_name, id);
        let Some(selection) = result.map_err(CommandError::InvalidValue)? else { return Ok(()) };
        self.state
            .send_modify(|state| state.tool.variables.select(selection.option, Some(id.into())));
        self.send(SessionCommand::Select(selection)).await
    }

    pub async fn set_approval_policy(&self, policy: ApprovalPolicy) -> Result<(), CommandError> {
        if policy == ApprovalPolicy::Review && !self.config.tracks_changes {
            let message = "a review needs the diffs that `--no-diffs` turns off";
            return Err(CommandError::InvalidValue(message.into()));
        }
        self.state.send_modify(|state| state.approval_policy = policy);
        self.send(SessionCommand::SaveApprovalPolicy(policy)).await
    }

    pub async fn get_screen(&self) -> Result<(ScreenSnapshot, EngineStatus), CommandError> {
        let (sender, receiver) = oneshot::channel();
        self.send(SessionCommand::GetScreen(sender)).await?;
        receiver.await.map_err(|_| CommandError::Stopped)
    }

    /// Cancels all prompts and ends the session. Returns when the tool has exited and the session's
    /// file is unlocked. An attached client must keep receiving events until then.
    pub async fn close(&self) {
        self.notify(SessionCommand::Close).await;
        self.commands.closed().await;
    }

    /// Ends the session without finishing its turn or sending its remaining events.
    pub fn terminate(&self) {
        self.termination.cancel();
    }

    /// Waits for [`SessionState::is_stopped`]. From then on this process can exit, because the
    /// supervisor completes the cleanup.
    pub async fn wait_until_stopped(&self) {
        let mut state = self.watch_state();
        tokio::select! {
            _ = state.wait_for(|state| state.is_stopped) => {}
            () = self.commands.closed() => {}
        }
    }

    async fn send(&self, command: SessionCommand) -> Result<(), CommandError> {
        self.commands.send(command).await.map_err(|_| CommandError::Stopped)
    }

    /// Sends a `command` that has no purpose once the session has stopped.
    async fn notify(&self, command: SessionCommand) {
        let _ = self.send(command).await;
    }
}
