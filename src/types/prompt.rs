//! The message of the user, with its attachments.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Prompt {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Attachment>,
    /// Only for a tool with `send.image`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// The client supports elicitation forms.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "elicit")]
    pub supports_elicitation: bool,
    /// Shell commands are run in the client's terminal.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "delegate")]
    pub uses_client_terminal: bool,
    /// The prompt was sent during an earlier turn, so the user had not seen how that turn ended.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "queued")]
    pub was_queued: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Image {
    #[serde(rename = "mime")]
    pub mime_type: String,
    /// In base64.
    pub data: String,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Attachment {
    pub path: String,
    /// The file is outside the workspace, or git ignores it.
    #[serde(rename = "outside")]
    pub is_outside_workspace: bool,
}
