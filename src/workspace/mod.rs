//! The files that a session works on: which of them changed during a turn, and how to undo the
//! tool's edits.
//!
//! The old and new text of a change both come from the disk, never from the tool's reports. git is
//! queried only for the tracked paths and for old contents, which avoids copying those files.
//!
//! A file with unchanged metadata is assumed to have unchanged content, unless it is racily clean
//! (git's term): it changed so recently that a second change could leave the same timestamps.

mod change_tracker;
mod content_store;
mod edit_log;
mod file_state;
mod file_tree;
pub mod git;
mod ignore_rules;
mod rename_detection;
mod root;
mod scan;
mod snapshot;
mod undo;

pub use change_tracker::{ChangeTracker, ChangedFile};
pub use edit_log::{EditLog, EditedFile, FileHistory, is_edit_applied};
pub use file_state::{FileContent, FileMetadata, FileVersion, is_outside_racy_window};
pub use root::Workspace;
pub use undo::FileText;
