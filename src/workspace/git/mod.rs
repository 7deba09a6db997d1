//! Queries git for the tracked files and their contents.
//!
//! No command in this file writes the index, which would race with the tool's own commits. None
//! runs a clean or smudge filter either, since those can be slow or lossy.

pub mod revert;

use std::collections::HashSet;
use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::file_state::{FileMetadata, is_outside_racy_window};
use crate::os::{path_from_bytes, spawn_command};

/// A pathspec for the files that git stores unchanged, apart from their line endings.
const UNFILTERED_PATHSPEC: &str = ":(attr:!filter !ident !working-tree-encoding)";

pub struct GitRepository {
    root: PathBuf,
    git_directory: Arc<Path>,
    /// The global excludes file and `info/exclude`. A later one overrides an earlier one.
    pub exclude_files: Vec<PathBuf>,
    pub is_case_insensitive: bool,
    /// The metadata of the index file when `tracked_path_hashes` was read.
    index_metadata: Option<FileMetadata>,
    /// The hashes of the tracked paths and of their ancestors, which take far less memory than the
    /// paths.
    tracked_path_hashes: HashSet<u64>,
    hasher: RandomState,
    /// A hash of the list of tracked files.
    pub tracked_paths_version: u64,
}

/// A reference to the content of a file in git's object database.
#[derive(Clone)]
pub struct GitBlob {
    /// A submodule's git directory is inside that of its parent, so it still exists after the
    /// submodule has been removed.
    pub git_directory: Arc<Path>,
    id: Box<str>,
    size_on_disk: u64,
}

/// The metadata that a file had when it was staged, and its blob.
pub struct GitIndexEntry {
    ctime: SystemTime,
    mtime: SystemTime,
    inode: u64,
    pub blob: GitBlob,
}

/// Runs git in `directory`, and returns its stdout if it succeeds.
pub fn run_git<A: AsRef<OsStr>>(directory: &Path, args: &[A], stdin: Stdio) -> Option<Vec<u8>> {
    let mut command = Command::new("git");
    command.args(["--no-optional-locks", "--no-replace-objects", "-c", "core.fsmonitor="]);
    command.arg("-C").arg(directory).args(args);
    command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::null());
    let output = spawn_command(&mut command).ok()?.wait_with_output().ok()?;
    output.status.success().then_some(output.stdout)
}

fn split_once(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let index = bytes.iter().position(|&byte| byte == separator)?;
    Some((&bytes[..index], &bytes[index + 1..]))
}

/// The root of the innermost repository that contains `directory`. It is a prefix of `directory`
/// unless a symlink prevents that, and the real path otherwise.
pub fn find_repository_root(directory: &Path) -> Option<PathBuf> {
    let real_path = directory.canonicalize().ok()?;
    let (depth, real_root) =
        real_path.ancestors().enumerate().find(|(_, ancestor)| ancestor.join(".git").exists())?;
    let unresolved_root = directory
        .ancestors()
        .nth(depth)
        .filter(|ancestor| ancestor.canonicalize().is_ok_and(|path| path == real_root));
    Some(unresolved_root.unwrap_or(real_root).to_owned())
}

/// `core.hooksPath` can put the hooks directory among the tracked files.
pub fn find_hooks_directory(root: &Path) -> Option<PathBuf> {
    let output = run_git(root, &["rev-parse", "--git-path", "hooks"], Stdio::null())?;
    Some(root.join(path_from_bytes(output.trim_ascii_end())))
}

/// The main checkout of the repository, if `root` is one of its linked worktrees.
pub fn find_main_checkout(root: &Path) -> Option<PathBuf> {
    if !root.join(".git").is_file() {
        return None;
    }
    let args = ["rev-parse", "--path-format=absolute", "--git-common-dir"];
    let output = run_git(root, &args, Stdio::null())?;
    let git_directory = path_from_bytes(output.trim_ascii_end());
    git_directory.parent().filter(|_| git_directory.ends_with(".git")).map(Path::to_owned)
}

pub fn is_ignored(root: &Path, path: &Path) -> bool {
    let args = ["check-ignore".as_ref(), "-q".as_ref(), "--".as_ref(), path.as_os_str()];
    run_git(root, &args, Stdio::null()).is_some()
}

impl GitRepository {
    pub fn open(root: &Path) -> Option<Self> {
        // Without `--git-dir`, git would skip a corrupt `.git` and use a parent repository.
        let args = ["--git-dir=.git", "rev-parse", "--git-dir", "--git-path", "info/exclude"];
        let output = run_git(root, &args, Stdio::null())?;
        let (git_directory, exclude_path) = split_once(output.trim_ascii_end(), b'\n')?;
        let mut repository = Self {
            root: root.to_owned(),
            git_directory: root.join(path_from_bytes(git_directory)).canonicalize().ok()?.into(),
            exclude_files: Vec::from_iter(ignore::gitignore::gitconfig_excludes_path()),
            is_case_insensitive: false,
            index_metadata: None,
            tracked_path_hashes: HashSet::new(),
            hasher: RandomState::new(),
            tracked_paths_version: 0,
        };
        repository.read_config();
        repository.exclude_files.push(root.join(path_from_bytes(exclude_path)));
        Some(repository)
    }

    fn run_command(&self, args: &[&str]) -> Option<Vec<u8>> {
        run_git(&self.root, args, Stdio::null())
    }

    fn read_config(&mut self) {
        let args = ["config", "-z", "--path", "--get-regexp", r"^core\.(excludesfile|ignorecase)$"];
        for setting in self.run_command(&args).unwrap_or_default().split(|&byte| byte == 0) {
            match split_once(setting, b'\n') {
                Some((b"core.ignorecase", value)) => self.is_case_insensitive = value == b"true",
                Some((_, path)) => self.exclude_files = vec![self.root.join(path_from_bytes(path))],
                None => {}
            }
        }
    }

    /// Reloads the tracked paths if the index has changed. Returns whether the repository still
    /// exists.
    pub fn refresh(&mut self) -> bool {
        let index_metadata = FileMetadata::lstat_file(&self.git_directory.join("index"));
        if index_metadata != self.index_metadata
            && let Some(names) = self.run_command(&["ls-files", "-z"])
        {
            self.index_metadata = index_metadata;
            self.set_tracked_paths(&names);
        }
        index_metadata.is_some() || self.git_directory.exists()
    }

    fn set_tracked_paths(&mut self, names: &[u8]) {
        let tracked_paths_version = self.hasher.hash_one(names);
        if tracked_paths_version == self.tracked_paths_version {
            return;
        }
        self.tracked_paths_version = tracked_paths_version;
        self.tracked_path_hashes.clear();
        for name in names.split(|&byte| byte == 0) {
            for path in path_from_bytes(name).ancestors() {
                if !self.tracked_path_hashes.insert(self.hasher.hash_one(path)) {
                    break;
                }
            }
        }
    }

    /// Whether `path` is a tracked file, or a directory that contains one.
    pub fn is_tracked(&self, path: &Path) -> bool {
        let relative_path = path.strip_prefix(&self.root).unwrap_or(path);
        self.tracked_path_hashes.contains(&self.hasher.hash_one(relative_path))
    }

    /// Calls `visit` with the relative path of each regular file whose content can be read from
    /// git.
    pub fn visit_index(&self, mut visit: impl FnMut(&Path, GitIndexEntry)) {
        let args = ["ls-files", "-z", "--stage", "--debug", "--", UNFILTERED_PATHSPEC];
        let (Some(index_metadata), Some(output)) = (self.index_metadata, self.run_command(&args))
        else {
            return;
        };
        let mut rest = &output[..];
        while let Some((header, remainder)) = split_once(rest, 0) {
            // `--debug` prints five lines after each name, with the times, inode and size.
            let stat_lines = remainder.split_inclusive(|&byte| byte == b'\n').take(5);
            let stat_byte_count = stat_lines.map(<[u8]>::len).sum();
            rest = &remainder[stat_byte_count..];
            // A file that changed just before the index was written is racily clean: it may have
            // changed again and kept its timestamps.
            if let Some((fields, name)) = split_once(header, b'\t')
                && let Some(entry) = self.parse_entry(fields, &remainder[..stat_byte_count])
                && is_outside_racy_window(entry.ctime.max(entry.mtime), index_metadata.mtime)
            {
                visit(path_from_bytes(name), entry);
            }
        }
    }

    fn parse_entry(&self, fields: &[u8], stat_lines: &[u8]) -> Option<GitIndexEntry> {
        let fields: Vec<_> = str::from_utf8(fields).ok()?.split(' ').collect();
        // Only a regular file that is not in a merge conflict.
        let ["100644" | "100755", id, "0"] = fields[..] else { return None };
        let words: Vec<_> = str::from_utf8(stat_lines).ok()?.split_ascii_whitespace().collect();
        let get_value =
            |name| words.array_windows().find(|[key, _]| *key == name).map(|pair| pair[1]);
        let parse_time = |name| {
            let (seconds, nanos) = get_value(name)?.split_once(':')?;
            Some(SystemTime::UNIX_EPOCH + Duration::new(seconds.parse().ok()?, nanos.parse().ok()?))
        };
        let size_on_disk = get_value("size:")?.parse().ok()?;
        Some(GitIndexEntry {
            ctime: parse_time("ctime:")?,
            mtime: parse_time("mtime:")?,
            inode: get_value("ino:")?.parse().ok()?,
            blob: GitBlob {
                git_directory: self.git_directory.clone(),
                id: id.into(),
                size_on_disk,
            },
        })
    }
}

impl GitIndexEntry {
    /// Whether the file with this `metadata` is unchanged since it was staged.
    pub fn matches_file(&self, metadata: FileMetadata) -> bool {
        // Windows has no ctime, so `metadata.ctime` is the mtime there. git stores only 32 bits of
        // an inode number.
        let has_same_ctime = metadata.ctime == self.ctime || metadata.ctime == self.mtime;
        has_same_ctime
            && metadata.mtime == self.mtime
            && metadata.size == self.blob.size_on_disk
            && metadata.inode as u32 == self.inode as u32
    }
}

/// The bytes that the file of each blob had on the disk. `None` where they cannot be reconstructed.
pub fn read_worktree_contents(git_directory: &Path, blobs: &[&GitBlob]) -> Vec<Option<Vec<u8>>> {
    let ids = Vec::from_iter(blobs.iter().map(|blob| blob.id.to_string()));
    // `--work-tree` is given because the one in git's configuration may have been removed.
    let objects = read_objects(git_directory, &["--git-dir=.", "--work-tree=."], &ids);
    let convert = |(bytes, blob): (Option<Vec<u8>>, &&GitBlob)| {
        restore_line_endings(&bytes?, blob.size_on_disk)
    };
    objects.into_iter().zip(blobs).map(convert).collect()
}

/// Reads the objects with these `names` in one git process. A missing object is `None`.
pub fn read_objects(directory: &Path, options: &[&str], names: &[String]) -> Vec<Option<Vec<u8>>> {
    // A name with a line break would be two requests. An empty one is reported as missing.
    let lines = names.iter().flat_map(|name| [if name.contains('\n') { "" } else { name }, "\n"]);
    let args = [options, &["cat-file", "--batch"]].concat();
    let output =
        create_stdin(&String::from_iter(lines)).and_then(|stdin| run_git(directory, &args, stdin));
    let mut rest = output.as_deref().unwrap_or_default();
    let read_next_object = |_| {
        let (header, remainder) = split_once(rest, b'\n')?;
        rest = remainder;
        // For a missing object, the last word of the header is `missing`.
        let size: usize = str::from_utf8(header).ok()?.rsplit(' ').next()?.parse().ok()?;
        let (bytes, remainder) = remainder.split_at_checked(size)?;
        rest = remainder.get(1..)?;
        Some(bytes.to_vec())
    };
    names.iter().map(read_next_object).collect()
}

/// A stdin for git that contains `text`.
pub fn create_stdin(text: &str) -> Option<Stdio> {
    let mut stdin = tempfile::tempfile().ok()?;
    stdin.write_all(text.as_bytes()).and_then(|()| stdin.rewind()).ok()?;
    Some(stdin.into())
}

/// Restores the line endings of a file, since git may have converted CRLF to LF. `size_on_disk`
/// shows whether no line or every line was converted. `None` for mixed line endings, which cannot
/// be reconstructed.
fn restore_line_endings(blob_bytes: &[u8], size_on_disk: u64) -> Option<Vec<u8>> {
    if blob_bytes.len() as u64 == size_on_disk {
        return Some(blob_bytes.to_vec());
    }
    let lines: Vec<_> = blob_bytes.split(|&byte| byte == b'\n').collect();
    let converted = lines.join(&b"\r\n"[..]);
    (converted.len() as u64 == size_on_disk && !blob_bytes.contains(&b'\r')).then_some(converted)
}
