//! The state of a command in the shell shim, which reports the command's start and exit. All output
//! in between belongs to that command's tool call.

use crate::engine::detect::input_readiness::InputReadiness;
use crate::engine::timeouts::{RELAY_DRAIN_THRESHOLD, SCREEN_STABLE_THRESHOLD};

/// A command is active from its start until all its output has passed through the tool.
#[derive(Clone, Copy, PartialEq)]
pub enum ShellCommandStatus {
    Inactive,
    /// Samples now describe the command's terminal, and not the tool's.
    Running,
    InClientTerminal,
    /// The command has exited with this status, but its last output may still be in transit.
    Exited(i32),
}

impl ShellCommandStatus {
    pub fn is_active(self) -> bool {
        self != Self::Inactive
    }

    /// Whether the command has started and not exited, so that the tool gets no keys.
    pub fn is_running(self) -> bool {
        matches!(self, Self::Running | Self::InClientTerminal)
    }

    pub fn is_in_client_terminal(self) -> bool {
        self == Self::InClientTerminal
    }

    /// The tool relays the command's output and the keys for it. No sample shows data inside that
    /// relay, so only the idle time indicates that all of it has arrived.
    pub fn may_have_data_in_transit(self, readiness: InputReadiness) -> bool {
        self.is_active() && readiness.idle_time < SCREEN_STABLE_THRESHOLD
    }

    /// If the command has exited and all its output has arrived, becomes inactive and returns the
    /// exit status.
    pub fn take_exit_status(&mut self, readiness: InputReadiness) -> Option<i32> {
        let Self::Exited(status) = *self else { return None };
        // A tool that relays the command's output polls the terminal again when none is left.
        let idle_threshold =
            if readiness.accepts_input() { RELAY_DRAIN_THRESHOLD } else { SCREEN_STABLE_THRESHOLD };
        if readiness.idle_time < idle_threshold {
            return None;
        }
        *self = Self::Inactive;
        Some(status)
    }
}
