//! The driver for a tool that keeps running and exchanges JSON lines. Such a tool reports when it
//! is ready and what it asks, so nothing is inferred from its terminal, which gets only stderr.
//!
//! ```text
//! stdout → JSON messages → rules → transcript
//!                            └ ready, requests → turn → `[send]` templates → stdin
//! ```

mod cancel;
mod incoming;
mod outgoing;
mod process_status;
mod timeouts;
mod tool_request;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use cancel::CancelRetry;
use incoming::{PendingAction, handle_unmatched_message};
use outgoing::OutgoingMessages;
use process_status::{JsonProcessStatus, SetupStep};
use serde_json::{Map, Value};
use timeouts::IdleTimers;
use tool_request::{ToolRequest, ToolRequestQueue};

use super::context::EngineContext;
use super::interface::{DriverEvent, InterruptProgress, InterruptTarget, TurnStatus, TurnStep};
use crate::engine::effect::Effect;
use crate::engine::interaction::{Answer, Question};
use crate::engine::output::json_lines::{JsonLine, JsonLines};
use crate::engine::output::{OutputReader, json_rules};
use crate::engine::trace::{EngineStatus, InputKindSummary};
use crate::profile::{Profile, SendConfig};
use crate::types::{ProcessExit, Prompt, TerminalSample, TurnOutcome};

/// The message of the current turn.
enum TurnMessage {
    Unsent(Prompt),
    /// The answer to the deferred question.
    Answer(String),
    Sent {
        is_exit_command: bool,
    },
}

pub struct JsonDriver {
    status: JsonProcessStatus,
    stderr: OutputReader,
    stdout: JsonLines,
    /// The complete lines from stdout that have not been handled yet.
    unhandled_lines: VecDeque<JsonLine>,
    pending_actions: VecDeque<PendingAction>,
    outgoing: OutgoingMessages,
    requests: ToolRequestQueue,
    /// `None` between turns.
    message: Option<TurnMessage>,
    /// `None` unless an interrupt is in progress.
    cancel_retry: Option<CancelRetry>,
    idle_timers: IdleTimers,
}

impl JsonDriver {
    pub fn new(profile: Arc<Profile>, send_config: Arc<SendConfig>) -> Self {
        Self {
            status: JsonProcessStatus::in_handshake(Duration::ZERO),
            stderr: OutputReader::new(profile.clone()),
            stdout: JsonLines::default(),
            unhandled_lines: VecDeque::new(),
            pending_actions: VecDeque::new(),
            outgoing: OutgoingMessages::new(profile, send_config),
            requests: ToolRequestQueue::default(),
            message: None,
            cancel_retry: None,
            idle_timers: IdleTimers::default(),
        }
    }

    pub fn status(&self) -> EngineStatus {
        match &self.status {
            JsonProcessStatus::Stopped(exit) => EngineStatus::Exited(exit.clone()),
            _ if let Some(kind) = self.requests.input_kind() => EngineStatus::ReportedWaiting(kind),
            JsonProcessStatus::Ready => EngineStatus::ReportedWaiting(InputKindSummary::Message),
            JsonProcessStatus::InSetup { .. } | JsonProcessStatus::Busy => EngineStatus::Working,
        }
    }

    pub fn output(&self) -> &OutputReader {
        &self.stderr
    }

    pub fn output_mut(&mut self) -> &mut OutputReader {
        &mut self.stderr
    }

    pub fn deadline(&self, turn: TurnStatus, context: &EngineContext) -> Option<Duration> {
        let retry_deadline = self.cancel_retry.as_ref().and_then(CancelRetry::deadline);
        [retry_deadline, self.idle_timers.deadline(turn, context)].into_iter().flatten().min()
    }

    pub fn handle_sample(
        &mut self,
        sample: TerminalSample,
        turn: TurnStatus,
        context: &mut EngineContext,
    ) {
        if let Some(exit) = self.idle_timers.handle_sample(sample, turn, context) {
            context.effects.push(Effect::Kill);
            self.handle_exit(exit, context);
        }
    }

    fn send_messages(&mut self, messages: Vec<Value>, context: &mut EngineContext) {
        if !messages.is_empty() {
            self.idle_timers.record_send(context.now);
        }
        context.effects.extend(messages.into_iter().map(Effect::SendJson));
    }

    // Output.

    pub fn read_stderr(&mut self, bytes: &[u8], context: &mut EngineContext) {
        self.idle_timers.record_output(context.now);
        self.stderr.read_terminal(context.now, bytes, |_| {}, &mut context.transcript);
        self.stderr.flush_complete_rows(&mut context.transcript);
        context.apply_captures(self.stderr.take_captures());
    }

    pub fn read_stdout(&mut self, bytes: &[u8], context: &EngineContext) {
        self.idle_timers.record_output(context.now);
        let lines = self.stdout.split_lines(bytes);
        if !self.is_stopped() {
            self.unhandled_lines = lines.into();
        }
    }

    pub fn poll_event(&mut self, context: &mut EngineContext) -> Option<DriverEvent> {
        loop {
            match self.pending_actions.pop_front() {
                Some(PendingAction::Report(event)) => return Some(event),
                Some(PendingAction::Send(messages)) => self.send_messages(messages, context),
                Some(PendingAction::SetReady) => {
                    let event = self.set_ready(context);
                    let state_report = PendingAction::Report(DriverEvent::StateChanged);
                    self.pending_actions.push_front(state_report);
                    if event.is_some() {
                        return event;
                    }
                }
                Some(PendingAction::SetExited(exit)) => {
                    self.stderr.handle_exit(&mut context.transcript);
                    self.set_stopped(exit.clone(), context);
                    return Some(DriverEvent::Exited(exit));
                }
                None => {
                    let line = self.unhandled_lines.pop_front()?;
                    self.handle_line(line, context);
                    self.queue_event(DriverEvent::MessageHandled);
                }
            }
        }
    }

    fn queue_event(&mut self, event: DriverEvent) {
        self.pending_actions.push_back(PendingAction::Report(event));
    }

    fn handle_line(&mut self, line: JsonLine, context: &mut EngineContext) {
        self.idle_timers.set_possible_request(None);
        let (profile, transcript) = (context.profile.clone(), &mut context.transcript);
        let Some(line) = line.into_text(transcript) else { return };
        let Some(message) = json_rules::parse_message(&profile, &line, transcript) else { return };
        let variables = context.tool_state.variables();
        let (matches, message_captures) =
            json_rules::apply(&profile, &line, &message, variables, transcript);
        if matches.is_empty() {
            let (outgoing, timers) = (&self.outgoing, &mut self.idle_timers);
            let action = handle_unmatched_message(&line, &message, outgoing, timers, context);
            return self.pending_actions.extend(action);
        }
        let is_ready =
            matches.iter().find_map(|rule_match| profile.json_rules[rule_match.rule_index].ready);
        if is_ready == Some(false) && matches!(self.status, JsonProcessStatus::Ready) {
            self.status = JsonProcessStatus::Busy;
            self.queue_event(DriverEvent::Busy);
        }
        let mut captures = self.stderr.take_captures();
        captures.append(message_captures);
        if !captures.is_empty() {
            context.apply_captures(captures);
            self.queue_event(DriverEvent::StateChanged);
        }
        let (outgoing, tool_state) = (&self.outgoing, &context.tool_state);
        let resolve = |name: &str| outgoing.resolve_placeholder(name, tool_state);
        let rules = &profile.json_rules;
        if let Some(request) =
            ToolRequest::from_matches(rules, outgoing.send_config(), &line, &matches, resolve)
        {
            self.queue_request(request);
        }
        let follow_up = self.outgoing.render_follow_up(&matches, tool_state);
        self.pending_actions.extend(follow_up.map(PendingAction::Send));
        if is_ready == Some(true) {
            self.pending_actions.push_back(PendingAction::SetReady);
        }
    }

    /// Handles the tool's report that it is ready for a message.
    fn set_ready(&mut self, context: &mut EngineContext) -> Option<DriverEvent> {
        let has_failed = context.transcript.has_error();
        match std::mem::replace(&mut self.status, JsonProcessStatus::Ready) {
            JsonProcessStatus::Stopped(exit) => self.status = JsonProcessStatus::Stopped(exit),
            JsonProcessStatus::Ready => {}
            JsonProcessStatus::InSetup { step, .. } if has_failed => {
                match step {
                    SetupStep::Handshake => self.kill_process(context),
                    SetupStep::Selection { previous_variables } => {
                        context.tool_state.revert_selection(previous_variables)
                    }
                }
                return Some(DriverEvent::SetupFailed);
            }
            JsonProcessStatus::InSetup { step: SetupStep::Handshake, .. } => {
                context.transcript.flush_startup_output();
                context.end_startup();
            }
            JsonProcessStatus::InSetup { step: SetupStep::Selection { .. }, .. } => {}
            JsonProcessStatus::Busy => {
                self.reject_all_requests(context);
                return Some(DriverEvent::Ready);
            }
        }
        None
    }

    // Messages.

    pub fn queue_prompt(&mut self, prompt: Prompt, context: &EngineContext) -> Result<(), String> {
        if prompt.text.trim().is_empty() && prompt.images.is_empty() {
            return Err("the message is empty".into());
        }
        self.message = Some(if self.requests.is_deferred {
            let question_text = self.requests.question().map_or_default(|question| question.text);
            context.interaction.check_answer_order(&prompt, question_text)?;
            self.requests.is_deferred = false;
            TurnMessage::Answer(prompt.text)
        } else {
            TurnMessage::Unsent(prompt)
        });
        Ok(())
    }

    pub fn needs_credentials(&self) -> bool {
        self.has_unsent_message()
    }

    pub fn has_unsent_message(&self) -> bool {
        matches!(self.message, Some(TurnMessage::Unsent(_)))
    }

    pub fn is_exit_expected(&self) -> bool {
        matches!(self.message, Some(TurnMessage::Sent { is_exit_command: true }))
    }

    pub fn end_turn(&mut self) {
        self.message = None;
    }

    pub fn advance(&mut self, context: &mut EngineContext) -> TurnStep {
        let handshake_messages = self.outgoing.take_handshake_messages(&context.tool_state);
        self.send_messages(handshake_messages, context);
        if context.interaction.close_superseded_permission(&mut context.transcript) {
            self.send_answer(Answer::Reject, context);
        }
        let Some(message) = &mut self.message else { return TurnStep::Wait };
        if !self.requests.is_empty() {
            let TurnMessage::Answer(text) = message else { return TurnStep::Ask };
            let text = std::mem::take(text);
            *message = TurnMessage::Sent { is_exit_command: false };
            return TurnStep::AnswerWithMessage(text);
        }
        match (&self.status, message) {
            (JsonProcessStatus::Stopped(_), TurnMessage::Unsent(_)) => TurnStep::StartProcess,
            (JsonProcessStatus::Ready, TurnMessage::Unsent(_)) => self.send_next_message(context),
            // The message only answered a question from a handshake, a selection or an idle tool.
            (JsonProcessStatus::Ready, _) => TurnStep::Complete,
            _ => TurnStep::Wait,
        }
    }

    /// Applies a pending selection, or else sends the user's message.
    fn send_next_message(&mut self, context: &mut EngineContext) -> TurnStep {
        let tool_state = &mut context.tool_state;
        if let Some(selection) = self.outgoing.take_startup_selection(tool_state) {
            tool_state.select(selection);
            self.kill_process(context);
            return TurnStep::StartProcess;
        }
        if let Some(selection) = tool_state.take_pending_selection(|config| config.set.is_some()) {
            let previous_variables = Box::new(tool_state.variables().clone());
            let step = SetupStep::Selection { previous_variables };
            self.status = JsonProcessStatus::InSetup { step, since: context.now };
            let messages = self.outgoing.render_selection(&selection, tool_state);
            tool_state.apply_selection(selection);
            self.send_messages(messages, context);
            return TurnStep::Wait;
        }
        let Some(TurnMessage::Unsent(prompt)) = self.message.take() else { return TurnStep::Wait };
        let command = context.profile.find_command(&prompt.text);
        let is_exit_command = command.is_some_and(|command| command.exits);
        self.message = Some(TurnMessage::Sent { is_exit_command });
        self.requests.reset_permission_context(&prompt.text);
        match self.outgoing.render_prompt(prompt, tool_state) {
            Ok(messages) => {
                self.send_messages(messages, context);
                self.status = JsonProcessStatus::Busy;
                TurnStep::Wait
            }
            Err(cause) => TurnStep::SendFailed(cause),
        }
    }

    // Questions.

    fn queue_request(&mut self, request: ToolRequest) {
        if self.cancel_retry.is_some() || !self.requests.can_accept(&request) {
            return self.pending_actions.push_back(PendingAction::Send(request.into_rejection()));
        }
        if self.requests.is_empty() {
            self.queue_event(DriverEvent::InputRequested { line: None });
        }
        self.requests.push(request);
    }

    pub fn question(&mut self) -> Option<Question<'_>> {
        self.requests.question()
    }

    pub fn send_answer(&mut self, answer: Answer, context: &mut EngineContext) {
        self.status.restart_setup_timer(context.now);
        let messages = self.requests.apply_answer(answer);
        self.send_messages(messages, context);
    }

    fn reject_all_requests(&mut self, context: &mut EngineContext) {
        context.interaction.cancel_request(&mut context.transcript);
        context.interaction.discard_suspended_calls();
        self.requests.is_deferred = false;
        while !self.requests.is_empty() {
            self.send_answer(Answer::Reject, context);
        }
    }

    pub fn defer_question(&mut self) -> String {
        self.requests.is_deferred = true;
        match &self.message {
            Some(TurnMessage::Unsent(prompt)) => {
                format!("\nYour message was not sent:\n{}", prompt.text)
            }
            _ => String::new(),
        }
    }

    pub fn has_deferred_question(&self) -> bool {
        self.requests.is_deferred
    }

    // Interrupts.

    pub fn interrupt_target(&self) -> InterruptTarget {
        match (&self.status, &self.message) {
            (JsonProcessStatus::Busy, None | Some(TurnMessage::Unsent(_))) => {
                InterruptTarget::OtherWork
            }
            (JsonProcessStatus::Busy, Some(_)) => InterruptTarget::Turn,
            _ => InterruptTarget::Nothing,
        }
    }

    pub fn supports_interrupt(&self) -> bool {
        !self.outgoing.send_config().cancel.is_empty()
    }

    pub fn begin_interrupt(&mut self, context: &mut EngineContext) {
        // The cancel precedes the rejections, after which the tool would continue its turn.
        if self.cancel_retry.is_none() {
            self.cancel_retry = Some(CancelRetry::default());
            self.escalate_interrupt(context);
        }
        self.reject_all_requests(context);
    }

    /// After the user's cancel, the pending requests stay queued for the next turn.
    pub fn abandon_turn(&mut self, outcome: &TurnOutcome, context: &mut EngineContext) {
        if *outcome != TurnOutcome::Cancelled {
            self.reject_all_requests(context);
        }
        // A tool that is blocked in its handshake or a selection cannot be interrupted.
        if let (TurnOutcome::Failed(_), JsonProcessStatus::InSetup { .. }) = (outcome, &self.status)
        {
            self.kill_process(context);
        }
    }

    pub fn escalate_interrupt(&mut self, context: &mut EngineContext) -> InterruptProgress {
        if let Some(retry) = &mut self.cancel_retry
            && retry.is_due(context.now)
        {
            let messages = self.outgoing.render_cancel(&context.tool_state);
            retry.record_attempt(context.now, messages.is_some());
            self.send_messages(messages.unwrap_or_default(), context);
        }
        // The end of the interrupt is reported as `DriverEvent::Ready`.
        InterruptProgress::Unresponsive
    }

    pub fn finish_interrupt(&mut self) {
        self.cancel_retry = None;
    }

    // The process.

    pub fn is_stopped(&self) -> bool {
        matches!(self.status, JsonProcessStatus::Stopped(_))
    }

    pub fn start_process(&mut self, now: Duration) -> Effect {
        self.status = JsonProcessStatus::in_handshake(now);
        self.stderr.restart();
        self.stdout = JsonLines::default();
        Effect::Start
    }

    pub fn begin_handshake(
        &mut self,
        session_values: Map<String, Value>,
        context: &mut EngineContext,
    ) {
        self.status.restart_setup_timer(context.now);
        self.idle_timers.clear_unread_input();
        // These selections were passed in the tool's arguments, or are part of its handshake.
        while let Some(selection) = self.outgoing.take_startup_selection(&mut context.tool_state) {
            context.tool_state.apply_selection(selection);
        }
        if !self.outgoing.queue_handshake(session_values, &context.tool_state) {
            self.pending_actions.push_back(PendingAction::SetReady);
        }
    }

    /// There is no timeout while the tool waits for the user's answer.
    pub fn startup_timer_start(&self) -> Option<Duration> {
        self.status.setup_started_at().filter(|_| self.requests.is_empty())
    }

    pub fn kill_process(&mut self, context: &mut EngineContext) {
        if !self.is_stopped() {
            context.effects.push(Effect::Kill);
            self.set_stopped(ProcessExit::Other("was killed".into()), context);
        }
    }

    pub fn handle_exit(&mut self, exit: ProcessExit, context: &mut EngineContext) {
        if let Some(line) = self.stdout.take_partial_line()
            && !self.is_stopped()
        {
            self.handle_line(line, context);
        }
        self.pending_actions.push_back(PendingAction::SetExited(exit));
    }

    fn set_stopped(&mut self, exit: ProcessExit, context: &mut EngineContext) {
        self.status = JsonProcessStatus::Stopped(exit);
        // A message can cause the process to be killed, which invalidates its later messages.
        self.unhandled_lines.clear();
        self.requests.clear();
        self.reject_all_requests(context);
        self.outgoing.reset();
        self.idle_timers.clear_unread_input();
        self.idle_timers.set_possible_request(None);
    }
}
