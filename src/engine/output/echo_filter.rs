//! Separates output from text that only serves the user of a terminal: a line editor's prompt, the
//! echo of written keys, and the alternate screen.
//!
//! The filter goes by position in the output, and not by text. For example, after `ls` and Enter
//! are written, everything up to the next line feed is echo. A later line that reads `ls` is
//! output.

use super::line_router::LineRouter;
use super::widget_filter::WidgetEchoFilter;
use crate::emulator::{EmulatorEvent, Line};
use crate::engine::detect::key_sequence::{Echo, KeySequence};
use crate::engine::detect::text::count_non_blank;
use crate::engine::trace::LineDisposition;
use crate::engine::transcript::Transcript;

/// No line editor draws this much, so buffered lines beyond it are flushed as output.
const MAX_BUFFERED_BYTES: usize = 4 * 1024 * 1024;

/// The destination of the lines that pass the filter.
pub struct LineSink<'a> {
    pub router: &'a mut LineRouter,
    pub transcript: &'a mut Transcript,
}

#[derive(Default)]
enum EchoState {
    #[default]
    Output,
    /// Bracketed paste was enabled, so a line editor may be drawing its prompt. Printed text can
    /// contain the same sequence, so lines are buffered until a sample tells which it is.
    /// `preceding_text` is earlier output on the same line.
    Drawing { preceding_text: String, buffered: BufferedLines },
    /// The echo of a written line, up to its line feed. If the tool might not echo at all,
    /// `first_char` is the character that an echo would start with.
    Echo { first_char: Option<char> },
    /// The screen was cleared in the middle of an echo. If the next line starts with the prompt,
    /// the line editor is redrawing it, as readline 8.3 does for a line that is taller than the
    /// screen.
    Cleared,
    /// The echo of an `answer` that is written in steps. Only `tty_echo`, the part that the
    /// terminal driver echoes, is certain to come.
    Keys { answer: String, tty_echo: String },
    /// The echo of a line that the line editor wraps itself, up to the row with its last character.
    Wrapped { remaining_char_count: usize },
    /// The echo of a paste, up to where the line editor disables bracketed paste. Some never do, so
    /// once `remaining_line_count` is 0, further lines are buffered until the kind of editor is
    /// known.
    Pasted { remaining_line_count: usize, buffered: BufferedLines },
    /// The alternate screen. Its lines are output, unless the program there turns out to wait.
    Alternate { buffered: BufferedLines },
    /// The alternate screen of a program whose input request the user has been shown.
    SuppressedAlternate,
}

#[derive(Default)]
struct BufferedLines {
    lines: Vec<(String, Line<'static>)>,
    byte_count: usize,
}

impl BufferedLines {
    /// Returns whether the buffer is still below `MAX_BUFFERED_BYTES`.
    fn push(&mut self, line: Line) -> bool {
        self.lines.push((line.text.to_owned(), Line { text: "", ..line }));
        self.byte_count += line.text.len() + size_of::<(String, Line)>();
        self.byte_count < MAX_BUFFERED_BYTES
    }
}

/// How far the last interrupt has shown in the output.
#[derive(Clone, Copy, PartialEq)]
pub enum InterruptStage {
    Sent,
    Echoed,
    /// The tool has ended a line since the echo, as tools that handle the signal do.
    Acknowledged,
}

#[derive(Default)]
pub struct EchoFilter {
    state: EchoState,
    /// Whether bracketed paste mode is enabled.
    pub is_paste_enabled: bool,
    /// Set after an interrupt has been written. A line editor then leaves its prompt without any
    /// input, and what it drew is still not output.
    pub interrupt_stage: Option<InterruptStage>,
    /// The prefix of the cursor line that has already been handled as a prompt.
    handled_prompt: String,
    /// The prompt at which the last line was written, if a line editor has to echo that line.
    line_editor_prompt: String,
    /// Whether the line editor has been seen to disable bracketed paste after a message.
    disables_paste_on_submit: bool,
    /// How many blank lines the tool is about to print before its reply.
    expected_blank_line_count: usize,
    pub has_output_since_request: bool,
    /// Drops what an answered widget leaves on the screen.
    pub widget_echo_filter: Option<WidgetEchoFilter>,
}

impl EchoFilter {
    pub fn strip_handled_prompt<'a>(&self, line: &'a str) -> &'a str {
        line.trim_prefix(&self.handled_prompt)
    }

    /// Returns where a line editor's drawing starts in the cursor `line`, if one may be drawing.
    pub fn find_drawing_start(&self, line: &str) -> Option<usize> {
        let EchoState::Drawing { preceding_text, buffered } = &self.state else { return None };
        let offset = if buffered.lines.is_empty() && line.starts_with(preceding_text) {
            preceding_text.len()
        } else {
            0
        };
        self.is_paste_enabled.then_some(offset)
    }

    /// The non-empty lines that a line editor has drawn above `prompt`.
    pub fn lines_above_prompt<'a>(&'a self, prompt: &'a str) -> impl Iterator<Item = &'a str> {
        let lines = if let EchoState::Drawing { buffered, .. } = &self.state {
            &buffered.lines[..]
        } else {
            &[]
        };
        let lines = lines.iter().map(|(text, ..)| text.trim_end());
        lines.take_while(move |line| *line != prompt.trim_end()).filter(|line| !line.is_empty())
    }

    pub fn is_in_output(&self) -> bool {
        matches!(self.state, EchoState::Output)
    }

    pub fn is_in_echo(&self) -> bool {
        use EchoState::{Cleared, Echo, Keys, Pasted, Wrapped};
        matches!(self.state, Echo { .. } | Cleared | Keys { .. } | Wrapped { .. } | Pasted { .. })
    }

    /// Whether the end of the next line changes how later lines are filtered.
    pub fn needs_next_line(&self) -> bool {
        let awaits_acknowledgement =
            matches!(self.interrupt_stage, Some(InterruptStage::Sent | InterruptStage::Echoed));
        self.is_in_echo() || !self.handled_prompt.is_empty() || awaits_acknowledgement
    }

    pub fn is_in_multiline_echo(&self) -> bool {
        matches!(
            self.state,
            EchoState::Wrapped { .. } | EchoState::Pasted { remaining_line_count: 1.., .. }
        )
    }

    pub fn is_in_paste(&self) -> bool {
        matches!(self.state, EchoState::Pasted { .. })
    }

    pub fn is_in_unreported_screen(&self) -> bool {
        matches!(self.state, EchoState::Alternate { .. })
    }

    /// Whether the line editor is still editing the message: it disables bracketed paste when it
    /// accepts one, and has not done so.
    pub fn is_editing(&self) -> bool {
        self.disables_paste_on_submit && self.is_paste_enabled
    }

    /// Whether the tool has printed text since it began to wait at the cursor's `line`.
    pub fn has_printed_since_request(&self, line: &str) -> bool {
        self.has_output_since_request || line.trim_end() != self.handled_prompt.trim_end()
    }

    pub fn handle_event(&mut self, event: EmulatorEvent, sink: &mut LineSink) {
        match event {
            EmulatorEvent::Line(line) => {
                if self.interrupt_stage == Some(InterruptStage::Echoed) {
                    self.interrupt_stage = Some(InterruptStage::Acknowledged);
                }
                self.filter_line(line, sink);
            }
            EmulatorEvent::InterruptEcho => {
                if self.interrupt_stage.is_some() {
                    self.interrupt_stage = Some(InterruptStage::Echoed);
                }
            }
            EmulatorEvent::BracketedPaste { is_enabled, line }
                if !sink.transcript.is_in_shell_command() =>
            {
                self.handle_paste_mode(is_enabled, line, sink)
            }
            EmulatorEvent::AlternateScreen(is_enabled) => {
                self.flush(sink);
                self.handled_prompt.clear();
                self.has_output_since_request = true;
                if is_enabled {
                    self.state = EchoState::Alternate { buffered: BufferedLines::default() };
                }
            }
            EmulatorEvent::BracketedPaste { .. }
            | EmulatorEvent::QueryResponse(_)
            | EmulatorEvent::ScrollbackCleared => {}
        }
    }

    fn filter_line(&mut self, mut line: Line, sink: &mut LineSink) {
        // A line editor may redraw the earlier lines of a block with each key.
        if line.is_revised && matches!(self.state, EchoState::Echo { .. } | EchoState::Keys { .. })
        {
            return sink.transcript.trace_line(line.text, LineDisposition::Dropped("echo"));
        }
        if matches!(self.state, EchoState::Drawing { .. })
            && !self.is_paste_enabled
            && !line.is_revised
        {
            self.flush(sink);
        }
        let starts_with_prompt = !self.handled_prompt.is_empty();
        // A line editor may also redraw the lines above its prompt, when something other than a key
        // makes it return.
        if line.is_revised && starts_with_prompt && self.is_paste_enabled && self.is_in_output() {
            return sink
                .transcript
                .trace_line(line.text, LineDisposition::Dropped("part of the prompt"));
        }
        if starts_with_prompt {
            line.text = self.strip_handled_prompt(line.text);
            self.handled_prompt.clear();
        }
        if self.is_in_multiline_echo() {
            sink.transcript.trace_line(line.text, LineDisposition::Dropped("echo"));
        }
        let is_partial_line = line.ending.is_empty();
        let keeps_state = match &mut self.state {
            EchoState::Output if starts_with_prompt && line.text.trim().is_empty() => true,
            EchoState::Output => return self.forward_line(line, sink),
            EchoState::SuppressedAlternate => true,
            EchoState::Drawing { buffered, .. } | EchoState::Alternate { buffered } => {
                buffered.push(line)
            }
            EchoState::Echo { first_char } if is_partial_line => {
                // The next chunk of this long line can start with any character.
                *first_char = None;
                true
            }
            EchoState::Echo { first_char } => {
                let actual_char = line.text.trim_start().chars().next();
                let is_echo =
                    first_char.is_none() || actual_char.is_none() || actual_char == *first_char;
                self.end_echo_at(line, is_echo, sink);
                if is_echo && line.is_from_cleared_screen && !self.line_editor_prompt.is_empty() {
                    self.state = EchoState::Cleared;
                }
                return;
            }
            EchoState::Cleared if line.is_from_cleared_screen && line.text.is_empty() => true,
            EchoState::Cleared => {
                let is_echo = line.text.starts_with(&self.line_editor_prompt);
                self.state =
                    if is_echo { EchoState::Echo { first_char: None } } else { EchoState::Output };
                return self.filter_line(line, sink);
            }
            EchoState::Keys { answer, tty_echo } => {
                let is_echo = answer.trim_start().starts_with(line.text.trim());
                if !is_echo {
                    line.text = line.text.trim_prefix(tty_echo.as_str());
                }
                return self.end_echo_at(line, is_echo, sink);
            }
            EchoState::Wrapped { remaining_char_count } => {
                *remaining_char_count =
                    remaining_char_count.saturating_sub(count_non_blank(line.text));
                *remaining_char_count > 0 || is_partial_line
            }
            EchoState::Pasted { remaining_line_count: line_count @ 1.., .. } => {
                *line_count -= usize::from(!is_partial_line);
                true
            }
            EchoState::Pasted { buffered, .. } => {
                self.disables_paste_on_submit || buffered.push(line)
            }
        };
        if !keeps_state {
            self.flush(sink);
        }
    }

    fn end_echo_at(&mut self, line: Line, is_echo: bool, sink: &mut LineSink) {
        self.state = EchoState::Output;
        if is_echo || line.is_redrawn {
            sink.transcript.trace_line(line.text, LineDisposition::Dropped("echo"))
        } else {
            self.forward_line(line, sink)
        }
    }

    fn forward_line(&mut self, line: Line, sink: &mut LineSink) {
        if WidgetEchoFilter::filter_line(&mut self.widget_echo_filter, line) {
            sink.transcript.trace_line(line.text, LineDisposition::Dropped("echo"));
        } else if self.expected_blank_line_count > 0 && line.text.is_empty() {
            self.expected_blank_line_count -= 1;
        } else if self.interrupt_stage.is_some()
            && !self.has_output_since_request
            && line.text.is_empty()
        {
            sink.transcript.trace_line(line.text, LineDisposition::Dropped("echo"));
        } else {
            self.expected_blank_line_count = 0;
            self.has_output_since_request |= !line.text.is_empty();
            sink.router.route_line(line, sink.transcript);
        }
    }

    fn handle_paste_mode(&mut self, is_enabled: bool, line: &str, sink: &mut LineSink) {
        let was_enabled = std::mem::replace(&mut self.is_paste_enabled, is_enabled);
        match (&self.state, is_enabled) {
            (EchoState::Alternate { .. } | EchoState::SuppressedAlternate, _) => {}
            (EchoState::Pasted { .. }, true) | (EchoState::Echo { .. }, false) => {}
            (EchoState::Pasted { .. }, false) => {
                self.disables_paste_on_submit = true;
                self.handled_prompt.clear();
                self.state = if line.is_empty() {
                    EchoState::Output
                } else {
                    EchoState::Echo { first_char: None }
                };
            }
            // Some line editors disable it whenever they run a subprocess, without ending their
            // line.
            (EchoState::Echo { first_char: None }, true)
                if self.disables_paste_on_submit && !line.is_empty() =>
            {
                self.state = EchoState::Pasted {
                    remaining_line_count: 0,
                    buffered: BufferedLines::default(),
                };
            }
            (EchoState::Drawing { .. }, false) if self.interrupt_stage.is_some() => {
                self.discard_drawing(sink)
            }
            // The drawing continues if the mode is enabled again before another line ends.
            (EchoState::Drawing { .. }, false) if !line.is_empty() => {}
            (EchoState::Drawing { .. }, true) if !was_enabled => {}
            (_, false) => self.flush(sink),
            (_, true) => {
                self.end_echo(line, sink);
                self.flush(sink);
                let preceding_text = self.strip_handled_prompt(line).to_owned();
                self.state =
                    EchoState::Drawing { preceding_text, buffered: BufferedLines::default() };
            }
        }
    }

    /// Forwards the buffered lines as output, and returns to the `Output` state.
    pub fn flush(&mut self, sink: &mut LineSink) {
        if let EchoState::Drawing { buffered, .. }
        | EchoState::Pasted { buffered, .. }
        | EchoState::Alternate { buffered } = std::mem::take(&mut self.state)
        {
            for (text, line) in buffered.lines {
                self.forward_line(Line { text: &text, ..line }, sink);
            }
        }
    }

    /// Discards what a line editor has drawn, because it is part of a prompt that a pattern
    /// matches.
    pub fn discard_drawing(&mut self, sink: &mut LineSink) {
        if let EchoState::Alternate { .. } = self.state {
            self.flush(sink);
        }
        if let EchoState::Drawing { preceding_text, buffered } = std::mem::take(&mut self.state)
            && !buffered.lines.is_empty()
        {
            sink.router.route_text_before_prompt(&preceding_text, sink.transcript);
            for (text, _) in &buffered.lines {
                let disposition = LineDisposition::Dropped("part of the prompt");
                sink.transcript.trace_line(text.trim_prefix(&preceding_text), disposition);
            }
        }
    }

    /// Drops the current and future lines of the alternate screen.
    pub fn suppress_alternate_screen(&mut self) {
        self.state = EchoState::SuppressedAlternate;
    }

    /// The terminal is in canonical mode, so no line editor is active.
    pub fn handle_canonical_mode(&mut self, sink: &mut LineSink) {
        if matches!(self.state, EchoState::Drawing { .. } | EchoState::Pasted { .. }) {
            self.flush(sink);
        }
    }

    /// Whether an incomplete echo can be ended when the tool is idle. It cannot with a line editor
    /// that disables bracketed paste after each message: that editor has not accepted the message,
    /// and may expect more lines.
    pub fn can_time_out_echo(&self) -> bool {
        !self.disables_paste_on_submit
            || matches!(
                self.state,
                EchoState::Echo { .. } | EchoState::Cleared | EchoState::Keys { .. }
            )
    }

    /// Stops expecting echo, so the rest of the cursor `line` is output.
    pub fn end_echo(&mut self, line: &str, sink: &mut LineSink) {
        if let EchoState::Keys { tty_echo, .. } = &self.state
            && self.strip_handled_prompt(line).starts_with(tty_echo)
        {
            self.handled_prompt.push_str(tty_echo);
        }
        if self.is_in_echo() {
            self.flush(sink);
        }
    }

    /// Records that the tool waits at the cursor `line`, all of which has been handled.
    pub fn mark_prompt_handled(&mut self, line: &str) {
        line.clone_into(&mut self.handled_prompt);
        self.has_output_since_request = false;
        self.expected_blank_line_count = 0;
        self.widget_echo_filter = None;
    }

    /// Sets up the filter for the `echo` of the first `step_count` steps of `sequence`.
    pub fn expect_echo(
        &mut self,
        sequence: &KeySequence,
        echo: Echo,
        step_count: usize,
        expected_blank_line_count: usize,
    ) {
        self.expected_blank_line_count = expected_blank_line_count;
        self.line_editor_prompt.clear();
        if matches!(echo, Echo::Line { first_char: Some(_) }) {
            self.line_editor_prompt.push_str(self.handled_prompt.trim_end());
        }
        self.state = match echo {
            Echo::None if matches!(self.state, EchoState::SuppressedAlternate) => {
                EchoState::SuppressedAlternate
            }
            Echo::None => EchoState::Output,
            Echo::Line { first_char: start } => EchoState::Echo { first_char: start },
            Echo::Keys { is_from_driver: is_echoed_by_tty } => EchoState::Keys {
                answer: sequence.text.clone(),
                tty_echo: if is_echoed_by_tty {
                    sequence.steps[..step_count].concat()
                } else {
                    String::new()
                },
            },
            Echo::Wrapped { non_blank_count: characters } => {
                EchoState::Wrapped { remaining_char_count: characters }
            }
            Echo::Paste { line_count: lines } => EchoState::Pasted {
                remaining_line_count: lines,
                buffered: BufferedLines::default(),
            },
        };
    }
}
