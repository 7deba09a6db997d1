//! The state of a JSON tool's process.

use std::time::Duration;

use crate::types::{ProcessExit, Variables};

/// The state of the process, according to its messages.
pub enum JsonProcessStatus {
    Stopped(ProcessExit),
    /// The handshake or a selection has had no response `since` this time.
    InSetup {
        step: SetupStep,
        since: Duration,
    },
    Ready,
    Busy,
}

pub enum SetupStep {
    Handshake,
    /// If the tool rejects the selection, `previous_variables` are restored.
    Selection {
        previous_variables: Box<Variables>,
    },
}

impl JsonProcessStatus {
    pub fn in_handshake(since: Duration) -> Self {
        Self::InSetup { step: SetupStep::Handshake, since }
    }

    pub fn setup_started_at(&self) -> Option<Duration> {
        if let Self::InSetup { since, .. } = self { Some(*since) } else { None }
    }

    pub fn restart_setup_timer(&mut self, now: Duration) {
        if let Self::InSetup { since, .. } = self {
            *since = now;
        }
    }
}
