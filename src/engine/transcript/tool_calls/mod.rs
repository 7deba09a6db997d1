//! The lifecycle of tool calls: pending, in progress and finished. No call stays open after its
//! turn.
//!
//! A permission request and the action that follows it share one call. If the user has allowed
//! `Create a.py`, the edit of `a.py` updates that call instead of opening a second one.

mod proposed_edit;
mod reported_call;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub use proposed_edit::ProposedEdit;
pub use reported_call::{OpenToolCall, ReportedStatus, ToolCallUpdate};

use super::event_buffer::EventBuffer;
use crate::engine::detect::tool_call::ToolCall;
use crate::engine::event::EngineEvent;
use crate::types::{EditPreview, FileEdit, ToolCallId, ToolKind};

/// An open call, by the event that it is waiting for.
#[expect(clippy::large_enum_variant, reason = "few calls are open, and a box adds an indirection")]
enum CallState {
    /// The model has written the edit in its reply, and the tool has yet to apply it.
    Proposed(ProposedEdit),
    /// The user has allowed the call, and the tool has yet to print that it runs it.
    Allowed(ToolCallId, ToolCall),
    /// The tool has reported the call in JSON, and has yet to report its end.
    Reported(OpenToolCall),
}

/// The call that receives the tool's text output.
struct RunningCall {
    id: ToolCallId,
    kind: ToolKind,
    has_failed: bool,
    exit_status: Option<i32>,
}

/// What the table knows of the tool's own id for a call.
pub enum CallLookup {
    Open(ToolCallId),
    Finished,
    Unknown,
}

#[derive(Default)]
pub struct ToolCallTable {
    last_id: ToolCallId,
    /// The open calls other than `running`, in the order in which they entered their state.
    calls: Vec<CallState>,
    /// At most one call is running. It is not in `calls`, because every line of output reads it.
    running: Option<RunningCall>,
    /// The command that the shell shim is running. It can outlast a turn, and then gets another
    /// call in the next.
    pub shell_command: Option<String>,
    /// The tool's own ids of the finished calls, which later messages may repeat.
    finished_external_ids: HashSet<String>,
    /// Whether the last permission request was rejected, which the tool may print as a failed call.
    was_last_request_rejected: bool,
}

impl ToolCallTable {
    pub fn allocate_id(&mut self) -> ToolCallId {
        self.last_id += 1;
        self.last_id
    }

    /// Emits a new pending call.
    fn emit_pending(&mut self, call: ToolCall, events: &mut EventBuffer) -> ToolCallId {
        let ToolCall { title, kind, path } = call;
        let id = self.allocate_id();
        events.push(EngineEvent::ToolCall { call: id, title, kind, path });
        id
    }

    /// Resets the state that belongs to one process. The next process may reuse its ids.
    pub fn restart(&mut self) {
        self.shell_command = None;
        self.finished_external_ids.clear();
    }

    // Permission requests.

    /// Returns the call that a permission request for `call` belongs to, with a preview if it is a
    /// proposed edit. A pending reported call of the same kind overwrites `call`, because the
    /// screen may show only a part of it.
    pub fn open_for_permission(
        &mut self,
        call: &mut ToolCall,
        events: &mut EventBuffer,
    ) -> (ToolCallId, Option<EditPreview>) {
        if call.kind == ToolKind::Edit
            && let Some(path) = &call.path
            && let Some(edit) = self.proposed_edits().find(|edit| edit.path() == Some(path))
            && !edit.is_started
        {
            return (edit.id, Some(edit.create_preview()));
        }
        let pending =
            self.reported_calls().find(|open| !open.is_started && open.call.kind == call.kind);
        if let Some(pending) = pending {
            call.clone_from(&pending.call);
            return (pending.call_id, None);
        }
        (self.emit_pending(call.clone(), events), None)
    }

    pub fn allow(&mut self, id: ToolCallId, call: ToolCall, events: &mut EventBuffer) {
        if let Some(edit) = self.find_proposed_mut(|edit| edit.id == id) {
            edit.is_started = true;
            return events.push_call_started(id, Some(call.title));
        }
        events.push_call_started(id, None);
        self.was_last_request_rejected = false;
        match self.find_reported_mut(id) {
            Some(reported) => reported.is_started = true,
            None => self.calls.push(CallState::Allowed(id, call)),
        }
    }

    pub fn reject(&mut self, id: ToolCallId, events: &mut EventBuffer) {
        if let Some(edit) = self.remove_proposed(id) {
            return edit.fail(events);
        }
        self.remove_reported(id);
        self.was_last_request_rejected = true;
        events.push_call_finished(id, false, None);
    }

    /// Rejects an allowed call, if it is still open, because the answer did not reach the tool.
    pub fn revoke(&mut self, id: ToolCallId, events: &mut EventBuffer) {
        if self.calls.iter().any(|state| state.id() == id) {
            self.calls
                .retain(|state| !matches!(state, CallState::Allowed(allowed, _) if *allowed == id));
            self.reject(id, events);
        }
    }

    /// Finishes the allowed calls when the tool waits again. File edits stay open until the end of
    /// the turn, because a tool may ask about every file before it writes any.
    pub fn finish_allowed(&mut self, events: &mut EventBuffer) {
        let is_finished = |state: &mut CallState| matches!(state, CallState::Allowed(_, call) if call.kind != ToolKind::Edit || call.path.is_none());
        for state in self.calls.extract_if(.., is_finished) {
            events.push_call_finished(state.id(), true, None);
        }
    }

    /// Finishes every call at the end of a turn. Proposed and reported calls fail, because the tool
    /// has not confirmed them.
    pub fn finish_all(&mut self, is_success: bool, events: &mut EventBuffer) {
        self.fail_proposed_edits(events);
        if let Some(running) = &mut self.running {
            running.has_failed |= !is_success;
        }
        self.finish_running(None, events);
        for state in self.calls.extract_if(.., |state| matches!(state, CallState::Allowed(..))) {
            events.push_call_finished(state.id(), is_success, None);
        }
        while let Some(state) = self.calls.first() {
            self.reject(state.id(), events);
        }
        self.was_last_request_rejected = false;
    }

    // Calls that line rules and the shell shim start.

    /// Finishes the running call and starts `call`. An allowed call of the same kind and path is
    /// reused.
    fn start(&mut self, call: ToolCall, events: &mut EventBuffer) -> ToolCallId {
        self.finish_running(None, events);
        let is_same_action = |state: &mut CallState| {
            let CallState::Allowed(_, allowed) = state else { return false };
            match (&allowed.path, &call.path) {
                _ if allowed.kind != call.kind => false,
                (Some(full_path), Some(relative_path)) => full_path.ends_with(relative_path),
                (allowed_path, path) => allowed_path == path,
            }
        };
        let Some(CallState::Allowed(id, allowed)) =
            self.calls.extract_if(.., is_same_action).next()
        else {
            let id = self.emit_pending(call, events);
            events.push_call_started(id, None);
            return id;
        };
        let is_title_truncated = call.title.ends_with('…');
        if call.kind == ToolKind::Execute && allowed.title != call.title && !is_title_truncated {
            events.push_call_started(id, Some(call.title));
        }
        id
    }

    /// Makes `call` the running call.
    pub fn run(&mut self, call: ToolCall, events: &mut EventBuffer) -> ToolCallId {
        let kind = call.kind;
        let id = self.start(call, events);
        self.running = Some(RunningCall { id, kind, has_failed: false, exit_status: None });
        id
    }

    /// Like [`Self::run`], for a call that the tool prints as failed. Directly after a rejection,
    /// that is the rejected call, which is already finished.
    pub fn run_failed(&mut self, call: ToolCall, events: &mut EventBuffer) {
        if !std::mem::take(&mut self.was_last_request_rejected) {
            let kind = call.kind;
            let id = self.start(call, events);
            self.running = Some(RunningCall { id, kind, has_failed: true, exit_status: None });
        }
    }

    pub fn running(&self) -> Option<(ToolCallId, ToolKind)> {
        self.running.as_ref().map(|running| (running.id, running.kind))
    }

    pub fn set_exit_status(&mut self, exit_status: i32) {
        if let Some(running) = &mut self.running {
            running.exit_status = Some(exit_status);
        }
    }

    /// `exit_status` overrides the one from [`Self::set_exit_status`].
    pub fn finish_running(&mut self, exit_status: Option<i32>, events: &mut EventBuffer) {
        if let Some(running) = self.running.take() {
            events.push_call_finished(
                running.id,
                !running.has_failed,
                exit_status.or(running.exit_status),
            );
        }
    }

    /// Completes the call for an edit of `path` that the tool has applied.
    pub fn complete_edit(&mut self, title: String, path: PathBuf, events: &mut EventBuffer) {
        if let Some(edit) = self.match_proposed(&path).and_then(|id| self.remove_proposed(id)) {
            return edit.complete(title, path, events);
        }
        let id =
            self.start(ToolCall { title, kind: ToolKind::Edit, path: Some(path.clone()) }, events);
        events.push(EngineEvent::FileEdited { call: id, path, reported: None });
        events.push_call_finished(id, true, None);
    }

    // Proposed edits.

    fn proposed_edits(&self) -> impl Iterator<Item = &ProposedEdit> {
        self.calls.iter().filter_map(|state| match state {
            CallState::Proposed(edit) => Some(edit),
            _ => None,
        })
    }

    pub fn find_proposed_mut(
        &mut self,
        predicate: impl Fn(&ProposedEdit) -> bool,
    ) -> Option<&mut ProposedEdit> {
        self.calls.iter_mut().find_map(|state| match state {
            CallState::Proposed(edit) if predicate(edit) => Some(edit),
            _ => None,
        })
    }

    /// Finds the proposed edit for a `path` that the tool has printed. Tools accept a path with the
    /// wrong directory from a model, so `a.py` also matches `src/a.py`. An edit without a path is
    /// the fallback.
    fn match_proposed(&self, path: &Path) -> Option<ToolCallId> {
        let has_common_suffix = |other: &Path| other.ends_with(path) || path.ends_with(other);
        self.proposed_edits()
            .find(|edit| edit.path() == Some(path))
            .or_else(|| {
                self.proposed_edits().find(|edit| edit.path().is_some_and(has_common_suffix))
            })
            .or_else(|| self.proposed_edits().find(|edit| edit.path().is_none()))
            .map(|edit| edit.id)
    }

    fn remove_proposed(&mut self, id: ToolCallId) -> Option<ProposedEdit> {
        self.extract_proposed(|edit| edit.id == id).next()
    }

    fn extract_proposed(
        &mut self,
        predicate: impl Fn(&ProposedEdit) -> bool,
    ) -> impl Iterator<Item = ProposedEdit> {
        let is_selected = move |state: &mut CallState| matches!(state, CallState::Proposed(edit) if predicate(edit));
        self.calls.extract_if(.., is_selected).filter_map(|state| match state {
            CallState::Proposed(edit) => Some(edit),
            _ => None,
        })
    }

    /// Opens a pending call for an edit block. All blocks for one `path` share a call.
    pub fn propose_edit(&mut self, path: Option<&Path>, events: &mut EventBuffer) {
        if self.proposed_edits().all(|edit| edit.path() != path) {
            let title = path.map_or("Edit".into(), |path| format!("Edit {}", path.display()));
            let path = path.map(Path::to_owned);
            let id = self
                .emit_pending(ToolCall { title, kind: ToolKind::Edit, path: path.clone() }, events);
            self.calls.push(CallState::Proposed(ProposedEdit::new(id, path)));
        }
    }

    pub fn fail_proposed_edits(&mut self, events: &mut EventBuffer) {
        self.extract_proposed(|_| true).for_each(|edit| edit.fail(events));
    }

    /// The tool has applied only some of the blocks, and does not say which.
    pub fn mark_proposed_edits_unverified(&mut self, events: &mut EventBuffer) {
        self.extract_proposed(|_| true).for_each(|edit| edit.mark_unverified(events));
    }

    // Calls that the tool reports in JSON.

    pub fn reported_calls(&self) -> impl Iterator<Item = &OpenToolCall> + Clone {
        self.calls.iter().filter_map(|state| match state {
            CallState::Reported(reported) => Some(reported),
            _ => None,
        })
    }

    pub fn find_reported_mut(&mut self, id: ToolCallId) -> Option<&mut OpenToolCall> {
        self.calls.iter_mut().find_map(|state| match state {
            CallState::Reported(reported) if reported.call_id == id => Some(reported),
            _ => None,
        })
    }

    fn find_by_external_id(&self, external_id: &str) -> Option<ToolCallId> {
        let reported =
            self.reported_calls().find(|open| open.external_id.as_deref() == Some(external_id))?;
        Some(reported.call_id)
    }

    pub fn look_up_external_id(&self, external_id: Option<&str>) -> CallLookup {
        match external_id {
            Some(id) if self.finished_external_ids.contains(id) => CallLookup::Finished,
            Some(id) => self.find_by_external_id(id).map_or(CallLookup::Unknown, CallLookup::Open),
            None => CallLookup::Unknown,
        }
    }

    pub fn open_reported(
        &mut self,
        external_id: Option<String>,
        call: ToolCall,
        preview: Option<FileEdit>,
        events: &mut EventBuffer,
    ) -> ToolCallId {
        let id = self.emit_pending(call.clone(), events);
        self.calls.push(CallState::Reported(OpenToolCall::new(id, external_id, call, preview)));
        id
    }

    pub fn update_reported(
        &mut self,
        id: ToolCallId,
        update: ToolCallUpdate,
        events: &mut EventBuffer,
    ) {
        let (status, exit_status) = (update.status, update.exit_status);
        if let Some(reported) = self.find_reported_mut(id) {
            reported.apply_update(update, events);
        }
        if status.is_final() {
            self.finish_reported(id, status == ReportedStatus::Completed, exit_status, events);
        }
    }

    pub fn append_reported_output(
        &mut self,
        external_id: &str,
        text: &str,
        events: &mut EventBuffer,
    ) {
        if let Some(id) = self.find_by_external_id(external_id)
            && let Some(reported) = self.find_reported_mut(id)
        {
            reported.append_output(text, events);
        }
    }

    pub fn finish_reported(
        &mut self,
        id: ToolCallId,
        is_success: bool,
        exit_status: Option<i32>,
        events: &mut EventBuffer,
    ) {
        if self.remove_reported(id) {
            events.push_call_finished(id, is_success, exit_status);
        }
    }

    /// Returns whether `id` was an open reported call.
    fn remove_reported(&mut self, id: ToolCallId) -> bool {
        let has_id = |state: &mut CallState| matches!(state, CallState::Reported(open) if open.call_id == id);
        let Some(CallState::Reported(reported)) = self.calls.extract_if(.., has_id).next() else {
            return false;
        };
        self.finished_external_ids.extend(reported.external_id);
        true
    }

    /// Finishes and returns the reported calls, without recording their external ids as finished.
    pub fn suspend_reported(&mut self, events: &mut EventBuffer) -> Vec<OpenToolCall> {
        let mut suspended = Vec::new();
        for state in self.calls.extract_if(.., |state| matches!(state, CallState::Reported(_))) {
            if let CallState::Reported(reported) = state {
                events.push_call_started(
                    reported.call_id,
                    Some(format!("Waiting – {}", reported.call.title)),
                );
                events.push_call_finished(reported.call_id, true, None);
                suspended.push(reported);
            }
        }
        suspended
    }
}

impl CallState {
    fn id(&self) -> ToolCallId {
        match self {
            Self::Proposed(edit) => edit.id,
            Self::Allowed(id, _) => *id,
            Self::Reported(reported) => reported.call_id,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_call(kind: ToolKind, path: Option<&str>) -> ToolCall {
        ToolCall { title: "title".into(), kind, path: path.map(Into::into) }
    }

    /// Returns the id and success of each finished call in `events`.
    fn take_finished_calls(events: &mut EventBuffer) -> Vec<(ToolCallId, bool)> {
        let get_result = |event| match event {
            EngineEvent::ToolCallFinished { call, is_success, .. } => Some((call, is_success)),
            _ => None,
        };
        events.take().into_iter().filter_map(get_result).collect()
    }

    #[test]
    fn finish_all_finishes_each_call_once_and_fails_unconfirmed_ones() {
        let (mut table, events) = (ToolCallTable::default(), &mut EventBuffer::default());
        let reported = table.open_reported(None, create_call(ToolKind::Read, None), None, events);
        let mut edit = create_call(ToolKind::Edit, Some("a.py"));
        let (allowed, _) = table.open_for_permission(&mut edit, events);
        table.allow(allowed, edit, events);
        let running = table.run(create_call(ToolKind::Execute, None), events);
        table.propose_edit(Some(Path::new("b.py")), events);
        let proposed = table.last_id;

        table.finish_all(true, events);
        table.finish_all(true, events);

        let expected = [(proposed, false), (running, true), (allowed, true), (reported, false)];
        assert_eq!(take_finished_calls(events), expected);
    }

    #[test]
    fn failure_printed_after_a_rejection_opens_no_second_call() {
        let (mut table, events) = (ToolCallTable::default(), &mut EventBuffer::default());
        let mut call = create_call(ToolKind::Execute, None);
        let (rejected, _) = table.open_for_permission(&mut call, events);
        table.reject(rejected, events);

        table.run_failed(call.clone(), events);
        assert!(table.running().is_none());

        table.run_failed(call, events);
        table.finish_running(None, events);
        assert_eq!(take_finished_calls(events), [(rejected, false), (rejected + 1, false)]);
    }
}
