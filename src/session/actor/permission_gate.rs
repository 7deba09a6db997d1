//! Handles the tool's permission requests: allows those that the user has approved in advance, and
//! completes the others for the client. Checks that read files or run git use a blocking thread.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use crate::permissions::auto_approval::AutoApprover;
use crate::permissions::sensitive_paths::PathPolicy;
use crate::profile::Profile;
use crate::secrets::masking::preview_secret_change;
use crate::secrets::may_contain_secrets;
use crate::session::path_resolver::PathResolver;
use crate::session::runtime::{lock_mutex, run_blocking};
use crate::session::tool::command_builder::CommandBuilder;
use crate::types::{ApprovalPolicy, FileEdit, Notice, PermissionDetails, ToolCallId, UserAnswer};
use crate::workspace::Workspace;

/// The old text of a larger file is omitted from a request's diff.
const MAX_PREVIEW_BYTES: u64 = 1024 * 1024;

pub struct PermissionGate {
    /// Shared only with a blocking job that the session awaits, so it is never contended.
    state: Arc<Mutex<ApprovalState>>,
}

/// The approver, and the inputs of [`PathPolicy`] that are constant in a session.
struct ApprovalState {
    approver: AutoApprover,
    profile: Arc<Profile>,
    workspace: Workspace,
    directories: Vec<PathBuf>,
    args: Vec<String>,
    tool_home: Option<PathBuf>,
}

impl PermissionGate {
    pub fn new(
        profile: Arc<Profile>,
        command_builder: &CommandBuilder,
        additional_directories: &[PathBuf],
    ) -> Self {
        let cwd = &command_builder.cwd;
        let state = ApprovalState {
            approver: AutoApprover::for_workspace(profile.name.clone(), cwd.clone()),
            profile,
            workspace: Workspace::new(cwd.clone()),
            directories: [cwd].into_iter().chain(additional_directories).cloned().collect(),
            args: command_builder.args.clone(),
            tool_home: command_builder.directories.tool_home.clone(),
        };
        Self { state: Arc::new(Mutex::new(state)) }
    }

    /// Returns the `details` to show to the user, or `None` if the request is approved in advance.
    /// `trust_dependencies` are the files that the workspace's settings may execute.
    pub async fn check_request(
        &self,
        policy: ApprovalPolicy,
        call: ToolCallId,
        mut details: Box<PermissionDetails>,
        trust_dependencies: Vec<PathBuf>,
        paths: &mut PathResolver,
    ) -> Option<Box<PermissionDetails>> {
        let has_paths = details.path.is_some() || !details.edits.is_empty();
        let may_check_paths =
            policy == ApprovalPolicy::Edits || details.approval_category.is_some();
        let state = self.state.clone();
        let check = move || {
            let is_approved =
                lock_mutex(&state).is_approved(policy, call, &mut details, &trust_dependencies);
            (!is_approved).then_some(details)
        };
        let mut details =
            if has_paths && may_check_paths { run_blocking(check).await } else { check() }?;

        if let Some(path) = &mut details.path {
            if let Some(title) = &mut details.title {
                paths.shorten_title(title, path);
            }
            paths.make_absolute(path);
        }
        if details.edits.is_empty() {
            return Some(details);
        }
        for edit in &mut details.edits {
            paths.make_absolute(&mut edit.path);
        }
        run_blocking(move || {
            details.edits.iter_mut().for_each(complete_preview);
            Some(details)
        })
        .await
    }

    /// If `answer` approves a whole category, saves that, and reduces it to a single approval for
    /// the engine. Returns a warning if the approval cannot be saved.
    pub fn save_always_answer(&self, answer: &mut UserAnswer) -> Option<Notice> {
        lock_mutex(&self.state).approver.save_always_answer(answer)
    }
}

impl ApprovalState {
    fn is_approved(
        &mut self,
        policy: ApprovalPolicy,
        call: ToolCallId,
        details: &mut PermissionDetails,
        trust_dependencies: &[PathBuf],
    ) -> bool {
        self.workspace.detect_repository();
        let path_policy = PathPolicy {
            profile: &self.profile,
            workspace: &self.workspace,
            directories: self.directories.iter().map(PathBuf::as_path).collect(),
            args: &self.args,
            tool_home: self.tool_home.as_deref(),
            dependencies: trust_dependencies.iter().collect(),
        };
        self.approver
            .try_approve(policy, call, details, |path| path_policy.is_auto_approvable(path))
    }
}

/// Adds the text that a whole-file write would replace, and masks the secrets that `edit` does not
/// change.
fn complete_preview(edit: &mut FileEdit) {
    if edit.old.is_none()
        && edit.new.is_some()
        && let Ok(metadata) = edit.path.metadata()
    {
        if metadata.is_file() && metadata.len() <= MAX_PREVIEW_BYTES {
            edit.old = std::fs::read_to_string(&edit.path).ok();
        }
        if edit.old.is_none() {
            edit.old = Some("[The file exists. Its text is not shown.]\n".into());
            return;
        }
    }
    if let Some(old) = &edit.old
        && may_contain_secrets(&edit.path, [old.as_str()].into_iter())
    {
        let (removed, added) = preview_secret_change(old, edit.new.as_deref().unwrap_or_default());
        edit.old = Some(removed);
        edit.new = edit.new.is_some().then_some(added);
    }
}
