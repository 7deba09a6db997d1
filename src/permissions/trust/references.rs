//! Finds the files that a setting or a script may run: the script in a hook's command, what that
//! script calls, and so on.

use std::collections::{BTreeSet, HashSet};
use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use super::probed_paths::ProbedPaths;
use crate::permissions::settings_file::read_file_prefix;
use crate::secrets::masking::{SettingValueKind, classify_key};
use crate::workspace::FileMetadata;

const MAX_FILE_COUNT: usize = 2000;
/// Commands that only print, regardless of their arguments.
const READ_ONLY_COMMANDS: [&str; 17] = [
    "cat",
    "head",
    "tail",
    "grep",
    "ls",
    "wc",
    "jq",
    "echo",
    "printf",
    "test",
    "[",
    "true",
    "git diff",
    "git log",
    "git show",
    "git status",
    "git branch",
];
/// In a script, the word after one of these is code, even if that file is not executable.
const LOADER_WORDS: [&str; 18] = [
    ".", "source", "exec", "sh", "bash", "zsh", "python", "python3", "node", "bun", "deno", "tsx",
    "ruby", "perl", "run", "import", "from", "require",
];
const CODE_EXTENSIONS: [&str; 14] =
    ["sh", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "so", "dylib", "json", "yml", "yaml", "env"];
/// Task runners, and the file that defines their tasks.
const TASK_FILES: [(&str, &str); 6] = [
    ("npm", "package.json"),
    ("pnpm", "package.json"),
    ("yarn", "package.json"),
    ("bun", "package.json"),
    ("make", "Makefile"),
    ("just", "justfile"),
];

pub struct ReferenceFinder<'a> {
    /// The directories against which a relative path is resolved.
    base_directories: Vec<PathBuf>,
    /// An absolute path outside this directory belongs to the system or the user, and is not
    /// followed.
    root: &'a Path,
    probed_paths: &'a mut ProbedPaths,
    pub files: BTreeSet<PathBuf>,
}

/// The words of a command, without quotes, so that `"$DIR"/run.sh` is one word.
fn split_words(command: &str) -> Vec<String> {
    let is_separator = |c: char| c.is_whitespace() || "=:,;[]{}()|&<`".contains(c);
    let unquoted = command.replace(['"', '\''], "").replace(">>", ">").replace('>', " > ");
    let mut words = Vec::from_iter(
        unquoted.split(is_separator).filter(|word| !word.is_empty()).map(str::to_owned),
    );
    // The target of a redirection is only written.
    while let Some(index) = words.iter().position(|word| word == ">") {
        words.drain(index..words.len().min(index + 2));
    }
    words
}

fn is_read_only_command(command: &str) -> bool {
    let mut parts = command.split([';', '|', '&', '\n', '(', '`']).map(str::trim);
    let starts_with = |part: &str, name: &str| {
        part.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    };
    parts.all(|part| {
        part.is_empty() || READ_ONLY_COMMANDS.iter().any(|name| starts_with(part, name))
    })
}

fn is_script(path: &Path) -> bool {
    FileMetadata::stat(path).is_some_and(|metadata| metadata.permission_bits & 0o111 != 0)
        || read_file_prefix(path).is_some_and(|bytes| bytes.starts_with(b"#!"))
}

fn has_code_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        CODE_EXTENSIONS.iter().any(|code_extension| extension == *code_extension)
    })
}

/// The part of a file that can run. Most changes to a `package.json` are to its dependencies.
pub fn read_runnable_part(path: &Path) -> Vec<u8> {
    let bytes = read_file_prefix(path).unwrap_or_default();
    let manifest =
        serde_json::from_slice::<Value>(&bytes).ok().filter(|_| path.ends_with("package.json"));
    manifest.map_or(bytes, |manifest| manifest["scripts"].to_string().into_bytes())
}

impl<'a> ReferenceFinder<'a> {
    pub fn new(
        base_directories: Vec<PathBuf>,
        root: &'a Path,
        probed_paths: &'a mut ProbedPaths,
    ) -> Self {
        Self { base_directories, root, probed_paths, files: BTreeSet::new() }
    }

    /// The existing files and directories that `word` may name. `directory` is the parent of the
    /// file that contains `word`.
    fn resolve_word(&mut self, word: &str, directory: &Path) -> Vec<PathBuf> {
        let word = word.trim_start_matches(['@', '+']);
        let absolute_path = Some(PathBuf::from(word)).filter(|path| path.starts_with(self.root));
        // A variable or a substitution before the path most likely expands to one of
        // `base_directories`.
        let relative_path = match word.rfind('$') {
            Some(offset) => word[offset..].split_once('/').map_or("", |(_, rest)| rest),
            None => word.trim_prefix('/'),
        };
        let base_directories = self
            .base_directories
            .iter()
            .map(PathBuf::as_path)
            .chain([directory])
            .filter(|_| !relative_path.is_empty());
        let paths = BTreeSet::from_iter(
            base_directories.map(|base| base.join(relative_path)).chain(absolute_path),
        );
        let paths = paths.into_iter().filter(|path| self.probed_paths.stat(path).is_some());
        paths
            .map(|path| path.components().filter(|part| *part != Component::CurDir).collect())
            .collect()
    }

    /// Adds a file that may be run and, recursively, the files that it may run.
    pub fn add_file(&mut self, path: PathBuf) {
        let is_known = |real_path: PathBuf| {
            self.files.iter().any(|known_path| {
                known_path.file_name() == path.file_name()
                    && known_path.canonicalize().is_ok_and(|known_path| known_path == real_path)
            })
        };
        if self.files.len() < MAX_FILE_COUNT
            && path.is_file()
            && !path.canonicalize().is_ok_and(is_known)
        {
            self.files.insert(path.clone());
            let text = String::from_utf8(read_runnable_part(&path)).unwrap_or_default();
            self.follow_script(&text, &path.canonicalize().unwrap_or(path));
        }
    }

    pub fn follow_setting(&mut self, key: &str, value: &str, directory: &Path) {
        match classify_key(key) {
            SettingValueKind::Command if ["extensions", "packages", "plugins"].contains(&key) => {
                self.follow_package(value, directory)
            }
            SettingValueKind::Command => self.follow_command(value, directory),
            SettingValueKind::Location | SettingValueKind::Unknown => {
                for word in split_words(value).into_iter().chain([value.to_owned()]) {
                    let paths = self.resolve_word(&word, directory).into_iter();
                    paths
                        .filter(|path| has_code_extension(path) || is_script(path))
                        .for_each(|path| self.add_file(path));
                }
            }
            SettingValueKind::PermissionRule | SettingValueKind::Keyword => {}
        }
    }

    /// An extension can be a file, a glob, or a whole directory.
    fn follow_package(&mut self, value: &str, directory: &Path) {
        let literal_prefix = value
            .split_once(['*', '?'])
            .map_or(value, |(start, _)| start.rsplit_once('/').unwrap_or_default().0);
        for path in self.resolve_word(literal_prefix, directory) {
            let mut walker = ignore::WalkBuilder::new(path);
            walker.standard_filters(false).hidden(true).sort_by_file_name(Ord::cmp);
            for entry in walker.build().flatten().take(MAX_FILE_COUNT) {
                self.probed_paths.stat(entry.path());
                if has_code_extension(entry.path()) || entry.depth() == 0 {
                    self.add_file(entry.into_path());
                }
            }
        }
    }

    /// Any word of a command may be run, unless the command only prints.
    pub fn follow_command(&mut self, command: &str, directory: &Path) {
        if is_read_only_command(command) {
            return;
        }
        let words = split_words(command);
        // A path can have spaces in it.
        let shell_words =
            shlex::split(command).unwrap_or_default().into_iter().chain([command.to_owned()]);
        let mut names = Vec::from_iter(shell_words.filter(|word| word.contains(' ')));
        for (index, word) in words.iter().enumerate() {
            names.push(word.clone());
            match index.checked_sub(1).map(|previous| words[previous].as_str()) {
                Some("-m") => names
                    .extend([".py", "/__main__.py"].map(|suffix| word.replace('.', "/") + suffix)),
                Some("cd" | "-C" | "--prefix" | "--directory") => {
                    let directories = self.resolve_word(word, directory);
                    self.base_directories.extend(directories);
                }
                _ => {}
            }
        }
        names.extend(find_task_files(&words));
        for name in names {
            self.resolve_word(&name, directory).into_iter().for_each(|path| self.add_file(path));
        }
    }

    /// A script also names files that it only reads or tests. So a word is followed only if its
    /// file is itself a script, or is passed to an interpreter or an import.
    pub fn follow_script(&mut self, text: &str, path: &Path) {
        let directory = path.parent().unwrap_or(path);
        let is_comment = |line: &&str| {
            ["#", "//", "/*", "* "].iter().any(|start| line.trim_start().starts_with(start))
        };
        let mut resolved_names = HashSet::new();
        for line in text.lines().filter(|line| !is_comment(line)) {
            let words = split_words(line);
            let mut is_loaded = false;
            for word in words.iter().filter(|word| !word.starts_with('-')) {
                // Most words with a dot are attributes, as in `os.path`.
                let is_path = word.contains('/')
                    || has_code_extension(Path::new(word))
                    || is_loaded && word.contains('.');
                let mut names = Vec::from_iter(is_path.then(|| word.clone()));
                if is_loaded {
                    // An import omits the extension.
                    names.extend(
                        [".js", ".ts"]
                            .map(|extension| format!("{word}{extension}"))
                            .into_iter()
                            .filter(|_| word.starts_with('.')),
                    );
                    names.push(word.replace('.', "/") + ".py");
                }
                names.retain(|name| resolved_names.insert((name.clone(), is_loaded)));
                for name in names {
                    let paths = self.resolve_word(&name, directory).into_iter();
                    paths
                        .filter(|path| is_loaded || is_script(path))
                        .for_each(|path| self.add_file(path));
                }
                // `source "$(dirname "$0")/lib.sh"` has other words before its path.
                is_loaded = LOADER_WORDS.contains(&&**word)
                    || is_loaded
                        && (word == "dirname" || word.starts_with('$') && !word.contains('/'));
            }
            for name in find_task_files(&words) {
                self.resolve_word(&name, directory)
                    .into_iter()
                    .for_each(|path| self.add_file(path));
            }
        }
    }
}

fn find_task_files(words: &[String]) -> impl Iterator<Item = String> {
    let matches =
        TASK_FILES.into_iter().filter(|(runner, _)| words.iter().any(|word| word == runner));
    matches.map(|(_, name)| name.to_owned())
}
