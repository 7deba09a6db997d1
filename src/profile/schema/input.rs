//! The profile tables that describe how the tool receives input.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::deserialize_case_insensitive;
use crate::profile::json::message_template::MessageTemplates;
use crate::profile::pattern::Pattern;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct InputConfig {
    /// Runs the tool once per turn, with the message on its stdin.
    pub stdin: bool,
    /// Keys to press before each message, to empty the input line. Ctrl-U is `"\u0015"`.
    pub clear: String,
    /// The keys that send a message, if that is not Enter.
    pub submit: Option<String>,
    /// The keys that start a new line without sending the message. If set, messages are typed
    /// instead of pasted.
    pub newline: Option<String>,
    /// A replacement that keeps the tool from taking a message for a command. They are applied in
    /// order.
    pub escape: Vec<EscapeConfig>,
    /// What to type instead of a tab, for a line editor that has no bracketed paste.
    pub tab: Option<String>,
    /// Set this if the tool's line editor takes pasted control characters as text. Otherwise they
    /// are replaced by symbols such as `␛`.
    pub paste_controls: bool,
    /// How many empty lines the tool prints between a message and its reply. They are removed.
    pub blank_lines_after: usize,
    /// The tool's continuation prompt, such as Python's `...`. If a message ends there, one empty
    /// line is typed to close the block.
    pub open_block: Option<Pattern>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct EscapeConfig {
    /// The text to replace, anywhere in the message, as in `'\A!'`.
    #[serde(rename = "match")]
    pub pattern: Pattern,
    /// The replacement, as in `" $0"`. `$0` is the matched text, and `$$` is a dollar sign.
    pub with: String,
    /// Applies only to a message with at least this many characters.
    #[serde(default)]
    pub min_length: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct CancelConfig {
    /// The keys that interrupt the tool. The default is Ctrl-C.
    pub keys: String,
    /// The shortest time between two interrupts. Set it if two quick ones would exit the tool.
    pub gap_ms: u64,
    /// Set this if the interrupt also answers no to a question. A cancel then sends only the
    /// interrupt.
    pub rejects: bool,
}

impl CancelConfig {
    pub fn min_interval(&self) -> Duration {
        Duration::from_millis(self.gap_ms)
    }
}

impl Default for CancelConfig {
    fn default() -> Self {
        Self { keys: "\x03".into(), gap_ms: 0, rejects: false }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AttachConfig {
    /// The message that adds a file, as in `'/add {path}'`.
    pub file: String,
    /// The message for a file that is outside the workspace or ignored by git, if it is different.
    pub outside: Option<String>,
    /// Matches the lines above the prompt in which the tool lists its files. The capture `path` is
    /// the file, and a capture `outside` marks one that was added with `outside`. Without this key,
    /// acp-wrap keeps track of the files that it has added.
    pub listed: Option<Pattern>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ContentConfig {
    /// Set this if the tool can't read files. The text of an attached file, up to 4 MiB, then goes
    /// into the message. It needs `text = "inline"`.
    pub quote_files: bool,
    /// How the tool gets attached text, such as a selection.
    #[serde(deserialize_with = "deserialize_case_insensitive")]
    pub text: AttachmentMode,
    /// How the tool gets an image.
    #[serde(deserialize_with = "deserialize_case_insensitive")]
    pub image: AttachmentMode,
    /// How the tool gets audio.
    #[serde(deserialize_with = "deserialize_case_insensitive")]
    pub audio: AttachmentMode,
}

impl Default for ContentConfig {
    /// Not inline, because a shell would run the text.
    fn default() -> Self {
        use AttachmentMode::{File, Refuse};
        Self { quote_files: false, text: File, image: Refuse, audio: Refuse }
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum AttachmentMode {
    /// It goes into the message, as text or as a `data:` URI.
    Inline,
    /// It is saved to a private temporary file, which is attached.
    File,
    /// The message fails with an error.
    Refuse,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct SlashCommandConfig {
    /// The description that the editor shows.
    pub description: String,
    /// The placeholder that the editor shows for the command's argument.
    pub hint: Option<String>,
    /// The command clears the conversation, so earlier messages are not restored.
    #[serde(default)]
    #[serde(rename = "forgets")]
    pub clears_conversation: bool,
    /// The command ends the tool, so that exit is not an error.
    #[serde(default)]
    pub exits: bool,
    /// The command prints a report. It is shown in a code block, and is not restored with the
    /// conversation.
    #[serde(default)]
    pub plain: bool,
    /// The command runs another program, whose output becomes a tool call with this title. See
    /// `then-runs` in `[[rule]]`.
    pub then_runs: Option<String>,
    /// With `[send]`: the message to send instead of `send.prompt`. `{prompt}` is the text after
    /// the command's name.
    pub send: Option<MessageTemplates>,
}
