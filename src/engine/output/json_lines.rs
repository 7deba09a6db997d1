//! Splits a byte stream into lines, each of which should be a JSON message.

use crate::emulator::StreamDecoder;
use crate::engine::transcript::Transcript;
use crate::types::Severity;

const MAX_LINE_BYTES: usize = 16 * 1024 * 1024;

#[derive(Default)]
pub struct JsonLines {
    decoder: StreamDecoder,
    partial_line: String,
    is_too_long: bool,
}

pub enum JsonLine {
    Text(String),
    TooLong,
}

impl JsonLine {
    /// Returns the text of the line. For a line over `MAX_LINE_BYTES`, it emits a warning and
    /// returns `None`.
    pub fn into_text(self, transcript: &mut Transcript) -> Option<String> {
        if let Self::Text(text) = self {
            return Some(text);
        }
        let limit_mib = MAX_LINE_BYTES >> 20;
        let text = format!("A line of JSON was longer than {limit_mib} MiB, so it was skipped.");
        transcript.push_notice(Severity::Warning, text);
        None
    }
}

impl JsonLines {
    /// Returns the non-blank lines that `bytes` completes.
    pub fn split_lines(&mut self, bytes: &[u8]) -> Vec<JsonLine> {
        let mut decoder = std::mem::take(&mut self.decoder);
        let mut lines = Vec::new();
        for chunk in decoder.decode(bytes).split_inclusive('\n') {
            self.is_too_long |= self.partial_line.len() + chunk.len() > MAX_LINE_BYTES;
            if !self.is_too_long {
                self.partial_line.push_str(chunk);
            }
            if chunk.ends_with('\n') {
                lines.extend(self.take_partial_line());
            }
        }
        self.decoder = decoder;
        lines
    }

    /// Returns the partial line as if it were complete.
    pub fn take_partial_line(&mut self) -> Option<JsonLine> {
        let text = std::mem::take(&mut self.partial_line);
        if std::mem::take(&mut self.is_too_long) {
            return Some(JsonLine::TooLong);
        }
        (!text.trim().is_empty()).then_some(JsonLine::Text(text))
    }
}
