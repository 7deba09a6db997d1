//! Recognizes an approval that was saved with the legacy digest: a hash of the whole file, and of
//! every file that a word in it names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use ignore::WalkBuilder;
use sha2::{Digest, Sha256};

use super::config_scanner::UntrustedConfig;
use super::inspection::{decode_lossily, split_lines};
use crate::permissions::settings_file::read_file_prefix;
use crate::profile::TrustConfig;
use crate::workspace::Workspace;

/// Beyond this many entries, the legacy digest includes ctimes, which a clone or a copy does not
/// preserve.
const MAX_ENTRY_COUNT: usize = 200;

/// The legacy digest of `config`. `None` if it would not cover everything that the current digest
/// covers.
pub fn compute_legacy_digest(
    config: &UntrustedConfig,
    trust_config: &TrustConfig,
    workspace: &Workspace,
) -> Option<String> {
    let base_directories = [config.search_directory.as_path(), &workspace.cwd, &workspace.root];
    let mut hashed_paths = BTreeSet::new();
    let digest = if config.path.is_dir() {
        let mut walker = WalkBuilder::new(&config.path);
        walker.standard_filters(false).follow_links(true).sort_by_file_name(Ord::cmp);
        let mut digest = Sha256::new();
        for file in walker.build().flatten().take(MAX_ENTRY_COUNT) {
            if let Some(hash) = hash_file(
                file.path(),
                trust_config,
                trust_config.markdown.is_none(),
                base_directories,
                &mut hashed_paths,
            ) {
                digest.update(format!(
                    "{:?} {hash}\n",
                    file.path().strip_prefix(&config.path).ok()?.to_string_lossy()
                ));
            }
        }
        BASE64_STANDARD.encode(digest.finalize())
    } else {
        hash_file(&config.path, trust_config, true, base_directories, &mut hashed_paths)?
    };
    let is_hashed =
        |path: &PathBuf| path.canonicalize().is_ok_and(|path| hashed_paths.contains(&path));
    (!config.is_ambiguous && config.dependencies.keys().all(is_hashed)).then_some(digest)
}

/// Adds the real paths of the files that the hash covers to `hashed_paths`.
fn hash_file(
    path: &Path,
    trust_config: &TrustConfig,
    skips_comments: bool,
    base_directories: [&Path; 3],
    hashed_paths: &mut BTreeSet<PathBuf>,
) -> Option<String> {
    let bytes = read_file_prefix(path).filter(|bytes| !bytes.trim_ascii().is_empty())?;
    let text = decode_lossily(&bytes);
    let was_shown = |line: &&str| match &trust_config.pattern {
        Some(pattern) => pattern.0.is_match(line),
        None => {
            !skips_comments
                || trust_config.harmless.is_none()
                || !line.trim_start().starts_with('#')
        }
    };
    let mut names = BTreeSet::new();
    for line in split_lines(&text).filter(was_shown) {
        names.extend(line.split(|c: char| c.is_whitespace() || "\"'=:,;[]{}()|&<>`".contains(c)));
        names.extend(line.split(['"', '\'']));
        names.extend(
            [line.split_once([':', '=', '-']), line.rsplit_once([':', '='])]
                .into_iter()
                .flatten()
                .map(|parts| parts.1),
        );
    }
    let named_paths = names
        .into_iter()
        .flat_map(|name| base_directories.map(|directory| directory.join(name.trim())));
    let mut digest = Sha256::new();
    for file in [path.to_owned()]
        .into_iter()
        .chain(BTreeSet::from_iter(named_paths.filter(|path| path.is_file())))
    {
        let bytes = read_file_prefix(&file).unwrap_or_default();
        digest.update(format!("{:?} None {}\n", file.file_name(), bytes.len()));
        digest.update(bytes);
        hashed_paths.extend(file.canonicalize());
    }
    Some(BASE64_STANDARD.encode(digest.finalize()))
}
