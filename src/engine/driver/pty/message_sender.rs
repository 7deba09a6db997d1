//! Encodes the messages of one turn as key sequences, one for each prompt of the tool.

use std::collections::VecDeque;

use crate::engine::detect::input_request::{InputKind, InputRequest};
use crate::engine::detect::key_sequence::{InputMode, KeySequence, KeySequenceKind};
use crate::engine::detect::text::escape_control_chars;
use crate::engine::driver::context::EngineContext;
use crate::engine::keys::encode::{self, ToolMessage};
use crate::engine::transcript::OutputFormat;
use crate::profile::Profile;

pub struct MessageSender {
    /// The commands that attach files, and then the user's text.
    messages: VecDeque<ToolMessage>,
    /// The rest of the current message, for a tool that reads one line at a time.
    lines: VecDeque<String>,
    /// A message that was retracted because the tool left its prompt without reading it. It is
    /// written again at the next prompt.
    retracted: Option<KeySequence>,
    /// If the current message is an answer, the line at which its first line was written.
    answered_line: String,
    /// The last of `messages` has been taken.
    has_sent_last_message: bool,
    /// The current message terminates the tool.
    is_exit_command: bool,
}

impl MessageSender {
    pub fn new(messages: VecDeque<ToolMessage>) -> Self {
        Self {
            messages,
            lines: VecDeque::new(),
            retracted: None,
            answered_line: String::new(),
            has_sent_last_message: false,
            is_exit_command: false,
        }
    }

    /// Whether the user's message is for the model, and is not a plain command.
    pub fn is_for_model(&self) -> bool {
        self.messages
            .back()
            .is_some_and(|last| !last.is_command || last.output_format == OutputFormat::Markdown)
    }

    pub fn has_messages(&self) -> bool {
        !self.messages.is_empty()
    }

    pub fn has_lines(&self) -> bool {
        !self.lines.is_empty()
    }

    /// Whether nothing is left to write.
    pub fn is_finished(&self) -> bool {
        self.retracted.is_none() && self.lines.is_empty() && self.messages.is_empty()
    }

    pub fn has_sent_last_message(&self) -> bool {
        self.has_sent_last_message
    }

    pub fn is_exit_command(&self) -> bool {
        self.is_exit_command
    }

    pub fn answered_line(&self) -> &str {
        &self.answered_line
    }

    pub fn take_message(&mut self) -> Option<ToolMessage> {
        self.has_sent_last_message |= self.messages.len() == 1;
        self.messages.pop_front()
    }

    /// Returns the retracted sequence, to be written again.
    pub fn take_retracted(&mut self) -> Option<KeySequence> {
        self.retracted.take()
    }

    /// Removes and returns the next message, unless lines of the current one remain. The commands
    /// that set up the tool precede the user's messages.
    pub fn take_next_message(&mut self, context: &mut EngineContext) -> Option<ToolMessage> {
        if self.has_lines() || !self.has_messages() {
            return None;
        }
        while let Some(file) = context.tool_state.take_detached_file() {
            if let Some(Ok(command)) = encode::build_attach_command(&context.profile, &file) {
                return Some(ToolMessage::from_hidden_command(command));
            }
        }
        match context.tool_state.take_setup_command() {
            Some(command) => Some(ToolMessage::from_hidden_command(command)),
            None => self.take_message(),
        }
    }

    /// Encodes `message` for a prompt with `input_mode`. If the tool reads one line at a time,
    /// returns the first line and stores the others.
    pub fn encode_message(
        &mut self,
        mut message: ToolMessage,
        input_mode: InputMode,
        context: &mut EngineContext,
    ) -> KeySequence {
        let preamble =
            context.tool_state.take_history_preamble(message.is_command, message.clears_history);
        message.text.insert_str(0, &preamble);
        self.is_exit_command = message.exits_tool;
        self.answered_line.clear();
        context.transcript.set_output_format(message.output_format);
        context.transcript.set_program(message.tool_call_title.take());
        let profile = &context.profile;
        let escape = |text: &str| escape_unless_command(profile, &message, text);
        match input_mode {
            InputMode::Tui { is_paste_enabled } => {
                context.tool_state.mark_conversation_saved();
                return encode::encode_tui_message(
                    profile,
                    escape(&message.text),
                    is_paste_enabled,
                );
            }
            _ if profile.input.newline.is_some() => {
                self.lines = escape(&message.text).split('\n').map(str::to_owned).collect();
            }
            InputMode::Paste => {
                return encode::encode_pasted_message(profile, escape(&message.text));
            }
            // The tool reads each line as a separate message, which it could take for a command.
            InputMode::Canonical { .. } | InputMode::Raw { .. } => {
                self.lines = message.text.lines().map(escape).collect();
            }
        }
        self.encode_next_line(input_mode, context)
    }

    /// Encodes the next line of the current message, or a blank line if none is left.
    pub fn encode_next_line(
        &mut self,
        input_mode: InputMode,
        context: &EngineContext,
    ) -> KeySequence {
        let line = self.lines.pop_front().unwrap_or_default();
        if context.transcript.is_in_shell_command() {
            encode::encode_answer(
                KeySequenceKind::Text,
                escape_control_chars(&line),
                "\r",
                input_mode,
            )
        } else {
            encode::encode_message_line(&context.profile, line, self.lines.is_empty(), input_mode)
        }
    }

    /// Encodes the user's message `text` as the answer to `request`.
    pub fn encode_answer(
        &mut self,
        text: String,
        request: &InputRequest,
        context: &EngineContext,
    ) -> KeySequence {
        self.answered_line.clone_from(&request.line);
        let (profile, input_mode) = (&context.profile, request.input_mode);
        // A line that asks nothing may be a prompt of the tool, where the profile's keys apply.
        let may_be_prompt =
            !matches!(request.kind, InputKind::Text) && !context.transcript.is_in_shell_command();
        if may_be_prompt && profile.input.newline.is_some() {
            self.lines = text.split('\n').map(str::to_owned).collect();
            return self.encode_next_line(input_mode, context);
        }
        if input_mode == InputMode::Paste && text.trim_end().contains(['\n', '\t']) {
            return encode::encode_pasted_answer(profile, text);
        }
        self.lines = text.lines().map(str::to_owned).collect();
        let first_line = self.lines.pop_front().unwrap_or_default();
        let first_line = encode::escape_line(profile, &first_line, input_mode);
        let submit_keys = if may_be_prompt { encode::get_submit_keys(profile) } else { "\r" };
        encode::encode_answer(KeySequenceKind::Text, first_line, submit_keys, input_mode)
    }

    /// Stores a message `sequence` that the tool has not read, for the next prompt.
    pub fn retry_sequence(&mut self, sequence: KeySequence) {
        self.retracted = Some(sequence);
    }

    /// Counts `line`, which the tool has not read, as unsent.
    pub fn restore_line(&mut self, line: String) {
        self.lines.push_front(line);
    }

    /// Discards the messages that have not been begun.
    pub fn discard_messages(&mut self) {
        self.messages.clear();
    }

    /// Discards all unsent text. Returns the end of a notice that quotes it, which may be empty.
    pub fn take_unsent_notice(&mut self) -> String {
        let retracted = self.retracted.take().map(|sequence| sequence.text);
        let messages = self.messages.drain(..).map(|message| message.text);
        let unsent =
            Vec::from_iter(retracted.into_iter().chain(self.lines.drain(..)).chain(messages));
        if unsent.is_empty() {
            String::new()
        } else {
            format!("\nThis part of your message was not sent:\n{}", unsent.join("\n"))
        }
    }
}

/// Applies the profile's `input.escape` to `text`, which is a part of `message`.
pub fn escape_unless_command(profile: &Profile, message: &ToolMessage, text: &str) -> String {
    if message.is_command { text.to_owned() } else { encode::escape_commands(profile, text) }
}
