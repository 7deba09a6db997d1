//! Crash recovery for files that are overwritten in place. The text that a file must end up with is
//! saved in acp-wrap's state directory before the write, and restored from there after a crash.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::get_state_directory;
use crate::os::create_private_directories;

/// An interrupted write ends at a multiple of this size.
const PAGE_BYTES: usize = 4096;

/// Whether the regular file at `path` contains exactly `expected_text`. For `None`, whether `path`
/// does not exist.
pub fn has_text(path: &Path, expected_text: Option<&str>) -> bool {
    match (fs::symlink_metadata(path), expected_text) {
        (Ok(metadata), Some(text)) if metadata.is_file() && metadata.len() == text.len() as u64 => {
            fs::read(path).is_ok_and(|bytes| bytes == text.as_bytes())
        }
        (Err(error), None) => error.kind() == io::ErrorKind::NotFound,
        _ => false,
    }
}

pub(super) fn overwrite_file(path: &Path, text: &str) -> io::Result<()> {
    let mut file = File::options().write(true).open(path)?;
    file.write_all(text.as_bytes())?;
    file.set_len(text.len() as u64)?;
    file.sync_data()
}

/// Whether `bytes` is the result of an interrupted [`overwrite_file`] of `old` by `new`.
fn is_partly_overwritten(bytes: &[u8], old: &[u8], new: &[u8]) -> bool {
    let common_length = bytes.iter().zip(new).take_while(|(a, b)| a == b).count();
    let written_length = if common_length == new.len() {
        common_length
    } else {
        common_length - common_length % PAGE_BYTES
    };
    let old_suffix = old.get(written_length..).unwrap_or_default();
    written_length > 0 && bytes[written_length..] == *old_suffix
}

#[derive(Deserialize, Serialize)]
pub(super) struct BackupRecord {
    path: PathBuf,
    /// The text that must not remain in the file.
    #[serde(rename = "lent")]
    temporary_text: String,
    #[serde(rename = "true_text")]
    final_text: String,
}

impl BackupRecord {
    pub fn new(path: &Path, temporary_text: &str, final_text: &str) -> Self {
        Self {
            path: path.into(),
            temporary_text: temporary_text.into(),
            final_text: final_text.into(),
        }
    }

    /// The lock on the returned file tells other processes that the record is still in use.
    pub fn save(&self) -> Result<NamedTempFile> {
        let directory = get_record_directory().context("there is no home directory")?;
        create_private_directories(&directory)?;
        let mut file = NamedTempFile::new_in(directory)?;
        file.as_file().lock()?;
        file.write_all(&serde_json::to_vec(self)?)?;
        file.as_file().sync_data()?;
        Ok(file)
    }

    /// Writes `final_text` if the file has `temporary_text`, or a torn write between the two. Any
    /// other text was written by another program, and is kept.
    pub fn restore(&self) -> io::Result<()> {
        let (temporary_bytes, final_bytes) =
            (self.temporary_text.as_bytes(), self.final_text.as_bytes());
        let is_torn = |bytes: Vec<u8>| {
            bytes != final_bytes
                && (is_partly_overwritten(&bytes, temporary_bytes, final_bytes)
                    || is_partly_overwritten(&bytes, final_bytes, temporary_bytes))
        };
        let is_file = fs::symlink_metadata(&self.path).is_ok_and(|metadata| metadata.is_file());
        if has_text(&self.path, Some(&self.temporary_text))
            || is_file && fs::read(&self.path).is_ok_and(is_torn)
        {
            overwrite_file(&self.path, &self.final_text)?;
        }
        Ok(())
    }
}

fn get_record_directory() -> Option<PathBuf> {
    Some(get_state_directory()?.join("rescue"))
}

/// Restores the file of each [`BackupRecord`] whose process was killed.
pub fn restore_abandoned_backups() {
    for entry in get_record_directory().iter().flat_map(fs::read_dir).flatten().flatten() {
        let Ok(file) = File::open(entry.path()) else { continue };
        if file.try_lock().is_ok()
            && let Ok(record) =
                serde_json::from_reader::<_, BackupRecord>(io::BufReader::new(&file))
            && record.restore().is_ok()
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn restore_completes_an_interrupted_write_and_keeps_any_other_text() {
        let file = NamedTempFile::new().unwrap();
        let (temporary_text, final_text) = ("a".repeat(9000), "b".repeat(5000));
        let record = BackupRecord::new(file.path(), &temporary_text, &final_text);
        for (written_length, is_restored) in [(0, true), (4096, true), (5000, true), (7, false)] {
            let text =
                format!("{}{}", &final_text[..written_length], &temporary_text[written_length..]);
            fs::write(file.path(), &text).unwrap();
            record.restore().unwrap();
            assert!(has_text(file.path(), Some(if is_restored { &final_text } else { &text })));
        }
    }

    #[test]
    fn backup_record_keeps_its_wire_names() {
        let json = serde_json::to_string(&BackupRecord::new(Path::new("p"), "a", "b")).unwrap();
        assert_eq!(json, r#"{"path":"p","lent":"a","true_text":"b"}"#);
    }
}
