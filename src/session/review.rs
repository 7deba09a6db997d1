//! Computes what a revert of a turn's edits would change, and performs it.
//!
//! Only edits that the tool has reported are undone, and by their content. Any other change to a
//! file is preserved, regardless of its author and time.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::revert_backup::RevertBackup;
use crate::os::set_permission_bits;
use crate::storage::{atomic_file, file_backup};
use crate::types::{FileChange, FileEdit, Notice};
use crate::workspace::git::revert::group_by_repository;
use crate::workspace::{
    ChangedFile, EditLog, FileContent, FileHistory, FileMetadata, FileText, Workspace,
};

#[derive(Default)]
pub struct EditReview {
    files: BTreeMap<PathBuf, ReviewedFile>,
    /// The changed files that cannot be reverted, each with the reason.
    skipped_files: BTreeMap<PathBuf, String>,
    /// The reported files that a revert would not change.
    unchanged_paths: Vec<PathBuf>,
    /// The commits that the tool has reported.
    pub commits: Vec<String>,
    /// Restoring the text of the files is a complete revert, so the editor's own review suffices.
    pub is_text_only: bool,
}

/// The result of [`EditReview::revert_files`].
pub struct RevertOutcome {
    /// The changes that the revert made.
    pub files: Vec<ChangedFile>,
    pub notices: Vec<Notice>,
}

struct ReviewedFile {
    history: FileHistory,
    /// The text without the tool's edits, and with them.
    restored_text: FileText,
    current_text: FileText,
}

fn copy_text(text: &FileText) -> Option<String> {
    text.as_deref().map(str::to_owned)
}

impl ReviewedFile {
    /// Reads the file, and returns its restored and its current text. The error is the reason why
    /// it cannot be reverted.
    fn plan_revert(path: &Path, history: &FileHistory) -> Result<(FileText, FileText)> {
        let current_text = match (history.revert_error, FileContent::read(path)) {
            (Some(reason), _) => bail!(reason),
            (None, FileContent::Undiffable(undiffable)) => bail!(undiffable.reason),
            (None, content) => content.into_text().map(Into::into),
        };
        let is_earlier_text_known =
            history.records.iter().all(|record| !record.earlier_texts.is_empty());
        let restored_text = history.undo_all(&current_text).context(if is_earlier_text_known {
            "something else, such as a formatter or a save of yours, has changed the same lines"
        } else {
            "its earlier text is not known"
        })?;
        Ok((restored_text, current_text))
    }

    fn to_change(&self, path: &Path) -> ChangedFile {
        ChangedFile::from_texts(
            path.to_owned(),
            copy_text(&self.restored_text),
            copy_text(&self.current_text),
        )
    }
}

impl EditReview {
    /// `other_changes` are those that the tool has not reported.
    pub fn new(edit_log: EditLog, other_changes: &[ChangedFile]) -> Self {
        let mut review = Self::default();
        for ChangedFile { path, .. } in other_changes {
            let is_reported = |(edited_path, history): (&PathBuf, &FileHistory)| {
                edited_path == path || history.hard_links.contains(path)
            };
            if !edit_log.files.iter().any(is_reported) {
                review
                    .skipped_files
                    .insert(path.clone(), "the tool did not report an edit of it".into());
            }
        }
        for (path, history) in edit_log.files {
            match ReviewedFile::plan_revert(&path, &history) {
                Ok((restored_text, current_text)) if restored_text == current_text => {
                    review.unchanged_paths.push(path)
                }
                Ok((restored_text, current_text)) => {
                    review
                        .files
                        .insert(path, ReviewedFile { history, restored_text, current_text });
                }
                Err(reason) => {
                    review.skipped_files.insert(path, reason.to_string());
                }
            }
        }
        review
    }

    /// Sets [`Self::is_text_only`]. This runs git.
    pub fn update_is_text_only(&mut self) {
        let is_text_edit = |(path, file): (&PathBuf, &ReviewedFile)| {
            matches!(
                file.to_change(path).redact_secrets(false).change,
                FileChange::Text { new: Some(_), .. }
            )
        };
        let histories = self.files.iter().map(|(path, file)| (path.as_path(), &file.history));
        self.is_text_only = self.files.iter().all(is_text_edit)
            && group_by_repository(histories).iter().all(|repository| {
                ["HEAD", ":0"]
                    .iter()
                    .all(|revision| repository.find_edited_paths(revision).is_empty())
            });
    }

    /// Marks each of the reported `paths` that this review does not contain as skipped.
    pub fn skip_untracked_paths<'a>(&mut self, paths: impl Iterator<Item = &'a PathBuf>) {
        for path in paths
            .filter(|path| !self.files.contains_key(*path) && !self.unchanged_paths.contains(path))
        {
            self.skipped_files
                .entry(path.clone())
                .or_insert_with(|| "its changes are not tracked".into());
        }
    }

    pub fn retain_files(&mut self, paths: &[PathBuf]) {
        self.files.retain(|path, _| paths.contains(path));
        self.skipped_files.clear();
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.keys()
    }

    pub fn is_verified(&self) -> bool {
        self.files.values().all(|file| file.history.is_verified())
    }

    /// The diffs that a revert would undo, and a note on the files that are hidden, unverified or
    /// skipped.
    pub fn build_preview(&self, workspace: &Workspace) -> (Vec<FileEdit>, Option<String>) {
        let (mut edits, mut notes, mut unverified_names) = (Vec::new(), Vec::new(), Vec::new());
        for (path, file) in &self.files {
            let name = workspace.display_path(path);
            match file.to_change(path).redact_secrets(true).change {
                FileChange::Text { old, new } => {
                    edits.push(FileEdit { path: path.clone(), old, new })
                }
                FileChange::NoDiff(summary) => {
                    notes.push(format!("{name} is not shown in full, because {summary}"))
                }
                FileChange::Moved { .. } => {}
            }
            if !file.history.is_verified() {
                unverified_names.push(name.to_string());
            }
        }
        if !unverified_names.is_empty() {
            notes.push(format!(
                "The tool has not said which lines it changed in: {}\n\
                 Revert undoes the whole diff, including anything that you saved there during the turn.",
                unverified_names.join(", ")
            ));
        }
        notes.extend(self.describe_skipped("A revert leaves these files as they are", workspace));
        (edits, (!notes.is_empty()).then(|| notes.join("\n\n")))
    }

    /// `None` if no file is skipped. Clients may show only the first line, so that has the names.
    pub fn describe_skipped(&self, heading: &str, workspace: &Workspace) -> Option<String> {
        let format_line =
            |(path, reason): (&PathBuf, _)| format!("\n{}: {reason}", workspace.display_path(path));
        let lines: String = self.skipped_files.iter().map(format_line).collect();
        (!lines.is_empty()).then(|| {
            format!("{heading}: {}{lines}", workspace.format_paths(self.skipped_files.keys()))
        })
    }

    /// Reverts the files, and then removes their edits from git's branch and index.
    pub fn revert_files(
        mut self,
        workspace: &Workspace,
        mut backup: RevertBackup,
    ) -> RevertOutcome {
        let (mut files, mut warnings, mut reverted_files) = (Vec::new(), Vec::new(), Vec::new());
        for (path, ReviewedFile { history, .. }) in &self.files {
            match revert_file(path, history, workspace, &mut backup) {
                Ok(change) => {
                    if let Err(error) = restore_metadata(path, history) {
                        warnings.push(format!(
                            "{} has its old text, but {error:#}",
                            workspace.display_path(path)
                        ));
                    }
                    files.push(change.redact_secrets(true));
                    reverted_files.push((path.as_path(), history));
                }
                Err(error) => {
                    self.skipped_files.insert(path.clone(), format!("{error:#}"));
                }
            }
        }
        for repository in group_by_repository(reverted_files.iter().copied()) {
            warnings.extend(repository.revert_edits(&self.commits));
        }
        for directory in reverted_files.iter().flat_map(|(_, history)| &history.new_directories) {
            // This fails for a directory that is not empty.
            let _ = fs::remove_dir(directory);
        }
        warnings.extend(self.describe_skipped("These files are left as they are", workspace));
        let mut notices = Vec::from_iter(warnings.into_iter().map(Notice::warning));
        if let Some(directory) = backup.location() {
            notices.push(Notice::info(format!(
                "The files from before the revert are backed up in {}",
                directory.display()
            )));
        }
        RevertOutcome { files, notices }
    }
}

/// The user may have changed the file since the review request, so the revert is planned again.
fn revert_file(
    path: &Path,
    history: &FileHistory,
    workspace: &Workspace,
    backup: &mut RevertBackup,
) -> Result<ChangedFile> {
    // A parent directory may have become a symlink, so that `path` resolves to another file with
    // the same text.
    let is_redirected = path.starts_with(&workspace.root)
        && workspace.resolve_path(path).is_some_and(|real_path| real_path != path);
    ensure!(!is_redirected, "its path now leads to another file");
    let (restored, current) = ReviewedFile::plan_revert(path, history)?;
    if let Some(text) = &current {
        let relative_path = path.strip_prefix(&workspace.root).unwrap_or(path);
        backup.save_file(relative_path, text).context("it could not be backed up")?;
    }
    ensure!(file_backup::has_text(path, current.as_deref()), "it is being changed just now");
    match (&current, &restored) {
        (Some(current), Some(restored)) => atomic_file::replace_text(path, current, restored)?,
        (Some(_), None) => fs::remove_file(path)?,
        (None, Some(restored)) => {
            fs::create_dir_all(path.parent().unwrap_or(path))?;
            fs::File::create_new(path)?;
            // The mode is set first, since the text may be private.
            if let Some(metadata) = history.first_metadata {
                set_permission_bits(path, metadata.permission_bits)?;
            }
            atomic_file::replace_text(path, "", restored)?;
        }
        (None, None) => {}
    }
    Ok(ChangedFile::from_texts(path.to_owned(), copy_text(&current), copy_text(&restored)))
}

/// A tool that saves a file by replacing it may have changed its mode, and has broken its hard
/// links.
fn restore_metadata(path: &Path, history: &FileHistory) -> Result<()> {
    let (Some(first), Some(current)) = (history.first_metadata, FileMetadata::lstat_file(path))
    else {
        return Ok(());
    };
    if current.inode == first.inode {
        return Ok(());
    }
    if history.last_metadata.is_some_and(|last| last.permission_bits == current.permission_bits) {
        set_permission_bits(path, first.permission_bits).context("not its old mode")?;
    }
    if first.has_hard_links {
        let text = fs::read_to_string(path)?;
        let is_original = |link: &&PathBuf| {
            FileMetadata::lstat_file(link).is_some_and(|metadata| metadata.inode == first.inode)
                && file_backup::has_text(link, Some(&text))
        };
        let original =
            history.hard_links.iter().find(is_original).context("it is no longer a hard link")?;
        fs::remove_file(path)?;
        fs::hard_link(original, path)
            .or_else(|error| fs::copy(original, path).and(Err(error)))
            .context("it is no longer a hard link")?;
    }
    Ok(())
}
