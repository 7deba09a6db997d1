//! The metadata and the content of one file on the disk.

use std::fs::{self, Metadata};
use std::hash::{BuildHasher, Hash, RandomState};
use std::io::ErrorKind;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use crate::os::{get_change_time, get_inode, get_permission_bits, has_hard_links};

/// A change to a larger file is reported without a diff.
pub const MAX_DIFFED_FILE_BYTES: u64 = 4 * 1024 * 1024;
/// The timestamp granularity of a file system that stores whole seconds. A file can change twice
/// within this interval and keep the same timestamp.
const COARSE_TIMESTAMP_GRANULARITY: Duration = Duration::from_secs(2);
/// The timestamp granularity of a file system that stores fractions of a second.
const FINE_TIMESTAMP_GRANULARITY: Duration = Duration::from_millis(50);

/// Equal metadata implies equal content, unless the file is racily clean: see
/// [`is_outside_racy_window`].
#[derive(Clone, Copy, PartialEq)]
pub struct FileMetadata {
    /// The time of the last status change, which a program cannot set.
    pub ctime: SystemTime,
    pub mtime: SystemTime,
    pub size: u64,
    /// After `mv new old` on a directory, its files keep their timestamps, so only the inode shows
    /// that they are different files.
    pub inode: u64,
    pub permission_bits: u32,
    pub has_hard_links: bool,
}

impl FileMetadata {
    pub fn new(metadata: &Metadata) -> Self {
        let ctime = get_change_time(metadata);
        let mtime = metadata.modified().unwrap_or(ctime);
        Self {
            ctime,
            mtime,
            size: metadata.len(),
            inode: get_inode(metadata),
            permission_bits: get_permission_bits(metadata),
            has_hard_links: has_hard_links(metadata),
        }
    }

    pub fn stat(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().map(|metadata| Self::new(&metadata))
    }

    /// Does not follow a symlink. `None` unless `path` is a regular file or a symlink.
    pub fn lstat_file(path: &Path) -> Option<Self> {
        let metadata = fs::symlink_metadata(path).ok()?;
        (metadata.is_file() || metadata.is_symlink()).then(|| Self::new(&metadata))
    }
}

/// Whether `timestamp` is so long before `reference_time` that any change after `reference_time`
/// gets a different timestamp.
pub fn is_outside_racy_window(timestamp: SystemTime, reference_time: SystemTime) -> bool {
    let has_subseconds = timestamp
        .duration_since(SystemTime::UNIX_EPOCH)
        .is_ok_and(|since_epoch| since_epoch.subsec_nanos() > 0);
    let granularity =
        if has_subseconds { FINE_TIMESTAMP_GRANULARITY } else { COARSE_TIMESTAMP_GRANULARITY };
    timestamp + granularity < reference_time
}

#[derive(Clone, PartialEq)]
pub enum FileContent {
    Absent,
    Text(String),
    Undiffable(UndiffableContent),
}

/// Content that cannot be shown as a diff, such as that of a binary file.
#[derive(Clone, Copy, PartialEq)]
pub struct UndiffableContent {
    pub reason: &'static str,
    /// Used to compare the content. `None` if the content is unknown.
    hash: Option<u64>,
}

pub const UNKNOWN_CONTENT: UndiffableContent =
    UndiffableContent { reason: "its earlier text is not known", hash: None };
const UNREADABLE_CONTENT: UndiffableContent =
    UndiffableContent { reason: "it can't be read", hash: None };

pub fn compute_hash(value: impl Hash) -> u64 {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    HASHER.hash_one(value)
}

impl FileContent {
    fn undiffable(reason: &'static str, value: impl Hash) -> Self {
        Self::Undiffable(UndiffableContent { reason, hash: Some(compute_hash((reason, value))) })
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        let bytes = match String::from_utf8(bytes) {
            Ok(text) if !text.contains('\0') => return Self::Text(text),
            Ok(text) => text.into_bytes(),
            Err(error) => error.into_bytes(),
        };
        Self::undiffable("it is not UTF-8 text", bytes)
    }

    /// Does not follow a symlink.
    pub fn read(path: &Path) -> Self {
        match fs::symlink_metadata(path) {
            Ok(metadata) if metadata.is_symlink() => {
                Self::undiffable("it is a symbolic link", fs::read_link(path).ok())
            }
            Ok(metadata) if !metadata.is_file() => Self::Absent,
            Ok(metadata) if metadata.len() > MAX_DIFFED_FILE_BYTES => {
                let FileMetadata { mtime, size, inode, .. } = FileMetadata::new(&metadata);
                Self::undiffable("it is larger than 4 MiB", (mtime, size, inode))
            }
            Ok(_) => fs::read(path).map_or(Self::Undiffable(UNREADABLE_CONTENT), Self::from_bytes),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                Self::Undiffable(UNREADABLE_CONTENT)
            }
            Err(_) => Self::Absent,
        }
    }

    /// Whether this content can be compared with another.
    pub fn is_known(&self) -> bool {
        !matches!(self, Self::Undiffable(UndiffableContent { hash: None, .. }))
    }

    /// A hash that identifies a moved file. `None` for an empty file, because all empty files are
    /// equal.
    pub fn get_rename_key(&self) -> Option<u64> {
        match self {
            Self::Absent => None,
            Self::Text(text) => (!text.is_empty()).then(|| compute_hash(text)),
            Self::Undiffable(undiffable) => undiffable.hash,
        }
    }

    pub fn is_text_or_absent(&self) -> bool {
        !matches!(self, Self::Undiffable(_))
    }

    pub fn into_text(self) -> Option<String> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

/// The state of a file at one point in time.
#[derive(Clone)]
pub struct FileVersion {
    pub metadata: Option<FileMetadata>,
    pub content: FileContent,
}

impl FileVersion {
    pub fn read(path: &Path) -> Self {
        Self { metadata: FileMetadata::lstat_file(path), content: FileContent::read(path) }
    }

    /// `None` if the file changed while it was read.
    pub fn read_stable(path: &Path) -> Option<Self> {
        Some(Self::read(path)).filter(|version| version.metadata == FileMetadata::lstat_file(path))
    }
}
