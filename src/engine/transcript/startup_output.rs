//! Buffers what a tool prints before its first prompt, and emits it as one notice. It is not a
//! reply, but it can contain a warning or the context of a question.

use super::event_buffer::EventBuffer;
use crate::types::Severity;

/// The first line of the notice, unless the output precedes a question.
pub const STARTUP_OUTPUT_TITLE: &str = "Start-up output";
/// Output beyond this continues in another notice.
const MAX_NOTICE_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub struct StartupOutput {
    text: String,
}

impl StartupOutput {
    pub fn append_line(&mut self, text: &str, line_ending: &str, events: &mut EventBuffer) {
        self.text.extend([text, line_ending]);
        if self.text.len() >= MAX_NOTICE_BYTES {
            self.flush(events);
        }
    }

    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.text).trim_end().trim_start_matches('\n').to_owned()
    }

    pub fn discard_last_lines(&mut self, line_count: usize) {
        let lines = self.text.split_inclusive('\n').rev().skip(line_count);
        self.text.truncate(lines.map(str::len).sum());
    }

    pub fn flush(&mut self, events: &mut EventBuffer) {
        let text = self.take();
        if !text.is_empty() {
            events.push_notice(Severity::Info, format!("{STARTUP_OUTPUT_TITLE}\n{text}"));
        }
    }
}
