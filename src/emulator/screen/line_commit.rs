//! Decides when a row is final, and commits it by emitting it as a line.
//!
//! A row is final only when the program will not overwrite it, and no escape sequence signals that.
//! So rows can be buffered:
//!
//! - A new row is buffered briefly, since it may be the first frame of a spinner.
//! - Rows that the cursor has moved back up to form a [`RedrawRegion`], as a block of progress bars
//!   does. They are buffered until the program continues with ordinary output, and only their last
//!   state is committed.

use std::time::Duration;

use super::Screen;
use crate::emulator::event::{EmulatorEvent, Line};
use crate::emulator::padding::{is_padded, shrink_padding};
use crate::emulator::row::{LineEnding, RowEditState};

/// The timing parameters for buffering rows.
#[derive(Clone, Copy)]
pub struct LineBuffering {
    pub now: Duration,
    /// Output that arrives within this time belongs to one frame.
    pub frame_duration: Duration,
    /// Buffering is suspended: a row that ends now is committed at once. The caller needs that to
    /// find where an echo ends.
    pub is_paused: bool,
}

/// How long a row must be unchanged before it is final.
#[derive(Clone, Copy)]
pub struct CommitDelays {
    pub new_row: Duration,
    /// The delay for a row in a redraw region, counted from the region's last frame.
    pub redrawn_row: Duration,
}

/// A block of rows that the cursor has moved back up to.
#[derive(Clone, Copy)]
pub struct RedrawRegion {
    /// The number of the region's first row.
    top_row_number: usize,
    frame_started_at: Duration,
    /// A line has ended since `frame_started_at`, so the next move up begins another frame.
    has_completed_line: bool,
}

impl Screen {
    /// Returns the buffering that applies now. There is none on the alternate screen, whose lines
    /// the caller buffers itself.
    pub fn active_buffering(&self) -> Option<LineBuffering> {
        self.buffering.filter(|buffering| !buffering.is_paused && !self.is_alternate_screen)
    }

    /// Whether erasing from the top left corner is a step in drawing a frame there, and not a way
    /// to clear the screen.
    pub fn is_in_frame(&self) -> bool {
        self.active_buffering().is_some() && !self.has_cursor_jumped
    }

    /// Called when the cursor has moved up. The rows from the cursor on become part of the redraw
    /// region.
    pub fn extend_redraw_region(&mut self) {
        let Some(buffering) = self.active_buffering() else { return };
        let row = self.scrolled_row_count + self.cursor_row;
        let top_row_number = self
            .redraw_region
            .filter(|region| !region.has_completed_line)
            .map_or(row, |region| region.top_row_number.min(row));
        self.redraw_region = Some(RedrawRegion {
            top_row_number,
            frame_started_at: buffering.now,
            has_completed_line: false,
        });
    }

    /// Called when a line has ended. If that is more than `frame_duration` after the last move up,
    /// the program has continued with ordinary output, and the redraw region is removed.
    pub fn record_line_end(&mut self, buffering: LineBuffering) {
        match &mut self.redraw_region {
            Some(region) if buffering.now <= region.frame_started_at + buffering.frame_duration => {
                region.has_completed_line = true
            }
            _ => self.redraw_region = None,
        }
    }

    pub fn is_padded(&self, index: usize) -> bool {
        let row = &self.rows[index];
        self.buffering.is_some()
            && is_padded(&row.text, row.width(), self.column_count)
            && !row.is_wrapped()
    }

    /// Whether the row has something to emit.
    fn is_pending(&self, index: usize) -> bool {
        let row = &self.rows[index];
        match row.committed_text() {
            _ if row.is_suppressed => false,
            Some(committed_text) => committed_text != row.text && !row.text.is_empty(),
            None => {
                index >= self.first_uncommitted && (row.ending.is_some() || !row.text.is_empty())
            }
        }
    }

    pub fn commit_row(&mut self, index: usize, emit: &mut impl FnMut(EmulatorEvent)) {
        if self.is_pending(index) {
            let row = &self.rows[index];
            let line = Line {
                is_revised: row.committed_text().is_some(),
                ..row.to_line(row.ending.map_or("\n", LineEnding::text))
            };
            if self.is_padded(index) {
                emit(EmulatorEvent::Line(Line { text: &shrink_padding(line.text), ..line }))
            } else {
                emit(EmulatorEvent::Line(line))
            }
        }
        self.rows[index].take_committed_text();
        self.first_uncommitted = self.first_uncommitted.max(index + 1);
    }

    fn commit_start_index(&self) -> usize {
        if self.has_revised_rows { 0 } else { self.first_uncommitted }
    }

    /// Commits the rows before the index `end` that are buffered, were revised or were skipped.
    pub fn commit_rows_before(&mut self, end: usize, emit: &mut impl FnMut(EmulatorEvent)) {
        if self.grid.is_none() {
            for index in self.commit_start_index()..end {
                self.commit_row(index, emit);
            }
        }
    }

    /// Commits all rows above the cursor. New output then starts at the cursor.
    pub fn commit_above_cursor(&mut self, emit: &mut impl FnMut(EmulatorEvent)) {
        self.commit_rows_before(self.cursor_row, emit);
        if std::mem::take(&mut self.has_revised_rows) {
            for row in &mut self.rows {
                row.take_committed_text();
            }
        }
        self.first_uncommitted = self.cursor_row;
        self.redraw_region = None;
    }

    /// Commits the rows that have been unchanged for their `delays`. A line that grows
    /// incrementally is not an animation frame, and neither are the lines before it.
    pub fn commit_stable_rows(
        &mut self,
        now: Duration,
        delays: CommitDelays,
        emit: &mut impl FnMut(EmulatorEvent),
    ) {
        let is_streaming = self.rows[self.cursor_row].edit_state == RowEditState::Growing;
        let has_expired =
            |region: RedrawRegion| now >= region.frame_started_at + delays.redrawn_row;
        for index in self.commit_start_index()..self.cursor_row {
            let row = &self.rows[index];
            let is_final = match self
                .redraw_region
                .filter(|region| self.scrolled_row_count + index >= region.top_row_number)
            {
                // If an earlier frame has been committed, only the last frame is committed after
                // it.
                Some(region) => has_expired(region) && !self.has_revised_rows,
                None if is_streaming || row.edit_state == RowEditState::Growing => true,
                None => now >= row.changed_at + delays.new_row,
            };
            if !is_final && (self.is_pending(index) || index >= self.first_uncommitted) {
                return;
            }
            self.commit_row(index, emit);
        }
        if self.redraw_region.is_none() && self.first_uncommitted >= self.cursor_row {
            self.commit_above_cursor(emit);
        }
    }

    /// Whether a row above the cursor has text that is not committed yet.
    pub fn has_buffered_text(&self) -> bool {
        let has_text = |index: usize| !self.rows[index].text.is_empty() && self.is_pending(index);
        self.buffering.is_some() && (self.first_uncommitted..self.cursor_row).any(has_text)
    }

    /// Whether the cursor is at the end of the newest line, and that line is not an animation
    /// frame.
    pub fn can_stream(&self, now: Duration, delays: CommitDelays) -> bool {
        let row = &self.rows[self.cursor_row];
        let is_newest = self.cursor_row == self.first_uncommitted && !self.has_revised_rows;
        let is_text = match row.edit_state {
            _ if delays.new_row.is_zero() => true,
            RowEditState::Fresh => now >= self.line_started_at + delays.new_row,
            RowEditState::Growing => true,
            RowEditState::Erased | RowEditState::ErasedAfterGrowing => false,
        };
        let has_only_grown = !row.is_redrawn && self.cursor_column >= row.width();
        is_newest
            && is_text
            && has_only_grown
            && !row.is_suppressed
            && !self.is_padded(self.cursor_row)
    }
}
