//! The directory of saved sessions: creates, opens and deletes their files.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use uuid::Uuid;

use super::get_state_directory;
use super::session_log::{RecordReader, SessionLog};
use super::stored_record::{FORMAT_VERSION, SessionHeader};

/// A session's id. A UUID is safe to use as a file name.
pub type SessionKey = Uuid;

/// The saved sessions of one profile.
#[derive(Clone)]
pub struct SessionStore {
    /// `None` if the user has no home directory.
    directory: Option<PathBuf>,
    profile_name: String,
}

impl SessionStore {
    /// The store in the user's state directory.
    pub fn new(profile_name: &str) -> Self {
        Self::with_state_directory(get_state_directory(), profile_name)
    }

    pub fn with_state_directory(state_directory: Option<PathBuf>, profile_name: &str) -> Self {
        Self {
            directory: state_directory.map(|directory| directory.join("sessions")),
            profile_name: profile_name.to_owned(),
        }
    }

    pub fn directory(&self) -> Result<&Path> {
        self.directory.as_deref().context("there is no home directory")
    }

    pub fn log_path(&self, id: SessionKey) -> Result<PathBuf> {
        Ok(self.directory()?.join(format!("{id}.jsonl")))
    }

    /// The directory in which the tool can keep files for as long as the session is saved.
    pub fn data_directory(&self, id: SessionKey) -> Result<PathBuf> {
        Ok(self.log_path(id)?.with_extension(""))
    }

    /// The directory for copies of the files that a revert overwrites or deletes. It is not passed
    /// to the tool.
    pub fn backup_directory(&self, id: SessionKey) -> Result<PathBuf> {
        Ok(self.directory()?.with_file_name("backups").join(id.to_string()))
    }

    pub fn create_log(
        &self,
        id: SessionKey,
        cwd: &Path,
        additional_directories: &[PathBuf],
        title: &str,
    ) -> Result<SessionLog> {
        let header = SessionHeader {
            version: FORMAT_VERSION,
            profile: self.profile_name.clone(),
            cwd: cwd.to_owned(),
            title: title.to_owned(),
            additional_directories: additional_directories.to_vec(),
        };
        SessionLog::new(self.log_path(id)?, &header)
    }

    /// Opens and locks the file of a saved session for appending.
    pub fn open_log(&self, id: SessionKey) -> Result<SessionLog> {
        SessionLog::open(self.log_path(id)?)
            .with_context(|| format!("cannot take over the session {id}"))
    }

    /// `None` if this profile has no session `id`.
    pub fn read_session(&self, id: SessionKey) -> Result<Option<(SessionHeader, RecordReader)>> {
        let path = self.log_path(id)?;
        let result = match File::open(&path) {
            Ok(file) => RecordReader::open(file),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(None);
            }
            Err(error) => Err(error.into()),
        };
        let (header, records) =
            result.with_context(|| format!("cannot read {}", path.display()))?;
        Ok((header.profile == self.profile_name).then_some((header, records)))
    }

    /// Returns whether the session existed. A damaged session can be deleted too.
    pub fn delete_session(&self, id: SessionKey) -> Result<bool> {
        if matches!(self.read_session(id), Ok(None)) {
            return Ok(false);
        }
        let _lock = self.open_log(id)?;
        for directory in [self.data_directory(id)?, self.backup_directory(id)?] {
            if directory.exists() {
                fs::remove_dir_all(&directory)
                    .with_context(|| format!("cannot remove {}", directory.display()))?;
            }
        }
        fs::remove_file(self.log_path(id)?)?;
        Ok(true)
    }
}
