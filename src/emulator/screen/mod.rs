//! The rows and the cursor, and the operations that print text and move the cursor.

mod grid;
mod line_commit;

use std::collections::VecDeque;
use std::time::Duration;

pub use grid::Grid;
use line_commit::RedrawRegion;
pub use line_commit::{CommitDelays, LineBuffering};

use super::event::{EmulatorEvent, Line};
use super::row::{LineEnding, Row, RowEditState};
use super::style::CellStyle;
use super::width::{column_after, fit_to_margin};

/// A line that grows past this length is emitted in chunks, which bounds its memory use.
const LINE_CHUNK_BYTES: usize = 64 * 1024;
/// The text of a committed row that is longer than this is freed.
const MAX_RETAINED_ROW_BYTES: usize = 4096;
/// This many spaces after the cursor separate the right-hand part of a prompt.
const RIGHT_PROMPT_SEPARATOR: &str = "        ";

pub struct Screen {
    pub column_count: usize,
    pub height: usize,
    /// Grows on demand up to `height`. The cursor's row always exists.
    pub rows: VecDeque<Row>,
    pub cursor_row: usize,
    pub cursor_column: usize,
    pub saved_cursor: (usize, usize),
    /// Carriage returns since the last character. The terminal driver normally adds one to each
    /// line feed, so a second one was printed by the tool.
    pub carriage_return_count: i32,
    /// The index of the row at which the current turn began.
    pub mark_index: usize,
    pub style: CellStyle,
    /// The cursor has been moved along its row since the last character.
    pub has_cursor_moved: bool,
    /// The cursor has been moved to an absolute position since the last character.
    pub has_cursor_jumped: bool,
    /// The program has turned application cursor keys on, so arrows are sent as `ESC O A` and not
    /// as `ESC [ A`.
    pub has_application_cursor_keys: bool,
    pub is_cursor_visible: bool,
    /// Without a grid, the alternate screen is an empty one, and the main screen is not kept.
    pub is_alternate_screen: bool,
    /// How many rows have scrolled off or been cleared.
    pub scrolled_row_count: usize,
    /// Set for a TUI. Without it, a row is a whole line, however long that is.
    pub grid: Option<Grid>,
    /// The index of the first row that has not been committed.
    pub first_uncommitted: usize,
    /// A row above `first_uncommitted` has been changed since it was committed.
    pub has_revised_rows: bool,
    /// Set while rows are buffered. Otherwise each is committed as soon as it ends.
    pub buffering: Option<LineBuffering>,
    pub redraw_region: Option<RedrawRegion>,
    /// When the newest line got its first character.
    pub line_started_at: Duration,
    /// The screen has been cleared since the program last waited, so what it shows may be an
    /// animation frame.
    pub was_cleared: bool,
    /// The number of the row from which the screen was last erased to its end, as a line editor
    /// does before it draws.
    pub erase_start_number: Option<usize>,
    /// The program's line editor draws its prompt before it turns bracketed paste on.
    pub is_prompt_drawn_before_paste: bool,
}

impl Screen {
    pub fn new(column_count: usize, height: usize) -> Self {
        Self {
            column_count,
            height,
            rows: VecDeque::from([Row::default()]),
            cursor_row: 0,
            cursor_column: 0,
            saved_cursor: (0, 0),
            carriage_return_count: 0,
            mark_index: 0,
            style: CellStyle::default(),
            has_cursor_moved: false,
            has_cursor_jumped: false,
            has_application_cursor_keys: false,
            is_cursor_visible: true,
            is_alternate_screen: false,
            scrolled_row_count: 0,
            grid: None,
            first_uncommitted: 0,
            has_revised_rows: false,
            buffering: None,
            redraw_region: None,
            line_started_at: Duration::ZERO,
            was_cleared: false,
            erase_start_number: None,
            is_prompt_drawn_before_paste: false,
        }
    }

    /// The cursor's line, without a right-hand prompt.
    pub fn input_line(&self) -> &str {
        let row = &self.rows[self.cursor_row];
        let before_cursor = row.text_before(self.cursor_column);
        let after_cursor = &row.text[before_cursor.len()..];
        let has_right_prompt =
            after_cursor.starts_with(RIGHT_PROMPT_SEPARATOR) && !after_cursor.trim().is_empty();
        if has_right_prompt && !before_cursor.is_empty() { before_cursor } else { &row.text }
    }

    /// Returns the row at `index`, and marks it as changed.
    pub fn edit_row(&mut self, index: usize) -> &mut Row {
        let row = &mut self.rows[index];
        if index < self.first_uncommitted && row.committed_text().is_none() {
            row.save_committed_text();
            self.has_revised_rows = true;
        }
        row.ending = None;
        row.is_suppressed = false;
        if let Some(buffering) = self.buffering {
            row.changed_at = buffering.now;
        }
        row
    }

    /// Updates the `edit_state` of the cursor's row, before text is printed in it.
    fn track_growth(&mut self, buffering: LineBuffering) {
        let row = &mut self.rows[self.cursor_row];
        if row.text.is_empty() {
            self.line_started_at = buffering.now;
            // A line that starts with a carriage return is meant to be overwritten.
            if self.carriage_return_count > 0 {
                row.mark_erased();
            }
        } else if buffering.now > self.line_started_at + buffering.frame_duration
            && self.cursor_column >= row.width()
            && !row.is_redrawn
            && row.edit_state != RowEditState::ErasedAfterGrowing
        {
            row.edit_state = RowEditState::Growing;
        }
    }

    pub fn print(&mut self, mut text: &str, emit: &mut impl FnMut(EmulatorEvent)) {
        let is_overwriting =
            self.carriage_return_count > 0 && !text.is_empty() && self.grid.is_none();
        if is_overwriting && self.rows[self.cursor_row].remove_eol_mark(self.column_count) {
            self.end_row(LineEnding::Missing, emit);
        }
        while let Some(first_char) = text.chars().next() {
            if let Some(buffering) = self.buffering {
                self.track_growth(buffering);
            }
            let previous_char = if first_char.is_ascii() {
                ' '
            } else {
                self.rows[self.cursor_row].char_before(self.cursor_column)
            };
            if self.grid.is_some()
                && column_after(self.cursor_column, previous_char, first_char) > self.column_count
            {
                // Where a program counts a character's cells differently, its padding overflows.
                // Wrapping that would shift all the rows below.
                if first_char == ' ' && self.rows[self.cursor_row].text.contains(|c| c > '\u{25ff}')
                {
                    text = &text[1..];
                    continue;
                }
                self.cursor_column = 0;
                self.line_feed(emit);
            }
            let (mut column, column_count) = (self.cursor_column, self.column_count);
            let style = self.style;
            let is_wrapping = column_after(column, previous_char, first_char) > column_count;
            let continuation = is_wrapping.then(|| self.take_continuation_row());
            let row = self.edit_row(self.cursor_row);
            let was_short = row.text.len() <= MAX_RETAINED_ROW_BYTES;
            if row.text.is_empty() {
                row.is_styled = style.is_styled();
            }
            if let Some(continuation) = continuation {
                row.wrap(continuation);
                column = 0;
            }
            if column >= row.width() {
                let (length, end_column) = fit_to_margin(text, column, previous_char, column_count);
                row.append(column, end_column, &text[..length]);
                row.set_style(column, end_column, style);
                column = end_column;
                text = &text[length..];
            } else if first_char == '\t' {
                // Over existing text, a tab only moves the cursor.
                column = column_after(column, previous_char, first_char);
                text = &text[1..];
            } else {
                let (fitting_length, _) = fit_to_margin(text, column, previous_char, column_count);
                let run = text[..fitting_length].split('\t').next().unwrap_or_default();
                let (_, end_column) = fit_to_margin(run, column, previous_char, column_count);
                row.splice(column, end_column, run);
                row.set_style(column, end_column, style);
                column = end_column;
                text = &text[run.len()..];
            }
            let became_long = was_short && row.text.len() > MAX_RETAINED_ROW_BYTES;
            if row.text.len() >= LINE_CHUNK_BYTES {
                self.commit_rows_before(self.cursor_row, emit);
                let row = &mut self.rows[self.cursor_row];
                let text = &row.take_wrapped();
                emit(EmulatorEvent::Line(Line { text, ..row.to_line("") }));
            }
            self.cursor_column = column;
            self.carriage_return_count = 0;
            self.has_cursor_moved = false;
            self.has_cursor_jumped = false;
            if became_long && self.grid.is_none() {
                self.drop_long_rows(emit);
            }
        }
    }

    /// Only the cursor's row may use much memory, so any other long row is emitted and freed now.
    fn drop_long_rows(&mut self, emit: &mut impl FnMut(EmulatorEvent)) {
        for (_, row) in
            self.rows.iter_mut().enumerate().filter(|(index, _)| *index != self.cursor_row)
        {
            if row.text.len() > MAX_RETAINED_ROW_BYTES {
                emit(EmulatorEvent::Line(row.to_line("\n")));
                row.drop_text();
            }
            row.text.shrink_to(MAX_RETAINED_ROW_BYTES);
        }
    }

    /// Removes and returns the row that was split off the cursor's row, if it is still directly
    /// below.
    fn take_continuation_row(&mut self) -> Row {
        let next_index = self.cursor_row + 1;
        if !self
            .rows
            .get(next_index)
            .is_some_and(|row| row.is_split_off && row.text.len() <= MAX_RETAINED_ROW_BYTES)
        {
            return Row::default();
        }
        self.first_uncommitted -= usize::from(self.first_uncommitted > next_index);
        self.mark_index -= usize::from(self.mark_index > self.cursor_row);
        self.rows.remove(next_index).unwrap_or_default()
    }

    /// Moves up by `row_count` rows as a real terminal would. A line that wraps takes several rows
    /// there, and line editors rely on that, so such a line is split.
    pub fn move_cursor_up(&mut self, row_count: usize, column: usize) {
        for _ in 0..row_count {
            let Some(continuation) = self.rows[self.cursor_row].split_off() else {
                self.cursor_row = self.cursor_row.saturating_sub(1);
                continue;
            };
            self.rows.insert(self.cursor_row + 1, continuation);
            self.first_uncommitted += usize::from(self.first_uncommitted > self.cursor_row);
            self.mark_index += usize::from(self.mark_index > self.cursor_row);
            if self.rows.len() > self.height && self.cursor_row > 0 {
                self.rows.pop_front();
                self.scrolled_row_count += 1;
                for index in
                    [&mut self.cursor_row, &mut self.first_uncommitted, &mut self.mark_index]
                {
                    *index = index.saturating_sub(1);
                }
            }
            self.rows.truncate(self.height);
        }
        self.move_cursor_to(self.cursor_row, column);
        self.extend_redraw_region();
    }

    pub fn move_cursor_to(&mut self, row: usize, column: usize) {
        let is_moving_up = row < self.cursor_row;
        self.cursor_row = row.min(self.height - 1);
        self.cursor_column = column.min(self.column_count - 1);
        while self.rows.len() <= self.cursor_row {
            self.rows.push_back(Row::default());
        }
        // A spinner erases itself by overwriting its text with spaces. What follows is a new line
        // of text.
        let row = &mut self.rows[self.cursor_row];
        if column == 0 && row.is_redrawn && row.text.bytes().all(|byte| byte == b' ') {
            row.clear_for_redraw();
            self.carriage_return_count = 0;
        }
        if is_moving_up {
            self.extend_redraw_region();
        }
    }

    pub fn line_feed(&mut self, emit: &mut impl FnMut(EmulatorEvent)) {
        if self.grid.is_some() {
            return self.index_down(emit);
        }
        self.move_cursor_to(self.cursor_row, 0);
        let has_explicit_return =
            self.carriage_return_count > 1 && !self.rows[self.cursor_row].is_redrawn;
        self.end_row(
            if has_explicit_return { LineEnding::ReturnAndLineFeed } else { LineEnding::LineFeed },
            emit,
        );
    }

    fn end_row(&mut self, ending: LineEnding, emit: &mut impl FnMut(EmulatorEvent)) {
        let buffering = self.active_buffering();
        let row = &mut self.rows[self.cursor_row];
        let is_long = row.text.len() > MAX_RETAINED_ROW_BYTES;
        if row.text.is_empty() {
            row.is_styled |= self.style.is_styled();
            row.changed_at = buffering.map_or_default(|buffering| buffering.now);
        }
        row.ending = Some(ending);
        match buffering {
            Some(buffering) if !is_long => self.record_line_end(buffering),
            _ if self.cursor_row >= self.first_uncommitted => {
                self.commit_above_cursor(emit);
                // The caller may be waiting for the end of this line, even though its text is
                // suppressed.
                if self.rows[self.cursor_row].is_suppressed {
                    emit(EmulatorEvent::Line(Line::new("", ending.text())));
                }
                self.commit_row(self.cursor_row, emit);
                if is_long {
                    self.rows[self.cursor_row].drop_text();
                }
            }
            _ => {}
        }
        if self.cursor_row + 1 == self.height {
            self.scroll_off(emit);
        } else {
            self.move_cursor_to(self.cursor_row + 1, 0);
        }
        self.carriage_return_count = 0;
        self.has_cursor_moved = false;
    }

    /// Deletes `row_count` rows at the cursor. The rows below move up.
    pub fn delete_rows(&mut self, row_count: usize) {
        let end = self.rows.len().min(self.cursor_row + row_count);
        self.rows.drain(self.cursor_row..end);
        self.first_uncommitted -=
            self.first_uncommitted.clamp(self.cursor_row, end) - self.cursor_row;
        self.move_cursor_to(self.cursor_row, 0);
    }

    fn scroll_off(&mut self, emit: &mut impl FnMut(EmulatorEvent)) {
        self.commit_row(0, emit);
        self.rows.rotate_left(1);
        self.rows[self.cursor_row].clear();
        self.scrolled_row_count += 1;
        self.first_uncommitted -= 1;
        self.mark_index = self.mark_index.saturating_sub(1);
        self.cursor_column = 0;
    }

    /// Clears the screen. Its content is committed first, unless it was one of several animation
    /// frames.
    pub fn clear_screen(&mut self, emit: &mut impl FnMut(EmulatorEvent)) {
        let is_buffering = self.active_buffering().is_some();
        if !is_buffering || !self.was_cleared {
            self.commit_rows_before(self.rows.len(), &mut |event| match event {
                EmulatorEvent::Line(line) => {
                    emit(EmulatorEvent::Line(Line { is_from_cleared_screen: true, ..line }))
                }
                other => emit(other),
            });
        }
        self.rows.iter_mut().for_each(Row::clear);
        self.scrolled_row_count += self.rows.len();
        self.first_uncommitted = 0;
        self.mark_index = 0;
        self.has_revised_rows = false;
        self.was_cleared = is_buffering;
        self.redraw_region = None;
        self.extend_redraw_region();
    }

    pub fn set_alternate_screen(&mut self, is_enabled: bool, emit: &mut impl FnMut(EmulatorEvent)) {
        if self.grid.is_some() {
            self.swap_screens(is_enabled);
        } else if self.is_alternate_screen != is_enabled {
            self.was_cleared = false;
            self.clear_screen(emit);
            self.move_cursor_to(0, 0);
            self.is_alternate_screen = is_enabled;
            self.was_cleared = false;
            self.redraw_region = None;
            emit(EmulatorEvent::AlternateScreen(is_enabled));
        }
    }
}
