//! The reader for a tool that prints lines.
//!
//! Complete lines go through the echo filter to the router. The incomplete line is streamed as far
//! as it cannot be a prompt or a spinner, and is shown to the classifier.

mod input_request;

use std::sync::Arc;
use std::time::Duration;

use super::echo_filter::{EchoFilter, InterruptStage, LineSink};
use super::line_router::LineRouter;
use super::stdout_reader::StdoutReader;
use super::widget_filter::{WidgetEchoFilter, WidgetSnapshot};
use super::{EXCERPT_LINE_COUNT, StreamContext};
use crate::emulator::{CommitDelays, Emulator, EmulatorEvent, LineBuffering};
use crate::engine::detect::idle_threshold::IdleThreshold;
use crate::engine::detect::input_readiness::InputReadiness;
use crate::engine::detect::key_sequence::{Echo, KeySequence, KeySequenceKind};
use crate::engine::detect::prompt_history::PromptHistory;
use crate::engine::detect::prompt_shape::has_common_prompt_suffix;
use crate::engine::detect::widgets::row_prefix::has_alphanumeric;
use crate::engine::detect::{CursorLineView, ExpectedInput, OutputSinceInput, ScreenView};
use crate::engine::timeouts::{
    EXTENDED_COMMIT_DELAY, FRAME_WRITE_WINDOW, INPUT_SUBMIT_DELAY, INTERRUPT_DELAY,
    INTERRUPT_RETRY_INTERVAL, KEY_RESPONSE_TIMEOUT, LONG_IDLE_THRESHOLD, SCREEN_STABLE_THRESHOLD,
    SPINNER_DETECTION_DELAY,
};
use crate::engine::transcript::Transcript;
use crate::profile::Profile;
use crate::types::ReadState;

/// The limit on the prefix of the last input that is kept, to tell which words of a prompt are its
/// echo.
const MAX_LAST_INPUT_BYTES: usize = 1024;

pub struct LineReader {
    profile: Arc<Profile>,
    pub emulator: Emulator,
    pub router: LineRouter,
    echo_filter: EchoFilter,
    stdout_reader: StdoutReader,
    is_silent_since_input: bool,
    input_time: Duration,
    /// A prefix of the last message or answer.
    last_input: String,
    /// The number of the row below the text that was last pasted.
    row_below_paste: Option<usize>,
    /// The widget or the drawing at which the tool last waited.
    widget: Option<WidgetSnapshot>,
    /// The number of the first row below the last input.
    first_row: usize,
    /// When the last echo arrived.
    echo_time: Option<Duration>,
    alternate_screen_start: Option<Duration>,
}

impl LineReader {
    pub fn new(profile: Arc<Profile>) -> Self {
        Self {
            emulator: Emulator::new(profile.column_count),
            router: LineRouter::new(profile.clone()),
            echo_filter: EchoFilter::default(),
            stdout_reader: StdoutReader::default(),
            is_silent_since_input: false,
            input_time: Duration::ZERO,
            last_input: String::new(),
            row_below_paste: None,
            widget: None,
            first_row: 0,
            echo_time: None,
            alternate_screen_start: None,
            profile,
        }
    }

    pub fn read(
        &mut self,
        now: Duration,
        mut bytes: &[u8],
        mut on_event: impl FnMut(&EmulatorEvent),
        transcript: &mut Transcript,
    ) {
        self.is_silent_since_input = false;
        self.router.record_raw_output(bytes);
        if self.echo_filter.is_in_echo() {
            self.echo_time = Some(now);
        }
        let buffers_rows = self.buffers_rows(transcript);
        let sink = &mut LineSink { router: &mut self.router, transcript };
        while !bytes.is_empty() {
            let is_line_by_line = buffers_rows && self.echo_filter.needs_next_line();
            // While the next line decides how later ones are filtered, the bytes are fed line by
            // line. An echo can also end in the middle of a line, so the line feed is a chunk of
            // its own.
            let line_feed =
                if is_line_by_line { bytes.iter().position(|&byte| byte == b'\n') } else { None };
            let (chunk, rest) =
                bytes.split_at(line_feed.map_or(bytes.len(), |offset| offset.max(1)));
            self.emulator.set_line_buffering(buffers_rows.then_some(LineBuffering {
                now,
                frame_duration: FRAME_WRITE_WINDOW,
                is_paused: is_line_by_line,
            }));
            self.emulator.feed(chunk, |event| {
                on_event(&event);
                self.echo_filter.handle_event(event, sink);
            });
            bytes = rest;
        }
        self.alternate_screen_start = self
            .echo_filter
            .is_in_unreported_screen()
            .then(|| self.alternate_screen_start.unwrap_or(now));
    }

    /// Whether the emulator buffers rows in case they are redrawn. It does not for a tool with a
    /// log: each line has to be matched with the log as it arrives, and the profile has a regex for
    /// the spinner.
    fn buffers_rows(&self, transcript: &Transcript) -> bool {
        self.profile.log.is_none() || transcript.is_in_shell_command()
    }

    pub fn read_pipe(&mut self, bytes: &[u8], transcript: &mut Transcript) {
        self.stdout_reader.read(&self.profile, bytes, &mut self.router, transcript);
    }

    /// The cursor line, without a prompt that has been handled.
    fn cursor_line(&self) -> &str {
        self.echo_filter.strip_handled_prompt(self.emulator.cursor_line())
    }

    /// A tool whose output is a pipe may print its question there.
    fn is_question_on_pipe(&self) -> bool {
        !self.stdout_reader.last_line().is_empty() && self.cursor_line().trim().is_empty()
    }

    /// The line at which the tool would read input.
    pub fn input_line(&self) -> &str {
        if self.is_question_on_pipe() { self.stdout_reader.last_line() } else { self.cursor_line() }
    }

    pub fn is_paste_enabled(&self) -> bool {
        self.echo_filter.is_paste_enabled
    }

    /// Whether the screen has changed since the tool last began to wait.
    pub fn has_printed_since_request(&self) -> bool {
        match &self.widget {
            Some(widget) => !widget.is_unchanged(&self.emulator),
            None => {
                self.echo_filter.has_printed_since_request(self.emulator.cursor_line())
                    || self.emulator.has_buffered_text()
                    || !self.stdout_reader.last_line().is_empty()
            }
        }
    }

    /// Returns how long new text is buffered in case it is a frame of an animation. `readiness` is
    /// `None` unless a sample is being handled.
    fn compute_commit_delays(
        &self,
        readiness: Option<InputReadiness>,
        transcript: &Transcript,
    ) -> CommitDelays {
        let line = self.cursor_line();
        let may_wait = readiness.is_some_and(|readiness| {
            !readiness.is_busy()
                && (readiness.is_raw_mode || line.ends_with(' ') || has_common_prompt_suffix(line))
        });
        let new_row_delay = if !self.buffers_rows(transcript) {
            Duration::ZERO
        } else if !self.emulator.is_cursor_visible() {
            EXTENDED_COMMIT_DELAY
        } else if self.profile.has_model_replies && !transcript.is_in_shell_command() {
            Duration::ZERO
        } else if may_wait {
            EXTENDED_COMMIT_DELAY
        } else {
            SPINNER_DETECTION_DELAY
        };
        CommitDelays { new_row: new_row_delay, redrawn_row: LONG_IDLE_THRESHOLD }
    }

    /// Emits the text that is certain to be output. Returns whether the tool may be waiting for
    /// input.
    pub fn stream_text(
        &mut self,
        context: StreamContext,
        prompt_history: &PromptHistory,
        transcript: &mut Transcript,
    ) -> bool {
        let StreamContext { now, expected_input, readiness } = context;
        if matches!(expected_input, ExpectedInput::MenuResponse { .. })
            && now < self.input_time + KEY_RESPONSE_TIMEOUT
        {
            return true;
        }
        if !self.echo_filter.is_in_output() {
            return !self.echo_filter.is_in_echo();
        }
        let commit_delays = self.compute_commit_delays(readiness, transcript);
        if self.buffers_rows(transcript) {
            let sink = &mut LineSink { router: &mut self.router, transcript };
            self.emulator.commit_stable_rows(now, commit_delays, |event| {
                self.echo_filter.handle_event(event, sink)
            });
        }
        let line = self.echo_filter.strip_handled_prompt(self.emulator.cursor_line());
        let may_be_widget_echo = self
            .echo_filter
            .widget_echo_filter
            .as_ref()
            .is_some_and(|filter| filter.may_match(line));
        let can_stream = self.emulator.can_stream(now, commit_delays) && !may_be_widget_echo;
        if transcript.is_in_shell_command() {
            return can_stream && !self.router.stream_partial_line(line, line.len(), transcript);
        }
        // Between the lines of a message, and until a prompt has been inferred, any line may be a
        // prompt.
        let is_prompt_unknown = prompt_history.get_prompt_pattern(&self.profile).is_never()
            && self.profile.infers_prompt;
        let is_between_lines = matches!(expected_input, ExpectedInput::NextLine { .. });
        let is_streaming = self.emulator.is_streaming();
        if is_prompt_unknown && !is_streaming
            || is_between_lines
            || self.profile.is_continuation_prompt(line)
        {
            return true;
        }
        if line.is_empty() {
            return false;
        }
        let end = prompt_history.get_streamable_length(
            &self.profile,
            line,
            self.echo_filter.is_paste_enabled,
        );
        if can_stream {
            self.echo_filter.widget_echo_filter = None;
            !self.router.stream_partial_line(line, end, transcript)
        } else {
            let may_match_rule =
                self.profile.partial_line_matcher.find_partial_match(line, 0..1).is_some();
            end < line.len()
                || may_match_rule
                || self.emulator.is_cursor_positioned()
                || commit_delays.new_row.is_zero()
        }
    }

    /// Whether a line editor has treated the Enter after a paste as a line break, and shows a new,
    /// empty line.
    fn has_unsubmitted_message(&self) -> bool {
        let cursor = self.emulator.cursor();
        let is_indented = cursor.is_past_text_end || !cursor.text_before.is_empty();
        self.echo_filter.is_paste_enabled
            && self.row_below_paste == Some(cursor.row.number)
            && self.echo_filter.find_drawing_start("").is_none()
            && is_indented
            && !has_alphanumeric(cursor.row.text)
    }

    /// Stops expecting a drawing or an echo that `readiness` rules out.
    pub fn handle_sample(&mut self, readiness: InputReadiness, transcript: &mut Transcript) {
        if readiness.is_idle(IdleThreshold::STABLE_SCREEN) {
            self.abort_control_string(transcript);
        }
        if !readiness.is_raw_mode {
            transcript.flush_after_idle(readiness.idle_time);
            self.echo_filter
                .handle_canonical_mode(&mut LineSink { router: &mut self.router, transcript });
        }
        // A line editor can take long to draw a long message, and only the read state tells that it
        // is still drawing.
        let may_be_drawing =
            readiness.read_state == ReadState::Unknown && self.echo_filter.is_in_multiline_echo();
        let echo_timeout =
            if may_be_drawing { LONG_IDLE_THRESHOLD } else { SCREEN_STABLE_THRESHOLD };
        let is_stuck = readiness.accepts_input()
            && readiness.is_idle(IdleThreshold::LONG_IDLE)
            && !self.profile.has_model_replies;
        let is_timed_out = !readiness.is_busy() && readiness.idle_time >= echo_timeout;
        let is_unsubmitted =
            readiness.is_idle(IdleThreshold::LIKELY_PROMPT) && self.has_unsubmitted_message();
        if is_unsubmitted || is_timed_out && (is_stuck || self.echo_filter.can_time_out_echo()) {
            self.end_echo(transcript);
        }
    }

    fn abort_control_string(&mut self, transcript: &mut Transcript) {
        let sink = &mut LineSink { router: &mut self.router, transcript };
        self.emulator.abort_string_sequence(|event| self.echo_filter.handle_event(event, sink));
    }

    pub fn end_echo(&mut self, transcript: &mut Transcript) {
        let sink = &mut LineSink { router: &mut self.router, transcript };
        self.echo_filter.end_echo(self.emulator.cursor_line(), sink);
    }

    pub fn create_view<'a>(
        &'a self,
        now: Duration,
        expected_input: ExpectedInput<'a>,
        is_in_shell_command: bool,
        supports_elicitation: bool,
    ) -> ScreenView<'a> {
        if self.echo_filter.is_in_echo() {
            return ScreenView::Changing;
        }
        let line = self.input_line();
        let drawing_start = self.echo_filter.find_drawing_start(line);
        let output_since_input = if self.is_silent_since_input {
            OutputSinceInput::Nothing
        } else if self.echo_filter.has_output_since_request || self.emulator.has_buffered_text() {
            OutputSinceInput::Lines
        } else {
            OutputSinceInput::NoLines
        };
        ScreenView::Line(CursorLineView {
            emulator: &self.emulator,
            line,
            editor_offset: drawing_start,
            is_paste_enabled: self.echo_filter.is_paste_enabled,
            is_editing_message: self.echo_filter.is_editing() && drawing_start.is_none(),
            is_message_unsubmitted: self.has_unsubmitted_message(),
            last_input: &self.last_input,
            output_since_input,
            supports_elicitation,
            first_row: self.first_row,
            is_in_shell_shim: is_in_shell_command,
            expected_input,
            alternate_screen_time: self
                .alternate_screen_start
                .map_or_default(|start| now.saturating_sub(start)),
        })
    }

    /// Consumes the screen up to the cursor. The first `output_length` bytes of the cursor line are
    /// output, and the rest is a prompt. If `is_pattern_match`, the lines that a line editor drew
    /// above the prompt are part of it too.
    fn split_input_line(
        &mut self,
        output_length: usize,
        is_pattern_match: bool,
        transcript: &mut Transcript,
    ) {
        let is_on_pipe = self.is_question_on_pipe();
        let text =
            if is_on_pipe { String::new() } else { self.cursor_line()[..output_length].to_owned() };
        self.stdout_reader.flush(
            &self.profile,
            is_on_pipe && is_pattern_match,
            &mut self.router,
            transcript,
        );
        let sink = &mut LineSink { router: &mut self.router, transcript };
        self.emulator.commit_all_rows(|event| self.echo_filter.handle_event(event, sink));
        if is_pattern_match {
            self.echo_filter.discard_drawing(sink)
        } else {
            self.echo_filter.flush(sink)
        }
        self.router.route_text_before_prompt(&text, transcript);
        self.echo_filter.mark_prompt_handled(self.emulator.cursor_line());
    }

    /// Consumes the whole cursor line as output, unless it is echo.
    pub fn flush_all(&mut self, transcript: &mut Transcript) {
        self.abort_control_string(transcript);
        self.stdout_reader.flush(&self.profile, false, &mut self.router, transcript);
        let output_length =
            if self.echo_filter.is_in_echo() { 0 } else { self.cursor_line().len() };
        self.split_input_line(output_length, false, transcript);
    }

    /// Records that the first `step_count` steps of `sequence` have been written.
    pub fn record_keys(
        &mut self,
        now: Duration,
        sequence: &KeySequence,
        step_count: usize,
        transcript: &mut Transcript,
    ) {
        let is_message = sequence.kind == KeySequenceKind::Message;
        let blank_line_count = if is_message { self.profile.input.blank_lines_after } else { 0 };
        // A widget redraws itself instead of echoing.
        let is_redrawn = self.widget.is_some()
            && sequence.kind != KeySequenceKind::Keys
            && !matches!(sequence.echo, Echo::Paste { line_count: 2.. });
        self.echo_filter.expect_echo(
            sequence,
            if is_redrawn { Echo::None } else { sequence.echo },
            step_count,
            blank_line_count,
        );
        self.is_silent_since_input = true;
        self.input_time = now;
        if let Some(widget) = &self.widget {
            self.first_row = widget.top_row;
        }
        if sequence.kind == KeySequenceKind::Navigate {
            return;
        }
        self.suppress_widget(&sequence.text);
        if step_count > 1 {
            return;
        }
        self.router.record_input(!is_message, transcript);
        sequence.text[..sequence.text.floor_char_boundary(MAX_LAST_INPUT_BYTES)]
            .clone_into(&mut self.last_input);
        let cursor = self.emulator.cursor();
        self.row_below_paste = match sequence.echo {
            Echo::Paste { line_count: lines } => Some(cursor.row.number + lines),
            _ => None,
        };
        if self.widget.is_none() {
            self.first_row = cursor.row.number + 1;
            if self.emulator.is_cursor_positioned() {
                self.echo_filter.widget_echo_filter =
                    Some(WidgetEchoFilter::from_prompt(cursor.text_before, &self.last_input));
            }
        }
        if matches!(sequence.kind, KeySequenceKind::Message | KeySequenceKind::Text) {
            self.emulator.mark_cursor_row();
        }
    }

    /// Keeps the widget that is being answered out of the reply, since the user has seen it as a
    /// question.
    fn suppress_widget(&mut self, answer: &str) {
        if let Some(widget) = &self.widget {
            self.emulator.suppress_rows_from(widget.top_row);
            self.echo_filter.widget_echo_filter =
                Some(WidgetEchoFilter::from_widget(widget, &self.emulator, answer));
        }
    }

    /// Makes the next drawing include the rows above the cursor, such as a list.
    pub fn include_rows_above(&mut self) {
        self.first_row = self.emulator.cursor_row_number().saturating_sub(EXCERPT_LINE_COUNT);
    }

    pub fn set_interrupted(&mut self, is_interrupted: bool) {
        if is_interrupted && !self.has_printed_since_request() {
            self.suppress_widget("");
        }
        self.echo_filter.interrupt_stage = is_interrupted.then_some(InterruptStage::Sent);
    }

    pub fn is_interrupt_acknowledged(&self) -> bool {
        self.echo_filter.interrupt_stage == Some(InterruptStage::Acknowledged)
    }

    /// How long to delay an interrupt that is due.
    pub fn interrupt_delay(&self, now: Duration, prompt_history: &PromptHistory) -> Duration {
        let line = self.cursor_line();
        let is_submitting_input =
            self.echo_time.is_some_and(|time| now < time + INPUT_SUBMIT_DELAY);
        let seems_at_prompt = self.echo_filter.find_drawing_start(line).is_some()
            || !line.is_empty() && prompt_history.get_prompt_pattern(&self.profile).is_match(line);
        if self.echo_filter.is_in_paste() || is_submitting_input {
            INTERRUPT_RETRY_INTERVAL
        } else if self.echo_filter.is_in_echo() || seems_at_prompt {
            INTERRUPT_DELAY
        } else {
            Duration::ZERO
        }
    }
}
