//! The `[send]` table of a profile.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::profile::json::message_template::{JsonTemplate, MessageTemplates};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SendConfig {
    /// The handshake, which is sent when the tool has started. The user's first message then waits
    /// until a rule with `ready = true` has matched.
    #[serde(default)]
    pub start: MessageTemplates,
    /// The handshake to use instead once a rule has set the variable `conversation`.
    #[serde(default)]
    pub resume: MessageTemplates,
    /// The user's message. `{prompt}` is its text, and `{images}` is the list of its images.
    pub prompt: MessageTemplates,
    /// One element of `{images}`. It can use `{mime}` and `{data}`, which is base64. Without this
    /// key, `content.image` applies.
    pub image: Option<JsonTemplate>,
    /// One of the editor's MCP servers in the table `{servers}`. It can use `{command}`, `{args}`
    /// and `{env}`, or `{url}` and `{headers}`.
    pub server: Option<JsonTemplate>,
    /// Interrupts a turn. Without it, a cancel restarts the tool.
    #[serde(default)]
    pub cancel: MessageTemplates,
    /// Answers a question with yes, or with the user's `{answer}`. It can use the question's
    /// fields.
    #[serde(default)]
    pub allow: MessageTemplates,
    /// Answers a question with no.
    #[serde(default)]
    pub reject: MessageTemplates,
}
