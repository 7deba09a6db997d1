//! Tracks how long a TUI's screen has been unchanged, and whether it reflects the written keys.

use std::time::Duration;

use crate::engine::detect::tui_state::TuiState;
use crate::engine::timeouts::{KEY_RESPONSE_TIMEOUT, SHORT_TURN_STABLE_THRESHOLD};

#[derive(Default)]
pub struct ScreenStability {
    pub state: TuiState,
    /// A hash of the turn's text.
    text_hash: u64,
    stable_since: Duration,
    pending_keys: Option<PendingKeys>,
}

/// Written keys that the screen does not reflect yet, with the screen at `write_time`.
struct PendingKeys {
    write_time: Duration,
    state: TuiState,
    screen_hash: u64,
    has_changed_screen: bool,
}

impl ScreenStability {
    pub fn stable_time(&self, now: Duration) -> Duration {
        now.saturating_sub(self.stable_since)
    }

    pub fn record_frame(
        &mut self,
        now: Duration,
        state: &TuiState,
        text_hash: u64,
        is_working: bool,
    ) {
        if is_working || self.state != *state || self.text_hash != text_hash {
            self.state = state.clone();
            self.text_hash = text_hash;
            self.stable_since = now;
        }
    }

    /// While more keys are to be written, any change of the screen resets the stable time. That
    /// lasts only for `KEY_RESPONSE_TIMEOUT`, because the screen may be animated.
    pub fn record_screen_change(&mut self, now: Duration, screen_hash: u64) {
        let Some(pending_keys) = &mut self.pending_keys else { return };
        let resets_stability = !pending_keys.has_changed_screen
            || now < pending_keys.write_time + KEY_RESPONSE_TIMEOUT;
        if resets_stability && pending_keys.screen_hash != screen_hash {
            pending_keys.screen_hash = screen_hash;
            pending_keys.has_changed_screen = true;
            self.stable_since = now;
        }
    }

    /// Clears `pending_keys` once the tool has processed them. A message is processed when the tool
    /// is busy, and an answer when its question is gone. A short turn may never show as busy, and
    /// then only `has_text` indicates it.
    pub fn clear_processed_keys(&mut self, now: Duration, has_text: bool) {
        let stable_time = self.stable_time(now);
        let Some(pending_keys) = &self.pending_keys else { return };
        let is_processed = match (&pending_keys.state, &self.state) {
            (TuiState::Dialog(_) | TuiState::Unknown, state) => {
                pending_keys.state != *state
                    || now >= pending_keys.write_time + KEY_RESPONSE_TIMEOUT
            }
            (_, TuiState::Busy | TuiState::Dialog(_)) => true,
            _ => {
                stable_time
                    >= if has_text { SHORT_TURN_STABLE_THRESHOLD } else { KEY_RESPONSE_TIMEOUT }
            }
        };
        if is_processed {
            self.pending_keys = None;
        }
    }

    /// Resets the stable time.
    pub fn reset(&mut self, now: Duration) {
        self.stable_since = now;
    }

    pub fn record_keys(&mut self, now: Duration, screen_hash: u64) {
        let state = self.state.clone();
        self.pending_keys =
            Some(PendingKeys { write_time: now, state, screen_hash, has_changed_screen: false });
        self.stable_since = now;
    }

    pub fn has_pending_keys(&self) -> bool {
        self.pending_keys.is_some()
    }

    /// Whether the previous keys have changed the screen or timed out. Without such keys, whether
    /// the input box is shown.
    pub fn is_next_key_due(&self, now: Duration) -> bool {
        match &self.pending_keys {
            Some(pending_keys) => {
                pending_keys.has_changed_screen || self.stable_time(now) >= KEY_RESPONSE_TIMEOUT
            }
            None => self.state == TuiState::Ready,
        }
    }
}
