//! The `[[question]]`, `[[rule]]` and `[[block]]` tables of a profile, which interpret terminal
//! output.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::deserialize_case_insensitive;
use crate::profile::pattern::Pattern;
use crate::types::{PlanEntryStatus, StopReason, ToolKind};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct QuestionRule {
    /// Matches the line at which the tool waits. If it has a capture named `text`, only that part
    /// is shown.
    #[serde(rename = "match")]
    pub pattern: Pattern,
    /// If set, the nearest non-empty line above the question must match this too.
    pub above: Option<Pattern>,
    /// The request's title, as in `"Deploy to {target}"`. It can use any capture, `{line}` and
    /// `{subject}`. `{subject}` is what a rule has captured under that name, or else the lines
    /// above the question, back to an empty one. The default is the line.
    pub title: Option<String>,
    /// What kind of action this is. Editors pick an icon by it, and `--approvals edits` allows
    /// `read` and `edit`.
    #[serde(default, deserialize_with = "deserialize_case_insensitive")]
    pub kind: ToolKind,
    /// The file that the question is about. It can use the same placeholders as `title`.
    pub path: Option<String>,
    /// Lets the user allow this question permanently in a workspace. The value completes the
    /// option's name after "Always", as in `"add files to the chat"`. Use it only for harmless
    /// questions.
    pub always: Option<String>,
    /// Shows the tool's last notice or warning in the request, such as the errors that it offers to
    /// fix.
    #[serde(default)]
    #[serde(rename = "shows-remark")]
    pub shows_notice: bool,
    /// The question is only an offer, so a no is not shown as a failure.
    #[serde(default)]
    pub optional: bool,
    /// What kind of answer the tool wants.
    #[serde(default, deserialize_with = "deserialize_case_insensitive")]
    pub answer: AnswerKind,
    /// What to type for a yes. Enter is added if the tool needs it. End the value with `\r` to
    /// always press Enter at once.
    #[serde(default = "default_allow_keys")]
    pub allow: String,
    /// What to type for a no, in the same way.
    #[serde(default = "default_reject_keys")]
    pub reject: String,
    /// One of several answers that the user can select. A question with choices is shown as an
    /// elicitation form, not as a permission request.
    #[serde(default)]
    pub choices: Vec<QuestionChoice>,
}

/// One of the answers to a question.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QuestionChoice {
    /// The name that the user sees.
    pub name: String,
    /// What to type for this answer. Enter is added as for `allow`.
    pub keys: String,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum AnswerKind {
    /// Yes or no. The user gets a permission request.
    #[default]
    YesNo,
    /// A line of text. The user gets an elicitation form.
    Text,
    /// A password. The user gets an error, and the tool is interrupted.
    Secret,
}

impl QuestionRule {
    pub fn uses_subject(&self) -> bool {
        self.title.iter().chain(&self.path).any(|template| template.contains("{subject}"))
    }
}

fn default_allow_keys() -> String {
    "y".into()
}

fn default_reject_keys() -> String {
    "n".into()
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct LineRule {
    /// Matches the line. Two capture names are special: `subject` sets `{subject}` for the rest of
    /// the turn, and `commit` is the id of a git commit that the tool has made.
    #[serde(rename = "match")]
    pub pattern: Pattern,
    /// Also takes the following lines, up to one that matches this. No other pattern applies to
    /// them. A capture named `status` is the tool call's exit status.
    pub until: Option<Pattern>,
    /// Also takes the following lines, as long as they match this. If it has a capture named
    /// `text`, only that part of each is kept. `status` works as in `until`.
    #[serde(rename = "while")]
    pub while_pattern: Option<Pattern>,
    /// Also takes the following lines, until another rule matches or the tool waits, up to 4 MiB.
    /// Together they must match every pattern in this list; if they match no rule, they stay in the
    /// reply. The captures can be `text`, `status` and `subject`.
    #[serde(default)]
    pub body: Vec<Pattern>,
    /// What the line becomes.
    #[serde(deserialize_with = "deserialize_case_insensitive")]
    #[serde(rename = "emit")]
    pub action: RuleAction,
    /// The title or text to show. It can use the same placeholders as a question's `title`. The
    /// default is the line.
    pub title: Option<String>,
    /// What kind of tool call it is.
    #[serde(default, deserialize_with = "deserialize_case_insensitive")]
    pub kind: ToolKind,
    /// The file that the line is about. It can use the same placeholders as `title`.
    pub path: Option<String>,
    /// Says that the tool may run another program after this line, such as a linter. That program's
    /// output becomes a tool call with this title, as in `"Lint"`. It ends when the tool waits, or
    /// at the next rule that emits more than a notice.
    pub then_runs: Option<String>,
    /// With `[log]`: the rule matches a line that the tool prints without logging it, directly
    /// after a logged one.
    #[serde(default)]
    pub unlogged: bool,
    /// Matches only a line that starts in colour, bold or dim. Only another styled rule can end its
    /// `body`.
    #[serde(default)]
    pub styled: bool,
    /// Applies only if the tool exits after this line.
    #[serde(default)]
    pub fatal: bool,
    /// On a `tool-call` rule: the call has failed. It is not shown if the user has just rejected
    /// it. On any other rule: the tool could not apply some `[[block]]`, so acp-wrap checks on the
    /// disk which ones were applied.
    #[serde(default)]
    pub failed: bool,
    /// The reason that the editor is given for the end of the turn.
    #[serde(default, deserialize_with = "deserialize_case_insensitive")]
    pub stop: StopReason,
    /// For `plan`: the status of the step.
    #[serde(default, deserialize_with = "deserialize_case_insensitive")]
    pub status: PlanEntryStatus,
}

impl LineRule {
    pub fn body_has_subject(&self) -> bool {
        self.body.iter().any(|pattern| pattern.has_capture("subject"))
    }
}

/// A way in which a model writes an edit into its reply. The patterns span lines.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditBlockRule {
    /// Matches the block's first lines. It must start with `\A` and end with `\n`. The capture
    /// `path` is the file. Without one, the file is that of the previous block, or else the next
    /// file that the tool edits.
    #[serde(rename = "match")]
    pub pattern: Pattern,
    /// Matches the block's last lines. It must end with `\n\z`.
    pub until: Pattern,
    /// Matches a block that creates a file. The capture `text` is the file's content, which is
    /// shown if the tool asks whether to create it.
    pub creates: Option<Pattern>,
    /// Matches each replacement in a block, with the captures `old` and `new`, or with a unified
    /// diff in the capture `diff`. A review reverts exactly these. Without this key, the `text` of
    /// `creates` counts as the file's whole new text.
    pub replaces: Option<Pattern>,
    /// The block applies only while the variable `edit_format` matches this.
    pub format: Option<Pattern>,
}

impl EditBlockRule {
    pub fn applies_to(&self, format: Option<&str>) -> bool {
        self.format
            .as_ref()
            .is_none_or(|pattern| format.is_some_and(|format| pattern.0.is_match(format)))
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RuleAction {
    /// Nothing is shown.
    Ignore,
    /// Part of the reply. Once a profile has such a rule, terminal lines that no rule matches are
    /// no longer the reply: they become notices, or in a TUI are dropped.
    Message,
    /// The model's reasoning.
    Thought,
    /// A status message.
    Notice,
    /// A warning.
    Warning,
    /// An error. The turn fails with it when it ends.
    Error,
    /// The tool is trying again. The previous error becomes part of a warning, and no longer fails
    /// the turn.
    Retry,
    /// An error that tells the editor that a login is needed. A tool with `[restore]` is restarted
    /// at the next message.
    Auth,
    /// A tool call that shows the diff of `path`.
    Edit,
    /// A tool call. In a `[[rule]]`, the following lines are its output, until another rule matches
    /// or the tool waits.
    ToolCall,
    /// A step in the plan, named by `title`.
    Plan,
    /// Nothing is shown. The named captures, or `values`, are saved as variables.
    #[serde(rename = "remember")]
    SetVariables,
    /// For `[[json]]`: the next chunk of output for the tool call with this `id`.
    Output,
    /// For `[[json]]`: what an edit of `path` has written, in `old`, `new` or `diff`, for a tool
    /// that reports this apart from the edit itself. Nothing is shown.
    EditText,
    /// For `[[json]]`: a model that the user can select, with `id`, `title` and `text`.
    Model,
    /// For `[[json]]`: a slash command of the tool, with its name in `id`, its description in
    /// `text`, and a hint at its argument in `title`.
    Command,
    /// For `[[json]]` with `[send]`: a permission request, which is answered with `allow` or
    /// `reject`.
    Permission,
    /// For `[[json]]` with `[send]`: a question that the user answers with text, or from `options`.
    Question,
}

impl RuleAction {
    pub fn is_only_for_json(self) -> bool {
        matches!(
            self,
            Self::Output
                | Self::EditText
                | Self::Model
                | Self::Command
                | Self::Permission
                | Self::Question
        )
    }
}
