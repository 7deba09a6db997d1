//! Converts the paths that a tool prints to absolute paths. It runs no git command, so it is fast
//! enough for the event loop.

use std::path::{Path, PathBuf};

use crate::workspace::Workspace;

pub struct PathResolver {
    workspace: Workspace,
    additional_directories: Vec<PathBuf>,
    /// The tool's relative paths always start at `cwd`, never at the repository's root.
    is_relative_to_cwd: bool,
}

impl PathResolver {
    pub fn new(
        cwd: PathBuf,
        additional_directories: Vec<PathBuf>,
        is_relative_to_cwd: bool,
    ) -> Self {
        Self { workspace: Workspace::new(cwd), additional_directories, is_relative_to_cwd }
    }

    pub fn refresh_workspace(&mut self) {
        self.workspace.detect_repository();
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub fn additional_directories(&self) -> &[PathBuf] {
        &self.additional_directories
    }

    pub fn path_exists(&mut self, path: &Path) -> bool {
        self.workspace.detect_repository();
        [&self.workspace.root, &self.workspace.cwd].iter().any(|base| base.join(path).exists())
    }

    /// Makes a trailing `path` in `title` relative: `Edit /work/a.txt` becomes `Edit a.txt`.
    pub fn shorten_title(&self, title: &mut String, path: &Path) {
        if let Ok(relative_path) = path.strip_prefix(&self.workspace.cwd)
            && let Some(prefix) = title.strip_suffix(&*path.to_string_lossy())
        {
            *title = format!("{prefix}{}", relative_path.display());
        }
    }

    /// Returns whether `path` is inside one of the session's directories.
    pub fn make_absolute(&mut self, path: &mut PathBuf) -> bool {
        self.workspace.detect_repository();
        if let (Ok(suffix), Some(home)) = (path.strip_prefix("~"), dirs::home_dir()) {
            *path = home.join(suffix);
        } else if self.is_relative_to_cwd {
            *path = self.workspace.cwd.join(&path);
        }
        let locate_in = |directory: &PathBuf| {
            Workspace::new(directory.clone()).resolve_path(&self.workspace.root.join(&path))
        };
        let located_path = self
            .workspace
            .resolve_path(path)
            .or_else(|| self.additional_directories.iter().find_map(locate_in));
        let is_inside = located_path.is_some();
        *path = located_path.unwrap_or_else(|| self.workspace.root.join(&path));
        is_inside
    }
}
