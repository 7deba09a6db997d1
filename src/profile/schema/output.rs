//! The profile tables that describe where the tool's output is read.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::profile::pattern::Pattern;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ScreenConfig {
    /// The terminal's height. The default is 500.
    pub rows: Option<u16>,
    /// Matches the screen while the tool is working, as in `'esc to interrupt'`. It wins over
    /// `ready`. Without it, the screen must stay unchanged for 1.5 s before a turn ends.
    pub busy: Option<Pattern>,
    /// Matches the row that repeats the user's message, as in `'^> '`. The reply starts after the
    /// last such row. Without it, the reply is all new text above the input box, which does not
    /// work for a full-screen tool.
    pub message: Option<Pattern>,
    /// Matches a row that will still change, such as a running command. That row and those below it
    /// are not sent yet.
    pub unsettled: Option<Pattern>,
    /// Matches a row to leave out of the reply.
    pub spinner: Option<Pattern>,
    /// How many spaces to remove from the start of each row, before rules see it.
    #[serde(default)]
    pub indent: usize,
    /// How long the screen must stay unchanged after a message is typed, before Enter is pressed.
    /// Set it if the tool needs more than 60 ms.
    #[serde(default)]
    pub pause_ms: u64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JournalConfig {
    /// The file's path. It can contain `*` and variables, as in
    /// `{home}/logs/*-{thread}.jsonl`.
    pub file: String,
    /// Set this if the file is one JSON document that the tool rewrites. It lists where the JSON
    /// messages are, as in `history.*.message`. A JSON message is read when it is new or has
    /// changed. Without this key, each line of the file is a JSON message.
    #[serde(default)]
    #[serde(rename = "entries")]
    pub message_paths: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ThoughtConfig {
    /// The exact text before the reasoning, as in `"<think>\n"`.
    pub start: String,
    /// The exact text after the reasoning.
    pub end: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogConfig {
    /// The log's path.
    pub file: String,
    /// The text that starts each status message in the log, as in `"> "`. The log may also hold
    /// replies, between empty lines.
    pub prefix: String,
    /// The text that ends each status message in the log.
    #[serde(default)]
    pub suffix: String,
    /// Matches a question that is logged together with its answer. If the tool has answered the
    /// question itself, the user is warned.
    pub answered: Option<Pattern>,
}
