//! Text heuristics for whether a line asks something, whichever program prints it.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::types::compile_regex;

pub const QUESTION_MARKS: [char; 3] = ['?', '？', '؟'];

static YES_NO_HINT: LazyLock<Regex> = LazyLock::new(|| {
    compile_regex(concat!(
        r"(?i-u:([\[(]|\? +)[\[(]?(?<allow>y|yes)([\])](es)?)? ?(/|or|,) ?[\[(]?(?<reject>no?)([\])]o?)?",
        r"([/,][ -~]*[\])]|[\])])?( \[\w+\]| \([yn]\))? ?[:?]?) *([>›»❯‣]+( (true|false|[Yy]es|[Nn]o))?)? *$"
    ))
});

/// One line and its features. The features are independent: none implies another unless its
/// documentation says so.
///
/// A feature that needs a regex or an allocation is computed on first use, and at most once. Eager
/// computation would compile those regexes at every start-up.
pub struct LineFeatures<'a> {
    text: Cow<'a, str>,
    has_yes_no_hint: OnceCell<bool>,
    has_request_wording: OnceCell<bool>,
    requests_key_press: OnceCell<bool>,
    has_interrupt_hint: OnceCell<bool>,
}

impl<'a> LineFeatures<'a> {
    pub fn new(text: impl Into<Cow<'a, str>>) -> Self {
        Self {
            text: text.into(),
            has_yes_no_hint: OnceCell::new(),
            has_request_wording: OnceCell::new(),
            requests_key_press: OnceCell::new(),
            has_interrupt_hint: OnceCell::new(),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the line ends in a hint such as `[Y/n]`.
    pub fn has_yes_no_hint(&self) -> bool {
        let text = self.text();
        // The character searches come first, so that most turns never compile the regex.
        *self.has_yes_no_hint.get_or_init(|| {
            text.contains(['n', 'N'])
                && text.contains(['[', '(', '?'])
                && YES_NO_HINT.is_match(text)
        })
    }

    /// Returns the answers of a yes/no hint, in the groups `allow` and `reject`.
    pub fn capture_yes_no_hint(&self) -> Option<Captures<'_>> {
        if self.has_yes_no_hint() { YES_NO_HINT.captures(self.text()) } else { None }
    }

    /// Whether the line has letters, and a question mark or the ending of a label. True for
    /// `Name:`, false for `...`.
    pub fn has_question_punctuation(&self) -> bool {
        let text = self.text();
        text.contains(char::is_alphabetic)
            && (text.contains(QUESTION_MARKS) || text.trim_end().ends_with([':', '：', ']', ')']))
    }

    /// Whether the line has a yes/no hint, or a `?` that ends a question. A `?` between spaces does
    /// not count, since shell prompts use it for untracked files.
    pub fn is_explicit_question(&self) -> bool {
        let text = self.text();
        let follows_word = |(offset, _): (usize, &str)| {
            text[..offset].ends_with(|c: char| c.is_alphanumeric() || "'\"".contains(c))
        };
        text.starts_with('?')
            || text.ends_with('?')
            || text.contains(&QUESTION_MARKS[1..])
            || text.match_indices("? ").any(follows_word)
            || self.has_yes_no_hint()
    }

    /// Whether the wording requests a value. True for `Your name:`, false for `Step 1:`.
    pub fn has_request_wording(&self) -> bool {
        static REQUEST_WORDING: LazyLock<Regex> = LazyLock::new(|| {
            compile_regex(concat!(
                r"[?？؟]|\[[^\]]+\]: *$|(?i-u:\b(enter|type|choose|select|pick|provide|specify|please|your|which|what)\b|",
                r"^(?u:\W)*(\w+ )?(\w*name|user|login|e-?mail|host|server|port|address|url|path|folder|directory|file|",
                r"title|description|region|city|age|value|number|amount|choice|option|input|command|query|you)\b(?u:[^:])*: *$)"
            ))
        });
        *self
            .has_request_wording
            .get_or_init(|| REQUEST_WORDING.is_match(self.text()) && !self.is_progress_report())
    }

    /// Whether the line has words such as `Press Enter`.
    pub fn requests_key_press(&self) -> bool {
        let is_key_verb = |word: &str| ["press", "hit"].contains(&word.to_lowercase().as_str());
        *self.requests_key_press.get_or_init(|| self.text.split_whitespace().any(is_key_verb))
    }

    /// Whether the line has words such as `Press Ctrl-C to stop`, which a busy program prints.
    pub fn has_interrupt_hint(&self) -> bool {
        const PHRASES: [&str; 6] =
            ["ctrl", "^c", "to stop", "to abort", "to cancel", "to interrupt"];
        *self.has_interrupt_hint.get_or_init(|| {
            let text = self.text.to_lowercase();
            PHRASES.iter().any(|phrase| text.contains(phrase)) && !text.contains("to continue")
        })
    }

    /// Whether the line starts like `Reading file:` or `Loaded name:`.
    pub fn is_progress_report(&self) -> bool {
        let first_word = self.text.split_whitespace().next().unwrap_or_default();
        (first_word.ends_with("ing") || first_word.ends_with("ed")) && !self.text.contains('?')
    }

    /// Whether the line contains natural language. True for `Press Enter to wipe`, false for
    /// `Tue Jan 5 me@box $`.
    pub fn has_sentence(&self) -> bool {
        let tokens = self.text.split_whitespace();
        let is_lowercase_word =
            |token: &str| is_natural_word(token) && token.starts_with(char::is_lowercase);
        let mut token_pairs = tokens.clone().zip(tokens.skip(1));
        token_pairs.any(|(first, second)| is_natural_word(first) && is_lowercase_word(second))
    }

    /// For the text before a prompt on its line: whether it reads as the start of a question, like
    /// `Press Enter to wipe `. Output that merely lacks a newline does not.
    pub fn is_question_prefix(&self) -> bool {
        let text = self.text();
        let ends_with_word =
            text.ends_with(' ') && text.split_whitespace().next_back().is_some_and(is_natural_word);
        ends_with_word || text.trim_end().ends_with(['?', ':']) || self.has_yes_no_hint()
    }

    /// Whether the line starts like `1) ` or `2. `.
    pub fn is_numbered_item(&self) -> bool {
        let text = self.text.trim_start();
        let after_number = text.trim_start_matches(|c: char| c.is_ascii_digit());
        after_number.len() < text.len()
            && (after_number.starts_with(") ") || after_number.starts_with(". "))
    }
}

/// Whether `token` is a word of natural language, and not a path or a part of a prompt.
fn is_natural_word(token: &str) -> bool {
    let word = token.trim_end_matches([',', '.', ':', '?', '!']);
    !word.is_empty() && word.chars().all(char::is_alphabetic)
}
