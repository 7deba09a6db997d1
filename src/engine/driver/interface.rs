//! The values that the turn state machine and a driver exchange.

use crate::types::ProcessExit;

/// What a driver needs to know of the turn phase.
#[derive(Clone, Copy)]
pub struct TurnStatus {
    /// A prompt of the user has no outcome yet.
    pub is_in_turn: bool,
    /// The tool works without a prompt, and the client has been notified.
    pub is_background: bool,
    /// Events go to the client at once, and are not buffered for the next turn.
    pub is_streaming: bool,
}

/// A change in the tool that a driver reports.
pub enum DriverEvent {
    /// The tool has begun to work without having been sent a message.
    Busy,
    /// The tool has finished its work, and is ready for a message.
    Ready,
    /// The tool has a new question. `line` is the terminal line at which it waits, if there is one.
    InputRequested {
        line: Option<String>,
    },
    Exited(ProcessExit),
    /// The tool may have reported new values for its variables.
    StateChanged,
    /// The tool has answered its handshake or a selection with an error, which the transcript
    /// holds.
    SetupFailed,
    /// The tool waits for a response that acp-wrap cannot give, for this reason.
    ProtocolError(String),
    /// One JSON message has been handled. The turn advances before the next one is read.
    MessageHandled,
}

/// What the turn needs next, after the driver has sent all that it can.
pub enum TurnStep {
    /// Nothing, until the next input.
    Wait,
    /// The turn has an unsent message, and no process is running.
    StartProcess,
    /// The tool waits for the answer to the driver's current question.
    Ask,
    /// The turn's message, with this text, is the answer to the current question.
    AnswerWithMessage(String),
    /// The current question has to be deferred, even if the client supports elicitation.
    Defer,
    /// The tool is ready, and nothing is left to send.
    Complete,
    /// The turn's message cannot be sent, for this reason.
    SendFailed(String),
}

/// The work that an interrupt would stop.
#[derive(Clone, Copy, PartialEq)]
pub enum InterruptTarget {
    /// The work for the current turn, which ends when the tool is ready again.
    Turn,
    /// Background work or a cancelled turn. The current turn, if any, need not wait for it.
    OtherWork,
    /// The tool must not or need not be interrupted.
    Nothing,
}

/// The result of one step of a driver's interrupt escalation.
#[derive(Clone, Copy, PartialEq)]
pub enum InterruptProgress {
    /// The tool waits for the user again.
    Finished,
    /// The driver has just acted, or has no new sample. The cancel timeouts wait for its next step.
    Escalating,
    /// The tool has not stopped, so the cancel timeouts apply.
    Unresponsive,
}
