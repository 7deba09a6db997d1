//! Routes each line of output to the reply, a tool call or a notice, or drops it as noise such as a
//! spinner.
//!
//! The tool's log is consulted first, and then the profile's rules. The router also keeps the
//! output that precedes an input request, because a question such as `Continue?` refers to it.

use std::sync::Arc;

use super::buffered_reply::BufferedReply;
use super::captures::RuleCaptures;
use super::json_rules;
use super::line_rules::{LineOrigin, LineRules};
use super::log_matcher::LogMatcher;
use super::subject_verifier::RawOutputBuffer;
use crate::emulator::Line;
use crate::engine::trace::LineDisposition;
use crate::engine::transcript::Transcript;
use crate::profile::{Profile, UnmatchedLineAction};
use crate::types::Severity;

/// The limit on the lines above a question that are kept as its subject.
const MAX_SUBJECT_BYTES: usize = 1024 * 1024;
/// The limit on the output before a question that is kept to distinguish it from others with the
/// same text.
const MAX_CONTEXT_BYTES: usize = 64 * 1024;

pub struct LineRouter {
    pub profile: Arc<Profile>,
    rules: LineRules,
    log: Option<LogMatcher>,
    buffered_reply: BufferedReply,
    raw_output: RawOutputBuffer,
    /// The part of the incomplete line that has been streamed.
    streamed_prefix: String,
    /// Whether the incomplete line began in an earlier chunk.
    is_line_continued: bool,
    /// The lines since the last empty one.
    paragraph: String,
    /// The output since the last input request. `None` if it has exceeded `MAX_CONTEXT_BYTES`.
    context: Option<String>,
}

/// What the tool printed before it began to wait.
pub struct PrecedingOutput {
    /// The default for a question's `{subject}`.
    pub subject: String,
    pub context: Option<String>,
}

impl LineRouter {
    pub fn new(profile: Arc<Profile>) -> Self {
        Self {
            rules: LineRules::new(profile.clone()),
            log: profile.log.as_ref().map(|_| LogMatcher::default()),
            buffered_reply: BufferedReply::default(),
            raw_output: RawOutputBuffer::default(),
            streamed_prefix: String::new(),
            is_line_continued: false,
            paragraph: String::new(),
            context: Some(String::new()),
            profile,
        }
    }

    pub fn captures_mut(&mut self) -> &mut RuleCaptures {
        &mut self.rules.captures
    }

    pub fn read_log(&mut self, bytes: &[u8], transcript: &Transcript) {
        if let (Some(log), Some(config)) = (&mut self.log, &self.profile.log) {
            log.feed(config, bytes);
        }
        if transcript.is_reply_unstreamed() {
            self.buffered_reply.append_log(bytes);
        }
    }

    pub fn record_raw_output(&mut self, bytes: &[u8]) {
        if self.profile.takes_subject_from_body {
            self.raw_output.append(bytes);
        }
    }

    /// Whether reply text has to be buffered until the log has it.
    fn is_reply_awaiting_log(&self, transcript: &Transcript) -> bool {
        transcript.is_reply_unstreamed()
            && self.log.is_some()
            && !transcript.has_program()
            && self.rules.classify_text(transcript) == LineDisposition::Reply
    }

    fn flush_buffered_reply(&mut self, transcript: &mut Transcript) {
        transcript.write_reply(&self.buffered_reply.take(self.profile.thought.as_ref()));
    }

    /// Routes a line of JSON from the tool's stdout or its journal.
    pub fn route_json_line(&mut self, line: &str, transcript: &mut Transcript) {
        self.append_to_context(line);
        if let Some(message) = json_rules::parse_message(&self.profile, line, transcript) {
            let (_, captures) =
                json_rules::apply(&self.profile, line, &message, &Default::default(), transcript);
            self.rules.captures.append(captures);
        }
    }

    /// Routes `text` to the reply without matching it against rules.
    pub fn route_reply_text(&mut self, text: &str, transcript: &mut Transcript) {
        self.append_to_context(text);
        transcript.write_reply(text);
    }

    /// Streams the incomplete `line` up to the offset `end`, unless its destination may still
    /// change. Returns whether all of `line` has been streamed.
    pub fn stream_partial_line(
        &mut self,
        line: &str,
        end: usize,
        transcript: &mut Transcript,
    ) -> bool {
        if !line.starts_with(&self.streamed_prefix) && !line.is_empty() {
            // The line was erased and begun again.
            self.streamed_prefix.clear();
            self.rules.write_text("\n", transcript);
        }
        let new_text = line.get(self.streamed_prefix.len()..end).unwrap_or_default();
        if !new_text.is_empty() && !self.must_buffer(line, transcript) {
            self.rules.resolve_pending_match(transcript);
            self.streamed_prefix.push_str(new_text);
            self.rules.write_text(new_text, transcript);
        }
        self.streamed_prefix.len() >= line.len()
    }

    fn must_buffer(&self, line: &str, transcript: &Transcript) -> bool {
        if transcript.is_in_shell_command() {
            return false;
        }
        let may_be_status_message = transcript.is_collecting_startup_output()
            || self.log.as_ref().is_some_and(LogMatcher::has_pending_lines);
        let is_reply = self.profile.unmatched_line_action == UnmatchedLineAction::Reply
            && !self.is_reply_awaiting_log(transcript);
        if may_be_status_message || self.rules.needs_complete_line() || !is_reply {
            return true;
        }
        let has_streamed_text = self.is_line_continued || !self.streamed_prefix.is_empty();
        !has_streamed_text
            && self.profile.partial_line_matcher.find_partial_match(line, 0..1).is_some()
    }

    /// Routes a complete line, or a chunk of a long one.
    pub fn route_line(&mut self, mut line: Line, transcript: &mut Transcript) {
        // Some programs end each line with `\r\n` on a terminal. Only in a model's reply is the
        // `\r` part of the text.
        if line.ending == "\r\n"
            && (!self.profile.has_model_replies || transcript.is_in_shell_command())
        {
            line.ending = "\n";
        }
        let is_partial_line = line.ending.is_empty();
        let is_complete_line = !self.is_line_continued && !is_partial_line;
        self.is_line_continued = is_partial_line;
        if is_partial_line && self.streamed_prefix.starts_with(line.text) {
            // More than this chunk has already been streamed.
            self.append_to_context(line.text);
            self.streamed_prefix.drain(..line.text.len());
        } else {
            self.dispatch_line(line, is_complete_line, transcript);
        }
    }

    /// Routes output that lacks a final newline, and so precedes the prompt on its line.
    pub fn route_text_before_prompt(&mut self, text: &str, transcript: &mut Transcript) {
        let is_complete_line = !std::mem::take(&mut self.is_line_continued);
        if !self.streamed_prefix.starts_with(text) {
            self.dispatch_line(Line::new(text, ""), is_complete_line, transcript);
        } else if !text.is_empty() {
            self.append_to_context(text);
            transcript.trace_line(text, self.rules.classify_text(transcript));
        }
        self.streamed_prefix.clear();
    }

    fn dispatch_line(
        &mut self,
        line: Line,
        mut is_complete_line: bool,
        transcript: &mut Transcript,
    ) {
        let mut unsent_text = line.text;
        if !self.streamed_prefix.is_empty() {
            match line.text.strip_prefix(&self.streamed_prefix) {
                Some(suffix) => {
                    unsent_text = suffix;
                    is_complete_line = false;
                }
                None => self.rules.write_text("\n", transcript),
            }
            self.streamed_prefix.clear();
        }
        let spinner = self.profile.spinner.as_ref();
        let is_spinner =
            line.is_redrawn && spinner.is_some_and(|spinner| spinner.is_match(line.text));
        if !is_spinner {
            self.append_to_context(line.text);
            self.append_to_context(line.ending);
        }
        if transcript.is_in_shell_command() {
            transcript.trace_line(line.text, LineDisposition::CallOutput);
            transcript.write_call_output(unsent_text);
            return transcript.write_call_output(line.ending);
        }
        let column_count = self.profile.column_count.into();
        if let Some(log_match) =
            self.log.as_mut().and_then(|log| log.match_line(unsent_text, column_count))
        {
            self.flush_buffered_reply(transcript);
            self.rules.write_text(&unsent_text[..log_match.offset], transcript);
            if let Some(text) = log_match.text {
                self.append_to_paragraph(&text);
                let origin = LineOrigin::Logged {
                    preceding_blank_line_count: log_match.preceding_blank_line_count,
                };
                self.rules.handle_logged_line(&text, log_match.is_continuation, origin, transcript);
            }
        } else if is_spinner {
            transcript.trace_line(line.text, LineDisposition::Dropped("spinner"));
            // Unlogged output can be printed on the spinner's line.
            let origin = self.classify_unlogged_origin(transcript);
            if is_complete_line && origin == LineOrigin::Unlogged && transcript.is_between_replies()
            {
                self.rules.match_line(line, origin, transcript);
            }
        } else {
            self.append_to_paragraph(line.text);
            let disposition = self.dispatch_unlogged_line(
                Line { text: unsent_text, ..line },
                is_complete_line,
                transcript,
            );
            transcript.trace_line(line.text, disposition);
        }
    }

    /// Returns the origin of a line that the log does not have. During start-up there is no reply
    /// yet, so each line counts as a status message.
    fn classify_unlogged_origin(&self, transcript: &Transcript) -> LineOrigin {
        match self.log {
            None => LineOrigin::NoLog,
            Some(_) if transcript.is_collecting_startup_output() => {
                LineOrigin::Logged { preceding_blank_line_count: 0 }
            }
            Some(_) => LineOrigin::Unlogged,
        }
    }

    /// Offers a line that the log does not have to the rules, and then applies the profile's action
    /// for unmatched lines.
    fn dispatch_unlogged_line(
        &mut self,
        line: Line,
        is_complete_line: bool,
        transcript: &mut Transcript,
    ) -> LineDisposition {
        if self.rules.append_to_body(line, is_complete_line, transcript) {
            return LineDisposition::Buffered;
        }
        let (origin, is_between_replies) =
            (self.classify_unlogged_origin(transcript), transcript.is_between_replies());
        let is_in_model_reply = origin == LineOrigin::Unlogged
            && (!is_between_replies || self.buffered_reply.has_text());
        if (transcript.is_collecting_startup_output() || is_complete_line && !is_in_model_reply)
            && let Some(index) = self.rules.match_line(line, origin, transcript)
        {
            return if self.rules.has_pending_match() {
                LineDisposition::Buffered
            } else {
                LineDisposition::Rule(index)
            };
        }
        if transcript.is_collecting_startup_output() {
            // What a TUI draws before it is ready is its user interface, and not output.
            if self.profile.driver.is_tui() {
                return LineDisposition::Dropped("before the first prompt");
            }
            if origin == LineOrigin::NoLog && !self.rules.is_in_region() {
                transcript.append_startup_line(line.text, line.ending);
            } else {
                self.rules.write_status_line(line.text, origin, transcript);
            }
            return LineDisposition::Notice;
        }
        if !line.text.trim().is_empty() {
            self.rules.invalidate_subject_body();
        }
        let is_awaiting_log = self.is_reply_awaiting_log(transcript);
        match (self.rules.classify_text(transcript), self.profile.unmatched_line_action) {
            (_, UnmatchedLineAction::Reply)
                if is_awaiting_log && (self.buffered_reply.has_text() || !line.text.is_empty()) =>
            {
                if !self.buffered_reply.append_line(line) {
                    self.flush_buffered_reply(transcript);
                }
                LineDisposition::Reply
            }
            (LineDisposition::Reply, UnmatchedLineAction::Notice) => {
                transcript.append_notice_line(line.text);
                LineDisposition::Notice
            }
            (LineDisposition::Reply, UnmatchedLineAction::Discard) => {
                LineDisposition::Dropped("the journal has it")
            }
            (disposition, _) => {
                if line.text.is_empty() && is_between_replies {
                    transcript.append_notice_line("");
                }
                self.rules.write_text(line.text, transcript);
                self.rules.write_text(line.ending, transcript);
                disposition
            }
        }
    }

    fn append_to_paragraph(&mut self, line: &str) {
        if !self.profile.uses_subject {
            return;
        }
        if line.is_empty() && !self.log.as_ref().is_some_and(LogMatcher::is_mid_message) {
            self.paragraph.clear();
        } else if self.paragraph.len() < MAX_SUBJECT_BYTES {
            self.paragraph.extend([line.trim_end(), "\n"]);
            if self.paragraph.len() >= MAX_SUBJECT_BYTES {
                self.paragraph.push_str("[too long: the rest is not shown]");
            }
        }
    }

    /// Appends to the output since the last input request, which is part of the key of a cached
    /// permission.
    fn append_to_context(&mut self, text: &str) {
        match &mut self.context {
            Some(context) if context.len() + text.len() <= MAX_CONTEXT_BYTES => {
                context.push_str(text)
            }
            _ => self.context = None,
        }
    }

    /// Flushes the buffers because the tool waits for input, and returns what it has printed.
    pub fn take_preceding_output(&mut self, transcript: &mut Transcript) -> PrecedingOutput {
        self.flush_buffered_reply(transcript);
        self.buffered_reply.clear_log();
        self.rules.resolve_pending_match(transcript);
        if self.profile.takes_subject_from_body {
            self.rules.verify_subject(&std::mem::take(&mut self.raw_output));
        }
        let paragraph = std::mem::take(&mut self.paragraph);
        let mut subject = self.rules.subject.clone().unwrap_or(paragraph);
        // Control characters can hide a part of the subject on the terminal, but not in the log.
        if let Some(log) = &mut self.log {
            for unprinted in log.take_unprinted() {
                subject.extend([&unprinted, "\n"]);
            }
        }
        subject.truncate(subject.trim_end().len());
        PrecedingOutput { subject, context: self.context.replace(String::new()) }
    }

    /// Ends the `until` or `while` region of a rule, because the tool has moved on.
    pub fn end_region(&mut self) {
        self.rules.end_region();
    }

    pub fn record_input(&mut self, is_answer: bool, transcript: &mut Transcript) {
        if let Some(log) = &mut self.log {
            log.expects_answer |= is_answer && !transcript.is_in_shell_command();
            transcript.end_reply();
        }
        transcript.record_input();
    }

    pub fn handle_exit(&mut self, transcript: &mut Transcript) {
        self.rules.handle_exit(transcript);
    }

    pub fn end_turn(&mut self, transcript: &mut Transcript) {
        self.flush_buffered_reply(transcript);
        self.rules.resolve_pending_match(transcript);
        self.rules.end_region();
        self.rules.subject = None;
        let questions = self
            .log
            .as_mut()
            .map_or_default(|log| std::mem::take(&mut log.auto_answered_questions));
        if !questions.is_empty() {
            let (name, question_list) = (&self.profile.name, questions.join("\n"));
            let text = format!(
                "`{name}` is set to answer its own questions, so you were not asked:\n{question_list}"
            );
            transcript.push_notice(Severity::Warning, text);
        }
    }
}
