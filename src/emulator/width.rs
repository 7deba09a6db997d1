//! Measures text in terminal cells.

use unicode_width::UnicodeWidthChar;

use super::printable_run::is_printable_ascii;

/// Returns the column after `c`, when it is written at `column`. Emoji join with `previous_char`,
/// as they do in TUI libraries.
pub fn column_after(column: usize, previous_char: char, c: char) -> usize {
    match (previous_char, c) {
        (_, ' '..='~') => column + 1,
        (_, '\t') => (column / 8 + 1) * 8,
        ('\u{200d}', '\u{2000}'..) | ('\u{2000}'.., '\u{1f3fb}'..='\u{1f3ff}') => column,
        ('\u{a0}'.., '\u{fe0f}') if previous_char.width() == Some(1) => column + 1,
        _ => column + c.width().unwrap_or(0),
    }
}

/// Yields each character's byte offset, its column, and the column after it.
pub fn char_spans(
    text: &str,
    column: usize,
    previous_char: char,
) -> impl Iterator<Item = (usize, usize, usize)> {
    text.char_indices().scan((column, previous_char), |(column, previous_char), (offset, c)| {
        let next_column = column_after(*column, std::mem::replace(previous_char, c), c);
        Some((offset, std::mem::replace(column, next_column), next_column))
    })
}

pub fn measure_width(text: &str) -> usize {
    if is_printable_ascii(text.as_bytes()) {
        text.len()
    } else {
        char_spans(text, 0, ' ').last().map_or(0, |(.., next_column)| next_column)
    }
}

/// Returns how many bytes of `text` fit between `column` and the margin, and the column after them.
pub fn fit_to_margin(
    text: &str,
    column: usize,
    previous_char: char,
    column_count: usize,
) -> (usize, usize) {
    let prefix = &text.as_bytes()[..text.len().min(column_count.saturating_sub(column))];
    if !prefix.is_empty() && is_printable_ascii(prefix) {
        return (prefix.len(), column + prefix.len());
    }
    let mut end_column = column;
    for (offset, column, next_column) in char_spans(text, column, previous_char) {
        if next_column > column_count {
            return (offset, column);
        }
        end_column = next_column;
    }
    (text.len(), end_column)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn emoji_width_is_two_cells_for_any_code_point_count() {
        for emoji in ["👩‍💻", "⚠️", "👍🏽", "🇩🇪", "👨‍👩‍👧", "✅"]
        {
            assert_eq!(measure_width(&format!("a{emoji}b")), 4, "{emoji}");
        }
    }
}
