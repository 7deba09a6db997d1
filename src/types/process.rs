//! The exit of a tool, and the commands for its shell shim.

use serde::{Deserialize, Serialize};

/// How the tool ended.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub enum ProcessExit {
    #[serde(rename = "status")]
    Code(i32),
    /// A description that follows the tool's name, such as "was killed by signal 9".
    #[serde(rename = "other")]
    Other(String),
}

impl std::fmt::Display for ProcessExit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Code(status) => write!(formatter, "exited with status {status}"),
            Self::Other(description) => formatter.write_str(description),
        }
    }
}

/// A command for the shell shim.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum ShimCommand {
    #[serde(rename = "run")]
    Run,
    /// Do not run the shell command, or kill it if it is running.
    #[serde(rename = "stop")]
    Kill,
    /// All of the command's output has arrived, so the shim may exit.
    #[serde(rename = "leave")]
    Exit,
}
