//! Walks a workspace, updates its cached tree, and lists the files that may have changed.

use std::collections::{HashMap, HashSet};
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use ignore::gitignore::Gitignore;

use super::file_state::{FileMetadata, compute_hash, is_outside_racy_window};
use super::file_tree::{DirectoryNode, FileNode, ListingCacheKey, PreviousState, TreeNode};
use super::git::GitRepository;
use super::ignore_rules::IgnoreRules;

/// A file whose metadata does not prove that it is unchanged.
pub struct ChangeCandidate {
    pub path: PathBuf,
    pub previous: PreviousState,
    /// `None` if the file has been deleted.
    pub metadata: Option<FileMetadata>,
    pub is_out_of_scope: bool,
}

pub struct WorkspaceScanner<'a> {
    pub scan_root: &'a Path,
    /// The session's working directory, as a path under `scan_root`.
    pub cwd: &'a Path,
    pub rules: &'a mut IgnoreRules,
    /// Keyed by root. `None` for a repository that git cannot read.
    pub repositories: &'a mut HashMap<PathBuf, Option<GitRepository>>,
    /// Whether a file that has become ignored stays in the tree. That is so until the end of the
    /// turn, so that a change from earlier in the turn is not missed.
    pub retains_ignored: bool,
    /// The scan fails when this reaches 0.
    pub remaining_file_count: usize,
    pub now: SystemTime,
    /// The directories that have to be listed again. In the others, only subdirectories are
    /// visited.
    pub changed_directories: HashSet<PathBuf>,
    pub candidates: Vec<ChangeCandidate>,
}

/// The state that applies to all entries of a directory.
#[derive(Clone, Default)]
struct DirectoryContext {
    /// The root of the innermost repository.
    repository_root: Option<Arc<Path>>,
    /// A later set of patterns overrides an earlier one.
    patterns: Vec<Arc<Gitignore>>,
    /// The directory is ignored, and is visited only for its tracked files.
    is_ignored: bool,
    is_outside_cwd: bool,
    /// The previous scan skipped the directory.
    was_unscanned: bool,
}

impl DirectoryContext {
    fn is_path_ignored(&self, path: &Path, is_directory: bool) -> bool {
        let mut matches =
            self.patterns.iter().rev().map(|patterns| patterns.matched(path, is_directory));
        self.is_ignored
            || matches.find(|result| !result.is_none()).is_some_and(|result| result.is_ignore())
    }
}

impl WorkspaceScanner<'_> {
    /// Returns `None` if there are too many files.
    pub fn run(mut self, tree: &mut DirectoryNode) -> Option<Vec<ChangeCandidate>> {
        self.visit_directory(self.scan_root, tree, DirectoryContext::default());
        (self.remaining_file_count > 0).then_some(self.candidates)
    }

    /// Returns whether the directory is readable. If it is not, its cached entries are kept.
    fn visit_directory(
        &mut self,
        path: &Path,
        directory: &mut DirectoryNode,
        parent_context: DirectoryContext,
    ) -> bool {
        if let Some(listing_key) =
            directory.listing_key.filter(|_| !self.changed_directories.contains(path))
        {
            let context = self.create_context(path, directory, parent_context.clone());
            if listing_key.rules_hash == self.hash_rules(&context) {
                self.visit_cached_entries(path, directory, &context);
                return true;
            }
        }
        self.list_directory(path, directory, parent_context)
    }

    /// Visits only the subdirectories of an unchanged directory.
    fn visit_cached_entries(
        &mut self,
        path: &Path,
        directory: &mut DirectoryNode,
        context: &DirectoryContext,
    ) {
        for (name, node) in &mut directory.entries {
            match node {
                TreeNode::File(_) => {
                    self.remaining_file_count = self.remaining_file_count.saturating_sub(1)
                }
                TreeNode::Directory(_) => {
                    let previous_node = std::mem::replace(node, TreeNode::Ignored);
                    *node = self.visit_subdirectory(&path.join(name), Some(previous_node), context);
                }
                TreeNode::Ignored => {}
            }
        }
    }

    /// Reads the entries of a directory from the disk. Returns whether it is readable.
    fn list_directory(
        &mut self,
        path: &Path,
        directory: &mut DirectoryNode,
        parent_context: DirectoryContext,
    ) -> bool {
        let metadata = FileMetadata::stat(path)
            .filter(|metadata| is_outside_racy_window(metadata.ctime, self.now));
        let entries: Vec<_> = match fs::read_dir(path) {
            Ok(entries) => entries.flatten().map(|entry| (entry.file_name(), entry)).collect(),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
            Err(_) => return false,
        };
        directory.has_git = entries.iter().any(|(name, _)| name == ".git");
        directory.has_gitignore = entries.iter().any(|(name, _)| name == ".gitignore");
        let context = self.create_context(path, directory, parent_context);
        // A listing that retains ignored files cannot be reused in the next turn.
        let metadata = metadata.filter(|_| !self.retains_ignored);
        directory.listing_key = metadata
            .map(|metadata| ListingCacheKey { metadata, rules_hash: self.hash_rules(&context) });
        let mut previous_entries =
            std::mem::replace(&mut directory.entries, HashMap::with_capacity(entries.len()));
        let mut subdirectories = Vec::new();
        for (name, entry) in entries.into_iter().filter(|(name, _)| name != ".git") {
            let Ok(file_type) = entry.file_type() else { continue };
            if file_type.is_dir() {
                subdirectories.push(name);
            } else if (file_type.is_file() || file_type.is_symlink())
                && let Some(node) = self.visit_file(
                    &path.join(&name),
                    &entry,
                    previous_entries.remove(&name),
                    &context,
                )
            {
                directory.entries.insert(name, node);
            }
        }
        // Subdirectories are visited after this directory's descriptor has been closed. A deep tree
        // would otherwise keep one descriptor open per level.
        for name in subdirectories {
            if self.remaining_file_count > 0 {
                let node = self.visit_subdirectory(
                    &path.join(&name),
                    previous_entries.remove(&name),
                    &context,
                );
                directory.entries.insert(name, node);
            }
        }
        for (name, node) in previous_entries {
            self.add_deleted_files(&path.join(name), node);
        }
        true
    }

    /// Derives the context inside the directory at `path` from the `context` of its parent.
    fn create_context(
        &mut self,
        path: &Path,
        directory: &DirectoryNode,
        mut context: DirectoryContext,
    ) -> DirectoryContext {
        context.is_outside_cwd = !path.starts_with(self.cwd);
        if directory.has_git {
            let repository = self.repositories.entry(path.to_owned()).or_default();
            if !repository.as_mut().is_some_and(GitRepository::refresh) {
                *repository = GitRepository::open(path)
                    .and_then(|mut repository| repository.refresh().then_some(repository));
            }
            context.repository_root = Some(path.into());
            context.patterns.clear();
            context.is_ignored = false;
        }
        let repository = self.get_repository(&context);
        let is_case_insensitive =
            repository.is_some_and(|repository| repository.is_case_insensitive);
        let repository_at_path = repository.filter(|_| directory.has_git);
        let mut ignore_files =
            repository_at_path.map_or_default(|repository| repository.exclude_files.clone());
        ignore_files.extend(directory.has_gitignore.then(|| path.join(".gitignore")));
        for ignore_file in ignore_files {
            context.patterns.extend(self.rules.load_patterns(
                &ignore_file,
                path,
                is_case_insensitive,
            ));
        }
        context
    }

    fn get_repository(&self, context: &DirectoryContext) -> Option<&GitRepository> {
        self.repositories.get(context.repository_root.as_deref()?)?.as_ref()
    }

    /// Hashes everything that determines which entries are ignored. Patterns are compiled once per
    /// text and never dropped, so their addresses identify them.
    fn hash_rules(&self, context: &DirectoryContext) -> u64 {
        let patterns: Vec<_> = context.patterns.iter().map(Arc::as_ptr).collect();
        compute_hash((
            patterns,
            context.is_ignored,
            self.get_repository(context).map(|repository| repository.tracked_paths_version),
        ))
    }

    fn is_tracked(&self, path: &Path, context: &DirectoryContext) -> bool {
        self.get_repository(context).is_some_and(|repository| repository.is_tracked(path))
    }

    /// Returns the new node for one file, and adds a candidate if the file may have changed.
    fn visit_file(
        &mut self,
        path: &Path,
        entry: &DirEntry,
        previous_node: Option<TreeNode>,
        context: &DirectoryContext,
    ) -> Option<TreeNode> {
        let previous = match previous_node {
            Some(TreeNode::File(file)) => PreviousState::File(file),
            Some(TreeNode::Ignored) => PreviousState::Unknown,
            None if context.was_unscanned => PreviousState::Unknown,
            None => PreviousState::Absent,
            Some(directory) => {
                self.add_deleted_files(path, directory);
                PreviousState::Absent
            }
        };
        let is_out_of_scope = match &previous {
            PreviousState::File(file) if self.retains_ignored => file.is_out_of_scope,
            _ if self.rules.is_excluded(self.scan_root, path, false) => {
                return Some(TreeNode::Ignored);
            }
            _ if context.is_path_ignored(path, false) && !self.is_tracked(path, context) => {
                return Some(TreeNode::Ignored);
            }
            _ => context.is_outside_cwd && !self.is_tracked(path, context),
        };
        self.remaining_file_count = self.remaining_file_count.saturating_sub(1);
        let metadata = entry.metadata().ok().map(|metadata| FileMetadata::new(&metadata));
        match (previous, metadata) {
            (PreviousState::File(file), Some(metadata)) if file.is_unchanged(metadata) => {
                Some(TreeNode::File(FileNode { is_out_of_scope, ..file }))
            }
            (previous, metadata) => {
                self.candidates.push(ChangeCandidate {
                    path: path.to_owned(),
                    previous,
                    metadata,
                    is_out_of_scope,
                });
                Some(TreeNode::File(FileNode::new(metadata?, is_out_of_scope)))
            }
        }
    }

    fn visit_subdirectory(
        &mut self,
        path: &Path,
        previous_node: Option<TreeNode>,
        parent_context: &DirectoryContext,
    ) -> TreeNode {
        let mut context = parent_context.clone();
        let cached_directory = match previous_node {
            Some(TreeNode::Directory(directory)) => Some(directory),
            Some(TreeNode::Ignored) => {
                context.was_unscanned = true;
                None
            }
            Some(file) => {
                self.add_deleted_files(path, file);
                None
            }
            None => None,
        };
        // A repository can be the whole home directory, where other programs write their files. So
        // outside `cwd`, only tracked paths are visited.
        let is_out_of_scope = context.is_outside_cwd && !self.cwd.starts_with(path);
        context.is_ignored = parent_context.is_path_ignored(path, true);
        let must_be_tracked = context.is_ignored || is_out_of_scope;
        let is_excluded = self.rules.is_excluded(self.scan_root, path, true)
            || (must_be_tracked && !self.is_tracked(path, parent_context));
        let is_retained = self.retains_ignored && cached_directory.is_some();
        if is_excluded && !is_retained {
            return TreeNode::Ignored;
        }
        let mut directory = cached_directory.unwrap_or_default();
        context.was_unscanned |= directory.is_unreadable;
        let is_readable = self.visit_directory(path, &mut directory, context);
        directory.is_unreadable = !is_readable && directory.entries.is_empty();
        if !is_readable {
            directory.listing_key = None;
        }
        TreeNode::Directory(directory)
    }

    /// Adds a candidate for each file under `node`, which no longer exists.
    fn add_deleted_files(&mut self, path: &Path, node: TreeNode) {
        match node {
            TreeNode::File(file) => {
                let is_out_of_scope = file.is_out_of_scope;
                let previous = PreviousState::File(file);
                self.candidates.push(ChangeCandidate {
                    path: path.into(),
                    previous,
                    metadata: None,
                    is_out_of_scope,
                });
            }
            TreeNode::Directory(directory) => {
                self.repositories.remove(path);
                for (name, node) in directory.entries {
                    self.add_deleted_files(&path.join(name), node);
                }
            }
            TreeNode::Ignored => {}
        }
    }
}
