//! Changes to files, as they are shown to the user.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The content of a file before and after a turn. `None` where the file does not exist.
#[derive(Clone, Debug, PartialEq)]
pub struct FileEdit {
    pub path: PathBuf,
    pub old: Option<String>,
    pub new: Option<String>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub enum FileChange {
    /// The whole text, before and after. `None` where the file does not exist.
    #[serde(rename = "text")]
    Text { old: Option<String>, new: Option<String> },
    /// Why the text can't be shown. Any further lines are a summary of the change.
    #[serde(rename = "opaque")]
    NoDiff(String),
    /// The file was at this path, with the same content.
    #[serde(rename = "moved")]
    Moved { from: PathBuf },
}
