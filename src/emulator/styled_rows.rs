//! The rows near the cursor, with their styles. The engine uses them to distinguish a question or a
//! menu from ordinary text.

use super::Emulator;
use super::row::Row;
use super::style::CellStyle;

/// How many rows above a hidden cursor are searched for a caret that the program draws.
const MAX_CARET_DISTANCE_ROWS: usize = 12;
/// The characters that programs draw as a caret at the end of a text.
const CARET_CHARS: [char; 5] = ['█', '▋', '▌', '▎', '▏'];

#[derive(Clone, Copy)]
pub struct StyledRow<'a> {
    /// Counted from the first row that was ever shown.
    pub number: usize,
    pub text: &'a str,
    pub has_cursor: bool,
    row: &'a Row,
}

/// Where typed text would appear.
#[derive(Clone, Copy)]
pub struct Caret<'a> {
    pub row: StyledRow<'a>,
    pub text_before: &'a str,
    /// The caret is past the end of the row's text.
    pub is_past_text_end: bool,
}

impl<'a> StyledRow<'a> {
    /// The style of the character at the byte `offset` in `text`.
    pub fn style_at(&self, offset: usize) -> CellStyle {
        self.row.style_at(offset)
    }

    pub fn is_highlighted(&self) -> bool {
        self.row.highlighted_cells().next().is_some()
    }

    /// Whether the row belongs to a question that has already been handled.
    pub fn is_suppressed(&self) -> bool {
        self.row.is_suppressed
    }

    /// Finds the caret that a program has drawn in this row: a single highlighted cell, or a block
    /// such as `█` at the end.
    fn find_drawn_caret(self) -> Option<Caret<'a>> {
        let mut cells = self.row.highlighted_cells();
        let text_before = match (cells.next(), cells.next()) {
            (Some(column), None) => self.row.text_before(column),
            _ => self
                .text
                .trim_end()
                .strip_suffix(CARET_CHARS)
                .filter(|text| !text.ends_with(CARET_CHARS))?,
        };
        Some(Caret { row: self, text_before, is_past_text_end: false })
    }
}

impl Emulator {
    fn get_styled_row(&self, index: usize) -> StyledRow<'_> {
        let row = &self.screen.rows[index];
        let has_cursor = index == self.screen.cursor_row;
        StyledRow {
            number: self.screen.scrolled_row_count + index,
            text: &row.text,
            has_cursor,
            row,
        }
    }

    /// The rows from `first_row_number` on that are still on the screen.
    pub fn rows_from(
        &self,
        first_row_number: usize,
    ) -> impl DoubleEndedIterator<Item = StyledRow<'_>> + Clone {
        let indices =
            first_row_number.saturating_sub(self.screen.scrolled_row_count)..self.screen.rows.len();
        indices.map(|index| self.get_styled_row(index))
    }

    /// The cursor, whether it is shown or not.
    pub fn cursor(&self) -> Caret<'_> {
        let (row, column) =
            (self.get_styled_row(self.screen.cursor_row), self.screen.cursor_column);
        Caret {
            row,
            text_before: row.row.text_before(column),
            is_past_text_end: column > row.row.width(),
        }
    }

    /// Finds the caret that a program draws while it hides the real cursor, in a row from
    /// `first_row_number` on.
    pub fn find_drawn_caret(&self, first_row_number: usize) -> Option<Caret<'_>> {
        if self.screen.is_cursor_visible {
            return None;
        }
        let first_row_number =
            first_row_number.max(self.cursor_row_number().saturating_sub(MAX_CARET_DISTANCE_ROWS));
        self.rows_from(first_row_number).rev().find_map(StyledRow::find_drawn_caret)
    }

    /// Whether the cursor was last positioned by an escape sequence, as line editors do.
    pub fn is_cursor_positioned(&self) -> bool {
        self.screen.has_cursor_moved
    }

    /// The last line above the cursor's that is not blank.
    pub fn find_line_above(&self) -> &str {
        let mut lines =
            self.screen.rows.range(..self.screen.cursor_row).map(|row| row.text.as_str());
        lines.rfind(|line| !line.trim().is_empty()).unwrap_or_default()
    }

    pub fn has_text_below_cursor(&self) -> bool {
        self.screen.rows.range(self.screen.cursor_row + 1..).any(|row| !row.text.trim().is_empty())
    }
}
