//! The input that one turn writes to the terminal. For each input request of the tool, this module
//! chooses between the turn's next message, a move in a menu and a question for the user.

use super::answer_sender::{AnswerSender, report_lost_answer, warn_user};
use super::message_sender::{MessageSender, escape_unless_command};
use crate::engine::detect::ExpectedInput;
use crate::engine::detect::input_request::{InputKind, InputRequest};
use crate::engine::detect::key_sequence::{KeySequence, KeySequenceKind, is_keys_message};
use crate::engine::driver::context::EngineContext;
use crate::engine::driver::interface::TurnStep;
use crate::engine::interaction::{
    Answer, INTERRUPT_MESSAGE, PermissionContext, PermissionQuestion, Question, QuestionKind,
    format_location,
};
use crate::engine::keys::encode::{self, ToolMessage};
use crate::engine::keys::{SampleContext, key_names};
use crate::engine::transcript::OutputFormat;
use crate::profile::Profile;
use crate::types::{Prompt, Severity};

pub enum InputStep {
    Write(KeySequence),
    /// No keys are due, and the turn state machine continues with this step.
    Report(TurnStep),
}

#[derive(Default)]
pub enum TurnSlot {
    #[default]
    Empty,
    /// The turn has been accepted, but may not write anything yet.
    Queued(Box<TurnInput>),
    Active(Box<TurnInput>),
}

impl TurnSlot {
    pub fn active(&self) -> Option<&TurnInput> {
        if let Self::Active(turn) = self { Some(turn) } else { None }
    }

    pub fn active_mut(&mut self) -> Option<&mut TurnInput> {
        if let Self::Active(turn) = self { Some(turn) } else { None }
    }
}

/// The deferred question that the turn's message answers.
struct AnswerTarget {
    line: String,
    is_keys_message: bool,
}

pub struct TurnInput {
    pub messages: MessageSender,
    answers: AnswerSender,
    permission_context: PermissionContext,
    /// `Some` until the answer is written.
    answer_target: Option<AnswerTarget>,
    pub uses_client_terminal: bool,
    pub supports_elicitation: bool,
    /// A `keys:` message is queued, so this turn ends at whatever the tool shows.
    pub yields_to_keys: bool,
    /// An answer could not be verified on the screen, so only the user's own keys may follow.
    has_unconfirmed_answer: bool,
    /// A blank line has been written to end an open block, as a REPL needs after `if x:`. That is
    /// tried only once.
    has_closed_block: bool,
}

impl TurnInput {
    /// If there is a `question_line`, `prompt` is the answer to it. The error says why `prompt`
    /// cannot be sent.
    pub fn new(
        profile: &Profile,
        prompt: &Prompt,
        question_line: Option<&str>,
    ) -> Result<Self, String> {
        let messages = encode::build_messages(profile, prompt)?;
        let needs_text = profile.driver.is_one_shot() || profile.driver.is_tui();
        if needs_text && messages.iter().all(|message| message.text.trim().is_empty()) {
            return Err("the message is empty".into());
        }
        // Enter alone would accept the tool's default.
        let first_line = prompt.text.split(['\r', '\n']).next().unwrap_or_default();
        if question_line.is_some() && (first_line.trim().is_empty() || messages.len() > 1) {
            return Err(format!(
                "`{}` waits for an answer, which can't be empty or a file. \
                 Send the answer, or {INTERRUPT_MESSAGE} to interrupt it.",
                profile.name
            ));
        }
        let answer_target = question_line.map(|line| AnswerTarget {
            line: line.to_owned(),
            is_keys_message: is_keys_message(&prompt.text),
        });
        Ok(Self {
            messages: MessageSender::new(messages),
            answers: AnswerSender::default(),
            permission_context: PermissionContext::default(),
            answer_target,
            uses_client_terminal: prompt.uses_client_terminal,
            supports_elicitation: prompt.supports_elicitation,
            yields_to_keys: false,
            has_unconfirmed_answer: false,
            has_closed_block: false,
        })
    }

    /// Whether the message answers a deferred question, and has not been written yet.
    pub fn is_answer(&self) -> bool {
        self.answer_target.is_some()
    }

    pub fn is_navigating(&self) -> bool {
        self.answers.is_navigating()
    }

    pub fn is_unresponsive_menu(&self, request: &InputRequest) -> bool {
        self.answers.is_unresponsive_menu(request)
    }

    pub fn expected_input(&self) -> ExpectedInput<'_> {
        match self.answers.expected_input() {
            Some(menu_move) => menu_move,
            None if self.yields_to_keys || self.has_unconfirmed_answer => ExpectedInput::Keys,
            None if self.messages.has_lines() => {
                ExpectedInput::NextLine { nested_prompt: self.messages.answered_line() }
            }
            None => ExpectedInput::Anything,
        }
    }

    /// Records a `request` that has begun during this turn or was pending at its start.
    pub fn record_input_request(&mut self, request: &InputRequest) {
        self.permission_context.record_input_request(request);
    }

    /// Removes and returns the message with which a one-shot tool is spawned.
    pub fn take_one_shot_message(&mut self, context: &mut EngineContext) -> Option<String> {
        let message = self.take_user_message(context)?;
        self.answer_target = None;
        self.permission_context.record_user_input(&message.text);
        Some(escape_unless_command(&context.profile, &message, &message.text))
    }

    fn take_user_message(&mut self, context: &mut EngineContext) -> Option<ToolMessage> {
        let message = self.messages.take_message();
        let output_format = message.as_ref().map_or_default(|message| message.output_format);
        context.transcript.set_output_format(output_format);
        message
    }

    /// Chooses the next step for `request`, which `sample` has shown to be still valid.
    pub fn choose_step(
        &mut self,
        request: &mut InputRequest,
        sample: SampleContext,
        context: &mut EngineContext,
    ) -> InputStep {
        if let Some(sequence) = self.answers.navigate_menu(request, sample, context) {
            return InputStep::Write(sequence);
        }
        if context.interaction.has_open_request() {
            return InputStep::Report(TurnStep::Ask);
        }
        if let Some(target) = self.answer_target.take() {
            return self.answer_with_message(&target, request, context);
        }
        match &request.kind {
            InputKind::Message { is_certain } => {
                let accepts_message = *is_certain || request.is_seen_by_user;
                self.handle_prompt(request, accepts_message, context)
            }
            InputKind::NextLine if self.messages.has_lines() => {
                InputStep::Write(self.messages.encode_next_line(request.input_mode, context))
            }
            InputKind::NextLine if !self.has_closed_block && !context.is_starting() => {
                self.has_closed_block = true;
                InputStep::Write(self.messages.encode_next_line(request.input_mode, context))
            }
            InputKind::NextPage(pager) => {
                InputStep::Write(encode::encode_pager_keys(*pager, false))
            }
            InputKind::Menu => self.handle_menu(request, sample, context),
            InputKind::Permission(_)
            | InputKind::Secret
            | InputKind::Text
            | InputKind::Choice(_)
            | InputKind::NextLine
            | InputKind::Keys
            | InputKind::Unknown => InputStep::Report(TurnStep::Ask),
        }
    }

    /// Writes the next message, or completes the turn if there is none. `accepts_message` is false
    /// if the prompt may be a question that the user has not seen.
    fn handle_prompt(
        &mut self,
        request: &mut InputRequest,
        accepts_message: bool,
        context: &mut EngineContext,
    ) -> InputStep {
        context.transcript.finish_active_calls();
        // After an error, such as a refused file, the remaining messages are not sent.
        let has_error = context.transcript.has_error();
        if has_error {
            self.messages.discard_messages();
        }
        if self.messages.is_finished() {
            // No query follows an edit. The tool would count it as the last message, and its
            // command for showing the last message's changes would show none.
            let may_query = accepts_message && !context.transcript.has_edited() && !has_error;
            if may_query && let Some(query) = context.tool_state.take_context_size_query() {
                return self.write_message(
                    ToolMessage::from_hidden_command(query),
                    request,
                    context,
                );
            }
            request.is_seen_by_user = true;
            return InputStep::Report(TurnStep::Complete);
        }
        if !accepts_message {
            return InputStep::Report(TurnStep::Defer);
        }
        if let Some(sequence) = self.messages.take_retracted() {
            return InputStep::Write(sequence);
        }
        match self.messages.take_next_message(context) {
            Some(message) => self.write_message(message, request, context),
            None => InputStep::Write(self.messages.encode_next_line(request.input_mode, context)),
        }
    }

    fn write_message(
        &mut self,
        message: ToolMessage,
        request: &InputRequest,
        context: &mut EngineContext,
    ) -> InputStep {
        if message.output_format != OutputFormat::Hidden {
            self.permission_context.record_user_input(&message.text);
        }
        InputStep::Write(self.messages.encode_message(message, request.input_mode, context))
    }

    fn handle_menu(
        &mut self,
        request: &mut InputRequest,
        sample: SampleContext,
        context: &mut EngineContext,
    ) -> InputStep {
        if !self.answers.is_unresponsive_menu(request) {
            self.answers.begin_enumeration(request);
            if self.answers.is_navigating() {
                return self.choose_step(request, sample, context);
            }
        } else if self.yields_to_keys {
            request.kind = InputKind::Keys;
            return InputStep::Report(TurnStep::Defer);
        } else {
            context
                .transcript
                .show_hint(&format!("may be waiting for input at: {}", request.screen_text));
        }
        InputStep::Report(TurnStep::Wait)
    }

    fn answer_with_message(
        &mut self,
        target: &AnswerTarget,
        request: &InputRequest,
        context: &mut EngineContext,
    ) -> InputStep {
        let text = self.take_user_message(context).map_or_default(|message| message.text);
        if !target.is_keys_message && matches!(request.kind, InputKind::Choice(_)) {
            return InputStep::Report(TurnStep::AnswerWithMessage(text));
        }
        self.permission_context.record_user_input(&text);
        if target.is_keys_message {
            return match key_names::parse_keys_message(&text, request.has_application_keys) {
                Ok(keys) => {
                    InputStep::Write(encode::encode_user_keys(keys, text, request.input_mode))
                }
                Err(cause) => {
                    let notice = format!("Nothing was typed. {cause}");
                    context.transcript.push_notice(Severity::Warning, notice);
                    InputStep::Report(TurnStep::Defer)
                }
            };
        }
        // If the profile's `ready` is wrong, no prompt is ever found, and all output would count as
        // startup output. An answer therefore ends the startup too.
        if !context.profile.driver.is_tui() {
            context.end_startup();
        }
        InputStep::Write(self.messages.encode_answer(text, request, context))
    }

    // Questions.

    pub fn describe_question<'a>(&'a self, request: &'a mut InputRequest) -> Question<'a> {
        let kind = match &mut request.kind {
            InputKind::Permission(confirmation) => {
                let context = &self.permission_context;
                QuestionKind::Permission(PermissionQuestion::Detected { confirmation, context })
            }
            InputKind::Text => QuestionKind::Text,
            InputKind::Choice(choices) => QuestionKind::Choice(choices),
            InputKind::Secret => QuestionKind::Secret,
            InputKind::Keys => QuestionKind::Screen(&request.screen_text),
            InputKind::Message { .. } => QuestionKind::AmbiguousPrompt,
            InputKind::NextLine | InputKind::NextPage(_) | InputKind::Menu | InputKind::Unknown => {
                QuestionKind::Unrecognized
            }
        };
        Question { text: &request.line, kind }
    }

    /// `None` if a menu has to be navigated first, or if it has no item for `answer`.
    pub fn encode_answer(&mut self, answer: Answer, request: &InputRequest) -> Option<KeySequence> {
        self.answers.encode_answer(answer, request, &mut self.permission_context)
    }

    // Input that does not reach the tool.

    /// Discards the input for a request that the tool has stopped reading by itself.
    pub fn handle_expired_request(&mut self, context: &mut EngineContext) {
        if context.interaction.cancel_request(&mut context.transcript) {
            report_lost_answer(None, context);
        }
        self.discard_answer_message(context);
    }

    /// Discards a message that answers a deferred question, because that question has ended. It
    /// would otherwise be written to the next one.
    pub fn discard_answer_message(&mut self, context: &mut EngineContext) {
        // During startup, the line may have been only a pause before the first prompt.
        if let Some(target) = self.answer_target.take()
            && (!context.is_starting() || target.is_keys_message)
        {
            let (location, unsent) =
                (format_location(&target.line), self.messages.take_unsent_notice());
            warn_user(&format!("is no longer waiting{location}{unsent}"), context);
        }
    }

    /// Handles a `sequence` whose request expired before the tool had read it.
    pub fn handle_lost_keys(&mut self, sequence: KeySequence, context: &mut EngineContext) {
        match sequence.kind {
            KeySequenceKind::Message => self.messages.retry_sequence(sequence),
            KeySequenceKind::Allow(_) => report_lost_answer(Some(sequence.kind), context),
            KeySequenceKind::Text => {
                self.messages.restore_line(sequence.text);
                let unsent = self.messages.take_unsent_notice();
                warn_user(&format!("did not take all of your answer.{unsent}"), context);
            }
            KeySequenceKind::Keys => {
                warn_user("moved on before all your keys were typed.", context)
            }
            KeySequenceKind::Reject | KeySequenceKind::Navigate => {}
        }
    }

    /// Handles an answer that was written without its Enter. The turn ends with the screen's text.
    pub fn handle_unconfirmed_answer(&mut self, context: &mut EngineContext) {
        self.has_unconfirmed_answer = true;
        warn_user("did not show exactly your answer, so Enter was not pressed.", context);
    }
}
