//! Removes reverted edits from the branch and the index, and reports where they remain. No file in
//! the working tree is changed.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::{create_stdin, find_repository_root, read_objects, run_git};
use crate::os::path_from_bytes;
use crate::workspace::edit_log::FileHistory;
use crate::workspace::file_state::FileContent;
use crate::workspace::undo::{FileText, is_equivalent};

/// If one of these exists, moving the branch would change an operation that is in progress.
const IN_PROGRESS_MARKER_FILES: [&str; 5] =
    ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];

/// The edited files of one repository.
pub struct EditedRepository<'a> {
    root: PathBuf,
    /// Keyed by the path relative to `root`.
    files: BTreeMap<&'a Path, &'a FileHistory>,
}

/// Groups `files` by their innermost repository. Files outside any repository are omitted.
pub fn group_by_repository<'a>(
    files: impl Iterator<Item = (&'a Path, &'a FileHistory)>,
) -> Vec<EditedRepository<'a>> {
    let mut groups: BTreeMap<PathBuf, BTreeMap<_, _>> = BTreeMap::new();
    for (path, history) in files {
        let Some(directory) = path.ancestors().skip(1).find(|directory| directory.is_dir()) else {
            continue;
        };
        if let Some(root) = find_repository_root(directory)
            && let Ok(relative_path) = path.strip_prefix(&root)
        {
            groups.entry(root).or_default().insert(relative_path, history);
        }
    }
    groups.into_iter().map(|(root, files)| EditedRepository { root, files }).collect()
}

/// The full id of a commit. `name` may come from the tool, and must not be parsed as an option.
pub fn find_commit(root: &Path, name: &str) -> Option<String> {
    let args =
        ["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")];
    Some(String::from_utf8_lossy(&run_git(root, &args, Stdio::null())?).trim().to_owned())
}

fn contains_edit(history: &FileHistory, text: &FileText) -> bool {
    !is_equivalent(&history.undo_applied(text), text)
}

impl EditedRepository<'_> {
    fn run_command(&self, args: &[&str]) -> Option<String> {
        run_git(&self.root, args, Stdio::null())
            .map(|output| String::from_utf8_lossy(&output).into_owned())
    }

    /// The text of each file in a commit, or in the index if `revision` is `:0`.
    fn read_texts(&self, revision: &str) -> Vec<FileText> {
        let get_object_name = |path: &&Path| {
            format!(
                "{revision}:{}",
                Vec::from_iter(path.iter().map(OsStr::to_string_lossy)).join("/")
            )
        };
        let names = Vec::from_iter(self.files.keys().map(get_object_name));
        let objects = read_objects(&self.root, &[], &names).into_iter();
        objects
            .map(|bytes| {
                Some(FileContent::from_bytes(bytes?).into_text().unwrap_or_default().into())
            })
            .collect()
    }

    /// The files whose text in `revision` contains one of the tool's edits.
    pub fn find_edited_paths(&self, revision: &str) -> Vec<&Path> {
        let texts = self.files.iter().zip(self.read_texts(revision));
        texts
            .filter(|((_, history), text)| contains_edit(history, text))
            .map(|((path, _), _)| *path)
            .collect()
    }

    /// Undoes the `commits` that the tool has reported, where that is safe, and unstages its edits.
    /// Returns a warning each for the branch and the index, if the edits remain there.
    pub fn revert_edits(&self, commits: &[String]) -> Vec<String> {
        let mut warnings = Vec::new();
        let resolved_commits =
            commits.iter().filter_map(|name| Some((name.as_str(), find_commit(&self.root, name)?)));
        let mut tool_commits =
            Vec::from_iter(resolved_commits.filter(|(_, id)| self.has_only_edits(id)));
        let mut undo_error = None;
        while undo_error.is_none()
            && let Some((_, id)) = tool_commits.last()
        {
            undo_error = self.undo_commit(id).err();
            tool_commits.pop_if(|_| undo_error.is_none());
        }
        self.unstage_edits();

        let join_paths = |paths: &[&Path]| {
            Vec::from_iter(paths.iter().map(|path| path.to_string_lossy())).join(", ")
        };
        let committed_paths = self.find_edited_paths("HEAD");
        if let Some(reason) = undo_error {
            let names = Vec::from_iter(tool_commits.iter().map(|(name, _)| *name)).join(", ");
            warnings.push(format!("These commits stay, so the revert is an uncommitted change: {names}\nThe reason: {reason}."));
        } else if !committed_paths.is_empty() {
            warnings.push(format!(
                "HEAD still has the reverted edits, so the revert is an uncommitted change: {}\n\
                 Only a commit that the tool has announced, and that holds nothing else, is removed.",
                join_paths(&committed_paths)
            ));
        }
        let mut staged_paths = self.find_edited_paths(":0");
        staged_paths.retain(|path| !committed_paths.contains(path));
        if !staged_paths.is_empty() {
            warnings.push(format!(
                "The reverted edits are still staged: {}\n\
                 git's index is locked, or has a conflict there. Run `git add` on these files before you commit.",
                join_paths(&staged_paths)
            ));
        }
        warnings
    }

    /// Whether a commit differs from its parent only by the tool's edits.
    fn has_only_edits(&self, id: &str) -> bool {
        let args = ["diff-tree", "-r", "-z", "--root", "--no-commit-id", "--name-only", id];
        let Some(names) =
            run_git(&self.root, &args, Stdio::null()).filter(|names| !names.is_empty())
        else {
            return false;
        };
        let mut paths =
            names.split(|&byte| byte == 0).filter(|name| !name.is_empty()).map(path_from_bytes);
        let versions = self.read_texts(id).into_iter().zip(self.read_texts(&format!("{id}^")));
        let is_same_without_edits =
            |(history, (text, parent_text)): (&&FileHistory, (FileText, FileText))| {
                is_equivalent(&history.undo_applied(&text), &history.undo_applied(&parent_text))
            };
        paths.all(|path| self.files.contains_key(path))
            && self.files.values().zip(versions).all(is_same_without_edits)
    }

    /// Resets the branch to the parent of the commit `id`. The error is the reason why that is
    /// unsafe.
    fn undo_commit(&self, id: &str) -> Result<(), &'static str> {
        if find_commit(&self.root, "HEAD").as_deref() != Some(id) {
            return Err("other work has been committed after them");
        }
        let args = Vec::from_iter(
            ["rev-parse"]
                .into_iter()
                .chain(IN_PROGRESS_MARKER_FILES.iter().flat_map(|name| ["--git-path", name])),
        );
        if self
            .run_command(&args)
            .is_none_or(|paths| paths.lines().any(|path| self.root.join(path).exists()))
        {
            return Err("a merge or a rebase is in progress");
        }
        let refs = self.run_command(&["for-each-ref", "--format=%(HEAD)", "--contains", id]);
        if refs.is_none_or(|refs| refs.lines().any(|marker| marker != "*")) {
            return Err("they have been pushed or tagged, or are on another branch");
        }
        if !self.tracks_every_push() {
            return Err(
                "they may have been pushed, since this clone does not track all of a remote's branches",
            );
        }
        // Given the old id, git updates the ref only if it still points to that commit.
        let output = match find_commit(&self.root, &format!("{id}^")) {
            Some(parent) => {
                self.run_command(&["update-ref", "-m", "acp-wrap: revert", "HEAD", &parent, id])
            }
            None => self.run_command(&["update-ref", "-d", "HEAD", id]),
        };
        output.map(drop).ok_or("git could not move the branch")
    }

    /// A push updates a remote-tracking branch only if the remote's fetch refspec covers its
    /// target.
    fn tracks_every_push(&self) -> bool {
        let tracks_all_branches = |remote: &str| {
            let refspecs =
                self.run_command(&["config", "--get-all", &format!("remote.{remote}.fetch")]);
            refspecs.is_some_and(|refspecs| {
                refspecs.contains("refs/heads/*:") && !refspecs.contains('^')
            })
        };
        self.run_command(&["remote"])
            .is_some_and(|remotes| remotes.lines().all(tracks_all_branches))
    }

    /// Removes the tool's edits from the index, and keeps any other staged change.
    fn unstage_edits(&self) {
        let mut reset_paths = Vec::new();
        let versions = self.read_texts(":0").into_iter().zip(self.read_texts("HEAD"));
        for ((path, history), (staged, committed)) in self.files.iter().zip(versions) {
            let restored = history.undo_applied(&staged);
            if staged == committed || is_equivalent(&restored, &staged) {
                continue;
            }
            match restored {
                _ if is_equivalent(&restored, &committed) => reset_paths.push(path.as_os_str()),
                // Staging this would mark a conflict as resolved.
                Some(text) if text.starts_with("<<<<<<< ") || text.contains("\n<<<<<<< ") => {}
                Some(text) if staged.is_some_and(|staged| staged.contains('\r')) => {
                    self.stage_text(path, &text)
                }
                Some(text) => self.stage_text(path, &text.replace("\r\n", "\n")),
                None => reset_paths.push(path.as_os_str()),
            }
        }
        if !reset_paths.is_empty() {
            let args = ["--literal-pathspecs", "reset", "--quiet", "--"].map(OsStr::new);
            run_git(&self.root, &[&args[..], &reset_paths].concat(), Stdio::null());
        }
    }

    /// Replaces the text of a file's entry in the index. The caller checks the result.
    fn stage_text(&self, path: &Path, text: &str) {
        let path = path.to_string_lossy();
        let update_entry = || {
            let entry =
                self.run_command(&["--literal-pathspecs", "ls-files", "--stage", "--", &path])?;
            let id = run_git(
                &self.root,
                &["hash-object", "-w", "--no-filters", "--stdin"],
                create_stdin(text)?,
            )?;
            let id = String::from_utf8_lossy(&id);
            self.run_command(&[
                "update-index",
                "--cacheinfo",
                entry.split(' ').next()?,
                id.trim(),
                &path,
            ])
        };
        update_entry();
    }
}
