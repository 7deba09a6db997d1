//! The approvals that outlive a session, stored as one JSON file each. There are two kinds:
//!
//! - A workspace's settings file, such as `.env`, which is trusted until its digest changes.
//! - An approval category, such as "add files to the chat", which is allowed in one workspace.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::os::create_private_directories;

#[derive(Deserialize, PartialEq, Serialize)]
pub struct Approval {
    pub profile: String,
    /// The path of the settings file or, for a category, of the workspace.
    #[serde(rename = "file")]
    pub path: String,
    digest: String,
    /// `None` for the approval of a settings file.
    #[serde(rename = "family", default, skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
}

impl Approval {
    pub fn new(profile: &str, path: &Path, digest: &str) -> Self {
        // Only the parent directory is resolved. `path` may be a symlink, and trusting it in this
        // workspace must not trust its target in another.
        let directory = path.parent().and_then(|parent| parent.canonicalize().ok());
        let resolved_path = match (directory, path.file_name()) {
            (Some(directory), Some(name)) => directory.join(name),
            _ => path.to_owned(),
        };
        Self {
            profile: profile.into(),
            path: resolved_path.to_string_lossy().into_owned(),
            digest: digest.into(),
            category: None,
        }
    }

    pub fn for_category(profile: &str, workspace: &Path, category: &str) -> Self {
        let workspace = workspace.canonicalize().unwrap_or_else(|_| workspace.to_owned());
        Self { category: Some(category.into()), ..Self::new(profile, &workspace, "") }
    }
}

pub struct ApprovalStore {
    directory: Option<PathBuf>,
}

impl ApprovalStore {
    pub fn for_current_user() -> Self {
        Self {
            directory: super::get_state_directory()
                .map(|state_directory| state_directory.join("trusted")),
        }
    }

    /// The name does not depend on the digest, so a new approval of a file replaces the old one.
    fn get_record_path(
        &self,
        Approval { profile, path, category, .. }: &Approval,
    ) -> Result<PathBuf> {
        let category = category.as_ref().map_or_default(|category| format!("\0{category}"));
        let name = Uuid::new_v5(&Uuid::nil(), format!("{profile}\0{path}{category}").as_bytes());
        Ok(self
            .directory
            .as_ref()
            .context("there is no home directory")?
            .join(format!("{name}.json")))
    }

    pub fn contains(&self, approval: &Approval) -> bool {
        self.get_record_path(approval)
            .is_ok_and(|path| read_approval(&path).as_ref() == Some(approval))
    }

    /// Whether the same path has an approval, with any digest.
    pub fn contains_path(&self, approval: &Approval) -> bool {
        self.get_record_path(approval).is_ok_and(|path| path.exists())
    }

    pub fn add(&self, approval: &Approval) -> Result<()> {
        let path = self.get_record_path(approval)?;
        let directory = path.parent().context("the approval's path has no parent directory")?;
        let write_record = || -> Result<()> {
            create_private_directories(directory)?;
            let mut file = tempfile::NamedTempFile::new_in(directory)?;
            writeln!(file, "{}", serde_json::json!(approval))?;
            file.persist(&path)?;
            Ok(())
        };
        write_record().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn list(&self) -> Vec<Approval> {
        let entries = self.directory.iter().flat_map(fs::read_dir).flatten().flatten();
        let mut approvals: Vec<_> =
            entries.filter_map(|entry| read_approval(&entry.path())).collect();
        approvals.sort_by(|a, b| (&a.path, &a.profile).cmp(&(&b.path, &b.profile)));
        approvals
    }

    pub fn revoke(&self, approval: &Approval) -> Result<()> {
        let path = self.get_record_path(approval)?;
        fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))
    }
}

fn read_approval(path: &Path) -> Option<Approval> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

impl std::fmt::Display for Approval {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}: {}", self.profile, self.path)?;
        self.category.as_ref().map_or(Ok(()), |category| write!(formatter, " (always {category})"))
    }
}
