//! Compiles the regexes that are literals in the source code.

use regex::Regex;

/// Panics if `source` is invalid, so it must be a literal.
pub fn compile_regex(source: &str) -> Regex {
    Regex::new(source).expect("a valid regex")
}
