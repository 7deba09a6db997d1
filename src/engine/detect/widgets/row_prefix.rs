//! Parses the symbols before the label of a menu item: a border, a pointer and a checkbox. In
//! `│ ❯ [x] api`, everything before `api` is the prefix.

struct CheckboxSymbols {
    unchecked: &'static [&'static str],
    checked: &'static [&'static str],
}

/// These are also used as radio buttons.
const ROUND_CHECKBOXES: CheckboxSymbols = CheckboxSymbols {
    unchecked: &["( )", "○", "◯", "⬡", "◇"],
    checked: &["(x)", "(X)", "(*)", "(•)", "(o)", "●", "◉", "⦿", "⬢", "◆"],
};
const SQUARE_CHECKBOXES: CheckboxSymbols = CheckboxSymbols {
    unchecked: &["[ ]", "◻", "□", "☐", "⬚", "•", "·"],
    checked: &[
        "[x]", "[X]", "[*]", "[+]", "[✓]", "[✔]", "[•]", "◼", "■", "▣", "☑", "☒", "✓", "✔", "√",
    ],
};
const POINTERS: [&str; 15] =
    ["->", "=>", ">", "❯", "›", "»", "▶", "►", "▸", "→", "➜", "➤", "‣", "👉", "☞"];
/// These show that a list has more items than are visible.
const SCROLL_INDICATORS: [&str; 6] = ["↑", "↓", "▲", "▼", "^ ", "v "];

#[derive(Clone, Copy)]
pub struct Checkbox {
    pub is_checked: bool,
    pub is_round: bool,
    /// The byte offset in the row.
    pub offset: usize,
}

#[derive(Clone, Copy, Default)]
pub struct RowPrefix {
    pub has_pointer: bool,
    /// A symbol that may be a pointer, or only the bullet of a list.
    pub has_bullet: bool,
    pub checkbox: Option<Checkbox>,
    /// The length in bytes, which is also the offset of the label.
    pub length: usize,
}

pub fn is_border_char(c: char) -> bool {
    matches!(c, '\u{2500}'..='\u{257f}' | '|')
}

/// Arrows, shapes and ornaments, but not emoji, which belong to a label.
fn is_bullet(c: char) -> bool {
    matches!(c, '*' | '\u{2190}'..='\u{21ff}' | '\u{2580}'..='\u{25ff}' | '\u{276c}'..='\u{27bf}')
}

/// Returns the byte length of the first of `symbols` that is a prefix of `text`.
fn match_symbol(symbols: &[&str], text: &str) -> Option<usize> {
    symbols.iter().find(|symbol| text.starts_with(**symbol)).map(|symbol| symbol.len())
}

impl RowPrefix {
    pub fn parse(row: &str) -> Self {
        let mut prefix = Self::default();
        while let Some(length) = prefix.parse_symbol(&row[prefix.length..]) {
            prefix.length += length;
        }
        prefix
    }

    /// Records the symbol at the start of `text`, and returns its byte length.
    fn parse_symbol(&mut self, text: &str) -> Option<usize> {
        let first_char = text.chars().next()?;
        if first_char.is_whitespace() || is_border_char(first_char) {
            return Some(first_char.len_utf8());
        }
        // The text after a checkbox is the label, whatever it starts with.
        if self.checkbox.is_some() {
            return None;
        }
        for (symbols, is_round) in [(ROUND_CHECKBOXES, true), (SQUARE_CHECKBOXES, false)] {
            let checked_length = match_symbol(symbols.checked, text);
            if let Some(length) = match_symbol(symbols.unchecked, text).or(checked_length) {
                let is_checked = checked_length.is_some();
                self.checkbox = Some(Checkbox { is_checked, is_round, offset: self.length });
                return Some(length);
            }
        }
        if self.has_pointer || self.has_bullet {
            return None;
        }
        if let Some(length) = match_symbol(&POINTERS, text) {
            self.has_pointer = true;
            return Some(length);
        }
        // `^ ` and `v ` count only at offset 0.
        let may_be_indicator = self.length == 0 || !first_char.is_ascii();
        if may_be_indicator && let Some(length) = match_symbol(&SCROLL_INDICATORS, text) {
            return Some(length);
        }
        self.has_bullet = is_bullet(first_char);
        self.has_bullet.then_some(first_char.len_utf8())
    }
}

/// Returns the text of `row` without its prefix, a leading `? ` and a trailing border.
pub fn extract_label(row: &str) -> &str {
    let is_padding = |c: char| c.is_whitespace() || is_border_char(c);
    row[RowPrefix::parse(row).length..].trim_prefix("? ").trim_end_matches(is_padding)
}

pub fn has_alphanumeric(text: &str) -> bool {
    text.contains(char::is_alphanumeric)
}
