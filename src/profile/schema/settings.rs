//! The profile tables that describe the tool's own settings files.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::profile::pattern::Pattern;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SettingsConfig {
    /// The sources to search. A later source overrides an earlier one. `"{args}"` is the user's
    /// arguments, one on each line. `"{env}"` is the environment, as `NAME=value` lines. Anything
    /// else is a file name, which is looked up in the home directory, the repository's root and the
    /// session's directory, in that order. A name can also be a variable, as in `"{config}"`, or
    /// start with `{root}`. YAML and `.env` files are parsed, and searched in their plainest
    /// spelling: `key: value` and `KEY=value`, without comments or needless quotes.
    pub from: Vec<String>,
    /// Patterns to search for in the whole text of each source, as in `'(?m)^encoding:
    /// (?<encoding>.+)'`.
    #[serde(rename = "match")]
    pub patterns: Vec<Pattern>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct TrustConfig {
    /// The files' paths. They are looked up in the session's directory, and in each directory above
    /// it up to the repository's root. A path that ends in `/` stands for all the files in that
    /// directory that no earlier path covers. A path can also be a variable from `[settings]`, as
    /// in `"{config}"`.
    pub files: Vec<String>,
    /// Set this if the tool also reads them from directories above the repository.
    #[serde(default)]
    pub above: bool,
    /// Other directories from which the tool reads them.
    #[serde(default)]
    pub also_in: Vec<TrustLocation>,
    /// The format of the files, if their names don't tell.
    pub format: Option<SettingsFormat>,
    /// The settings that need no approval, as in `["model"]`. That holds only if the file can be
    /// parsed, and the value is one plain word. Without this key, every setting needs approval.
    pub harmless: Option<Vec<String>>,
    /// An alternative to `harmless`: only lines that match need approval. Prefer `harmless`, since
    /// it is easy to miss a dangerous setting.
    #[serde(rename = "match")]
    pub pattern: Option<Pattern>,
    /// For a directory: files in it that the tool never runs or takes settings from, written as in
    /// a `.gitignore`.
    #[serde(default)]
    pub except: Vec<String>,
    /// For a directory: set this if its Markdown files are instructions for the model. It lists
    /// patterns for the commands that the tool runs from their text, and can be empty. A change to
    /// a file that has no such command, and only `harmless` keys in its front matter, then needs no
    /// new approval.
    pub markdown: Option<Vec<Pattern>>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum TrustLocation {
    /// Each directory above the session's, if that is not in a git repository.
    ParentsOutsideGit,
    /// The repository's main checkout, if the session is in a linked worktree.
    MainCheckout,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum SettingsFormat {
    /// JSON, without comments.
    Json,
    /// YAML.
    Yaml,
    /// TOML.
    Toml,
    /// Lines of `NAME=value`, as in a `.env` file.
    Env,
}
