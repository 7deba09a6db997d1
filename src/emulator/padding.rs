//! Removes the padding with which a program fills the width of the terminal.
//!
//! Tools get a very wide terminal, so that they don't wrap their text. But a program that centres a
//! title or draws a box then makes lines that are far too wide for the user's editor.

use super::width::measure_width;

/// Up to this many columns, nothing is removed. The profile has chosen that width, and lines that
/// fill it are still readable.
const MAX_UNSHRUNK_COLUMN_COUNT: usize = 200;
/// A padded line is shrunk to this width.
const SHRUNK_COLUMN_COUNT: usize = 80;
/// A character that is repeated this often, such as a space or `─`, is padding.
const MIN_PADDING_CHAR_COUNT: usize = 40;

/// Whether `text`, which covers `cell_count` cells, was filled up to the margin, or centred.
pub fn is_padded(text: &str, cell_count: usize, column_count: usize) -> bool {
    if column_count <= MAX_UNSHRUNK_COLUMN_COUNT || cell_count < column_count / 2 {
        return false;
    }
    let indent = text.len() - text.trim_start_matches(' ').len();
    let is_full = cell_count + 2 >= column_count;
    let is_centred =
        indent >= MIN_PADDING_CHAR_COUNT && (cell_count + indent).abs_diff(column_count) <= 2;
    is_centred || is_full && (text.ends_with("   ") || split_runs(text).any(is_padding))
}

/// Splits `text` into runs that each repeat one character.
fn split_runs(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first = text.chars().next()?;
        let (run, rest) = text.split_at(text.len() - text.trim_start_matches(first).len());
        text = rest;
        Some(run)
    })
}

fn is_padding(run: &str) -> bool {
    run.len() >= MIN_PADDING_CHAR_COUNT
        && !run.starts_with(char::is_alphanumeric)
        && run.chars().count() >= MIN_PADDING_CHAR_COUNT
}

/// Shrinks the padding in `text`. Each run of it keeps its share of the width, so that the edges of
/// a box still line up.
pub fn shrink_padding(text: &str) -> String {
    let text = text.trim_end_matches(' ');
    let is_right_aligned = text.len() - text.trim_start_matches(' ').len() > SHRUNK_COLUMN_COUNT;
    let text = if is_right_aligned { text.trim_start_matches(' ') } else { text };
    let mut padding_width: usize =
        split_runs(text).filter(|run| is_padding(run)).map(measure_width).sum();
    let mut available_width =
        SHRUNK_COLUMN_COUNT.saturating_sub(measure_width(text).saturating_sub(padding_width));
    let mut shrunk = String::new();
    for run in split_runs(text) {
        if is_padding(run) {
            let run_width = available_width * measure_width(run) / padding_width.max(1);
            shrunk.extend(run.chars().take(run_width.max(2)));
            available_width -= run_width;
            padding_width -= measure_width(run);
        } else {
            shrunk.push_str(run);
        }
    }
    shrunk
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shrink_if_padded(text: &str) -> String {
        if is_padded(text, measure_width(text), 1000) {
            shrink_padding(text)
        } else {
            text.to_owned()
        }
    }

    #[test]
    fn lines_that_fill_the_terminal_are_shrunk() {
        assert_eq!(shrink_if_padded(&format!("{:1000}", "  text")), "  text");
        assert_eq!(shrink_if_padded(&format!("{:^1000}", "title")), "title");
        assert_eq!(shrink_if_padded(format!("{:^1000}", "title").trim_end()), "title");
        assert_eq!(shrink_if_padded(&format!("╭{:─^998}╮", " a ")), format!("╭{:─^78}╮", " a "));
        assert_eq!(shrink_if_padded(&format!("│{:998}│", " text")), format!("│{:78}│", " text"));
    }

    #[test]
    fn long_lines_without_padding_are_unchanged() {
        for text in [format!("{:900}", "a"), "=".repeat(700), "x".repeat(1000), "a ".repeat(500)] {
            assert_eq!(shrink_if_padded(&text), text);
        }
    }
}
