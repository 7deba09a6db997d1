//! Regexes that are matched against complete and incomplete lines.

use std::sync::Mutex;

use regex::{Captures, Regex};
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::types::compile_regex;

const NEVER_MATCHING_REGEX: &str = "[a&&b]";

/// A regex that matches a line with or without its trailing spaces.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, description = "", extend("x-regex" = true))]
pub struct Pattern(#[schemars(with = "String")] pub Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(source: String) -> Result<Self, Self::Error> {
        Regex::new(&source).map(Self)
    }
}

/// Calls `try_match` on `line` without and with trailing spaces. Line editors often draw the space
/// after a prompt as a cursor move, so a pattern that ends in a space must match without it.
fn match_with_optional_spaces<T>(
    line: &str,
    mut try_match: impl FnMut(&str) -> Option<T>,
) -> Option<T> {
    let trimmed = line.trim_end_matches(' ');
    try_match(trimmed).or_else(|| match line.len() - trimmed.len() {
        0 => try_match(&format!("{line} ")),
        _ => try_match(line),
    })
}

impl Pattern {
    pub fn never() -> Self {
        Self(compile_regex(NEVER_MATCHING_REGEX))
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub fn is_never(&self) -> bool {
        self.0.as_str() == NEVER_MATCHING_REGEX
    }

    pub fn is_match(&self, line: &str) -> bool {
        match_with_optional_spaces(line, |line| self.0.is_match(line).then_some(())).is_some()
    }

    /// Calls `extract` on the captures of the first match, without or with trailing spaces.
    pub fn captures<T>(&self, line: &str, extract: impl Fn(&Captures) -> T) -> Option<T> {
        match_with_optional_spaces(line, |line| self.0.captures(line).as_ref().map(&extract))
    }

    /// Returns the name and text of each named group that participates in the match.
    pub fn named_captures(&self, line: &str) -> Vec<(String, String)> {
        let names = || self.0.capture_names().flatten();
        if names().next().is_none() {
            return Vec::new();
        }
        let extract_named = |captures: &Captures| {
            let extract_pair =
                |name: &str| Some((name.to_owned(), captures.name(name)?.as_str().to_owned()));
            names().filter_map(extract_pair).collect()
        };
        self.captures(line, extract_named).unwrap_or_default()
    }

    pub fn has_capture(&self, name: &str) -> bool {
        self.0.capture_names().any(|capture| capture == Some(name))
    }
}

/// Tests whether an incomplete line is a prefix of a possible match for a set of patterns.
pub struct PartialMatcher {
    dfa: DFA,
    cache: Mutex<Cache>,
    anchored: Anchored,
}

impl PartialMatcher {
    /// If `is_anchored`, a match must begin at the start of the text.
    pub fn new<'a>(
        patterns: impl IntoIterator<Item = &'a str>,
        is_anchored: bool,
    ) -> anyhow::Result<Self> {
        let sources: Vec<_> = patterns.into_iter().collect();
        let config = DFA::config()
            .match_kind(MatchKind::All)
            .unicode_word_boundary(true)
            .skip_cache_capacity_check(true);
        let dfa = DFA::builder().configure(config).build_many(&sources)?;
        let anchored = if is_anchored || sources.is_empty() { Anchored::Yes } else { Anchored::No };
        Ok(Self { cache: Mutex::new(dfa.create_cache()), dfa, anchored })
    }

    /// Returns the first of `offsets` from which `line` could still match.
    pub fn find_partial_match(
        &self,
        line: &str,
        mut offsets: impl Iterator<Item = usize>,
    ) -> Option<usize> {
        let cache = &mut *self.cache.lock().expect("no search panics");
        let line = line.trim_end_matches(' ').as_bytes();
        // If the DFA fails (at a word boundary next to non-ASCII text), a match is assumed, so the
        // caller keeps buffering.
        offsets.find(|&offset| {
            self.is_partial_match(cache, line.get(offset..).unwrap_or_default()).unwrap_or(true)
        })
    }

    fn is_partial_match(&self, cache: &mut Cache, text: &[u8]) -> Option<bool> {
        let config = start::Config::new().anchored(self.anchored);
        let mut state = self.dfa.start_state(cache, &config).ok()?;
        for &byte in text {
            if state.is_tagged() {
                break;
            }
            state = self.dfa.next_state(cache, state, byte).ok()?;
        }
        Some(!state.is_dead())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compile_pattern(source: &str) -> Pattern {
        Pattern::try_from(source.to_owned()).unwrap()
    }

    #[test]
    fn trailing_spaces_are_optional_on_both_sides() {
        assert!(compile_pattern("^>$").is_match("> "));
        assert!(compile_pattern("^> $").is_match(">"));
        assert!(!compile_pattern("^> $").is_match("> x"));
    }

    #[test]
    fn partial_match_fails_once_no_pattern_can_match() {
        let matcher = PartialMatcher::new([r"^exit \d+$", "^Run"], false).unwrap();
        let may_match = |line| matcher.find_partial_match(line, 0..1).is_some();
        assert!(may_match("ex") && may_match("exit 1  ") && may_match("Running on"));
        assert!(!may_match("exit 1x") && !may_match("hello"));
        assert_eq!(PartialMatcher::new([], false).unwrap().find_partial_match("a", 0..1), None);
    }
}
