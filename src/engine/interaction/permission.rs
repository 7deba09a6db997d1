//! Associates a permission request with tool calls, and updates those calls with the decision.

use super::permission_cache::{PermissionContext, PermissionKey};
use crate::engine::detect::confirmation::Confirmation;
use crate::engine::detect::text::escape_control_chars;
use crate::engine::detect::tool_call::ToolCall;
use crate::engine::event::EngineEvent;
use crate::engine::output::json_rules::truncate_line;
use crate::engine::transcript::{OpenToolCall, Transcript};
use crate::types::{ApprovalScope, FileEdit, PermissionDetails, ToolCallId, ToolKind};

pub enum PermissionQuestion<'a> {
    /// A yes/no question on the terminal. If the tool has reported the call that it is about, that
    /// description replaces the one in `confirmation`.
    Detected { confirmation: &'a mut Confirmation, context: &'a PermissionContext },
    /// A JSON request. `context` holds the user's message and the requests since, and this request
    /// is appended to it.
    Reported { permission: &'a ReportedPermission, context: &'a mut String },
}

/// The fields that a `[[json]]` rule has extracted from a permission request.
pub struct ReportedPermission {
    pub rule_index: usize,
    /// The tool's own id of the call that the request is about.
    pub call_id: Option<String>,
    /// `None` if the request only has the id of a call that the tool has described earlier.
    pub call: Option<ToolCall>,
    pub text: String,
    pub edit: Option<FileEdit>,
    pub directory: Option<String>,
    pub needs_user: bool,
    /// The whole JSON message, which is shown if nothing else describes the request.
    pub raw_message: String,
}

/// A permission request that has no decision yet.
pub struct OpenPermission {
    /// The tool call in which the client shows the request.
    pub call: ToolCallId,
    /// `None` if the decision cannot be cached.
    pub cache_key: Option<PermissionKey>,
    target: PermissionTarget,
}

/// The tool calls that a decision updates.
enum PermissionTarget {
    Detected {
        description: ToolCall,
        /// A rejection is not shown as a failed call.
        is_optional: bool,
    },
    Reported {
        title: String,
        /// acp-wrap opened the call only to show the request, so the tool will not report its end.
        is_synthetic: bool,
        /// The tool's own pending calls that the request covers.
        covered_calls: Vec<ToolCallId>,
    },
}

impl OpenPermission {
    /// Finds or opens the tool call for `question`. Also returns the event that asks the user.
    pub fn open(question: PermissionQuestion, transcript: &mut Transcript) -> (Self, EngineEvent) {
        match question {
            PermissionQuestion::Detected { confirmation, context } => {
                Self::open_detected(confirmation, context, transcript)
            }
            PermissionQuestion::Reported { permission, context } => {
                Self::open_reported(permission, context, transcript)
            }
        }
    }

    fn open_detected(
        confirmation: &mut Confirmation,
        context: &PermissionContext,
        transcript: &mut Transcript,
    ) -> (Self, EngineEvent) {
        let (call, preview) = transcript.open_permission_call(&mut confirmation.call);
        let target = PermissionTarget::Detected {
            description: confirmation.call.clone(),
            is_optional: confirmation.is_optional,
        };
        let cache_key = PermissionKey::from_confirmation(confirmation, context);
        let (text, details) =
            (confirmation.text.clone(), confirmation.to_permission_details(preview));
        (Self { call, cache_key, target }, EngineEvent::PermissionRequest { call, text, details })
    }

    /// If the request names exactly one pending call, it is shown in that call. Otherwise a new
    /// call is opened for it.
    fn open_reported(
        permission: &ReportedPermission,
        context: &mut String,
        transcript: &mut Transcript,
    ) -> (Self, EngineEvent) {
        let ReportedPermission { rule_index, ref call_id, ref text, needs_user, .. } = *permission;
        let named_calls = Vec::from_iter(
            transcript.reported_calls().filter(|open| has_id(open, call_id.as_deref())),
        );
        let directory = permission
            .directory
            .clone()
            .or_else(|| named_calls.iter().find_map(|open| open.directory.clone()));
        let mut key_context = String::new();
        if call_id.is_none() {
            let titles = transcript.reported_calls().map(|open| open.call.title.as_str());
            key_context = Vec::from_iter(titles.chain([context.as_str()])).join("\n");
        }
        let (description, edits) = match &permission.call {
            Some(description) => (description.clone(), Vec::from_iter(permission.edit.clone())),
            None => merge_descriptions(&named_calls, &permission.raw_message),
        };
        let covered_calls = Vec::from_iter(
            named_calls.iter().filter(|open| !open.is_started).map(|open| open.call_id),
        );
        let has_new_id = call_id.is_some() && named_calls.is_empty();
        let (call, is_synthetic) = match covered_calls[..] {
            [call] if named_calls.len() == 1 => (call, false),
            // Later messages with this id report how the call ends.
            _ if has_new_id => {
                (transcript.open_reported_call(call_id.clone(), description.clone(), None), false)
            }
            _ => (transcript.open_reported_call(None, description.clone(), None), true),
        };
        context.extend(["\n", &description.title, text]);

        let details = Box::new(PermissionDetails {
            kind: description.kind,
            path: description.path.clone(),
            title: Some(description.title.clone()),
            edits: edits.clone(),
            needs_user,
            scope: determine_scope(&description, directory.as_deref()),
            ..PermissionDetails::default()
        });
        let title = description.title.clone();
        let target = PermissionTarget::Reported { title, is_synthetic, covered_calls };
        let cache_key = Some(PermissionKey::Reported {
            rule_index,
            call: description,
            text: text.clone(),
            edits,
            directory,
            needs_user,
            context: key_context,
        });
        let event = EngineEvent::PermissionRequest { call, text: text.clone(), details };
        (Self { call, cache_key, target }, event)
    }

    pub fn mark_allowed(self, transcript: &mut Transcript) {
        match self.target {
            PermissionTarget::Detected { description, .. } => {
                transcript.allow_call(self.call, description)
            }
            PermissionTarget::Reported { title, is_synthetic, covered_calls } => {
                transcript.start_reported_call(self.call, Some(&title));
                if is_synthetic {
                    transcript.finish_reported_call(self.call, true, None);
                }
                for call in covered_calls {
                    transcript.start_reported_call(call, None);
                }
            }
        }
    }

    pub fn mark_rejected(self, transcript: &mut Transcript) {
        match self.target {
            PermissionTarget::Detected { description, is_optional: true } => {
                transcript.decline_optional_call(self.call, &description.title)
            }
            PermissionTarget::Detected { is_optional: false, .. } => {
                transcript.reject_call(self.call)
            }
            PermissionTarget::Reported { covered_calls, .. } => {
                for call in std::iter::once(self.call).chain(covered_calls) {
                    transcript.finish_reported_call(call, false, None);
                }
            }
        }
    }

    pub fn mark_cancelled(&self, transcript: &mut Transcript) {
        match self.target {
            PermissionTarget::Detected { .. } => transcript.reject_call(self.call),
            PermissionTarget::Reported { .. } => {
                transcript.finish_reported_call(self.call, false, None)
            }
        }
    }

    /// Closes the request if the tool has reported progress on one of its calls without an answer,
    /// as when one of its hooks has decided. Returns whether it has.
    pub fn close_if_superseded(&self, transcript: &mut Transcript) -> bool {
        let PermissionTarget::Reported { is_synthetic, covered_calls, .. } = &self.target else {
            return false;
        };
        let is_pending = |call: &ToolCallId| {
            transcript.reported_calls().any(|open| open.call_id == *call && !open.is_started)
        };
        let is_superseded = !is_pending(&self.call) || !covered_calls.iter().all(is_pending);
        if is_superseded && *is_synthetic {
            transcript.finish_reported_call(self.call, false, None);
        }
        is_superseded
    }
}

fn determine_scope(call: &ToolCall, directory: Option<&str>) -> ApprovalScope {
    match directory {
        Some(directory) => ApprovalScope::Directory(directory.to_owned()),
        None if call.path.as_ref().is_some_and(|path| path.is_absolute()) => {
            ApprovalScope::SameFiles
        }
        None => ApprovalScope::AnyDirectory,
    }
}

/// Whether `id` names `call`. An edit of several files has a call for each, whose id is often the
/// id of the whole edit, a space and the path: `e1` names `e1 src/a.py`.
fn has_id(call: &OpenToolCall, id: Option<&str>) -> bool {
    let (Some(call_id), Some(id)) = (call.external_id.as_deref(), id) else { return false };
    call_id.strip_prefix(id).is_some_and(|suffix| suffix.is_empty() || suffix.starts_with(' '))
}

/// Describes a request that only names its `calls`. Every file is listed among the edits, even if
/// its text is unknown, because the approval policy has to check each path.
fn merge_descriptions(calls: &[&OpenToolCall], raw_message: &str) -> (ToolCall, Vec<FileEdit>) {
    let Some(first) = calls.first() else {
        let description =
            ToolCall { title: truncate_line(raw_message), kind: ToolKind::Other, path: None };
        return (description, Vec::new());
    };
    let titles = Vec::from_iter(calls.iter().map(|open| open.call.title.as_str()));
    let is_like_first = |open: &&OpenToolCall| {
        open.call.kind == first.call.kind && open.call.path.is_some() == first.call.path.is_some()
    };
    let description = ToolCall {
        title: escape_control_chars(&titles.join(", ")),
        kind: if calls.iter().all(is_like_first) { first.call.kind } else { ToolKind::Other },
        path: first.call.path.clone(),
    };
    let get_edit = |open: &&OpenToolCall| match &open.preview {
        Some(edit) => Some(edit.clone()),
        None => Some(FileEdit { path: open.call.path.clone()?, old: None, new: None }),
    };
    (description, calls.iter().filter_map(get_edit).collect())
}
