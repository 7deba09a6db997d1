//! Encodes keys by name, for menu navigation and for a message such as `keys: down enter`.

use std::sync::LazyLock;

use regex::Regex;

use crate::engine::detect::key_sequence::{KEYS_MESSAGE_EXAMPLE, strip_keys_prefix};
use crate::engine::detect::text::escape_control_chars;
use crate::types::compile_regex;

/// Each key is written only after the previous one has been read, so a longer list would be slow.
const MAX_KEY_COUNT: usize = 200;
const NAMED_KEYS: [(&str, &str); 21] = [
    ("enter", "\r"),
    ("space", " "),
    ("tab", "\t"),
    ("shift-tab", "\x1b[Z"),
    ("esc", "\x1b"),
    ("backspace", "\x7f"),
    ("delete", "\x1b[3~"),
    ("pageup", "\x1b[5~"),
    ("pagedown", "\x1b[6~"),
    ("f1", "\x1bOP"),
    ("f2", "\x1bOQ"),
    ("f3", "\x1bOR"),
    ("f4", "\x1bOS"),
    ("f5", "\x1b[15~"),
    ("f6", "\x1b[17~"),
    ("f7", "\x1b[18~"),
    ("f8", "\x1b[19~"),
    ("f9", "\x1b[20~"),
    ("f10", "\x1b[21~"),
    ("f11", "\x1b[23~"),
    ("f12", "\x1b[24~"),
];
/// Each has two encodings: `ESC [ A`, and `ESC O A` if the program has enabled application cursor
/// keys.
const CURSOR_KEYS: [(&str, char); 6] =
    [("up", 'A'), ("down", 'B'), ("right", 'C'), ("left", 'D'), ("home", 'H'), ("end", 'F')];

/// Returns the sequence that the key called `name` sends, or `None` for an unknown name.
pub fn encode_key(name: &str, has_application_keys: bool) -> Option<String> {
    let name = name.to_lowercase();
    if let Some((_, letter)) = CURSOR_KEYS.iter().find(|(key_name, _)| *key_name == name) {
        return Some(format!("\x1b{}{letter}", if has_application_keys { 'O' } else { '[' }));
    }
    match name.strip_prefix("ctrl-").map(str::as_bytes) {
        Some(&[letter @ b'a'..=b'z']) => Some(char::from(letter & 0x1f).into()),
        _ => NAMED_KEYS
            .iter()
            .find(|(key_name, _)| *key_name == name)
            .map(|(_, keys)| (*keys).to_owned()),
    }
}

/// Returns one sequence for each key of a `keys:` message, or an error message for the user.
pub fn parse_keys_message(
    message: &str,
    has_application_keys: bool,
) -> Result<Vec<String>, String> {
    static KEY_TOKEN: LazyLock<Regex> =
        LazyLock::new(|| compile_regex(r#""(?<text>[^"\n]+)"|\S+"#));
    let mut keys = Vec::new();
    for captures in KEY_TOKEN
        .captures_iter(strip_keys_prefix(message).unwrap_or_default())
        .take(MAX_KEY_COUNT + 1)
    {
        keys.push(match (captures.name("text"), &captures[0]) {
            (Some(text), _) => escape_control_chars(text.as_str()),
            (None, token) if token.chars().count() == 1 => escape_control_chars(token),
            (None, token) => encode_key(token, has_application_keys).ok_or_else(|| {
                format!(
                    "`{token}` is no key. Put text in double quotes. The keys are up, down, left, right, \
                     home, end, enter, space, tab, shift-tab, esc, backspace, delete, pageup, pagedown, \
                     f1 to f12, ctrl-a to ctrl-z, and any single character."
                )
            })?,
        });
    }
    match keys.len() {
        1..=MAX_KEY_COUNT => Ok(keys),
        _ => Err(format!("Name between 1 and {MAX_KEY_COUNT} keys, as in {KEYS_MESSAGE_EXAMPLE}.")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::detect::key_sequence::is_keys_message;

    #[test]
    fn parse_keys_message_accepts_names_characters_and_quoted_text() {
        let keys = parse_keys_message("Keys: Down q \"enter\x1b it\" ctrl-x ENTER", true);
        assert_eq!(keys.unwrap(), ["\x1bOB", "q", "enter␛ it", "\x18", "\r"]);
        assert!(
            parse_keys_message("keys: hello", false).unwrap_err().starts_with("`hello` is no key")
        );
        assert!(parse_keys_message("keys:", false).is_err() && !is_keys_message("the keys: up"));
    }
}
