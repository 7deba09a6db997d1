//! The profile tables for the state of a session: usage, restoring and file changes.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::profile::pattern::Pattern;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct UsageConfig {
    /// A message that makes the tool print the size of its context window, as in `"/tokens"`. A
    /// rule must capture that as `size`. It is sent once for each model, before the first message
    /// or after a turn without edits, and its output is hidden.
    pub ask_size: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RestoreConfig {
    /// Arguments to add if there is a conversation to continue, as in `["--resume", "{id}"]`. They
    /// can use variables.
    #[serde(default)]
    pub args: Vec<String>,
    /// For a TUI: the keys that reopen the conversation. Each is pressed once the screen has
    /// reacted to the one before.
    #[serde(default)]
    pub keys: Vec<String>,
    /// Starts the next message with a quote of the last 64 KiB of the conversation.
    #[serde(default)]
    #[serde(rename = "recap")]
    pub uses_history_preamble: bool,
    /// A history file that the tool reads when it starts. acp-wrap writes it from the saved
    /// session.
    pub history: Option<HistoryConfig>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HistoryConfig {
    /// The file's path. In it, an empty line follows each message and each reply.
    pub file: String,
    /// The text to put before each line of the user's messages, as in `"#### "`.
    pub user: String,
    /// Matches a line of a reply that the tool would misread in this file. Such a line gets a space
    /// in front.
    pub special: Option<Pattern>,
    /// The text to write after a reply that the user interrupted. The default is a short note that
    /// says so.
    pub interrupted: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ChangesConfig {
    /// Files that get no diff, written as in a `.gitignore`.
    pub ignore: Vec<String>,
}
