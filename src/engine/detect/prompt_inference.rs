//! Infers the prompt of a program without a profile, from the line at which it first waits.
//!
//! A prompt can have several variants, such as `db=#` and `db=*#`. Each variant becomes a regex in
//! which counters, dates and paths may vary, so `In [1]:` also matches `In [2]:`.

use regex::{Captures, Regex};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::line_features::LineFeatures;
use super::prompt_shape::has_common_prompt_suffix;
use crate::profile::{PartialMatcher, Pattern};

/// Beyond this count, the oldest variant other than the first is dropped.
const MAX_VARIANT_COUNT: usize = 16;
const MAX_ANSWERED_LINE_COUNT: usize = 16;
/// Replaces a word that differs between variants.
const ANY_WORD_PATTERN: &str = r"[\w./-]+";

#[derive(Default)]
pub struct PromptInference {
    /// The name of the session's directory, which the prompt may contain.
    pub directory_name: String,
    /// The normalized text and the row number of each line that the user has answered as a
    /// question. A line that is repeated in another row is a prompt after all.
    answered_lines: Vec<(String, usize)>,
    variants: Vec<Vec<PromptToken>>,
    prompt_patterns: Option<(Pattern, PartialMatcher)>,
}

/// A word or a symbol of a prompt, as a regex.
#[derive(Clone)]
struct PromptToken {
    pattern: String,
    is_word: bool,
}

impl PromptInference {
    /// The regex for the prompt, and a matcher for its prefixes. The end of a line that matches a
    /// prefix is not streamed, since it may become the prompt.
    pub fn prompt_patterns(&self) -> Option<&(Pattern, PartialMatcher)> {
        self.prompt_patterns.as_ref()
    }

    pub fn set_first_prompt(&mut self, line: &str) {
        self.variants.clear();
        self.add_variant(line);
    }

    pub fn add_variant(&mut self, line: &str) {
        if self.variants.len() == MAX_VARIANT_COUNT {
            self.variants.remove(1);
        }
        self.variants.push(tokenize_prompt(line, &self.directory_name));
        let alternatives = self.variants.iter().map(|tokens| build_anchored_pattern(tokens));
        let source = Vec::from_iter(alternatives).join("|");
        if let Ok(partial_matcher) = PartialMatcher::new([source.as_str()], true)
            && let Ok(pattern) = Pattern::try_from(source)
        {
            self.prompt_patterns = Some((pattern, partial_matcher));
        }
    }

    /// Records that the user has answered `line`, which is not a known prompt.
    pub fn record_answered_line(&mut self, line: &str, row_number: usize) {
        if self.answered_lines.len() == MAX_ANSWERED_LINE_COUNT {
            self.answered_lines.remove(0);
        }
        self.answered_lines.push((self.normalize_line(line.trim_end()), row_number));
    }

    /// A counter may vary in `db:1>`, but `Delete a1:` and `Delete a2:` are different questions.
    fn normalize_line(&self, line: &str) -> String {
        if has_common_prompt_suffix(line) && !LineFeatures::new(line).has_sentence() {
            build_anchored_pattern(&tokenize_prompt(line, &self.directory_name))
        } else {
            line.to_owned()
        }
    }

    /// A new process may ask a question at a line that was the previous process's prompt, so the
    /// prompt must be inferred again.
    pub fn reset_for_restart(&mut self) {
        self.answered_lines.clear();
        self.prompt_patterns = None;
    }

    pub fn was_answered_in_other_row(&self, line: &str, row_number: usize) -> bool {
        let mut other_rows =
            self.answered_lines.iter().filter(|(_, number)| *number != row_number).peekable();
        // The early return avoids the regex that `tokenize_prompt` compiles.
        if other_rows.peek().is_none() {
            return false;
        }
        let normalized_line = self.normalize_line(line);
        other_rows.any(|(text, _)| *text == normalized_line)
    }

    /// Builds one regex for all variants, and for other lines that differ at the same tokens.
    pub fn build_general_pattern(&self) -> Option<String> {
        let (first_variant, other_variants) = self.variants.split_first()?;
        let mut variations = vec![TokenVariation::default(); first_variant.len() + 1];
        for variant in other_variants {
            record_variations(first_variant, variant, &mut variations);
        }
        let mut pattern = String::from("^");
        for (index, variation) in variations.iter().enumerate() {
            pattern.extend(variation.insertions.iter().map(|insertion| make_optional(insertion)));
            let Some(token) = first_variant.get(index) else { break };
            let token_pattern =
                if variation.is_variable { ANY_WORD_PATTERN } else { &token.pattern };
            if variation.is_optional {
                pattern += &make_optional(token_pattern);
            } else {
                pattern += token_pattern;
            }
        }
        Some(pattern + "$")
    }
}

/// How the other variants of a prompt differ from the first variant, at one of its tokens.
#[derive(Clone, Default)]
struct TokenVariation {
    /// The patterns that other variants have before this token, such as that of `(venv) `.
    insertions: Vec<String>,
    is_variable: bool,
    is_optional: bool,
}

fn record_variations(
    first_variant: &[PromptToken],
    other_variant: &[PromptToken],
    variations: &mut [TokenVariation],
) {
    let generalize_token = |token: &PromptToken| {
        if token.is_word { ANY_WORD_PATTERN.to_owned() } else { token.pattern.clone() }
    };
    let [first_patterns, other_patterns] = [first_variant, other_variant]
        .map(|tokens| Vec::from_iter(tokens.iter().map(generalize_token)));
    for operation in capture_diff_slices(Algorithm::Myers, &first_patterns, &other_patterns) {
        let (tag, first_range, other_range) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            for (index, token) in first_range.zip(&other_variant[other_range]) {
                variations[index].is_variable |= token.pattern != first_variant[index].pattern;
            }
            continue;
        }
        let insertion = other_patterns[other_range].concat();
        let insertions = &mut variations[first_range.start].insertions;
        if !insertion.is_empty() && !insertions.contains(&insertion) {
            insertions.push(insertion);
        }
        for variation in &mut variations[first_range] {
            variation.is_optional = true;
        }
    }
}

fn make_optional(pattern: &str) -> String {
    match pattern.trim_prefix('\\').chars().count() {
        1 => format!("{pattern}?"),
        _ => format!("({pattern})?"),
    }
}

fn build_anchored_pattern(tokens: &[PromptToken]) -> String {
    format!("^{}$", String::from_iter(tokens.iter().map(|token| token.pattern.as_str())))
}

/// Numbers, dates, paths and `directory_name` become patterns that also match other values.
fn tokenize_prompt(line: &str, directory_name: &str) -> Vec<PromptToken> {
    let directory = regex::escape(if directory_name.is_empty() { "/" } else { directory_name });
    let token_source = format!(
        r"(?<before>^|[\s:\[(<])(?:(?<path>[~/](?:.*{directory}|[\w./~-]*))|(?<name>{directory}\b{{end-half}}))|(?<number> *\d+)|(?<date>\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|[AP]M|[ap]m)\b)|(?<word>\pL+(?:[_./-]\pL+)*)|."
    );
    let create_symbol = |pattern: String| PromptToken { pattern, is_word: false };
    let create_tokens = |captures: Captures| {
        let separator = captures.name("before").filter(|separator| !separator.is_empty());
        let group_patterns =
            [("path", "[~/].*"), ("name", r"\S+"), ("number", r" *\d+"), ("date", r"\pL+")];
        let token = match group_patterns.iter().find(|(group, _)| captures.name(group).is_some()) {
            Some(("number", _)) if !captures[0].starts_with(' ') => create_symbol(r"\d+".into()),
            Some(&(_, pattern)) => create_symbol(pattern.into()),
            None => PromptToken {
                pattern: escape_regex(&captures[0]),
                is_word: captures.name("word").is_some(),
            },
        };
        let separator = separator.map(|separator| create_symbol(escape_regex(separator.as_str())));
        separator.into_iter().chain([token])
    };
    match Regex::new(&token_source) {
        Ok(token_regex) => token_regex.captures_iter(line).flat_map(create_tokens).collect(),
        Err(_) => vec![create_symbol(escape_regex(line))],
    }
}

/// Escapes `text` for a regex. Unlike `regex::escape`, it leaves symbols such as `#` and `-`
/// unescaped, since people read the result in a profile.
pub fn escape_regex(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if r"\.+*?()|[]{}^$".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inferred_pattern_matches_other_counters_dates_and_paths() {
        for (first_prompt, matching_line, other_line) in [
            ("ops[9]%", "ops[10]%", "ops%"),
            ("[Mon Jan  4 11:59:59 PM] $", "[Tue Feb 14 12:00:00 AM] $", "$"),
            ("me@box:~/src/my app#", "me@box:/#", "me@other:/#"),
            ("[me@box my app]$", "[me@box src]$", "[me@box]$"),
            ("/private/x>", "~/a b>", "x>"),
            ("(gdb)", "(gdb)", "gdb"),
        ] {
            let tokens = tokenize_prompt(first_prompt, "my app");
            let pattern = Regex::new(&build_anchored_pattern(&tokens)).unwrap();
            assert!(pattern.is_match(matching_line) && !pattern.is_match(other_line), "{pattern}");
        }
    }

    #[test]
    fn general_pattern_generalizes_tokens_that_differ_between_variants() {
        for (variants, expected) in [
            (&["db>"][..], "^db>$"),
            (&["postgres=#", "postgres=*#", "shop=#"], r"^[\w./-]+=\*?#$"),
            (&["me$", "(venv) me$"], r"^(\([\w./-]+\) )?me\$$"),
        ] {
            let mut inference = PromptInference::default();
            variants.iter().for_each(|line| inference.add_variant(line));
            assert_eq!(inference.build_general_pattern().unwrap(), expected);
        }
    }
}
