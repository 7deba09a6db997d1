//! A terminal emulator with no I/O: bytes in, lines out.
//!
//! Existing emulators store cells, which can't distinguish a printed trailing space from an empty
//! cell, or a tab from spaces. Replies must pass through unchanged, so this one stores text.
//!
//! It has two modes. With [`Emulator::new`], for a line-oriented program, a row is a whole line
//! however often it would wrap. With [`Emulator::with_grid`], for a TUI, rows wrap and scroll as in
//! any terminal.
//!
//! Committing a row emits it as a finished [`Line`]. Until then the row is buffered, because the
//! program may still overwrite it, as a spinner does; `screen::line_commit` has the rules. The rows
//! of a question that the user gets in another form, such as a menu, are suppressed: they are not
//! emitted unless the program changes them.
//!
//! A row number counts from the first row that was ever shown, so it stays the same when the screen
//! scrolls. A row index counts from the top of the screen.

mod decoder;
mod escape_sequences;
mod event;
mod padding;
mod printable_run;
mod row;
mod screen;
mod screen_text;
mod style;
mod styled_rows;
#[cfg(test)]
mod tests;
pub mod width;

use std::time::Duration;

pub use decoder::StreamDecoder;
use escape_sequences::{EscapeInterpreter, EscapeState};
pub use event::{EmulatorEvent, Line};
pub use padding::shrink_padding;
use row::{Row, RowEditState};
pub use screen::{CommitDelays, LineBuffering};
use screen::{Grid, Screen};
pub use screen_text::{ScreenText, unindent};
pub use styled_rows::{Caret, StyledRow};
pub use width::measure_width;

use crate::types::DEFAULT_ROW_COUNT;

/// The screen at one moment. A line that the terminal wrapped is one row.
#[derive(Debug, serde::Serialize)]
pub struct ScreenSnapshot {
    pub text: String,
    pub row: usize,
    pub column: usize,
}

pub struct Emulator {
    /// vte can drop a code point that is split between reads, so its input is decoded first.
    decoder: StreamDecoder,
    parser: vte::Parser,
    screen: Screen,
    pending_text: String,
    state: EscapeState,
}

impl Emulator {
    pub fn new(column_count: u16) -> Self {
        Self {
            decoder: StreamDecoder::default(),
            parser: vte::Parser::new(),
            screen: Screen::new(column_count.into(), DEFAULT_ROW_COUNT.into()),
            pending_text: String::new(),
            state: EscapeState::Text,
        }
    }

    /// Creates an emulator for a TUI, whose rows wrap and scroll.
    pub fn with_grid(column_count: u16, row_count: u16) -> Self {
        let mut emulator = Self::new(column_count);
        emulator.screen.grid = Some(Grid::default());
        emulator.resize(row_count);
        emulator
    }

    pub fn feed(&mut self, bytes: &[u8], emit: impl FnMut(EmulatorEvent)) {
        let text = self.decoder.decode(bytes);
        let (screen, pending_text, state) =
            (&mut self.screen, &mut self.pending_text, &mut self.state);
        EscapeInterpreter { screen, pending_text, state, emit }.interpret(&mut self.parser, text);
    }

    /// Prints an unterminated string sequence, such as a window title, as text. Call this when the
    /// program has no more output, so the terminator will not arrive.
    pub fn abort_string_sequence(&mut self, emit: impl FnMut(EmulatorEvent)) {
        let (screen, pending_text, state) =
            (&mut self.screen, &mut self.pending_text, &mut self.state);
        EscapeInterpreter { screen, pending_text, state, emit }.abort_string_sequence();
    }

    /// With `buffering`, rows are buffered until [`Self::commit_stable_rows`] finds them final.
    /// With `None`, each is committed as soon as it ends.
    pub fn set_line_buffering(&mut self, buffering: Option<LineBuffering>) {
        self.screen.buffering = buffering;
    }

    pub fn commit_stable_rows(
        &mut self,
        now: Duration,
        delays: CommitDelays,
        mut emit: impl FnMut(EmulatorEvent),
    ) {
        self.screen.commit_stable_rows(now, delays, &mut emit);
    }

    pub fn has_buffered_text(&self) -> bool {
        self.screen.has_buffered_text()
    }

    /// Whether the unfinished line can be sent, because it is text that only grows.
    pub fn can_stream(&self, now: Duration, delays: CommitDelays) -> bool {
        self.screen.can_stream(now, delays)
    }

    /// Whether the unfinished line has grown since its first frame.
    pub fn is_streaming(&self) -> bool {
        self.screen.rows[self.screen.cursor_row].edit_state == RowEditState::Growing
    }

    /// Commits the rows above `row_number`. They are final, because the program waits for input.
    pub fn commit_rows_before(&mut self, row_number: usize, mut emit: impl FnMut(EmulatorEvent)) {
        let end =
            row_number.saturating_sub(self.screen.scrolled_row_count).min(self.screen.cursor_row);
        self.screen.commit_rows_before(end, &mut emit);
        self.screen.was_cleared = false;
        self.screen.erase_start_number = None;
    }

    /// Commits all rows above the cursor. The rows below it are removed, or later output would
    /// overwrite them and mix with their text.
    pub fn commit_all_rows(&mut self, mut emit: impl FnMut(EmulatorEvent)) {
        self.commit_rows_before(usize::MAX, &mut emit);
        self.screen.commit_above_cursor(&mut emit);
        let Screen { rows, cursor_row, mark_index, .. } = &mut self.screen;
        rows.truncate(*cursor_row + 1);
        rows.range_mut((*mark_index).min(*cursor_row)..*cursor_row).for_each(Row::drop_styles);
    }

    /// Suppresses the rows from `row_number` on. They are not emitted, unless they are drawn again.
    pub fn suppress_rows_from(&mut self, row_number: usize) {
        let screen = &mut self.screen;
        let end_index =
            screen.rows.iter().rposition(|row| !row.text.is_empty()).map_or(0, |last| last + 1);
        let start_index = row_number.saturating_sub(screen.scrolled_row_count).min(end_index);
        screen.rows.range_mut(start_index..end_index).for_each(|row| row.is_suppressed = true);
    }

    /// Records that the program's line editor draws its prompt first, and turns bracketed paste on
    /// afterwards. The start of later prompts can then be found only if the editor begins by
    /// erasing the screen below it. Returns whether it did.
    pub fn expect_drawing_before_paste(&mut self) -> bool {
        self.screen.is_prompt_drawn_before_paste = self.screen.erase_start_number.is_some();
        self.screen.is_prompt_drawn_before_paste
    }

    /// How many rows the cursor has moved down since the screen below it was erased.
    pub fn count_rows_since_erase(&self) -> usize {
        self.screen.erase_start_number.map_or(0, |row| self.cursor_row_number().saturating_sub(row))
    }

    /// The cursor's line, without the right-hand part of a prompt.
    pub fn cursor_line(&self) -> &str {
        self.screen.input_line()
    }

    pub fn has_application_cursor_keys(&self) -> bool {
        self.screen.has_application_cursor_keys
    }

    /// The number of the cursor's row, counted from the first that was ever shown.
    pub fn cursor_row_number(&self) -> usize {
        self.screen.scrolled_row_count + self.screen.cursor_row
    }

    /// The number of the first row that has not been cleared or scrolled off.
    pub fn top_row_number(&self) -> usize {
        self.screen.scrolled_row_count
    }

    pub fn is_cursor_visible(&self) -> bool {
        self.screen.is_cursor_visible
    }

    /// Whether a line-oriented program has switched to the alternate screen.
    pub fn is_alternate_screen(&self) -> bool {
        self.screen.is_alternate_screen
    }

    /// Treats the current content as the main screen, with a visible cursor. A program that is
    /// killed does not reset those modes.
    pub fn reset_screen_modes(&mut self) {
        self.screen.is_alternate_screen = false;
        self.screen.is_cursor_visible = true;
    }

    pub fn take_snapshot(&self) -> ScreenSnapshot {
        let rows: Vec<_> = self.screen.rows.iter().map(|row| row.text.as_str()).collect();
        let text = rows.join("\n").trim_end_matches('\n').to_owned();
        ScreenSnapshot { text, row: self.screen.cursor_row, column: self.screen.cursor_column }
    }

    pub fn get_screen_text(&self) -> ScreenText<'_> {
        ScreenText::new(&self.screen)
    }

    pub fn row_count(&self) -> u16 {
        self.screen.height as u16
    }

    pub fn resize(&mut self, row_count: u16) {
        self.screen.resize(row_count.into());
    }

    /// Marks the cursor's row as the first that [`Self::get_last_lines`] may return.
    pub fn mark_cursor_row(&mut self) {
        self.screen.mark_index = self.screen.cursor_row;
    }

    /// Returns the last `line_count` lines since the mark that are not blank.
    pub fn get_last_lines(&self, line_count: usize) -> String {
        self.get_lines_before(usize::MAX, line_count)
    }

    /// Like [`Self::get_last_lines`], but only above `row_number`.
    pub fn get_lines_before(&self, row_number: usize, line_count: usize) -> String {
        let rows =
            self.screen.rows.iter().take(row_number.saturating_sub(self.screen.scrolled_row_count));
        let rows = rows.skip(self.screen.mark_index).rev();
        let lines =
            rows.filter(|row| !row.text.trim().is_empty()).map(|row| shrink_padding(&row.text));
        let mut lines: Vec<_> = lines.take(line_count).collect();
        lines.reverse();
        lines.join("\n")
    }
}
