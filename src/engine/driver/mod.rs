//! The drivers. A driver sends a message, sends an answer, interrupts the tool, and reports the
//! tool's state. What those reports mean for the turn is decided by the `turn` module.

mod context;
mod interface;
mod json;
mod policy;
mod pty;

use std::sync::Arc;
use std::time::Duration;

pub use context::EngineContext;
pub use interface::{DriverEvent, InterruptProgress, InterruptTarget, TurnStatus, TurnStep};
use json::JsonDriver;
pub use policy::{AuthRestartPolicy, DriverPolicy, IdleExitPolicy};
use pty::PtyDriver;

use crate::engine::effect::Effect;
use crate::engine::interaction::{Answer, Question};
use crate::engine::output::OutputReader;
use crate::engine::trace::EngineStatus;
use crate::profile::{DriverConfig, Profile};
use crate::types::{ProcessExit, Prompt, TurnOutcome};

pub enum Driver {
    Pty(Box<PtyDriver>),
    Json(Box<JsonDriver>),
}

/// Calls a method that both drivers have.
macro_rules! dispatch {
    ($driver:ident.$method:ident($($argument:expr),*)) => {
        match $driver {
            Driver::Pty(pty) => pty.$method($($argument),*),
            Driver::Json(json) => json.$method($($argument),*),
        }
    };
}

impl Driver {
    pub fn new(profile: Arc<Profile>) -> Self {
        match &profile.driver {
            DriverConfig::Json { send } => {
                Self::Json(Box::new(JsonDriver::new(profile.clone(), send.clone())))
            }
            DriverConfig::Line { .. } | DriverConfig::Tui { .. } | DriverConfig::OneShot { .. } => {
                Self::Pty(Box::new(PtyDriver::new(profile)))
            }
        }
    }

    pub fn policy(&self) -> &'static DriverPolicy {
        match self {
            Self::Pty(_) => &DriverPolicy::PTY,
            Self::Json(_) => &DriverPolicy::JSON,
        }
    }

    // The tool's state.

    /// Removes and returns the next change that the current input has caused.
    pub fn poll_event(&mut self, context: &mut EngineContext) -> Option<DriverEvent> {
        match self {
            Self::Pty(pty) => pty.poll_event(),
            Self::Json(json) => json.poll_event(context),
        }
    }

    pub fn status(&self) -> EngineStatus {
        dispatch!(self.status())
    }

    /// The reader of the terminal, which for a JSON tool gets only stderr.
    pub fn output(&self) -> &OutputReader {
        dispatch!(self.output())
    }

    /// Makes the output reader emit the lines that it has buffered.
    pub fn flush_output(&mut self, context: &mut EngineContext) {
        dispatch!(self.output_mut()).end_turn(&mut context.transcript);
    }

    /// Applies the rule captures that the driver has not yet passed to the tool state.
    pub fn sync_tool_state(&mut self, context: &mut EngineContext) {
        match self {
            Self::Pty(pty) => pty.sync_tool_state(context),
            // It applies them with each message, because the next message may depend on them.
            Self::Json(_) => {}
        }
    }

    /// The time at which the driver needs the next sample.
    pub fn deadline(&self, turn: TurnStatus, context: &EngineContext) -> Option<Duration> {
        match self {
            Self::Pty(pty) => pty.deadline(turn),
            Self::Json(json) => json.deadline(turn, context),
        }
    }

    /// Ends the handling of an input. Appends to `effects` those that precede the engine's own.
    pub fn finish_input(&mut self, context: &mut EngineContext, effects: &mut Vec<Effect>) {
        match self {
            Self::Pty(pty) => pty.finish_input(context, effects),
            // It emits its messages in order with the events.
            Self::Json(_) => {}
        }
    }

    // Messages.

    /// Stores `prompt` as the message of the next turn. The error says why it cannot be sent.
    pub fn queue_prompt(
        &mut self,
        prompt: Prompt,
        context: &mut EngineContext,
    ) -> Result<(), String> {
        dispatch!(self.queue_prompt(prompt, context))
    }

    /// Whether the queued message would fail with the credentials that the process has loaded.
    pub fn needs_credentials(&self) -> bool {
        dispatch!(self.needs_credentials())
    }

    /// Allows the driver to send the queued message.
    pub fn begin_turn(&mut self, context: &EngineContext) {
        match self {
            Self::Pty(pty) => pty.begin_turn(context),
            // It sends a queued message as soon as the tool is ready.
            Self::Json(_) => {}
        }
    }

    /// Sends what the tool can receive now, and returns what the turn needs next.
    pub fn advance(&mut self, context: &mut EngineContext) -> TurnStep {
        dispatch!(self.advance(context))
    }

    /// Whether the running turn's message has yet to reach the tool.
    pub fn has_unsent_message(&self) -> bool {
        dispatch!(self.has_unsent_message())
    }

    /// Whether the driver still holds a message of the running turn. An unsent message may have
    /// been discarded instead.
    pub fn has_pending_message(&self) -> bool {
        match self {
            Self::Pty(pty) => pty.has_pending_message(),
            Self::Json(json) => json.has_unsent_message(),
        }
    }

    /// Whether the last message was a command that terminates the tool.
    pub fn is_exit_expected(&self) -> bool {
        dispatch!(self.is_exit_expected())
    }

    /// Discards the turn's message, and all other state that belongs to the turn.
    pub fn end_turn(&mut self) {
        dispatch!(self.end_turn())
    }

    // Questions.

    /// The question that the last [`TurnStep`] refers to.
    pub fn question(&mut self) -> Option<Question<'_>> {
        dispatch!(self.question())
    }

    pub fn send_answer(&mut self, answer: Answer, context: &mut EngineContext) {
        dispatch!(self.send_answer(answer, context))
    }

    /// Notifies the driver that the user has responded to the open request.
    pub fn notify_response(&mut self, context: &EngineContext) {
        match self {
            Self::Pty(pty) => pty.request_sample(context.now),
            // An answer carries the id of its request, so it needs no sample.
            Self::Json(_) => {}
        }
    }

    /// Marks the current question as deferred. Returns the end of the notice, which quotes the
    /// unsent part of the turn's message.
    pub fn defer_question(&mut self) -> String {
        dispatch!(self.defer_question())
    }

    pub fn has_deferred_question(&self) -> bool {
        dispatch!(self.has_deferred_question())
    }

    /// Whether `message` would be the answer to the deferred question.
    pub fn accepts_as_answer(&self, message: &str, context: &EngineContext) -> bool {
        match self {
            Self::Pty(pty) => pty.accepts_as_answer(message, context),
            Self::Json(json) => json.has_deferred_question(),
        }
    }

    // Interrupts.

    /// The work to interrupt, for a cancel that ends with `outcome`.
    pub fn interrupt_target(
        &self,
        outcome: &TurnOutcome,
        context: &EngineContext,
    ) -> InterruptTarget {
        match self {
            Self::Pty(pty) => pty.interrupt_target(outcome, context),
            Self::Json(json) => json.interrupt_target(),
        }
    }

    /// Begins to interrupt the tool, unless an interrupt is in progress.
    pub fn begin_interrupt(&mut self, context: &mut EngineContext) {
        dispatch!(self.begin_interrupt(context))
    }

    /// Stops sending for a turn that ends with `outcome`, without an interrupt.
    pub fn abandon_turn(&mut self, outcome: &TurnOutcome, context: &mut EngineContext) {
        match self {
            Self::Pty(pty) => pty.abandon_turn(context),
            Self::Json(json) => json.abandon_turn(outcome, context),
        }
    }

    /// Whether the profile has a way to interrupt the tool. Otherwise a cancel kills it.
    pub fn supports_interrupt(&self) -> bool {
        match self {
            Self::Pty(_) => true,
            Self::Json(json) => json.supports_interrupt(),
        }
    }

    /// Takes the next step of the interrupt. `is_timeout_due` says that a cancel timeout has
    /// expired.
    pub fn escalate_interrupt(
        &mut self,
        is_timeout_due: bool,
        context: &mut EngineContext,
    ) -> InterruptProgress {
        match self {
            Self::Pty(pty) => pty.escalate_interrupt(is_timeout_due, context),
            Self::Json(json) => json.escalate_interrupt(context),
        }
    }

    /// Ends the interrupt, because the tool waits again or has exited.
    pub fn finish_interrupt(&mut self, context: &EngineContext) {
        match self {
            Self::Pty(pty) => pty.finish_interrupt(context),
            Self::Json(json) => json.finish_interrupt(),
        }
    }

    // The process.

    pub fn is_stopped(&self) -> bool {
        dispatch!(self.is_stopped())
    }

    /// Resets the driver for a new process, and returns the effect that spawns it.
    pub fn start_process(&mut self, context: &mut EngineContext) -> Option<Effect> {
        match self {
            Self::Pty(pty) => pty.start_process(context),
            Self::Json(json) => Some(json.start_process(context.now)),
        }
    }

    /// The time since which the tool has been expected to become ready, if `start-limit-s` applies.
    pub fn startup_timer_start(&self, context: &EngineContext) -> Option<Duration> {
        match self {
            Self::Pty(pty) => pty.startup_timer_start(context),
            Self::Json(json) => json.startup_timer_start(),
        }
    }

    /// Kills the process, without a [`DriverEvent::Exited`].
    pub fn kill_process(&mut self, context: &mut EngineContext) {
        dispatch!(self.kill_process(context))
    }

    /// Kills a process that has ignored its interrupt.
    pub fn kill_unresponsive_process(&mut self, context: &mut EngineContext) {
        match self {
            Self::Pty(pty) => pty.output_mut().handle_exit(&mut context.transcript),
            // An incomplete line on its stderr is not shown.
            Self::Json(_) => {}
        }
        self.kill_process(context);
    }

    /// Reads the process's remaining output, and then reports a [`DriverEvent::Exited`].
    pub fn handle_exit(&mut self, exit: ProcessExit, context: &mut EngineContext) {
        dispatch!(self.handle_exit(exit, context))
    }
}
