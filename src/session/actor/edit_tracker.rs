//! Follows the files that the tool reads and edits: starts the scans for their changes, converts
//! the results to updates, and collects each turn's edits for its review.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::event_queue::{EventQueue, QueuedEvent};
use super::publisher::make_path_utf8;
use crate::session::event::TranscriptUpdate;
use crate::session::path_resolver::PathResolver;
use crate::session::review::EditReview;
use crate::session::workspace_worker::{ReviewMode, WorkspaceChanges, WorkspaceWorker};
use crate::storage::StoredEvent;
use crate::types::{FileChange, ReportedEdit, ToolCallId, ToolKind};
use crate::workspace::{ChangedFile, FileVersion, is_edit_applied};

/// The ids of the session's synthetic tool calls start above this, only to avoid collisions. They
/// cannot come from the engine's counter, which must give the same ids in a replay without a
/// session.
const SYNTHETIC_CALL_ID_BASE: ToolCallId = 1 << 32;

/// An edit whose tool call has been reported, and has not finished.
struct PendingEdit {
    path: PathBuf,
    /// The file at the time of the report, or of the user's last answer to a request.
    version: Option<FileVersion>,
}

/// The edits and commits of the current turn, or of the tool's work between turns.
#[derive(Default)]
pub struct TurnEdits {
    /// The files that the tool has reported as edited.
    pub paths: BTreeSet<PathBuf>,
    pub commits: Vec<String>,
    /// Set by the last scan of the turn.
    pub review: Option<EditReview>,
}

pub struct EditTracker {
    pub worker: WorkspaceWorker,
    pub paths: PathResolver,
    pub turn_edits: TurnEdits,
    pending_edits: HashMap<ToolCallId, PendingEdit>,
    last_synthetic_call: ToolCallId,
}

impl EditTracker {
    pub fn new(worker: WorkspaceWorker, paths: PathResolver) -> Self {
        Self {
            worker,
            paths,
            turn_edits: TurnEdits::default(),
            pending_edits: HashMap::new(),
            last_synthetic_call: SYNTHETIC_CALL_ID_BASE,
        }
    }

    /// Returns the id for a tool call that the tool has not reported.
    pub fn allocate_call_id(&mut self) -> ToolCallId {
        self.last_synthetic_call += 1;
        self.last_synthetic_call
    }

    /// Records the current text of the absolute `path`, if `call` may lead to an edit of it.
    pub fn observe_call(
        &mut self,
        call: ToolCallId,
        kind: ToolKind,
        path: &Path,
        review_mode: ReviewMode,
    ) {
        match kind {
            _ if !self.worker.tracks_changes => {}
            ToolKind::Edit | ToolKind::Move => self.observe_pending_edit(call, path.to_owned()),
            ToolKind::Read if review_mode != ReviewMode::Off => {
                self.worker.observe_read(path.to_owned())
            }
            _ => {}
        }
    }

    pub fn remove_pending_edit(&mut self, call: ToolCallId) {
        self.pending_edits.remove(&call);
    }

    /// Reads `path` on the event loop, not on the worker thread, to do so before the tool writes
    /// it. A late read is harmless, because it can be recognized by its content.
    fn observe_pending_edit(&mut self, call: ToolCallId, path: PathBuf) {
        let version = FileVersion::read_stable(&path);
        if let Some(version) = &version {
            self.worker.observe_before_edit(path.clone(), version.clone());
        }
        self.pending_edits.insert(call, PendingEdit { path, version });
    }

    /// The user may have saved a file while the tool waited for an answer.
    pub fn reread_pending_edits(&mut self) {
        for (call, PendingEdit { path, .. }) in std::mem::take(&mut self.pending_edits) {
            self.observe_pending_edit(call, path);
        }
    }

    /// Queues the change that `call` has made to `path`.
    pub fn queue_edit(
        &mut self,
        call: ToolCallId,
        mut path: PathBuf,
        reported: Option<Box<ReportedEdit>>,
        events: &mut EventQueue,
    ) {
        let is_tracked = self.paths.make_absolute(&mut path) && self.worker.tracks_changes;
        self.turn_edits.paths.insert(path.clone());
        if is_tracked {
            let reported = reported.map(|reported| self.resolve_destination(*reported));
            events.push_scan(self.worker.scan_edited_file(path, reported), Some(call));
        } else {
            make_path_utf8(&mut path);
            let event = StoredEvent::FileEdited { call, path: path.into(), change: None };
            events.push(QueuedEvent::SaveOnly(event));
        }
    }

    /// Records the content of an edit that the tool reports separately from its tool call.
    pub fn queue_edit_text(
        &mut self,
        mut path: PathBuf,
        reported: ReportedEdit,
        events: &mut EventQueue,
    ) {
        if self.paths.make_absolute(&mut path) && self.worker.tracks_changes {
            let reported = self.resolve_destination(reported);
            events.push_scan(self.worker.add_edit_text(path, reported), None);
        }
    }

    /// Finishes a `call` whose success shows only in the file. If `path` is unchanged, the call has
    /// failed, and `failure_output` is its output.
    pub fn queue_unverified_edit(
        &mut self,
        call: ToolCallId,
        mut path: PathBuf,
        failure_output: String,
        reported: Option<Box<ReportedEdit>>,
        events: &mut EventQueue,
    ) {
        let earlier_version = self.pending_edits.remove(&call).and_then(|edit| edit.version);
        let content = reported.as_ref().map(|reported| reported.content.clone());
        let is_applied = self.paths.make_absolute(&mut path)
            && is_edit_applied(&path, content, earlier_version.as_ref());
        if is_applied {
            events.push(TranscriptUpdate::ToolCallStarted { call, title: None });
            self.queue_edit(call, path, reported, events);
        } else {
            events.push(TranscriptUpdate::ToolCallOutput { call, text: failure_output });
        }
        events.push(TranscriptUpdate::finish_call(call, is_applied));
    }

    pub fn queue_snapshot(&self, events: &mut EventQueue) {
        if self.worker.tracks_changes {
            events.push_scan(self.worker.take_snapshot(), None);
        }
    }

    pub fn queue_workspace_scan(&self, review_mode: ReviewMode, events: &mut EventQueue) {
        if self.worker.tracks_changes {
            events.push_scan(self.worker.scan_workspace(review_mode), None);
        }
    }

    fn resolve_destination(&mut self, mut reported: ReportedEdit) -> ReportedEdit {
        if let Some(path) = &mut reported.moved_to {
            self.paths.make_absolute(path);
        }
        reported
    }

    /// Returns the events for the result of a scan. Its files belong to `call`. Without one, each
    /// file gets a synthetic tool call.
    pub fn convert_changes(
        &mut self,
        changes: WorkspaceChanges,
        call: Option<ToolCallId>,
    ) -> Vec<QueuedEvent> {
        self.turn_edits.review = changes.review;
        let mut updates = Vec::from_iter(changes.notices.into_iter().map(TranscriptUpdate::Notice));
        updates.extend(changes.announcement.map(TranscriptUpdate::Announcement));
        if !changes.files.is_empty() {
            self.paths.refresh_workspace();
        }
        for file in changes.unreported_files {
            updates.extend(self.create_synthetic_call(file, false));
        }
        for file in changes.files {
            match call {
                Some(call) => updates.push(TranscriptUpdate::FileEdited {
                    call,
                    path: file.path,
                    change: file.change,
                }),
                None => updates.extend(self.create_synthetic_call(file, changes.is_revert)),
            }
        }
        updates.into_iter().map(QueuedEvent::from).collect()
    }

    /// The change may be the user's own, so the title names no author.
    fn create_synthetic_call(
        &mut self,
        ChangedFile { path, change, existed, exists, .. }: ChangedFile,
        is_revert: bool,
    ) -> [TranscriptUpdate; 4] {
        let workspace = self.paths.workspace();
        let name = workspace.display_path(&path);
        let (title, kind) = match &change {
            FileChange::Moved { from } => {
                (format!("{} was moved to {name}", workspace.display_path(from)), ToolKind::Move)
            }
            _ if is_revert => (format!("{name} was reverted"), ToolKind::Edit),
            _ if !existed => (format!("{name} was created"), ToolKind::Edit),
            _ if !exists => (format!("{name} was deleted"), ToolKind::Edit),
            _ => (format!("{name} changed"), ToolKind::Edit),
        };
        let call = self.allocate_call_id();
        [
            TranscriptUpdate::ToolCall { call, title, kind, path: Some(path.clone()) },
            TranscriptUpdate::ToolCallStarted { call, title: None },
            TranscriptUpdate::FileEdited { call, path, change },
            TranscriptUpdate::finish_call(call, true),
        ]
    }
}
