//! With `--approvals review`, asks at the end of each turn whether to keep its edits. The user is
//! told of every change that is kept without a review.

use std::path::PathBuf;

use super::edit_tracker::{EditTracker, TurnEdits};
use super::event_queue::{EventQueue, QueuedEvent};
use crate::session::event::{SessionRequest, TranscriptUpdate, UserRequest, UserRequestKind};
use crate::session::review::EditReview;
use crate::session::workspace_worker::ReviewMode;
use crate::types::{Notice, ToolCallId, ToolKind, TurnOutcome, UserResponse};
use crate::workspace::Workspace;

/// The review of a turn that is otherwise finished.
pub struct PendingReview {
    pub call: ToolCallId,
    review: EditReview,
    outcome: TurnOutcome,
    /// The edits are being submitted to the editor's own review, so `call` is no tool call.
    is_in_editor: bool,
}

/// What follows a step of the review.
pub enum ReviewStep {
    Wait(Box<PendingReview>),
    EndTurn(TurnOutcome),
}

/// Starts the review of a turn that has this `outcome`, if one is due. The returned events precede
/// the step.
pub fn begin_review(
    outcome: TurnOutcome,
    review_mode: ReviewMode,
    is_closing: bool,
    edits: &mut EditTracker,
) -> (Vec<QueuedEvent>, ReviewStep) {
    let skip_reason = match outcome {
        TurnOutcome::InvalidPrompt(_) => return (Vec::new(), ReviewStep::EndTurn(outcome)),
        TurnOutcome::Cancelled => Some("the turn was cancelled"),
        _ if is_closing => Some("the session was closed"),
        _ => None,
    };
    if let Some(reason) = skip_reason {
        let announcement = skip_review(reason, review_mode, edits);
        return (Vec::from_iter(announcement), ReviewStep::EndTurn(outcome));
    }
    let TurnEdits { paths, commits, review } = std::mem::take(&mut edits.turn_edits);
    if review_mode == ReviewMode::Off {
        return (Vec::new(), ReviewStep::EndTurn(outcome));
    }
    let mut review = review.unwrap_or_default();
    review.commits = commits;
    review.skip_untracked_paths(paths.iter());
    let skipped_files =
        review.describe_skipped("These changes are kept without a review", edits.paths.workspace());
    let mut events = Vec::from_iter(skipped_files.map(|text| Notice::warning(text).into()));
    if review.paths().next().is_none() {
        return (events, ReviewStep::EndTurn(outcome));
    }
    let (call, is_in_editor) = (edits.allocate_call_id(), review.is_text_only);
    let workspace = edits.paths.workspace();
    if is_in_editor {
        let (edits, _) = review.build_preview(workspace);
        events.push(QueuedEvent::Request(SessionRequest::EditorReview { call, edits }));
    } else {
        // The request's note lists the skipped files.
        events = create_request(call, &review, workspace).into();
    }
    (events, ReviewStep::Wait(Box::new(PendingReview { call, review, outcome, is_in_editor })))
}

/// Keeps the collected edits. Returns an announcement if `review_mode` calls for a review of them.
pub fn skip_review(
    reason: &str,
    review_mode: ReviewMode,
    edits: &mut EditTracker,
) -> Option<QueuedEvent> {
    let TurnEdits { paths, .. } = std::mem::take(&mut edits.turn_edits);
    if review_mode == ReviewMode::Off {
        return None;
    }
    announce_kept_edits(reason, paths.iter(), edits.paths.workspace())
}

impl PendingReview {
    /// The `failures` are not in the editor's review, so the user is asked about them in a request.
    pub fn handle_editor_result(
        mut self: Box<Self>,
        failures: Vec<(PathBuf, String)>,
        workspace: &Workspace,
        events: &mut EventQueue,
    ) -> ReviewStep {
        if failures.is_empty() {
            return ReviewStep::EndTurn(self.outcome);
        }
        let format_failure = |(path, cause): &(PathBuf, String)| {
            format!("\n{}: {cause}", workspace.display_path(path))
        };
        let lines = String::from_iter(failures.iter().map(format_failure));
        events.push(Notice::warning(format!("These edits are not in the editor's review:{lines}")));
        self.review.retain_files(&Vec::from_iter(failures.into_iter().map(|(path, _)| path)));
        events.extend(create_request(self.call, &self.review, workspace));
        self.is_in_editor = false;
        ReviewStep::Wait(self)
    }

    /// Returns the outcome of the turn. Only [`UserResponse::Reject`] reverts the edits.
    pub fn handle_response(
        self,
        response: &UserResponse,
        edits: &EditTracker,
        events: &mut EventQueue,
    ) -> TurnOutcome {
        let Self { call, review, outcome, is_in_editor } = self;
        let is_revert = *response == UserResponse::Reject;
        if !is_in_editor {
            let title =
                if is_revert { "Revert this turn's edits" } else { "Keep this turn's edits" };
            events.push(TranscriptUpdate::ToolCallStarted { call, title: Some(title.into()) });
            events.push(TranscriptUpdate::finish_call(call, true));
        }
        if is_revert {
            events.push_scan(edits.worker.revert_edits(review), None);
        } else if *response == UserResponse::Cancel {
            let workspace = edits.paths.workspace();
            events.extend(announce_kept_edits("the turn was cancelled", review.paths(), workspace));
            return TurnOutcome::Cancelled;
        }
        outcome
    }
}

fn create_request(
    call: ToolCallId,
    review: &EditReview,
    workspace: &Workspace,
) -> [QueuedEvent; 2] {
    let title = "Keep this turn's edits?".into();
    let (edits, note) = review.build_preview(workspace);
    let kind = UserRequestKind::Review { edits, note, is_unverified: !review.is_verified() };
    [
        TranscriptUpdate::ToolCall { call, title, kind: ToolKind::Other, path: None }.into(),
        UserRequest { call, kind }.into(),
    ]
}

/// `None` if `paths` is empty.
fn announce_kept_edits<'a>(
    reason: &str,
    paths: impl Iterator<Item = &'a PathBuf>,
    workspace: &Workspace,
) -> Option<QueuedEvent> {
    let names = workspace.format_paths(paths);
    let text = format!("These edits were kept without a review, because {reason}: {names}");
    (!names.is_empty()).then(|| TranscriptUpdate::Announcement(text).into())
}
