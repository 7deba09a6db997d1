//! A tool call that the tool reports in JSON messages, and updates by its own id.

use std::hash::{DefaultHasher, Hasher};

use crate::engine::detect::tool_call::ToolCall;
use crate::engine::event::EngineEvent;
use crate::engine::transcript::event_buffer::EventBuffer;
use crate::types::{FileEdit, PlanEntryStatus, ReportedEdit, ToolCallId, ToolKind};

/// The status of a tool call or a plan entry in a JSON message.
#[derive(Clone, Copy, PartialEq)]
pub enum ReportedStatus {
    Pending,
    InProgress,
    Completed,
    Failed,
}

impl ReportedStatus {
    pub(super) fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Failed)
    }

    /// ACP has no status for a failed plan entry.
    pub fn to_plan_status(self) -> Option<PlanEntryStatus> {
        match self {
            Self::Pending => Some(PlanEntryStatus::Pending),
            Self::InProgress => Some(PlanEntryStatus::InProgress),
            Self::Completed => Some(PlanEntryStatus::Completed),
            Self::Failed => None,
        }
    }
}

impl From<PlanEntryStatus> for ReportedStatus {
    fn from(status: PlanEntryStatus) -> Self {
        match status {
            PlanEntryStatus::Pending => Self::Pending,
            PlanEntryStatus::InProgress => Self::InProgress,
            PlanEntryStatus::Completed => Self::Completed,
        }
    }
}

/// What one JSON message reports about a call.
pub struct ToolCallUpdate {
    /// The tool's own id for the call.
    pub external_id: Option<String>,
    /// `None` if the message only updates a call that an earlier one has described.
    pub call: Option<ToolCall>,
    pub status: ReportedStatus,
    /// The cumulative output.
    pub output: String,
    pub exit_status: Option<i32>,
    pub preview: Option<FileEdit>,
    pub reported_edit: Option<ReportedEdit>,
    pub directory: Option<String>,
}

/// A reported call that is not finished.
#[derive(Clone)]
pub struct OpenToolCall {
    /// The tool's own id for the call.
    pub external_id: Option<String>,
    pub call_id: ToolCallId,
    pub call: ToolCall,
    pub is_started: bool,
    /// The edit to show in a permission request.
    pub preview: Option<FileEdit>,
    /// What the call writes, according to the latest message that has it.
    pub reported_edit: Option<ReportedEdit>,
    /// The working directory of its command.
    pub directory: Option<String>,
    sent_output: OutputDigest,
}

impl OpenToolCall {
    pub(super) fn new(
        call_id: ToolCallId,
        external_id: Option<String>,
        call: ToolCall,
        preview: Option<FileEdit>,
    ) -> Self {
        Self {
            external_id,
            call_id,
            call,
            is_started: false,
            preview,
            reported_edit: None,
            directory: None,
            sent_output: OutputDigest::default(),
        }
    }

    /// Marks a pending call as in progress, optionally with a new `title`.
    pub fn start(&mut self, title: Option<&str>, events: &mut EventBuffer) {
        if !self.is_started {
            self.is_started = true;
            let title = title.filter(|title| *title != self.call.title).map(str::to_owned);
            events.push_call_started(self.call_id, title);
        }
    }

    /// Emits the output or the edit in `update`. The caller finishes the call.
    pub(super) fn apply_update(&mut self, update: ToolCallUpdate, events: &mut EventBuffer) {
        let ToolCallUpdate { status, output, reported_edit, directory, .. } = update;
        self.reported_edit = reported_edit.or(self.reported_edit.take());
        self.directory = directory.or(self.directory.take());
        if status == ReportedStatus::Pending {
            return;
        }
        self.start(None, events);
        let is_edit = self.call.kind == ToolKind::Edit
            || self.call.kind == ToolKind::Move && self.reported_edit.is_some();
        // A successful edit is shown as its diff, and not as the tool's output.
        match &self.call.path {
            Some(path) if is_edit && status == ReportedStatus::Completed => {
                let reported = self.reported_edit.take().map(Box::new);
                events.push(EngineEvent::FileEdited {
                    call: self.call_id,
                    path: path.clone(),
                    reported,
                });
            }
            Some(_) if is_edit && status == ReportedStatus::InProgress => {}
            _ => self.sync_output(&output, status.is_final(), events),
        }
    }

    /// Emits the new suffix of `cumulative_output`. If the output that was sent is not its prefix,
    /// it replaces that output, but only when it `is_final`.
    fn sync_output(&mut self, cumulative_output: &str, is_final: bool, events: &mut EventBuffer) {
        if let Some(suffix) = self.sent_output.strip_from(cumulative_output) {
            self.sent_output.append(suffix);
            events.push_call_output(self.call_id, suffix);
        } else if is_final && !cumulative_output.is_empty() {
            events.push(EngineEvent::ToolCallOutputReset { call: self.call_id });
            events.push_call_output(self.call_id, cumulative_output);
        }
    }

    pub(super) fn append_output(&mut self, chunk: &str, events: &mut EventBuffer) {
        self.start(None, events);
        self.sent_output.append(chunk);
        events.push_call_output(self.call_id, chunk);
    }
}

/// The length and hash of a call's output, which can be too large to keep.
#[derive(Clone, Default)]
struct OutputDigest {
    byte_count: usize,
    hasher: DefaultHasher,
}

impl OutputDigest {
    fn append(&mut self, text: &str) {
        self.byte_count += text.len();
        self.hasher.write(text.as_bytes());
    }

    /// Returns the rest of `text`, if it starts with the digested output.
    fn strip_from<'a>(&self, text: &'a str) -> Option<&'a str> {
        let (prefix, suffix) = text.split_at_checked(self.byte_count)?;
        let mut prefix_digest = Self::default();
        prefix_digest.append(prefix);
        (prefix_digest.hasher.finish() == self.hasher.finish()).then_some(suffix)
    }
}
