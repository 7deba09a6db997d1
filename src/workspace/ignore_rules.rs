//! The gitignore patterns that exclude files from change tracking. Compiling them takes longer than
//! scanning a small workspace, so they are cached by their text.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

pub struct IgnoreRules {
    /// The profile's `changes.ignore`.
    profile_patterns: Gitignore,
    /// The directories and files that acp-wrap itself writes.
    internal_paths: Vec<PathBuf>,
    /// Keyed by the directory that the patterns apply to, and by their text.
    cache: HashMap<(PathBuf, Vec<u8>), Arc<Gitignore>>,
}

impl IgnoreRules {
    pub fn new(patterns: &[String], internal_paths: Vec<PathBuf>) -> Result<Self> {
        let mut builder = GitignoreBuilder::new("/");
        for pattern in patterns {
            builder.add_line(None, pattern)?;
        }
        Ok(Self { profile_patterns: builder.build()?, internal_paths, cache: HashMap::new() })
    }

    /// Whether `path` is excluded even if git tracks it.
    pub fn is_excluded(&self, scan_root: &Path, path: &Path, is_directory: bool) -> bool {
        let is_internal = |internal_path: &PathBuf| {
            if is_directory { path.starts_with(internal_path) } else { path == internal_path }
        };
        if self.internal_paths.iter().any(is_internal) {
            return true;
        }
        let get_relative_path = || path.strip_prefix(scan_root).unwrap_or(path);
        !self.profile_patterns.is_empty()
            && self.profile_patterns.matched(get_relative_path(), is_directory).is_ignore()
    }

    /// Compiles the patterns in `ignore_file` for the paths under `directory`. `None` if there are
    /// none.
    pub fn load_patterns(
        &mut self,
        ignore_file: &Path,
        directory: &Path,
        is_case_insensitive: bool,
    ) -> Option<Arc<Gitignore>> {
        if !ignore_file.is_file() {
            return None;
        }
        let text = std::fs::read(ignore_file).ok()?;
        let compile = |(_, text): &(PathBuf, Vec<u8>)| {
            let mut builder = GitignoreBuilder::new(directory);
            let _ = builder.case_insensitive(is_case_insensitive);
            for line in String::from_utf8_lossy(text).trim_prefix('\u{feff}').lines() {
                // git skips an invalid pattern too.
                let _ = builder.add_line(None, line);
            }
            Arc::new(builder.build().unwrap_or_else(|_| Gitignore::empty()))
        };
        let patterns = self.cache.entry((directory.to_owned(), text)).or_insert_with_key(compile);
        (!patterns.is_empty()).then(|| patterns.clone())
    }
}
