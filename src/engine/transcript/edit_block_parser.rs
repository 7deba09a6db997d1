//! Extracts edit blocks from the reply. An edit block is the text in which a model writes an edit,
//! such as a file name followed by SEARCH and REPLACE parts. The profile's `[[block]]` tables
//! describe how one starts and ends.
//!
//! A pending tool call replaces the blocks of each file. That call later shows the real diff or, if
//! the edit fails, the blocks.

use std::path::PathBuf;
use std::sync::Arc;

use super::event_buffer::EventBuffer;
use super::tool_calls::ToolCallTable;
use crate::engine::event::EngineEvent;
use crate::profile::{Pattern, Profile};
use crate::types::{EditContent, Replacement};

/// A longer block is taken to lack its terminator, and the rest of the reply is text.
const MAX_BLOCK_BYTES: usize = 16 * 1024 * 1024;
/// The length of the block's suffix that its `until` pattern is matched against.
const TERMINATOR_WINDOW_BYTES: usize = 256;

#[derive(Default)]
enum ParserState {
    #[default]
    LineStart,
    MidLine,
    /// `block_index` is an index into the profile's blocks.
    InBlock {
        block_index: usize,
        path: Option<PathBuf>,
    },
    /// Only blank lines have followed the block for `path`.
    AfterBlock {
        path: Option<PathBuf>,
    },
}

pub struct EditBlockParser {
    profile: Arc<Profile>,
    /// The edit format that the tool has reported, which selects the blocks that apply.
    pub edit_format: Option<String>,
    reply_id: u64,
    state: ParserState,
    /// The incomplete block, or lines that may start one.
    buffer: String,
    /// How many bytes of `buffer` have been emitted as text, because the model paused.
    emitted_length: usize,
}

impl EditBlockParser {
    pub fn new(profile: Arc<Profile>) -> Self {
        Self {
            profile,
            edit_format: None,
            reply_id: 0,
            state: ParserState::default(),
            buffer: String::new(),
            emitted_length: 0,
        }
    }

    pub fn write(
        &mut self,
        reply_id: u64,
        mut text: &str,
        tool_calls: &mut ToolCallTable,
        events: &mut EventBuffer,
    ) {
        if self.profile.blocks.is_empty() {
            return events.push_message(reply_id, text);
        }
        if reply_id != self.reply_id && !text.is_empty() {
            // The tool has queried the model again, so it will apply no more of the earlier edits.
            tool_calls.fail_proposed_edits(events);
            self.reply_id = reply_id;
        }
        while !text.is_empty() {
            let (line, rest) = text.split_at(measure_first_line(text));
            self.parse_chunk(line, tool_calls, events);
            text = rest;
        }
    }

    /// `chunk` is a line, or a part of one.
    fn parse_chunk(
        &mut self,
        chunk: &str,
        tool_calls: &mut ToolCallTable,
        events: &mut EventBuffer,
    ) {
        let ends_line = chunk.ends_with('\n');
        match &self.state {
            ParserState::MidLine => {
                events.push_message(self.reply_id, chunk);
                if ends_line {
                    self.state = ParserState::LineStart;
                }
            }
            ParserState::InBlock { .. } => {
                self.buffer.push_str(chunk);
                if ends_line && self.is_terminated_with("") || self.buffer.len() > MAX_BLOCK_BYTES {
                    self.close_block(true, tool_calls, events);
                }
            }
            ParserState::AfterBlock { .. } if chunk == "\n" && self.buffer.is_empty() => {
                events.push(EngineEvent::EditBlock {
                    reply: self.reply_id,
                    text: chunk.into(),
                    is_complete: true,
                });
            }
            ParserState::LineStart | ParserState::AfterBlock { .. } => {
                self.buffer.push_str(chunk);
                self.scan_for_block_start(tool_calls, events);
            }
        }
    }

    fn scan_for_block_start(&mut self, tool_calls: &mut ToolCallTable, events: &mut EventBuffer) {
        let profile = self.profile.clone();
        while !self.buffer.is_empty() {
            let mut has_partial_match = false;
            for (block_index, block) in profile.blocks.iter().enumerate() {
                if !block.applies_to(self.edit_format.as_deref())
                    || profile.partial_block_matchers[block_index]
                        .find_partial_match(&self.buffer, 0..1)
                        .is_none()
                {
                    continue;
                }
                match block.pattern.0.captures(&self.buffer) {
                    Some(captures) => {
                        let path = captures.name("path").map(|path| path.as_str().into());
                        return self.open_block(block_index, path, tool_calls, events);
                    }
                    None => has_partial_match = true,
                }
            }
            if has_partial_match {
                return;
            }
            self.flush_as_text(measure_first_line(&self.buffer), events);
        }
    }

    /// Removes the first `length` bytes of the buffer, and emits them as text.
    fn flush_as_text(&mut self, length: usize, events: &mut EventBuffer) {
        events.push_message(self.reply_id, &self.buffer[self.emitted_length.min(length)..length]);
        let ends_line = self.buffer[..length].ends_with('\n');
        self.state = if ends_line { ParserState::LineStart } else { ParserState::MidLine };
        self.buffer.drain(..length);
        self.emitted_length = self.emitted_length.saturating_sub(length);
    }

    fn open_block(
        &mut self,
        block_index: usize,
        path: Option<PathBuf>,
        tool_calls: &mut ToolCallTable,
        events: &mut EventBuffer,
    ) {
        let path = match std::mem::take(&mut self.state) {
            ParserState::AfterBlock { path: previous_path } => path.or(previous_path),
            _ => path,
        };
        tool_calls.propose_edit(path.as_deref(), events);
        self.state = ParserState::InBlock { block_index, path };
    }

    fn is_in_block(&self) -> bool {
        matches!(self.state, ParserState::InBlock { .. })
    }

    /// Whether the open block, followed by `suffix`, matches its `until` pattern.
    fn is_terminated_with(&self, suffix: &str) -> bool {
        let ParserState::InBlock { block_index, .. } = self.state else { return false };
        let start = self
            .buffer
            .floor_char_boundary(self.buffer.len().saturating_sub(TERMINATOR_WINDOW_BYTES));
        self.profile.blocks[block_index].until.0.is_match(&[&self.buffer[start..], suffix].concat())
    }

    fn close_block(
        &mut self,
        is_complete: bool,
        tool_calls: &mut ToolCallTable,
        events: &mut EventBuffer,
    ) {
        let ParserState::InBlock { block_index, path } = std::mem::take(&mut self.state) else {
            return;
        };
        let text = std::mem::take(&mut self.buffer);
        let block = &self.profile.blocks[block_index];
        let new_file_text =
            block.creates.as_ref().and_then(|creates| creates.0.captures(&text)?.name("text"));
        let new_file_text = new_file_text.map(|text| text.as_str());
        let content = match &block.replaces {
            Some(pattern) => parse_replacements(pattern, &text),
            None => new_file_text.map(|text| EditContent::Write(text.into())),
        };
        if let Some(edit) = tool_calls.find_proposed_mut(|edit| edit.path() == path.as_deref()) {
            edit.add_block(&text, new_file_text, content);
        }
        let hidden_text = text[std::mem::take(&mut self.emitted_length)..].to_owned();
        events.push(EngineEvent::EditBlock {
            reply: self.reply_id,
            text: hidden_text,
            is_complete,
        });
        self.state = ParserState::AfterBlock { path };
    }

    /// Emits the first buffered line, which may be the file name of a block, and keeps it buffered.
    /// The user then need not wait for it while the model pauses. A code fence is not emitted: if a
    /// block follows, the fence would never be closed.
    pub fn emit_first_line(&mut self, events: &mut EventBuffer) {
        let length = measure_first_line(&self.buffer);
        if !self.is_in_block() && !self.buffer.starts_with("```") {
            events
                .push_message(self.reply_id, &self.buffer[self.emitted_length.min(length)..length]);
            self.emitted_length = self.emitted_length.max(length);
        }
    }

    /// Emits the buffer as text if it is only a partial match of a block's start.
    pub fn flush_partial_match(&mut self, events: &mut EventBuffer) {
        if !self.buffer.is_empty() && !self.is_in_block() {
            self.flush_as_text(self.buffer.len(), events);
        }
    }

    pub fn end_reply(&mut self, tool_calls: &mut ToolCallTable, events: &mut EventBuffer) {
        self.flush_partial_match(events);
        self.close_block(self.is_terminated_with("\n"), tool_calls, events);
        self.state = ParserState::LineStart;
    }
}

/// Returns the length of the first line of `text`, including its newline.
fn measure_first_line(text: &str) -> usize {
    text.find('\n').map_or(text.len(), |offset| offset + 1)
}

fn parse_replacements(pattern: &Pattern, block: &str) -> Option<EditContent> {
    let mut replacements = Vec::new();
    for captures in pattern.0.captures_iter(block) {
        let get_capture = |name| captures.name(name).map_or("", |text| text.as_str());
        match get_capture("diff") {
            "" => replacements.push(Replacement::new(get_capture("old"), get_capture("new"))),
            diff => replacements.extend(Replacement::parse_diff(diff)),
        }
    }
    (!replacements.is_empty()).then_some(EditContent::Replace(replacements))
}
