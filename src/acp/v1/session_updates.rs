//! Translates the session's transcript updates to `session/update` notifications.
//!
//! With Zed's output terminal extension, a command's output is streamed. Without it, the output is
//! the content of the tool call, and each update repeats all of it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use agent_client_protocol::v1::schema::{
    ContentChunk, Diff, MessageId, Meta, Notice as AcpNotice, NoticeSeverity, Plan, PlanEntry,
    PlanEntryPriority, PlanEntryStatus as AcpPlanEntryStatus, SessionInfoUpdate, SessionUpdate,
    Terminal, ToolCall, ToolCallContent, ToolCallLocation, ToolCallStatus, ToolCallUpdate,
    ToolCallUpdateFields, ToolKind as AcpToolKind,
};
use serde_json::json;
use tokio::time::Instant;

use super::client_connection::ClientFeatures;
use crate::acp::tool_output_buffer::ToolOutputBuffer;
use crate::engine::wrap_in_code_fence;
use crate::session::TranscriptUpdate;
use crate::types::{
    ApprovalScope, EditPreview, FileChange, FileEdit, Notice, PermissionDetails, PlanEntryStatus,
    Severity, ToolCallId, ToolKind,
};

const MAX_NOTICE_TITLE_CHARS: usize = 200;
const RESET_TERMINAL_SEQUENCE: &str = "\x1bc";

pub struct UpdateTranslator {
    features: ClientFeatures,
    /// Part of each id, because tool call ids and reply numbers restart in each run of a session.
    run_index: u64,
    /// The number of announcements, and of notices that were sent as tool calls.
    notice_count: u64,
    /// The fields of each tool call that has not started. A permission request repeats them.
    pending_calls: HashMap<ToolCallId, ToolCallUpdateFields>,
    /// The open tool calls whose title is a command.
    command_calls: HashSet<ToolCallId>,
    /// The open tool calls that have an output terminal.
    terminal_calls: HashSet<ToolCallId>,
    /// The output of the other open tool calls.
    output_buffers: BTreeMap<ToolCallId, ToolOutputBuffer>,
}

impl UpdateTranslator {
    pub fn new(features: ClientFeatures, run_index: u64) -> Self {
        Self {
            features,
            run_index,
            notice_count: 0,
            pending_calls: HashMap::new(),
            command_calls: HashSet::new(),
            terminal_calls: HashSet::new(),
            output_buffers: BTreeMap::new(),
        }
    }

    pub fn format_call_id(&self, call: ToolCallId) -> String {
        format!("call-{}-{call}", self.run_index)
    }

    /// Returns two notifications only if the editor must see a tool call in progress before its
    /// end.
    pub fn translate_update(
        &mut self,
        update: TranscriptUpdate,
    ) -> impl Iterator<Item = SessionUpdate> + use<> {
        let mut main_update = self.create_main_update(update);
        let final_status_update = match &mut main_update {
            Some(SessionUpdate::ToolCall(call))
                if call.status != ToolCallStatus::Pending
                    && self.features.quirks.needs_in_progress_status() =>
            {
                let status = std::mem::replace(&mut call.status, ToolCallStatus::InProgress);
                let fields = ToolCallUpdateFields::new().status(status);
                Some(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(
                    call.tool_call_id.clone(),
                    fields,
                )))
            }
            _ => None,
        };
        main_update.into_iter().chain(final_status_update)
    }

    fn create_main_update(&mut self, update: TranscriptUpdate) -> Option<SessionUpdate> {
        let run_index = self.run_index;
        let create_chunk = |kind, number, text: String| {
            ContentChunk::new(text.into())
                .message_id(MessageId::new(format!("{kind}-{run_index}-{number}")))
        };
        Some(match update {
            TranscriptUpdate::Message { reply, text } => {
                SessionUpdate::AgentMessageChunk(create_chunk("reply", reply, text))
            }
            TranscriptUpdate::Thought { reply, text } => {
                SessionUpdate::AgentThoughtChunk(create_chunk("thought", reply, text))
            }
            TranscriptUpdate::Announcement(text) => {
                self.notice_count += 1;
                // Some clients concatenate all the text of a turn.
                let text = format!("\n\n{}\n", escape_markdown(&text));
                SessionUpdate::AgentMessageChunk(create_chunk(
                    "announcement",
                    self.notice_count,
                    text,
                ))
            }
            TranscriptUpdate::Notice(notice) => self.translate_notice(notice),
            TranscriptUpdate::ToolCall { call, title, kind, path } => {
                self.open_call(call, title, kind, path)
            }
            TranscriptUpdate::ToolCallStarted { call, title } => {
                self.pending_calls.remove(&call);
                let title = title.map(|title| self.escape_call_title(call, title));
                self.create_call_update(call, ToolCallUpdateFields::new().title(title), None)
            }
            TranscriptUpdate::ToolCallOutput { call, text }
                if self.terminal_calls.contains(&call) =>
            {
                self.create_terminal_output(call, &text)?
            }
            TranscriptUpdate::ToolCallOutput { call, text } => {
                self.output_buffers.entry(call).or_default().append_text(&text);
                return None;
            }
            TranscriptUpdate::ToolCallOutputReset { call } => {
                self.output_buffers.remove(&call);
                self.create_terminal_output(call, RESET_TERMINAL_SEQUENCE)?
            }
            TranscriptUpdate::FileEdited { call, path, change } => {
                self.create_call_update(call, convert_file_change(path, change), None)
            }
            TranscriptUpdate::ToolCallFinished { call, is_success, exit_code } => {
                self.finish_call(call, is_success, exit_code)
            }
            TranscriptUpdate::Plan { entries } => SessionUpdate::Plan(Plan::new(
                entries.into_iter().map(convert_plan_entry).collect(),
            )),
            TranscriptUpdate::TitleChanged { title } => {
                SessionUpdate::SessionInfoUpdate(SessionInfoUpdate::new().title(title))
            }
        })
    }

    fn escape_call_title(&self, call: ToolCallId, title: String) -> String {
        self.features.quirks.escape_title(title, self.command_calls.contains(&call))
    }

    fn create_call_update(
        &self,
        call: ToolCallId,
        fields: ToolCallUpdateFields,
        meta: Option<Meta>,
    ) -> SessionUpdate {
        // Some clients treat an update without a status as the end of the tool call.
        let is_pending = self.pending_calls.contains_key(&call);
        let current_status =
            if is_pending { ToolCallStatus::Pending } else { ToolCallStatus::InProgress };
        let status = fields.status.unwrap_or(current_status);
        SessionUpdate::ToolCallUpdate(
            ToolCallUpdate::new(self.format_call_id(call), fields.status(status)).meta(meta),
        )
    }

    /// Returns a message for the output terminal of `call`, if it has one.
    fn create_terminal_meta(
        &self,
        call: ToolCallId,
        key: &str,
        mut fields: serde_json::Value,
    ) -> Option<Meta> {
        fields["terminal_id"] = self.format_call_id(call).into();
        self.terminal_calls.contains(&call).then(|| Meta::from_iter([(key.to_owned(), fields)]))
    }

    fn create_terminal_output(&self, call: ToolCallId, data: &str) -> Option<SessionUpdate> {
        let meta = self.create_terminal_meta(call, "terminal_output", json!({ "data": data }))?;
        Some(self.create_call_update(call, ToolCallUpdateFields::new(), Some(meta)))
    }

    fn open_call(
        &mut self,
        call: ToolCallId,
        title: String,
        kind: ToolKind,
        path: Option<PathBuf>,
    ) -> SessionUpdate {
        let is_command = kind == ToolKind::Execute;
        if is_command {
            self.command_calls.insert(call);
        }
        let title = self.features.quirks.escape_title(title, is_command);
        let locations: Vec<_> = path.into_iter().map(ToolCallLocation::new).collect();
        let fields = ToolCallUpdateFields::new()
            .title(title.clone())
            .kind(convert_tool_kind(kind))
            .locations(locations.clone());
        self.pending_calls.insert(call, fields.status(ToolCallStatus::Pending));
        let mut tool_call = ToolCall::new(self.format_call_id(call), title)
            .kind(convert_tool_kind(kind))
            .locations(locations);
        if is_command && self.features.has_output_terminal {
            self.terminal_calls.insert(call);
            tool_call
                .content
                .push(ToolCallContent::Terminal(Terminal::new(self.format_call_id(call))));
        }
        SessionUpdate::ToolCall(tool_call.meta(self.create_terminal_meta(
            call,
            "terminal_info",
            json!({}),
        )))
    }

    fn finish_call(
        &mut self,
        call: ToolCallId,
        is_success: bool,
        exit_code: Option<i32>,
    ) -> SessionUpdate {
        let exit = json!({ "exit_code": exit_code.or(is_success.then_some(0)), "signal": null });
        let exit_meta = self.create_terminal_meta(call, "terminal_exit", exit);
        self.pending_calls.remove(&call);
        self.command_calls.remove(&call);
        self.terminal_calls.remove(&call);
        let mut content: Vec<ToolCallContent> = Vec::new();
        if let Some(buffer) = self.output_buffers.remove(&call) {
            content.push(buffer.to_markdown().into());
        }
        if let Some(exit_code) = exit_code
            && exit_code != 0
            && exit_meta.is_none()
        {
            content.push(format!("Exit status {exit_code}").into());
        }
        let fields = ToolCallUpdateFields::new()
            .status(if is_success { ToolCallStatus::Completed } else { ToolCallStatus::Failed })
            .raw_output(exit_code.map(|exit_code| json!({ "exitCode": exit_code })))
            .content((!content.is_empty()).then_some(content));
        self.create_call_update(call, fields, exit_meta)
    }

    /// Returns the tool call as a permission request shows it.
    pub fn describe_permission(
        &self,
        call: ToolCallId,
        text: &str,
        details: PermissionDetails,
    ) -> ToolCallUpdate {
        if let Some(title) = details.title.clone() {
            return self.describe_titled_permission(call, title, text, details);
        }
        let mut fields = self.pending_calls.get(&call).cloned().unwrap_or_default();
        // `text` is omitted if it only repeats the title, or would replace an output terminal.
        let is_text_shown = fields.title != Some(self.escape_call_title(call, text.to_owned()))
            && !self.terminal_calls.contains(&call);
        let mut content = is_text_shown.then(|| wrap_in_code_fence(text).into());
        if let Some((title, preview)) = details.proposed_edit {
            fields.title = Some(self.features.quirks.escape_title(title, false));
            content = Some(match (preview, details.path) {
                (EditPreview::NewFile(text), Some(path)) if !path.exists() => {
                    Diff::new(path, text).into()
                }
                (EditPreview::NewFile(text) | EditPreview::Blocks(text), _) => {
                    wrap_in_code_fence(&text).into()
                }
            });
        }
        ToolCallUpdate::new(
            self.format_call_id(call),
            fields.content(content.map(|content| vec![content])),
        )
    }

    /// The same for a request that a JSON tool has described itself. That description overrides the
    /// earlier one of the tool call, because a hook may have changed the command in between.
    fn describe_titled_permission(
        &self,
        call: ToolCallId,
        title: String,
        text: &str,
        PermissionDetails { kind, path, edits, scope, .. }: PermissionDetails,
    ) -> ToolCallUpdate {
        let mut content = Vec::new();
        if self.terminal_calls.contains(&call) {
            content.push(ToolCallContent::Terminal(Terminal::new(self.format_call_id(call))));
        }
        let text = match scope {
            ApprovalScope::Directory(directory) => format!("In {directory}\n{text}"),
            _ => text.to_owned(),
        };
        if !text.is_empty() {
            content.push(wrap_in_code_fence(text.trim_end()).into());
        }
        let text_edits = edits.into_iter().filter(|edit| edit.old.is_some() || edit.new.is_some());
        content.extend(text_edits.map(convert_edit));
        let fields = ToolCallUpdateFields::new()
            .title(self.features.quirks.escape_title(title, kind == ToolKind::Execute))
            .kind(convert_tool_kind(kind))
            .status(ToolCallStatus::Pending)
            .locations(Vec::from_iter(path.map(ToolCallLocation::new)))
            .content((!content.is_empty()).then_some(content));
        ToolCallUpdate::new(self.format_call_id(call), fields)
    }

    pub fn describe_review(
        &self,
        call: ToolCallId,
        edits: Vec<FileEdit>,
        note: Option<String>,
    ) -> ToolCallUpdate {
        let mut content = Vec::from_iter(note.map(|text| wrap_in_code_fence(&text).into()));
        content.extend(edits.into_iter().map(convert_edit));
        let fields = self.pending_calls.get(&call).cloned().unwrap_or_default();
        ToolCallUpdate::new(self.format_call_id(call), fields.content(content))
    }

    pub fn get_output_deadline(&self) -> Option<Instant> {
        self.output_buffers.values().filter_map(|buffer| buffer.update_deadline).min()
    }

    /// Returns the update for the output buffer with the earliest deadline.
    pub fn flush_due_output(&mut self) -> Option<SessionUpdate> {
        let deadline = self.get_output_deadline()?;
        let (&call, buffer) = self
            .output_buffers
            .iter_mut()
            .find(|(_, buffer)| buffer.update_deadline == Some(deadline))?;
        buffer.update_deadline = None;
        let fields = ToolCallUpdateFields::new().content(vec![buffer.to_markdown().into()]);
        Some(self.create_call_update(call, fields, None))
    }

    /// A client without notices gets a finished tool call instead: completed for information, and
    /// failed for a warning or an error.
    fn translate_notice(&mut self, Notice { severity, text }: Notice) -> SessionUpdate {
        let (first_line, other_lines) = text.split_once('\n').unwrap_or((&text, ""));
        let (title, description) = match first_line.char_indices().nth(MAX_NOTICE_TITLE_CHARS) {
            Some((end, _)) => (format!("{}…", &first_line[..end]), text.as_str()),
            None => (first_line.to_owned(), other_lines.trim_start_matches('\n')),
        };
        let description = (!description.is_empty()).then_some(description);
        if self.features.has_notices {
            let severity = match severity {
                Severity::Info => NoticeSeverity::Info,
                Severity::Warning => NoticeSeverity::Warning,
                Severity::Error => NoticeSeverity::Error,
            };
            return SessionUpdate::Notice(
                AcpNotice::new(severity, title).description(description.map(str::to_owned)),
            );
        }
        self.notice_count += 1;
        let status = if severity == Severity::Info {
            ToolCallStatus::Completed
        } else {
            ToolCallStatus::Failed
        };
        let id = format!("notice-{}-{}", self.run_index, self.notice_count);
        let content = Vec::from_iter(description.map(|text| wrap_in_code_fence(text).into()));
        let title = self.features.quirks.escape_title(title, false);
        SessionUpdate::ToolCall(ToolCall::new(id, title).status(status).content(content))
    }
}

/// Keeps a file name such as `__init__.py` or `<b>` from being rendered as markup.
fn escape_markdown(text: &str) -> String {
    let escape_char = |c: char| ["\\`*_[]<>".contains(c).then_some('\\'), Some(c)];
    text.chars().flat_map(escape_char).flatten().collect()
}

fn convert_edit(FileEdit { path, old, new }: FileEdit) -> ToolCallContent {
    Diff::new(path, new.unwrap_or_default()).old_text(old).into()
}

fn convert_file_change(path: PathBuf, change: FileChange) -> ToolCallUpdateFields {
    let fields = ToolCallUpdateFields::new();
    match change {
        FileChange::NoDiff(text) => {
            let (reason, summary) = text.split_once('\n').unwrap_or((&text, ""));
            let summary = if summary.is_empty() {
                String::new()
            } else {
                format!("\n\n{}", wrap_in_code_fence(summary))
            };
            fields.content(vec![
                format!("The change is not shown, because {reason}.{summary}").into(),
            ])
        }
        FileChange::Moved { from } => {
            fields.locations(vec![ToolCallLocation::new(path), ToolCallLocation::new(from)])
        }
        FileChange::Text { old, new } => {
            let find_first_changed_line = |(old, new): (&String, &String)| {
                let equal_lines = old.lines().zip(new.lines()).take_while(|(old, new)| old == new);
                equal_lines.count() as u32 + 1
            };
            let line = old.as_ref().zip(new.as_ref()).map(find_first_changed_line);
            let fields = fields.locations(vec![ToolCallLocation::new(path.clone()).line(line)]);
            fields.content(vec![convert_edit(FileEdit { path, old, new })])
        }
    }
}

fn convert_plan_entry((content, status): (String, PlanEntryStatus)) -> PlanEntry {
    let status = match status {
        PlanEntryStatus::Pending => AcpPlanEntryStatus::Pending,
        PlanEntryStatus::InProgress => AcpPlanEntryStatus::InProgress,
        PlanEntryStatus::Completed => AcpPlanEntryStatus::Completed,
    };
    PlanEntry::new(content, PlanEntryPriority::Medium, status)
}

fn convert_tool_kind(kind: ToolKind) -> AcpToolKind {
    match kind {
        ToolKind::Read => AcpToolKind::Read,
        ToolKind::Edit => AcpToolKind::Edit,
        ToolKind::Delete => AcpToolKind::Delete,
        ToolKind::Move => AcpToolKind::Move,
        ToolKind::Search => AcpToolKind::Search,
        ToolKind::Execute => AcpToolKind::Execute,
        ToolKind::Think => AcpToolKind::Think,
        ToolKind::Fetch => AcpToolKind::Fetch,
        ToolKind::Other => AcpToolKind::Other,
    }
}
