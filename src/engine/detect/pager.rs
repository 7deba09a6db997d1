//! Recognises the status line of a pager.

use std::sync::LazyLock;

use regex::Regex;

use crate::profile::PAGER;
use crate::types::compile_regex;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pager {
    /// Reads single keys, as at `--More--`.
    More,
    /// Reads single keys, and shows its last page: `(END)`.
    End,
    /// Reads a letter and Enter.
    Line,
}

pub fn detect_pager(line: &str) -> Option<Pager> {
    static PAGER_REGEX: LazyLock<Regex> = LazyLock::new(|| compile_regex(PAGER));
    // The character search comes first, so that most turns never compile the regex.
    if !line.contains(['-', '(']) || !PAGER_REGEX.is_match(line.trim_end()) {
        None
    } else if line.contains("<RET>") {
        Some(Pager::Line)
    } else if line.contains("(END)") {
        Some(Pager::End)
    } else {
        Some(Pager::More)
    }
}
