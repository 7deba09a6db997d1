//! Merges a profile with the profiles that it `extends`, and reports each error with its file and
//! line.

use std::ops::Range;

use anyhow::{Error, Result, anyhow};
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use super::error::ProfileError;
use super::validate::validate_profile;
use super::{ProfileFile, ProfileSource};

/// The arrays that a child profile extends instead of replacing. Its elements go first, since the
/// first match wins.
const EXTENDED_ARRAYS: [&str; 4] = ["question", "rule", "json", "trust"];

struct ProfileLayer {
    source: ProfileSource,
    text: String,
    table: Table,
}

pub fn read_profile_file(source: ProfileSource) -> Result<ProfileFile> {
    let mut layers = vec![ProfileLayer::read(source)?];
    while let Some(child) = layers.last()
        && let Some(Value::String(name)) = child.table.get("extends")
    {
        let create_error = |message: String| {
            child.format_error(child.find_key(&["extends".into()]).0, "extends", &message)
        };
        let source = ProfileSource::find(name, Some(&child.source))
            .map_err(|error| create_error(error.to_string()))?;
        if layers.iter().any(|layer| layer.source.is_same_file(&source)) {
            return Err(create_error(format!("{source} extends itself")));
        } else if source.path().is_some_and(|path| !path.exists()) {
            return Err(create_error(format!("there is no file {source}")));
        }
        layers.push(ProfileLayer::read(source)?);
    }
    let mut table = Table::new();
    for layer in layers.iter().rev() {
        merge_tables(&mut table, layer.table.clone(), &[]);
    }
    let file = serde_path_to_error::deserialize(table).map_err(ProfileError::from);
    file.and_then(|file| validate_profile(&file).map(|()| file))
        .map_err(|error| locate_error(&layers, error))
}

/// Merges `overrides` into `base`. `path` is the key path of both tables.
fn merge_tables(base: &mut Table, overrides: Table, path: &[&str]) {
    for (key, value) in overrides {
        let path = [path, &[&key]].concat();
        // A JSON message is replaced as a whole, since a mix of two would be invalid for the tool.
        let is_message =
            matches!(path[..], ["send", _] | ["mode" | "model", "set"] | ["commands", _, "send"]);
        let is_extended = path.len() == 1 && EXTENDED_ARRAYS.contains(&&*key);
        match (base.get_mut(&key), value) {
            (Some(Value::Table(old)), Value::Table(new)) if !is_message => {
                merge_tables(old, new, &path)
            }
            (Some(Value::Array(old)), Value::Array(new)) if is_extended => {
                old.splice(..0, new);
            }
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

/// Reports the error in the first layer that defines the longest prefix of its key path.
fn locate_error(
    layers: &[ProfileLayer],
    ProfileError { mut key_path, message }: ProfileError,
) -> Error {
    let names = key_path.iter().filter(|segment| segment.parse::<usize>().is_err());
    let name = Vec::from_iter(names.map(String::as_str)).join(".");
    let (mut best_layer, mut best_span, mut best_depth) = (&layers[0], 0..0, 0);
    for layer in layers {
        let (span, depth) = layer.find_key(&key_path);
        if depth > best_depth {
            (best_layer, best_span, best_depth) = (layer, span, depth);
        }
        // This layer's elements come first in a merged array, so the index is reduced for the next
        // layer.
        if let [list, index, ..] = &mut key_path[..]
            && EXTENDED_ARRAYS.contains(&list.as_str())
            && let Ok(merged_index) = index.parse::<usize>()
            && let Some(Value::Array(own_elements)) = layer.table.get(list)
        {
            let Some(inherited_index) = merged_index.checked_sub(own_elements.len()) else { break };
            *index = inherited_index.to_string();
        }
    }
    best_layer.format_error(best_span, &name, &message)
}

impl ProfileLayer {
    fn read(source: ProfileSource) -> Result<Self> {
        let mut layer = Self { text: source.read()?, source, table: Table::new() };
        let parsed = layer.text.parse().map_err(|error: toml::de::Error| {
            let span = error.span().unwrap_or_default();
            let follows_backslash =
                layer.text[..span.start].lines().last().is_some_and(|line| line.ends_with('\\'));
            let hint = if follows_backslash {
                ". Put a regex in single quotes, where \\ is no escape."
            } else {
                ""
            };
            layer.format_error(span, "", &format!("{}{hint}", error.message().trim()))
        });
        layer.table = parsed?;
        Ok(layer)
    }

    /// Follows `key_path` as far as this layer defines it. Returns the source span of the last
    /// segment that was found, and the number of those segments.
    fn find_key(&self, key_path: &[String]) -> (Range<usize>, usize) {
        let Ok(root) = DeTable::parse(&self.text) else { return (0..0, 0) };
        let root = DeValue::Table(root.into_inner());
        let (mut value, mut deepest) = (&root, (0..0, 0));
        for segment in key_path {
            let next = match value {
                DeValue::Table(table) => table
                    .iter()
                    .find(|(name, _)| name.get_ref() == segment)
                    .map(|(name, value)| (name.span(), value)),
                _ => segment
                    .parse::<usize>()
                    .ok()
                    .and_then(|index| value.get(index))
                    .map(|value| (value.span(), value)),
            };
            let Some((span, next)) = next else { break };
            (value, deepest) = (next.get_ref(), (span, deepest.1 + 1));
        }
        deepest
    }

    fn format_error(&self, span: Range<usize>, key: &str, message: &str) -> Error {
        let line_index = self.text[..span.start].matches('\n').count();
        let line = self.text.lines().nth(line_index).unwrap_or_default();
        let line = &line[..line.floor_char_boundary(200)];
        let key = if key.is_empty() { String::new() } else { format!(", key `{key}`") };
        anyhow!("{}, line {1}{key}: {message}\n{1:>5} | {line}", self.source, line_index + 1)
    }
}
