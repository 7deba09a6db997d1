//! Tool calls, the permission requests for them, and the responses of the user.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::FileEdit;

pub type ToolCallId = u64;

/// The kind of a tool call.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
pub enum ToolKind {
    #[serde(rename = "read")]
    Read,
    #[serde(rename = "edit")]
    Edit,
    #[serde(rename = "delete")]
    Delete,
    #[serde(rename = "move")]
    Move,
    #[serde(rename = "search")]
    Search,
    #[serde(rename = "execute")]
    Execute,
    #[serde(rename = "think")]
    Think,
    #[serde(rename = "fetch")]
    Fetch,
    #[default]
    #[serde(rename = "other")]
    Other,
}

/// The properties of a permission request that decide whether and how the user is asked.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PermissionDetails {
    pub kind: ToolKind,
    /// As the tool has shown it, until the session makes it absolute.
    pub path: Option<PathBuf>,
    /// The name of a category of harmless requests, which the user may allow permanently.
    pub approval_category: Option<String>,
    /// Set if the question is about an edit that the model has written in its reply, which has a
    /// tool call already. It contains the request's own title, and that edit.
    pub proposed_edit: Option<(String, EditPreview)>,
    /// The question's own title, for a tool that asks in JSON. It overrides that of the call.
    pub title: Option<String>,
    /// The edits that such a tool is about to make. `old` and `new` can be a part of the text.
    pub edits: Vec<FileEdit>,
    /// The tool wants a person to decide, so no approval of edits in general covers it.
    pub needs_user: bool,
    pub scope: ApprovalScope,
}

/// The scope of an allow-always or reject-always response. The option labels must state it.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum ApprovalScope {
    /// The same question in this session. The tool does not tell in which directory it acts.
    #[default]
    AnyDirectory,
    /// The same question in this session, about an action in this directory.
    Directory(String),
    /// The same question in this session, which names its files in full.
    SameFiles,
    /// The same settings, in any session.
    UntilChanged,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EditPreview {
    NewFile(String),
    Blocks(String),
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct ShellCommand {
    pub shell: String,
    pub command: String,
    pub cwd: PathBuf,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct UserAnswer {
    pub call: ToolCallId,
    pub choice: UserResponse,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub enum UserResponse {
    #[serde(rename = "allow")]
    Allow,
    #[serde(rename = "allow-always")]
    AllowAlways,
    #[serde(rename = "reject")]
    Reject,
    #[serde(rename = "reject-always")]
    RejectAlways,
    /// The answer to an elicitation. It is empty if the user gave none.
    #[serde(rename = "text")]
    Text(String),
    /// The answer to an elicitation in which several options can be selected.
    #[serde(rename = "several")]
    MultiSelect(Vec<String>),
    /// The user cancelled the turn while the question was shown.
    #[serde(rename = "cancel")]
    Cancel,
}
