//! Recognises a fuzzy finder: a text field that filters a list, and in which Enter submits the
//! selected item instead of the typed text.

use std::sync::LazyLock;

use regex::Regex;

use super::key_help::is_key_help;
use super::row_prefix::{RowPrefix, extract_label, has_alphanumeric};
use crate::emulator::{Emulator, StyledRow};
use crate::engine::detect::prompt_shape::has_common_prompt_suffix;
use crate::types::compile_regex;

fn has_item_marker(row: &StyledRow) -> bool {
    let prefix = RowPrefix::parse(row.text);
    (prefix.has_pointer || prefix.has_bullet) && has_alphanumeric(row.text)
}

/// Whether the cursor is in a query line, with a match counter or a list next to it.
pub fn is_visible(emulator: &Emulator) -> bool {
    static MATCH_COUNTER: LazyLock<Regex> =
        LazyLock::new(|| compile_regex(r"^[^0-9A-Za-z]*[0-9]+/[0-9]+( |$)"));
    if !emulator.is_cursor_visible() || !emulator.is_cursor_positioned() {
        return false;
    }
    let cursor = emulator.cursor();
    let mut tokens = cursor.text_before.split_whitespace();
    if !tokens.any(|token| has_common_prompt_suffix(token) || token.ends_with(':')) {
        return false;
    }
    let get_rows_below =
        || emulator.rows_from(cursor.row.number + 1).filter(|row| has_alphanumeric(row.text));
    let mut adjacent_rows = emulator.rows_from(cursor.row.number.saturating_sub(1)).take(3);
    // A separator line may lie between the query and its list.
    let mut nearby_rows = emulator.rows_from(cursor.row.number.saturating_sub(2)).take(5);
    let has_gutter = |row: StyledRow| {
        !row.has_cursor && row.text.starts_with("▌ ") && has_alphanumeric(row.text)
    };
    let is_counter = |row: StyledRow| {
        !row.has_cursor
            && row.text.starts_with(' ')
            && row.text.contains('/')
            && MATCH_COUNTER.is_match(row.text)
    };
    get_rows_below().count() > 1 && get_rows_below().any(|row| has_item_marker(&row))
        || adjacent_rows.any(is_counter)
        || nearby_rows.any(has_gutter)
}

/// Whether `label` contains the characters of `query` in order, ignoring case.
fn matches_query(label: &str, query: &str) -> bool {
    let mut characters = label.chars().flat_map(char::to_lowercase);
    let mut query = query.chars().flat_map(char::to_lowercase).filter(|c| !c.is_whitespace());
    query.all(|expected| characters.any(|c| c == expected))
}

/// Whether Enter would submit `answer`: none of the `rows` is a list item, or the selected item has
/// exactly that label. With `may_be_list`, a row that matches the answer is an item even without a
/// marker, and only its style shows that it is selected.
pub fn submits_answer<'a>(
    rows: impl Iterator<Item = StyledRow<'a>>,
    answer: &str,
    may_be_list: bool,
) -> bool {
    let is_match = |row: &StyledRow| {
        may_be_list
            && !is_key_help(row.text)
            && has_alphanumeric(row.text)
            && matches_query(row.text, answer)
    };
    let items: Vec<_> = rows.filter(|row| has_item_marker(row) || is_match(row)).collect();
    let get_rank = |row: &StyledRow| {
        let prefix = RowPrefix::parse(row.text);
        (prefix.has_pointer, has_item_marker(row), row.style_at(prefix.length).emphasis_score())
    };
    let highest_rank = items.iter().map(get_rank).max();
    let mut selected_items = items.iter().filter(|row| Some(get_rank(row)) == highest_rank);
    selected_items.all(|row| extract_label(row.text) == answer.trim())
}
