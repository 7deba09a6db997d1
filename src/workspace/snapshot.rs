//! The content of every file in a workspace at the start of a turn.
//!
//! Each file has either a copy or the id of a git blob. A blob is used only if the metadata in
//! git's index matches the file on the disk.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::content_store::{ContentRef, ContentStore};
use super::file_state::{FileContent, FileMetadata, MAX_DIFFED_FILE_BYTES, is_outside_racy_window};
use super::file_tree::{DirectoryNode, PreviousState};
use super::git::GitRepository;
use super::ignore_rules::IgnoreRules;
use super::scan::{ChangeCandidate, WorkspaceScanner};

/// The limit on the total size of the current copies, and so on the bytes that are read to make
/// them.
const MAX_COPY_BYTES: u64 = 128 * 1024 * 1024;
/// Up to this many files and bytes, copying takes about as long as querying git.
const GIT_LOOKUP_MIN_FILE_COUNT: usize = 256;
const GIT_LOOKUP_MIN_BYTES: u64 = 4 * 1024 * 1024;

pub struct WorkspaceSnapshot {
    pub scan_root: PathBuf,
    cwd: PathBuf,
    max_file_count: usize,
    tree: DirectoryNode,
    repositories: HashMap<PathBuf, Option<GitRepository>>,
    pub content_store: ContentStore,
}

/// The size of a copy of the file. A file above `MAX_DIFFED_FILE_BYTES` is never read.
fn get_copy_size(metadata: Option<FileMetadata>) -> u64 {
    metadata
        .map(|metadata| metadata.size)
        .filter(|&size| size <= MAX_DIFFED_FILE_BYTES)
        .unwrap_or(0)
}

impl WorkspaceSnapshot {
    pub fn new(scan_root: PathBuf, cwd: PathBuf, max_file_count: usize) -> Self {
        Self {
            scan_root,
            cwd,
            max_file_count,
            tree: DirectoryNode::default(),
            repositories: HashMap::new(),
            content_store: ContentStore::default(),
        }
    }

    pub fn get_previous_state(&self, path: &Path) -> PreviousState {
        path.strip_prefix(&self.scan_root).map_or(PreviousState::Unknown, |relative_path| {
            self.tree.get_previous_state(relative_path)
        })
    }

    /// The paths other than `path` that had the inode in `metadata`.
    pub fn find_hard_links(&self, path: &Path, metadata: FileMetadata) -> Vec<PathBuf> {
        let mut links = Vec::new();
        if metadata.has_hard_links {
            self.tree.find_inode(&self.scan_root, metadata.inode, &mut links);
        }
        links.retain(|link| link != path);
        links
    }

    /// The ancestors of `path` that did not exist, innermost first.
    pub fn find_new_directories(&self, path: &Path) -> Vec<PathBuf> {
        let relative_path = path.strip_prefix(&self.scan_root).ok().and_then(Path::parent);
        let count_absent_components = |relative_path: &Path| {
            Some(relative_path.iter().count() - self.tree.find_absent_depth(relative_path)?)
        };
        path.ancestors()
            .skip(1)
            .take(relative_path.and_then(count_absent_components).unwrap_or(0))
            .map(Path::to_owned)
            .collect()
    }

    /// The files that may have changed since [`Self::update`]. `None` if there are too many files.
    pub fn find_candidates(&mut self, rules: &mut IgnoreRules) -> Option<Vec<ChangeCandidate>> {
        self.scan(rules, true)
    }

    fn scan(
        &mut self,
        rules: &mut IgnoreRules,
        retains_ignored: bool,
    ) -> Option<Vec<ChangeCandidate>> {
        let Self { scan_root, cwd, max_file_count, tree, repositories, .. } = self;
        let scanner = WorkspaceScanner {
            scan_root,
            cwd,
            rules,
            repositories,
            retains_ignored,
            remaining_file_count: *max_file_count + 1,
            now: SystemTime::now(),
            changed_directories: tree.find_changed_directories(scan_root),
            candidates: Vec::new(),
        };
        scanner.run(tree)
    }

    /// Stores the current content of the files, reading only those that have changed. `None` if
    /// there are more than `max_file_count` files.
    pub fn update(&mut self, rules: &mut IgnoreRules) -> Option<()> {
        // The store is append-only. At this size most of it is stale, so it is rebuilt.
        if self.content_store.byte_count > 2 * MAX_COPY_BYTES {
            self.tree = DirectoryNode::default();
            self.content_store = ContentStore::default();
        }
        let mut candidates = self.scan(rules, false)?;
        candidates.retain(|candidate| candidate.metadata.is_some());
        let copy_bytes: u64 =
            candidates.iter().map(|candidate| get_copy_size(candidate.metadata)).sum();
        if candidates.len() > GIT_LOOKUP_MIN_FILE_COUNT || copy_bytes > GIT_LOOKUP_MIN_BYTES {
            self.link_git_blobs(&candidates);
        }
        let is_over_budget = self.content_store.byte_count + copy_bytes > MAX_COPY_BYTES;
        let used_bytes = if is_over_budget { self.tree.count_copied_bytes() } else { 0 };
        self.copy_files(candidates, MAX_COPY_BYTES.saturating_sub(used_bytes));
        Some(())
    }

    /// Sets the content of each file to its git blob, if the index has one that matches the file.
    fn link_git_blobs(&mut self, candidates: &[ChangeCandidate]) {
        for (root, repository) in &self.repositories {
            let (Some(repository), Ok(repository_path)) =
                (repository, root.strip_prefix(&self.scan_root))
            else {
                continue;
            };
            if !candidates.iter().any(|candidate| candidate.path.starts_with(root)) {
                continue;
            }
            repository.visit_index(|relative_path, entry| {
                if let Some(file) = self.tree.file_mut(&repository_path.join(relative_path))
                    && file.content.is_none()
                    && file.metadata.size <= MAX_DIFFED_FILE_BYTES
                    && entry.matches_file(file.metadata)
                {
                    file.content = Some(ContentRef::GitBlob(Box::new(entry.blob)));
                }
            });
        }
    }

    /// Copies the `candidates` that have no git blob, up to `available_bytes` in total.
    fn copy_files(&mut self, mut candidates: Vec<ChangeCandidate>, mut available_bytes: u64) {
        candidates.sort_by_key(|candidate| {
            (candidate.is_out_of_scope, get_copy_size(candidate.metadata))
        });
        let now = SystemTime::now();
        for ChangeCandidate { path, metadata, .. } in candidates {
            let relative_path = path.strip_prefix(&self.scan_root).unwrap_or(&path);
            let Some(file) =
                self.tree.file_mut(relative_path).filter(|file| file.content.is_none())
            else {
                continue;
            };
            let Some(remaining_bytes) = available_bytes.checked_sub(get_copy_size(metadata)) else {
                file.content = Some(ContentRef::unknown());
                continue;
            };
            available_bytes = remaining_bytes;
            file.is_racily_clean = !is_outside_racy_window(file.metadata.ctime, now);
            file.content = Some(self.content_store.store(&FileContent::read(&path)));
        }
    }
}
