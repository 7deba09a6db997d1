//! The parameters with which a session is opened.

use std::path::PathBuf;
use std::sync::Arc;

use crate::profile::Profile;
use crate::recording::Recorder;
use crate::storage::{SessionKey, SessionStore};
use crate::types::ApprovalPolicy;

/// The configuration that all sessions of one profile share.
pub struct AgentConfig {
    pub profile: Arc<Profile>,
    /// The user's arguments for the tool.
    pub args: Vec<String>,
    /// Whether the workspace is scanned for changed files. False with `--no-diffs`.
    pub tracks_changes: bool,
    /// The `--approvals` value, with which a new session starts.
    pub approval_policy: ApprovalPolicy,
    /// Whether the profile's login is advertised to the client.
    pub offers_login: bool,
    pub store: SessionStore,
    /// Creates the recorder of a session, or returns `None` if it is not recorded.
    pub create_recorder: Box<dyn Fn(SessionKey) -> anyhow::Result<Option<Recorder>> + Send + Sync>,
}

/// The parameters of one session, which the client chooses.
#[derive(Default)]
pub struct SessionParams {
    pub id: SessionKey,
    pub cwd: PathBuf,
    /// The other root directories of the client's project.
    pub additional_directories: Vec<PathBuf>,
    /// MCP servers by name, in the `mcpServers` format.
    pub mcp_servers: serde_json::Map<String, serde_json::Value>,
}
