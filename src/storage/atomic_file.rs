//! Replaces the text of a file so that no text is lost, at whatever point acp-wrap is killed.
//!
//! The file is overwritten in place, which preserves its mode, owner and hard links, and leaves no
//! temporary file beside it. A [`BackupRecord`] is saved first, so that another process can
//! complete an interrupted write.

use std::path::Path;

use anyhow::Result;
use tempfile::NamedTempFile;

use super::file_backup::{BackupRecord, overwrite_file};

/// Replaces `old_text` by `new_text` in an existing file. On failure, the file keeps `old_text`.
pub fn replace_text(path: &Path, old_text: &str, new_text: &str) -> Result<()> {
    let _record_file = BackupRecord::new(path, old_text, new_text).save()?;
    if let Err(error) = overwrite_file(path, new_text) {
        overwrite_file(path, old_text)?;
        return Err(error.into());
    }
    Ok(())
}

/// A file that temporarily has another text. Dropping this restores the final text, unless another
/// program has written the file since. If acp-wrap is killed first, the next process does that.
pub struct TemporaryReplacement {
    record: BackupRecord,
    record_file: NamedTempFile,
}

impl TemporaryReplacement {
    pub fn new(path: &Path, temporary_text: &str, final_text: &str) -> Result<Self> {
        let record = BackupRecord::new(path, temporary_text, final_text);
        let replacement = Self { record_file: record.save()?, record };
        overwrite_file(path, temporary_text)?;
        Ok(replacement)
    }
}

impl Drop for TemporaryReplacement {
    fn drop(&mut self) {
        // On failure the record is kept, so that a later process can retry.
        let has_failed = self.record.restore().is_err();
        self.record_file.disable_cleanup(has_failed);
    }
}
