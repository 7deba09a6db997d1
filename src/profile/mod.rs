//! Loads a profile: finds the file, merges what it extends, validates it, and compiles it.
//!
//! [`ProfileFile`] is the TOML as written. [`Profile`] is the validated form that other layers
//! read.

mod compile;
mod driver;
mod error;
mod inheritance;
mod json;
mod lookup;
mod pattern;
mod schema;
mod template;
mod validate;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
pub use driver::DriverConfig;
pub use json::matcher::{JsonFields, value_to_text};
pub use json::message_template::{JsonTemplate, MessageTemplates};
use json::projection::JsonMessageParser;
pub use lookup::{ProfileSource, get_user_profile_directory, is_path};
pub use pattern::{PartialMatcher, Pattern};
use regex::RegexSet;
pub use schema::*;
pub use template::{find_placeholders, render_template};

use crate::types::{ConfigOption, Variables};

/// Matches the prompt of a pager, for tools that start one although `PAGER` disables it.
pub const PAGER: &str = r"^ ?(--+ ?(More|more|MORE) ?--[^?]*|\(END\)|--Type <RET> for more[^?]*)$";

/// What a terminal line becomes if no rule matches it.
#[derive(Clone, Copy, PartialEq)]
pub enum UnmatchedLineAction {
    Reply,
    /// The reply comes from another source.
    Notice,
    /// The screen only repeats the content of the journal.
    Discard,
}

/// A validated, immutable profile. Fields without a comment are documented on the [`ProfileFile`]
/// key that they come from.
pub struct Profile {
    pub name: String,
    pub driver: DriverConfig,
    /// There is no profile file, so the prompt is inferred from the tool's output.
    pub infers_prompt: bool,

    // The process.
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub tool_only_env: BTreeMap<String, String>,
    pub files: BTreeMap<String, String>,
    pub home: Option<HomeConfig>,
    pub column_count: u16,
    pub row_count: u16,
    pub startup_timeout: Duration,
    /// The tool gets a shell shim, which reports the commands that it runs.
    pub uses_shell_shim: bool,
    /// The tool gets a directory that lasts as long as the saved session.
    pub uses_data_directory: bool,
    /// `command` or `env` has the `{id}` placeholder.
    pub uses_session_id: bool,
    /// `command` or `env` has the `{prompt}` placeholder.
    pub uses_prompt_argument: bool,
    /// The message is written to a file, for stdin or the `{prompt-file}` placeholder.
    pub uses_message_file: bool,
    pub uses_client_terminal: bool,

    // Input to the tool.
    pub input: InputConfig,
    pub cancel: CancelConfig,
    pub attach: Option<AttachConfig>,
    pub content: ContentConfig,
    pub commands: BTreeMap<String, SlashCommandConfig>,

    // Output of the tool.
    pub rules: Vec<LineRule>,
    pub questions: Vec<QuestionRule>,
    pub blocks: Vec<EditBlockRule>,
    pub json_rules: Vec<JsonRule>,
    pub statuses: StatusNames,
    pub spinner: Option<Pattern>,
    pub thought: Option<ThoughtConfig>,
    pub log: Option<LogConfig>,
    pub journal: Option<JournalConfig>,
    /// The output is not Markdown, and is shown in a code block.
    pub is_plain_text: bool,
    /// The maximum number of newlines to remove from the end of a reply.
    pub max_trailing_newline_count: usize,
    /// A language model writes the replies, so they can contain any text and pause anywhere.
    pub has_model_replies: bool,
    pub unmatched_line_action: UnmatchedLineAction,
    /// A question shows the lines above it as its subject, so those must be retained.
    pub uses_subject: bool,
    /// A line-oriented tool has a rule whose `body` captures a subject.
    pub takes_subject_from_body: bool,

    // The session.
    config_options: BTreeMap<ConfigOption, SelectOptionConfig>,
    pub defaults: BTreeMap<String, String>,
    pub usage: UsageConfig,
    pub restore: Option<RestoreConfig>,
    pub settings: Option<SettingsConfig>,
    pub trust: Vec<TrustConfig>,
    pub changes: ChangesConfig,
    pub login: Option<LoginConfig>,
    pub mcp: Option<McpConfig>,

    // Compiled matchers.
    /// The patterns of all `rules`, so that a line is searched only once.
    rule_set: RegexSet,
    pub json_parser: JsonMessageParser,
    /// Matches an incomplete line that may become a question, a rule match or a spinner.
    pub partial_line_matcher: PartialMatcher,
    /// Matches the end of a line that may become the prompt, or a question on a pipe.
    pub partial_prompt_matcher: PartialMatcher,
    /// One for each element of `blocks`.
    pub partial_block_matchers: Vec<PartialMatcher>,
}

impl Profile {
    /// In all constructors, `plain` overrides the key of that name.
    pub fn load(name_or_path: &str, plain: Option<bool>) -> Result<Self> {
        Self::read(ProfileSource::find(name_or_path, None)?, plain)
    }

    pub fn read(source: ProfileSource, plain: Option<bool>) -> Result<Self> {
        let name = source.name();
        let file = inheritance::read_profile_file(source)?;
        compile::compile_profile(name, ProfileFile { plain: plain.unwrap_or(file.plain), ..file })
    }

    /// Creates the default profile for a `program` that has no profile file.
    pub fn from_program(program: &str, plain: Option<bool>) -> Result<Self> {
        let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
        let (command, plain) = (vec![program.to_owned()], plain.unwrap_or(false));
        let file = ProfileFile { command, plain, ..toml::from_str("")? };
        Ok(Self { infers_prompt: true, ..compile::compile_profile(name.into_owned(), file)? })
    }

    /// Returns the index of the first rule that matches the complete `line` and `is_applicable`.
    pub fn find_rule(
        &self,
        line: &str,
        is_applicable: impl Fn(&LineRule) -> bool,
    ) -> Option<usize> {
        if self.rule_set.is_empty() {
            return None;
        }
        let trimmed = line.trim_end_matches(' ');
        let variants = [Some(trimmed), (trimmed.len() < line.len()).then_some(line)];
        let matching = variants.into_iter().flatten().filter(|text| self.rule_set.is_match(text));
        let indices = matching.flat_map(|text| self.rule_set.matches(text));
        indices.filter(|&index| is_applicable(&self.rules[index])).min()
    }

    /// Whether LF and CRLF are equivalent in the tool's output. They differ on a TUI's screen, and
    /// in text that a model has written.
    pub fn accepts_bare_line_feeds(&self) -> bool {
        !self.has_model_replies && !self.takes_subject_from_body
    }

    /// Whether `line` is the continuation prompt that the tool shows inside an open block.
    pub fn is_continuation_prompt(&self, line: &str) -> bool {
        self.input.open_block.as_ref().is_some_and(|prompt| prompt.is_match(line))
    }

    pub fn supports_mcp_servers(&self) -> bool {
        self.mcp.is_some() || self.driver.send().is_some_and(|send| send.server.is_some())
    }

    /// Whether images are sent as separate JSON values, and not within the text.
    pub fn sends_images(&self) -> bool {
        self.driver.send().is_some_and(|send| send.image.is_some())
    }

    /// The config options that the tool has: the mode first, and then the model.
    pub fn config_options(&self) -> impl Iterator<Item = (ConfigOption, &SelectOptionConfig)> {
        self.config_options.iter().map(|(&option, config)| (option, config))
    }

    pub fn config_option(&self, option: ConfigOption) -> Option<&SelectOptionConfig> {
        self.config_options.get(&option)
    }

    /// Returns the variable `name`, or else its value in `[defaults]`.
    pub fn resolve_variable<'a>(&'a self, name: &str, variables: &'a Variables) -> Option<&'a str> {
        variables.get(name).or_else(|| self.defaults.get(name).map(String::as_str))
    }

    /// Returns the text that `{value}` stands for if `id` is selected for `option`.
    pub fn resolve_option_value(
        &self,
        option: ConfigOption,
        id: &str,
        variables: &Variables,
    ) -> String {
        let choices = self.config_option(option).map_or_default(|config| &config.choices[..]);
        match choices.iter().find(|choice| choice.id == id).and_then(|choice| choice.value.as_ref())
        {
            Some(template) => {
                render_template(template, |name| self.resolve_variable(name, variables))
            }
            None => id.to_owned(),
        }
    }

    /// Returns the entry of `commands` that `text` starts with.
    pub fn find_command(&self, text: &str) -> Option<&SlashCommandConfig> {
        self.commands.get(parse_command_name(text)?)
    }
}

/// Returns the name of the slash command that `text` starts with: `add` for `/add a.py`.
pub fn parse_command_name(text: &str) -> Option<&str> {
    text.strip_prefix('/')?.split(char::is_whitespace).next()
}
