//! Estimates whether the screen may show a menu, including one that `menu::find_menu` cannot parse.
//!
//! `find_menu` must be precise, because keys are pressed in the menus that it returns. This
//! estimate accepts more screens, and only prevents a line from being classified as a prompt, or
//! has the screen shown to the user.

use super::row_prefix::RowPrefix;
use crate::emulator::{Emulator, StyledRow, measure_width};
use crate::engine::detect::prompt_shape::has_common_prompt_suffix;

/// How many rows above the cursor are searched for a menu's selected row.
const MAX_SEARCH_ROWS: usize = 24;

#[derive(Clone, Copy, PartialEq)]
pub enum MenuLikelihood {
    None,
    /// Some rows resemble a menu, but may be a banner: the cursor is below them, after a prompt.
    AbovePrompt,
    /// The program draws more than an input line.
    Possible,
    /// The program has also cleared the screen for that drawing.
    FillsScreen,
}

/// `first_row` is the first row printed since the last input. With `is_paste_enabled`, a line
/// editor is active, and may show hints below its line.
pub fn estimate_menu_likelihood(
    emulator: &Emulator,
    first_row: usize,
    is_paste_enabled: bool,
) -> MenuLikelihood {
    let fills_screen =
        !emulator.is_cursor_visible() && emulator.top_row_number() >= first_row.max(1);
    let first_row = first_row.max(emulator.cursor_row_number().saturating_sub(MAX_SEARCH_ROWS));
    let rows: Vec<_> = emulator.rows_from(first_row).collect();
    let is_item_pair = |[upper, lower]: &&[StyledRow; 2]| {
        is_selected_next_to(upper.text, lower.text) || is_selected_next_to(lower.text, upper.text)
    };
    let item_rows: Vec<_> = rows.array_windows().filter(is_item_pair).flatten().collect();
    let has_highlight =
        !is_paste_enabled && rows.iter().any(|row| row.is_highlighted() && !row.has_cursor);
    let is_drawing =
        !emulator.is_cursor_visible() || !is_paste_enabled && emulator.has_text_below_cursor();
    let line = emulator.cursor_line();
    let is_at_prompt =
        line.ends_with(' ') && (has_common_prompt_suffix(line) || line.ends_with(": "));
    if item_rows.is_empty() && !has_highlight && !is_drawing {
        MenuLikelihood::None
    } else if is_at_prompt && !is_drawing && !item_rows.iter().any(|row| row.has_cursor) {
        MenuLikelihood::AbovePrompt
    } else if fills_screen {
        MenuLikelihood::FillsScreen
    } else {
        MenuLikelihood::Possible
    }
}

/// Whether `row` has a pointer or a bullet before its label, and the label of `adjacent_row` starts
/// in the same column after blanks.
fn is_selected_next_to(row: &str, adjacent_row: &str) -> bool {
    let (prefix, adjacent_prefix) = (RowPrefix::parse(row), RowPrefix::parse(adjacent_row));
    let have_labels = prefix.length < row.len() && adjacent_prefix.length < adjacent_row.len();
    let adjacent_indent = &adjacent_row[..adjacent_prefix.length];
    let is_aligned = measure_width(&row[..prefix.length]) == measure_width(adjacent_indent);
    (prefix.has_pointer || prefix.has_bullet)
        && have_labels
        && adjacent_indent.trim().is_empty()
        && is_aligned
}
