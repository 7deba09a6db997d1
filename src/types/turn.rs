//! How a turn ends, and the status values of its notices and plan entries.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub enum TurnOutcome {
    #[serde(rename = "done")]
    Completed,
    #[serde(rename = "cancelled")]
    Cancelled,
    /// A rule gave this reason.
    #[serde(rename = "stopped")]
    Stopped(StopReason),
    /// The prompt cannot be sent to the tool. Nothing was typed.
    #[serde(rename = "refused")]
    InvalidPrompt(String),
    #[serde(rename = "failed")]
    Failed(String),
    #[serde(rename = "needs-login")]
    AuthRequired(String),
}

/// Why a turn ended.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
pub enum StopReason {
    #[default]
    #[serde(rename = "end-turn")]
    EndTurn,
    #[serde(rename = "max-tokens")]
    MaxTokens,
    #[serde(rename = "max-turn-requests")]
    MaxTurnRequests,
    #[serde(rename = "refusal")]
    Refusal,
    #[serde(rename = "cancelled")]
    Cancelled,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
pub enum PlanEntryStatus {
    #[default]
    #[serde(rename = "pending")]
    Pending,
    #[serde(rename = "in-progress")]
    InProgress,
    #[serde(rename = "completed")]
    Completed,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Severity {
    #[serde(rename = "info")]
    Info,
    #[serde(rename = "warning")]
    Warning,
    #[serde(rename = "error")]
    Error,
}
