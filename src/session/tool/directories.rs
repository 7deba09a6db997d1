//! The directories that a session provides to its tool:
//!
//! - The temporary directory, `{session}` in profiles, is removed when the session ends.
//! - The data directory, `{data}` in profiles, lasts as long as the saved session.
//! - The home mirror, `{home}` in profiles, replaces the tool's configuration directory. It has a
//!   symlink to each entry of the real one, except for those in `home.private`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::os::{create_private_directories, create_private_temp_directory, create_symlink};
use crate::profile::{HomeConfig, Profile, render_template};
use crate::storage::{SessionKey, SessionStore};

/// A file in each temporary directory. It is locked while the session exists, which distinguishes a
/// directory in use from an abandoned one.
const LOCK_FILE_NAME: &str = "claim";
/// A newer lock file may be about to be locked.
const MIN_STALE_LOCK_AGE: Duration = Duration::from_secs(60);

pub struct SessionDirectories {
    /// Locked for the lifetime of the session.
    _lock_file: File,
    temp_directory: TempDir,
    /// Lasts as long as the saved session.
    pub data_directory: Option<PathBuf>,
    /// The path of the session log, which may not exist yet.
    pub session_log_path: Option<PathBuf>,
    /// The tool's configuration directory, or the session's mirror of it.
    pub tool_home: Option<PathBuf>,
}

fn get_temp_prefix(session_id: SessionKey) -> String {
    format!("acp-wrap-{}-", &session_id.simple().to_string()[..12])
}

/// Removes the temporary directories of one session. Its supervisor normally does that, but not
/// after a power failure.
pub fn remove_temp_directories(session_id: SessionKey) {
    let entries = fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| {
        entry.file_name().to_string_lossy().starts_with(&get_temp_prefix(session_id))
    }) {
        let _ = fs::remove_dir_all(entry.path());
    }
}

/// Removes every temporary directory whose lock file no process has locked.
pub fn remove_abandoned_temp_directories() {
    let entries = fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten();
    for entry in
        entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("acp-wrap-"))
    {
        let is_stale = |metadata: &fs::Metadata| {
            metadata
                .modified()
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > MIN_STALE_LOCK_AGE))
        };
        let lock_path = entry.path().join(LOCK_FILE_NAME);
        if lock_path
            .symlink_metadata()
            .is_ok_and(|metadata| metadata.is_file() && is_stale(&metadata))
            && File::open(lock_path).is_ok_and(|lock_file| lock_file.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

impl SessionDirectories {
    pub fn new(profile: &Profile, store: &SessionStore, session_id: SessionKey) -> Result<Self> {
        let temp_directory = create_private_temp_directory(&get_temp_prefix(session_id))
            .context("cannot create a temporary directory")?;
        let lock_file = File::create(temp_directory.path().join(LOCK_FILE_NAME))?;
        lock_file.try_lock()?;
        let create_directory = |directory: PathBuf| -> Result<_> {
            Ok(create_private_directories(&directory).map(|()| directory)?)
        };
        // If the store is not writable, the data goes into the temporary directory. The session is
        // not saved then, but still works.
        let create_data_directory = || {
            store
                .data_directory(session_id)
                .and_then(create_directory)
                .or_else(|_| create_directory(temp_directory.path().join("data")))
        };
        let data_directory = profile.uses_data_directory.then(create_data_directory).transpose()?;
        let tool_home = profile
            .home
            .as_ref()
            .map(|config| prepare_home(config, data_directory.as_deref()))
            .transpose()?;
        Ok(Self {
            _lock_file: lock_file,
            temp_directory,
            data_directory,
            session_log_path: store.log_path(session_id).ok(),
            tool_home,
        })
    }

    pub fn temp_directory(&self) -> &Path {
        self.temp_directory.path()
    }
}

/// Returns the tool's configuration directory: the real one or, if the profile has `home.private`,
/// a mirror of it in `data_directory`.
fn prepare_home(config: &HomeConfig, data_directory: Option<&Path>) -> Result<PathBuf> {
    let config_directory = dirs::config_dir().unwrap_or_default();
    let get_default_home = || match config.default.strip_prefix("~/") {
        Some(rest) => dirs::home_dir().unwrap_or_default().join(rest),
        None => render_template(&config.default, |name| {
            config_directory.to_str().filter(|_| name == "config")
        })
        .into(),
    };
    let real_home = std::env::var_os(&config.env)
        .filter(|path| !path.is_empty())
        .map_or_else(get_default_home, Into::into);
    let real_home = std::path::absolute(real_home)?;
    let Some(mirror_directory) = data_directory
        .filter(|_| !config.private.is_empty())
        .map(|data_directory| data_directory.join("home"))
    else {
        return Ok(real_home);
    };
    create_private_directories(&mirror_directory)?;
    for entry in fs::read_dir(&real_home).into_iter().flatten().flatten() {
        let link_path = mirror_directory.join(entry.file_name());
        let is_private = config.private.iter().any(|name| **name == entry.file_name());
        if !is_private && !link_path.is_symlink() && !link_path.exists() {
            create_symlink(&entry.path(), &link_path)
                .with_context(|| format!("cannot create {}", link_path.display()))?;
        }
    }
    Ok(mirror_directory)
}
