//! Finds the settings in a workspace that the user has to review before a tool reads them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use ignore::WalkBuilder;
use ignore::gitignore::GitignoreBuilder;
use sha2::{Digest, Sha256};

use super::inspection::{FileInspector, InspectionResult, is_markdown};
use super::probed_paths::ProbedPaths;
use super::references::{ReferenceFinder, read_runnable_part};
use crate::engine::escape_control_chars;
use crate::os::get_change_time;
use crate::permissions::settings_file::{MAX_FILE_BYTES, find_format, read_file_prefix};
use crate::permissions::settings_reader::{self, ToolSettings, expand_path};
use crate::profile::{Profile, TrustConfig, TrustLocation, find_placeholders};
use crate::workspace::Workspace;

/// The number of files that are read per directory. The others are hashed by their ctime.
const MAX_READ_FILE_COUNT: usize = 2000;
const MAX_FILE_COUNT: usize = 50_000;
/// Beyond this much displayed text per directory, further files are only named or counted.
const MAX_DISPLAY_BYTES: usize = 32 * 1024;

/// A file or a directory with settings that are not known to be harmless.
#[derive(Clone)]
pub struct UntrustedConfig {
    pub path: PathBuf,
    /// The security-relevant parts, formatted for the user.
    pub display_text: String,
    /// A hash of the security-relevant parts and of `dependencies`.
    pub digest: String,
    /// The files that the settings may run, each with a hash of its text.
    pub dependencies: BTreeMap<PathBuf, String>,
    /// The tool may parse one of the files differently from acp-wrap.
    pub is_ambiguous: bool,
    /// The index of the `[[trust]]` table that matched.
    pub trust_index: usize,
    /// The directory in which that table's file name was found.
    pub search_directory: PathBuf,
}

#[derive(Default)]
pub struct TrustScan {
    pub configs: Vec<UntrustedConfig>,
    pub probed_paths: ProbedPaths,
}

struct ConfigScanner<'a> {
    workspace: &'a Workspace,
    tool_settings: ToolSettings,
    /// The files and directories that have been inspected already.
    visited_paths: BTreeSet<PathBuf>,
    scan: TrustScan,
}

/// `args` are the user's arguments for the tool, which can name more files.
pub fn scan_workspace(profile: &Profile, workspace: &Workspace, args: &[String]) -> TrustScan {
    if profile.trust.is_empty() {
        return TrustScan::default();
    }
    let tool_settings = settings_reader::read_settings(profile, &workspace.cwd, args);
    let mut scanner = ConfigScanner {
        workspace,
        tool_settings,
        visited_paths: BTreeSet::new(),
        scan: TrustScan::default(),
    };
    // A new repository changes which directories are searched.
    scanner.scan.probed_paths.stat(&workspace.cwd.join(".git/description"));
    let needs_main_checkout = profile
        .trust
        .iter()
        .any(|trust_config| trust_config.also_in.contains(&TrustLocation::MainCheckout));
    let main_checkout = needs_main_checkout.then(|| workspace.find_main_checkout()).flatten();
    for (index, trust_config) in profile.trust.iter().enumerate() {
        let directories = list_directories(trust_config, workspace, main_checkout.as_deref());
        for name in &trust_config.files {
            if find_placeholders(name).next().is_none() {
                for directory in &directories {
                    scanner.inspect_path(
                        trust_config,
                        directory.join(name),
                        name.ends_with('/'),
                        index,
                        directory,
                    );
                }
            } else if let Some(path) = expand_path(name, workspace, &scanner.tool_settings.values)
                && is_workspace_file(&path, workspace)
            {
                scanner.inspect_path(trust_config, path, false, index, &workspace.cwd);
            }
        }
    }
    scanner.scan
}

/// A file that the user names outside the workspace is trusted, unless `path` is a symlink in the
/// workspace.
fn is_workspace_file(path: &Path, workspace: &Workspace) -> bool {
    let is_home = dirs::home_dir().is_some_and(|home| home == workspace.root);
    !is_home && (path.starts_with(&workspace.root) || workspace.resolve_path(path).is_some())
}

/// The directories from `cwd` up to the workspace's root, and any others that `trust_config` names.
/// The home directory is omitted, because its files are the user's own.
fn list_directories(
    trust_config: &TrustConfig,
    workspace: &Workspace,
    main_checkout: Option<&Path>,
) -> Vec<PathBuf> {
    let Workspace { root, is_in_git, .. } = workspace;
    let cwd = workspace.resolve_cwd();
    let mut directories = Vec::from_iter(
        cwd.ancestors().take_while(|path| path.starts_with(root)).map(Path::to_owned),
    );
    if trust_config.above
        || !is_in_git && trust_config.also_in.contains(&TrustLocation::ParentsOutsideGit)
    {
        // The tool starts from the real path, whose parents a symlink hides.
        let real_root = root.canonicalize().unwrap_or_else(|_| root.clone());
        directories.extend(real_root.ancestors().skip(1).map(Path::to_owned));
    }
    if trust_config.also_in.contains(&TrustLocation::MainCheckout) {
        directories.extend(main_checkout.map(Path::to_owned));
    }
    let home_paths =
        dirs::home_dir().map(|home| [home.canonicalize().unwrap_or_else(|_| home.clone()), home]);
    directories.retain(|directory| {
        home_paths.as_ref().is_none_or(|home_paths| !home_paths.contains(directory))
    });
    directories
}

/// The hash of a file that may be run. From `MAX_FILE_BYTES` on, it includes the ctime.
pub fn hash_dependency(path: &Path) -> String {
    hash_with_change_time(path, &read_runnable_part(path))
}

fn hash_with_change_time(path: &Path, bytes: &[u8]) -> String {
    let change_time = path
        .metadata()
        .ok()
        .filter(|metadata| metadata.len() >= MAX_FILE_BYTES)
        .map(|metadata| get_change_time(&metadata));
    BASE64_STANDARD.encode(
        Sha256::new().chain_update(format!("{change_time:?}\n")).chain_update(bytes).finalize(),
    )
}

/// Whether `path` is timestamp-based Python bytecode, which is used only while the source has the
/// recorded mtime and size. A clone cannot supply that, but it can supply hash-based bytecode.
fn is_bytecode_cache(path: &Path) -> bool {
    path.parent().is_some_and(|parent| parent.ends_with("__pycache__"))
        && path.extension().is_some_and(|extension| extension == "pyc")
        && read_file_prefix(path).is_some_and(|bytes| bytes.get(4..8) == Some(&[0; 4]))
}

impl ConfigScanner<'_> {
    fn inspect_path(
        &mut self,
        trust_config: &TrustConfig,
        path: PathBuf,
        is_directory: bool,
        trust_index: usize,
        search_directory: &Path,
    ) {
        let metadata = self.scan.probed_paths.stat(&path);
        let exists = metadata.is_some_and(|metadata| metadata.is_dir() == is_directory);
        if !exists || self.visited_paths.contains(&path) {
            return;
        }
        let files =
            if is_directory { self.list_files(trust_config, &path) } else { vec![path.clone()] };
        self.visited_paths.insert(path.clone());

        let Workspace { cwd, root, .. } = self.workspace;
        let base_directories = vec![search_directory.to_owned(), cwd.clone(), root.clone()];
        let mut references =
            ReferenceFinder::new(base_directories, root, &mut self.scan.probed_paths);
        let (mut digest, mut display_text, mut omitted_file_count, mut is_ambiguous) =
            (Sha256::new(), String::new(), 0, false);
        for (index, file) in files.iter().enumerate() {
            let name = file.strip_prefix(&path).unwrap_or(file).to_string_lossy();
            let size = file.metadata().map_or(0, |metadata| metadata.len() as usize);
            let is_parsed = find_format(file).is_some() || is_markdown(file);
            let is_listed_only =
                is_directory && !is_parsed && display_text.len() + size > MAX_DISPLAY_BYTES;
            let result = if index < MAX_READ_FILE_COUNT {
                let bytes = read_file_prefix(file).unwrap_or_default();
                let has_other_encoding = !is_same_as_utf8(&self.tool_settings.encodings, &bytes);
                FileInspector {
                    trust_config,
                    path: file,
                    is_in_directory: is_directory,
                    has_other_encoding,
                    is_listed_only,
                    references: &mut references,
                }
                .inspect_file(&bytes)
            } else {
                let change_time = file.metadata().ok().map(|metadata| get_change_time(&metadata));
                Some(InspectionResult {
                    significant_bytes: format!("{change_time:?}").into(),
                    ..InspectionResult::default()
                })
            };
            let Some(result) = result else { continue };
            if !result.significant_bytes.is_empty() {
                digest.update(format!(
                    "{name:?} {}\n",
                    hash_with_change_time(file, &result.significant_bytes)
                ));
            }
            is_ambiguous |= result.is_ambiguous;
            let text = result.lines.join("\n");
            match is_directory {
                false => display_text = text,
                true if text.is_empty() || display_text.len() > 2 * MAX_DISPLAY_BYTES => {
                    omitted_file_count += 1
                }
                true if is_listed_only || display_text.len() + text.len() > MAX_DISPLAY_BYTES => {
                    display_text += &format!("--- {name} [not shown]\n")
                }
                true => display_text += &format!("--- {name}\n{text}\n"),
            }
        }
        if files.len() == MAX_FILE_COUNT {
            // The remaining files are not examined, so the approval must not outlive this process.
            digest.update(std::process::id().to_le_bytes());
        }
        if omitted_file_count > 0 {
            display_text += &format!("[and {omitted_file_count} more files]\n");
        }
        if display_text.is_empty() {
            return;
        }

        let external_files = references.files.into_iter().filter(|file| !files.contains(file));
        let dependencies =
            BTreeMap::from_iter(external_files.map(|file| (file.clone(), hash_dependency(&file))));
        for (file, hash) in &dependencies {
            digest.update(format!("{:?} {hash}\n", file.file_name()));
        }
        let mut display_text = display_text.trim_end().to_owned();
        if !dependencies.is_empty() {
            display_text +=
                &format!("\n[It can run: {}]", self.workspace.format_paths(dependencies.keys()));
        }
        let digest = BASE64_STANDARD.encode(digest.finalize());
        self.scan.configs.push(UntrustedConfig {
            path,
            display_text: escape_control_chars(&display_text),
            digest,
            dependencies,
            is_ambiguous,
            trust_index,
            search_directory: search_directory.to_owned(),
        });
    }

    /// The files under `directory` that neither match `trust_config.except` nor have been
    /// inspected.
    fn list_files(&mut self, trust_config: &TrustConfig, directory: &Path) -> Vec<PathBuf> {
        let mut builder = GitignoreBuilder::new(directory);
        for pattern in &trust_config.except {
            // An invalid pattern excludes nothing.
            let _ = builder.add_line(None, pattern);
        }
        let (exceptions, visited_paths) = (builder.build().ok(), self.visited_paths.clone());
        let mut walker = WalkBuilder::new(directory);
        walker.standard_filters(false).follow_links(true).sort_by_file_name(Ord::cmp).filter_entry(
            move |entry| {
                let is_directory = entry.file_type().is_some_and(|file_type| file_type.is_dir());
                let is_excepted = exceptions.as_ref().is_some_and(|patterns| {
                    patterns.matched(entry.path(), is_directory).is_ignore()
                });
                !is_excepted && !visited_paths.contains(entry.path())
            },
        );
        let paths = walker.build().flatten().map(ignore::DirEntry::into_path);
        let is_file = |path: &PathBuf| {
            self.scan.probed_paths.stat(path).is_some_and(|metadata| metadata.is_file())
        };
        paths.filter(is_file).filter(|path| !is_bytecode_cache(path)).take(MAX_FILE_COUNT).collect()
    }
}

/// Whether `bytes` decode to the same text in each of the tool's `encodings` as in UTF-8. In UTF-7,
/// an ASCII comment can contain a line break.
fn is_same_as_utf8(encodings: &[String], bytes: &[u8]) -> bool {
    encodings.iter().all(|name| {
        settings_reader::find_encoding(name).is_some_and(|encoding| {
            encoding == encoding_rs::UTF_8 || encoding.is_ascii_compatible() && bytes.is_ascii()
        })
    })
}
