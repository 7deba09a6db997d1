//! The timeouts that measure how long a JSON tool has been idle.

use std::time::Duration;

use crate::engine::driver::context::EngineContext;
use crate::engine::driver::interface::TurnStatus;
use crate::engine::timeouts::{LONG_IDLE_THRESHOLD, STDERR_FLUSH_DELAY, UNREAD_STDIN_TIMEOUT};
use crate::types::{ProcessExit, Severity, TerminalSample};

#[derive(Default)]
pub struct IdleTimers {
    /// When the tool last printed something or was sent something.
    last_activity_at: Duration,
    /// Something has been sent since the tool's stdin was last seen to be empty.
    may_have_unread_input: bool,
    /// The tool's last message, if it matched no rule and has an id, as a request would.
    possible_request: Option<String>,
}

impl IdleTimers {
    pub fn record_output(&mut self, now: Duration) {
        self.last_activity_at = now;
    }

    pub fn record_send(&mut self, now: Duration) {
        self.last_activity_at = now;
        self.may_have_unread_input = true;
    }

    /// Records that the tool's stdin is empty, because it belongs to another process.
    pub fn clear_unread_input(&mut self) {
        self.may_have_unread_input = false;
    }

    pub fn set_possible_request(&mut self, line: Option<String>) {
        self.possible_request = line;
    }

    pub fn deadline(&self, turn: TurnStatus, context: &EngineContext) -> Option<Duration> {
        let deadlines = [
            self.read_deadline(turn, context),
            self.notice_deadline(turn, context),
            self.hint_deadline(turn, context),
        ];
        deadlines.into_iter().flatten().min()
    }

    /// When a tool that leaves its input unread is killed. There is no such timeout during
    /// startup, because the tool may read nothing until it has loaded.
    fn read_deadline(&self, turn: TurnStatus, context: &EngineContext) -> Option<Duration> {
        let should_read = turn.is_in_turn && !context.is_starting();
        (should_read && self.may_have_unread_input)
            .then(|| self.last_activity_at + UNREAD_STDIN_TIMEOUT)
    }

    /// When the buffered lines from stderr are flushed as a notice.
    fn notice_deadline(&self, turn: TurnStatus, context: &EngineContext) -> Option<Duration> {
        let is_buffered = turn.is_streaming && context.transcript.has_open_notice();
        is_buffered.then(|| self.last_activity_at + STDERR_FLUSH_DELAY)
    }

    /// When the user is told that the tool may be waiting for a response to `possible_request`.
    fn hint_deadline(&self, turn: TurnStatus, context: &EngineContext) -> Option<Duration> {
        let may_be_waiting = self.possible_request.is_some()
            && turn.is_in_turn
            && !context.interaction.has_open_request();
        may_be_waiting.then(|| self.last_activity_at + LONG_IDLE_THRESHOLD)
    }

    /// Handles the expired timeouts. Returns the exit to report if the tool has to be killed.
    pub fn handle_sample(
        &mut self,
        sample: TerminalSample,
        turn: TurnStatus,
        context: &mut EngineContext,
    ) -> Option<ProcessExit> {
        let now = context.now;
        let is_due = |deadline: Option<Duration>| deadline.is_some_and(|deadline| now >= deadline);
        self.may_have_unread_input = sample.unread_byte_count > 0;
        if is_due(self.notice_deadline(turn, context)) {
            context.transcript.flush_notice();
        }
        if is_due(self.hint_deadline(turn, context))
            && let Some(line) = self.possible_request.take()
        {
            let notice = format!(
                "`{}` may be waiting for an answer to an entry that no rule knows. \
                 Cancel to interrupt it.\n{line}",
                context.profile.name
            );
            context.transcript.push_notice(Severity::Info, notice);
        }
        is_due(self.read_deadline(turn, context)).then(|| {
            let seconds = UNREAD_STDIN_TIMEOUT.as_secs();
            ProcessExit::Other(format!("has not read its input for {seconds} s, and was stopped"))
        })
    }
}
