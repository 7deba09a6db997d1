//! Tracks the files of one workspace from turn to turn.
//!
//! A turn begins with a snapshot of the content of every file, and ends with a scan for the files
//! whose metadata does not prove them unchanged. Only those are read and compared.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, bail};

use super::edit_log::EditedFile;
use super::file_state::{
    FileContent, FileMetadata, FileVersion, UNKNOWN_CONTENT, is_outside_racy_window,
};
use super::file_tree::{FileNode, PreviousState};
use super::ignore_rules::IgnoreRules;
use super::rename_detection::{self, RenameEndpoint};
use super::root::Workspace;
use super::scan::ChangeCandidate;
use super::snapshot::WorkspaceSnapshot;
use crate::secrets::masking::summarize_secret_change;
use crate::secrets::may_contain_secrets;
use crate::types::FileChange;

/// A workspace with more files than this is not tracked.
const MAX_FILE_COUNT_IN_GIT: usize = 2_000_000;
const MAX_FILE_COUNT_WITHOUT_GIT: usize = 50_000;
/// The limit on the text in the diffs of one turn. Further files are reported without a diff.
const MAX_TURN_DIFF_BYTES: usize = 64 * 1024 * 1024;
/// The number of files whose old contents are loaded together.
const COMPARE_BATCH_SIZE: usize = 64;

pub struct ChangedFile {
    pub path: PathBuf,
    pub change: FileChange,
    pub existed: bool,
    pub exists: bool,
    /// For a created or deleted file, the hash by which a rename is detected.
    content_hash: Option<u64>,
}

impl ChangedFile {
    pub fn from_texts(path: PathBuf, old: Option<String>, new: Option<String>) -> Self {
        let (existed, exists) = (old.is_some(), new.is_some());
        Self { path, change: FileChange::Text { old, new }, existed, exists, content_hash: None }
    }

    /// Removes the texts of a file that may contain secrets. If `with_summary` is true, the changed
    /// lines are listed with their values masked.
    pub fn redact_secrets(mut self, with_summary: bool) -> Self {
        if let FileChange::Text { old, new } = &self.change
            && may_contain_secrets(&self.path, old.iter().chain(new).map(String::as_str))
        {
            let mut reason = String::from("it may hold secrets");
            if with_summary {
                let [old, new] = [old, new].map(|text| text.as_deref().unwrap_or_default());
                reason.extend(["\n", &summarize_secret_change(old, new)]);
            }
            self.change = FileChange::NoDiff(reason);
        }
        self
    }
}

enum TrackingState {
    NotStarted,
    Active(Box<WorkspaceSnapshot>),
    /// This directory exceeds the file count limit, and the user has been notified.
    TooManyFiles(PathBuf),
}

pub struct ChangeTracker {
    rules: IgnoreRules,
    state: TrackingState,
    turn_start_time: SystemTime,
    /// Whether git ignores `cwd` itself. `None` until the first snapshot.
    is_cwd_ignored: Option<bool>,
    /// The files whose changes have been reported in this turn, with their state at that time.
    reported_files: HashMap<PathBuf, PreviousState>,
}

impl ChangeTracker {
    /// `ignore_patterns` have the `.gitignore` syntax. `internal_paths` are the directories and
    /// files that acp-wrap itself writes.
    pub fn new(ignore_patterns: &[String], internal_paths: Vec<PathBuf>) -> Result<Self> {
        Ok(Self {
            rules: IgnoreRules::new(ignore_patterns, internal_paths)?,
            state: TrackingState::NotStarted,
            turn_start_time: SystemTime::now(),
            is_cwd_ignored: None,
            reported_files: HashMap::new(),
        })
    }

    /// Takes the snapshot. If there are too many files, the first call fails, and later calls do
    /// nothing.
    pub fn take_snapshot(&mut self, workspace: &Workspace) -> Result<()> {
        self.turn_start_time = SystemTime::now();
        self.reported_files.clear();
        let is_in_git = workspace.is_in_git
            && !*self.is_cwd_ignored.get_or_insert_with(|| workspace.is_ignored(&workspace.cwd));
        let (scan_root, cwd, max_file_count) = if is_in_git {
            (&workspace.root, workspace.resolve_cwd(), MAX_FILE_COUNT_IN_GIT)
        } else {
            (&workspace.cwd, workspace.cwd.clone(), MAX_FILE_COUNT_WITHOUT_GIT)
        };
        let previous_state =
            std::mem::replace(&mut self.state, TrackingState::TooManyFiles(scan_root.clone()));
        let mut snapshot = match previous_state {
            TrackingState::TooManyFiles(directory) if directory == *scan_root => return Ok(()),
            TrackingState::Active(snapshot) if snapshot.scan_root == *scan_root => snapshot,
            _ => Box::new(WorkspaceSnapshot::new(scan_root.clone(), cwd, max_file_count)),
        };
        if snapshot.update(&mut self.rules).is_none() {
            let scan_root = scan_root.display();
            let git_note = if is_in_git { "" } else { ", and is not in git" };
            bail!(
                "Changes are not shown: {scan_root} has more than {max_file_count} files{git_note}."
            );
        }
        self.state = TrackingState::Active(snapshot);
        Ok(())
    }

    /// Reads a file that the tool reports as edited, and marks its change as reported. Returns the
    /// file's versions and the change, or `None` if the workspace is not tracked.
    pub fn take_edit(&mut self, path: &Path) -> Option<(EditedFile, Option<ChangedFile>)> {
        let (previous, current) = (self.get_previous_state(path)?, FileVersion::read(path));
        let TrackingState::Active(snapshot) = &mut self.state else { return None };
        let previous_metadata =
            if let PreviousState::File(file) = &previous { Some(file.metadata) } else { None };
        let hard_links =
            previous_metadata.map_or_default(|metadata| snapshot.find_hard_links(path, metadata));
        let new_directories = snapshot.find_new_directories(path);

        let is_out_of_scope = !matches!(
            previous,
            PreviousState::File(FileNode { is_out_of_scope: false, .. }) | PreviousState::Absent
        );
        let content = Some(snapshot.content_store.store(&current.content));
        let node = current.metadata.map(|metadata| FileNode {
            metadata,
            content,
            is_racily_clean: true,
            is_out_of_scope,
        });
        self.reported_files
            .insert(path.to_owned(), node.map_or(PreviousState::Absent, PreviousState::File));

        let candidate = ChangeCandidate {
            path: path.to_owned(),
            previous,
            metadata: current.metadata,
            is_out_of_scope,
        };
        let content = self.load_old_contents(std::slice::from_ref(&candidate)).pop()?;
        let changed_file =
            self.compare_contents(candidate, content.clone(), current.content.clone());
        let previous_version = FileVersion { metadata: previous_metadata, content };
        Some((
            EditedFile { previous: previous_version, current, hard_links, new_directories },
            changed_file,
        ))
    }

    /// Whether a tracked file may differ from its last known state.
    pub fn may_have_changed(&self, path: &Path) -> bool {
        match self.get_previous_state(path) {
            Some(PreviousState::File(file)) => {
                file.is_racily_clean || FileMetadata::lstat_file(path) != Some(file.metadata)
            }
            Some(PreviousState::Absent) => true,
            Some(PreviousState::Unknown) | None => false,
        }
    }

    fn get_previous_state(&self, path: &Path) -> Option<PreviousState> {
        let TrackingState::Active(snapshot) = &self.state else { return None };
        let reported_state = self.reported_files.get(path).cloned();
        Some(reported_state.unwrap_or_else(|| snapshot.get_previous_state(path)))
    }

    /// Returns the changes since the snapshot that have not been reported. Fails if there are too
    /// many files.
    pub fn collect_changes(&mut self) -> Result<Vec<ChangedFile>> {
        let TrackingState::Active(snapshot) = &mut self.state else { return Ok(Vec::new()) };
        let Some(mut candidates) = snapshot.find_candidates(&mut self.rules) else {
            self.state = TrackingState::NotStarted;
            bail!("This turn's changes are not shown, because there are too many files now.");
        };
        candidates.retain(|candidate| !self.reported_files.contains_key(&candidate.path));
        candidates.extend(self.reported_files.drain().map(|(path, previous)| {
            let is_out_of_scope =
                matches!(previous, PreviousState::File(FileNode { is_out_of_scope: true, .. }));
            ChangeCandidate {
                metadata: FileMetadata::lstat_file(&path),
                path,
                previous,
                is_out_of_scope,
            }
        }));
        candidates.retain(|candidate| !candidate.is_out_of_scope);
        candidates.sort_by(|a, b| a.path.cmp(&b.path));

        // A renamed file is identified by its metadata, without reading it. A file that was copied
        // and then deleted is identified by its content.
        let inode_renames = rename_detection::extract_renames(&mut candidates, get_inode_endpoint);
        let mut changes = self.compare_candidates(candidates);
        let content_renames = rename_detection::extract_renames(&mut changes, get_content_endpoint);
        changes.extend(
            inode_renames.into_iter().map(|(from, to)| create_move_change(from.path, to.path)),
        );
        changes.extend(
            content_renames.into_iter().map(|(from, to)| create_move_change(from.path, to.path)),
        );
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }

    fn compare_candidates(&self, mut candidates: Vec<ChangeCandidate>) -> Vec<ChangedFile> {
        let (mut changes, mut diff_bytes) = (Vec::new(), 0);
        let mut candidates = candidates.drain(..).peekable();
        while candidates.peek().is_some() {
            let batch: Vec<_> = candidates.by_ref().take(COMPARE_BATCH_SIZE).collect();
            let old_contents = self.load_old_contents(&batch);
            for (candidate, old) in batch.into_iter().zip(old_contents) {
                // A deleted file is not read, because its path may now resolve to another file
                // through a symlink.
                let new = candidate
                    .metadata
                    .map_or(FileContent::Absent, |_| FileContent::read(&candidate.path));
                let Some(changed_file) = self.compare_contents(candidate, old, new) else {
                    continue;
                };
                let mut changed_file = changed_file.redact_secrets(false);
                if let FileChange::Text { old, new } = &changed_file.change {
                    diff_bytes += old.iter().chain(new).map(String::len).sum::<usize>();
                    if diff_bytes > MAX_TURN_DIFF_BYTES {
                        let reason = "this turn changed more than 64 MiB of text";
                        changed_file.change = FileChange::NoDiff(reason.into());
                    }
                }
                changes.push(changed_file);
            }
        }
        changes
    }

    /// The previous content of each candidate. That of a file which the last scan skipped is
    /// unknown: its birth time proves nothing, since many programs save a file by replacing it.
    fn load_old_contents(&self, candidates: &[ChangeCandidate]) -> Vec<FileContent> {
        let TrackingState::Active(snapshot) = &self.state else { return Vec::new() };
        let references = candidates.iter().filter_map(|candidate| match &candidate.previous {
            PreviousState::File(file) => file.content.as_ref(),
            PreviousState::Absent | PreviousState::Unknown => None,
        });
        let mut loaded_contents =
            snapshot.content_store.load(&references.collect::<Vec<_>>()).into_iter();
        let get_old_content = |candidate: &ChangeCandidate| match &candidate.previous {
            PreviousState::File(FileNode { content: Some(_), .. }) => loaded_contents.next(),
            PreviousState::Absent => Some(FileContent::Absent),
            PreviousState::Unknown | PreviousState::File(_) => None,
        };
        let contents = candidates.iter().map(get_old_content);
        contents
            .map(|content| content.unwrap_or(FileContent::Undiffable(UNKNOWN_CONTENT)))
            .collect()
    }

    /// `None` if the file has not changed.
    fn compare_contents(
        &self,
        candidate: ChangeCandidate,
        old: FileContent,
        new: FileContent,
    ) -> Option<ChangedFile> {
        let ChangeCandidate { path, previous, metadata, .. } = candidate;
        let is_unchanged = match (previous, metadata) {
            _ if old.is_known() && new.is_known() => old == new,
            (PreviousState::File(file), metadata) => Some(file.metadata) == metadata,
            // The file was skipped until now, for example because git ignored it.
            (PreviousState::Unknown, Some(metadata)) => {
                is_outside_racy_window(metadata.ctime, self.turn_start_time)
            }
            (PreviousState::Unknown | PreviousState::Absent, _) => false,
        };
        if is_unchanged {
            return None;
        }
        let (existed, exists) = (old != FileContent::Absent, new != FileContent::Absent);
        let content_hash = match (existed, exists) {
            (true, false) => old.get_rename_key(),
            (false, true) => new.get_rename_key(),
            _ => None,
        };
        let change = match (new, old) {
            (FileContent::Undiffable(undiffable), _) | (_, FileContent::Undiffable(undiffable)) => {
                FileChange::NoDiff(undiffable.reason.into())
            }
            (new, old) => FileChange::Text { old: old.into_text(), new: new.into_text() },
        };
        Some(ChangedFile { path, change, existed, exists, content_hash })
    }
}

/// A rename preserves the inode, mtime and size. The inode alone is not enough, because inode
/// numbers are reused.
fn get_inode_endpoint(
    candidate: &ChangeCandidate,
) -> Option<RenameEndpoint<(u64, SystemTime, u64)>> {
    let get_key = |metadata: FileMetadata| {
        (metadata.inode != 0).then_some((metadata.inode, metadata.mtime, metadata.size))
    };
    match (&candidate.previous, candidate.metadata) {
        (PreviousState::File(file), None) if !file.is_racily_clean => {
            get_key(file.metadata).map(RenameEndpoint::Source)
        }
        (PreviousState::Absent, Some(metadata)) => {
            get_key(metadata).map(RenameEndpoint::Destination)
        }
        _ => None,
    }
}

fn get_content_endpoint(changed_file: &ChangedFile) -> Option<RenameEndpoint<u64>> {
    changed_file.content_hash.map(if changed_file.exists {
        RenameEndpoint::Destination
    } else {
        RenameEndpoint::Source
    })
}

fn create_move_change(from: PathBuf, to: PathBuf) -> ChangedFile {
    ChangedFile {
        path: to,
        change: FileChange::Moved { from },
        existed: false,
        exists: true,
        content_hash: None,
    }
}
