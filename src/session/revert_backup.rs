//! Copies of the files that one revert overwrites or deletes. Only the user can read them.

use std::io::Write;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};

use crate::os::{create_private_directories, create_private_file};

pub struct RevertBackup {
    /// `None` if there is no home directory.
    directory: Option<PathBuf>,
    has_files: bool,
}

impl RevertBackup {
    /// Each revert has its own subdirectory of `session_directory`, named by its timestamp.
    pub fn new(session_directory: Option<&Path>) -> Self {
        let timestamp =
            humantime::format_rfc3339_millis(SystemTime::now()).to_string().replace(':', "");
        Self {
            directory: session_directory.map(|directory| directory.join(timestamp)),
            has_files: false,
        }
    }

    /// Returns only after `text` has been synced to the disk. `path` may be absolute.
    pub fn save_file(&mut self, path: &Path, text: &str) -> Result<()> {
        let mut backup_path = self.directory.clone().context("there is no home directory")?;
        backup_path.extend(
            path.components().filter(|component| matches!(component, Component::Normal(_))),
        );
        create_private_directories(backup_path.parent().unwrap_or(&backup_path))?;
        let mut file = create_private_file(&backup_path)?;
        file.write_all(text.as_bytes())?;
        file.sync_data()?;
        self.has_files = true;
        Ok(())
    }

    /// `None` if nothing has been saved.
    pub fn location(&self) -> Option<&Path> {
        self.directory.as_deref().filter(|_| self.has_files)
    }
}
