//! A key sequence that is being written, and the decision whether its next step may follow.
//!
//! For example, the answer `y` has two steps: the letter and Enter. If the tool acts on the letter
//! alone and asks another question, the Enter must never be written.

use std::time::Duration;

use super::encode::get_inserted_text;
use super::sample_context::SampleContext;
use super::typed_field::{FieldContent, TypedField};
use crate::emulator::Emulator;
use crate::engine::detect::idle_threshold::IdleThreshold;
use crate::engine::detect::input_readiness::{InputReadiness, has_same_group_and_modes};
use crate::engine::detect::input_request::{InputKind, InputRequest, ScreenChange};
use crate::engine::detect::key_sequence::{InputMode, KeySequence, KeySequenceKind};
use crate::engine::detect::line_features::LineFeatures;
use crate::engine::output::{KeyPacing, OutputReader};
use crate::engine::timeouts::{
    ECHO_SETTLE_DELAY, KEY_RESPONSE_TIMEOUT, LONG_IDLE_THRESHOLD, SCREEN_STABLE_THRESHOLD,
    UNREAD_ANSWER_TIMEOUT, UNREAD_INPUT_POLL_INTERVAL, UNREAD_MESSAGE_TIMEOUT,
};
use crate::types::TerminalSample;

const BACKSPACE: &str = "\x7f";
/// A field that scrolls needs one round of backspaces for each field width of its default.
const MAX_ERASE_ROUND_COUNT: usize = 8;
/// A longer step is never retracted. It may reach the terminal in chunks, so the tool may have read
/// a part of it.
const MAX_RETRACTABLE_BYTES: usize = 1000;
/// On a loaded machine, time can pass in which neither acp-wrap nor the tool is scheduled. So a
/// step is retracted only after this many samples have also shown it as unread.
const MIN_UNREAD_SAMPLE_COUNT: u32 = 3;

/// A sequence, from its first key until the tool has read its last.
pub struct PendingKeySequence {
    sequence: KeySequence,
    /// The terminal state at the start of the input request.
    request_sample: TerminalSample,
    input_mode: InputMode,
    was_alternate_screen: bool,
    field: TypedField,
    default_text: DefaultText,
    /// The index of the first step whose text remains in the field.
    first_text_step_index: usize,
    /// The text before the caret when the last step was written.
    text_before_step: String,
    written_step_count: usize,
    last_write_time: Duration,
    last_sample_time: Duration,
    /// How many consecutive samples have shown the last step as unread.
    unread_sample_count: u32,
    /// The last step was retracted, and no longer counts as written.
    is_retracted: bool,
}

/// A field can start with a default answer, which looks like part of the question. Only erasing
/// distinguishes them. That is safe in a recognised text field, and anywhere else once the first
/// key has been echoed: the program then edits a line, and does not treat a backspace as its
/// answer.
#[derive(Clone, Copy, PartialEq)]
enum DefaultText {
    Absent,
    Possible,
    Erasing { round_count: usize },
}

/// Whether to write the next step.
pub enum WriteDecision {
    Write,
    Wait,
    Abort,
    /// The question is still pending, but Enter would not submit exactly the answer.
    Mismatch,
}

impl PendingKeySequence {
    pub fn new(
        sequence: KeySequence,
        request: &InputRequest,
        now: Duration,
        emulator: &Emulator,
    ) -> Self {
        let accepts_free_text =
            sequence.kind == KeySequenceKind::Text && !matches!(request.kind, InputKind::Choice(_));
        let widget_top_row = request.widget.as_ref().map(|widget| widget.top_row);
        let field = TypedField::new(emulator, widget_top_row, accepts_free_text);
        let is_answer = matches!(
            sequence.kind,
            KeySequenceKind::Text | KeySequenceKind::Allow(_) | KeySequenceKind::Reject
        );
        let has_line_editor = matches!(
            request.input_mode,
            InputMode::Paste | InputMode::Raw { is_echo_enabled: false }
        );
        let is_yes_no = matches!(request.kind, InputKind::Permission(_));
        let may_have_default =
            is_answer && has_line_editor && field.may_contain_default(emulator, is_yes_no);
        let is_text_field = request.widget.is_some() && matches!(request.kind, InputKind::Text);
        let has_enter_step = sequence.steps.len() > 1;
        let mut pending = Self {
            sequence,
            request_sample: request.sample,
            input_mode: request.input_mode,
            was_alternate_screen: emulator.is_alternate_screen(),
            field,
            default_text: if may_have_default {
                DefaultText::Possible
            } else {
                DefaultText::Absent
            },
            first_text_step_index: 0,
            text_before_step: String::new(),
            written_step_count: 0,
            last_write_time: now,
            last_sample_time: now,
            unread_sample_count: 0,
            is_retracted: false,
        };
        if may_have_default && is_text_field && has_enter_step {
            pending.erase_field(0, emulator);
        }
        pending
    }

    pub fn sequence(&self) -> &KeySequence {
        &self.sequence
    }

    pub fn written_step_count(&self) -> usize {
        self.written_step_count
    }

    pub fn last_write_time(&self) -> Duration {
        self.last_write_time
    }

    pub fn is_retracted(&self) -> bool {
        self.is_retracted
    }

    pub fn has_more_steps(&self) -> bool {
        self.written_step_count < self.sequence.steps.len()
    }

    pub fn is_awaiting_echo(&self) -> bool {
        !self.is_for_tui_input_box() && self.has_more_steps()
    }

    fn is_for_tui_input_box(&self) -> bool {
        matches!(self.input_mode, InputMode::Tui { .. })
    }

    fn is_message(&self) -> bool {
        self.sequence.kind == KeySequenceKind::Message
    }

    /// Returns the keys of the next step, and records them as written at `now`.
    pub fn take_step(&mut self, now: Duration, emulator: &Emulator) -> String {
        self.written_step_count += 1;
        self.last_write_time = now;
        self.unread_sample_count = 0;
        self.is_retracted = false;
        if self.has_more_steps() {
            self.field.get_text_before_caret(emulator).clone_into(&mut self.text_before_step);
        }
        self.sequence.steps[self.written_step_count - 1].clone()
    }

    /// Returns the part of the text that has been written.
    fn get_written_text(&self) -> String {
        let first_index = self.first_text_step_index.min(self.written_step_count);
        get_inserted_text(&self.sequence.steps[first_index..self.written_step_count].concat())
    }

    /// Returns the byte length of the last written step, unless it has been retracted.
    fn get_last_step_length(&self) -> Option<usize> {
        let written_steps = &self.sequence.steps[..self.written_step_count];
        if self.is_retracted { None } else { written_steps.last().map(String::len) }
    }

    /// Whether the remaining steps contain more than an Enter that the tool did not need.
    pub fn has_undelivered_text(&self, emulator: &Emulator) -> bool {
        match self.sequence.kind {
            _ if self.written_step_count == 0 => true,
            KeySequenceKind::Message | KeySequenceKind::Keys => true,
            KeySequenceKind::Text => {
                // A tool may complete the answer from its first key.
                let text = self.sequence.text.trim_end();
                let field_row = emulator.rows_from(self.field.row_number).next();
                let is_visible = field_row.is_some_and(|row| row.text.trim_end().ends_with(text));
                !is_visible && self.get_written_text().len() < text.len()
            }
            KeySequenceKind::Allow(_) | KeySequenceKind::Reject | KeySequenceKind::Navigate => {
                false
            }
        }
    }

    /// Returns the sequence. For a text answer, `text` is only the part that was not written.
    pub fn into_remainder(mut self) -> KeySequence {
        if self.sequence.kind == KeySequenceKind::Text {
            let written_text = self.get_written_text();
            self.sequence.text = self.sequence.text.trim_prefix(&written_text).to_owned();
        }
        self.sequence
    }

    fn get_retractable_length(&self) -> Option<usize> {
        self.get_last_step_length().filter(|&length| length <= MAX_RETRACTABLE_BYTES)
    }

    /// Counts the consecutive samples that show the last step as unread.
    pub fn record_sample(&mut self, SampleContext { now, sample, .. }: SampleContext) {
        self.last_sample_time = now;
        let Some(step_length) = self.get_retractable_length() else { return };
        let is_unread = sample.unread_byte_count == step_length;
        // In canonical mode, a program that has read only the start of a line does not need the
        // rest. In raw mode, it may just be slow.
        let has_unread_remainder =
            sample.unread_byte_count > 0 && sample.is_canonical && !self.is_message();
        self.unread_sample_count =
            if is_unread || has_unread_remainder { self.unread_sample_count + 1 } else { 0 };
    }

    /// Whether the last step has been unread for too long.
    pub fn should_retract(&self, now: Duration) -> bool {
        let timeout =
            if self.is_message() { UNREAD_MESSAGE_TIMEOUT } else { UNREAD_ANSWER_TIMEOUT };
        self.get_retractable_length().is_some()
            && self.unread_sample_count >= MIN_UNREAD_SAMPLE_COUNT
            && now >= self.last_write_time + timeout
    }

    /// If `byte_count` is the length of the whole last step, that step counts as not written.
    pub fn record_retraction(&mut self, byte_count: usize) {
        if self.get_last_step_length() == Some(byte_count) {
            self.written_step_count -= 1;
            self.is_retracted = true;
        }
    }

    /// Returns the time of the next sample that checks whether an answer has been read.
    pub fn get_next_sample_time(&self) -> Option<Duration> {
        let poll_duration = if self.unread_sample_count > 0 {
            SCREEN_STABLE_THRESHOLD
        } else {
            UNREAD_ANSWER_TIMEOUT
        };
        let needs_sample = !self.is_message()
            && !self.is_retracted
            && self.last_sample_time < self.last_write_time + poll_duration;
        needs_sample.then_some(self.last_sample_time + UNREAD_INPUT_POLL_INTERVAL)
    }

    pub fn decide_next_step(
        &mut self,
        context: SampleContext,
        reader: &OutputReader,
    ) -> WriteDecision {
        let (now, sample, readiness) = (context.now, context.sample, context.readiness);
        if sample.is_stale || sample.unread_byte_count > 0 {
            return WriteDecision::Wait;
        }
        if !has_same_group_and_modes(self.request_sample, sample) {
            // Some text fields switch to raw mode for each key, and back while they redraw.
            let may_be_between_keys = self.sequence.kind == KeySequenceKind::Text
                && self.written_step_count > 0
                && sample.foreground_group == self.request_sample.foreground_group
                && !readiness.accepts_input()
                && readiness.idle_time < ECHO_SETTLE_DELAY
                && now < self.last_write_time + SCREEN_STABLE_THRESHOLD;
            return if may_be_between_keys { WriteDecision::Wait } else { WriteDecision::Abort };
        }
        let decision = if self.written_step_count == 0 {
            match reader.detect_screen_change(readiness.idle_time) {
                ScreenChange::Unchanged => WriteDecision::Write,
                ScreenChange::Redrawing => WriteDecision::Wait,
                ScreenChange::Changed => WriteDecision::Abort,
            }
        } else if self.sequence.kind == KeySequenceKind::Keys {
            self.decide_after_user_key(now, readiness, reader.emulator())
        } else {
            match reader.key_pacing(now) {
                KeyPacing::ByEcho { is_paste_enabled: false }
                    if self.input_mode == InputMode::Paste =>
                {
                    WriteDecision::Abort
                }
                KeyPacing::ByEcho { .. } => self.decide_from_echo(readiness, reader.emulator()),
                _ if !self.is_for_tui_input_box() => {
                    self.decide_from_echo(readiness, reader.emulator())
                }
                KeyPacing::ScreenDialog => WriteDecision::Abort,
                KeyPacing::ScreenReady => WriteDecision::Write,
                KeyPacing::ScreenPending => WriteDecision::Wait,
            }
        };
        // A retracted step is written again only when the tool is certain to read it. For most
        // programs, the operating system must report that. A TUI or a line editor with bracketed
        // paste shows that it accepts input, so a stable screen is sufficient.
        let shows_readiness = matches!(self.input_mode, InputMode::Paste | InputMode::Tui { .. });
        let will_read = readiness.accepts_input()
            || shows_readiness && readiness.is_idle(IdleThreshold::READ_OR_STABLE_SCREEN);
        match decision {
            WriteDecision::Write if self.is_retracted && !will_read => WriteDecision::Wait,
            decision => decision,
        }
    }

    /// For a `keys:` message. The remaining keys are dropped if a key has produced a new screen or
    /// a new yes/no question, since the user has not seen it.
    fn decide_after_user_key(
        &self,
        now: Duration,
        readiness: InputReadiness,
        emulator: &Emulator,
    ) -> WriteDecision {
        let line = emulator.cursor().text_before;
        let is_new_question = LineFeatures::new(line).has_yes_no_hint()
            && (emulator.cursor_row_number() != self.field.row_number
                || line.trim_end() != self.field.question);
        let is_settled = readiness.idle_time >= ECHO_SETTLE_DELAY
            || now >= self.last_write_time + SCREEN_STABLE_THRESHOLD;
        if emulator.is_alternate_screen() != self.was_alternate_screen || is_new_question {
            WriteDecision::Abort
        } else if readiness.is_busy() && !self.was_alternate_screen {
            if now >= self.last_write_time + KEY_RESPONSE_TIMEOUT {
                WriteDecision::Abort
            } else {
                WriteDecision::Wait
            }
        } else if is_settled {
            WriteDecision::Write
        } else {
            WriteDecision::Wait
        }
    }

    /// The next step is written only if the screen shows the same question, with the written text
    /// before the caret. That the tool still accepts input proves nothing: it may buffer the key
    /// for its next question.
    fn decide_from_echo(
        &mut self,
        readiness: InputReadiness,
        emulator: &Emulator,
    ) -> WriteDecision {
        let is_idle = readiness.is_idle(IdleThreshold::ECHO_SETTLED);
        let content = self.field.compare_content(emulator, &self.get_written_text());
        if !readiness.is_busy() && content == FieldContent::OtherRow {
            return WriteDecision::Abort;
        }
        if !readiness.accepts_input() && !is_idle {
            return WriteDecision::Wait;
        }
        let is_unchanged = self.field.get_text_before_caret(emulator) == self.text_before_step;
        if self.is_retracted && is_unchanged {
            return WriteDecision::Write;
        }
        let echoes_immediately =
            readiness.is_blocked_in_read() || self.input_mode == InputMode::Paste;
        if let DefaultText::Erasing { round_count } = self.default_text {
            let is_empty = self.field.is_visibly_empty(emulator);
            return if is_idle || is_empty && echoes_immediately {
                self.continue_erasing(round_count, is_unchanged, emulator)
            } else {
                WriteDecision::Wait
            };
        }
        let is_submit_next = self.written_step_count + 1 == self.sequence.steps.len();
        let has_list = is_submit_next && self.field.has_dynamic_rows(emulator);
        let is_settled =
            is_idle || content == FieldContent::Exact && !has_list && echoes_immediately;
        match content {
            FieldContent::Exact | FieldContent::Restated if !is_settled => WriteDecision::Wait,
            FieldContent::Exact if self.default_text == DefaultText::Possible => {
                self.erase_field(0, emulator)
            }
            FieldContent::Exact | FieldContent::Restated => {
                self.default_text = DefaultText::Absent;
                let is_mismatch =
                    is_submit_next && !self.field.would_submit(emulator, &self.sequence.text);
                if is_mismatch { WriteDecision::Mismatch } else { WriteDecision::Write }
            }
            _ if is_unchanged || content == FieldContent::Incomplete => {
                let timeout = if readiness.is_blocked_in_read() {
                    SCREEN_STABLE_THRESHOLD
                } else {
                    LONG_IDLE_THRESHOLD
                };
                if readiness.idle_time >= timeout {
                    WriteDecision::Abort
                } else {
                    WriteDecision::Wait
                }
            }
            FieldContent::Different if is_idle => WriteDecision::Mismatch,
            FieldContent::Different => WriteDecision::Wait,
            _ => WriteDecision::Abort,
        }
    }

    /// Inserts a step with a backspace for each character before the caret, and one more, which
    /// reaches the previous line of a multi-line default.
    fn erase_field(&mut self, round_count: usize, emulator: &Emulator) -> WriteDecision {
        let character_count = self.field.get_text_before_caret(emulator).chars().count();
        self.sequence.steps.insert(self.written_step_count, BACKSPACE.repeat(character_count + 1));
        self.first_text_step_index = self.written_step_count + 1;
        self.default_text = DefaultText::Erasing { round_count: round_count + 1 };
        WriteDecision::Write
    }

    /// The field is empty if it appears so, or once backspaces have no further effect. The answer
    /// is then written from its start.
    fn continue_erasing(
        &mut self,
        round_count: usize,
        is_unchanged: bool,
        emulator: &Emulator,
    ) -> WriteDecision {
        let first_key =
            Some(self.sequence.steps[0].clone()).filter(|step| !step.starts_with(BACKSPACE));
        let is_visible = |key: &String| !get_inserted_text(key).trim().is_empty();
        let ignores_backspace =
            is_unchanged && round_count == 1 && first_key.as_ref().is_some_and(is_visible);
        if ignores_backspace || round_count > MAX_ERASE_ROUND_COUNT {
            return WriteDecision::Mismatch;
        }
        if !is_unchanged && !self.field.is_visibly_empty(emulator) {
            return self.erase_field(round_count, emulator);
        }
        self.field.question = self.field.get_text_before_caret(emulator).to_owned();
        self.sequence.steps.splice(self.written_step_count..self.written_step_count, first_key);
        self.default_text = DefaultText::Absent;
        WriteDecision::Write
    }
}
