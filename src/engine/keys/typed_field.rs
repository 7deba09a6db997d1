//! Reads back the line at which an answer is being typed, to verify what Enter would submit.

use crate::emulator::{Caret, Emulator, StyledRow};
use crate::engine::detect::widgets::fuzzy_finder;
use crate::engine::detect::widgets::row_prefix::{extract_label, has_alphanumeric, is_border_char};

/// How many rows above the field are searched for a fuzzy finder's list.
const MAX_LIST_ROWS: usize = 24;
const QUESTION_ENDINGS: [char; 10] = [':', '：', '?', '？', '>', '›', '‣', '»', '$', '#'];

pub struct TypedField {
    /// The first row of the widget, which may draw its own caret.
    widget_top_row: Option<usize>,
    /// The number of the caret's row when typing began.
    pub row_number: usize,
    /// The text before the caret while the field is empty.
    pub question: String,
    /// The rows above the field when typing began.
    rows_above: Vec<String>,
    /// The field accepts free text, and had several text rows below it when typing began. A
    /// completion menu, whose items Enter does not submit, appears only later.
    may_filter_list: bool,
}

/// How the field compares with what has been typed.
#[derive(Clone, Copy, PartialEq)]
pub enum FieldContent {
    Exact,
    /// The program has shortened its question or completed a yes or no: `Go? Yes` for `Go? (Y/n)`.
    Restated,
    /// The field shows only a prefix of the typed text.
    Incomplete,
    /// The question is unchanged, but other text follows it.
    Different,
    OtherQuestion,
    OtherRow,
}

impl TypedField {
    pub fn new(
        emulator: &Emulator,
        widget_top_row: Option<usize>,
        accepts_free_text: bool,
    ) -> Self {
        let caret = find_caret(emulator, widget_top_row);
        let rows_below = emulator.rows_from(caret.row.number + 1);
        Self {
            widget_top_row,
            row_number: caret.row.number,
            question: caret.text_before.trim_end().to_owned(),
            rows_above: get_rows_above(emulator, caret.row.number)
                .map(|row| row.text.into())
                .collect(),
            may_filter_list: accepts_free_text
                && rows_below.filter(|row| has_alphanumeric(row.text)).count() > 1,
        }
    }

    pub fn get_text_before_caret<'a>(&self, emulator: &'a Emulator) -> &'a str {
        find_caret(emulator, self.widget_top_row).text_before.trim_end()
    }

    /// Whether text before the caret may be a default answer: it touches the caret, or it follows
    /// the end of a question and is not a faint hint.
    pub fn may_contain_default(&self, emulator: &Emulator, is_yes_no: bool) -> bool {
        let Caret { row, text_before, is_past_text_end } =
            find_caret(emulator, self.widget_top_row);
        let text = text_before.trim_end();
        let Some(last_letter_offset) = text.rfind(char::is_alphanumeric) else { return false };
        if !is_past_text_end && text.len() == text_before.len() {
            return true;
        }
        let prefix = text.trim_prefix("? ").trim_end_matches(QUESTION_ENDINGS).trim_end();
        let follows_ending =
            prefix.split(' ').rev().skip(1).any(|token| token.ends_with(QUESTION_ENDINGS));
        follows_ending && !is_yes_no && !row.style_at(last_letter_offset).is_faint()
    }

    /// Whether the caret follows no text, or directly follows the end of a question: `Name: `.
    pub fn is_visibly_empty(&self, emulator: &Emulator) -> bool {
        let text = self.get_text_before_caret(emulator);
        extract_label(text).is_empty()
            || text.ends_with(QUESTION_ENDINGS) && !self.may_contain_default(emulator, false)
    }

    pub fn compare_content(&self, emulator: &Emulator, typed_text: &str) -> FieldContent {
        let caret = find_caret(emulator, self.widget_top_row);
        if caret.row.number != self.row_number {
            return self.compare_wrapped_content(emulator, caret, typed_text);
        }
        let visible_text = caret.text_before.trim_end();
        if visible_text.strip_suffix(typed_text.trim_end()).map(str::trim_end)
            == Some(&self.question)
        {
            return FieldContent::Exact;
        }
        if visible_text != self.question
            && is_restated_question(&self.question, typed_text, visible_text)
        {
            return FieldContent::Restated;
        }
        match visible_text.strip_prefix(&self.question).map(str::trim_start) {
            Some(text) if typed_text.trim_start().starts_with(text) => FieldContent::Incomplete,
            Some(_) => FieldContent::Different,
            None => FieldContent::OtherQuestion,
        }
    }

    /// A widget can wrap a long answer itself, and then adds indents and borders.
    fn compare_wrapped_content(
        &self,
        emulator: &Emulator,
        caret: Caret,
        typed_text: &str,
    ) -> FieldContent {
        let strip_layout =
            |text: &str| text.replace(|c: char| c.is_whitespace() || is_border_char(c), "");
        let rows =
            emulator.rows_from(self.row_number).take_while(|row| row.number < caret.row.number);
        let visible_text =
            strip_layout(&rows.map(|row| row.text).chain([caret.text_before]).collect::<String>());
        // A caret in a row without text may be that of the next question.
        let is_wrapped = caret.row.number > self.row_number && has_alphanumeric(caret.text_before);
        if is_wrapped && visible_text == strip_layout(&format!("{}{typed_text}", self.question)) {
            FieldContent::Exact
        } else {
            FieldContent::OtherRow
        }
    }

    /// Whether the program draws other rows along with the field. They may be updated later than
    /// the echo.
    pub fn has_dynamic_rows(&self, emulator: &Emulator) -> bool {
        emulator.has_text_below_cursor() || self.has_changed_rows_above(emulator)
    }

    fn has_changed_rows_above(&self, emulator: &Emulator) -> bool {
        !get_rows_above(emulator, self.row_number).map(|row| row.text).eq(&self.rows_above)
    }

    /// Whether Enter would submit only the text before the caret. It would not if the field has
    /// more text after the caret, or filters a list in which another item is selected.
    pub fn would_submit(&self, emulator: &Emulator, answer: &str) -> bool {
        let Caret { row, text_before, .. } = find_caret(emulator, self.widget_top_row);
        // After a wide gap comes a right-hand prompt, and faint text is a suggestion.
        let text_after_caret = row.text[text_before.len()..].split("  ").next().unwrap_or_default();
        let first_letter_offset = text_after_caret.find(char::is_alphanumeric);
        if first_letter_offset
            .is_some_and(|offset| !row.style_at(text_before.len() + offset).is_faint())
        {
            return false;
        }
        let has_list_above = self.has_changed_rows_above(emulator);
        let rows_above = get_rows_above(emulator, self.row_number).filter(|_| has_list_above);
        let rows = rows_above.chain(emulator.rows_from(row.number + 1));
        fuzzy_finder::submits_answer(rows, answer, self.may_filter_list)
    }
}

fn find_caret(emulator: &Emulator, widget_top_row: Option<usize>) -> Caret<'_> {
    widget_top_row
        .and_then(|top| emulator.find_drawn_caret(top))
        .unwrap_or_else(|| emulator.cursor())
}

fn get_rows_above(emulator: &Emulator, row_number: usize) -> impl Iterator<Item = StyledRow<'_>> {
    let rows = emulator.rows_from(row_number.saturating_sub(MAX_LIST_ROWS));
    rows.take_while(move |row| row.number < row_number)
}

/// Whether `visible_text` is a prefix of `question` followed by the answer, like `Go? Yes` for
/// `Go? (Y/n)`.
fn is_restated_question(question: &str, typed_text: &str, visible_text: &str) -> bool {
    let (question, typed_text, visible_text) =
        (question.to_lowercase(), typed_text.to_lowercase(), visible_text.to_lowercase());
    let completions = ["yes", "no"].into_iter().filter(|word| word.starts_with(&typed_text));
    let mut question_prefixes =
        completions.chain([typed_text.as_str()]).filter_map(|word| visible_text.strip_suffix(word));
    question_prefixes
        .any(|prefix| !prefix.trim().is_empty() && question.starts_with(prefix.trim_end()))
}
