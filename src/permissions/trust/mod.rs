//! Tracks which of a workspace's settings the user has not yet trusted.
//!
//! A cloned repository can contain a settings file that makes the tool run commands, or send the
//! user's API key to another server. `config_scanner` finds such files, `inspection` parses them,
//! and `references` finds the scripts that they run.

mod config_scanner;
mod inspection;
mod migration;
mod probed_paths;
mod references;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use config_scanner::TrustScan;
pub use config_scanner::UntrustedConfig;
pub use probed_paths::ProbedPaths;
pub use references::ReferenceFinder;

use crate::profile::Profile;
use crate::storage::{Approval, ApprovalStore};
use crate::types::Notice;
use crate::workspace::Workspace;

pub struct TrustChecker {
    profile: Arc<Profile>,
    workspace: Workspace,
    /// The user's arguments for the tool.
    args: Vec<String>,
    approval_store: ApprovalStore,
    /// The approvals that could not be saved, which last for this session.
    unsaved_approvals: Vec<Approval>,
    last_scan: TrustScan,
    /// The settings with which the running tool was started.
    loaded_configs: Vec<UntrustedConfig>,
}

pub fn format_file_names(configs: &[UntrustedConfig]) -> String {
    let names =
        configs.iter().map(|config| config.path.file_name().unwrap_or_default().to_string_lossy());
    Vec::from_iter(names).join(", ")
}

impl TrustChecker {
    pub fn new(profile: Arc<Profile>, cwd: &Path, args: &[String]) -> Self {
        let mut checker = Self {
            profile,
            workspace: Workspace::new(cwd.to_owned()),
            args: args.to_vec(),
            approval_store: ApprovalStore::for_current_user(),
            unsaved_approvals: Vec::new(),
            last_scan: TrustScan::default(),
            loaded_configs: Vec::new(),
        };
        checker.rescan();
        checker
    }

    pub fn rescan(&mut self) {
        if !self.profile.trust.is_empty() {
            self.workspace.detect_repository();
            self.last_scan =
                config_scanner::scan_workspace(&self.profile, &self.workspace, &self.args);
        }
    }

    /// Whether one of the first `max_path_count` paths of the last scan has changed since.
    pub fn is_scan_outdated(&self, max_path_count: usize) -> bool {
        self.last_scan.probed_paths.has_changes(max_path_count)
    }

    /// The number of paths that [`Self::is_scan_outdated`] can check, with one `stat` each.
    pub fn scanned_path_count(&self) -> usize {
        self.last_scan.probed_paths.path_count()
    }

    /// Records that the tool is being started with the settings of the last scan.
    pub fn mark_loaded(&mut self) {
        self.loaded_configs.clone_from(&self.last_scan.configs);
    }

    /// Whether the last scan differs from the settings with which the tool was started.
    pub fn has_changed_settings(&self) -> bool {
        let get_digests = |configs: &[UntrustedConfig]| {
            BTreeMap::from_iter(
                configs.iter().map(|config| (config.path.clone(), config.digest.clone())),
            )
        };
        get_digests(&self.loaded_configs) != get_digests(&self.last_scan.configs)
    }

    /// Whether a script that the running tool's settings name has changed since it was started.
    pub fn has_changed_dependencies(&self) -> bool {
        let mut dependencies = self.loaded_configs.iter().flat_map(|config| &config.dependencies);
        dependencies.any(|(path, hash)| config_scanner::hash_dependency(path) != *hash)
    }

    /// The files that the workspace's settings may run.
    pub fn dependencies(&self) -> impl Iterator<Item = &PathBuf> {
        self.last_scan
            .configs
            .iter()
            .chain(&self.loaded_configs)
            .flat_map(|config| config.dependencies.keys())
    }

    /// The settings of the last scan that the user has not approved, or that have changed since
    /// their approval.
    pub fn find_unapproved_configs(&self) -> Vec<UntrustedConfig> {
        self.last_scan.configs.iter().filter(|config| !self.is_approved(config)).cloned().collect()
    }

    fn create_approval(&self, config: &UntrustedConfig, digest: &str) -> Approval {
        Approval::new(&self.profile.name, &config.path, digest)
    }

    fn is_approved(&self, config: &UntrustedConfig) -> bool {
        let approval = self.create_approval(config, &config.digest);
        if self.approval_store.contains(&approval) || self.unsaved_approvals.contains(&approval) {
            return true;
        }
        let trust_config = &self.profile.trust[config.trust_index];
        let has_legacy_approval = self.approval_store.contains_path(&approval)
            && migration::compute_legacy_digest(config, trust_config, &self.workspace).is_some_and(
                |digest| self.approval_store.contains(&self.create_approval(config, &digest)),
            );
        if has_legacy_approval {
            // If this fails, the legacy approval is recognized again next time.
            let _ = self.approval_store.add(&approval);
        }
        has_legacy_approval
    }

    /// Saves the approval of `config`. If that fails, the approval lasts for this session, and a
    /// warning is returned.
    pub fn save_approval(&mut self, config: &UntrustedConfig) -> Option<Notice> {
        let approval = self.create_approval(config, &config.digest);
        let error = self.approval_store.add(&approval).err()?;
        self.unsaved_approvals.push(approval);
        let text =
            format!("Your approval could not be saved, so you will be asked again: {error:#}");
        Some(Notice::warning(text))
    }
}
