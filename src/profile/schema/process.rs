//! The profile tables that describe how the tool is started.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where the tool's standard output goes.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum StdoutMode {
    /// The tool prints to its terminal.
    #[default]
    Terminal,
    /// stdout is a pipe, and its exact bytes are the reply.
    Text,
    /// stdout is a pipe, with one JSON message on each line.
    Json,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HomeConfig {
    /// The environment variable with which the user can move the directory.
    pub env: String,
    /// The directory's path if that variable is not set. It can start with `~/` or `{config}`.
    pub default: String,
    /// Files or directories in it that each session needs for itself, as in `["sessions"]`. The
    /// tool then gets a directory in `{data}`, with links to everything else.
    #[serde(default)]
    pub private: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LoginConfig {
    /// The program and its arguments. `"{args}"` stands for the user's arguments. `"/dev/null"`
    /// becomes `NUL` on Windows.
    pub command: Vec<String>,
    /// The instructions that the editor shows.
    pub description: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct McpConfig {
    /// Arguments to add if the editor has MCP servers, as in `["--mcp-config={file}"]`. `{file}` is
    /// a private JSON file that lists them under `mcpServers`. Not needed with `send.server`.
    #[serde(default)]
    pub args: Vec<String>,
    /// Set this if the tool can also use MCP servers over HTTP.
    #[serde(default)]
    pub http: bool,
}
