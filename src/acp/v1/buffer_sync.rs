//! Synchronizes the editor's buffers with the files that the tool has changed.
//!
//! The tool writes to the disk, so a buffer may still have the old text. Such a buffer is updated,
//! but one with the user's unsaved changes never is.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol::v1::schema::{ReadTextFileRequest, WriteTextFileRequest};
use futures::{FutureExt, StreamExt};
use tokio::time::timeout;

use super::client_connection::ClientConnection;
use crate::session::{BufferReader, is_same_text, normalize_buffer_text, run_blocking};
use crate::types::{FileChange, Notice, Severity};

/// An editor that does not respond must not block the turn.
const EDITOR_TIMEOUT: Duration = Duration::from_secs(2);
/// Each read makes the editor open a buffer. If more files have changed, as after a branch switch,
/// the editor has to reload the others itself.
pub const MAX_SYNCED_FILE_COUNT: usize = 100;
/// After this time, a diff stops searching for the smallest ranges of changed lines.
const DIFF_TIMEOUT: Duration = Duration::from_millis(50);

/// The editor's text of the file at `path`. `None` if the editor does not return it.
pub async fn read_buffer(connection: &ClientConnection, path: &Path) -> Option<String> {
    if !connection.features.can_read_files {
        return None;
    }
    let request = ReadTextFileRequest::new(connection.session_id.clone(), path);
    let result =
        timeout(EDITOR_TIMEOUT, connection.client.send_request(request).block_task()).await;
    Some(result.ok()?.ok()?.content)
}

/// Returns [`read_buffer`] for the session's use, if the client supports it.
pub fn create_buffer_reader(connection: &ClientConnection) -> Option<BufferReader> {
    if !connection.features.can_read_files {
        return None;
    }
    let connection = connection.clone();
    Some(Arc::new(move |path| {
        let connection = connection.clone();
        async move { read_buffer(&connection, &path).await }.boxed()
    }))
}

/// The files that have changed in this turn.
#[derive(Default)]
pub struct BufferSync {
    /// Each file's text before each of its changes, in order. A buffer with one of these texts is
    /// only stale, and has no changes by the user.
    old_texts: BTreeMap<PathBuf, Vec<String>>,
}

enum BufferStatus {
    UpToDate,
    /// The file has this newer text.
    Stale(String),
    Unsaved(Notice),
}

impl BufferSync {
    pub fn add_change(&mut self, path: &Path, change: &FileChange) {
        let is_within_limit =
            self.old_texts.len() < MAX_SYNCED_FILE_COUNT || self.old_texts.contains_key(path);
        if let FileChange::Text { old, new: Some(_) } = change
            && is_within_limit
        {
            self.old_texts
                .entry(path.to_owned())
                .or_default()
                .push(old.clone().unwrap_or_default());
        }
    }

    pub fn remove_file(&mut self, path: &Path) {
        self.old_texts.remove(path);
    }

    /// Updates the stale buffers, and returns a notice for each buffer with unsaved changes.
    ///
    /// Call this only while the tool is idle. An editor also saves the text that it is given, which
    /// would overwrite a later edit by the tool.
    pub async fn update_buffers(&mut self, connection: &ClientConnection) -> Vec<Notice> {
        let files = futures::stream::iter(std::mem::take(&mut self.old_texts));
        let notices = files.map(|(path, old_texts)| update_buffer(connection, path, old_texts));
        notices.buffered(MAX_SYNCED_FILE_COUNT).filter_map(std::future::ready).collect().await
    }
}

async fn update_buffer(
    connection: &ClientConnection,
    path: PathBuf,
    old_texts: Vec<String>,
) -> Option<Notice> {
    let buffer = read_buffer(connection, &path).await?;
    let file_path = path.clone();
    let file_text =
        match run_blocking(move || classify_buffer(&file_path, &buffer, &old_texts)).await? {
            BufferStatus::UpToDate => return None,
            BufferStatus::Unsaved(notice) => return Some(notice),
            BufferStatus::Stale(file_text) => file_text,
        };
    if connection.features.can_write_files && !connection.features.quirks.reloads_files() {
        let request = WriteTextFileRequest::new(connection.session_id.clone(), path, file_text);
        // If the editor refuses, the file on the disk is still correct.
        let _ = timeout(EDITOR_TIMEOUT, connection.client.send_request(request).block_task()).await;
    }
    None
}

/// `None` if the file cannot be read.
fn classify_buffer(path: &Path, buffer: &str, old_texts: &[String]) -> Option<BufferStatus> {
    let file_text = std::fs::read_to_string(path).ok()?;
    Some(if is_same_text(buffer, &file_text) {
        BufferStatus::UpToDate
    } else if old_texts.iter().any(|old_text| is_same_text(buffer, old_text)) {
        BufferStatus::Stale(file_text)
    } else {
        BufferStatus::Unsaved(create_unsaved_notice(path, old_texts.first()?, buffer, &file_text))
    })
}

fn create_unsaved_notice(path: &Path, old_text: &str, buffer: &str, file_text: &str) -> Notice {
    let user_ranges = find_changed_lines(old_text, buffer);
    let tool_ranges = find_changed_lines(old_text, file_text);
    // An insertion is an empty range, so two at one position are detected by their start.
    let overlaps = |a: &Range<usize>, b: &Range<usize>| {
        (a.start < b.end && b.start < a.end) || a.start == b.start
    };
    let is_conflict = user_ranges.iter().any(|a| tool_ranges.iter().any(|b| overlaps(a, b)));
    let (severity, description) = if is_conflict {
        (Severity::Warning, "changed on the disk, and has other, unsaved changes in the editor")
    } else {
        (Severity::Info, "was edited on the disk, away from your unsaved changes")
    };
    let text = format!(
        "{} {description}.\nNeither was overwritten. Saving the editor's text will replace the file's.",
        path.display()
    );
    Notice { severity, text }
}

/// Returns the ranges of lines in `old` that differ in `new`.
fn find_changed_lines(old: &str, new: &str) -> Vec<Range<usize>> {
    let (old, new) = (normalize_buffer_text(old), normalize_buffer_text(new));
    let (old_lines, new_lines): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
    let diff =
        similar::TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old_lines, &new_lines);
    let changes = diff.ops().iter().filter(|op| op.tag() != similar::DiffTag::Equal);
    changes.map(|op| op.old_range()).collect()
}
