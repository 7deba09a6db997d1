//! The events that a session sends to its attached client. Their values are complete: paths are
//! absolute, and an edit has its diff.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::types::{
    FileChange, FileEdit, Notice, PermissionDetails, PlanEntryStatus, ShellCommand, ToolCallId,
    ToolKind, ToolState, TurnOutcome,
};

#[derive(Debug)]
pub enum SessionEvent {
    Update(Update),
    Request(SessionRequest),
    /// Sent exactly once for each prompt, in the order of the prompts.
    TurnEnded(TurnEnd),
}

/// An event that needs no response.
#[derive(Debug)]
pub enum Update {
    Transcript(TranscriptUpdate),
    /// The mode, the model or another variable has changed. This can occur between turns.
    StateChanged(Box<ToolState>),
    /// The turn has to wait until the tool has started.
    ToolStarting,
    /// The tool has started to work between turns, as when it watches files.
    BackgroundWorkStarted,
    BackgroundWorkFinished,
    /// The pending [`UserRequest`] no longer needs an answer.
    RequestCancelled {
        call: ToolCallId,
    },
}

/// An update that is shown to the user as part of the conversation.
#[derive(Debug)]
pub enum TranscriptUpdate {
    /// A chunk of the reply with the number `reply`. A turn can have several replies.
    Message {
        reply: u64,
        text: String,
    },
    Thought {
        reply: u64,
        text: String,
    },
    Notice(Notice),
    /// A message from acp-wrap that is shown among the replies, because a notice can be overlooked.
    /// It is saved as a warning.
    Announcement(String),
    /// A new tool call, which is pending.
    ToolCall {
        call: ToolCallId,
        title: String,
        kind: ToolKind,
        path: Option<PathBuf>,
    },
    ToolCallStarted {
        call: ToolCallId,
        title: Option<String>,
    },
    ToolCallOutput {
        call: ToolCallId,
        text: String,
    },
    /// Discards the output of `call` so far, because the tool has reported a replacement.
    ToolCallOutputReset {
        call: ToolCallId,
    },
    FileEdited {
        call: ToolCallId,
        path: PathBuf,
        change: FileChange,
    },
    ToolCallFinished {
        call: ToolCallId,
        is_success: bool,
        exit_code: Option<i32>,
    },
    Plan {
        entries: Vec<(String, PlanEntryStatus)>,
    },
    TitleChanged {
        title: String,
    },
}

impl TranscriptUpdate {
    /// The end of a `call` that has no exit code.
    pub fn finish_call(call: ToolCallId, is_success: bool) -> Self {
        Self::ToolCallFinished { call, is_success, exit_code: None }
    }
}

/// An event to which the client responds through the session's handle.
#[derive(Debug)]
pub enum SessionRequest {
    /// The response is `SessionHandle::answer_request`.
    User(Arc<UserRequest>),
    /// Asks the client to add `edits` to its own review. The response is
    /// `SessionHandle::report_editor_review`.
    EditorReview { call: ToolCallId, edits: Vec<FileEdit> },
    /// Asks the client to run `command` in its terminal, and to kill it if `call` finishes first.
    /// The response is `SessionHandle::report_terminal_exit`.
    ClientTerminal { call: ToolCallId, command: ShellCommand },
}

#[derive(Clone, Debug)]
pub struct UserRequest {
    /// Identifies the answer. Except in an elicitation, it is also the id of a tool call.
    pub call: ToolCallId,
    pub kind: UserRequestKind,
}

#[derive(Clone, Debug)]
pub enum UserRequestKind {
    /// `text` is the question in the tool's wording.
    Permission { text: String, details: Box<PermissionDetails> },
    /// Asks whether to keep the turn's `edits`.
    Review {
        edits: Vec<FileEdit>,
        note: Option<String>,
        /// A revert may also undo changes that the tool did not make.
        is_unverified: bool,
    },
    /// Asks for a line of text if `options` is empty, and otherwise for one of them.
    Elicitation {
        text: String,
        options: Vec<String>,
        /// If set, several options can be selected, and these are the initial selection.
        checked: Option<Vec<String>>,
    },
}

#[derive(Debug)]
pub struct TurnEnd {
    pub outcome: TurnOutcome,
    /// The tool was waiting for other input, so it did not receive the prompt's message.
    pub is_prompt_unsent: bool,
    pub guard: TurnGuard,
}

/// Delays the next prompt until it is dropped. A client holds it while it writes the turn's edits
/// to the editor's buffers, because the editor's save would overwrite an edit of the next turn.
#[derive(Debug)]
pub struct TurnGuard {
    pub(super) _queue_slot: Option<OwnedSemaphorePermit>,
    pub(super) _drop_signal: oneshot::Receiver<()>,
}
