//! Decides whether a file is auto-approvable: whether a tool may read or edit it without a
//! permission request, once the user has allowed edits in general.
//!
//! `src/main.py` is auto-approvable. `.git/hooks/pre-commit` is not, because editing it runs
//! commands, and neither is `.env`, because reading it exposes secrets. docs/approvals.md has the
//! list.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::trust::{ProbedPaths, ReferenceFinder};
use crate::profile::{Profile, get_user_profile_directory};
use crate::secrets::{contains_private_key, is_secret_file};
use crate::storage::get_state_directory;
use crate::workspace::Workspace;

/// A larger file is not searched for a private key, or for the name of another file.
const MAX_SEARCHED_FILE_BYTES: u64 = 1024 * 1024;

/// Most hidden files configure a program, and many of those can make it run a command. These
/// cannot.
const HARMLESS_HIDDEN_FILES: [&str; 6] = [
    ".gitignore",
    ".gitkeep",
    ".editorconfig",
    ".dockerignore",
    ".prettierignore",
    ".eslintignore",
];
/// Files in a repository's root whose commands run automatically: at a commit, or when an editor or
/// a shell opens the directory.
const AUTOMATION_FILES: [&str; 9] = [
    ".husky/*",
    ".pre-commit-config.yaml",
    ".lintstagedrc*",
    "*lefthook*",
    ".vscode/tasks.json",
    "*.code-workspace",
    ".zed/*.json",
    ".envrc",
    "*mise.toml",
];

pub struct PathPolicy<'a> {
    pub profile: &'a Profile,
    pub workspace: &'a Workspace,
    /// The session's `cwd` and its additional directories.
    pub directories: Vec<&'a Path>,
    /// The user's arguments for the tool.
    pub args: &'a [String],
    /// The tool's configuration directory.
    pub tool_home: Option<&'a Path>,
    /// The scripts that the workspace's settings for the tool may run.
    pub dependencies: Vec<&'a PathBuf>,
}

impl PathPolicy<'_> {
    /// `path` is as the tool has printed it, and may be relative to the repository's root or to
    /// `cwd`.
    pub fn is_auto_approvable(&self, path: &Path) -> bool {
        // A path that was truncated, or that has replaced characters, may refer to any file.
        let is_substitute_char =
            |c: char| c.is_control() || matches!(c, '…' | '␀'..='␡' | '\u{fffd}');
        let is_exact = path.to_str().is_some_and(|text| {
            !text.contains(is_substitute_char) && !text.starts_with('~') && text.trim() == text
        });
        let Workspace { root, cwd, .. } = self.workspace;
        is_exact && [root, cwd].iter().all(|base| self.is_safe_path(&base.join(path)))
    }

    /// Both `unresolved_path` and the target of its symlinks have to be safe.
    fn is_safe_path(&self, unresolved_path: &Path) -> bool {
        let Some(real_path) = resolve_symlinks(unresolved_path) else { return false };
        let mut directories =
            self.directories.iter().filter_map(|directory| directory.canonicalize().ok());
        let Some(directory) = directories.find(|directory| real_path.starts_with(directory)) else {
            return false;
        };
        let is_sensitive = |path: &Path| {
            is_secret_file(path)
                || path.iter().any(|component| component.eq_ignore_ascii_case(".git"))
                || self.is_config_path(path)
        };
        let unresolved_suffix = self
            .directories
            .iter()
            .find_map(|directory| unresolved_path.strip_prefix(directory).ok());
        let is_hidden = real_path
            .strip_prefix(&directory)
            .into_iter()
            .chain(unresolved_suffix)
            .any(has_hidden_component);
        if real_path.is_dir()
            || is_hidden
            || is_sensitive(unresolved_path)
            || is_sensitive(&real_path)
        {
            return false;
        }
        let may_be_executed = is_in_home_bin(&real_path)
            || self.list_protected_directories().any(|directory| real_path.starts_with(directory))
            || self.is_run_automatically(&real_path);
        !may_be_executed && !contains_private_key(&read_small_file(&real_path))
    }

    /// The directories whose files are executed or read as settings: git's hooks, and those of
    /// acp-wrap and of the tool.
    fn list_protected_directories(&self) -> impl Iterator<Item = PathBuf> {
        let tool_home = self.tool_home.map(Path::to_owned);
        let directories = [
            self.workspace.find_hooks_directory(),
            get_state_directory(),
            get_user_profile_directory(),
            tool_home,
        ];
        directories.into_iter().flatten().filter_map(|directory| resolve_symlinks(&directory))
    }

    /// The names of the tool's settings files, from the profile's `[[trust]]`.
    fn list_config_names(&self) -> impl Iterator<Item = &String> {
        self.profile.trust.iter().flat_map(|trust| &trust.files)
    }

    /// Whether `path` is a settings file of the tool, or is inside a directory of such files.
    fn is_config_path(&self, path: &Path) -> bool {
        let mut top_level_names =
            self.list_config_names().filter_map(|name| Path::new(name).iter().next());
        top_level_names
            .any(|name| path.iter().any(|component| component.eq_ignore_ascii_case(name)))
    }

    /// The files whose commands run without a prompt, such as the tool's settings and git's hooks.
    fn list_automation_files(&self) -> Vec<PathBuf> {
        let home = dirs::home_dir();
        let directories = self.workspace.cwd.ancestors().chain(home.as_deref());
        let mut files = Vec::from_iter(
            directories
                .flat_map(|directory| self.list_config_names().map(|name| directory.join(name))),
        );
        // The user-level settings have the same names, without the first directory.
        let user_config_names = self.list_config_names().filter_map(|name| name.split_once('/'));
        files.extend(user_config_names.filter_map(|(_, name)| Some(self.tool_home?.join(name))));

        let get_pattern = |directory: &Path, name: &str| {
            format!("{}/{name}", glob::Pattern::escape(&directory.to_string_lossy()))
        };
        let hooks_pattern =
            self.workspace.find_hooks_directory().map(|directory| get_pattern(&directory, "*"));
        let patterns = AUTOMATION_FILES
            .iter()
            .map(|name| get_pattern(&self.workspace.root, name))
            .chain(hooks_pattern);
        files.extend(patterns.flat_map(|pattern| glob::glob(&pattern)).flatten().flatten());
        files.retain(|path| {
            path.extension().is_none_or(|extension| extension != "sample")
                && path.symlink_metadata().is_ok()
        });
        files
    }

    /// Whether the file at the resolved `path` is an automation file, or is run by one, as with
    /// `lint-cmd: ./lint.sh`. An occurrence of its name in the tool's arguments or environment
    /// counts too.
    fn is_run_automatically(&self, path: &Path) -> bool {
        let (files, mut probed_paths) = (self.list_automation_files(), ProbedPaths::default());
        let Workspace { cwd, root, .. } = self.workspace;
        let mut references =
            ReferenceFinder::new(vec![cwd.clone(), root.clone()], root, &mut probed_paths);
        files.iter().for_each(|file| references.add_file(file.clone()));
        // A hook can be a symlink whose target does not exist yet.
        let get_target = |file: &PathBuf| {
            resolve_symlinks(file)
                .or_else(|| resolve_symlinks(&file.parent()?.join(file.read_link().ok()?)))
        };
        let mut runnable_files =
            files.iter().chain(&references.files).chain(self.dependencies.iter().copied());
        if runnable_files.any(|file| get_target(file).is_some_and(|target| target == path)) {
            return true;
        }

        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let environment_values =
            std::env::vars_os().map(|(_, value)| value.to_string_lossy().into_owned());
        let tool_args = self.profile.command.iter().chain(self.args).cloned();
        let is_separator = |c: char| c.is_whitespace() || "\"'=:,;[]{}()|&<>`/\\".contains(c);
        let mut texts = files
            .iter()
            .map(|file| read_small_file(file))
            .chain(tool_args)
            .chain(environment_values);
        if name.contains(is_separator) {
            texts.any(|text| text.contains(&*name))
        } else {
            texts.any(|text| text.split(is_separator).any(|word| word == name))
        }
    }
}

fn read_small_file(path: &Path) -> String {
    let is_small = path
        .metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_SEARCHED_FILE_BYTES);
    let bytes = if is_small { fs::read(path).unwrap_or_default() } else { Vec::new() };
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Resolves the symlinks in `path`, even if its last components do not exist yet. `None` if the
/// result cannot be determined, as for `new/../../x`.
fn resolve_symlinks(path: &Path) -> Option<PathBuf> {
    let existing_ancestor =
        path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok())?;
    let missing_suffix = path.strip_prefix(existing_ancestor).ok()?;
    let mut real_path = existing_ancestor.canonicalize().ok()?;
    for component in missing_suffix.components() {
        let Component::Normal(name) = component else { return None };
        real_path.push(name);
    }
    Some(real_path)
}

/// Whether `relative_path` has a component such as `.git` or `.vscode`.
fn has_hidden_component(relative_path: &Path) -> bool {
    let mut names = relative_path.components().filter_map(|component| match component {
        Component::Normal(name) => Some(name.to_string_lossy()),
        _ => None,
    });
    names.any(|name| name.starts_with('.') && !HARMLESS_HIDDEN_FILES.contains(&&*name))
}

/// Shells run the files in `~/bin`. That matters if the workspace contains the home directory.
fn is_in_home_bin(path: &Path) -> bool {
    let home = dirs::home_dir().and_then(|home| home.canonicalize().ok());
    home.is_some_and(|home| path.starts_with(home.join("bin")))
}
