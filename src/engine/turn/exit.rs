//! What the exit of the tool's process means for the turn: a failure, the normal end of a one-shot
//! tool, or the result of a command such as `/exit`.

use super::cancel::finish_cancel;
use super::phase::TurnPhase;
use super::state_machine::{TurnEndReason, TurnStateMachine};
use crate::engine::driver::IdleExitPolicy;
use crate::types::{ProcessExit, Severity, TurnOutcome};

pub fn handle_exit(machine: &mut TurnStateMachine, exit: &ProcessExit) {
    let idle_exit = machine.driver.policy().idle_exit;
    if machine.phase.is_background() && idle_exit == IdleExitPolicy::CancelOutput {
        machine.finish_background_work(None);
    }
    let is_one_shot = machine.context.profile.driver.is_one_shot();
    if is_one_shot && *exit == ProcessExit::Code(0) {
        machine.driver.sync_tool_state(machine.context);
        machine.context.tool_state.mark_conversation_saved();
        machine.emit_tool_state();
    }
    match machine.phase {
        TurnPhase::Idle | TurnPhase::Background => handle_idle_exit(machine, exit, idle_exit),
        TurnPhase::Running(_) if is_one_shot => handle_one_shot_exit(machine, exit),
        TurnPhase::Running(_) => handle_exit_in_turn(machine, exit),
        TurnPhase::Cancelling { .. } | TurnPhase::Draining { .. } => {
            if is_one_shot {
                machine.context.transcript.discard_pending_notices();
            } else {
                let summary = format_exit_summary(machine, exit);
                machine.context.transcript.push_notice(Severity::Warning, summary);
            }
            finish_cancel(machine);
        }
    }
}

fn format_exit_summary(machine: &TurnStateMachine, exit: &ProcessExit) -> String {
    format!("`{}` {exit}. The next message starts it again.", machine.context.profile.name)
}

fn handle_idle_exit(machine: &mut TurnStateMachine, exit: &ProcessExit, policy: IdleExitPolicy) {
    if policy == IdleExitPolicy::CancelOutput {
        machine.close_cancelled_output();
    }
    let context = &mut *machine.context;
    if context.is_starting() {
        // The next prompt starts the tool again, and fails with the cause if that persists.
        return match policy {
            IdleExitPolicy::CancelOutput => drop(context.transcript.take_events()),
            IdleExitPolicy::FinishWork => context.transcript.discard_pending_notices(),
        };
    }
    if !context.profile.driver.is_one_shot() {
        let name = &context.profile.name;
        let notice = format!("`{name}` {exit} between turns, and is started again.");
        context.transcript.push_notice(Severity::Warning, notice);
    }
    if policy == IdleExitPolicy::FinishWork {
        machine.finish_background_work(None);
    }
}

fn handle_one_shot_exit(machine: &mut TurnStateMachine, exit: &ProcessExit) {
    if machine.driver.has_pending_message() {
        // The process belonged to an earlier turn, which ended at a question. This turn starts its
        // own when it advances.
        return;
    }
    if *exit == ProcessExit::Code(0) {
        machine.end_turn(TurnOutcome::Completed);
    } else {
        fail_turn(machine, format!("`{}` {exit}.", machine.context.profile.name));
    }
}

fn handle_exit_in_turn(machine: &mut TurnStateMachine, exit: &ProcessExit) {
    let mut summary = format_exit_summary(machine, exit);
    // Many programs without a profile only ask their questions, do their work and exit.
    let has_finished_work = machine.context.profile.infers_prompt
        && !machine.context.is_starting()
        && *exit == ProcessExit::Code(0);
    if !machine.driver.is_exit_expected() {
        if !has_finished_work {
            return fail_turn(machine, summary);
        }
        if machine.driver.has_unsent_message() {
            summary += " It showed no prompt, so your message was not typed.";
        }
    }
    machine.context.transcript.push_notice(Severity::Info, summary);
    machine.end_turn(TurnOutcome::Completed);
}

/// Fails the turn in which the tool has exited. If a rule has reported an error, `summary` is
/// appended to that. Otherwise the tool's last output is given as the cause.
fn fail_turn(machine: &mut TurnStateMachine, summary: String) {
    let transcript = &mut machine.context.transcript;
    if transcript.append_to_error(&summary) {
        return machine.end_turn_with(TurnEndReason::ReportedError);
    }
    let startup_output = transcript.take_startup_output();
    let last_output = machine.driver.output().format_last_lines();
    transcript.discard_pending_notices();
    let cause = match std::cmp::max_by_key(startup_output, last_output, String::len) {
        output if output.is_empty() => summary,
        output => format!("{summary} Its last output:\n{output}"),
    };
    machine.end_turn(TurnOutcome::Failed(cause));
}
