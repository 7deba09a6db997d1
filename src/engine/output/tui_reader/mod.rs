//! The reader for a TUI, which redraws its screen and reads keys continuously.
//!
//! Only the screen tells when such a tool waits. A sample may catch half a frame, so the screen is
//! classified only once it is stable: its state and its text have been unchanged for a moment.

mod reply_extractor;
mod screen_stability;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use reply_extractor::{ReplyExtractor, VisibleRows};
use screen_stability::ScreenStability;

use super::EXCERPT_LINE_COUNT;
use super::line_router::LineRouter;
use super::widget_filter::WidgetSnapshot;
use crate::emulator::{Emulator, EmulatorEvent, Line};
use crate::engine::detect::input_readiness::InputReadiness;
use crate::engine::detect::input_request::{InputKind, InputRequest, ScreenChange, Widget};
use crate::engine::detect::key_sequence::{InputMode, KeySequenceKind};
use crate::engine::detect::tui_state::{TuiLayout, TuiState};
use crate::engine::detect::{
    Classification, CursorLineView, ExpectedInput, OutputSinceInput, QuestionLayout, ScreenView,
};
use crate::engine::timeouts::{
    BUSY_THREAD_TIMEOUT, BUSY_THREAD_TIMEOUT_AFTER_RESIZE, LONG_IDLE_THRESHOLD,
    SCREEN_STABLE_THRESHOLD, TUI_SETTLE_DELAY,
};
use crate::engine::trace::TraceEvent;
use crate::engine::transcript::Transcript;
use crate::profile::{Profile, ScreenConfig};
use crate::types::{ReadState, Severity, TerminalSample};

/// A full screen is made taller until the reply fits, up to this height.
const MAX_SCREEN_ROWS: u16 = 32_000;
const MAX_DIALOG_SCREEN_ROWS: u16 = 2000;

pub struct TuiReader {
    profile: Arc<Profile>,
    config: Arc<ScreenConfig>,
    pub emulator: Emulator,
    pub router: LineRouter,
    is_paste_enabled: bool,
    reply_extractor: ReplyExtractor,
    stability: ScreenStability,
    /// Whether the last sample found a screen that can be classified: the tool was not drawing, and
    /// no keys or resize were pending.
    is_frame_complete: bool,
    /// What the screen showed when the tool last began to wait.
    state_at_request: TuiState,
    /// The rows of that input request, if the profile has no pattern for it.
    widget: Option<WidgetSnapshot>,
    is_silent_since_input: bool,
    /// The height that the PTY has yet to be resized to.
    pub pending_row_count: Option<u16>,
}

fn compute_hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn route_row(
    config: &ScreenConfig,
    row: &str,
    router: &mut LineRouter,
    transcript: &mut Transcript,
) {
    let indent = row.bytes().take(config.indent).take_while(|&byte| byte == b' ').count();
    router.route_line(Line::new(row[indent..].trim_end(), "\n"), transcript);
}

impl TuiReader {
    pub fn new(profile: Arc<Profile>, config: Arc<ScreenConfig>) -> Self {
        Self {
            emulator: Emulator::with_grid(profile.column_count, profile.row_count),
            router: LineRouter::new(profile.clone()),
            is_paste_enabled: false,
            reply_extractor: ReplyExtractor::default(),
            stability: ScreenStability::default(),
            is_frame_complete: false,
            state_at_request: TuiState::Unknown,
            widget: None,
            is_silent_since_input: false,
            pending_row_count: None,
            profile,
            config,
        }
    }

    pub fn read(
        &mut self,
        bytes: &[u8],
        mut on_event: impl FnMut(&EmulatorEvent),
        transcript: &mut Transcript,
    ) {
        let config = &*self.config;
        self.is_silent_since_input = false;
        self.emulator.feed(bytes, |event| {
            on_event(&event);
            match event {
                EmulatorEvent::Line(line)
                    if self.reply_extractor.handle_scrolled_row(config, line.text) =>
                {
                    route_row(config, line.text, &mut self.router, transcript)
                }
                EmulatorEvent::ScrollbackCleared => self.reply_extractor.reset_scrollback(),
                EmulatorEvent::BracketedPaste { is_enabled, .. } => {
                    self.is_paste_enabled = is_enabled
                }
                _ => {}
            }
        });
    }

    pub fn detect_screen_change(&self, idle_time: Duration) -> ScreenChange {
        match TuiLayout::from_screen(&self.profile, &self.emulator.get_screen_text()).state {
            state
                if state == self.state_at_request
                    && self
                        .widget
                        .as_ref()
                        .is_none_or(|widget| widget.is_unchanged(&self.emulator)) =>
            {
                ScreenChange::Unchanged
            }
            // Half a frame matches no pattern.
            TuiState::Unknown if idle_time < SCREEN_STABLE_THRESHOLD => ScreenChange::Redrawing,
            _ => ScreenChange::Changed,
        }
    }

    /// Updates the stability from the screen, and routes the rows that have settled.
    pub fn handle_sample(
        &mut self,
        now: Duration,
        readiness: InputReadiness,
        has_more_keys: bool,
        transcript: &mut Transcript,
    ) {
        self.is_frame_complete = false;
        if readiness.is_busy() {
            self.stability.reset(now);
            return;
        }
        let config = &*self.config;
        let (screen, height) = (self.emulator.get_screen_text(), self.emulator.row_count());
        let layout = TuiLayout::from_screen(&self.profile, &screen);
        let VisibleRows { rows, is_truncated } =
            self.reply_extractor.extract_rows(config, &screen, &layout);
        let has_dialog = matches!(layout.state, TuiState::Dialog(_));
        // After the screen has been made taller, the tool has redrawn it once the text reaches the
        // new rows.
        let is_redrawn = height == self.profile.row_count
            || screen.row_index_at(screen.text.len()) > usize::from(height / 2);
        let busy_timeout =
            if is_redrawn { BUSY_THREAD_TIMEOUT } else { BUSY_THREAD_TIMEOUT_AFTER_RESIZE };
        let is_working =
            readiness.read_state == ReadState::PartlyRunning && readiness.idle_time < busy_timeout;
        self.stability.record_frame(
            now,
            &layout.state,
            compute_hash(&rows),
            is_working && !has_dialog,
        );
        if has_more_keys && !has_dialog {
            return self.stability.record_screen_change(now, compute_hash(&screen.text));
        }
        self.stability.clear_processed_keys(now, config.busy.is_some() && !rows.is_empty());
        if screen.is_alternate_screen() {
            let max_height = if is_truncated {
                MAX_SCREEN_ROWS
            } else if layout.may_have_clipped_dialog(height) {
                MAX_DIALOG_SCREEN_ROWS
            } else {
                height
            };
            if is_redrawn && height < max_height {
                return self.resize(now, height.saturating_mul(4).min(max_height));
            } else if !is_redrawn && self.stability.stable_time(now) < LONG_IDLE_THRESHOLD {
                return;
            }
        }
        self.is_frame_complete = true;
        if !is_truncated && (!is_working || readiness.idle_time >= TUI_SETTLE_DELAY) {
            for row in self.reply_extractor.take_settled_rows(config, &rows, false) {
                route_row(config, row, &mut self.router, transcript);
            }
        }
    }

    pub fn create_view<'a>(
        &'a self,
        now: Duration,
        expected_input: ExpectedInput<'a>,
        supports_elicitation: bool,
    ) -> ScreenView<'a> {
        if !self.is_frame_complete {
            return ScreenView::Changing;
        }
        let line = CursorLineView {
            is_paste_enabled: self.is_paste_enabled,
            output_since_input: if self.is_silent_since_input {
                OutputSinceInput::Nothing
            } else {
                OutputSinceInput::Lines
            },
            supports_elicitation,
            ..CursorLineView::new(&self.emulator, expected_input)
        };
        ScreenView::Tui {
            state: &self.stability.state,
            stable_time: self.stability.stable_time(now),
            is_key_pending: self.stability.has_pending_keys(),
            line,
        }
    }

    /// Returns the input request and, for a question that the profile has no pattern for, the
    /// number of its first row.
    fn create_request(
        &self,
        classification: Classification,
        sample: TerminalSample,
        transcript: &mut Transcript,
    ) -> (InputRequest, Option<usize>) {
        let line_input_mode = InputMode::from_sample(sample, self.is_paste_enabled);
        let mut request = InputRequest::new(
            InputKind::Message { is_certain: true },
            String::new(),
            sample,
            InputMode::Tui { is_paste_enabled: self.is_paste_enabled },
        );
        match (classification, &self.stability.state) {
            (Classification::DetectedQuestion(question), _) => {
                let (top_row, widget) = match question.layout {
                    QuestionLayout::Line => (self.emulator.cursor_row_number(), None),
                    QuestionLayout::List { top_row } => (top_row, None),
                    QuestionLayout::Widget(widget) => (widget.top_row, Some(widget)),
                };
                return (
                    InputRequest {
                        kind: question.kind,
                        line: question.text,
                        widget,
                        input_mode: line_input_mode,
                        ..request
                    },
                    Some(top_row),
                );
            }
            (Classification::UnknownDrawing, _) => {
                request.kind = InputKind::Keys;
                request.screen_text = self.emulator.get_last_lines(EXCERPT_LINE_COUNT);
            }
            (_, TuiState::Dialog(question)) => {
                if let Some(index) = question.rule_index {
                    transcript.trace_with(|| TraceEvent::QuestionMatched(index));
                }
                let (input_kind, title) =
                    InputKind::from_confirmation(question.clone(), &self.profile);
                if matches!(input_kind, InputKind::Text) {
                    request.widget = Some(Widget { top_row: 0, title: String::new(), menu: None });
                    request.input_mode = line_input_mode;
                }
                request.kind = input_kind;
                request.line = title.unwrap_or_default();
            }
            _ => {}
        }
        (request, None)
    }

    /// Creates the input request for the tool's input box or question, and routes the rest of the
    /// reply.
    pub fn begin_input_request(
        &mut self,
        now: Duration,
        classification: Classification,
        sample: TerminalSample,
        transcript: &mut Transcript,
    ) -> InputRequest {
        let (mut request, top_row) = self.create_request(classification, sample, transcript);
        self.state_at_request = self.stability.state.clone();
        self.widget =
            top_row.map(|top_row| WidgetSnapshot::new(&self.emulator, top_row, String::new()));
        if let Some(widget) = &self.widget {
            request.screen_text = widget.format_rows();
        }
        let is_turn_over = matches!(request.kind, InputKind::Message { .. });
        let (config, screen) = (&*self.config, self.emulator.get_screen_text());
        let mut layout = TuiLayout::from_screen(&self.profile, &screen);
        layout.dialog_rows = top_row.map(|top_row| top_row..usize::MAX).or(layout.dialog_rows);
        let VisibleRows { rows, is_truncated } =
            self.reply_extractor.extract_rows(config, &screen, &layout);
        if is_truncated && is_turn_over {
            let text = "The reply did not fit on the screen, so its beginning may be missing.";
            transcript.push_notice(Severity::Warning, text.into());
        }
        if is_turn_over || !is_truncated {
            for row in self.reply_extractor.take_settled_rows(config, &rows, is_turn_over) {
                route_row(config, row, &mut self.router, transcript);
            }
        }
        let preceding_output = self.router.take_preceding_output(transcript).context;
        self.router.end_region();
        if is_turn_over {
            self.reply_extractor.end_turn();
            self.resize(now, self.profile.row_count);
        }
        InputRequest { preceding_output, ..request }
    }

    fn resize(&mut self, now: Duration, row_count: u16) {
        if self.emulator.row_count() != row_count {
            self.emulator.resize(row_count);
            self.pending_row_count = Some(row_count);
            self.stability.reset(now);
        }
    }

    pub fn shows_dialog(&self) -> bool {
        matches!(self.stability.state, TuiState::Dialog(_))
    }

    /// Whether the next keys can be written.
    pub fn is_ready_for_keys(&self, now: Duration) -> bool {
        let key_delay = Duration::from_millis(self.config.pause_ms);
        self.stability.is_next_key_due(now)
            && self.stability.stable_time(now) >= key_delay.max(TUI_SETTLE_DELAY)
            && !self.shows_dialog()
    }

    /// The interrupt key is written only while the TUI is busy. At any other time it has another
    /// function.
    pub fn accepts_interrupt(&self) -> bool {
        self.stability.state == TuiState::Busy
    }

    /// Records that the first `step_count` steps of a key sequence have been written.
    pub fn record_keys(
        &mut self,
        now: Duration,
        sequence_kind: KeySequenceKind,
        step_count: usize,
    ) {
        let begins_message = step_count == 1 && sequence_kind == KeySequenceKind::Message;
        self.is_silent_since_input = true;
        if let Some(widget) = &self.widget
            && sequence_kind != KeySequenceKind::Navigate
        {
            self.emulator.suppress_rows_from(widget.top_row);
        }
        let screen = self.emulator.get_screen_text();
        if begins_message {
            let layout = TuiLayout::from_screen(&self.profile, &screen);
            self.reply_extractor.begin_turn(&self.config, &screen, &layout);
        }
        self.stability.record_keys(now, compute_hash(screen.text));
        if begins_message {
            self.emulator.mark_cursor_row();
        }
    }
}
