//! Lists the saved sessions in pages.

use std::cmp::Reverse;
use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use super::session_store::{SessionKey, SessionStore};
use super::stored_record::SessionHeader;

const PAGE_SIZE: usize = 50;

/// A session's modification time and id. Sessions are listed in descending order of this key.
type SortKey = (SystemTime, SessionKey);

pub struct SessionSummary {
    pub id: SessionKey,
    pub header: SessionHeader,
    pub modified_at: SystemTime,
}

/// Caches the sort order from the first page to the last, because sorting needs a `stat` of every
/// file.
#[derive(Default)]
pub struct SessionLister {
    sorted_keys: Vec<SortKey>,
}

impl SessionLister {
    /// Returns the page after `cursor`, newest session first, and the cursor of the next page.
    pub fn read_page(
        &mut self,
        store: &SessionStore,
        cwd: Option<&Path>,
        cursor: Option<&str>,
    ) -> Result<(Vec<SessionSummary>, Option<String>)> {
        let previous_key = match cursor {
            Some(text) => Some(parse_cursor(text).with_context(|| {
                format!("`{text}` is not a cursor. Use the `nextCursor` of the last page.")
            })?),
            None => None,
        };
        if previous_key.is_none() || self.sorted_keys.is_empty() {
            self.sorted_keys = read_sorted_keys(store.directory()?);
        }
        let start_index = previous_key
            .map_or(0, |previous_key| self.sorted_keys.partition_point(|&key| key >= previous_key));
        let read_summary = |&(modified_at, id)| {
            Some(SessionSummary { id, modified_at, header: store.read_session(id).ok()??.0 })
        };
        let is_in_cwd = |summary: &SessionSummary| cwd.is_none_or(|cwd| cwd == summary.header.cwd);
        let mut summaries =
            self.sorted_keys[start_index..].iter().filter_map(read_summary).filter(is_in_cwd);
        let page: Vec<_> = summaries.by_ref().take(PAGE_SIZE).collect();
        let has_next_page = summaries.next().is_some();
        let next_cursor = page.last().filter(|_| has_next_page).map(format_cursor);
        if next_cursor.is_none() {
            *self = Self::default();
        }
        Ok((page, next_cursor))
    }
}

fn read_sorted_keys(directory: &Path) -> Vec<SortKey> {
    let read_key = |entry: fs::DirEntry| {
        let id = entry.file_name().to_str()?.strip_suffix(".jsonl")?.parse::<SessionKey>().ok()?;
        Some((entry.metadata().ok()?.modified().ok()?, id))
    };
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut keys: Vec<_> = entries.filter_map(read_key).collect();
    keys.sort_unstable_by_key(|&key| Reverse(key));
    keys
}

fn format_cursor(last: &SessionSummary) -> String {
    let time = last.modified_at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    format!("{}_{}", time.as_nanos(), last.id)
}

fn parse_cursor(text: &str) -> Option<SortKey> {
    let (time, id) = text.split_once('_')?;
    Some((SystemTime::UNIX_EPOCH + Duration::from_nanos(time.parse().ok()?), id.parse().ok()?))
}
