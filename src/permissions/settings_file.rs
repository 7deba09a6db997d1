//! Parses a tool's settings file, for both `[[trust]]` and `[settings]`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::{Map, Value};

use crate::profile::SettingsFormat;

/// Only this much of a file is read.
pub const MAX_FILE_BYTES: u64 = 1024 * 1024;
/// Replaces `$` while a line is parsed, so that the parser does not substitute acp-wrap's own
/// environment variables.
const DOLLAR_PLACEHOLDER: &str = "\u{e000}";

/// One leaf value of a settings file.
pub struct FlattenedSetting<'a> {
    /// The dotted key path, as in `hooks.Stop.0.command`.
    pub path: String,
    /// The last component of `path` that is not an array index.
    pub key: &'a str,
    /// A scalar, a list of scalars, or an empty table.
    pub value: &'a Value,
}

/// Reads up to `MAX_FILE_BYTES`. `None` unless `path` is a regular file, since opening a named pipe
/// would block.
pub fn read_file_prefix(path: &Path) -> Option<Vec<u8>> {
    if !path.is_file() {
        return None;
    }
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// Decodes `bytes`, if they are UTF-8 that every parser splits into the same lines and words. The
/// error is the reason why they are not.
pub fn decode_plain_text(bytes: &[u8]) -> Result<String, &'static str> {
    if bytes.len() as u64 == MAX_FILE_BYTES {
        return Err("it is too large");
    }
    let text = str::from_utf8(bytes).or(Err("it is not UTF-8 text"))?;
    let text = text.trim_prefix('\u{feff}').replace("\r\n", "\n");
    let is_ambiguous =
        |c: char| (c.is_control() || c.is_whitespace() || c == '\u{feff}') && !" \t\n".contains(c);
    if text.contains(is_ambiguous) {
        Err("it has unusual white space or control characters")
    } else {
        Ok(text)
    }
}

/// The format that a file's name implies.
pub fn find_format(path: &Path) -> Option<SettingsFormat> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    match name.rsplit('.').next()? {
        "json" => Some(SettingsFormat::Json),
        "yml" | "yaml" => Some(SettingsFormat::Yaml),
        "toml" => Some(SettingsFormat::Toml),
        "env" => Some(SettingsFormat::Env),
        _ => name.starts_with(".env.").then_some(SettingsFormat::Env),
    }
}

/// Parses `text` into one table. `None` if it is invalid or has a duplicate key, which parsers
/// resolve in different ways.
pub fn parse_settings(text: &str, format: SettingsFormat) -> Option<Map<String, Value>> {
    let value = match format {
        _ if text.trim().is_empty() => Value::Null,
        SettingsFormat::Json => {
            // serde_json accepts a repeated key, but JSON is also YAML, whose parser does not.
            let error = yaml_serde::from_str::<yaml_serde::Value>(text).err();
            let has_duplicate = error.is_some_and(|error| error.to_string().contains("duplicate"));
            serde_json::from_str(text).ok().filter(|_| !has_duplicate)?
        }
        SettingsFormat::Yaml => {
            serde_json::to_value(yaml_serde::from_str::<yaml_serde::Value>(text).ok()?).ok()?
        }
        SettingsFormat::Toml => toml::from_str(text).ok()?,
        SettingsFormat::Env => {
            let mut table = Map::new();
            for line in text.lines() {
                for (key, value) in parse_env_line(line)? {
                    table.insert(key, value.into()).is_none().then_some(())?;
                }
            }
            table.into()
        }
    };
    match value {
        Value::Null => Some(Map::new()),
        Value::Object(table) => Some(table),
        Value::Array(items) => Some(Map::from_iter(
            items.into_iter().enumerate().map(|(index, item)| (index.to_string(), item)),
        )),
        _ => None,
    }
}

/// Each line is parsed separately, because parsers disagree on where a multi-line value ends.
pub fn parse_env_line(line: &str) -> Option<Vec<(String, String)>> {
    let line = line.replace('$', DOLLAR_PLACEHOLDER);
    let restore_dollars =
        |(key, value): (String, String)| (key, value.replace(DOLLAR_PLACEHOLDER, "$"));
    dotenvy::from_read_iter(line.as_bytes()).map(|pair| pair.ok().map(restore_dollars)).collect()
}

pub fn flatten_table(table: &Map<String, Value>) -> Vec<FlattenedSetting<'_>> {
    fn collect_settings<'a>(
        path: String,
        key: &'a str,
        value: &'a Value,
        settings: &mut Vec<FlattenedSetting<'a>>,
    ) {
        match value {
            Value::Object(table) if !table.is_empty() => table.iter().for_each(|(key, value)| {
                collect_settings(format!("{path}.{key}"), key, value, settings)
            }),
            Value::Array(items) if items.iter().any(|item| item.is_object() || item.is_array()) => {
                items.iter().enumerate().for_each(|(index, item)| {
                    collect_settings(format!("{path}.{index}"), key, item, settings)
                })
            }
            _ => settings.push(FlattenedSetting { path, key, value }),
        }
    }
    let mut settings = Vec::new();
    table.iter().for_each(|(key, value)| collect_settings(key.clone(), key, value, &mut settings));
    settings
}
