//! Keeps a widget, such as a menu, out of the reply. The user gets its question as a request, so
//! its rows are not output.
//!
//! [`WidgetSnapshot`] is a copy of those rows while the tool waits. [`WidgetEchoFilter`] matches
//! what remains of them after the answer.

use crate::emulator::{Emulator, Line, shrink_padding};
use crate::engine::detect::widgets::row_prefix::{extract_label, has_alphanumeric, is_border_char};

const MAX_DISPLAYED_ROW_COUNT: usize = 40;

/// The rows of a widget or another drawing, at the time when the tool began to wait there.
pub struct WidgetSnapshot {
    pub top_row: usize,
    /// The question that it asks.
    pub title: String,
    rows: Vec<String>,
}

fn iter_non_empty_rows(emulator: &Emulator, top_row: usize) -> impl Iterator<Item = &str> {
    emulator.rows_from(top_row).map(|row| row.text.trim_end()).filter(|text| !text.is_empty())
}

impl WidgetSnapshot {
    pub fn new(emulator: &Emulator, top_row: usize, title: String) -> Self {
        Self {
            top_row,
            title,
            rows: iter_non_empty_rows(emulator, top_row).map(str::to_owned).collect(),
        }
    }

    pub fn is_unchanged(&self, emulator: &Emulator) -> bool {
        iter_non_empty_rows(emulator, self.top_row).eq(&self.rows)
    }

    pub fn format_rows(&self) -> String {
        let mut rows = Vec::from_iter(self.rows.iter().map(|row| shrink_padding(row)));
        rows.dedup();
        rows.truncate(MAX_DISPLAYED_ROW_COUNT);
        rows.join("\n")
    }
}

/// Matches what an answered widget leaves on the screen: its last frame, or its title with the
/// answer, as in `✔ Environment: prod`. That is echo, but real output follows immediately, and only
/// the text distinguishes them.
pub struct WidgetEchoFilter {
    /// The question without its symbols and hints: `Go on` for `? Go on (y/n)`.
    title: String,
    answer: String,
    frame_rows: Vec<String>,
    expected: ExpectedEcho,
}

/// The echo that the next line may be.
#[derive(PartialEq)]
enum ExpectedEcho {
    Title,
    /// A line editor may redraw its own line in another form, but only in the same row.
    RevisedTitle,
    Answer,
}

impl WidgetEchoFilter {
    /// A filter for the echo of `answer` to `widget`.
    pub fn from_widget(widget: &WidgetSnapshot, emulator: &Emulator, answer: &str) -> Self {
        // Output can equal a label, but has no symbol or indent before it.
        let frame_rows = iter_non_empty_rows(emulator, widget.top_row)
            .filter(|row| !row.starts_with(char::is_alphanumeric));
        let frame_rows = frame_rows.map(str::to_owned).collect();
        Self {
            frame_rows,
            expected: ExpectedEcho::Title,
            ..Self::from_prompt(&widget.title, answer)
        }
    }

    /// A filter for the echo of `message` at a line editor's `prompt`.
    pub fn from_prompt(prompt: &str, message: &str) -> Self {
        let title = extract_label(prompt);
        let end = title.find(['?', ':', '(', '[']).filter(|&end| has_alphanumeric(&title[..end]));
        Self {
            title: title[..end.unwrap_or(title.len())].trim_end().to_owned(),
            answer: message.to_lowercase(),
            frame_rows: Vec::new(),
            expected: ExpectedEcho::RevisedTitle,
        }
    }

    /// Returns what follows the title in `text`, if that is the line of the question.
    fn strip_title<'a>(&self, text: &'a str) -> Option<&'a str> {
        if !has_alphanumeric(&self.title) {
            return None;
        }
        let (before, after) = text.split_once(&self.title)?;
        let has_symbol = !before.trim().is_empty();
        let has_answer = after.to_lowercase().trim_end().ends_with(&self.answer);
        let continues_question =
            after.trim_start().starts_with(['?', ':', '(', '[']) || after.trim().is_empty();
        (!has_alphanumeric(before) && (has_symbol || has_answer && continues_question))
            .then_some(after)
    }

    /// Whether the partial line `text` may become echo.
    pub fn may_match(&self, text: &str) -> bool {
        let words = extract_label(text);
        self.expected == ExpectedEcho::Answer
            || words.starts_with(&self.title) && has_alphanumeric(&self.title)
    }

    /// Returns whether `line` is echo of the widget. The first line that is not clears `slot`,
    /// because all later lines are output.
    pub fn filter_line(slot: &mut Option<Self>, line: Line) -> bool {
        let Some(filter) = slot else { return false };
        let text = line.text.trim_end();
        let is_frame = filter.frame_rows.iter().any(|row| row == text);
        let after_title = match filter.expected {
            ExpectedEcho::Title if text.is_empty() => return true,
            ExpectedEcho::Title => filter.strip_title(text),
            ExpectedEcho::RevisedTitle if line.is_revised => filter.strip_title(text),
            ExpectedEcho::RevisedTitle | ExpectedEcho::Answer => None,
        };
        let is_answer = filter.expected == ExpectedEcho::Answer && text.starts_with(is_border_char);
        match after_title {
            Some(rest) if !has_alphanumeric(rest) => filter.expected = ExpectedEcho::Answer,
            _ if is_frame && !is_answer => {}
            _ => *slot = None,
        }
        after_title.is_some() || is_answer || is_frame
    }
}
