//! The phase transitions and timeouts of a cancel. The driver decides how to interrupt the tool.
//!
//! A client does not wait long for a cancel, so the turn can end while the interrupt continues.

use std::time::Duration;

use super::phase::TurnPhase;
use super::state_machine::TurnStateMachine;
use crate::engine::driver::{InterruptProgress, InterruptTarget};
use crate::engine::event::EngineEvent;
use crate::engine::timeouts::{CANCEL_RESPONSE_TIMEOUT, KILL_TIMEOUT, ONE_SHOT_KILL_TIMEOUT};
use crate::profile::{DriverConfig, Profile};
use crate::types::{Severity, TurnOutcome};

/// Handles the user's cancel.
pub fn cancel_turn(machine: &mut TurnStateMachine) {
    let is_turn_queued = machine.driver.policy().queues_turn_while_draining;
    match machine.phase {
        TurnPhase::Idle | TurnPhase::Background | TurnPhase::Draining { next_turn: None, .. } => {}
        // The driver never began this turn, and the transcript still belongs to the previous one.
        TurnPhase::Draining { next_turn, .. } if is_turn_queued => {
            *next_turn = None;
            machine.driver.end_turn();
            machine.context.emit_event(EngineEvent::PromptNotSent);
            machine.context.emit_event(EngineEvent::TurnEnded { outcome: TurnOutcome::Cancelled });
        }
        TurnPhase::Running(_) | TurnPhase::Cancelling { .. } | TurnPhase::Draining { .. } => {
            interrupt_tool(machine, TurnOutcome::Cancelled)
        }
    }
}

/// Interrupts the tool's work, and ends the turn, if there is one, with `outcome`.
pub fn interrupt_tool(machine: &mut TurnStateMachine, outcome: TurnOutcome) {
    let started_at = machine.phase.cancel_started_at().unwrap_or(machine.context.now);
    let target = machine.driver.interrupt_target(&outcome, machine.context);
    machine.context.interaction.cancel_request(&mut machine.context.transcript);
    match target {
        InterruptTarget::Turn => {
            machine.report_unsent_message();
            machine.driver.begin_interrupt(machine.context);
            *machine.phase = TurnPhase::Cancelling { started_at, outcome };
        }
        InterruptTarget::OtherWork => {
            machine.driver.begin_interrupt(machine.context);
            report_outcome(machine, outcome);
            *machine.phase = TurnPhase::Draining { started_at, next_turn: None };
        }
        InterruptTarget::Nothing => {
            machine.driver.abandon_turn(&outcome, machine.context);
            return report_outcome(machine, outcome);
        }
    }
    if !machine.driver.supports_interrupt() {
        machine.driver.kill_process(machine.context);
        finish_cancel(machine);
    }
}

/// Ends the turn with `outcome` at once. Without a turn, a failure becomes a warning.
fn report_outcome(machine: &mut TurnStateMachine, outcome: TurnOutcome) {
    if machine.phase.is_in_turn() {
        return machine.end_turn(outcome);
    }
    if let TurnOutcome::Failed(cause) = outcome {
        machine.context.transcript.push_notice(Severity::Warning, cause);
    }
    machine.finish_background_work(None);
}

/// The time at which a tool whose interrupt began at `started_at` is killed.
fn compute_kill_deadline(profile: &Profile, started_at: Duration) -> Duration {
    started_at
        + match profile.driver {
            DriverConfig::Line { .. } | DriverConfig::Tui { .. } => {
                KILL_TIMEOUT + profile.cancel.min_interval()
            }
            DriverConfig::OneShot { .. } => ONE_SHOT_KILL_TIMEOUT,
            DriverConfig::Json { .. } => KILL_TIMEOUT,
        }
}

/// The time at which the next timeout of the cancel in progress expires.
pub fn compute_cancel_deadline(phase: &TurnPhase, profile: &Profile) -> Option<Duration> {
    let started_at = phase.cancel_started_at()?;
    let kill_deadline = compute_kill_deadline(profile, started_at);
    Some(match phase {
        TurnPhase::Cancelling { .. } => kill_deadline.min(started_at + CANCEL_RESPONSE_TIMEOUT),
        _ => kill_deadline,
    })
}

/// Lets the driver escalate the interrupt in progress, and applies the cancel timeouts.
pub fn advance_cancel(machine: &mut TurnStateMachine) {
    let Some(started_at) = machine.phase.cancel_started_at() else { return };
    let (profile, now) = (&machine.context.profile, machine.context.now);
    let is_kill_due = now >= compute_kill_deadline(profile, started_at);
    let is_timeout_due =
        compute_cancel_deadline(machine.phase, profile).is_some_and(|deadline| now >= deadline);
    match machine.driver.escalate_interrupt(is_timeout_due, machine.context) {
        InterruptProgress::Finished => finish_cancel(machine),
        InterruptProgress::Unresponsive if is_kill_due => kill_unresponsive_tool(machine),
        InterruptProgress::Unresponsive if is_timeout_due => {
            if let TurnPhase::Cancelling { outcome, .. } = &*machine.phase {
                machine.end_turn(outcome.clone());
            }
        }
        InterruptProgress::Unresponsive | InterruptProgress::Escalating => {}
    }
}

fn kill_unresponsive_tool(machine: &mut TurnStateMachine) {
    machine.driver.kill_unresponsive_process(machine.context);
    let (profile, transcript) = (&machine.context.profile, &mut machine.context.transcript);
    if profile.driver.is_one_shot() {
        transcript.discard_pending_notices();
    } else {
        let name = &profile.name;
        let notice = format!("`{name}` did not stop when it was interrupted, so it was restarted.");
        transcript.push_notice(Severity::Warning, notice);
    }
    finish_cancel(machine);
}

/// Ends the cancel in progress, because the tool waits again or has exited.
pub fn finish_cancel(machine: &mut TurnStateMachine) {
    let policy = machine.driver.policy();
    machine.driver.finish_interrupt(machine.context);
    if policy.discards_interrupt_error {
        machine.context.transcript.discard_error();
    }
    match std::mem::take(machine.phase) {
        TurnPhase::Cancelling { outcome, .. } => machine.end_turn(outcome),
        TurnPhase::Draining { next_turn, .. } => {
            machine.close_cancelled_output();
            machine.context.transcript.retain_notices();
            if let Some(turn) = next_turn {
                *machine.phase = TurnPhase::Running(turn);
                if policy.queues_turn_while_draining {
                    machine.dispatch_message();
                }
            }
        }
        phase @ (TurnPhase::Idle | TurnPhase::Background | TurnPhase::Running(_)) => {
            *machine.phase = phase
        }
    }
}
