//! Follows a tool's journal: a file in which the tool itself stores its conversation as JSON. A TUI
//! wraps and renders its replies on the screen, but its journal has the exact text.
//!
//! The file is either append-only JSON lines, or one document that is rewritten on each change.

use std::collections::HashSet;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::time::SystemTime;

use serde_json::Value;

use super::tail::FileTail;
use crate::profile::{JournalConfig, Profile, match_json_rules};

/// In a message that no rule matches, longer strings are truncated to this size.
const MAX_UNMATCHED_STRING_BYTES: usize = 60;

#[derive(Default)]
pub struct JournalReader {
    /// The glob that matched `file`. It can change, since it may contain the conversation's id.
    pattern: String,
    file: Option<JournalFile>,
}

enum JournalFile {
    /// JSON lines, and the bytes of a last line that is not complete yet.
    Lines(FileTail, Vec<u8>),
    Document(JournalDocument),
}

/// One JSON value, which the tool rewrites on each change.
#[derive(Default)]
struct JournalDocument {
    path: PathBuf,
    /// The file's modification time and size when it was last read.
    version: Option<(SystemTime, u64)>,
    /// A hash of the value and the position of each message that has been returned.
    seen_hashes: HashSet<u64>,
    hasher: RandomState,
}

impl JournalReader {
    /// Follows the first file that matches the glob `pattern`, and skips what earlier processes
    /// have written to it.
    pub fn open_at_end(config: &JournalConfig, pattern: String) -> Self {
        let mut journal = Self::default();
        match journal.find_file(config, pattern) {
            Some(JournalFile::Lines(tail, _)) => tail.seek_to_end(),
            Some(JournalFile::Document(document)) => {
                document.read_changed_messages(&config.message_paths);
            }
            None => {}
        }
        journal
    }

    fn find_file(&mut self, config: &JournalConfig, pattern: String) -> Option<&mut JournalFile> {
        if self.pattern != pattern || self.file.is_none() {
            let path = glob::glob(&pattern).ok().and_then(|paths| paths.flatten().next());
            self.file = path.map(|path| {
                if config.message_paths.is_empty() {
                    JournalFile::Lines(FileTail::new(path), Vec::new())
                } else {
                    JournalFile::Document(JournalDocument { path, ..JournalDocument::default() })
                }
            });
            self.pattern = pattern;
        }
        self.file.as_mut()
    }

    /// Returns the new messages as JSON lines. A message that no rule matches matters only to
    /// `replay --explain`, so its long strings are truncated, which keeps them out of recordings.
    pub fn read_messages(
        &mut self,
        profile: &Profile,
        config: &JournalConfig,
        pattern: String,
    ) -> String {
        let messages = match self.find_file(config, pattern) {
            None => Vec::new(),
            Some(JournalFile::Document(document)) => {
                document.read_changed_messages(&config.message_paths)
            }
            Some(JournalFile::Lines(tail, partial_line)) => {
                partial_line.extend(tail.read_new_bytes());
                let end = partial_line
                    .iter()
                    .rposition(|&byte| byte == b'\n')
                    .map_or(0, |index| index + 1);
                let lines: Vec<_> = partial_line.drain(..end).collect();
                lines
                    .split(|&byte| byte == b'\n')
                    .filter_map(|line| serde_json::from_slice(line).ok())
                    .collect()
            }
        };
        let matches_a_rule = |message: &Value| {
            !match_json_rules(&profile.json_rules, message, &Default::default()).is_empty()
        };
        let to_json_line = |mut message: Value| {
            if !matches_a_rule(&message) {
                truncate_strings(&mut message);
                // If truncation has made a rule match, that rule would act on text that the tool
                // never wrote.
                if matches_a_rule(&message) {
                    return None;
                }
            }
            Some(format!("{message}\n"))
        };
        messages.into_iter().filter_map(to_json_line).collect()
    }
}

fn truncate_strings(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > MAX_UNMATCHED_STRING_BYTES => {
            text.replace_range(text.floor_char_boundary(MAX_UNMATCHED_STRING_BYTES).., "…")
        }
        Value::Array(list) => list.iter_mut().for_each(truncate_strings),
        Value::Object(table) => table.values_mut().for_each(truncate_strings),
        _ => {}
    }
}

impl JournalDocument {
    /// The messages at `paths` that are new or have changed, in document order.
    fn read_changed_messages(&mut self, paths: &[String]) -> Vec<Value> {
        let version = fs::metadata(&self.path)
            .and_then(|metadata| Ok((metadata.modified()?, metadata.len())))
            .ok();
        if version == self.version {
            return Vec::new();
        }
        // A partially written file does not parse, and is read again on the next call.
        let parse_document = || serde_json::from_slice::<Value>(&fs::read(&self.path).ok()?).ok();
        let Some(document) = parse_document() else { return Vec::new() };
        let mut messages = Vec::new();
        for (path_index, path) in paths.iter().enumerate() {
            let matches = select_values(&document, path).into_iter();
            messages.extend(matches.map(|(indices, message)| (indices, path_index, message)));
        }
        messages.sort_by_key(|(indices, path_index, _)| (indices.first().copied(), *path_index));
        let seen_hashes = std::mem::take(&mut self.seen_hashes);
        messages.retain(|message| {
            let hash = self.hasher.hash_one(message);
            self.seen_hashes.insert(hash);
            !seen_hashes.contains(&hash)
        });
        self.version = version;
        messages.into_iter().map(|(.., message)| message.clone()).collect()
    }
}

/// The values at a `path` such as `history.*.message`, where `*` matches each element of an array.
/// Each value is paired with the indices that its wildcards matched.
fn select_values<'a>(document: &'a Value, path: &str) -> Vec<(Vec<usize>, &'a Value)> {
    path.split('.').fold(vec![(Vec::new(), document)], |matches, name| {
        let descend = |(indices, value): (Vec<usize>, &'a Value)| match (name, value) {
            ("*", Value::Array(list)) => list
                .iter()
                .enumerate()
                .map(|(index, item)| ([&indices[..], &[index]].concat(), item))
                .collect(),
            _ => Vec::from_iter(value.get(name).map(|value| (indices, value))),
        };
        matches.into_iter().flat_map(descend).collect()
    })
}
