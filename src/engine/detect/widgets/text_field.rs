//! Finds a text field that a program redraws after each key, such as `? Project name › demo`.
//!
//! The caret is where typed text would appear: the terminal's cursor, or a block that the program
//! draws while it hides that cursor.

use super::key_help::is_key_help;
use super::menu::find_frame_top;
use super::row_prefix::{RowPrefix, extract_label, has_alphanumeric, is_border_char};
use crate::emulator::{Caret, Emulator, shrink_padding};
use crate::engine::detect::line_features::LineFeatures;
use crate::engine::detect::prompt_shape::has_common_prompt_suffix;

/// The maximum number of rows below a field that are shown with its question, such as a validation
/// error.
const MAX_NOTE_ROWS: usize = 5;

pub struct TextField {
    /// The number of its first row.
    pub top_row: usize,
    pub question: LineFeatures<'static>,
    pub notes: Vec<String>,
    /// A field without a caret reads single keys, or hides its input.
    pub has_caret: bool,
}

impl TextField {
    fn new(top_row: usize, question: String) -> Self {
        Self { top_row, question: LineFeatures::new(question), notes: Vec::new(), has_caret: true }
    }
}

/// Returns the field at or below row number `first_row`. The terminal's cursor counts as a caret
/// only if a library appears to have drawn the line: bracketed paste is enabled, the cursor was
/// positioned explicitly, or the line starts with `? `.
pub fn find_text_field(
    emulator: &Emulator,
    first_row: usize,
    is_paste_enabled: bool,
) -> Option<TextField> {
    let is_editor_line = is_paste_enabled
        || emulator.is_cursor_positioned()
        || emulator.cursor().text_before.starts_with("? ");
    let (caret, field) = match emulator.find_drawn_caret(first_row) {
        Some(caret) => {
            (caret, parse_inline_field(caret).or_else(|| parse_two_row_field(emulator, caret))?)
        }
        None if emulator.is_cursor_visible() && is_editor_line => {
            let caret = emulator.cursor();
            (
                caret,
                parse_inline_field(caret).or_else(|| parse_indented_field(emulator, first_row))?,
            )
        }
        None if emulator.cursor_line().starts_with("? ") => {
            let question = emulator.cursor_line().trim().to_owned();
            let field = TextField::new(emulator.cursor_row_number(), question);
            return Some(TextField { has_caret: false, ..field });
        }
        None => return None,
    };
    let rows_below = emulator.rows_from(caret.row.number + 1).filter(|row| !is_key_help(row.text));
    let notes = rows_below.map(|row| extract_label(row.text)).filter(|text| has_alphanumeric(text));
    Some(TextField { notes: notes.take(MAX_NOTE_ROWS).map(shrink_padding).collect(), ..field })
}

/// Parses a field whose question is in the caret's row.
fn parse_inline_field(caret: Caret) -> Option<TextField> {
    let question = caret.text_before.trim_suffix(find_default_value(caret));
    let label = question.trim_end_matches([' ', '›', '‣', '»']);
    let is_question = question.starts_with("? ") && has_alphanumeric(question)
        || LineFeatures::new(label).has_question_punctuation();
    is_question.then(|| TextField::new(caret.row.number, caret.text_before.trim().to_owned()))
}

/// Returns a default that precedes the caret as if it had been typed: `demo` in `Name: demo`.
fn find_default_value(caret: Caret<'_>) -> &str {
    let text = caret.text_before;
    if caret.is_past_text_end || text.ends_with([' ', ':', '?', '>', ']', ')']) {
        return "";
    }
    let Some((last_offset, _)) = text.char_indices().next_back() else { return "" };
    let value_style = caret.row.style_at(last_offset);
    let mut word_offsets = text.rmatch_indices(' ').map(|(offset, _)| offset + 1);
    let follows_question = |&offset: &usize| {
        let question = text[..offset].trim_end();
        let last_char_offset = question.floor_char_boundary(question.len().saturating_sub(1));
        let has_other_style = caret.row.style_at(last_char_offset) != value_style;
        has_alphanumeric(question)
            && (question.ends_with([':', '?', '›', '‣', '»']) || has_other_style)
    };
    word_offsets.find(follows_question).map_or("", |offset| &text[offset..])
}

/// Parses a line editor's field that has no prompt, and is indented below its question.
fn parse_indented_field(emulator: &Emulator, first_row: usize) -> Option<TextField> {
    let caret = emulator.cursor();
    let title_row = emulator.rows_from(first_row).find(|row| row.number + 1 == caret.row.number)?;
    let title = title_row.text;
    let is_indented = caret.text_before.starts_with("  ")
        || caret.text_before.is_empty() && caret.is_past_text_end;
    let has_prompt =
        has_common_prompt_suffix(caret.text_before) || caret.text_before.trim().starts_with("..");
    // The previous row of a multi-line input starts with a prompt or an indent, and not an icon.
    let has_icon = title.starts_with("? ") || title.starts_with(|c: char| c >= '\u{1f300}');
    (is_indented && !has_prompt && has_icon && has_alphanumeric(title)).then(|| {
        let question = format!("{} {}", title.trim(), caret.text_before.trim());
        TextField::new(title_row.number, question.trim_end().to_owned())
    })
}

/// Parses a field whose question is in the row above. The input box of a chat also has a caret, so
/// that row must be a question, or belong to the same frame.
fn parse_two_row_field(emulator: &Emulator, caret: Caret) -> Option<TextField> {
    let rows_above = emulator
        .rows_from(caret.row.number.saturating_sub(2))
        .take_while(|row| row.number < caret.row.number);
    let title_row = rows_above.filter(|row| !row.text.trim().is_empty()).last()?;
    let title = extract_label(title_row.text);
    let is_framed = caret.text_before.trim_start().starts_with(is_border_char)
        && !title_row.text.starts_with(char::is_alphanumeric)
        && title_row.number + 1 == caret.row.number;
    let features = LineFeatures::new(title);
    let is_question =
        is_framed || features.has_question_punctuation() && features.has_request_wording();
    let value = &caret.text_before[RowPrefix::parse(caret.text_before).length..];
    (is_question && has_alphanumeric(title)).then(|| {
        let question = shrink_padding(format!("{title} {value}").trim_end());
        TextField::new(find_frame_top(emulator, title_row.number), question)
    })
}
