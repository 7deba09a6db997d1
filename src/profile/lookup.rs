//! Finds the file of a profile. A profile runs programs, so a name is looked up only among the
//! user's own and the shipped ones, and never in a workspace.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use include_dir::{Dir, File, include_dir};

use super::error::suggest_name;

static SHIPPED_PROFILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/adapters");
const MAX_PROFILE_BYTES: u64 = 1024 * 1024;

#[derive(Clone, PartialEq)]
pub enum ProfileSource {
    Shipped(&'static File<'static>),
    File(PathBuf),
}

/// Returns the directory of the user's own profiles.
pub fn get_user_profile_directory() -> Option<PathBuf> {
    Some(dirs::config_dir().filter(|directory| directory.is_absolute())?.join("acp-wrap/profiles"))
}

pub fn is_path(name: &str) -> bool {
    name.contains(['/', '\\']) || name.to_lowercase().ends_with(".toml")
}

impl ProfileSource {
    /// Returns the sources of each profile name, in order of precedence.
    pub fn list_all() -> BTreeMap<String, Vec<Self>> {
        let entries = get_user_profile_directory()
            .and_then(|directory| directory.read_dir().ok())
            .into_iter()
            .flatten();
        let user_files = entries.flatten().map(|entry| entry.path());
        let user_files = user_files.filter(|path| {
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
        });
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for source in user_files.map(Self::File).chain(SHIPPED_PROFILES.files().map(Self::Shipped))
        {
            all.entry(source.name().to_lowercase()).or_default().push(source);
        }
        all
    }

    /// `child` is the profile whose `extends` is being resolved. It is skipped, so that it can
    /// extend a shipped profile of the same name.
    pub fn find(name_or_path: &str, child: Option<&Self>) -> Result<Self> {
        if is_path(name_or_path) {
            let directory = child.and_then(|child| child.path()?.parent()).unwrap_or(Path::new(""));
            return Ok(Self::File(directory.join(name_or_path)));
        }
        let all = Self::list_all();
        let mut candidates = all.get(&name_or_path.to_lowercase()).into_iter().flatten();
        candidates.find(|source| child.is_none_or(|child| !source.is_same_file(child))).cloned().ok_or_else(|| {
            let names: Vec<_> = all.keys().map(String::as_str).collect();
            anyhow!(
                "no profile is named `{name_or_path}`.{} Use one of {}, or the path of a .toml file.",
                suggest_name(name_or_path, &names).unwrap_or_default(),
                names.join(", ")
            )
        })
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        let canonicalize_path = |source: &Self| source.path()?.canonicalize().ok();
        self == other
            || canonicalize_path(self).is_some()
                && canonicalize_path(self) == canonicalize_path(other)
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Shipped(_) => None,
            Self::File(path) => Some(path),
        }
    }

    pub fn name(&self) -> String {
        let path = match self {
            Self::Shipped(file) => file.path(),
            Self::File(path) => path,
        };
        path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn read(&self) -> Result<String> {
        let read = |path: &Path| {
            ensure!(path.metadata()?.is_file(), "it is not a file");
            ensure!(
                path.metadata()?.len() <= MAX_PROFILE_BYTES,
                "it is larger than {} MiB",
                MAX_PROFILE_BYTES >> 20
            );
            Ok(std::fs::read(path)?)
        };
        let bytes = match self {
            Self::Shipped(file) => file.contents().to_vec(),
            Self::File(path) => {
                read(path).with_context(|| format!("cannot read the profile {self}"))?
            }
        };
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!is_malformed, "the profile {self} is not UTF-8 text. Save it as that.");
        // The parser would keep a CR inside a multi-line string.
        Ok(text.replace("\r\n", "\n"))
    }
}

impl std::fmt::Display for ProfileSource {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Shipped(file) => write!(formatter, "{} (shipped)", file.path().display()),
            Self::File(path) => path.display().fmt(formatter),
        }
    }
}
