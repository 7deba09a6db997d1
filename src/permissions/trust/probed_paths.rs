//! Records every path that a trust scan has examined, so that one `stat` per path shows whether the
//! scan is still valid.

use std::collections::HashSet;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::workspace::{FileMetadata, is_outside_racy_window};

#[derive(Default)]
pub struct ProbedPaths {
    entries: Vec<(PathBuf, Option<FileMetadata>)>,
    paths: HashSet<PathBuf>,
    /// A file had changed so recently that a further change might leave its metadata equal.
    has_racily_clean_file: bool,
}

impl ProbedPaths {
    /// Returns the metadata of `path`, following symlinks, and records it.
    pub fn stat(&mut self, path: &Path) -> Option<Metadata> {
        let metadata = path.metadata().ok();
        if self.paths.insert(path.to_owned()) {
            let recorded = metadata.as_ref().map(FileMetadata::new);
            self.has_racily_clean_file |= recorded
                .is_some_and(|recorded| !is_outside_racy_window(recorded.ctime, SystemTime::now()));
            self.entries.push((path.to_owned(), recorded));
        }
        metadata
    }

    pub fn path_count(&self) -> usize {
        self.entries.len()
    }

    /// Checks only the first `max_count` paths.
    pub fn has_changes(&self, max_count: usize) -> bool {
        let mut entries = self.entries.iter().take(max_count);
        self.has_racily_clean_file
            || entries.any(|(path, metadata)| FileMetadata::stat(path) != *metadata)
    }
}
