//! Interrupt escalation for a tool in a terminal, which returns it to a clean prompt.
//!
//! Each sample allows one step: reject a pending question, interrupt, or interrupt again. If none
//! of them stops the tool, the turn state machine kills it.

use std::time::Duration;

use super::menu_navigation::encode_step_toward;
use super::process_state::{PtyProcessState, SampleResult};
use crate::engine::detect::input_request::{InputKind, InputRequest};
use crate::engine::detect::key_sequence::{InputMode, KeySequence, KeySequenceKind};
use crate::engine::driver::context::EngineContext;
use crate::engine::driver::interface::InterruptProgress;
use crate::engine::effect::Effect;
use crate::engine::keys::{SampleContext, encode};
use crate::engine::timeouts::{
    CANCEL_GRACE_PERIOD, CANCEL_POLL_INTERVAL, COMMAND_TERMINATE_TIMEOUT, ECHO_SETTLE_DELAY,
    INTERRUPT_RETRY_INTERVAL,
};
use crate::profile::Profile;
use crate::types::ShimCommand;

const CTRL_C: &str = "\x03";

pub struct InterruptEscalation {
    started_at: Duration,
    next_sample_at: Duration,
    next_interrupt_at: Duration,
    interrupt_count: u32,
    /// The foreground process group at the prompt to which the tool has to return.
    prompt_process_group: Option<i32>,
    has_sent_sigwinch: bool,
    has_cleared_pending_signal: bool,
    has_terminated_command: bool,
}

/// The state of the tool at one sample.
#[derive(Clone, Copy)]
struct CancelContext {
    sample: SampleContext,
    /// How long to delay an interrupt that is due.
    interrupt_delay: Duration,
    /// The tool has shown that it got the last interrupt.
    is_interrupt_acknowledged: bool,
    /// The tool cannot take another interrupt before this time.
    earliest_interrupt_at: Duration,
    /// A command in the shell shim gets the keys, and not the tool.
    is_command_running: bool,
}

enum CancelStep {
    /// The tool waits for the user again.
    Finish,
    Write(KeySequence),
    Interrupt,
    /// Interrupt again at the prompt, for which the first interrupt may have been too late.
    InterruptPrompt,
    /// Wake a tool that may have been about to block when its signal arrived.
    SendSigwinch,
    TerminateForegroundGroup,
    KillShellCommand,
}

impl InterruptEscalation {
    pub fn begin(process: &mut PtyProcessState, context: &mut EngineContext) -> Self {
        let now = context.now;
        process.output.flush_complete_rows(&mut context.transcript);
        // No key reaches a command in the client's terminal.
        let is_in_client_terminal = process.shell_command().is_in_client_terminal();
        if is_in_client_terminal {
            process.push_effect(Effect::Shell(ShimCommand::Kill));
        }
        let may_stop_by_itself = process.abort_answer(context) || is_in_client_terminal;
        process.backoff.request_sample(now);
        let last_prompt = process.prompt_history.last_prompt_sample;
        Self {
            started_at: now,
            next_sample_at: now,
            next_interrupt_at: if may_stop_by_itself { now + CANCEL_GRACE_PERIOD } else { now },
            interrupt_count: 0,
            prompt_process_group: last_prompt.map(|prompt| prompt.foreground_group),
            has_sent_sigwinch: false,
            has_cleared_pending_signal: false,
            has_terminated_command: false,
        }
    }

    /// The tool may have handled its interrupt only just now, so `cancel.gap-ms` counts from here.
    pub fn finish(self, process: &mut PtyProcessState, context: &EngineContext) {
        if self.has_interrupted() {
            process.key_writer.next_interrupt_time =
                context.now + context.profile.cancel.min_interval();
            process.output.set_interrupted(false);
        }
    }

    pub fn next_sample_at(&self) -> Duration {
        self.next_sample_at
    }

    pub fn has_interrupted(&self) -> bool {
        self.interrupt_count > 0
    }

    /// Takes the step for `sample`. If `is_timeout_due`, only a step that can stop the tool is
    /// taken before the timeout.
    pub fn advance(
        &mut self,
        process: &mut PtyProcessState,
        (sample, result): (SampleContext, SampleResult),
        is_timeout_due: bool,
        context: &mut EngineContext,
    ) -> InterruptProgress {
        self.next_sample_at = sample.now + CANCEL_POLL_INTERVAL;
        if result == SampleResult::CommandFinished {
            self.next_interrupt_at = sample.now + CANCEL_GRACE_PERIOD;
        }
        let state = CancelContext {
            sample,
            interrupt_delay: process.compute_interrupt_delay(sample.now, result),
            is_interrupt_acknowledged: process.output.is_interrupt_acknowledged(),
            earliest_interrupt_at: process.key_writer.next_interrupt_time,
            is_command_running: process.shell_command().is_running(),
        };
        let request_step = match process.request_mut() {
            Some(request) if result.has_valid_request() => {
                self.choose_step_for_request(&context.profile, request, state)
            }
            _ => None,
        };
        match request_step.or_else(|| self.choose_timed_step(state, is_timeout_due)) {
            Some(step) => self.execute_step(step, process, sample, context),
            None => InterruptProgress::Unresponsive,
        }
    }

    fn execute_step(
        &mut self,
        step: CancelStep,
        process: &mut PtyProcessState,
        sample: SampleContext,
        context: &mut EngineContext,
    ) -> InterruptProgress {
        let now = sample.now;
        let poll_for_reaction = |process: &mut PtyProcessState| {
            process.backoff.record_activity(now);
            process.backoff.request_sample(now);
        };
        match step {
            CancelStep::Finish => return InterruptProgress::Finished,
            // After these keys, as after a no, the tool may return by itself.
            CancelStep::Write(sequence) => {
                self.next_interrupt_at = now + CANCEL_GRACE_PERIOD;
                process.write_keys(sequence, sample, context);
            }
            CancelStep::Interrupt => {
                self.interrupt_count += 1;
                self.next_interrupt_at = now + INTERRUPT_RETRY_INTERVAL;
                self.has_sent_sigwinch = false;
                self.has_cleared_pending_signal = false;
                process.key_writer.send_interrupt(&context.profile.cancel, sample);
                process.output.set_interrupted(true);
                process.set_busy(now);
            }
            // The request stays valid, in case the tool ignores this interrupt.
            CancelStep::InterruptPrompt => {
                process.key_writer.send_interrupt(&context.profile.cancel, sample);
                poll_for_reaction(process);
            }
            CancelStep::SendSigwinch => {
                process.push_effect(Effect::SendSigwinch);
                poll_for_reaction(process);
            }
            CancelStep::TerminateForegroundGroup => {
                process.push_effect(Effect::TerminateForegroundGroup);
                poll_for_reaction(process);
            }
            CancelStep::KillShellCommand => process.push_effect(Effect::Shell(ShimCommand::Kill)),
        }
        InterruptProgress::Escalating
    }

    /// Chooses the step for a tool that waits at `request`. With `None`, only the time decides.
    fn choose_step_for_request(
        &mut self,
        profile: &Profile,
        request: &mut InputRequest,
        state: CancelContext,
    ) -> Option<CancelStep> {
        let foreground_group = state.sample.sample.foreground_group;
        let is_other_group = self.prompt_process_group.is_some_and(|id| id != foreground_group);
        match &request.kind {
            InputKind::Message { .. } if !self.has_interrupted() => Some(CancelStep::Finish),
            // A shell's child that is interrupted as it starts can remain as a copy of the shell.
            InputKind::Message { .. } if is_other_group => None,
            InputKind::Message { .. } => self.clear_pending_signal(profile, request, state),
            InputKind::Permission(_) if profile.cancel.rejects && !self.has_interrupted() => None,
            InputKind::Permission(confirmation) if let Some(menu) = request.menu() => {
                encode_step_toward(menu, &confirmation.reject, KeySequenceKind::Reject)
                    .map(CancelStep::Write)
            }
            InputKind::Permission(confirmation) => {
                let keys = confirmation.reject.clone();
                let sequence =
                    encode::encode_answer(KeySequenceKind::Reject, keys, "\r", request.input_mode);
                Some(CancelStep::Write(sequence))
            }
            InputKind::NextPage(pager) => {
                Some(CancelStep::Write(encode::encode_pager_keys(*pager, true)))
            }
            _ if !self.has_interrupted() || state.is_command_running => None,
            // The interrupt arrived while the tool was between two lines of a block.
            InputKind::NextLine if self.interrupt_count == 1 => Some(CancelStep::Interrupt),
            // A program inside the tool took the interrupt, and is back at its own prompt.
            InputKind::NextLine | InputKind::Unknown | InputKind::Text => {
                request.is_seen_by_user = true;
                Some(CancelStep::Finish)
            }
            // The next turn asks again. No key is written, because any might select an item.
            InputKind::Menu | InputKind::Choice(_) if !is_other_group => Some(CancelStep::Finish),
            InputKind::Keys | InputKind::Menu | InputKind::Choice(_)
                if is_other_group && self.take_command_timeout(state.sample.now) =>
            {
                Some(CancelStep::TerminateForegroundGroup)
            }
            InputKind::Keys | InputKind::Menu | InputKind::Choice(_) | InputKind::Secret => None,
        }
    }

    /// Ensures that no signal is pending for a tool that is back at its prompt after an interrupt.
    ///
    /// A signal that arrives just before a line editor blocks stays pending, and would later
    /// discard part of the next message. Some line editors handle it as soon as any signal wakes
    /// them, so they get a SIGWINCH. A shell keeps it until it has read a line, unless it is
    /// interrupted again.
    fn clear_pending_signal(
        &mut self,
        profile: &Profile,
        request: &InputRequest,
        state: CancelContext,
    ) -> Option<CancelStep> {
        let SampleContext { now, readiness, .. } = state.sample;
        if !readiness.is_raw_with_signals || profile.cancel.keys != CTRL_C {
            return Some(CancelStep::Finish);
        }
        if !readiness.accepts_input() && readiness.idle_time < ECHO_SETTLE_DELAY {
            return None;
        }
        let step = match request.input_mode {
            _ if self.has_cleared_pending_signal => return Some(CancelStep::Finish),
            InputMode::Paste if state.is_interrupt_acknowledged => return Some(CancelStep::Finish),
            InputMode::Paste if now < state.earliest_interrupt_at => return None,
            InputMode::Paste => CancelStep::InterruptPrompt,
            _ => CancelStep::SendSigwinch,
        };
        self.has_cleared_pending_signal = true;
        Some(step)
    }

    /// Returns true once, when a command has ignored its interrupt for
    /// [`COMMAND_TERMINATE_TIMEOUT`].
    fn take_command_timeout(&mut self, now: Duration) -> bool {
        let is_due =
            !self.has_terminated_command && now >= self.started_at + COMMAND_TERMINATE_TIMEOUT;
        self.has_terminated_command |= is_due;
        is_due
    }

    /// Chooses the step that is due by now, whatever the tool shows.
    fn choose_timed_step(
        &mut self,
        state: CancelContext,
        is_timeout_due: bool,
    ) -> Option<CancelStep> {
        let SampleContext { now, readiness, .. } = state.sample;
        let interrupt_at = if state.is_command_running {
            self.next_interrupt_at
        } else {
            self.next_interrupt_at.max(state.earliest_interrupt_at)
        };
        let may_have_pending_signal = self.has_interrupted() && readiness.is_raw_with_signals;
        let is_sigwinch_due = may_have_pending_signal
            && !self.has_sent_sigwinch
            && readiness.idle_time >= ECHO_SETTLE_DELAY;
        if now >= interrupt_at + state.interrupt_delay {
            Some(CancelStep::Interrupt)
        } else if state.is_command_running && self.take_command_timeout(now) {
            Some(CancelStep::KillShellCommand)
        } else if is_sigwinch_due && !is_timeout_due {
            self.has_sent_sigwinch = true;
            Some(CancelStep::SendSigwinch)
        } else {
            None
        }
    }
}
