//! Extracts the text of a turn from a screen that is repeatedly redrawn, and yields each row once,
//! in order.
//!
//! That text lies between the user's message and the input box. A row is settled when the tool is
//! not expected to change it again: it has scrolled off the screen, a later paragraph has begun, or
//! the turn is over.

use similar::{Algorithm, DiffOp, capture_diff_slices};

use crate::emulator::ScreenText;
use crate::engine::detect::tui_state::TuiLayout;
use crate::profile::ScreenConfig;

/// How many non-empty rows have to match to find a position again after the screen has scrolled.
const ANCHOR_ROW_COUNT: usize = 6;

/// Rows are numbered from the first that ever scrolled off the screen.
#[derive(Default)]
pub struct ReplyExtractor {
    scrolled_row_count: usize,
    turn: Option<TurnProgress>,
}

/// How much of the current turn's text has been emitted.
struct TurnProgress {
    /// The first row of its text that has not scrolled away.
    first_row: usize,
    /// Whether the user's message has been seen, or the profile has no pattern for it.
    has_passed_message: bool,
    /// The previous turn's text, which follows the last message until the new one is drawn.
    stale_rows: Option<Vec<String>>,
    /// The rows from `first_row` on that have been emitted.
    emitted_rows: Vec<String>,
}

/// The turn's rows that are on the screen.
#[derive(Default)]
pub struct VisibleRows<'a> {
    pub rows: Vec<&'a str>,
    /// Whether their beginning has scrolled off a full screen.
    pub is_truncated: bool,
}

impl TurnProgress {
    /// Finds the last emitted rows on a `screen` that has scrolled, if they match at exactly one
    /// position.
    fn relocate_emitted_rows(&mut self, screen: &ScreenText) -> Option<usize> {
        let mut non_empty_rows =
            self.emitted_rows.iter().enumerate().rev().filter(|(_, row)| !row.is_empty());
        let (start, _) = non_empty_rows.nth(ANCHOR_ROW_COUNT - 1)?;
        let (anchor, rows) = (&self.emitted_rows[start..], Vec::from_iter(screen.rows()));
        let mut matches =
            rows.windows(anchor.len()).enumerate().filter(|(_, rows)| anchor == *rows);
        let (first_row, _) = matches.next()?;
        if matches.next().is_some() {
            return None;
        }
        self.emitted_rows.drain(..start);
        Some(first_row)
    }
}

impl ReplyExtractor {
    /// Records the position of the reply before a message is written.
    pub fn begin_turn(&mut self, config: &ScreenConfig, screen: &ScreenText, layout: &TuiLayout) {
        let mut turn = TurnProgress {
            first_row: 0,
            has_passed_message: config.message.is_none(),
            stale_rows: None,
            emitted_rows: Vec::new(),
        };
        if screen.is_alternate_screen() && !turn.has_passed_message {
            let reply_start = find_reply_start(config, screen);
            let rows = reply_start
                .map(|first_row| collect_rows_above_input(config, screen, layout, first_row));
            turn.stale_rows = rows.map(|rows| rows.into_iter().map(str::to_owned).collect());
        } else {
            turn.first_row =
                self.scrolled_row_count + collect_rows_above_input(config, screen, layout, 0).len();
        }
        self.turn = Some(turn);
    }

    pub fn end_turn(&mut self) {
        self.turn = None;
    }

    /// The tool has cleared the scrollback, and is about to print all its rows again.
    pub fn reset_scrollback(&mut self) {
        self.scrolled_row_count = 0;
    }

    /// `row` has left the screen, so it is settled. Returns whether it has yet to be emitted.
    pub fn handle_scrolled_row(&mut self, config: &ScreenConfig, row: &str) -> bool {
        self.scrolled_row_count += 1;
        let Some(turn) = self.turn.as_mut().filter(|turn| turn.first_row < self.scrolled_row_count)
        else {
            return false;
        };
        turn.first_row = self.scrolled_row_count;
        let is_message = config.message.as_ref().is_some_and(|message| message.is_match(row));
        turn.has_passed_message |= is_message;
        if turn.emitted_rows.is_empty() {
            return turn.has_passed_message && !is_message;
        }
        turn.emitted_rows.remove(0);
        false
    }

    pub fn extract_rows<'a>(
        &mut self,
        config: &ScreenConfig,
        screen: &ScreenText<'a>,
        layout: &TuiLayout,
    ) -> VisibleRows<'a> {
        let Some(turn) = &mut self.turn else { return VisibleRows::default() };
        match find_reply_start(config, screen) {
            Some(reply_start)
                if screen.is_alternate_screen()
                    || self.scrolled_row_count + reply_start > turn.first_row =>
            {
                turn.first_row = self.scrolled_row_count + reply_start;
                turn.has_passed_message = true;
            }
            None if screen.is_alternate_screen() && config.message.is_some() => {
                if let Some(first_row) = turn.relocate_emitted_rows(screen) {
                    return VisibleRows {
                        rows: collect_rows_above_input(config, screen, layout, first_row),
                        is_truncated: false,
                    };
                }
                let rows = collect_rows_above_input(config, screen, layout, 0);
                // A title screen has no message either, but does not reach down to the input box.
                let fills_screen = layout.input_row.is_some_and(|row| rows.len() + 4 > row);
                return if fills_screen {
                    VisibleRows { rows, is_truncated: true }
                } else {
                    VisibleRows::default()
                };
            }
            _ => {}
        }
        let rows = match turn.first_row.checked_sub(self.scrolled_row_count) {
            Some(first_row) if turn.has_passed_message => {
                collect_rows_above_input(config, screen, layout, first_row)
            }
            _ => Vec::new(),
        };
        VisibleRows { rows, is_truncated: false }
    }

    /// Returns the `rows` that are settled and have not been emitted. All are settled if
    /// `is_turn_over`.
    pub fn take_settled_rows<'a, 'b>(
        &mut self,
        config: &ScreenConfig,
        rows: &'b [&'a str],
        is_turn_over: bool,
    ) -> &'b [&'a str] {
        let Some(turn) = &mut self.turn else { return &[] };
        if !is_turn_over
            && (rows.is_empty()
                || turn.stale_rows.as_ref().is_some_and(|stale_rows| stale_rows == rows))
        {
            return &[];
        }
        turn.stale_rows = None;
        let first_unsettled_row = config
            .unsettled
            .as_ref()
            .and_then(|pattern| rows.iter().position(|row| pattern.is_match(row)));
        // The last paragraph may still be wrapped or rendered in another way.
        let find_last_paragraph = || rows.iter().rposition(|row| row.is_empty()).unwrap_or(0);
        let settled_row_count = if is_turn_over {
            rows.len()
        } else {
            first_unsettled_row.unwrap_or_else(find_last_paragraph)
        };
        let Some(new_rows) = rows
            .get(find_first_new_row(&turn.emitted_rows, rows)..settled_row_count)
            .filter(|new_rows| !new_rows.is_empty())
        else {
            return &[];
        };
        turn.emitted_rows = rows[..settled_row_count].iter().map(|&row| row.to_owned()).collect();
        new_rows
    }
}

/// Returns the index of the row after the user's last message.
fn find_reply_start(config: &ScreenConfig, screen: &ScreenText) -> Option<usize> {
    let message = config.message.as_ref()?;
    screen.rows().rposition(|row| message.0.is_match(row)).map(|row| row + 1)
}

/// Returns the rows from `first_row` down to the input box or a dialog, without trailing empty
/// rows.
fn collect_rows_above_input<'a>(
    config: &ScreenConfig,
    screen: &ScreenText<'a>,
    layout: &TuiLayout,
    first_row: usize,
) -> Vec<&'a str> {
    let dialog_start =
        layout.dialog_rows.as_ref().filter(|rows| rows.end > first_row).map(|rows| rows.start);
    let end = dialog_start.into_iter().chain(layout.input_row).min().unwrap_or(0);
    let is_spinner = |row: &str| {
        !row.is_empty() && config.spinner.as_ref().is_some_and(|spinner| spinner.0.is_match(row))
    };
    let mut rows: Vec<_> = screen
        .rows()
        .take(end)
        .skip(first_row)
        .map(|row| if is_spinner(row) { "" } else { row })
        .collect();
    rows.truncate(rows.iter().rposition(|row| !row.is_empty()).map_or(0, |last| last + 1));
    rows
}

/// Returns the index in `rows` of the first row after `emitted_rows`. A row that has changed since
/// it was emitted, as `running` does to `done`, is not emitted again.
fn find_first_new_row(emitted_rows: &[String], rows: &[&str]) -> usize {
    if emitted_rows.iter().zip(rows).all(|(emitted_row, row)| emitted_row == row) {
        return emitted_rows.len();
    }
    let old: Vec<_> =
        emitted_rows.iter().map(String::as_str).filter(|row| !row.is_empty()).collect();
    let (row_indexes, new): (Vec<_>, Vec<_>) =
        rows.iter().copied().enumerate().filter(|(_, row)| !row.is_empty()).unzip();
    let find_end_of_match = |operation: &DiffOp| match *operation {
        DiffOp::Equal { new_index, len, .. } => Some(row_indexes[new_index + len - 1] + 1),
        _ => None,
    };
    capture_diff_slices(Algorithm::Myers, &old, &new)
        .iter()
        .rev()
        .find_map(find_end_of_match)
        .unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_changed_after_emission_are_not_repeated_and_hide_no_new_rows() {
        let emitted_rows = ["running", "", "a", "b"].map(String::from);
        assert_eq!(find_first_new_row(&emitted_rows, &["running", "", "a", "b", "", "c"]), 4);
        assert_eq!(
            find_first_new_row(&emitted_rows, &["done", "output", "", "a", "b", "", "c"]),
            5
        );
        assert_eq!(find_first_new_row(&emitted_rows, &["a", "b", "", "c", "", "d"]), 2);
        assert_eq!(find_first_new_row(&emitted_rows, &["x", "", "y"]), 0);
    }
}
