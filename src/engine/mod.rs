//! The logic of a session: turns, questions and cancellation.
//!
//! The engine has no clock and no I/O. It takes an [`Input`] with a timestamp and returns
//! [`Effect`]s, so a recording replays through exactly the code that ran live.
//!
//! ```text
//! Input → Engine → turn (state machine) → interaction (permission requests, elicitations)
//!            │        ↕ messages, answers, interrupts / driver events
//!            └────→ driver (PTY or JSON) → output → transcript → Effect
//! ```
//!
//! The *tool* is the wrapped program, and the *client* is the user's editor. A *prompt* is the text
//! at which the tool reads a message, such as `>>> `. The type [`Prompt`](crate::types::Prompt) has
//! ACP's meaning instead: the user's message.

mod detect;
mod driver;
mod effect;
mod event;
mod input;
mod interaction;
mod keys;
mod output;
mod timeouts;
mod tool_state;
mod trace;
mod transcript;
mod turn;

use std::sync::Arc;
use std::time::Duration;

pub use detect::key_sequence::is_keys_message;
pub use detect::prompt_inference::escape_regex;
pub use detect::text::{escape_control_chars, find_overlap_start};
use driver::{Driver, EngineContext};
pub use effect::Effect;
pub use event::EngineEvent;
pub use input::Input;
pub use trace::{EngineStatus, InputKindSummary, LineDisposition, TraceEvent};
pub use transcript::code_fence::wrap_in_code_fence;
pub use transcript::startup_output::STARTUP_OUTPUT_TITLE;
use turn::{TurnPhase, TurnStateMachine};

use crate::emulator::ScreenSnapshot;
use crate::profile::Profile;
use crate::types::ToolState;

/// The limit on events that are buffered for the next turn. Above it, the tool's output is not
/// read.
const MAX_BACKLOG_BYTES: usize = 1024 * 1024;
/// After a read of this size, more output is usually pending. Its events are then buffered until
/// they reach [`MAX_BATCH_BYTES`] or until the next input, because each update costs two writes and
/// wakes the client.
const MIN_BULK_READ_BYTES: usize = 1024;
const MAX_BATCH_BYTES: usize = 16 * 1024;

pub struct Engine {
    phase: TurnPhase,
    driver: Driver,
    context: EngineContext,
}

impl Engine {
    /// Creates the engine for a tool that has just been started, or for a one-shot tool.
    pub fn new(profile: Arc<Profile>) -> Self {
        let driver = Driver::new(profile.clone());
        let context = EngineContext::new(profile, driver.policy().question_source);
        Self { phase: TurnPhase::Idle, driver, context }
    }

    pub fn handle_input(&mut self, now: Duration, input: Input) -> Vec<Effect> {
        self.context.now = now;
        let is_bulk_read = self.driver.policy().batches_terminal_output
            && matches!(input, Input::Output(bytes) if bytes.len() >= MIN_BULK_READ_BYTES);
        if !is_bulk_read {
            self.state_machine().flush_events();
        }
        let mut effects = std::mem::take(&mut self.context.effects);
        self.route_input(input);
        turn::advance(&mut self.state_machine());
        self.driver.finish_input(&mut self.context, &mut effects);
        if !is_bulk_read || self.context.transcript.buffered_byte_count() >= MAX_BATCH_BYTES {
            self.state_machine().flush_events();
        }
        effects.append(&mut self.context.effects);
        effects
    }

    fn state_machine(&mut self) -> TurnStateMachine<'_> {
        TurnStateMachine {
            phase: &mut self.phase,
            driver: &mut self.driver,
            context: &mut self.context,
        }
    }

    fn route_input(&mut self, input: Input) {
        let context = &mut self.context;
        match (input, &mut self.driver) {
            // From the user.
            (Input::Prompt(prompt), _) => turn::begin_turn(&mut self.state_machine(), prompt),
            (Input::Answer(answer), _) => turn::handle_answer(&mut self.state_machine(), answer),
            (Input::Cancel, _) => turn::cancel_turn(&mut self.state_machine()),

            // For the tool state.
            (Input::Select(selection), _) => {
                context.tool_state.select(selection);
                self.state_machine().emit_tool_state();
            }
            (Input::OptionValues(option, ids), _) => {
                context.tool_state.add_known_ids(option, ids);
                self.state_machine().emit_tool_state();
            }
            (Input::Restore(state), driver) => {
                if let Driver::Pty(pty) = driver {
                    pty.queue_resume_keys(&state, context);
                }
                context.tool_state.restore(state);
            }
            (Input::ToolSettings(values), _) => {
                context.tool_state.set_variables(Vec::from_iter(values))
            }
            (Input::HistoryPreamble(text), _) => {
                context.tool_state.set_history_preamble(Some(text))
            }
            (Input::SetupCommand(command), _) => context.tool_state.queue_setup_command(command),

            // From the tool's process.
            (Input::Exited(exit), driver) => driver.handle_exit(exit, context),
            (Input::Output(bytes), Driver::Pty(pty)) => pty.read_terminal(bytes, context),
            (Input::Output(bytes), Driver::Json(json)) => json.read_stderr(bytes, context),
            (Input::Stdout(bytes), Driver::Pty(pty)) => pty.read_stdout(bytes, context),
            (Input::Stdout(bytes), Driver::Json(json)) => json.read_stdout(bytes, context),
            (Input::Sample(sample), Driver::Pty(pty)) => {
                pty.handle_sample(sample, self.phase.status(), context)
            }
            (Input::Sample(sample), Driver::Json(json)) => {
                json.handle_sample(sample, self.phase.status(), context)
            }
            (Input::Started(values), Driver::Json(json)) => json.begin_handshake(values, context),
            // Only a JSON tool has a handshake.
            (Input::Started(_), Driver::Pty(_)) => {}
            (Input::Log(bytes), Driver::Pty(pty)) => pty.read_log(bytes, context),
            (Input::Journal(lines), Driver::Pty(pty)) => pty.read_journal(lines, context),
            (Input::ShellStarted(command), Driver::Pty(pty)) => {
                pty.handle_shell_start(command, context)
            }
            (Input::ShellExited(status), Driver::Pty(pty)) => {
                pty.handle_shell_exit(status, context)
            }
            // Validation rejects `[send]` beside `[log]`, `[journal]` or `{shell}`.
            (
                Input::Log(_) | Input::Journal(_) | Input::ShellStarted(_) | Input::ShellExited(_),
                Driver::Json(_),
            ) => {}
            (Input::InputRetracted(byte_count), Driver::Pty(pty)) => {
                pty.handle_retraction(byte_count)
            }
            (Input::KeysQueued, Driver::Pty(pty)) => pty.yield_to_queued_keys(context),
            (Input::DirectoryName(name), Driver::Pty(pty)) => pty.set_directory_name(name),
            // The JSON driver writes no keys and infers no prompt.
            (
                Input::InputRetracted(_) | Input::KeysQueued | Input::DirectoryName(_),
                Driver::Json(_),
            ) => {}
        }
    }

    /// The time at which the engine needs the next [`Input::Sample`]. `None` while the tool is
    /// ready between turns.
    pub fn deadline(&self) -> Option<Duration> {
        turn::compute_deadline(&self.phase, &self.driver, &self.context)
    }

    /// Whether the sample is needed at its deadline even if output is unread. A cancel cannot wait
    /// for continuous output to end.
    pub fn needs_urgent_sample(&self) -> bool {
        matches!(&self.driver, Driver::Pty(pty) if pty.needs_urgent_sample())
    }

    /// Whether keys have to be written or retracted, which must not wait for a slow client.
    pub fn has_urgent_keys(&self) -> bool {
        matches!(&self.driver, Driver::Pty(pty) if pty.has_urgent_keys())
    }

    /// Whether the tool has yet to become ready for its first message.
    pub fn is_starting(&self) -> bool {
        self.context.is_starting()
    }

    /// Whether the events buffered for the next turn have reached [`MAX_BACKLOG_BYTES`].
    pub fn is_backlog_full(&self) -> bool {
        self.context.transcript.buffered_byte_count() >= MAX_BACKLOG_BYTES
    }

    pub fn is_in_turn(&self) -> bool {
        self.phase.is_in_turn()
    }

    /// Whether `message` would be the answer to a question that the last turn left pending.
    pub fn accepts_as_answer(&self, message: &str) -> bool {
        self.driver.accepts_as_answer(message, &self.context)
    }

    pub fn tool_state(&self) -> ToolState {
        self.context.tool_state.state()
    }

    pub fn status(&self) -> EngineStatus {
        self.driver.status()
    }

    pub fn screen(&self) -> ScreenSnapshot {
        self.driver.output().emulator().take_snapshot()
    }

    /// The inferred regex for the prompt of a tool without a profile, once a prompt has been seen.
    pub fn inferred_prompt_pattern(&self) -> Option<String> {
        match &self.driver {
            Driver::Pty(pty) => pty.inferred_prompt_pattern(),
            Driver::Json(_) => None,
        }
    }

    /// Starts to collect [`TraceEvent`]s, which explain the engine's decisions.
    pub fn enable_trace(&mut self) {
        self.context.transcript.enable_trace();
    }

    /// Removes and returns the trace events since the last call.
    pub fn take_trace(&mut self) -> Vec<TraceEvent> {
        self.context.transcript.take_trace()
    }
}
