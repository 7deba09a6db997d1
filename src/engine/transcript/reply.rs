//! Splits the text of a reply into thought and answer, and trims the blank lines that the tool
//! prints around it.

use std::sync::Arc;

use super::code_fence::CodeFence;
use super::edit_block_parser::EditBlockParser;
use super::event_buffer::EventBuffer;
use super::message_chunks::TextKind;
use super::tool_calls::ToolCallTable;
use crate::engine::detect::text::find_overlap_start;
use crate::profile::Profile;

/// A longer run of whitespace belongs to the reply, and is not buffered.
const MAX_BUFFERED_WHITESPACE_BYTES: usize = 4096;

#[derive(Default, PartialEq)]
enum ReplySection {
    #[default]
    Closed,
    /// Reasoning between the profile's `[thought]` markers.
    DelimitedThought,
    /// Reasoning that rules match chunk by chunk.
    RuleThought,
    Answer,
}

pub struct Reply {
    pub edit_block_parser: EditBlockParser,
    /// Whether the answer goes into a code block.
    pub is_code_block: bool,
    /// Whether the tool has printed a status message since its last input. Blank lines before the
    /// reply then belong to that message.
    pub follows_status_message: bool,
    /// How many newlines the tool may append to a reply.
    max_trailing_newline_count: usize,
    /// Whether blank lines before a reply are always dropped. In a TUI, they are only layout.
    trims_leading_newlines: bool,
    id: u64,
    section: ReplySection,
    /// Text that may still turn out to be a thought marker or the tool's padding.
    buffer: String,
    code_fence: CodeFence,
}

impl Reply {
    pub fn new(profile: Arc<Profile>) -> Self {
        Self {
            is_code_block: false,
            follows_status_message: false,
            max_trailing_newline_count: profile.max_trailing_newline_count,
            trims_leading_newlines: profile.driver.is_tui(),
            id: 0,
            section: ReplySection::Closed,
            buffer: String::new(),
            code_fence: CodeFence::default(),
            edit_block_parser: EditBlockParser::new(profile),
        }
    }

    pub fn is_open(&self) -> bool {
        self.section != ReplySection::Closed
    }

    pub fn write(
        &mut self,
        profile: &Profile,
        text: &str,
        tool_calls: &mut ToolCallTable,
        events: &mut EventBuffer,
    ) {
        match self.section {
            ReplySection::Answer if self.max_trailing_newline_count == 0 => {
                return self.write_answer(text, tool_calls, events);
            }
            ReplySection::RuleThought => self.section = ReplySection::Closed,
            _ => {}
        }
        let mut buffer = std::mem::take(&mut self.buffer);
        buffer.push_str(text);
        let remaining_length =
            self.emit_unambiguous_prefix(profile, &buffer, tool_calls, events).len();
        buffer.drain(..buffer.len() - remaining_length);
        self.buffer = buffer;
    }

    /// `separator` goes between `chunk` and the previous chunk of the same thought.
    pub fn write_thought(
        &mut self,
        separator: &str,
        chunk: &str,
        tool_calls: &mut ToolCallTable,
        events: &mut EventBuffer,
    ) {
        if self.section == ReplySection::RuleThought {
            events.push_thought(self.id, separator);
        } else {
            self.close(usize::MAX, tool_calls, events);
            self.section = ReplySection::RuleThought;
            self.id += 1;
        }
        events.push_thought(self.id, chunk);
    }

    /// Emits `text` as a reply of its own, without trimming it or searching it for markers.
    pub fn write_complete(
        &mut self,
        kind: TextKind,
        text: &str,
        tool_calls: &mut ToolCallTable,
        events: &mut EventBuffer,
    ) {
        self.close(usize::MAX, tool_calls, events);
        self.id += 1;
        match kind {
            TextKind::Thought => events.push_thought(self.id, text),
            TextKind::Message => self.write_answer(text, tool_calls, events),
        }
        self.close(0, tool_calls, events);
    }

    /// Returns the suffix of `text` that has to stay buffered.
    fn emit_unambiguous_prefix<'a>(
        &mut self,
        profile: &Profile,
        mut text: &'a str,
        tool_calls: &mut ToolCallTable,
        events: &mut EventBuffer,
    ) -> &'a str {
        if self.section == ReplySection::Closed {
            let is_padded = self.max_trailing_newline_count > 0;
            let body = text.trim_start_matches('\n');
            let start_marker =
                profile.thought.as_ref().map(|thought| thought.start.trim_start_matches('\n'));
            let is_ambiguous = is_padded && body.trim().is_empty()
                || start_marker.is_some_and(|marker| marker.starts_with(body));
            if let Some(rest) = start_marker.and_then(|marker| body.strip_prefix(marker)) {
                self.section = ReplySection::DelimitedThought;
                text = rest;
            } else if text.is_empty() || is_ambiguous && text.len() < MAX_BUFFERED_WHITESPACE_BYTES
            {
                return text;
            } else {
                self.section = ReplySection::Answer;
                if self.trims_leading_newlines || is_padded && self.follows_status_message {
                    text = body;
                }
            }
            self.id += 1;
        }
        if let Some(thought) = &profile.thought
            && self.section == ReplySection::DelimitedThought
        {
            let Some((reasoning, rest)) = text.split_once(&thought.end) else {
                let (reasoning, partial_marker) =
                    text.split_at(find_overlap_start(text, &thought.end));
                events.push_thought(self.id, reasoning);
                return partial_marker;
            };
            events.push_thought(self.id, reasoning);
            self.section = ReplySection::Answer;
            text = rest;
        }
        let max_newline_count = self.max_trailing_newline_count.min(MAX_BUFFERED_WHITESPACE_BYTES);
        let (answer, newlines) = text.split_at(find_trailing_newlines(text, max_newline_count));
        self.write_answer(answer, tool_calls, events);
        newlines
    }

    /// Ends the reply, and drops up to `max_newline_count` trailing newlines as the tool's padding.
    pub fn close(
        &mut self,
        max_newline_count: usize,
        tool_calls: &mut ToolCallTable,
        events: &mut EventBuffer,
    ) {
        let buffer = std::mem::take(&mut self.buffer);
        let text = &buffer[..find_trailing_newlines(&buffer, max_newline_count)];
        match std::mem::take(&mut self.section) {
            ReplySection::Closed if text.trim().is_empty() => {}
            ReplySection::Closed => {
                self.id += 1;
                self.write_answer(text, tool_calls, events);
            }
            ReplySection::DelimitedThought | ReplySection::RuleThought => {
                events.push_thought(self.id, text)
            }
            ReplySection::Answer => self.write_answer(text, tool_calls, events),
        }
        self.edit_block_parser.end_reply(tool_calls, events);
        self.code_fence.close(&mut |text| events.push_message(self.id, text));
    }

    fn write_answer(
        &mut self,
        text: &str,
        tool_calls: &mut ToolCallTable,
        events: &mut EventBuffer,
    ) {
        if self.is_code_block {
            self.code_fence.write(text, &mut |text| events.push_message(self.id, text))
        } else {
            self.edit_block_parser.write(self.id, text, tool_calls, events)
        }
    }
}

/// Returns the length of `text` without up to `max_count` trailing newlines.
fn find_trailing_newlines(text: &str, max_count: usize) -> usize {
    text.trim_end_matches('\n').len().max(text.len().saturating_sub(max_count))
}
