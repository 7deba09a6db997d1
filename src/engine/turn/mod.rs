//! The turn state machine, which is the same for every driver.
//!
//! ```text
//! Idle ⇄ Background
//!   ↓ prompt
//! Running → Cancelling → Draining → Idle, or Running if a prompt has arrived
//!   ↓           ↓
//! Idle        Idle
//! ```
//!
//! The user's inputs enter through [`begin_turn`], [`handle_answer`] and [`cancel_turn`]. The
//! engine calls [`advance`] after every input.

mod cancel;
mod exit;
mod phase;
mod state_machine;

use std::time::Duration;

pub use cancel::cancel_turn;
use phase::Turn;
pub use phase::TurnPhase;
use state_machine::TurnEndReason;
pub use state_machine::TurnStateMachine;

use crate::engine::driver::{Driver, DriverEvent, EngineContext, TurnStep};
use crate::engine::effect::Effect;
use crate::engine::event::EngineEvent;
use crate::engine::interaction::{INTERRUPT_MESSAGE, QuestionAction, QuestionConditions};
use crate::types::{ProcessExit, Prompt, Severity, TurnOutcome, UserAnswer, UserResponse};

pub fn begin_turn(machine: &mut TurnStateMachine, prompt: Prompt) {
    if machine.phase.is_in_turn() {
        return;
    }
    let turn = Turn { supports_elicitation: prompt.supports_elicitation };
    let is_interrupt = prompt.text.trim() == INTERRUPT_MESSAGE
        && machine.driver.has_deferred_question()
        && machine.phase.cancel_started_at().is_none();
    let context = &mut *machine.context;
    if let Err(cause) = machine.driver.queue_prompt(prompt, context) {
        return context
            .emit_event(EngineEvent::TurnEnded { outcome: TurnOutcome::InvalidPrompt(cause) });
    }
    context.transcript.begin_turn();
    context.interaction.resume_suspended_calls(&mut context.transcript);
    if is_interrupt {
        *machine.phase = TurnPhase::Running(turn);
        cancel::interrupt_tool(machine, TurnOutcome::Completed);
    } else {
        machine.run_turn(turn);
    }
}

pub fn handle_answer(machine: &mut TurnStateMachine, answer: UserAnswer) {
    let is_cancel = answer.choice == UserResponse::Cancel;
    if !machine.context.interaction.store_response(answer) {
        return;
    }
    if is_cancel { cancel_turn(machine) } else { machine.driver.notify_response(machine.context) }
}

/// Makes every transition that the last input has made possible.
pub fn advance(machine: &mut TurnStateMachine) {
    handle_driver_events(machine);
    cancel::advance_cancel(machine);
    check_startup_timeout(machine);
    advance_turn(machine);
}

/// The time at which the next timeout expires or the driver needs a sample.
pub fn compute_deadline(
    phase: &TurnPhase,
    driver: &Driver,
    context: &EngineContext,
) -> Option<Duration> {
    let driver_deadline = driver.deadline(phase.status(), context);
    if driver.policy().is_polled {
        return driver_deadline;
    }
    let cancel_deadline = cancel::compute_cancel_deadline(phase, &context.profile);
    let startup_deadline = compute_startup_deadline(driver, context);
    [driver_deadline, cancel_deadline, startup_deadline].into_iter().flatten().min()
}

// Driver events.

fn handle_driver_events(machine: &mut TurnStateMachine) {
    while let Some(event) = machine.driver.poll_event(machine.context) {
        match event {
            DriverEvent::Busy => machine.begin_background_work(),
            DriverEvent::Ready => handle_ready(machine),
            DriverEvent::InputRequested { line } => handle_input_request(machine, line),
            DriverEvent::Exited(exit) => exit::handle_exit(machine, &exit),
            DriverEvent::StateChanged => machine.emit_tool_state(),
            DriverEvent::SetupFailed => handle_setup_failure(machine),
            DriverEvent::ProtocolError(cause) => {
                cancel::interrupt_tool(machine, TurnOutcome::Failed(cause))
            }
            DriverEvent::MessageHandled => advance_turn(machine),
        }
    }
}

fn handle_ready(machine: &mut TurnStateMachine) {
    match machine.phase {
        TurnPhase::Cancelling { .. } | TurnPhase::Draining { .. } => cancel::finish_cancel(machine),
        TurnPhase::Running(_) if !machine.driver.has_unsent_message() => {
            machine.end_turn(TurnOutcome::Completed)
        }
        // No message has been sent, so the work was not for a prompt.
        TurnPhase::Running(_) | TurnPhase::Idle | TurnPhase::Background => {
            machine.finish_background_work(None)
        }
    }
}

/// A question can be presented only in a turn, so one during background work causes a notice.
fn handle_input_request(machine: &mut TurnStateMachine, line: Option<String>) {
    if !machine.phase.is_background() {
        return;
    }
    let name = &machine.context.profile.name;
    let notice = match line {
        Some(line) => {
            format!("`{name}` is waiting at: {}\nSend any message to be asked.", line.trim())
        }
        None => format!("`{name}` has a question. Send any message to be asked."),
    };
    if machine.driver.policy().ends_background_work_at_question {
        machine.finish_background_work(Some(notice));
    } else {
        machine.context.transcript.push_notice(Severity::Info, notice);
    }
}

/// The error fails the turn if there is one. Otherwise it is a warning in the next turn.
fn handle_setup_failure(machine: &mut TurnStateMachine) {
    machine.emit_tool_state();
    if machine.phase.is_in_turn() {
        machine.end_turn_with(TurnEndReason::ReportedError);
    } else {
        machine.context.transcript.downgrade_error();
    }
}

// The startup timeout.

fn compute_startup_deadline(driver: &Driver, context: &EngineContext) -> Option<Duration> {
    Some(driver.startup_timer_start(context)? + context.profile.startup_timeout)
}

fn check_startup_timeout(machine: &mut TurnStateMachine) {
    let (driver, context) = (&mut *machine.driver, &mut *machine.context);
    if compute_startup_deadline(driver, context).is_none_or(|deadline| context.now < deadline) {
        return;
    }
    let reason = format!(
        "{} within {} s (`start-limit-s`), and was stopped",
        driver.policy().startup_timeout_message,
        context.profile.startup_timeout.as_secs()
    );
    context.effects.push(Effect::Kill);
    driver.handle_exit(ProcessExit::Other(reason), context);
    handle_driver_events(machine);
}

// The running turn.

/// Executes the driver's steps, until the turn ends or has to wait for the tool or the user.
fn advance_turn(machine: &mut TurnStateMachine) {
    loop {
        let (driver, context) = (&mut *machine.driver, &mut *machine.context);
        let step = driver.advance(context);
        let conditions = QuestionConditions {
            supports_elicitation: machine.phase.supports_elicitation(),
            is_starting: context.is_starting(),
        };
        let EngineContext { interaction, transcript, .. } = context;
        let action = match step {
            TurnStep::Wait => return,
            TurnStep::StartProcess => return start_process(driver, context),
            TurnStep::Complete => return machine.end_turn(TurnOutcome::Completed),
            TurnStep::SendFailed(cause) => {
                transcript.push_event(EngineEvent::PromptNotSent);
                return machine.end_turn(TurnOutcome::Failed(cause));
            }
            TurnStep::Ask => driver
                .question()
                .map(|question| interaction.handle_question(question, conditions, transcript)),
            TurnStep::AnswerWithMessage(text) => driver
                .question()
                .map(|question| interaction.resolve_text(&question, text, transcript)),
            TurnStep::Defer => {
                driver.question().map(|question| interaction.defer_question(&question, transcript))
            }
        };
        match action {
            None | Some(QuestionAction::Wait) => return,
            Some(QuestionAction::Send(answer)) => driver.send_answer(answer, context),
            Some(QuestionAction::Defer(notice)) => {
                interaction.emit_deferral(notice + &driver.defer_question(), transcript);
                return machine.end_turn(TurnOutcome::Completed);
            }
            Some(QuestionAction::EndTurn(outcome)) => return machine.end_turn(outcome),
            Some(QuestionAction::Interrupt(outcome)) => {
                return cancel::interrupt_tool(machine, outcome);
            }
        }
    }
}

fn start_process(driver: &mut Driver, context: &mut EngineContext) {
    context.begin_startup();
    let spawn_effect = driver.start_process(context);
    context.effects.extend(spawn_effect);
}
