//! The events that the engine emits. `acp-wrap replay` prints them as JSON, and users save that as
//! their expected output, so the serialized names must not change.

use std::path::PathBuf;

use serde::Serialize;

use crate::types::{
    PermissionDetails, PlanEntryStatus, ReportedEdit, Severity, ToolCallId, ToolKind, ToolState,
    TurnOutcome,
};

/// Paths are as the tool has printed them. The session resolves them, and reads the diffs.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "event")]
pub enum EngineEvent {
    /// A chunk of the reply with the number `reply`. A turn can have several replies.
    #[serde(rename = "message")]
    Message { reply: u64, text: String },
    /// A part of a reply in which the model has written an edit. It is shown as a tool call, and
    /// not as text.
    #[serde(rename = "block")]
    EditBlock {
        reply: u64,
        text: String,
        /// False if the reply ended in the middle of the block.
        #[serde(rename = "whole")]
        is_complete: bool,
    },
    #[serde(rename = "thought")]
    Thought { reply: u64, text: String },
    #[serde(rename = "notice")]
    Notice {
        #[serde(rename = "level")]
        severity: Severity,
        text: String,
    },
    /// A new tool call, which is pending.
    #[serde(rename = "call")]
    ToolCall {
        call: ToolCallId,
        title: String,
        kind: ToolKind,
        #[serde(skip_serializing_if = "Option::is_none")]
        path: Option<PathBuf>,
    },
    /// `call` needs the user's permission. `text` is the question in the tool's wording.
    #[serde(rename = "question")]
    PermissionRequest {
        call: ToolCallId,
        text: String,
        #[serde(skip)]
        details: Box<PermissionDetails>,
    },
    /// The tool has made the git commit `id`.
    #[serde(rename = "committed")]
    Committed { id: String },
    /// The tool asks for a line of text, or for one of `options`. `call` only identifies the
    /// answer.
    #[serde(rename = "elicit")]
    ElicitationRequest {
        call: ToolCallId,
        text: String,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        options: Vec<String>,
        /// If set, several options can be selected, and these are the initial selection.
        #[serde(skip_serializing_if = "Option::is_none")]
        checked: Option<Vec<String>>,
    },
    /// The tool no longer waits for the answer to the elicitation `call`.
    #[serde(rename = "withdrawn")]
    ElicitationCancelled { call: ToolCallId },
    #[serde(rename = "started")]
    ToolCallStarted {
        call: ToolCallId,
        #[serde(skip_serializing_if = "Option::is_none")]
        title: Option<String>,
    },
    /// The command that the shell shim has received is to be run in the client's terminal.
    #[serde(rename = "delegated")]
    ClientTerminalRequest { call: ToolCallId },
    #[serde(rename = "output")]
    ToolCallOutput { call: ToolCallId, text: String },
    /// Discards the output of `call` so far, because the tool has reported a replacement.
    #[serde(rename = "output-reset")]
    ToolCallOutputReset { call: ToolCallId },
    /// `call` has changed the file at `path`.
    #[serde(rename = "edited")]
    FileEdited {
        call: ToolCallId,
        path: PathBuf,
        #[serde(skip)]
        reported: Option<Box<ReportedEdit>>,
    },
    /// The content of an edit, from a tool that reports it separately from the tool call. It is
    /// used only for a revert, and `replay` does not print it.
    #[serde(skip)]
    EditText { path: PathBuf, reported: Box<ReportedEdit> },
    /// `call` has ended, and only the file system shows whether it succeeded. If the file is
    /// unchanged, the call has failed, and `text` is its output.
    #[serde(rename = "maybe-edited")]
    UnverifiedEdit {
        call: ToolCallId,
        path: PathBuf,
        text: String,
        #[serde(skip)]
        reported: Option<Box<ReportedEdit>>,
    },
    #[serde(rename = "finished")]
    ToolCallFinished {
        call: ToolCallId,
        #[serde(rename = "ok")]
        is_success: bool,
        #[serde(rename = "status", skip_serializing_if = "Option::is_none")]
        exit_code: Option<i32>,
    },
    #[serde(rename = "plan")]
    Plan {
        #[serde(rename = "steps")]
        entries: Vec<(String, PlanEntryStatus)>,
    },
    /// The mode, the model or another variable has changed. This can occur between turns.
    #[serde(rename = "state")]
    StateChanged(ToolState),
    /// The tool has started to work between turns, as when it watches files. The events of that
    /// work are emitted at once, and not buffered for the next turn.
    #[serde(rename = "stirred")]
    BackgroundWorkStarted,
    #[serde(rename = "rested")]
    BackgroundWorkFinished,
    /// The turn is about to end, and its message has not been sent to the tool.
    #[serde(rename = "unsent")]
    PromptNotSent,
    #[serde(rename = "end")]
    TurnEnded { outcome: TurnOutcome },
}

impl EngineEvent {
    /// Appends `next` to this event and returns true, if both are chunks of the same text.
    pub fn try_merge(&mut self, next: &Self) -> bool {
        use EngineEvent::{Message, Thought, ToolCallOutput};
        match (self, next) {
            (Message { reply: id, text }, Message { reply: next_id, text: chunk })
            | (Thought { reply: id, text }, Thought { reply: next_id, text: chunk })
            | (ToolCallOutput { call: id, text }, ToolCallOutput { call: next_id, text: chunk })
                if id == next_id =>
            {
                text.push_str(chunk);
                true
            }
            _ => false,
        }
    }
}
