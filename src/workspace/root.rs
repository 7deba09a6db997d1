//! The working directory of a session, and the git repository that contains it.

use std::path::{Path, PathBuf};

use super::git;

pub struct Workspace {
    pub cwd: PathBuf,
    /// The root of the git repository that contains `cwd`, or else `cwd`. Where possible it keeps
    /// the client's spelling of `cwd`, so that editors recognize the paths.
    pub root: PathBuf,
    pub is_in_git: bool,
}

impl Workspace {
    pub fn new(cwd: PathBuf) -> Self {
        Self { root: cwd.clone(), cwd, is_in_git: false }
    }

    /// Searches for a repository, unless one is already known. A tool may create one during the
    /// session.
    pub fn detect_repository(&mut self) {
        if !self.is_in_git
            && let Some(root) = git::find_repository_root(&self.cwd)
        {
            self.root = root;
            self.is_in_git = true;
        }
    }

    /// Resolves the symlinks in `path`. `None` if the result is outside the workspace. A relative
    /// `path` is tried against `root`, and then against `cwd`.
    pub fn resolve_path(&self, path: &Path) -> Option<PathBuf> {
        let real_path = match [&self.root, &self.cwd]
            .iter()
            .find_map(|base| base.join(path).canonicalize().ok())
        {
            Some(real_path) => real_path,
            // The file has been deleted.
            None => self.root.join(path.parent()?).canonicalize().ok()?.join(path.file_name()?),
        };
        Some(self.root.join(real_path.strip_prefix(self.root.canonicalize().ok()?).ok()?))
    }

    /// `cwd` as a path under `root` with no symlink in between, which is the path that a scan
    /// visits.
    pub fn resolve_cwd(&self) -> PathBuf {
        self.resolve_path(&self.cwd).unwrap_or_else(|| self.cwd.clone())
    }

    /// `path` as it is shown to the user: relative to `cwd` or to `root`, if it is inside either.
    pub fn display_path<'a>(&self, path: &'a Path) -> std::path::Display<'a> {
        path.strip_prefix(&self.cwd).or(path.strip_prefix(&self.root)).unwrap_or(path).display()
    }

    /// Formats up to 10 of `paths`, as in `a.txt, b.txt and 3 more`.
    pub fn format_paths<'a>(&self, mut paths: impl Iterator<Item = &'a PathBuf>) -> String {
        const MAX_NAME_COUNT: usize = 10;
        let names = Vec::from_iter(
            paths.by_ref().take(MAX_NAME_COUNT).map(|path| self.display_path(path).to_string()),
        );
        match paths.count() {
            0 => names.join(", "),
            count => format!("{} and {count} more", names.join(", ")),
        }
    }

    pub fn find_main_checkout(&self) -> Option<PathBuf> {
        git::find_main_checkout(&self.root)
    }

    pub fn find_hooks_directory(&self) -> Option<PathBuf> {
        if self.is_in_git { git::find_hooks_directory(&self.root) } else { None }
    }

    pub fn is_ignored(&self, path: &Path) -> bool {
        self.is_in_git && path != self.root && git::is_ignored(&self.root, path)
    }
}
