//! The states of the turn state machine.

use std::time::Duration;

use crate::engine::driver::TurnStatus;
use crate::types::TurnOutcome;

/// A prompt of the user that has no outcome yet. The driver holds its message.
#[derive(Clone, Copy)]
pub struct Turn {
    pub supports_elicitation: bool,
}

#[derive(Default)]
pub enum TurnPhase {
    #[default]
    Idle,
    /// The tool works without a prompt, as when it watches files.
    Background,
    Running(Turn),
    /// The tool is being interrupted. When it is ready again, the turn ends with `outcome`.
    Cancelling {
        started_at: Duration,
        outcome: TurnOutcome,
    },
    /// The tool is being interrupted, and no turn waits for the result: it has ended early, or the
    /// work belonged to none. `next_turn` has begun since.
    Draining {
        started_at: Duration,
        next_turn: Option<Turn>,
    },
}

impl TurnPhase {
    /// Whether a prompt has no outcome yet.
    pub fn is_in_turn(&self) -> bool {
        !matches!(self, Self::Idle | Self::Background | Self::Draining { next_turn: None, .. })
    }

    /// Whether events go to the client now. Otherwise they are buffered for the next turn.
    pub fn is_streaming(&self) -> bool {
        matches!(self, Self::Background | Self::Running(_) | Self::Cancelling { .. })
    }

    pub fn is_background(&self) -> bool {
        matches!(self, Self::Background)
    }

    pub fn supports_elicitation(&self) -> bool {
        matches!(self, Self::Running(turn) if turn.supports_elicitation)
    }

    /// The time at which the interrupt in progress began.
    pub fn cancel_started_at(&self) -> Option<Duration> {
        match self {
            Self::Cancelling { started_at, .. } | Self::Draining { started_at, .. } => {
                Some(*started_at)
            }
            Self::Idle | Self::Background | Self::Running(_) => None,
        }
    }

    pub fn status(&self) -> TurnStatus {
        TurnStatus {
            is_in_turn: self.is_in_turn(),
            is_background: self.is_background(),
            is_streaming: self.is_streaming(),
        }
    }
}
