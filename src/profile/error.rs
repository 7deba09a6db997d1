//! An error in a profile, with the path of the offending key.

use std::sync::LazyLock;

use regex::Regex;
use serde_path_to_error::Segment;

use crate::types::compile_regex;

static BACKTICK_QUOTED: LazyLock<Regex> = LazyLock::new(|| compile_regex("`([^`]*)`"));

pub struct ProfileError {
    /// The table names and array indices that lead to the key.
    pub key_path: Vec<String>,
    pub message: String,
}

impl ProfileError {
    /// `key_path` has the form `rule.0.title`.
    pub fn new(key_path: &str, message: String) -> Self {
        Self { key_path: key_path.split('.').map(str::to_owned).collect(), message }
    }
}

impl From<serde_path_to_error::Error<toml::de::Error>> for ProfileError {
    fn from(error: serde_path_to_error::Error<toml::de::Error>) -> Self {
        let format_segment = |segment: &Segment| match segment {
            Segment::Seq { index } => Some(index.to_string()),
            Segment::Map { key } => Some(key.clone()),
            Segment::Enum { .. } | Segment::Unknown => None,
        };
        let key_path = error.path().iter().filter_map(format_segment).collect();
        let message = error.inner().message().trim();
        // serde quotes the name that it found, and then the expected names.
        let names: Vec<_> = BACKTICK_QUOTED
            .captures_iter(message)
            .map(|captures| captures.extract::<1>().1[0])
            .collect();
        let message = match (message.split('`').next(), &names[..]) {
            (Some(prefix @ ("unknown field " | "unknown variant ")), [name, known_names @ ..]) => {
                let noun = if prefix.contains("field") { "key" } else { "value" };
                let list_known_names =
                    || format!(" Here it can be one of {}.", known_names.join(", "));
                format!(
                    "unknown {noun} `{name}`.{}",
                    suggest_name(name, known_names).unwrap_or_else(list_known_names)
                )
            }
            (Some("missing field "), [name]) => format!("the key `{name}` is missing"),
            _ => message
                .replace("a sequence", "a list in [ ]")
                .replace("expected struct", "expected the table"),
        };
        Self { key_path, message }
    }
}

/// Returns a "Did you mean" sentence if `name` may be a typo of one of `known_names`.
pub fn suggest_name(name: &str, known_names: &[&str]) -> Option<String> {
    let name = name.to_lowercase().replace('_', "-");
    let distances =
        known_names.iter().map(|known| (strsim::damerau_levenshtein(&name, known), known));
    let (distance, closest) = distances.min_by_key(|(distance, _)| *distance)?;
    (distance <= 1 + name.len() / 4).then(|| format!(" Did you mean `{closest}`?"))
}
