//! The table of open sessions, and the limit on their number.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, Once};

use anyhow::Result;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use super::actor::{SessionOrigin, SessionStartup, start_session};
use super::config::{AgentConfig, SessionParams};
use super::handle::SessionHandle;
use super::runtime::{lock_mutex, run_blocking};
use super::tool::directories::{remove_abandoned_temp_directories, remove_temp_directories};
use crate::os::raise_open_file_limit;
use crate::storage::{SessionKey, SessionStore};
use crate::types::Notice;

/// The highest limit that macOS grants a process.
const MAX_OPEN_FILE_COUNT: u64 = 10_240;
/// A session holds up to 12 descriptors. The others are for short-lived files and for sockets.
const DESCRIPTORS_PER_SESSION: u64 = 16;
const COMMAND_CHANNEL_CAPACITY: usize = 16;

#[derive(Debug, thiserror::Error)]
#[error(
    "{0} sessions are open, which is all that the limit on open files allows. Close one first."
)]
pub struct SessionLimitError(pub usize);

type SessionTable = Arc<Mutex<HashMap<SessionKey, SessionHandle>>>;

pub struct SessionManager {
    sessions: SessionTable,
    max_session_count: usize,
    /// A slot is taken before a session starts, and so before it is in `sessions`.
    slots: Arc<Semaphore>,
}

pub struct OpenedSession {
    pub handle: SessionHandle,
    /// What could not be restored of a saved session.
    pub warnings: Vec<Notice>,
}

impl SessionManager {
    pub fn new(max_session_count: usize) -> Self {
        let slots = Arc::new(Semaphore::new(max_session_count));
        Self { sessions: SessionTable::default(), max_session_count, slots }
    }

    /// The manager that all connections share. Its limit leaves each session enough file
    /// descriptors: without a free one, a turn can neither sample the tool nor scan for changes.
    pub fn global() -> &'static Self {
        static MANAGER: LazyLock<SessionManager> = LazyLock::new(|| {
            let descriptor_count = raise_open_file_limit(MAX_OPEN_FILE_COUNT);
            SessionManager::new((descriptor_count / DESCRIPTORS_PER_SESSION) as usize)
        });
        &MANAGER
    }

    pub fn find_session(&self, id: SessionKey) -> Option<SessionHandle> {
        lock_mutex(&self.sessions).get(&id).cloned()
    }

    /// Spawns the tool of a new session, and does not wait until it is ready. Fails with
    /// [`SessionLimitError`] if no slot is free.
    pub async fn create_session(
        &self,
        config: Arc<AgentConfig>,
        params: SessionParams,
    ) -> Result<OpenedSession> {
        self.open_session(config, params, SessionOrigin::New).await
    }

    /// Like [`Self::create_session`], for the saved session `params.id`. Fails with
    /// [`crate::storage::SessionLockedError`] if that is open, in this process or another.
    pub async fn resume_session(
        &self,
        config: Arc<AgentConfig>,
        params: SessionParams,
    ) -> Result<OpenedSession> {
        self.open_session(config, params, SessionOrigin::Saved).await
    }

    /// Deletes the files of a saved session that is not open. An unknown `id` is no error.
    pub async fn delete_session(store: SessionStore, id: SessionKey) -> Result<()> {
        run_blocking(move || {
            if store.delete_session(id)? {
                remove_temp_directories(id);
            }
            Ok(())
        })
        .await
    }

    async fn open_session(
        &self,
        config: Arc<AgentConfig>,
        params: SessionParams,
        origin: SessionOrigin,
    ) -> Result<OpenedSession> {
        clean_up_after_killed_processes();
        let slot = self.slots.clone().try_acquire_owned();
        let slot = slot.map_err(|_| SessionLimitError(self.max_session_count))?;
        let (id, session_config) = (params.id, config.clone());
        let (command_sender, commands) = mpsc::channel(COMMAND_CHANNEL_CAPACITY);
        let SessionStartup { session, initial_inputs, state, run_index, warnings } =
            run_blocking(move || start_session(&session_config, params, origin, commands)).await?;
        let termination = CancellationToken::new();
        let handle =
            SessionHandle::new(config, command_sender, state, termination.clone(), run_index);
        lock_mutex(&self.sessions).insert(id, handle.clone());
        let registration = Registration {
            sessions: self.sessions.clone(),
            id,
            handle: handle.clone(),
            _slot: slot,
        };
        tokio::spawn(async move {
            let _registration = registration;
            session.run(initial_inputs, termination).await;
        });
        Ok(OpenedSession { handle, warnings })
    }
}

/// Removes a session from the table, and frees its slot, when its task ends.
struct Registration {
    sessions: SessionTable,
    id: SessionKey,
    handle: SessionHandle,
    _slot: OwnedSemaphorePermit,
}

impl Drop for Registration {
    fn drop(&mut self) {
        // A session whose file is read-only is not locked, so `id` may have been opened twice.
        let mut sessions = lock_mutex(&self.sessions);
        if sessions.get(&self.id).is_some_and(|handle| handle.is_same_session(&self.handle)) {
            sessions.remove(&self.id);
        }
    }
}

/// Runs once per process, on a background thread.
fn clean_up_after_killed_processes() {
    static CLEANUP: Once = Once::new();
    CLEANUP.call_once(|| {
        std::thread::spawn(|| {
            crate::storage::file_backup::restore_abandoned_backups();
            remove_abandoned_temp_directories();
        });
    });
}
