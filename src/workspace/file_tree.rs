//! The directory tree of a workspace, as of the last scan.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};

use super::content_store::ContentRef;
use super::file_state::FileMetadata;

/// Spawning a thread costs as much as a `stat` of a few dozen files.
const MIN_ENTRY_COUNT_PER_THREAD: usize = 500;
static CPU_COUNT: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

#[derive(Default)]
pub struct DirectoryNode {
    pub entries: HashMap<OsString, TreeNode>,
    /// `None` if the directory has to be listed again.
    pub listing_key: Option<ListingCacheKey>,
    /// The directory could not be listed, so its entries are unknown.
    pub is_unreadable: bool,
    pub has_git: bool,
    pub has_gitignore: bool,
}

/// The inputs of a directory listing. The cached entries are valid while both fields are unchanged.
#[derive(Clone, Copy, PartialEq)]
pub struct ListingCacheKey {
    pub metadata: FileMetadata,
    /// A hash of everything that determines which entries are ignored.
    pub rules_hash: u64,
}

pub enum TreeNode {
    File(FileNode),
    Directory(DirectoryNode),
    Ignored,
}

#[derive(Clone)]
pub struct FileNode {
    pub metadata: FileMetadata,
    /// The stored content. `None` from the time that a change is detected until the next turn
    /// begins.
    pub content: Option<ContentRef>,
    /// The file changed just before its content was stored, so equal metadata does not prove equal
    /// content.
    pub is_racily_clean: bool,
    /// The file is outside the session's `cwd`, and git does not track it. Its change is shown only
    /// if the tool reports it.
    pub is_out_of_scope: bool,
}

impl FileNode {
    pub fn new(metadata: FileMetadata, is_out_of_scope: bool) -> Self {
        Self { metadata, content: None, is_racily_clean: false, is_out_of_scope }
    }

    pub fn is_unchanged(&self, metadata: FileMetadata) -> bool {
        self.metadata == metadata && self.content.is_some() && !self.is_racily_clean
    }
}

/// The state of a path as of the last snapshot or reported edit.
#[derive(Clone)]
pub enum PreviousState {
    Absent,
    /// The path was not scanned, so a file may have existed.
    Unknown,
    File(FileNode),
}

impl DirectoryNode {
    pub fn get_previous_state(&self, relative_path: &Path) -> PreviousState {
        let mut names = relative_path.iter();
        let name = names.next().unwrap_or_default();
        match self.entries.get(name) {
            // An unreadable directory has no entries, and `.git` is never scanned.
            None if self.is_unreadable || name.eq_ignore_ascii_case(".git") => {
                PreviousState::Unknown
            }
            Some(TreeNode::Directory(directory)) => directory.get_previous_state(names.as_path()),
            Some(TreeNode::File(file)) if names.next().is_none() => {
                PreviousState::File(file.clone())
            }
            Some(TreeNode::Ignored) => PreviousState::Unknown,
            Some(TreeNode::File(_)) | None => PreviousState::Absent,
        }
    }

    /// The index of the first component of `relative_path` that did not exist.
    pub fn find_absent_depth(&self, relative_path: &Path) -> Option<usize> {
        let mut names = relative_path.iter();
        match self.entries.get(names.next()?) {
            Some(TreeNode::Directory(directory)) => {
                Some(directory.find_absent_depth(names.as_path())? + 1)
            }
            None if !self.is_unreadable => Some(0),
            _ => None,
        }
    }

    /// Appends the paths of the files with this `inode` to `paths`. `path` is that of this
    /// directory.
    pub fn find_inode(&self, path: &Path, inode: u64, paths: &mut Vec<PathBuf>) {
        for (name, node) in &self.entries {
            match node {
                TreeNode::Directory(directory) => {
                    directory.find_inode(&path.join(name), inode, paths)
                }
                TreeNode::File(file) if file.metadata.inode == inode => paths.push(path.join(name)),
                TreeNode::File(_) | TreeNode::Ignored => {}
            }
        }
    }

    pub fn file_mut(&mut self, relative_path: &Path) -> Option<&mut FileNode> {
        let mut names = relative_path.iter();
        match self.entries.get_mut(names.next()?)? {
            TreeNode::Directory(directory) => directory.file_mut(names.as_path()),
            TreeNode::File(file) if names.next().is_none() => Some(file),
            TreeNode::File(_) | TreeNode::Ignored => None,
        }
    }

    /// The directories that have to be listed again, or that contain a file that may have changed.
    /// This takes a `stat` of every file, which is most of the work in a large workspace, so it
    /// runs on all CPUs.
    pub fn find_changed_directories(&self, scan_root: &Path) -> HashSet<PathBuf> {
        let mut directories = vec![(scan_root.to_owned(), self)];
        let (mut index, mut entry_count) = (0, 0);
        while let Some((path, directory)) = directories.get(index).cloned() {
            for (name, node) in &directory.entries {
                if let TreeNode::Directory(subdirectory) = node {
                    directories.push((path.join(name), subdirectory));
                }
            }
            entry_count += directory.entries.len();
            index += 1;
        }
        let queue = Mutex::new(directories.into_iter());
        let changed_paths = Mutex::new(HashSet::new());
        let pop_directory = || queue.lock().ok()?.next();
        let check_directories = || {
            while let Some((path, directory)) = pop_directory() {
                if !directory.is_unchanged(&path) {
                    changed_paths.lock().unwrap_or_else(PoisonError::into_inner).insert(path);
                }
            }
        };
        let extra_thread_count = (entry_count / MIN_ENTRY_COUNT_PER_THREAD).min(*CPU_COUNT - 1);
        std::thread::scope(|scope| {
            for _ in 0..extra_thread_count {
                scope.spawn(check_directories);
            }
            check_directories();
        });
        changed_paths.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_unchanged(&self, path: &Path) -> bool {
        let mut child_path = path.to_owned();
        let is_node_unchanged = |(name, node): (&OsString, &TreeNode)| {
            let TreeNode::File(file) = node else { return true };
            child_path.as_mut_os_string().clear();
            child_path.extend([path.as_os_str(), name]);
            FileMetadata::lstat_file(&child_path)
                .is_some_and(|metadata| file.is_unchanged(metadata))
        };
        self.listing_key
            .is_some_and(|listing_key| FileMetadata::stat(path) == Some(listing_key.metadata))
            && self.entries.iter().all(is_node_unchanged)
    }

    /// The total size of the stored copies of the files under this directory.
    pub fn count_copied_bytes(&self) -> u64 {
        let count_bytes = |node: &TreeNode| match node {
            TreeNode::Directory(directory) => directory.count_copied_bytes(),
            TreeNode::File(FileNode { content: Some(ContentRef::Copy { length, .. }), .. }) => {
                *length as u64
            }
            TreeNode::File(_) | TreeNode::Ignored => 0,
        };
        self.entries.values().map(count_bytes).sum()
    }
}
