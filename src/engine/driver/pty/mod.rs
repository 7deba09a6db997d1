//! The driver for a tool that is operated through its terminal, or is spawned for each message.
//!
//! ```text
//! output → reader → transcript
//!            └ screen + sample → classifier → input request → turn input → key writer → keys
//! ```

mod answer_sender;
mod cancel;
mod menu_navigation;
mod message_sender;
mod poll_backoff;
mod process_state;
mod request_detector;
mod shell_command;
mod turn_input;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use cancel::InterruptEscalation;
use process_state::{PtyProcessState, SampleResult};
use turn_input::{InputStep, TurnInput, TurnSlot};

use super::context::EngineContext;
use super::interface::{DriverEvent, InterruptProgress, InterruptTarget, TurnStatus, TurnStep};
use crate::engine::detect::input_request::{InputKind, InputRequest};
use crate::engine::detect::key_sequence::{
    InputMode, KeySequence, KeySequenceKind, is_keys_message,
};
use crate::engine::effect::Effect;
use crate::engine::interaction::{Answer, Question};
use crate::engine::keys::{SampleContext, encode};
use crate::engine::output::OutputReader;
use crate::engine::trace::EngineStatus;
use crate::engine::transcript::OutputFormat;
use crate::profile::Profile;
use crate::types::{
    CONVERSATION, ProcessExit, Prompt, ShimCommand, TerminalSample, ToolState, TurnOutcome,
};

pub struct PtyDriver {
    process: PtyProcessState,
    turn: TurnSlot,
    /// `None` unless an interrupt is in progress.
    escalation: Option<InterruptEscalation>,
    /// The current input, if it is a sample on which no step has been taken yet. Keys are written
    /// only in exchange for it.
    unused_sample: Option<(SampleContext, SampleResult)>,
    events: VecDeque<DriverEvent>,
}

impl PtyDriver {
    pub fn new(profile: Arc<Profile>) -> Self {
        Self {
            process: PtyProcessState::new(profile),
            turn: TurnSlot::Empty,
            escalation: None,
            unused_sample: None,
            events: VecDeque::new(),
        }
    }

    pub fn poll_event(&mut self) -> Option<DriverEvent> {
        self.events.pop_front()
    }

    pub fn status(&self) -> EngineStatus {
        self.process.status()
    }

    pub fn output(&self) -> &OutputReader {
        &self.process.output
    }

    pub fn output_mut(&mut self) -> &mut OutputReader {
        &mut self.process.output
    }

    pub fn sync_tool_state(&mut self, context: &mut EngineContext) {
        context.apply_captures(self.process.output.take_captures());
        if let Some(variables) = context.tool_state.take_changed_variables() {
            context.transcript.apply_variables(variables);
        }
    }

    pub fn finish_input(&mut self, context: &mut EngineContext, effects: &mut Vec<Effect>) {
        self.unused_sample = None;
        self.sync_tool_state(context);
        self.process.drain_effects(effects);
    }

    pub fn set_directory_name(&mut self, name: String) {
        self.process.prompt_history.inference.directory_name = name;
    }

    /// A regex for all the forms in which a tool without a profile has shown its prompt.
    pub fn inferred_prompt_pattern(&self) -> Option<String> {
        self.process.prompt_history.inference.build_general_pattern()
    }

    // Output.

    pub fn read_terminal(&mut self, bytes: &[u8], context: &mut EngineContext) {
        self.process.read_terminal(bytes, context);
        self.process.stream_output(self.turn.active(), context);
        // Without a model, output between turns most likely comes from a background job, and can
        // wait for the next turn.
        if context.profile.has_model_replies
            && !context.is_starting()
            && self.process.has_left_prompt()
        {
            self.events.push_back(DriverEvent::Busy);
        }
    }

    pub fn read_stdout(&mut self, bytes: &[u8], context: &mut EngineContext) {
        self.process.output.read_pipe(bytes, &mut context.transcript);
        self.process.stream_output(self.turn.active(), context);
        self.events.push_back(DriverEvent::StateChanged);
    }

    pub fn read_log(&mut self, bytes: &[u8], context: &EngineContext) {
        self.process.output.read_log(bytes, &context.transcript);
    }

    pub fn read_journal(&mut self, lines: &str, context: &mut EngineContext) {
        self.process.output.read_journal(lines, &mut context.transcript);
        self.events.push_back(DriverEvent::StateChanged);
    }

    // Samples.

    pub fn deadline(&self, turn: TurnStatus) -> Option<Duration> {
        let process_deadline = self.process.deadline(turn.is_in_turn || turn.is_streaming);
        let cancel_deadline = self.escalation.as_ref().map(InterruptEscalation::next_sample_at);
        [process_deadline, cancel_deadline].into_iter().flatten().min()
    }

    pub fn needs_urgent_sample(&self) -> bool {
        self.escalation.is_some() || self.process.may_retract_answer()
    }

    pub fn has_urgent_keys(&self) -> bool {
        self.escalation.as_ref().is_some_and(|escalation| !escalation.has_interrupted())
            || self.process.may_retract_answer()
    }

    pub fn request_sample(&mut self, now: Duration) {
        self.process.backoff.request_sample(now);
    }

    pub fn handle_sample(
        &mut self,
        terminal: TerminalSample,
        turn: TurnStatus,
        context: &mut EngineContext,
    ) {
        let (sample, result) =
            self.process.handle_sample(terminal, self.turn.active_mut(), context);
        if result == SampleResult::NewRequest {
            self.events.push_back(DriverEvent::StateChanged);
        }
        if !turn.is_background {
            self.unused_sample = Some((sample, result));
        } else if result.has_valid_request()
            && let Some(request) = self.process.request()
        {
            self.events.push_back(match request.kind {
                InputKind::Message { .. } => DriverEvent::Ready,
                _ => DriverEvent::InputRequested { line: Some(request.line.clone()) },
            });
        }
    }

    // Keys.

    fn write_keys(&mut self, sequence: KeySequence, context: &mut EngineContext) {
        let Some((sample, _)) = self.unused_sample.take() else { return };
        // Without a profile, it is unknown whether a prompt is still to come, so the first answer
        // ends the startup.
        if context.profile.infers_prompt && sequence.kind != KeySequenceKind::Navigate {
            context.end_startup();
        }
        self.process.write_keys(sequence, sample, context);
    }

    pub fn handle_retraction(&mut self, byte_count: usize) {
        self.process.key_writer.record_retraction(byte_count);
    }

    /// Queues `restore.keys` for the tool's first screen, if `state` has a conversation to resume.
    pub fn queue_resume_keys(&mut self, state: &ToolState, context: &EngineContext) {
        if let Some(restore) = &context.profile.restore
            && state.variables.contains(CONVERSATION)
        {
            self.process.key_writer.set_resume_keys(&restore.keys);
        }
    }

    /// Handles a `keys:` message that is queued behind this turn. If the user has been told that
    /// the tool may be waiting, the turn ends so that those keys can be written.
    pub fn yield_to_queued_keys(&mut self, context: &EngineContext) {
        let Some(turn) = self.turn.active_mut() else { return };
        if self.process.has_shown_input_hint()
            || self.process.request().is_some_and(|request| turn.is_unresponsive_menu(request))
        {
            turn.yields_to_keys = true;
            self.request_sample(context.now);
        }
    }

    // Messages.

    pub fn queue_prompt(
        &mut self,
        prompt: Prompt,
        context: &mut EngineContext,
    ) -> Result<(), String> {
        self.check_prompt_order(&prompt, context)?;
        let question_line = self.process.find_question_line(&prompt.text, context.is_starting());
        let turn = TurnInput::new(&context.profile, &prompt, question_line)?;
        self.turn = TurnSlot::Queued(Box::new(turn));
        context.tool_state.record_attachments(&prompt.files);
        Ok(())
    }

    /// Fails if `prompt` was written before the user saw the screen that it would go to.
    fn check_prompt_order(&self, prompt: &Prompt, context: &EngineContext) -> Result<(), String> {
        let possible_question = self.process.request().filter(|request| {
            request.is_seen_by_user
                && !matches!(request.kind, InputKind::Message { is_certain: true })
        });
        let is_queued_keys_message = prompt.was_queued && is_keys_message(&prompt.text);
        match possible_question {
            Some(request) if is_queued_keys_message && request.accepts_queued_keys => Ok(()),
            _ if is_queued_keys_message => Err(format!(
                "These keys were not sent, because `{}` has moved on since you wrote them:\n{}",
                context.profile.name, prompt.text
            )),
            Some(request) => context.interaction.check_answer_order(prompt, &request.line),
            None => Ok(()),
        }
    }

    pub fn needs_credentials(&self) -> bool {
        matches!(&self.turn, TurnSlot::Queued(turn) if turn.messages.is_for_model())
    }

    pub fn begin_turn(&mut self, context: &EngineContext) {
        if let TurnSlot::Queued(mut turn) = std::mem::take(&mut self.turn) {
            self.process.begin_turn(&mut turn, context);
            self.turn = TurnSlot::Active(turn);
        }
    }

    pub fn has_unsent_message(&self) -> bool {
        self.turn.active().is_some_and(|turn| !turn.messages.has_sent_last_message())
    }

    pub fn has_pending_message(&self) -> bool {
        self.turn.active().is_some_and(|turn| turn.messages.has_messages())
    }

    pub fn is_exit_expected(&self) -> bool {
        self.turn.active().is_some_and(|turn| turn.messages.is_exit_command())
    }

    pub fn end_turn(&mut self) {
        self.turn = TurnSlot::Empty;
    }

    pub fn advance(&mut self, context: &mut EngineContext) -> TurnStep {
        if self.process.is_stopped() && self.has_pending_message() {
            return TurnStep::StartProcess;
        }
        let Some((sample, result)) = self.unused_sample else { return TurnStep::Wait };
        match (self.turn.active_mut(), self.process.request_mut()) {
            (Some(turn), Some(request)) if result.has_valid_request() => {
                match turn.choose_step(request, sample, context) {
                    InputStep::Write(sequence) => self.write_keys(sequence, context),
                    InputStep::Report(step) => return step,
                }
            }
            (None, Some(request)) if result == SampleResult::NewRequest => {
                if let Some(query) = encode_context_size_query(request, context) {
                    self.write_keys(query, context);
                }
            }
            _ => {}
        }
        TurnStep::Wait
    }

    // Questions.

    pub fn question(&mut self) -> Option<Question<'_>> {
        Some(self.turn.active()?.describe_question(self.process.request_mut()?))
    }

    pub fn send_answer(&mut self, answer: Answer, context: &mut EngineContext) {
        let (Some(turn), Some(request)) = (self.turn.active_mut(), self.process.request()) else {
            return;
        };
        match turn.encode_answer(answer, request) {
            Some(sequence) => self.write_keys(sequence, context),
            // The first move in the menu uses the same sample.
            None if turn.is_navigating() => {}
            None => self.unused_sample = None,
        }
    }

    pub fn defer_question(&mut self) -> String {
        let (Some(turn), Some(request)) = (self.turn.active_mut(), self.process.request_mut())
        else {
            return String::new();
        };
        request.is_seen_by_user = true;
        request.accepts_queued_keys = turn.yields_to_keys;
        turn.messages.take_unsent_notice()
    }

    pub fn has_deferred_question(&self) -> bool {
        self.process.request().is_some_and(InputRequest::is_awaiting_user_message)
    }

    pub fn accepts_as_answer(&self, message: &str, context: &EngineContext) -> bool {
        self.process.find_question_line(message, context.is_starting()).is_some()
    }

    // The shell shim.

    pub fn handle_shell_start(&mut self, command: String, context: &mut EngineContext) {
        self.expire_question(context);
        let shim_command = match self.turn.active() {
            _ if self.escalation.is_some() => Some(ShimCommand::Kill),
            Some(turn) if turn.uses_client_terminal => None,
            Some(_) | None => Some(ShimCommand::Run),
        };
        self.process.handle_shell_start(command, shim_command, context);
    }

    pub fn handle_shell_exit(&mut self, status: i32, context: &mut EngineContext) {
        if self.process.shell_command().is_active() {
            self.process.handle_shell_exit(status, context);
            self.expire_question(context);
        }
    }

    /// The start or exit of a shell command changes which process reads the terminal, so no answer
    /// to an earlier question may be written.
    fn expire_question(&mut self, context: &mut EngineContext) {
        context.interaction.cancel_request(&mut context.transcript);
        if let Some(turn) = self.turn.active_mut() {
            turn.discard_answer_message(context);
        }
    }

    // Interrupts.

    pub fn interrupt_target(
        &self,
        outcome: &TurnOutcome,
        context: &EngineContext,
    ) -> InterruptTarget {
        // The user's cancel does not reach a tool that is starting: an interrupt would terminate
        // it, and it might save a no to its question as the user's choice. That question is asked
        // again in the next turn. A tool that may have left its prompt by itself has not got the
        // message, so there is nothing to interrupt.
        let is_exempt = context.is_starting() || self.process.may_have_left_prompt();
        if *outcome == TurnOutcome::Cancelled && is_exempt && self.escalation.is_none() {
            InterruptTarget::Nothing
        } else {
            InterruptTarget::Turn
        }
    }

    pub fn begin_interrupt(&mut self, context: &mut EngineContext) {
        if self.escalation.is_none() {
            self.turn = TurnSlot::Empty;
            context.tool_state.reset_context_size_query();
            self.escalation = Some(InterruptEscalation::begin(&mut self.process, context));
        }
    }

    pub fn abandon_turn(&mut self, context: &mut EngineContext) {
        self.process.abort_answer(context);
    }

    pub fn escalate_interrupt(
        &mut self,
        is_timeout_due: bool,
        context: &mut EngineContext,
    ) -> InterruptProgress {
        match (&mut self.escalation, self.unused_sample.take()) {
            (Some(escalation), Some(sample)) => {
                escalation.advance(&mut self.process, sample, is_timeout_due, context)
            }
            _ => InterruptProgress::Escalating,
        }
    }

    pub fn finish_interrupt(&mut self, context: &EngineContext) {
        if let Some(escalation) = self.escalation.take() {
            escalation.finish(&mut self.process, context);
        }
    }

    // The process.

    pub fn is_stopped(&self) -> bool {
        self.process.is_stopped()
    }

    pub fn start_process(&mut self, context: &mut EngineContext) -> Option<Effect> {
        self.process.restart(context.now);
        if context.profile.driver.is_interactive() {
            return Some(Effect::Start);
        }
        self.turn.active_mut()?.take_one_shot_message(context).map(Effect::StartOneShot)
    }

    pub fn startup_timer_start(&self, context: &EngineContext) -> Option<Duration> {
        self.process.busy_since().filter(|_| context.is_starting())
    }

    pub fn kill_process(&mut self, context: &mut EngineContext) {
        context.effects.push(Effect::Kill);
        self.process.set_stopped(ProcessExit::Other("was killed".into()));
    }

    pub fn handle_exit(&mut self, exit: ProcessExit, context: &mut EngineContext) {
        self.process.output.handle_exit(&mut context.transcript);
        context.interaction.cancel_request(&mut context.transcript);
        self.process.set_stopped(exit.clone());
        self.events.push_back(DriverEvent::Exited(exit));
    }
}

/// Encodes the query for the context size, if that is due and the idle tool is certainly at a
/// prompt that accepts a paste.
fn encode_context_size_query(
    request: &InputRequest,
    context: &mut EngineContext,
) -> Option<KeySequence> {
    let is_certain_prompt = matches!(request.kind, InputKind::Message { is_certain: true });
    if !is_certain_prompt || request.input_mode != InputMode::Paste {
        return None;
    }
    let query = context.tool_state.take_context_size_query()?;
    context.transcript.set_output_format(OutputFormat::Hidden);
    Some(encode::encode_pasted_message(&context.profile, query))
}
