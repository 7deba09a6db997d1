//! Submits a turn's edits to the review of an editor, such as Zed, that lets its user keep or
//! reject only what the editor has written itself.
//!
//! The tool has already written the edits. So each file temporarily gets its old text back until
//! the editor has reloaded that, and the editor is then asked to write the new text.

use std::path::{Path, PathBuf};
use std::time::Duration;

use agent_client_protocol::v1::schema::WriteTextFileRequest;
use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use tokio::time::{Instant, sleep, timeout};

use super::buffer_sync::{MAX_SYNCED_FILE_COUNT, read_buffer};
use super::client_connection::ClientConnection;
use crate::session::{is_same_text, run_blocking};
use crate::storage::atomic_file::TemporaryReplacement;
use crate::storage::file_backup;
use crate::types::FileEdit;

/// An editor does not report that it has reloaded a file, so its buffer is polled.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// An editor detects a change on the disk within this time.
const CHANGE_DETECTION_DELAY: Duration = Duration::from_millis(150);
/// An editor detects a commit within this time, and then counts its edits as kept. If it detected
/// the tool's commit only after the write request, nothing would be left to review.
const COMMIT_DETECTION_DELAY: Duration = Duration::from_millis(500);
const RELOAD_TIMEOUT: Duration = Duration::from_secs(10);
/// The editor may run a formatter before it saves.
const SAVE_TIMEOUT: Duration = Duration::from_secs(10);

/// Returns each file that could not be submitted, with the cause. It keeps the tool's text.
pub async fn submit_edits(
    connection: &ClientConnection,
    edits: Vec<FileEdit>,
) -> Vec<(PathBuf, String)> {
    let try_submit = async |(index, edit): (usize, FileEdit)| {
        let error = submit_edit(connection, &edit, index).await.err()?;
        Some((edit.path, format!("{error:#}")))
    };
    let failures = futures::stream::iter(edits.into_iter().enumerate()).map(try_submit);
    failures.buffered(MAX_SYNCED_FILE_COUNT).filter_map(std::future::ready).collect().await
}

async fn submit_edit(
    connection: &ClientConnection,
    FileEdit { path, old, new }: &FileEdit,
    index: usize,
) -> Result<()> {
    ensure!(
        index < MAX_SYNCED_FILE_COUNT,
        "the turn has edited more than {MAX_SYNCED_FILE_COUNT} files"
    );
    let new = new.as_deref().context("it was deleted")?;
    let old = old.as_deref().unwrap_or_default();
    let buffer = read_buffer(connection, path).await.context("the editor does not open it")?;
    ensure!(is_same_text(&buffer, old) || is_same_text(&buffer, new), "it has unsaved changes");
    wait_for_stable_buffer(connection, path, new, COMMIT_DETECTION_DELAY).await?;
    let replacement = replace_temporarily(path.clone(), old.to_owned(), new.to_owned()).await?;
    let result = write_through_editor(connection, path, old, new).await;
    run_blocking(move || drop(replacement)).await;
    result
}

async fn replace_temporarily(
    path: PathBuf,
    old: String,
    new: String,
) -> Result<TemporaryReplacement> {
    run_blocking(move || {
        ensure_file_text(&path, &new)?;
        TemporaryReplacement::new(&path, &old, &new)
    })
    .await
}

/// Has the editor write `new`, once it has reloaded the text `old` that the file now has.
async fn write_through_editor(
    connection: &ClientConnection,
    path: &Path,
    old: &str,
    new: &str,
) -> Result<()> {
    wait_for_stable_buffer(connection, path, old, CHANGE_DETECTION_DELAY).await?;
    let (owned_path, expected_text) = (path.to_owned(), old.to_owned());
    run_blocking(move || ensure_file_text(&owned_path, &expected_text)).await?;
    let request = WriteTextFileRequest::new(connection.session_id.clone(), path, new);
    let result = timeout(SAVE_TIMEOUT, connection.client.send_request(request).block_task()).await;
    ensure!(matches!(result, Ok(Ok(_))), "the editor did not write it");
    Ok(())
}

fn ensure_file_text(path: &Path, expected_text: &str) -> Result<()> {
    ensure!(file_backup::has_text(path, Some(expected_text)), "it has changed since");
    Ok(())
}

/// Waits until the editor's buffer has had `expected_text` for all of `stable_time`.
async fn wait_for_stable_buffer(
    connection: &ClientConnection,
    path: &Path,
    expected_text: &str,
    stable_time: Duration,
) -> Result<()> {
    let poll_until_stable = async {
        let mut stable_since = None;
        loop {
            let polled_at = Instant::now();
            match read_buffer(connection, path).await {
                Some(buffer) if is_same_text(&buffer, expected_text) => {
                    stable_since.get_or_insert_with(Instant::now);
                }
                _ => stable_since = None,
            }
            if stable_since.is_some_and(|since| polled_at >= since + stable_time) {
                return;
            }
            sleep(POLL_INTERVAL).await;
        }
    };
    timeout(RELOAD_TIMEOUT, poll_until_stable).await.ok().context("the editor did not reload it")
}
