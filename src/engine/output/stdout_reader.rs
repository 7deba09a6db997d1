//! Reads a tool's standard output when that is a pipe and not the terminal.

use super::json_lines::{JsonLine, JsonLines};
use super::line_router::LineRouter;
use crate::emulator::StreamDecoder;
use crate::engine::detect::prompt_history::{MAX_PROMPT_BYTES, get_prompt_start_offsets};
use crate::engine::trace::LineDisposition;
use crate::engine::transcript::Transcript;
use crate::profile::{Profile, StdoutMode};

#[derive(Default)]
pub struct StdoutReader {
    decoder: StreamDecoder,
    json_lines: JsonLines,
    /// The text that is not emitted while it could be the start of a question.
    buffer: String,
    /// The end of the incomplete last line.
    line_suffix: String,
}

impl StdoutReader {
    pub fn read(
        &mut self,
        profile: &Profile,
        bytes: &[u8],
        router: &mut LineRouter,
        transcript: &mut Transcript,
    ) {
        if profile.driver.stdout_mode() == StdoutMode::Json {
            return route_json_lines(self.json_lines.split_lines(bytes), router, transcript);
        }
        let text = self.decoder.decode(bytes);
        match text.rsplit_once('\n') {
            Some((_, last_line)) => last_line.clone_into(&mut self.line_suffix),
            None => self.line_suffix.push_str(text),
        }
        let excess_length = self.line_suffix.len().saturating_sub(MAX_PROMPT_BYTES);
        self.line_suffix.drain(..self.line_suffix.floor_char_boundary(excess_length));
        self.buffer.push_str(text);
        let question_start = profile
            .partial_prompt_matcher
            .find_partial_match(&self.line_suffix, get_prompt_start_offsets(&self.line_suffix));
        let ambiguous_length = question_start.map_or(0, |start| self.line_suffix.len() - start);
        let reply_length = self.buffer.len().saturating_sub(ambiguous_length);
        if transcript.is_tracing() {
            self.buffer[..reply_length]
                .lines()
                .for_each(|line| transcript.trace_line(line, LineDisposition::Reply));
        }
        router.route_reply_text(self.buffer.drain(..reply_length).as_str(), transcript);
    }

    /// The question that the tool may be asking. It reads the answer from the terminal.
    pub fn last_line(&self) -> &str {
        if self.buffer.is_empty() || self.line_suffix.is_empty() {
            &self.line_suffix
        } else {
            &self.buffer
        }
    }

    /// Emits the buffer as the reply, unless it `was_question`. Called when the tool waits or has
    /// exited.
    pub fn flush(
        &mut self,
        profile: &Profile,
        was_question: bool,
        router: &mut LineRouter,
        transcript: &mut Transcript,
    ) {
        if profile.driver.stdout_mode() == StdoutMode::Json {
            route_json_lines(self.json_lines.take_partial_line(), router, transcript);
        } else if !was_question {
            router.route_reply_text(&self.buffer, transcript);
        }
        self.buffer.clear();
        self.line_suffix.clear();
    }
}

fn route_json_lines(
    lines: impl IntoIterator<Item = JsonLine>,
    router: &mut LineRouter,
    transcript: &mut Transcript,
) {
    for line in lines {
        if let Some(text) = line.into_text(transcript) {
            router.route_json_line(&text, transcript);
        }
    }
}
