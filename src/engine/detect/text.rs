//! String functions that several parts of the engine share.

/// Counts the characters of `text` that an echo must show. Line editors may add or drop whitespace.
pub fn count_non_blank(text: &str) -> usize {
    text.chars().filter(|c| !c.is_whitespace()).count()
}

/// Replaces control characters, which would act as keys, with Unicode control pictures (␛ for
/// escape). Tabs and line feeds are kept.
pub fn escape_control_chars(text: &str) -> String {
    let escape_char = |c: char| match c {
        '\t' | '\n' => c,
        '\0'..' ' => char::from_u32(0x2400 + u32::from(c)).unwrap_or(char::REPLACEMENT_CHARACTER),
        '\x7f' => '␡',
        '\u{80}'..='\u{9f}' => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    text.chars().map(escape_char).collect()
}

/// Returns the offset of the longest suffix of `text` that is a prefix of `marker`, or `text.len()`
/// if there is none. For `a </th` and `</think>`, the offset is 2.
pub fn find_overlap_start(text: &str, marker: &str) -> usize {
    let mut offsets = text.len().saturating_sub(marker.len())..text.len();
    offsets
        .find(|&offset| text.get(offset..).is_some_and(|suffix| marker.starts_with(suffix)))
        .unwrap_or(text.len())
}
