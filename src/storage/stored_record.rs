//! The versioned format of a saved session: the header line, and the record on each later line.
//!
//! The serde names here are in users' files, and tests/rust/stored_format.rs pins them. A change to
//! one needs a new [`FORMAT_VERSION`].

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::types::{
    ApprovalPolicy, FileChange, PlanEntryStatus, Severity, ToolCallId, ToolKind, ToolState,
    TurnOutcome,
};

/// The records of version 2 are a superset of those of version 1.
pub const FORMAT_VERSION: u32 = 2;

/// The only field of the header that every version has. It is parsed before the others.
#[derive(Deserialize)]
pub struct VersionField {
    #[serde(rename = "format")]
    pub version: u32,
}

#[derive(Deserialize, Serialize)]
pub struct SessionHeader {
    #[serde(rename = "format")]
    pub(super) version: u32,
    pub profile: String,
    pub cwd: PathBuf,
    pub title: String,
    #[serde(default, rename = "more-folders", skip_serializing_if = "Vec::is_empty")]
    pub additional_directories: Vec<PathBuf>,
}

/// A record borrows its large values when it is written, and owns them when it is read.
#[derive(Deserialize, Serialize)]
pub enum StoredRecord<'a> {
    /// The session was opened again. Tool call ids and reply numbers restart after this record.
    #[serde(rename = "opened")]
    Opened,
    #[serde(rename = "prompt")]
    Prompt {
        /// The prompt as the client sent it.
        content: serde_json::Value,
        /// The message that was sent to the tool. `None` if it answered an input request.
        text: Option<String>,
    },
    #[serde(rename = "diff")]
    Diff(StoredDiff),
    /// The user selected this approval policy.
    #[serde(rename = "approvals")]
    ApprovalPolicy(ApprovalPolicy),
    #[serde(untagged)]
    Event(StoredEvent<'a>),
    #[serde(untagged)]
    Transient(TransientEvent),
}

/// An event from which the transcript, the conversation or the tool's state is rebuilt.
#[derive(Deserialize, Serialize)]
#[serde(tag = "event")]
pub enum StoredEvent<'a> {
    #[serde(rename = "message")]
    Message { reply: u64, text: Cow<'a, str> },
    /// A chunk of a reply that holds an edit. It is part of the conversation, but the client is
    /// shown a tool call instead.
    #[serde(rename = "block")]
    EditBlock {
        reply: u64,
        text: Cow<'a, str>,
        /// False if the reply ended inside the block.
        #[serde(rename = "whole")]
        is_complete: bool,
    },
    #[serde(rename = "thought")]
    Thought { reply: u64, text: Cow<'a, str> },
    #[serde(rename = "notice")]
    Notice {
        #[serde(rename = "level")]
        severity: Severity,
        text: Cow<'a, str>,
    },
    #[serde(rename = "call")]
    ToolCall {
        call: ToolCallId,
        title: Cow<'a, str>,
        kind: ToolKind,
        #[serde(skip_serializing_if = "Option::is_none")]
        path: Option<Cow<'a, Path>>,
    },
    #[serde(rename = "started")]
    ToolCallStarted {
        call: ToolCallId,
        #[serde(skip_serializing_if = "Option::is_none")]
        title: Option<Cow<'a, str>>,
    },
    #[serde(rename = "output")]
    ToolCallOutput { call: ToolCallId, text: Cow<'a, str> },
    #[serde(rename = "output-reset")]
    ToolCallOutputReset { call: ToolCallId },
    /// With a [`FileChange::Text`], this is written as a [`StoredDiff`].
    #[serde(rename = "edited")]
    FileEdited {
        call: ToolCallId,
        path: Cow<'a, Path>,
        /// `None` if changes to `path` are not tracked.
        #[serde(skip_serializing_if = "Option::is_none")]
        change: Option<Cow<'a, FileChange>>,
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
        entries: Cow<'a, [(String, PlanEntryStatus)]>,
    },
    /// Read, but never written: the header has the title.
    #[serde(rename = "titled")]
    TitleChanged { title: Cow<'a, str> },
    #[serde(rename = "state")]
    StateChanged(Box<Cow<'a, ToolState>>),
    /// The turn ends without its message having been sent to the tool.
    #[serde(rename = "unsent")]
    PromptNotSent,
    #[serde(rename = "end")]
    TurnEnded { outcome: TurnOutcome },
}

/// An event that matters only while a session is live. None is written, but each is valid in the
/// format, so a file that has one is not reported as damaged.
#[derive(Deserialize, Serialize)]
#[serde(tag = "event")]
pub enum TransientEvent {
    #[serde(rename = "question")]
    PermissionRequest { call: ToolCallId, text: String },
    #[serde(rename = "committed")]
    Committed { id: String },
    #[serde(rename = "elicit")]
    ElicitationRequest {
        call: ToolCallId,
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        options: Vec<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        checked: Option<Vec<String>>,
    },
    #[serde(rename = "withdrawn")]
    ElicitationCancelled { call: ToolCallId },
    #[serde(rename = "delegated")]
    ClientTerminalRequest { call: ToolCallId },
    #[serde(rename = "maybe-edited")]
    UnverifiedEdit { call: ToolCallId, path: PathBuf, text: String },
    #[serde(rename = "starting")]
    ToolStarting,
    #[serde(rename = "stirred")]
    BackgroundWorkStarted,
    #[serde(rename = "rested")]
    BackgroundWorkFinished,
}

/// A text change of a file, whose old and new texts are ranges of chunk ids.
#[derive(Deserialize, Serialize)]
pub struct StoredDiff {
    pub(super) call: ToolCallId,
    pub(super) path: PathBuf,
    /// The id of `new_chunks[0]`. The other ids follow in order.
    #[serde(rename = "first")]
    pub(super) first_chunk_id: u64,
    /// The chunks that no earlier record has.
    #[serde(rename = "pieces")]
    pub(super) new_chunks: Vec<String>,
    pub(super) old: Option<Vec<Range<u64>>>,
    pub(super) new: Option<Vec<Range<u64>>>,
}
