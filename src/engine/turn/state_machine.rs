//! The basic transitions of the turn phase, from which the other `turn` modules build theirs.

use super::phase::{Turn, TurnPhase};
use crate::engine::driver::{AuthRestartPolicy, Driver, EngineContext};
use crate::engine::event::EngineEvent;
use crate::engine::trace::TraceEvent;
use crate::types::{Severity, TurnOutcome};

/// The parts of the engine that a transition can change, borrowed for one input.
pub struct TurnStateMachine<'a> {
    pub phase: &'a mut TurnPhase,
    pub driver: &'a mut Driver,
    pub context: &'a mut EngineContext,
}

/// The reason for the end of a turn.
pub enum TurnEndReason {
    Outcome(TurnOutcome),
    /// A rule has reported an error, from which the transcript derives the outcome.
    ReportedError,
}

impl TurnStateMachine<'_> {
    /// Lets the driver send the queued message. A process that has failed authentication is killed
    /// first, so that the message goes to one with fresh credentials.
    pub fn dispatch_message(&mut self) {
        if self.driver.needs_credentials()
            && self.context.tool_state.take_auth_failure()
            && !self.driver.is_stopped()
        {
            self.driver.kill_process(self.context);
        }
        self.driver.begin_turn(self.context);
    }

    /// Begins `turn`, whose message the driver has queued.
    pub fn run_turn(&mut self, turn: Turn) {
        let is_queued = match self.phase {
            TurnPhase::Draining { next_turn, .. } => {
                *next_turn = Some(turn);
                self.driver.policy().queues_turn_while_draining
            }
            _ => {
                *self.phase = TurnPhase::Running(turn);
                false
            }
        };
        if !is_queued {
            self.dispatch_message();
        }
    }

    pub fn end_turn(&mut self, outcome: TurnOutcome) {
        self.end_turn_with(TurnEndReason::Outcome(outcome));
    }

    /// Ends the turn. An interrupt that is in progress continues in [`TurnPhase::Draining`].
    pub fn end_turn_with(&mut self, reason: TurnEndReason) {
        self.context.interaction.cancel_request(&mut self.context.transcript);
        self.driver.flush_output(self.context);
        let outcome = match reason {
            TurnEndReason::Outcome(outcome) => self.context.transcript.close_turn(outcome),
            TurnEndReason::ReportedError => self.context.transcript.close_with_error(),
        };
        self.report_unsent_message();
        self.driver.end_turn();
        let driver = &self.driver;
        self.context
            .transcript
            .trace_with(|| TraceEvent::TurnEnded(outcome.clone(), driver.status()));
        if let TurnOutcome::AuthRequired(_) = outcome {
            self.handle_auth_failure();
        }
        self.context.transcript.push_event(EngineEvent::TurnEnded { outcome });
        self.context.flush_transcript();
        *self.phase = match self.phase.cancel_started_at() {
            Some(started_at) => TurnPhase::Draining { started_at, next_turn: None },
            None => TurnPhase::Idle,
        };
    }

    pub fn report_unsent_message(&mut self) {
        if self.driver.has_unsent_message() {
            self.context.transcript.push_event(EngineEvent::PromptNotSent);
        }
    }

    fn handle_auth_failure(&mut self) {
        match self.driver.policy().auth_restart {
            AuthRestartPolicy::IfRestorable if self.context.is_starting() => {
                self.driver.kill_process(self.context)
            }
            AuthRestartPolicy::IfRestorable if self.context.profile.restore.is_none() => {}
            AuthRestartPolicy::IfRestorable | AuthRestartPolicy::Always => {
                self.context.tool_state.record_auth_failure()
            }
        }
    }

    // Work that belongs to no turn.

    pub fn begin_background_work(&mut self) {
        if let TurnPhase::Idle = self.phase {
            *self.phase = TurnPhase::Background;
            self.context.emit_event(EngineEvent::BackgroundWorkStarted);
        }
    }

    /// Closes the output of work that no prompt has caused, and appends `notice` to it.
    pub fn finish_background_work(&mut self, notice: Option<String>) {
        self.flush_output_outside_turn();
        let transcript = &mut self.context.transcript;
        transcript.close_background_work();
        if let Some(notice) = notice {
            transcript.push_notice(Severity::Info, notice);
        }
        if self.phase.is_background() {
            transcript.push_event(EngineEvent::BackgroundWorkFinished);
            self.context.flush_transcript();
            *self.phase = TurnPhase::Idle;
        }
    }

    /// Closes the output of work that was stopped while no turn was waiting for it.
    pub fn close_cancelled_output(&mut self) {
        self.flush_output_outside_turn();
        self.context.transcript.close_turn(TurnOutcome::Cancelled);
    }

    fn flush_output_outside_turn(&mut self) {
        if self.driver.policy().flushes_output_outside_turns {
            self.driver.flush_output(self.context);
        }
    }

    // Events for the client.

    pub fn flush_events(&mut self) {
        if self.phase.is_streaming() {
            self.context.flush_transcript();
        }
    }

    /// Emits the tool state if it has changed.
    pub fn emit_tool_state(&mut self) {
        self.driver.sync_tool_state(self.context);
        if let Some(state) = self.context.tool_state.take_changed_state() {
            self.flush_events();
            self.context.emit_event(EngineEvent::StateChanged(state));
        }
    }
}
