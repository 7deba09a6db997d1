//! The `[mode]` and `[model]` tables of a profile.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::profile::json::message_template::MessageTemplates;
use crate::profile::pattern::Pattern;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SelectOptionConfig {
    /// The message that switches to `{value}`, as in `"/model {value}"`. A tool that runs once per
    /// turn uses `args` instead. With `[send]`, this is a JSON message, which can also use the
    /// fields of a listed model; the reply to it must match a rule with `ready = true`.
    pub set: Option<SetCommand>,
    /// The arguments that start the tool with the selected value, as in `["--model", "{value}"]`.
    /// If the user passes that flag, its value is selected at first.
    #[serde(default)]
    pub args: Vec<String>,
    /// With `[send]`: flags with which the user can set the initial value, as in
    /// `["--model", "-m"]`. They are not passed on to the tool.
    #[serde(default)]
    pub flags: Vec<String>,
    /// An environment variable that sets the initial value.
    pub env: Option<String>,
    /// One value that the user can select. The first mode must be the one that the tool starts in.
    #[serde(default)]
    pub choices: Vec<SelectOptionValue>,
    /// Runs the tool to list more values, which are added to `choices`.
    pub list: Option<ListConfig>,
    /// Set this if `set` makes the tool clear the conversation. The next message then starts with
    /// a quote of it.
    #[serde(default)]
    #[serde(rename = "forgets")]
    pub clears_conversation: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(inline, description = "", with = "Value", extend("type" = ["string", "object", "array"]))]
pub enum SetCommand {
    Typed(String),
    #[serde(rename = "Sent")]
    Json(MessageTemplates),
}

impl TryFrom<Value> for SetCommand {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(text) => Ok(Self::Typed(text)),
            other => other.try_into().map(Self::Json),
        }
    }
}

impl SelectOptionConfig {
    pub fn typed_command(&self) -> &str {
        if let Some(SetCommand::Typed(text)) = &self.set { text } else { "" }
    }

    pub fn json_command(&self) -> Option<&MessageTemplates> {
        if let Some(SetCommand::Json(messages)) = &self.set { Some(messages) } else { None }
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListConfig {
    /// The arguments that make the program print its models or modes, as in `["models", "list"]`.
    pub args: Vec<String>,
    /// Matches a line of that output, with the value in the capture `id`. If the capture has
    /// another name, such as `openai`, the value is listed only if `[settings]` has set a variable
    /// of that name.
    #[serde(rename = "match")]
    pub pattern: Pattern,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SelectOptionValue {
    /// The item's id. A capture named `mode` or `model` selects the item with this id.
    pub id: String,
    /// The name that the editor shows. The default is the id.
    pub name: Option<String>,
    /// A description for the editor to show.
    pub description: Option<String>,
    /// Lists the item only while the variable of this name is set, for example when `[settings]`
    /// has found an API key.
    pub needs: Option<String>,
    /// What `{value}` stands for. The default is the id. It can use variables.
    pub value: Option<String>,
}
