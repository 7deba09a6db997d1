//! Reads the tool's output, writes its text to the transcript, and gives the classifier a view of
//! the screen.
//!
//! ```text
//! LineReader: bytes → Emulator → EchoFilter     ┐
//! TuiReader:  bytes → Emulator → ReplyExtractor ┴→ LineRouter → LineRules → Transcript
//! ```
//!
//! Text can also come from a pipe (`stdout_reader`), and from two files that a tool may write: its
//! log, which distinguishes status messages from the model's reply (`log_matcher`), and its journal
//! of JSON messages (`json_rules`).

mod buffered_reply;
mod captures;
mod echo_filter;
pub mod json_lines;
pub mod json_rules;
mod line_reader;
mod line_router;
mod line_rules;
mod log_matcher;
mod observation;
mod stdout_reader;
mod subject_verifier;
mod tui_reader;
mod widget_filter;

use std::sync::Arc;
use std::time::Duration;

pub use captures::RuleCaptures;
use line_reader::LineReader;
use line_router::LineRouter;
pub use observation::Observation;
use tui_reader::TuiReader;

use super::detect::input_readiness::InputReadiness;
use super::detect::input_request::{InputRequest, ScreenChange};
use super::detect::key_sequence::KeySequence;
use super::detect::prompt_history::PromptHistory;
use super::detect::{Classification, ExpectedInput, ScreenView};
use super::timeouts::INTERRUPT_RETRY_INTERVAL;
use super::transcript::Transcript;
use crate::emulator::{Emulator, EmulatorEvent, shrink_padding};
use crate::profile::{DriverConfig, Profile};
use crate::types::TerminalSample;

/// How many lines of the screen a notice quotes.
const EXCERPT_LINE_COUNT: usize = 20;

/// What a reader needs to decide how much text it can stream.
#[derive(Clone, Copy)]
pub struct StreamContext<'a> {
    pub now: Duration,
    pub expected_input: ExpectedInput<'a>,
    /// `None` directly after output, when no sample has been taken yet.
    pub readiness: Option<InputReadiness>,
}

/// What acp-wrap has done with the tool's input, which determines the echo to expect.
pub enum InputEvent<'a> {
    /// The first `step_count` steps of `sequence` have been written.
    Written { now: Duration, sequence: &'a KeySequence, step_count: usize },
    /// The remaining steps will not be written, so no more echo follows.
    Aborted,
    /// Like `Aborted`, because the echo of a text did not match.
    Unconfirmed,
}

/// How to tell that the tool is ready for the next step of a key sequence.
#[derive(Clone, Copy, PartialEq)]
pub enum KeyPacing {
    /// The tool prints lines, so the echo of the previous step tells.
    ByEcho {
        is_paste_enabled: bool,
    },
    /// The TUI has reacted to the previous step, and its screen is stable.
    ScreenReady,
    ScreenPending,
    /// The TUI shows a dialog, which would take the keys as its answer.
    ScreenDialog,
}

/// The reader of one process of the tool. Either kind can have a log or a journal.
///
/// Only the line reader has a pipe, echo or buffered rows. A TUI's rows are extracted from its
/// screen at each sample, so it has nothing to stream or flush in between.
pub enum OutputReader {
    /// The tool prints lines, to the terminal and possibly to a pipe.
    Line(Box<LineReader>),
    /// The tool is a TUI, which redraws its screen.
    Tui(Box<TuiReader>),
}

impl OutputReader {
    pub fn new(profile: Arc<Profile>) -> Self {
        match &profile.driver {
            DriverConfig::Tui { screen, .. } => {
                Self::Tui(Box::new(TuiReader::new(profile.clone(), screen.clone())))
            }
            _ => Self::Line(Box::new(LineReader::new(profile))),
        }
    }

    /// Resets the reader for a new process, except for the captures that have not been taken.
    pub fn restart(&mut self) {
        let captures = self.take_captures();
        *self = Self::new(self.router_mut().profile.clone());
        *self.router_mut().captures_mut() = captures;
    }

    fn router_mut(&mut self) -> &mut LineRouter {
        match self {
            Self::Line(reader) => &mut reader.router,
            Self::Tui(reader) => &mut reader.router,
        }
    }

    // Output from the tool.

    /// `on_event` is called with each event that the emulator produces from `bytes`.
    pub fn read_terminal(
        &mut self,
        now: Duration,
        bytes: &[u8],
        on_event: impl FnMut(&EmulatorEvent),
        transcript: &mut Transcript,
    ) {
        match self {
            Self::Line(reader) => reader.read(now, bytes, on_event, transcript),
            Self::Tui(reader) => reader.read(bytes, on_event, transcript),
        }
    }

    pub fn read_pipe(&mut self, bytes: &[u8], transcript: &mut Transcript) {
        if let Self::Line(reader) = self {
            reader.flush_complete_rows(transcript);
            reader.read_pipe(bytes, transcript);
        }
    }

    pub fn read_log(&mut self, bytes: &[u8], transcript: &Transcript) {
        self.router_mut().read_log(bytes, transcript);
    }

    pub fn read_journal(&mut self, json_lines: &str, transcript: &mut Transcript) {
        self.flush_complete_rows(transcript);
        json_lines.lines().for_each(|line| self.router_mut().route_json_line(line, transcript));
    }

    /// Emits the text that is certain to be output. Returns whether the tool may be waiting for
    /// input.
    pub fn stream_text(
        &mut self,
        context: StreamContext,
        prompt_history: &PromptHistory,
        transcript: &mut Transcript,
    ) -> bool {
        match self {
            Self::Line(reader) => reader.stream_text(context, prompt_history, transcript),
            Self::Tui(_) => matches!(context.expected_input, ExpectedInput::MenuResponse { .. }),
        }
    }

    /// Emits the buffered rows that are complete, so that the next event follows them.
    pub fn flush_complete_rows(&mut self, transcript: &mut Transcript) {
        if let Self::Line(reader) = self {
            reader.flush_complete_rows(transcript);
        }
    }

    /// Emits everything that has been printed, because another process is about to print.
    pub fn flush_all(&mut self, transcript: &mut Transcript) {
        if let Self::Line(reader) = self {
            reader.flush_all(transcript);
        }
    }

    pub fn handle_exit(&mut self, transcript: &mut Transcript) {
        self.flush_all(transcript);
        self.router_mut().handle_exit(transcript);
    }

    pub fn end_turn(&mut self, transcript: &mut Transcript) {
        self.router_mut().end_turn(transcript);
    }

    /// Returns what the rules have captured since the last call.
    pub fn take_captures(&mut self) -> RuleCaptures {
        std::mem::take(self.router_mut().captures_mut())
    }

    // Samples and input requests.

    /// Updates the reader with a sample of a working tool. `has_more_keys` says that a key sequence
    /// has steps left.
    pub fn handle_sample(
        &mut self,
        now: Duration,
        readiness: InputReadiness,
        has_more_keys: bool,
        transcript: &mut Transcript,
    ) {
        match self {
            Self::Line(_) if has_more_keys => {}
            Self::Line(reader) => reader.handle_sample(readiness, transcript),
            Self::Tui(reader) => reader.handle_sample(now, readiness, has_more_keys, transcript),
        }
    }

    /// Returns the row count that the PTY has to be resized to, if it has changed.
    pub fn take_pending_resize(&mut self) -> Option<u16> {
        match self {
            Self::Line(_) => None,
            Self::Tui(reader) => reader.pending_row_count.take(),
        }
    }

    pub fn create_view<'a>(
        &'a self,
        now: Duration,
        expected_input: ExpectedInput<'a>,
        is_in_shell_command: bool,
        supports_elicitation: bool,
    ) -> ScreenView<'a> {
        match self {
            Self::Line(reader) => {
                reader.create_view(now, expected_input, is_in_shell_command, supports_elicitation)
            }
            Self::Tui(reader) => reader.create_view(now, expected_input, supports_elicitation),
        }
    }

    /// Emits the output before the prompt or question in `classification`, and returns its request.
    pub fn begin_input_request(
        &mut self,
        now: Duration,
        classification: Classification,
        sample: TerminalSample,
        prompt_history: &PromptHistory,
        transcript: &mut Transcript,
    ) -> (InputRequest, Option<Observation>) {
        match self {
            Self::Line(reader) => {
                reader.begin_input_request(classification, sample, prompt_history, transcript)
            }
            Self::Tui(reader) => {
                (reader.begin_input_request(now, classification, sample, transcript), None)
            }
        }
    }

    /// Returns whether the screen still shows the last input request.
    pub fn detect_screen_change(&self, idle_time: Duration) -> ScreenChange {
        match self {
            Self::Line(reader) if reader.has_printed_since_request() => ScreenChange::Changed,
            Self::Line(_) => ScreenChange::Unchanged,
            Self::Tui(reader) => reader.detect_screen_change(idle_time),
        }
    }

    /// Always false for a TUI, which also redraws while it waits.
    pub fn has_printed_since_request(&self) -> bool {
        matches!(self, Self::Line(reader) if reader.has_printed_since_request())
    }

    // Input to the tool.

    pub fn record_input(&mut self, event: InputEvent, transcript: &mut Transcript) {
        match (self, event) {
            (Self::Line(reader), InputEvent::Written { now, sequence, step_count }) => {
                reader.record_keys(now, sequence, step_count, transcript)
            }
            (Self::Line(reader), InputEvent::Aborted) => reader.end_echo(transcript),
            (Self::Line(reader), InputEvent::Unconfirmed) => {
                reader.end_echo(transcript);
                reader.include_rows_above();
            }
            (Self::Tui(reader), InputEvent::Written { now, sequence, step_count }) => {
                reader.record_keys(now, sequence.kind, step_count)
            }
            (Self::Tui(_), InputEvent::Aborted | InputEvent::Unconfirmed) => {}
        }
    }

    pub fn key_pacing(&self, now: Duration) -> KeyPacing {
        match self {
            Self::Line(reader) => KeyPacing::ByEcho { is_paste_enabled: reader.is_paste_enabled() },
            Self::Tui(reader) if reader.shows_dialog() => KeyPacing::ScreenDialog,
            Self::Tui(reader) if reader.is_ready_for_keys(now) => KeyPacing::ScreenReady,
            Self::Tui(_) => KeyPacing::ScreenPending,
        }
    }

    /// How long to delay an interrupt that is due.
    pub fn interrupt_delay(
        &self,
        now: Duration,
        prompt_history: &PromptHistory,
        has_more_keys: bool,
    ) -> Duration {
        match self {
            Self::Line(reader) => reader.interrupt_delay(now, prompt_history),
            Self::Tui(reader) if reader.accepts_interrupt() && !has_more_keys => Duration::ZERO,
            Self::Tui(_) => INTERRUPT_RETRY_INTERVAL,
        }
    }

    pub fn set_interrupted(&mut self, is_interrupted: bool) {
        if let Self::Line(reader) = self {
            reader.set_interrupted(is_interrupted);
        }
    }

    /// Whether the tool has ended a line since the echo of the last interrupt.
    pub fn is_interrupt_acknowledged(&self) -> bool {
        matches!(self, Self::Line(reader) if reader.is_interrupt_acknowledged())
    }

    // The screen.

    pub fn emulator(&self) -> &Emulator {
        match self {
            Self::Line(reader) => &reader.emulator,
            Self::Tui(reader) => &reader.emulator,
        }
    }

    /// Returns the text at which a silent tool may be waiting.
    pub fn format_excerpt(&self) -> String {
        match self {
            Self::Line(reader) if reader.emulator.is_cursor_visible() => {
                shrink_padding(reader.input_line().trim())
            }
            _ => self.format_last_lines(),
        }
    }

    pub fn format_last_lines(&self) -> String {
        self.emulator().get_last_lines(EXCERPT_LINE_COUNT)
    }
}
