//! Derives from a terminal sample the facts that the classifier uses, such as whether the tool
//! reads a line with echo disabled.

use std::time::Duration;

use super::idle_threshold::IdleThreshold;
use super::prompt_history::PromptHistory;
use crate::types::{ReadState, TerminalSample};

#[derive(Clone, Copy)]
pub struct InputReadiness {
    /// The sample's read state, or [`ReadState::Running`] if the sample is stale.
    pub read_state: ReadState,
    /// The time since the last output or input.
    pub idle_time: Duration,
    /// The tool receives each key, as line editors and menus do.
    pub is_raw_mode: bool,
    /// The tool reads a line with echo disabled, as for a password, and does not do so at its
    /// prompt.
    pub hides_input: bool,
    /// False if the first prompt was in raw mode, and the terminal is now in canonical mode.
    pub mode_allows_prompt: bool,
    /// The terminal's modes and foreground group are those of the last prompt.
    pub matches_last_prompt: bool,
    /// Raw mode in which Ctrl-C still raises a signal, as in readline.
    pub is_raw_with_signals: bool,
}

impl InputReadiness {
    pub fn from_sample(
        sample: TerminalSample,
        idle_time: Duration,
        history: &PromptHistory,
    ) -> Self {
        let first_sample = history.first_prompt_sample;
        let hides_input_at_prompt =
            first_sample.is_some_and(|first| first.is_canonical && !first.is_echo_enabled);
        Self {
            read_state: if sample.is_stale { ReadState::Running } else { sample.read_state },
            idle_time,
            is_raw_mode: !sample.is_canonical,
            hides_input: sample.is_canonical && !sample.is_echo_enabled && !hides_input_at_prompt,
            mode_allows_prompt: !sample.is_canonical
                || first_sample.is_none_or(|first| first.is_canonical),
            matches_last_prompt: history
                .last_prompt_sample
                .is_some_and(|last| has_same_group_and_modes(last, sample)),
            is_raw_with_signals: !sample.is_canonical && sample.are_signals_enabled,
        }
    }

    /// Whether the idle time has reached the minimum that `threshold` sets for the read state.
    pub fn is_idle(self, threshold: IdleThreshold) -> bool {
        threshold
            .get_min_idle_time(self.read_state)
            .is_some_and(|minimum| self.idle_time >= minimum)
    }

    pub fn is_busy(self) -> bool {
        self.read_state == ReadState::Running
    }

    pub fn is_blocked_in_read(self) -> bool {
        self.read_state == ReadState::BlockedInRead
    }

    /// Whether the operating system reports that the tool would accept input.
    pub fn accepts_input(self) -> bool {
        self.read_state >= ReadState::Polling
    }
}

/// Whether both samples have the same foreground process group and terminal modes.
pub fn has_same_group_and_modes(first: TerminalSample, second: TerminalSample) -> bool {
    (first.is_canonical, first.is_echo_enabled, first.foreground_group)
        == (second.is_canonical, second.is_echo_enabled, second.foreground_group)
}
