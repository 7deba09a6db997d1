//! The files in acp-wrap's state directory: saved sessions, approvals and backups.
//!
//! A saved session is an append-only file of JSON lines. docs/sessions.md describes the format.

mod approvals;
pub mod atomic_file;
mod chunk_store;
pub mod file_backup;
mod session_list;
mod session_log;
mod session_store;
mod stored_record;

use std::path::PathBuf;

pub use approvals::{Approval, ApprovalStore};
pub use chunk_store::{ChunkIndex, ChunkReader};
pub use session_list::{SessionLister, SessionSummary};
pub use session_log::{RecordReader, SessionLockedError, SessionLog};
pub use session_store::{SessionKey, SessionStore};
pub use stored_record::{SessionHeader, StoredEvent, StoredRecord};

/// The directory for everything that acp-wrap saves, such as `~/.local/state/acp-wrap`.
pub fn get_state_directory() -> Option<PathBuf> {
    Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("acp-wrap"))
}
