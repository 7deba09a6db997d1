//! Restores the whitespace of a reply that was not streamed.
//!
//! A tool that prints a reply all at once may wrap it and expand its tabs, but logs it as the model
//! wrote it. So the printed text is buffered, located in the log, and replaced by the logged text.

use crate::emulator::Line;
use crate::profile::ThoughtConfig;

/// A longer reply is emitted as it was printed.
const MAX_REPLY_BYTES: usize = 16 * 1024 * 1024;
/// The reply is near the end of the log, so only this many of the last blank lines are tried as its
/// end.
const MAX_CANDIDATE_COUNT: usize = 32;

#[derive(Default)]
pub struct BufferedReply {
    printed_text: String,
    /// Everything that has been logged since the last reply.
    log_bytes: Vec<u8>,
}

impl BufferedReply {
    /// Returns whether the buffer is still below `MAX_REPLY_BYTES`.
    pub fn append_line(&mut self, line: Line) -> bool {
        self.printed_text.extend([line.text, line.ending]);
        self.printed_text.len() < MAX_REPLY_BYTES
    }

    pub fn has_text(&self) -> bool {
        !self.printed_text.is_empty()
    }

    pub fn append_log(&mut self, bytes: &[u8]) {
        if self.log_bytes.len() < MAX_REPLY_BYTES {
            self.log_bytes.extend_from_slice(bytes);
        }
    }

    pub fn clear_log(&mut self) {
        self.log_bytes = Vec::new();
    }

    /// Removes and returns the buffered reply, in its logged form if the log has it. Reasoning is
    /// printed before the answer, and may not be logged.
    pub fn take(&mut self, thought: Option<&ThoughtConfig>) -> String {
        let printed_text = std::mem::take(&mut self.printed_text);
        let answer = thought.and_then(|thought| printed_text.split_once(&thought.end));
        let answer = answer.map_or(&*printed_text, |(_, answer)| answer);
        if answer.trim().is_empty() {
            return printed_text;
        }
        let log_text = String::from_utf8_lossy(&self.log_bytes);
        let Some(original_text) = find_reply(&log_text, answer) else { return printed_text };
        // The logged text is trimmed, and printing has added a newline.
        let prefix = &printed_text[..printed_text.len() - answer.trim_start().len()];
        let suffix = printed_text[printed_text.trim_end().len()..].trim_suffix('\n');
        format!("{prefix}{original_text}{suffix}")
    }
}

/// Finds the last text before a blank line of `log_text` that differs from `printed_text` only in
/// whitespace.
fn find_reply<'a>(log_text: &'a str, printed_text: &str) -> Option<&'a str> {
    let is_significant = |c: &char| !c.is_whitespace() && !c.is_control();
    let match_before = |end: usize| {
        let mut candidate = log_text[..end].char_indices().rev().filter(|(_, c)| is_significant(c));
        let mut start = end;
        for expected in printed_text.chars().rev().filter(is_significant) {
            start = candidate.next().filter(|&(_, actual)| actual == expected)?.0;
        }
        Some(log_text[start..end].trim_end())
    };
    log_text.rmatch_indices("\n\n").take(MAX_CANDIDATE_COUNT).find_map(|(end, _)| match_before(end))
}
