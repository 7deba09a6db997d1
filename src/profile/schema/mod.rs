//! The TOML schema of a profile. This is the only module that knows how keys are spelled. The doc
//! comment of each key is its text in docs/reference.md and in the JSON Schema.

mod config_option;
mod input;
mod json_rules;
mod output;
mod process;
mod rules;
mod send;
mod session;
mod settings;

use std::collections::BTreeMap;

pub use config_option::*;
pub use input::*;
pub use json_rules::*;
pub use output::*;
pub use process::*;
pub use rules::*;
use schemars::JsonSchema;
pub use send::*;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer};
pub use session::*;
pub use settings::*;

use super::pattern::Pattern;
use crate::types::{ConfigOption, DEFAULT_ROW_COUNT};

/// A profile of acp-wrap.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[schemars(title = "acp-wrap profile", extend("anyOf" = [{ "required": ["command"] }, { "required": ["extends"] }]))]
pub struct ProfileFile {
    /// A profile to start from, by name or by a path relative to this file. Tables are merged. This
    /// file's `question`, `rule`, `json` and `trust` tables go before the inherited ones. Any
    /// other key replaces the inherited value.
    pub extends: Option<String>,
    /// The program and its arguments, as in `["opsctl", "shell"]`. No shell is involved. The user's
    /// arguments go in place of `"{args}"`, or else at the end.
    #[serde(default)]
    pub command: Vec<String>,
    /// The tool's prompt, as in `'^ops>$'`. It is also found after output that has no final
    /// newline. Required, unless the tool runs once per turn or has `[send]`.
    #[serde(default = "Pattern::never")]
    pub ready: Pattern,
    /// Where stdout goes, for a tool that runs once per turn.
    #[serde(default, deserialize_with = "deserialize_case_insensitive")]
    pub stdout: StdoutMode,
    /// The messages to send to a tool that stays running and exchanges JSON lines on stdin and
    /// stdout. Write each message as a TOML table, or several as a list of tables.
    pub send: Option<SendConfig>,
    /// Says that the tool is a TUI. `ready` and `busy` are then matched against its whole screen.
    pub screen: Option<ScreenConfig>,
    /// A JSON file in which the tool saves its conversation. `[[json]]` rules read each new JSON
    /// message.
    pub journal: Option<JournalConfig>,
    /// The tool's own configuration directory, such as `~/.mytool`. Other keys can use it as
    /// `{home}`.
    pub home: Option<HomeConfig>,
    /// Files to write before the tool starts, as in `"{session}/rc" = "set color off"`.
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    /// How many newlines the tool adds after each reply. They are removed.
    #[serde(default)]
    pub trailing_newlines: usize,
    /// Set this if a language model writes the replies. A pause is then never taken for a question,
    /// and a carriage return at the end of a line is kept as text. `[log]` and `[screen]` imply it.
    #[serde(default)]
    pub model_replies: bool,
    /// Environment variables for the tool, as in `NO_COLOR = "1"`. acp-wrap already sets `TERM`,
    /// `PAGER`, `EDITOR` and similar ones.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Environment variables that the tool gets, but the commands that it runs through `{shell}` do
    /// not.
    #[serde(default)]
    pub tool_only_env: BTreeMap<String, String>,
    /// The terminal's width. The default is wide, so that the tool has no reason to wrap text.
    #[serde(default = "default_column_count")]
    pub columns: u16,
    /// How many seconds the tool may take to show its first prompt or question. Turns have no
    /// timeout.
    #[serde(default = "default_startup_timeout")]
    pub start_limit_s: u32,
    /// Shows the output in a code block. Set it if the output is not Markdown.
    #[serde(default)]
    pub plain: bool,
    /// A spinner or progress line to leave out of the reply.
    pub spinner: Option<Pattern>,
    /// How the user's message is typed.
    #[serde(default)]
    pub input: InputConfig,
    /// How the tool is interrupted when the user cancels.
    #[serde(default)]
    pub cancel: CancelConfig,
    /// The markers that the tool prints around the model's reasoning, at the start of a reply. The
    /// text between them is shown as a thought.
    pub thought: Option<ThoughtConfig>,
    /// A log file to which the tool writes its own status messages before it prints them. With it,
    /// rules match only logged lines, so a model's reply can't imitate them.
    pub log: Option<LogConfig>,
    /// Finds those of the tool's own settings that affect how its output must be read. Each named
    /// capture becomes a variable.
    pub settings: Option<SettingsConfig>,
    /// How files are added to the conversation. Without this table, their paths go into the
    /// message.
    pub attach: Option<AttachConfig>,
    /// How the tool gets attachments other than workspace files.
    #[serde(default)]
    pub content: ContentConfig,
    /// Which changed files get a diff.
    #[serde(default)]
    pub changes: ChangesConfig,
    /// The modes that the user can select in the editor.
    pub mode: Option<SelectOptionConfig>,
    /// The models that the user can select in the editor.
    pub model: Option<SelectOptionConfig>,
    /// Default values of variables, as in `format = "code"`.
    #[serde(default)]
    pub defaults: BTreeMap<String, String>,
    /// How to get the figures for the editor's display of usage.
    #[serde(default)]
    pub usage: UsageConfig,
    /// How the tool gets its conversation back when it is started again.
    pub restore: Option<RestoreConfig>,
    /// The tool's own login, which the editor can run in a terminal.
    pub login: Option<LoginConfig>,
    /// How the tool gets the editor's MCP servers. Without this table or `send.server`, the user is
    /// told that they are not used.
    pub mcp: Option<McpConfig>,
    /// Runs the tool's shell commands in the editor's terminal, if it has one. It needs `SHELL =
    /// "{shell}"` in `[env]`.
    #[serde(default)]
    pub client_terminal: bool,
    /// A slash command of the tool. The editor lists it, and a message that starts with it is
    /// passed on as a command.
    #[serde(default)]
    pub commands: BTreeMap<String, SlashCommandConfig>,
    /// Settings files that the tool reads from the workspace. If they hold anything that is not
    /// harmless, the user is asked before the tool starts.
    #[serde(default)]
    pub trust: Vec<TrustConfig>,
    /// A question that the tool asks in its terminal. The first one that matches is used.
    #[serde(default, rename = "question")]
    pub questions: Vec<QuestionRule>,
    /// Takes a line out of the reply, and turns it into something else. The first rule that matches
    /// is used.
    #[serde(default, rename = "rule")]
    pub rules: Vec<LineRule>,
    /// An edit that the model writes into its reply. It is shown as a tool call instead of as text.
    /// The first block that matches is used.
    #[serde(default, rename = "block")]
    pub blocks: Vec<EditBlockRule>,
    /// Defines what a JSON message from the tool means. The first rule that matches is used.
    /// In its texts, `{a.b.0}` stands for that field of the JSON message.
    #[serde(default, rename = "json")]
    pub json_rules: Vec<JsonRule>,
    /// The tool's own words for the `status` of a `[[json]]` rule, as in `completed = ["ok"]`.
    #[serde(default)]
    pub statuses: StatusNames,
}

/// The driver that the keys of a profile imply.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DriverKind {
    Interactive,
    OneShot,
    Json,
}

impl ProfileFile {
    /// Whether `command` or `env` contains `placeholder`.
    pub(super) fn uses_placeholder(&self, placeholder: &str) -> bool {
        self.command.iter().chain(self.env.values()).any(|text| text.contains(placeholder))
    }

    pub(super) fn uses_shell_shim(&self) -> bool {
        self.uses_placeholder("{shell}")
    }

    pub(super) fn driver_kind(&self) -> DriverKind {
        let is_one_shot = self.input.stdin
            || self.uses_placeholder("{prompt}")
            || self.uses_placeholder("{prompt-file}");
        match self.send {
            Some(_) => DriverKind::Json,
            None if is_one_shot => DriverKind::OneShot,
            None => DriverKind::Interactive,
        }
    }

    pub(super) fn row_count(&self) -> u16 {
        self.screen.as_ref().and_then(|screen| screen.rows).unwrap_or(DEFAULT_ROW_COUNT)
    }

    pub(super) fn config_options(
        &self,
    ) -> impl Iterator<Item = (ConfigOption, &SelectOptionConfig)> {
        let tables = [(ConfigOption::Mode, &self.mode), (ConfigOption::Model, &self.model)];
        tables.into_iter().filter_map(|(option, table)| Some((option, table.as_ref()?)))
    }
}

fn default_startup_timeout() -> u32 {
    60
}

fn default_column_count() -> u16 {
    1000
}

fn deserialize_case_insensitive<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    value: D,
) -> Result<T, D::Error> {
    T::deserialize(String::deserialize(value)?.to_lowercase().into_deserializer())
}
