//! One line of output, kept as text and not as cells, so that tabs and trailing spaces survive.

use std::mem::take;
use std::time::Duration;

use super::event::Line;
use super::style::CellStyle;
use super::width::{char_spans, measure_width};

/// The edit history of a row. Streamed text only grows, while a spinner is erased repeatedly.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum RowEditState {
    #[default]
    Fresh,
    Erased,
    /// Text has been added to it more than one frame after its first character.
    Growing,
    /// It has been erased after it had grown.
    ErasedAfterGrowing,
}

#[derive(Clone, Copy)]
pub enum LineEnding {
    LineFeed,
    /// The program has printed a carriage return of its own before it.
    ReturnAndLineFeed,
    /// A shell has moved to the next row, after output with no final newline.
    Missing,
}

impl LineEnding {
    pub fn text(self) -> &'static str {
        match self {
            Self::LineFeed => "\n",
            Self::ReturnAndLineFeed => "\r\n",
            Self::Missing => "",
        }
    }
}

/// A line, with all that the terminal wrapped still joined.
///
/// Only the segment after the last wrap can be edited, which keeps the cost of an edit independent
/// of the length of the line. When the cursor moves up from there, that segment is split off.
#[derive(Default)]
pub struct Row {
    pub text: String,
    /// Something was overwritten, so the text may change again.
    pub is_redrawn: bool,
    /// Its first character is in colour, bold or dim.
    pub is_styled: bool,
    /// The line ending with which the cursor has left it.
    pub ending: Option<LineEnding>,
    /// It shows a question that the user gets in another form, so it is not emitted unless it
    /// changes.
    pub is_suppressed: bool,
    pub edit_state: RowEditState,
    /// When it was last changed. This is updated only while rows are buffered.
    pub changed_at: Duration,
    /// It was split off the row above, and joins it again if that wraps again.
    pub is_split_off: bool,
    /// How many wrapped segments have been dropped.
    dropped_segment_count: usize,
    /// Where the editable segment starts in `text`.
    editable_start: usize,
    /// The cells that the editable segment covers.
    width: usize,
    details: Option<Box<RowDetails>>,
}

/// The fields that few rows need. They are boxed because each session keeps hundreds of rows.
#[derive(Default)]
struct RowDetails {
    /// Where each segment before the editable one starts.
    segment_starts: Vec<usize>,
    /// One for each cell of the editable segment, up to the last that is not plain.
    styles: Vec<CellStyle>,
    /// The text that was committed, if the row has been changed since.
    committed_text: Option<String>,
}

impl Row {
    pub fn width(&self) -> usize {
        self.width
    }

    pub fn to_line(&self, end: &'static str) -> Line<'_> {
        Line {
            is_redrawn: self.is_redrawn,
            is_styled: self.is_styled,
            ..Line::new(&self.text, end)
        }
    }

    /// The text in the cells `start_column..end_column`.
    pub fn text_in_cells(&self, start_column: usize, end_column: usize) -> &str {
        &self.text[self.locate_cell(start_column).0..self.locate_cell(end_column).0]
    }

    /// The text before the cell `column`, with all that was wrapped.
    pub fn text_before(&self, column: usize) -> &str {
        if column >= self.width { &self.text } else { &self.text[..self.locate_cell(column).0] }
    }

    fn details_mut(&mut self) -> &mut RowDetails {
        self.details.get_or_insert_default()
    }

    fn segment_starts(&self) -> &[usize] {
        self.details.as_ref().map_or(&[], |details| &details.segment_starts)
    }

    fn styles(&self) -> &[CellStyle] {
        self.details.as_ref().map_or(&[], |details| &details.styles)
    }

    pub fn committed_text(&self) -> Option<&str> {
        self.details.as_ref()?.committed_text.as_deref()
    }

    /// Saves a copy of the committed text, before the row is changed. If the program draws the same
    /// text again, it is then not emitted twice.
    pub fn save_committed_text(&mut self) {
        self.details_mut().committed_text = Some(self.text.clone());
    }

    pub fn take_committed_text(&mut self) -> Option<String> {
        self.details.as_mut()?.committed_text.take()
    }

    /// Frees the styles, once no menu will be searched for in this row.
    pub fn drop_styles(&mut self) {
        self.details.take_if(|details| {
            details.segment_starts.is_empty() && details.committed_text.is_none()
        });
    }

    pub fn is_wrapped(&self) -> bool {
        self.editable_start > 0 || self.dropped_segment_count > 0
    }

    pub fn style_at(&self, offset: usize) -> CellStyle {
        let column = self.text.get(self.editable_start..offset).map(measure_width);
        column.and_then(|column| self.styles().get(column)).copied().unwrap_or_default()
    }

    pub fn highlighted_cells(&self) -> impl Iterator<Item = usize> {
        let cells = self.styles().iter().take(self.width).enumerate();
        cells.filter(|(_, style)| style.is_highlighted()).map(|(column, _)| column)
    }

    pub fn set_style(&mut self, start_column: usize, end_column: usize, style: CellStyle) {
        if style != CellStyle::default() && self.styles().len() < end_column {
            self.details_mut().styles.resize(end_column, CellStyle::default());
        }
        if let Some(details) = &mut self.details {
            let end_column = end_column.min(details.styles.len());
            details.styles[start_column.min(end_column)..end_column].fill(style);
        }
    }

    /// Resets the row, and keeps its allocations.
    pub fn clear(&mut self) {
        let (mut text, mut details) = (take(&mut self.text), self.details.take());
        text.clear();
        if let Some(details) = &mut details {
            details.segment_starts.clear();
            details.styles.clear();
            details.committed_text = None;
        }
        *self = Self { text, details, ..Self::default() };
    }

    /// Empties a row that the program is going to draw again.
    pub fn clear_for_redraw(&mut self) {
        let (edit_state, committed_text) = (self.edit_state, self.take_committed_text());
        let had_text = !self.text.is_empty();
        self.clear();
        self.edit_state = edit_state;
        if committed_text.is_some() {
            self.details_mut().committed_text = committed_text;
        }
        if had_text {
            self.mark_erased();
        }
    }

    pub fn mark_erased(&mut self) {
        self.edit_state = match self.edit_state {
            RowEditState::Fresh | RowEditState::Erased => RowEditState::Erased,
            RowEditState::Growing | RowEditState::ErasedAfterGrowing => {
                RowEditState::ErasedAfterGrowing
            }
        };
    }

    /// Some shells make sure that their prompt starts a line: they print a mark such as `%` and a
    /// full line of spaces, which wraps only if output precedes it. Removes both, and returns
    /// whether it found them.
    pub fn remove_eol_mark(&mut self, column_count: usize) -> bool {
        /// The maximum number of cells that such a mark covers.
        const MAX_MARK_WIDTH: usize = 8;
        if self.editable_start == 0 || !self.text.ends_with(' ') {
            return false;
        }
        let text = self.text.trim_end_matches(' ');
        let space_count = self.text.len() - text.len();
        if text.is_empty()
            || text.len() > self.editable_start
            || !(0..=MAX_MARK_WIDTH).contains(&column_count.wrapping_sub(space_count))
        {
            return false;
        }
        let mark = text.char_indices().rev().take(column_count - space_count);
        let end = mark.last().map_or(text.len(), |(offset, _)| offset);
        self.text.truncate(end);
        self.details_mut().segment_starts.pop();
        self.editable_start = self.text.len();
        self.width = 0;
        true
    }

    /// Frees the text. The row keeps its height in wrapped segments.
    pub fn drop_text(&mut self) {
        *self = Self {
            dropped_segment_count: self.dropped_segment_count + self.segment_starts().len(),
            ..Self::default()
        };
    }

    /// Starts a new segment with `continuation`, which was on the terminal's next row.
    pub fn wrap(&mut self, continuation: Self) {
        let editable_start = self.editable_start;
        self.details_mut().segment_starts.push(editable_start);
        self.details_mut().styles.clear();
        self.editable_start = self.text.len();
        self.width = measure_width(&continuation.text);
        self.text.push_str(&continuation.text);
    }

    /// Undoes the last wrap, if there was one.
    pub fn split_off(&mut self) -> Option<Self> {
        if self.segment_starts().is_empty() {
            self.dropped_segment_count = self.dropped_segment_count.checked_sub(1)?;
        }
        let text = self.text.split_off(self.editable_start);
        let continuation_width = self.width;
        self.editable_start = self.details_mut().segment_starts.pop().unwrap_or(0);
        self.width = measure_width(&self.text[self.editable_start..]);
        self.is_redrawn = true;
        Some(Self {
            text,
            width: continuation_width,
            is_redrawn: true,
            is_split_off: true,
            ..Self::default()
        })
    }

    /// Removes and returns what the terminal has wrapped, or everything if it never did.
    pub fn take_wrapped(&mut self) -> String {
        if self.editable_start == 0 {
            self.editable_start = self.text.len();
            self.width = 0;
        }
        self.dropped_segment_count += take(&mut self.details_mut().segment_starts).len();
        self.text.drain(..take(&mut self.editable_start)).collect()
    }

    /// Adds `text`, which covers the cells `start_column..end_column`, at or past the end.
    pub fn append(&mut self, start_column: usize, end_column: usize, text: &str) {
        self.text.extend(std::iter::repeat_n(' ', start_column - self.width));
        self.text.push_str(text);
        self.width = end_column;
    }

    pub fn erase(&mut self, start_column: usize, end_column: usize) {
        self.set_style(start_column, end_column, CellStyle::default());
        if end_column >= self.width {
            self.splice(start_column, end_column, "");
        } else {
            self.splice(start_column, end_column, &" ".repeat(end_column - start_column));
        }
    }

    /// Replaces the cells `start_column..end_column`. A tab or wide character that is partly
    /// overwritten leaves spaces.
    pub fn splice(&mut self, start_column: usize, end_column: usize, replacement: &str) {
        if start_column >= self.width {
            return;
        }
        let (start_offset, patch_start_column, _) = self.locate_cell(start_column);
        let (end_offset, patch_end_column) = match self.locate_cell(end_column) {
            (_, column, next_column) if column < end_column && end_column < next_column => {
                (self.locate_cell(next_column).0, next_column)
            }
            (offset, ..) => (offset, end_column),
        };
        let (left_padding, right_padding) =
            (start_column.saturating_sub(patch_start_column), patch_end_column - end_column);
        let patch = format!("{:left_padding$}{replacement}{:right_padding$}", "", "");
        self.text.replace_range(start_offset..end_offset, &patch);
        self.width = measure_width(&self.text[self.editable_start..]);
        self.is_redrawn = !self.text.is_empty();
        self.mark_erased();
    }

    /// Returns the byte offset of the character that covers `target_column`, its column, and the
    /// column after it.
    fn locate_cell(&self, target_column: usize) -> (usize, usize, usize) {
        let found = char_spans(&self.text[self.editable_start..], 0, ' ')
            .find(|&(.., next_column)| next_column > target_column);
        let (offset, column, next_column) =
            found.unwrap_or((self.text.len() - self.editable_start, self.width, self.width));
        (self.editable_start + offset, column, next_column)
    }

    /// The character to the left of `column`.
    pub fn char_before(&self, column: usize) -> char {
        let text = if column == self.width { &self.text } else { self.text_in_cells(0, column) };
        text.chars().next_back().filter(|_| column <= self.width).unwrap_or(' ')
    }
}
