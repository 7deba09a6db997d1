//! The `--approvals` setting: which of a tool's questions the user is asked.
//!
//! The comments on the variants are shown to users, in `--help` and in the editor's config option.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Serialize, clap::ValueEnum)]
pub enum ApprovalPolicy {
    /// Ask every question, and offer to keep or revert the edits after each turn
    #[serde(rename = "review")]
    Review,
    /// Ask every question
    #[default]
    #[serde(rename = "ask")]
    Ask,
    /// Allow reading and editing files in the project, and ask about everything else
    #[serde(rename = "edits")]
    Edits,
    /// Answer yes to every yes/no question, except whether to trust a project's settings
    #[serde(rename = "all")]
    All,
}
