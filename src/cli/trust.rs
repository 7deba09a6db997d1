//! `acp-wrap trust`: lists and revokes the approvals that [`crate::storage::Approvals`] has saved.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::output::{print_line, print_success};
use crate::storage::ApprovalStore;

pub const HELP: &str = "\
acp-wrap remembers two kinds of approval: that a tool may use a project's own settings file, which
could make it run commands, and answers such as \"Always add files to the chat, in this directory\".

Examples:
  acp-wrap trust                  List all saved approvals
  acp-wrap trust --withdraw       Revoke those for the current directory
  acp-wrap trust --withdraw .env  Revoke the one for this file";

#[derive(clap::Args)]
pub struct TrustArgs {
    /// Revoke the approvals for this file or directory. Without PATH, for the current directory
    #[arg(long, value_name = "PATH", num_args = 0..=1, default_missing_value = ".")]
    withdraw: Option<PathBuf>,
}

impl TrustArgs {
    pub fn run(self) -> Result<ExitCode> {
        let approvals = ApprovalStore::for_current_user();
        let mut saved_approvals = approvals.list();
        if let Some(path) = self.withdraw {
            // `path` may be a symlink, or no longer exist, so both its absolute and its canonical
            // form are tried.
            let prefixes =
                [std::path::absolute(&path)?, path.canonicalize().unwrap_or(path.clone())];
            saved_approvals.retain(|approval| {
                prefixes.iter().any(|prefix| Path::new(&approval.path).starts_with(prefix))
            });
            ensure!(
                !saved_approvals.is_empty(),
                "nothing in {} has been allowed. `acp-wrap trust` lists what has.",
                prefixes[0].display()
            );
            for approval in saved_approvals {
                approvals.revoke(&approval)?;
                print_line(&format!("Withdrawn for {approval}"))?;
            }
            return Ok(ExitCode::SUCCESS);
        }
        if saved_approvals.is_empty() {
            return print_success("No workspace settings have been allowed.");
        }
        saved_approvals.iter().try_for_each(|approval| print_line(&approval.to_string()))?;
        Ok(ExitCode::SUCCESS)
    }
}
