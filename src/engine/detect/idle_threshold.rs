//! How long the tool must be idle before it counts as waiting for input.
//!
//! The required time depends on the [`ReadState`] and on how unambiguous the screen is. Each named
//! threshold is one row of that table.

use std::time::Duration;

use crate::engine::timeouts::{
    BLOCKED_READ_DEBOUNCE, ECHO_SETTLE_DELAY, LONG_IDLE_THRESHOLD, POLLING_IDLE_THRESHOLD,
    SCREEN_STABLE_THRESHOLD, SHORT_IDLE_THRESHOLD, STATIC_DRAWING_THRESHOLD,
};
use crate::types::ReadState;

const IMMEDIATELY: Option<Duration> = Some(Duration::ZERO);
const NEVER: Option<Duration> = None;

/// The minimum idle time for each [`ReadState`]. `None` means that no idle time is sufficient,
/// which always holds for [`ReadState::Running`].
#[derive(Clone, Copy)]
pub struct IdleThreshold {
    blocked_in_read: Option<Duration>,
    polling: Option<Duration>,
    unknown: Option<Duration>,
    partly_running: Option<Duration>,
}

impl IdleThreshold {
    /// The tool would accept input. Sufficient for text that a known pattern matches.
    pub const ACCEPTS_INPUT: Self =
        Self::new(IMMEDIATELY, IMMEDIATELY, Some(SCREEN_STABLE_THRESHOLD));
    /// Shorter than the other thresholds if the read state is unknown, because a menu is probed
    /// with an arrow key before the user is asked.
    pub const MENU: Self =
        Self::new(IMMEDIATELY, Some(SHORT_IDLE_THRESHOLD), Some(POLLING_IDLE_THRESHOLD));
    /// For a line that is very unlikely to be output, such as `Continue? [y/n]`.
    pub const EXPLICIT_QUESTION: Self =
        Self::new(IMMEDIATELY, Some(POLLING_IDLE_THRESHOLD), Some(SCREEN_STABLE_THRESHOLD));
    /// Any blocked read, or else a stable screen.
    pub const READ_OR_STABLE_SCREEN: Self =
        Self::new(IMMEDIATELY, Some(SCREEN_STABLE_THRESHOLD), Some(SCREEN_STABLE_THRESHOLD));
    /// For a new prompt that a line editor has announced by enabling bracketed paste.
    pub const ANNOUNCED_PROMPT: Self = Self::new(
        Some(SHORT_IDLE_THRESHOLD),
        Some(SHORT_IDLE_THRESHOLD),
        Some(SCREEN_STABLE_THRESHOLD),
    );
    /// For a line that has the shape of a prompt or a text field, and that no pattern matches.
    pub const LIKELY_PROMPT: Self =
        Self::debounced(Some(POLLING_IDLE_THRESHOLD), Some(SCREEN_STABLE_THRESHOLD));
    /// For a line whose wording requests input, such as `Enter a value: `.
    pub const LIKELY_QUESTION: Self =
        Self::debounced(Some(POLLING_IDLE_THRESHOLD), Some(LONG_IDLE_THRESHOLD));
    /// A sustained read, or else a stable screen.
    pub const STABLE_SCREEN: Self =
        Self::debounced(Some(SCREEN_STABLE_THRESHOLD), Some(SCREEN_STABLE_THRESHOLD));
    /// For a full screen or an unrecognised drawing, which may be a progress display.
    pub const STATIC_DRAWING: Self =
        Self::debounced(Some(STATIC_DRAWING_THRESHOLD), Some(STATIC_DRAWING_THRESHOLD));
    /// For a screen that may equally show a question or a pause in the output.
    pub const AMBIGUOUS_SCREEN: Self =
        Self::debounced(Some(LONG_IDLE_THRESHOLD), Some(LONG_IDLE_THRESHOLD));
    /// For an empty first prompt. If the read state is unknown, a slow start-up looks the same.
    pub const EMPTY_FIRST_PROMPT: Self = Self::debounced(Some(LONG_IDLE_THRESHOLD), NEVER);
    /// Only a blocked read that outlasts `BLOCKED_READ_DEBOUNCE`.
    pub const SUSTAINED_READ: Self = Self::debounced(NEVER, NEVER);
    /// The tool has finished reacting to the last key.
    pub const ECHO_SETTLED: Self =
        Self::new(Some(ECHO_SETTLE_DELAY), Some(ECHO_SETTLE_DELAY), Some(ECHO_SETTLE_DELAY));
    /// The user is notified, even if a thread of the tool is still running.
    pub const LONG_IDLE: Self = Self {
        partly_running: Some(LONG_IDLE_THRESHOLD),
        ..Self::new(Some(LONG_IDLE_THRESHOLD), Some(LONG_IDLE_THRESHOLD), Some(LONG_IDLE_THRESHOLD))
    };

    const fn new(
        blocked_in_read: Option<Duration>,
        polling: Option<Duration>,
        unknown: Option<Duration>,
    ) -> Self {
        Self { blocked_in_read, polling, unknown, partly_running: NEVER }
    }

    /// A threshold at which a blocked read counts after `BLOCKED_READ_DEBOUNCE`.
    const fn debounced(polling: Option<Duration>, unknown: Option<Duration>) -> Self {
        Self::new(Some(BLOCKED_READ_DEBOUNCE), polling, unknown)
    }

    /// Returns the threshold that replaces this one while a model may be pausing in its reply.
    /// Polling is then no evidence, so the screen must be stable.
    pub(super) fn allow_for_model_pause(self) -> Self {
        if self.blocked_in_read == IMMEDIATELY {
            Self::READ_OR_STABLE_SCREEN
        } else {
            Self::STABLE_SCREEN
        }
    }

    pub(super) fn get_min_idle_time(self, read_state: ReadState) -> Option<Duration> {
        match read_state {
            ReadState::Running => NEVER,
            ReadState::PartlyRunning => self.partly_running,
            ReadState::Unknown => self.unknown,
            ReadState::Polling => self.polling,
            ReadState::BlockedInRead => self.blocked_in_read,
        }
    }
}
