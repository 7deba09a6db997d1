//! Decides which parts of one settings file need the user's approval, and how to show them.

use std::path::Path;

use serde_json::{Map, Value};

use super::references::ReferenceFinder;
use crate::permissions::settings_file::{
    FlattenedSetting, decode_plain_text, find_format, flatten_table, parse_settings,
};
use crate::profile::{Pattern, SettingsFormat, TrustConfig, value_to_text};
use crate::secrets::masking::{
    MASK, SettingValueKind, classify_key, mask_command, mask_settings_line, mask_value,
};
use crate::secrets::may_contain_secrets;

/// The parts of a file that are not known to be harmless.
#[derive(Default)]
pub struct InspectionResult {
    /// The lines to show, with their secrets masked.
    pub lines: Vec<String>,
    /// An approval is valid while these bytes are unchanged. Empty for prose.
    pub significant_bytes: Vec<u8>,
    /// The tool may parse the file differently from acp-wrap.
    pub is_ambiguous: bool,
}

pub struct FileInspector<'a, 'b> {
    pub trust_config: &'a TrustConfig,
    pub path: &'a Path,
    /// The file is one of many in a directory, and so may be a script or a document.
    pub is_in_directory: bool,
    /// The tool is configured with an encoding in which this file may decode differently.
    pub has_other_encoding: bool,
    /// Only its name will be shown, so its lines need not be masked.
    pub is_listed_only: bool,
    pub references: &'a mut ReferenceFinder<'b>,
}

impl FileInspector<'_, '_> {
    /// `None` if the file is harmless.
    pub fn inspect_file(&mut self, bytes: &[u8]) -> Option<InspectionResult> {
        let format = self.trust_config.format.or_else(|| find_format(self.path));
        let is_settings_file =
            format.is_some() || self.trust_config.harmless.is_some() && !self.is_in_directory;
        let text = decode_plain_text(bytes);
        let result = match (text, &self.trust_config.pattern, &self.trust_config.markdown) {
            (_, Some(pattern), _) => self.inspect_lines(bytes, Some(pattern)),
            (Ok(text), _, Some(patterns)) if is_markdown(self.path) => {
                self.inspect_markdown(&text, patterns)
            }
            _ if !is_settings_file => self.inspect_lines(bytes, None),
            _ if self.has_other_encoding && !bytes.is_empty() => self.inspect_unparsed(
                bytes,
                "the tool's encoding may turn even a comment into a setting",
            ),
            (Err(reason), ..) => self.inspect_unparsed(bytes, reason),
            (Ok(text), ..) => {
                use SettingsFormat::{Env, Toml, Yaml};
                let formats = format.map_or(vec![Toml, Env, Yaml], |format| vec![format]);
                match formats.into_iter().find_map(|format| parse_settings(&text, format)) {
                    Some(table) => self.inspect_table(&table, is_plain_word),
                    None => self.inspect_unparsed(bytes, "it is not valid, or repeats a key"),
                }
            }
        };
        (!result.lines.is_empty()).then_some(result)
    }

    fn get_parent_directory(&self) -> std::path::PathBuf {
        self.path.parent().unwrap_or(self.path).to_owned()
    }

    fn is_harmless_key(&self, key: &str) -> bool {
        self.trust_config.harmless.iter().flatten().any(|harmless| harmless == key)
    }

    fn inspect_table(
        &mut self,
        table: &Map<String, Value>,
        is_harmless_value: fn(&Value) -> bool,
    ) -> InspectionResult {
        let (mut result, directory) = (InspectionResult::default(), self.get_parent_directory());
        for FlattenedSetting { path, key, value } in flatten_table(table) {
            if path == key && self.is_harmless_key(key) && is_harmless_value(value) {
                continue;
            }
            let texts = match value {
                Value::Array(items) => items.iter().map(value_to_text).collect(),
                Value::Object(_) => Vec::new(),
                scalar => vec![value_to_text(scalar)],
            };
            texts.iter().for_each(|text| self.references.follow_setting(key, text, &directory));
            // A credential in a list of arguments is identified by the preceding flag.
            let masked_value = if classify_key(key) == SettingValueKind::Command && value.is_array()
            {
                let quote_argument = |text: &str| {
                    if texts.len() > 1 && text.contains(' ') {
                        format!("\"{text}\"")
                    } else {
                        text.to_owned()
                    }
                };
                mask_command(
                    &Vec::from_iter(texts.iter().map(|text| quote_argument(text))).join(" "),
                )
            } else {
                Vec::from_iter(texts.iter().map(|text| mask_value(key, text))).join(", ")
            };
            let separator =
                if key.contains(char::is_lowercase) || path != key { ": " } else { "=" };
            result.lines.push(format!("{path}{separator}{masked_value}"));
            result.significant_bytes.extend(format!("{path:?} {value}\n").bytes());
        }
        result
    }

    /// Only the front matter and the commands in the text can run. The rest is prose for the model.
    fn inspect_markdown(&mut self, text: &str, command_patterns: &[Pattern]) -> InspectionResult {
        let front_matter = text
            .trim_start()
            .strip_prefix("---")
            .map_or("", |rest| rest.split("\n---").next().unwrap_or(rest));
        // Tools repair invalid front matter, so each of its lines has to be harmless too.
        let is_harmless_line = |line: &str| {
            line.is_empty()
                || line.starts_with([' ', '-', '#'])
                || line.split_once(':').is_some_and(|(key, _)| self.is_harmless_key(key))
        };
        let is_unambiguous =
            front_matter.lines().all(is_harmless_line) && !front_matter.contains("---");
        let mut result = match parse_settings(front_matter, SettingsFormat::Yaml) {
            Some(table) => self.inspect_table(&table, |_| true),
            None => {
                self.inspect_unparsed(front_matter.as_bytes(), "its front matter is not valid YAML")
            }
        };
        let commands =
            Vec::from_iter(command_patterns.iter().flat_map(|pattern| pattern.0.find_iter(text)));
        let directory = self.get_parent_directory();
        for command in &commands {
            self.references.follow_command(command.as_str().trim_matches(['!', '`']), &directory);
            result.lines.push(mask_command(command.as_str()));
        }
        if !commands.is_empty() {
            result.significant_bytes = text.into();
        } else if !is_unambiguous {
            result.significant_bytes = front_matter.into();
        }
        if result.lines.is_empty() {
            result.lines.push("[instructions for the model]".into());
        }
        result
    }

    /// For a settings file that cannot be parsed unambiguously. Any change to it needs approval.
    fn inspect_unparsed(&mut self, bytes: &[u8], reason: &str) -> InspectionResult {
        let (text, directory) = (decode_lossily(bytes), self.get_parent_directory());
        let mut lines =
            vec![format!("[This file can't be checked, because {reason}. Read it yourself.]")];
        for line in split_lines(&text)
            .filter(|line| !line.starts_with('#') && line.contains(char::is_alphanumeric))
        {
            let (key, value) = line.split_once([':', '=']).unwrap_or(("", line));
            self.references.follow_setting(key, value.trim(), &directory);
            lines.push(mask_settings_line(line).unwrap_or(MASK.into()));
        }
        lines.dedup();
        InspectionResult { lines, significant_bytes: bytes.to_vec(), is_ambiguous: true }
    }

    /// For a script or any other file. Selects the lines that match `pattern`, or else all
    /// non-blank lines.
    fn inspect_lines(&mut self, bytes: &[u8], pattern: Option<&Pattern>) -> InspectionResult {
        let (text, directory) = (decode_lossily(bytes), self.get_parent_directory());
        let is_selected = |line: &&str| {
            pattern.map_or(!line.trim().is_empty(), |pattern| pattern.0.is_match(line))
        };
        let selected_lines = Vec::from_iter(split_lines(&text).filter(is_selected));
        if self.is_in_directory && pattern.is_none() {
            self.references.follow_script(&text, self.path);
        } else {
            selected_lines.iter().for_each(|line| self.references.follow_command(line, &directory));
        }
        let is_secret = may_contain_secrets(self.path, [&*text].into_iter());
        let mask_line = |line: &&str| match mask_settings_line(line) {
            Some(masked) if is_secret || !self.is_in_directory => masked,
            _ if is_secret => MASK.into(),
            _ => mask_command(line),
        };
        let line_count = if self.is_listed_only { 1 } else { selected_lines.len() };
        let mut lines = Vec::from_iter(selected_lines.iter().take(line_count).map(mask_line));
        lines.dedup();
        lines.extend(match decode_plain_text(bytes) {
            _ if bytes.contains(&0) => Some("[not text]".into()),
            Err(reason) if reason.contains("too large") => Some("[too large to show]".into()),
            _ => None,
        });
        InspectionResult { lines, significant_bytes: bytes.to_vec(), is_ambiguous: false }
    }
}

pub fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "md")
}

/// Empty for a binary file.
pub fn decode_lossily(bytes: &[u8]) -> String {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    if text.contains('\0') { String::new() } else { text.into_owned() }
}

pub fn split_lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'])
}

/// Whether `value` can only be a name, a number or a boolean.
fn is_plain_word(value: &Value) -> bool {
    let is_plain_char = |c: char| c.is_ascii_alphanumeric() || " _./@:+#-".contains(c);
    // A tool may interpret a model name such as `huggingface/https://other.example` as its server's
    // address.
    let text = value_to_text(value);
    text.chars().all(is_plain_char) && !text.contains("//")
}
