//! Runs a session's workspace jobs serially on a blocking thread: building a prompt from its linked
//! files, taking snapshots, scanning for changes, and reverting.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use super::config::{AgentConfig, SessionParams};
use super::prompt_builder::{PromptBlock, build_prompt};
use super::revert_backup::RevertBackup;
use super::review::EditReview;
use super::runtime::run_blocking;
use crate::profile::Profile;
use crate::storage::get_state_directory;
use crate::types::{ApprovalPolicy, EditContent, Notice, Prompt, ReportedEdit};
use crate::workspace::git::revert::find_commit;
use crate::workspace::{ChangeTracker, ChangedFile, EditLog, FileText, FileVersion, Workspace};

#[derive(Clone)]
pub struct WorkspaceWorker {
    /// Tokio's mutex is fair, so jobs run in the order of their submission.
    state: Arc<Mutex<WorkspaceState>>,
    /// False with `--no-diffs`.
    pub tracks_changes: bool,
}

struct WorkspaceState {
    profile: Arc<Profile>,
    /// One for each of the session's directories. The first is that of `cwd`.
    workspaces: Vec<Workspace>,
    /// One for each workspace, or none with `--no-diffs`.
    trackers: Vec<ChangeTracker>,
    temp_directory: PathBuf,
    backup_directory: Option<PathBuf>,
    edit_log: EditLog,
    editor_review: Option<EditorReviewState>,
}

/// The edits that may still be in the editor's own review.
struct EditorReviewState {
    /// The commit at HEAD when the first of them was submitted.
    head_commit: Option<String>,
    paths: BTreeSet<PathBuf>,
}

/// How the user is asked whether to keep a turn's edits.
#[derive(Clone, Copy, PartialEq)]
pub enum ReviewMode {
    Off,
    /// In a request from the session.
    Request,
    /// In the editor's own review, if a revert only has to restore the text of files.
    Editor,
}

impl ReviewMode {
    pub fn new(policy: ApprovalPolicy, has_editor_review: bool) -> Self {
        match policy {
            ApprovalPolicy::Review if has_editor_review => Self::Editor,
            ApprovalPolicy::Review => Self::Request,
            ApprovalPolicy::Ask | ApprovalPolicy::Edits | ApprovalPolicy::All => Self::Off,
        }
    }
}

/// The result of a job.
#[derive(Default)]
pub struct WorkspaceChanges {
    pub files: Vec<ChangedFile>,
    /// Changes that were found together with a reported edit, and are not part of it.
    pub unreported_files: Vec<ChangedFile>,
    pub notices: Vec<Notice>,
    /// Follows the `notices`.
    pub announcement: Option<String>,
    /// Set by the scan at the end of a turn.
    pub review: Option<EditReview>,
    /// The changes are those of a revert that the user requested.
    pub is_revert: bool,
}

impl WorkspaceWorker {
    pub fn new(
        config: &AgentConfig,
        params: &SessionParams,
        temp_directory: PathBuf,
        recording_path: Option<PathBuf>,
    ) -> Result<Self> {
        let profile = config.profile.clone();
        let excluded_paths: Vec<_> = get_state_directory()
            .into_iter()
            .chain([temp_directory.clone()])
            .chain(recording_path)
            .collect();
        let directories = [&params.cwd].into_iter().chain(&params.additional_directories);
        let workspaces: Vec<_> = directories.cloned().map(Workspace::new).collect();
        let mut trackers = Vec::new();
        if config.tracks_changes {
            for _ in &workspaces {
                trackers.push(ChangeTracker::new(&profile.changes.ignore, excluded_paths.clone())?);
            }
        }
        let state = WorkspaceState {
            profile,
            workspaces,
            trackers,
            temp_directory,
            backup_directory: config.store.backup_directory(params.id).ok(),
            edit_log: EditLog::default(),
            editor_review: None,
        };
        Ok(Self { state: Arc::new(Mutex::new(state)), tracks_changes: config.tracks_changes })
    }

    async fn run_job<T: Send + 'static>(
        self,
        job: impl FnOnce(&mut WorkspaceState) -> T + Send + 'static,
    ) -> T {
        let mut state = self.state.lock_owned().await;
        run_blocking(move || {
            for workspace in &mut state.workspaces {
                workspace.detect_repository();
            }
            job(&mut state)
        })
        .await
    }

    fn spawn_job<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut WorkspaceState) -> T + Send + 'static,
    ) -> JoinHandle<T> {
        tokio::spawn(self.clone().run_job(job))
    }

    /// Builds one prompt from `blocks`, and takes the snapshot with which the turn starts.
    pub async fn prepare_turn(self, blocks: Vec<PromptBlock>) -> Result<(Prompt, Vec<Notice>)> {
        let is_text_only = blocks.iter().all(|block| matches!(block, PromptBlock::Text(_)));
        if self.tracks_changes || !is_text_only {
            self.run_job(move |state| state.prepare_turn(blocks)).await
        } else {
            // No file is read, so the thread switch is avoided.
            self.state.lock().await.prepare_turn(blocks)
        }
    }

    /// The result can have warnings, but no changes.
    pub fn take_snapshot(&self) -> JoinHandle<WorkspaceChanges> {
        self.spawn_job(WorkspaceState::take_snapshot)
    }

    /// Records the `version` that `path` had when the tool reported that it would edit it.
    pub fn observe_before_edit(&self, path: PathBuf, version: FileVersion) {
        self.spawn_job(move |state| state.edit_log.record_observation(path, &version, true));
    }

    /// Records the text of a file that the tool reads, because it may later overwrite all of it.
    pub fn observe_read(&self, path: PathBuf) {
        self.spawn_job(move |state| {
            if state.trackers.iter().any(|tracker| tracker.may_have_changed(&path))
                && let Some(version) = FileVersion::read_stable(&path)
            {
                state.edit_log.record_observation(path, &version, false);
            }
        });
    }

    /// Finds the change to a `path` that the tool has reported as edited.
    pub fn scan_edited_file(
        &self,
        path: PathBuf,
        reported: Option<ReportedEdit>,
    ) -> JoinHandle<WorkspaceChanges> {
        self.spawn_job(move |state| {
            let reported = reported.or_else(|| state.edit_log.take_early_report(&path));
            let (content, moved_to) = reported.map(|edit| (edit.content, edit.moved_to)).unzip();
            let mut changes = state.record_edit(&path, content);
            changes.unreported_files.extend(state.record_move(&path, moved_to.flatten()));
            changes
        })
    }

    /// Records the content of an edit, for a tool that reports it separately from the tool call.
    pub fn add_edit_text(
        &self,
        path: PathBuf,
        reported: ReportedEdit,
    ) -> JoinHandle<WorkspaceChanges> {
        self.spawn_job(move |state| {
            let is_recorded = state.edit_log.add_report(&path, &reported);
            let unreported_files =
                state.record_move(&path, reported.moved_to.filter(|_| is_recorded));
            WorkspaceChanges { unreported_files, ..WorkspaceChanges::default() }
        })
    }

    /// Finds all other changes since the snapshot, which this consumes, and builds their review.
    pub fn scan_workspace(&self, review_mode: ReviewMode) -> JoinHandle<WorkspaceChanges> {
        self.spawn_job(move |state| state.scan_workspace(review_mode))
    }

    pub fn revert_edits(&self, review: EditReview) -> JoinHandle<WorkspaceChanges> {
        self.spawn_job(|state| {
            let backup = RevertBackup::new(state.backup_directory.as_deref());
            let outcome = review.revert_files(&state.workspaces[0], backup);
            WorkspaceChanges {
                files: outcome.files,
                notices: outcome.notices,
                is_revert: true,
                ..WorkspaceChanges::default()
            }
        })
    }
}

impl WorkspaceState {
    fn collect_changes(
        &mut self,
        scan: impl Fn(&mut ChangeTracker, &Workspace) -> Result<Vec<ChangedFile>>,
    ) -> WorkspaceChanges {
        let mut changes = WorkspaceChanges::default();
        for (tracker, workspace) in self.trackers.iter_mut().zip(&self.workspaces) {
            match scan(tracker, workspace) {
                Ok(files) => changes.files.extend(files),
                Err(error) => changes.notices.push(Notice::warning(error.to_string())),
            }
        }
        // Two directories can be in one repository.
        let mut seen_paths = HashSet::new();
        changes.files.retain(|file| seen_paths.insert(file.path.clone()));
        changes
    }

    fn take_snapshot(&mut self) -> WorkspaceChanges {
        self.collect_changes(|tracker, workspace| {
            tracker.take_snapshot(workspace).map(|()| Vec::new())
        })
    }

    fn prepare_turn(&mut self, blocks: Vec<PromptBlock>) -> Result<(Prompt, Vec<Notice>)> {
        let (prompt, mut notices) =
            build_prompt(&self.profile, &self.workspaces, &self.temp_directory, blocks)?;
        notices.extend(self.take_snapshot().notices);
        // A commit between turns is the user's own, so it needs no announcement.
        self.take_ended_editor_review();
        Ok((prompt, notices))
    }

    /// If something else has also changed `path`, that change is split from the tool's.
    fn record_edit(&mut self, path: &Path, content: Option<EditContent>) -> WorkspaceChanges {
        let trackers = self.trackers.iter_mut().zip(&self.workspaces);
        let path_trackers = trackers.filter(|(_, workspace)| path.starts_with(&workspace.root));
        // Two directories can be in one repository, and each tracker must be told of the edit.
        let Some((file, changed_file)) =
            path_trackers.filter_map(|(tracker, _)| tracker.take_edit(path)).last()
        else {
            return WorkspaceChanges::default();
        };
        let (previous, current) = (file.previous.content.clone(), file.current.content.clone());
        let predecessor = self.edit_log.record_edit(path, content, file);
        let Some(mut changed_file) = changed_file else { return WorkspaceChanges::default() };
        let mut unreported_files = Vec::new();
        if let Some(predecessor) =
            predecessor.map(|text: FileText| text.as_deref().map(str::to_owned))
        {
            if previous.is_text_or_absent() && previous.clone().into_text() != predecessor {
                let earlier_change = ChangedFile::from_texts(
                    path.to_owned(),
                    previous.into_text(),
                    predecessor.clone(),
                );
                unreported_files.push(earlier_change.redact_secrets(false));
            }
            changed_file =
                ChangedFile::from_texts(path.to_owned(), predecessor, current.into_text());
        }
        let files = vec![changed_file.redact_secrets(true)];
        WorkspaceChanges { files, unreported_files, ..WorkspaceChanges::default() }
    }

    /// Returns the changes at `destination`, if the last edit of `source` has moved it there.
    fn record_move(&mut self, source: &Path, destination: Option<PathBuf>) -> Vec<ChangedFile> {
        let Some(destination) = destination else { return Vec::new() };
        let changes = self.record_edit(&destination, None);
        self.edit_log.record_move(source, &destination);
        changes.unreported_files.into_iter().chain(changes.files).collect()
    }

    fn scan_workspace(&mut self, review_mode: ReviewMode) -> WorkspaceChanges {
        let mut changes = self.collect_changes(|tracker, _| tracker.collect_changes());
        let edit_log = std::mem::take(&mut self.edit_log);
        if let Some(ended_review) = self.take_ended_editor_review() {
            changes.announcement = Some(format!(
                "This turn has moved git's HEAD, which ends the editor's review of earlier edits. \
                 Any that you had not rejected are kept: {}",
                self.workspaces[0].format_paths(ended_review.paths.iter())
            ));
        }
        if review_mode == ReviewMode::Off {
            return changes;
        }
        let review = changes.review.insert(EditReview::new(edit_log, &changes.files));
        if review_mode == ReviewMode::Editor && review.paths().next().is_some() {
            review.update_is_text_only();
        }
        if review.is_text_only {
            let root = &self.workspaces[0].root;
            let editor_review = self.editor_review.get_or_insert_with(|| EditorReviewState {
                head_commit: find_commit(root, "HEAD"),
                paths: BTreeSet::new(),
            });
            editor_review.paths.extend(review.paths().cloned());
        }
        changes
    }

    /// An editor ends its review when HEAD moves.
    fn take_ended_editor_review(&mut self) -> Option<EditorReviewState> {
        let root = &self.workspaces[0].root;
        self.editor_review.take_if(|review| review.head_commit != find_commit(root, "HEAD"))
    }
}
