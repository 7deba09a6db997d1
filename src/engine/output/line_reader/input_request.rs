//! Creates the input request of a tool that prints lines. The classification decides which part of
//! the screen is output, and which is a prompt or a question.
//!
//! Each `consume_*` method handles the screen for one kind of request.

use super::LineReader;
use crate::engine::detect::confirmation::Confirmation;
use crate::engine::detect::input_request::{InputKind, InputRequest};
use crate::engine::detect::key_sequence::InputMode;
use crate::engine::detect::pager::Pager;
use crate::engine::detect::prompt_history::PromptHistory;
use crate::engine::detect::{Classification, DetectedQuestion, QuestionLayout};
use crate::engine::output::EXCERPT_LINE_COUNT;
use crate::engine::output::echo_filter::LineSink;
use crate::engine::output::line_router::PrecedingOutput;
use crate::engine::output::observation::{Observation, ObservedPrompt};
use crate::engine::output::widget_filter::WidgetSnapshot;
use crate::engine::trace::TraceEvent;
use crate::engine::transcript::Transcript;
use crate::types::TerminalSample;

impl LineReader {
    pub fn begin_input_request(
        &mut self,
        classification: Classification,
        sample: TerminalSample,
        prompt_history: &PromptHistory,
        transcript: &mut Transcript,
    ) -> (InputRequest, Option<Observation>) {
        let mut observation = None;
        let line = self.input_line().to_owned();
        let mut request = InputRequest::new(
            InputKind::Unknown,
            line.clone(),
            sample,
            InputMode::from_sample(sample, self.echo_filter.is_paste_enabled),
        );
        let mut profile_question = None;
        self.widget = None;
        self.row_below_paste = None;
        match classification {
            Classification::Pager(pager) => {
                // A pager that reads single keys erases its own line later, so only the rows above
                // it are consumed.
                match pager {
                    Pager::Line => self.split_input_line(0, true, transcript),
                    _ => self.flush_output_before(self.emulator.cursor_row_number(), transcript),
                }
                return (InputRequest { kind: InputKind::NextPage(pager), ..request }, None);
            }
            Classification::UnknownDrawing | Classification::FullScreen => {
                let screen_text = self.consume_drawing(transcript);
                transcript.flush_question_context("");
                return (InputRequest { kind: InputKind::Keys, screen_text, ..request }, None);
            }
            Classification::Prompt { start, is_certain } => {
                let prompt = self.consume_prompt(start, is_certain, prompt_history, transcript);
                observation = Some(Observation::Prompt(prompt));
                request.kind = InputKind::Message { is_certain };
            }
            Classification::ProfileQuestion { index, start } => {
                self.split_input_line(start, true, transcript);
                profile_question = Some((index, start));
            }
            Classification::ContinuationPrompt => {
                self.split_input_line(0, false, transcript);
                request.kind = InputKind::NextLine;
            }
            Classification::DetectedQuestion(question) => {
                observation = self.consume_question(*question, &mut request, transcript)
            }
            _ => {
                self.split_input_line(line.len(), false, transcript);
                request.kind = InputKind::Message { is_certain: true };
            }
        }
        if matches!(request.kind, InputKind::Message { .. }) {
            transcript.flush_startup_output();
        } else if transcript.is_collecting_startup_output() {
            transcript.flush_question_context(&line);
            self.emulator.mark_cursor_row();
        }
        let PrecedingOutput { subject, context: mut preceding_output } =
            self.router.take_preceding_output(transcript);
        if let Some(preceding_output) = &mut preceding_output {
            preceding_output.truncate(preceding_output.trim_suffix(&line).len());
        }
        if let Some((index, start)) = profile_question {
            self.apply_profile_question(index, &line[start..], &subject, &mut request, transcript);
        }
        if matches!(request.kind, InputKind::Message { .. } | InputKind::Permission(_)) {
            self.router.end_region();
        }
        (InputRequest { preceding_output, ..request }, observation)
    }

    fn consume_prompt(
        &mut self,
        start: usize,
        is_certain: bool,
        prompt_history: &PromptHistory,
        transcript: &mut Transcript,
    ) -> ObservedPrompt {
        let line = self.input_line().to_owned();
        let (prompt, drawing_start) = (&line[start..], self.echo_filter.find_drawing_start(&line));
        let is_first_drawn_prompt = prompt_history.first_prompt_sample.is_none()
            && !line.is_empty()
            && drawing_start == Some(line.len());
        let is_announced = drawing_start == Some(start)
            || is_first_drawn_prompt && self.emulator.expect_drawing_before_paste();
        let upper_row_count =
            if is_first_drawn_prompt { self.emulator.count_rows_since_erase() } else { 0 };
        if drawing_start.is_some() {
            self.commit_rows_before(usize::MAX, transcript);
        }
        let lines_above = self.echo_filter.lines_above_prompt(&line).map(str::to_owned).collect();
        // If it is a question after all, the user has to see its text.
        if !is_certain && prompt_history.has_new_sentence(prompt) {
            self.split_input_line(line.len(), false, transcript);
        } else {
            self.split_input_line(start, true, transcript);
        }
        transcript.discard_startup_lines(upper_row_count);
        self.emulator.reset_screen_modes();
        ObservedPrompt {
            text: prompt.to_owned(),
            is_announced,
            is_paste_enabled: self.echo_filter.is_paste_enabled,
            lines_above,
            earlier_variables: std::mem::take(&mut self.router.captures_mut().variables),
        }
    }

    fn consume_question(
        &mut self,
        question: DetectedQuestion,
        request: &mut InputRequest,
        transcript: &mut Transcript,
    ) -> Option<Observation> {
        let mut observation = None;
        match question.layout {
            QuestionLayout::Line => self.split_input_line(request.line.len(), false, transcript),
            QuestionLayout::List { top_row } => {
                if let InputKind::Choice(choices) = &question.kind {
                    observation = Some(Observation::OptionList {
                        line: request.line.clone(),
                        choices: choices.clone(),
                    });
                }
                self.emulator.suppress_rows_from(top_row);
                self.split_input_line(0, false, transcript);
            }
            QuestionLayout::Widget(widget) => {
                let top_row = widget.top_row;
                request.screen_text =
                    self.consume_widget(top_row, widget.title.clone(), transcript);
                request.widget = Some(widget);
            }
        };
        request.kind = question.kind;
        request.line = question.text;
        observation
    }

    fn apply_profile_question(
        &self,
        index: usize,
        question_line: &str,
        subject: &str,
        request: &mut InputRequest,
        transcript: &mut Transcript,
    ) {
        let profile = &self.profile;
        transcript.trace_with(|| TraceEvent::QuestionMatched(index));
        if profile.questions[index].uses_subject() {
            transcript.retract_subject();
        }
        let Some(question) = Confirmation::from_profile(profile, index, question_line, subject)
        else {
            return;
        };
        let (mut input_kind, title) = InputKind::from_confirmation(question, profile);
        if let InputKind::Permission(question) = &mut input_kind
            && profile.questions[index].shows_notice
            && let Some(notice) = transcript.retract_notice()
        {
            question.text = notice.trim().to_owned();
        }
        request.kind = input_kind;
        if let Some(title) = title {
            request.line = title;
        }
    }

    pub fn flush_complete_rows(&mut self, transcript: &mut Transcript) {
        let end = self.widget.as_ref().map_or(usize::MAX, |widget| widget.top_row);
        self.commit_rows_before(end, transcript);
    }

    fn commit_rows_before(&mut self, row: usize, transcript: &mut Transcript) {
        let sink = &mut LineSink { router: &mut self.router, transcript };
        self.emulator.commit_rows_before(row, |event| self.echo_filter.handle_event(event, sink));
    }

    /// Consumes all rows above `row` as output, including those buffered as a line editor's
    /// drawing.
    fn flush_output_before(&mut self, row: usize, transcript: &mut Transcript) {
        self.commit_rows_before(row, transcript);
        self.echo_filter.flush(&mut LineSink { router: &mut self.router, transcript });
    }

    /// Consumes the rows above `top_row`, takes a snapshot of the others, and returns its text.
    fn consume_widget(
        &mut self,
        top_row: usize,
        title: String,
        transcript: &mut Transcript,
    ) -> String {
        if self.emulator.is_alternate_screen() {
            self.echo_filter.suppress_alternate_screen()
        } else {
            self.flush_output_before(top_row, transcript)
        }
        self.router.route_text_before_prompt("", transcript);
        self.echo_filter.mark_prompt_handled("");
        self.widget.insert(WidgetSnapshot::new(&self.emulator, top_row, title)).format_rows()
    }

    /// Like [`Self::consume_widget`], for a full screen or a drawing that is no known kind of
    /// question.
    fn consume_drawing(&mut self, transcript: &mut Transcript) -> String {
        if self.emulator.is_alternate_screen() {
            // The request stays valid while the cursor line is unchanged, even if other rows
            // change.
            self.echo_filter.mark_prompt_handled(self.emulator.cursor_line());
            self.echo_filter.suppress_alternate_screen();
            return WidgetSnapshot::new(&self.emulator, 0, String::new()).format_rows();
        }
        let top_row = self
            .first_row
            .max(self.emulator.cursor_row_number().saturating_sub(EXCERPT_LINE_COUNT));
        let screen_text = self.consume_widget(
            top_row.min(self.emulator.cursor_row_number()),
            String::new(),
            transcript,
        );
        self.emulator.suppress_rows_from(top_row);
        screen_text
    }
}
