//! The protocol-neutral session layer. A session runs one tool for one conversation.
//!
//! [`SessionManager`] opens sessions. Each is a task (`actor`) that owns the engine, the tool's
//! process, the prompt queue and the session's file. A client sends commands through a
//! [`SessionHandle`], attaches to it to receive [`SessionEvent`]s, and can watch its
//! [`SessionState`]. The engine has no I/O, so all I/O for it happens here.

mod actor;
mod client;
mod command;
mod config;
pub mod config_options;
mod conversation;
mod event;
mod handle;
mod history;
mod manager;
mod path_resolver;
mod persistence;
mod prompt_builder;
mod revert_backup;
mod review;
mod runtime;
mod state;
pub mod tool;
mod workspace_worker;

pub use client::{BufferReader, ClientSupport, UserPrompt};
pub use config::{AgentConfig, SessionParams};
pub use event::{
    SessionEvent, SessionRequest, TranscriptUpdate, TurnEnd, TurnGuard, Update, UserRequest,
    UserRequestKind,
};
pub use handle::{CommandError, SessionHandle};
pub use history::{HistoryItem, HistoryReader};
pub use manager::{OpenedSession, SessionLimitError, SessionManager};
pub use prompt_builder::{
    EmbeddedData, EmbeddedDataKind, LinkedFile, PromptBlock, is_same_text, normalize_buffer_text,
};
pub use runtime::{lock_mutex, run_blocking, sleep_until};
pub use state::SessionState;
pub use tool::command_builder::{build_arguments, find_program};
