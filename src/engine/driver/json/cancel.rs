//! Interrupt escalation for a JSON tool: the profile's `send.cancel` is repeated until the tool is
//! ready.

use std::time::Duration;

use crate::engine::timeouts::CANCEL_RETRY_INTERVAL;

#[derive(Default)]
pub struct CancelRetry {
    /// `None` until `send.cancel` has been sent. It may need the id of the tool's turn, which the
    /// tool has not reported yet.
    last_attempt_at: Option<Duration>,
}

impl CancelRetry {
    pub fn deadline(&self) -> Option<Duration> {
        Some(self.last_attempt_at? + CANCEL_RETRY_INTERVAL)
    }

    pub fn is_due(&self, now: Duration) -> bool {
        self.deadline().is_none_or(|deadline| now >= deadline)
    }

    /// A retry counts even if it could not be sent, or the deadline would stay in the past.
    pub fn record_attempt(&mut self, now: Duration, was_sent: bool) {
        if was_sent || self.last_attempt_at.is_some() {
            self.last_attempt_at = Some(now);
        }
    }
}
