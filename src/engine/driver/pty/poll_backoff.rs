//! Schedules the samples of the terminal.
//!
//! A tool most often begins to wait right after it has printed. Samples are therefore frequent at
//! first, and the poll interval grows while the tool is idle.

use std::time::Duration;

use crate::engine::timeouts::{FIRST_SAMPLE_DELAY, MAX_POLL_INTERVAL, MIN_POLL_INTERVAL};

/// A prompt often arrives just before the tool blocks, so this many samples follow it without a
/// delay.
const IMMEDIATE_SAMPLE_COUNT: u32 = 8;

pub struct PollBackoff {
    next_sample_at: Duration,
    /// The time of the last output or written key.
    last_activity_at: Duration,
    /// When the poll interval last began to grow: at the last activity or immediate sample request.
    backoff_started_at: Duration,
    remaining_immediate_sample_count: u32,
}

impl Default for PollBackoff {
    fn default() -> Self {
        Self {
            next_sample_at: FIRST_SAMPLE_DELAY,
            last_activity_at: Duration::ZERO,
            backoff_started_at: Duration::ZERO,
            remaining_immediate_sample_count: 0,
        }
    }
}

impl PollBackoff {
    pub fn next_sample_at(&self) -> Duration {
        self.next_sample_at
    }

    pub fn idle_time(&self, now: Duration) -> Duration {
        now.saturating_sub(self.last_activity_at)
    }

    /// Records that the tool has printed something, or has been sent keys.
    pub fn record_activity(&mut self, now: Duration) {
        self.last_activity_at = now;
        self.backoff_started_at = now;
        self.remaining_immediate_sample_count = 0;
        self.next_sample_at = now + FIRST_SAMPLE_DELAY;
    }

    pub fn request_sample(&mut self, now: Duration) {
        self.backoff_started_at = now;
        self.remaining_immediate_sample_count = IMMEDIATE_SAMPLE_COUNT;
        self.next_sample_at = now;
    }

    /// Schedules the sample after the one taken at `now`. If `is_awaiting_user`, the poll interval
    /// has no upper limit.
    pub fn schedule_next_sample(&mut self, now: Duration, is_awaiting_user: bool) {
        self.remaining_immediate_sample_count =
            self.remaining_immediate_sample_count.saturating_sub(1);
        let interval = now.saturating_sub(self.backoff_started_at) / 4;
        self.next_sample_at = match self.remaining_immediate_sample_count {
            1.. => now,
            0 if is_awaiting_user => now + interval.max(MAX_POLL_INTERVAL),
            0 => now + interval.clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL),
        };
    }
}
