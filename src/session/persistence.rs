//! Writes a session's records to the store, and restores a saved session. A write error becomes a
//! warning for the user, and the session continues.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::conversation::Conversation;
use crate::profile::Profile;
use crate::storage::{
    ChunkIndex, SessionKey, SessionLockedError, SessionLog, SessionStore, StoredEvent, StoredRecord,
};
use crate::types::{ApprovalPolicy, Notice, ToolState};

const MAX_TITLE_CHARS: usize = 80;
/// A client that reconnects can request a session before its old connection has released the lock.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(10);

enum PersistenceState {
    /// The file is created at the first prompt, so an unused session leaves none.
    NotCreated {
        /// The policy that the user has selected meanwhile.
        approval_policy: Option<ApprovalPolicy>,
    },
    Open {
        log: SessionLog,
        /// The last write failed, and the user has been warned.
        has_write_error: bool,
    },
    /// The file could not be opened.
    Failed,
}

pub struct RestoredSession {
    pub tool_state: ToolState,
    /// The number of times that the session was opened before.
    pub run_index: u64,
    /// The last policy that the user selected, if any.
    pub approval_policy: Option<ApprovalPolicy>,
}

pub struct SessionPersistence {
    store: SessionStore,
    id: SessionKey,
    state: PersistenceState,
}

impl SessionPersistence {
    pub fn new(store: SessionStore, id: SessionKey) -> Self {
        Self { store, id, state: PersistenceState::NotCreated { approval_policy: None } }
    }

    /// Locks and reads the saved session, to continue it in `cwd`. Blocks on the lock and the disk.
    pub fn restore_session(
        &mut self,
        cwd: &Path,
        warnings: &mut Vec<Notice>,
    ) -> Result<RestoredSession> {
        let mut log = match self.wait_for_log() {
            Err(error) if error.is::<SessionLockedError>() => return Err(error),
            result => result,
        };
        let (header, mut records) =
            self.store.read_session(self.id)?.context("it has been deleted")?;
        let mut session = RestoredSession {
            tool_state: ToolState::default(),
            run_index: 1,
            approval_policy: None,
        };
        let mut chunk_index = ChunkIndex::default();
        for record in &mut records {
            match record {
                StoredRecord::Opened => session.run_index += 1,
                StoredRecord::ApprovalPolicy(policy) => session.approval_policy = Some(policy),
                StoredRecord::Diff(diff) => chunk_index.add_chunks(&diff),
                StoredRecord::Event(StoredEvent::StateChanged(state)) => {
                    session.tool_state = state.into_owned()
                }
                _ => {}
            }
        }
        if header.cwd != cwd && header.cwd.canonicalize().ok() != cwd.canonicalize().ok() {
            // The user selected that policy for the other directory.
            session.approval_policy = None;
            let (old_cwd, new_cwd) = (header.cwd.display(), cwd.display());
            warnings.push(Notice::warning(format!(
                "This session began in {old_cwd}, and now works in {new_cwd}."
            )));
        }
        if records.damaged_record_count > 0 {
            warnings.push(Notice::warning(format!(
                "{} damaged record(s) of this session could not be read, and were skipped.",
                records.damaged_record_count
            )));
        }
        if let Ok(log) = &mut log {
            log.chunk_index = chunk_index;
        }
        warnings.extend(self.set_log(log));
        warnings.extend(self.write_record(&StoredRecord::Opened));
        Ok(session)
    }

    fn wait_for_log(&self) -> Result<SessionLog> {
        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            match self.store.open_log(self.id) {
                Err(error) if error.is::<SessionLockedError>() && Instant::now() < deadline => {
                    std::thread::sleep(LOCK_POLL_INTERVAL)
                }
                result => return result,
            }
        }
    }

    /// Whether the session has had no prompt yet.
    pub fn is_new(&self) -> bool {
        matches!(self.state, PersistenceState::NotCreated { .. })
    }

    /// Creates the file of a new session, and returns any warnings.
    pub fn create_log(
        &mut self,
        cwd: &Path,
        additional_directories: &[PathBuf],
        title: &str,
        tool_state: ToolState,
    ) -> Vec<Notice> {
        let PersistenceState::NotCreated { approval_policy } = self.state else {
            return Vec::new();
        };
        let log = self.store.create_log(self.id, cwd, additional_directories, title);
        let mut warnings = Vec::from_iter(self.set_log(log));
        if let Some(policy) = approval_policy {
            warnings.extend(self.write_approval_policy(policy));
        }
        warnings
            .extend(self.write_event(StoredEvent::StateChanged(Box::new(Cow::Owned(tool_state)))));
        warnings
    }

    fn set_log(&mut self, log: Result<SessionLog>) -> Option<Notice> {
        match log {
            Ok(log) => {
                self.state = PersistenceState::Open { log, has_write_error: false };
                None
            }
            Err(error) => {
                self.state = PersistenceState::Failed;
                Some(Notice::warning(format!("This session is not being saved: {error:#}")))
            }
        }
    }

    /// Returns a warning at the first of a series of write errors, and after the series if it has
    /// lost records.
    pub fn write_record(&mut self, record: &StoredRecord) -> Option<Notice> {
        let PersistenceState::Open { log, has_write_error } = &mut self.state else { return None };
        let result = log.append_record(record);
        let had_write_error = std::mem::replace(has_write_error, result.is_err());
        match result {
            Err(error) if !had_write_error => Some(Notice::warning(format!(
                "This session is not being saved: {error:#}\nSaving will catch up as soon as the file can be written."
            ))),
            Ok(()) if log.dropped_record_count > 0 => Some(Notice::warning(format!(
                "This session is being saved again, but {} of its records are missing.",
                std::mem::take(&mut log.dropped_record_count)
            ))),
            _ => None,
        }
    }

    pub fn write_event(&mut self, event: StoredEvent) -> Option<Notice> {
        self.write_record(&StoredRecord::Event(event))
    }

    pub fn write_approval_policy(&mut self, policy: ApprovalPolicy) -> Option<Notice> {
        if let PersistenceState::NotCreated { approval_policy } = &mut self.state {
            *approval_policy = Some(policy);
        }
        self.write_record(&StoredRecord::ApprovalPolicy(policy))
    }

    /// Returns a job that reads the whole file, for a blocking thread. `None` for a new session.
    pub fn create_conversation_reader(
        &self,
        profile: Arc<Profile>,
    ) -> Option<impl FnOnce() -> Result<Conversation> + Send + use<>> {
        if self.is_new() {
            return None;
        }
        let (store, id) = (self.store.clone(), self.id);
        Some(move || {
            let (_, records) = store.read_session(id)?.context("the session was not saved")?;
            Ok(Conversation::from_records(&profile, records))
        })
    }
}

/// The title of a session is the first non-empty line of its `first_message`.
pub fn derive_title(first_message: &str) -> String {
    let mut lines = first_message.lines().map(str::trim);
    let line = lines.find(|line| !line.is_empty()).unwrap_or("Untitled");
    match line.char_indices().nth(MAX_TITLE_CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    }
}
