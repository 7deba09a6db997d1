//! The points at which the turn state machine treats the drivers differently.

use crate::engine::interaction::QuestionSource;

pub struct DriverPolicy {
    pub question_source: QuestionSource,
    /// The driver requests samples continuously while the tool works, so the startup and cancel
    /// timeouts need no deadlines of their own.
    pub is_polled: bool,
    /// The events from large terminal reads are batched.
    pub batches_terminal_output: bool,
    /// A turn that begins while an earlier cancel drains is withheld from the driver until that
    /// cancel finishes. Otherwise the driver gets it at once, and withholds its message.
    pub queues_turn_while_draining: bool,
    /// The output reader is flushed at the end of work that belongs to no turn, and not only at the
    /// end of a turn.
    pub flushes_output_outside_turns: bool,
    /// An error that the tool reports during a cancel is its response to the interrupt, and is
    /// discarded.
    pub discards_interrupt_error: bool,
    /// A question ends the background work, which otherwise continues until the tool is ready.
    pub ends_background_work_at_question: bool,
    pub idle_exit: IdleExitPolicy,
    pub auth_restart: AuthRestartPolicy,
    /// What the tool has failed to do when `start-limit-s` expires. It follows the tool's name.
    pub startup_timeout_message: &'static str,
}

/// How the transcript is closed when the tool exits between turns.
#[derive(Clone, Copy, PartialEq)]
pub enum IdleExitPolicy {
    /// Background work ends before the exit is reported, and the remaining output is closed as
    /// cancelled. If the tool was starting, all buffered events are discarded.
    CancelOutput,
    /// The exit is reported as part of the background work, which then ends normally. If the tool
    /// was starting, only the buffered notices are discarded.
    FinishWork,
}

/// When a tool is restarted after an authentication failure. It reads its credentials only at
/// startup, so a login has no effect without a restart.
#[derive(Clone, Copy, PartialEq)]
pub enum AuthRestartPolicy {
    /// At once if it is starting. Otherwise a restart can lose state, so it is restarted before the
    /// next message for the model, and only if the profile has `[restore]`.
    IfRestorable,
    /// Before the next message.
    Always,
}

impl DriverPolicy {
    pub const PTY: Self = Self {
        question_source: QuestionSource::Terminal,
        is_polled: true,
        batches_terminal_output: true,
        queues_turn_while_draining: true,
        flushes_output_outside_turns: true,
        discards_interrupt_error: false,
        ends_background_work_at_question: true,
        idle_exit: IdleExitPolicy::CancelOutput,
        auth_restart: AuthRestartPolicy::IfRestorable,
        startup_timeout_message: "showed no prompt",
    };

    pub const JSON: Self = Self {
        question_source: QuestionSource::JsonRequest,
        is_polled: false,
        batches_terminal_output: false,
        queues_turn_while_draining: false,
        flushes_output_outside_turns: false,
        discards_interrupt_error: true,
        ends_background_work_at_question: false,
        idle_exit: IdleExitPolicy::FinishWork,
        auth_restart: AuthRestartPolicy::Always,
        startup_timeout_message: "did not say that it is ready",
    };
}
