//! One process of the tool: its output, the keys that are being written to it, and whether it is
//! busy or waits for input.
//!
//! For each sample, [`PtyProcessState::handle_sample`] validates the pending input request,
//! continues the key sequence in progress, and then classifies the screen to find a new request.

use std::sync::Arc;
use std::time::Duration;

use super::poll_backoff::PollBackoff;
use super::request_detector::{Detection, Expectation, RequestDetector};
use super::shell_command::ShellCommandStatus;
use super::turn_input::TurnInput;
use crate::emulator::EmulatorEvent;
use crate::engine::detect::ExpectedInput;
use crate::engine::detect::input_readiness::InputReadiness;
use crate::engine::detect::input_request::{
    InputKind, InputRequest, RequestValidity, ScreenChange,
};
use crate::engine::detect::key_sequence::KeySequence;
use crate::engine::detect::prompt_history::PromptHistory;
use crate::engine::driver::context::EngineContext;
use crate::engine::effect::Effect;
use crate::engine::event::EngineEvent;
use crate::engine::keys::{KeyWriter, SampleContext, WriteProgress};
use crate::engine::output::{OutputReader, StreamContext};
use crate::engine::timeouts::INTERRUPT_DELAY;
use crate::engine::trace::{EngineStatus, TraceEvent};
use crate::profile::Profile;
use crate::types::{ProcessExit, ShimCommand, TerminalSample};

enum ProcessStatus {
    Stopped(ProcessExit),
    Busy {
        since: Duration,
    },
    /// The tool was at its prompt, and has since printed or woken up without any input.
    MayHaveLeftPrompt,
    Waiting(Box<InputRequest>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum SampleResult {
    /// The tool may be busy, so no input can be written.
    NoRequest,
    SameRequest,
    NewRequest,
    /// A command in the shell shim has finished, and the tool may wait soon.
    CommandFinished,
}

impl SampleResult {
    pub fn has_valid_request(self) -> bool {
        matches!(self, Self::SameRequest | Self::NewRequest)
    }
}

pub struct PtyProcessState {
    pub output: OutputReader,
    pub key_writer: KeyWriter,
    pub prompt_history: PromptHistory,
    pub backoff: PollBackoff,
    status: ProcessStatus,
    shell_command: ShellCommandStatus,
    /// The user has been told that the tool may be waiting, and the screen is unchanged since.
    has_shown_input_hint: bool,
    effects: Vec<Effect>,
}

impl PtyProcessState {
    /// The tool has just been started, unless it is a one-shot tool.
    pub fn new(profile: Arc<Profile>) -> Self {
        Self {
            status: if profile.driver.is_one_shot() {
                ProcessStatus::Stopped(ProcessExit::Other("has not been run".into()))
            } else {
                ProcessStatus::Busy { since: Duration::ZERO }
            },
            output: OutputReader::new(profile),
            key_writer: KeyWriter::default(),
            prompt_history: PromptHistory::default(),
            backoff: PollBackoff::default(),
            shell_command: ShellCommandStatus::Inactive,
            has_shown_input_hint: false,
            effects: Vec::new(),
        }
    }

    /// Resets the state for a new process.
    pub fn restart(&mut self, now: Duration) {
        self.output.restart();
        self.key_writer = KeyWriter::default();
        self.prompt_history.reset_for_restart();
        self.set_busy(now);
    }

    pub fn set_stopped(&mut self, exit: ProcessExit) {
        self.key_writer.clear_sequence();
        self.status = ProcessStatus::Stopped(exit);
        if self.shell_command.is_active() {
            self.shell_command = ShellCommandStatus::Inactive;
            self.effects.push(Effect::Shell(ShimCommand::Exit));
        }
    }

    pub fn set_busy(&mut self, now: Duration) {
        self.status = ProcessStatus::Busy { since: now };
        self.has_shown_input_hint = false;
        self.backoff.record_activity(now);
    }

    pub fn push_effect(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    /// Moves the pending effects to `effects`. Keys come first, to minimize the time between a
    /// sample and the write that depends on it.
    pub fn drain_effects(&mut self, effects: &mut Vec<Effect>) {
        effects.append(&mut self.key_writer.effects);
        effects.append(&mut self.effects);
    }

    // Queries.

    pub fn request(&self) -> Option<&InputRequest> {
        if let ProcessStatus::Waiting(request) = &self.status { Some(request) } else { None }
    }

    pub fn request_mut(&mut self) -> Option<&mut InputRequest> {
        if let ProcessStatus::Waiting(request) = &mut self.status { Some(request) } else { None }
    }

    pub fn shell_command(&self) -> ShellCommandStatus {
        self.shell_command
    }

    pub fn has_shown_input_hint(&self) -> bool {
        self.has_shown_input_hint
    }

    pub fn is_stopped(&self) -> bool {
        matches!(self.status, ProcessStatus::Stopped(_))
    }

    pub fn may_have_left_prompt(&self) -> bool {
        matches!(self.status, ProcessStatus::MayHaveLeftPrompt)
    }

    /// Whether a line-oriented tool has printed since it began to wait for a message.
    pub fn has_left_prompt(&self) -> bool {
        self.request().is_some_and(|request| matches!(request.kind, InputKind::Message { .. }))
            && self.output.has_printed_since_request()
    }

    /// When the tool was started or last got input, if it is still busy.
    pub fn busy_since(&self) -> Option<Duration> {
        if let ProcessStatus::Busy { since } = self.status { Some(since) } else { None }
    }

    pub fn status(&self) -> EngineStatus {
        match &self.status {
            ProcessStatus::Stopped(exit) => EngineStatus::Exited(exit.clone()),
            ProcessStatus::Busy { .. } | ProcessStatus::MayHaveLeftPrompt => EngineStatus::Working,
            ProcessStatus::Waiting(request) => request.to_engine_status(),
        }
    }

    /// Finds the line of the deferred question that `message` answers.
    pub fn find_question_line(&self, message: &str, is_starting: bool) -> Option<&str> {
        let request = self.request().filter(|request| request.accepts_as_answer(message))?;
        // During a slow startup, a pause can be mistaken for a question. If the screen has changed
        // since, it was such a pause, and `message` is an ordinary message.
        let was_pause =
            is_starting && self.output.detect_screen_change(Duration::MAX) == ScreenChange::Changed;
        (!was_pause).then_some(&request.line)
    }

    /// How long to delay an interrupt that is due, given the `result` of the sample at `now`.
    pub fn compute_interrupt_delay(&self, now: Duration, result: SampleResult) -> Duration {
        match self.status {
            ProcessStatus::Waiting(_) if result.has_valid_request() => Duration::ZERO,
            ProcessStatus::Waiting(_) | ProcessStatus::MayHaveLeftPrompt => INTERRUPT_DELAY,
            ProcessStatus::Stopped(_) | ProcessStatus::Busy { .. } => self.output.interrupt_delay(
                now,
                &self.prompt_history,
                self.key_writer.has_pending_keys(),
            ),
        }
    }

    /// When the next sample is needed. A tool that waits needs none unless there is something to
    /// write, which is possible if `is_active`.
    pub fn deadline(&self, is_active: bool) -> Option<Duration> {
        let is_polled = match self.status {
            _ if self.shell_command.is_in_client_terminal() => false,
            ProcessStatus::Stopped(_) => false,
            ProcessStatus::Busy { .. } | ProcessStatus::MayHaveLeftPrompt => true,
            ProcessStatus::Waiting(_) => is_active || self.key_writer.has_query_responses(),
        };
        let poll_deadline = is_polled.then(|| self.backoff.next_sample_at());
        [poll_deadline, self.key_writer.get_next_sample_time()].into_iter().flatten().min()
    }

    /// Whether an answer has been written that may have to be retracted.
    pub fn may_retract_answer(&self) -> bool {
        self.key_writer.get_next_sample_time().is_some()
    }

    // Input.

    /// Passes the pending input request, if there is one, to the `turn` that begins.
    pub fn begin_turn(&mut self, turn: &mut TurnInput, context: &EngineContext) {
        if let ProcessStatus::Waiting(request) = &self.status {
            turn.record_input_request(request);
            if turn.is_answer() && !matches!(request.kind, InputKind::Choice(_)) {
                self.prompt_history.nested_prompt = Some(request.line.clone());
            }
            if turn.is_answer() && context.profile.infers_prompt {
                let cursor_row = self.output.emulator().cursor_row_number();
                self.prompt_history.inference.record_answered_line(&request.line, cursor_row);
            }
        }
        self.backoff.request_sample(context.now);
    }

    /// Begins to write `sequence` for the request that `sample` has shown to be valid.
    pub fn write_keys(
        &mut self,
        sequence: KeySequence,
        sample: SampleContext,
        context: &mut EngineContext,
    ) {
        if let ProcessStatus::Waiting(request) = &self.status {
            let (output, transcript) = (&mut self.output, &mut context.transcript);
            self.key_writer.start_sequence(sequence, request, sample, output, transcript);
            self.set_busy(sample.now);
        }
    }

    /// Stops writing a yes or a text. Returns whether other keys are still pending.
    pub fn abort_answer(&mut self, context: &mut EngineContext) -> bool {
        self.key_writer.cancel_answer(&mut self.output, &mut context.transcript)
    }

    // Output.

    pub fn read_terminal(&mut self, bytes: &[u8], context: &mut EngineContext) {
        let on_event = |event: &EmulatorEvent| self.key_writer.buffer_query_response(event);
        self.output.read_terminal(context.now, bytes, on_event, &mut context.transcript);
        // A model can write a terminal query into its reply, just before the prompt.
        if self.prompt_history.first_prompt_sample.is_none() && !context.profile.has_model_replies {
            self.prompt_history.sends_queries_at_prompt |= self.key_writer.has_query_responses();
        }
        self.has_shown_input_hint &= self.output.emulator().is_alternate_screen();
    }

    /// Streams the output that has just been read, and schedules the next sample.
    pub fn stream_output(&mut self, turn: Option<&TurnInput>, context: &mut EngineContext) {
        let now = context.now;
        self.backoff.record_activity(now);
        let is_busy =
            matches!(self.status, ProcessStatus::Busy { .. } | ProcessStatus::MayHaveLeftPrompt);
        let expected_input = turn.map_or(ExpectedInput::Anything, TurnInput::expected_input);
        let stream_context = StreamContext { now, expected_input, readiness: None };
        let may_be_waiting = is_busy
            && self.output.stream_text(
                stream_context,
                &self.prompt_history,
                &mut context.transcript,
            );
        if may_be_waiting
            || self.key_writer.has_query_responses()
            || self.key_writer.is_awaiting_echo()
        {
            self.backoff.request_sample(now);
        }
    }

    // The shell shim.

    /// Without a `shim_command`, `command` is run in the client's terminal.
    pub fn handle_shell_start(
        &mut self,
        command: String,
        shim_command: Option<ShimCommand>,
        context: &mut EngineContext,
    ) {
        self.key_writer.clear_sequence();
        self.output.flush_all(&mut context.transcript);
        let call = context.transcript.begin_shell_command(command);
        self.set_busy(context.now);
        if let Some(shim_command) = shim_command {
            self.shell_command = ShellCommandStatus::Running;
            self.effects.push(Effect::Shell(shim_command));
        } else {
            self.shell_command = ShellCommandStatus::InClientTerminal;
            context.transcript.push_event(EngineEvent::ClientTerminalRequest { call });
        }
    }

    pub fn handle_shell_exit(&mut self, status: i32, context: &mut EngineContext) {
        self.shell_command = ShellCommandStatus::Exited(status);
        self.output.flush_complete_rows(&mut context.transcript);
        self.key_writer.clear_sequence();
        self.set_busy(context.now);
    }

    /// Lets the shell shim exit, once the output of its command has arrived.
    fn finish_shell_command(&mut self, status: i32, context: &mut EngineContext) {
        self.output.flush_all(&mut context.transcript);
        context.transcript.end_shell_command(status);
        self.effects.push(Effect::Shell(ShimCommand::Exit));
        self.set_busy(context.now);
    }

    // Samples.

    pub fn handle_sample(
        &mut self,
        terminal: TerminalSample,
        turn: Option<&mut TurnInput>,
        context: &mut EngineContext,
    ) -> (SampleContext, SampleResult) {
        let now = context.now;
        self.prompt_history.record_sample(terminal);
        self.backoff.schedule_next_sample(now, context.interaction.is_awaiting_response());
        let readiness = InputReadiness::from_sample(
            terminal,
            self.backoff.idle_time(now),
            &self.prompt_history,
        );
        let sample = SampleContext { now, sample: terminal, readiness };
        if self.is_stopped() || self.key_writer.flush_query_responses(sample, &self.prompt_history)
        {
            return (sample, SampleResult::NoRequest);
        }
        let result = self.update_status(sample, turn, context);
        if let Some(row_count) = self.output.take_pending_resize() {
            self.effects.push(Effect::Resize(row_count));
            self.backoff.record_activity(now);
        }
        (sample, result)
    }

    fn update_status(
        &mut self,
        sample: SampleContext,
        mut turn: Option<&mut TurnInput>,
        context: &mut EngineContext,
    ) -> SampleResult {
        match self.validate_request(sample) {
            Some(RequestValidity::Pending) => return SampleResult::SameRequest,
            Some(RequestValidity::Uncertain) => return SampleResult::NoRequest,
            Some(RequestValidity::Expired) if let Some(turn) = &mut turn => {
                turn.handle_expired_request(context)
            }
            Some(RequestValidity::Expired) | None => {}
        }
        if let Some(status) = self.shell_command.take_exit_status(sample.readiness) {
            self.finish_shell_command(status, context);
            return SampleResult::CommandFinished;
        }
        let has_pending_keys = self.key_writer.has_pending_keys();
        self.output.handle_sample(
            sample.now,
            sample.readiness,
            has_pending_keys,
            &mut context.transcript,
        );
        match self.key_writer.advance_sequence(sample, &mut self.output, &mut context.transcript) {
            WriteProgress::Undelivered(sequence) if let Some(turn) = &mut turn => {
                turn.handle_lost_keys(sequence, context)
            }
            WriteProgress::Unconfirmed if let Some(turn) = &mut turn => {
                turn.handle_unconfirmed_answer(context)
            }
            WriteProgress::Undelivered(_) | WriteProgress::Unconfirmed | WriteProgress::Done => {}
            WriteProgress::Pending => return SampleResult::NoRequest,
            WriteProgress::StepWritten => {
                self.backoff.record_activity(sample.now);
                return SampleResult::NoRequest;
            }
        }
        let Some(mut request) = self.detect_request(sample, turn.as_deref(), context) else {
            return SampleResult::NoRequest;
        };
        request.has_application_keys = self.output.emulator().has_application_cursor_keys();
        if context.is_starting() && matches!(request.kind, InputKind::Message { .. }) {
            context.end_startup();
            context.transcript.downgrade_error();
        }
        context.transcript.trace_with(|| TraceEvent::InputRequested(request.to_engine_status()));
        if let Some(turn) = turn {
            turn.record_input_request(&request);
        }
        self.key_writer.clear_sequence();
        self.status = ProcessStatus::Waiting(request);
        SampleResult::NewRequest
    }

    /// Checks whether the tool still reads for its pending request, if there is one.
    fn validate_request(
        &mut self,
        SampleContext { now, sample, readiness }: SampleContext,
    ) -> Option<RequestValidity> {
        let ProcessStatus::Waiting(request) = &mut self.status else { return None };
        let screen_change = self.output.detect_screen_change(readiness.idle_time);
        let validity = request.revalidate(now, screen_change, sample, readiness);
        if validity == RequestValidity::Expired {
            self.status = match request.kind {
                InputKind::Message { .. } => ProcessStatus::MayHaveLeftPrompt,
                _ => ProcessStatus::Busy { since: now },
            };
        }
        Some(validity)
    }

    fn detect_request(
        &mut self,
        sample: SampleContext,
        turn: Option<&TurnInput>,
        context: &mut EngineContext,
    ) -> Option<Box<InputRequest>> {
        if sample.sample.is_stale
            || self.shell_command.may_have_data_in_transit(sample.readiness)
            || self.shell_command.is_in_client_terminal()
        {
            return None;
        }
        let expectation = Expectation {
            input: if self.may_have_left_prompt() {
                ExpectedInput::SamePrompt
            } else {
                turn.map_or(ExpectedInput::Anything, TurnInput::expected_input)
            },
            is_in_shell_command: self.shell_command.is_active(),
            supports_elicitation: turn.is_some_and(|turn| turn.supports_elicitation),
        };
        let mut detector =
            RequestDetector { output: &mut self.output, history: &mut self.prompt_history };
        match detector.detect_request(sample, expectation, context) {
            Detection::Request(request) => return Some(request),
            Detection::HintShown => self.has_shown_input_hint = true,
            Detection::Busy => {}
        }
        None
    }
}
