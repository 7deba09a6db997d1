//! Approves the permission requests that the user has allowed in advance, in one of two ways:
//!
//! - By the approval policy, which is the value of `--approvals`: `edits` or `all`.
//! - By an "always" answer for an approval category. That is a low-risk kind of request that the
//!   profile names, such as "add files to the chat". The answer is saved, per workspace.

use std::path::{Path, PathBuf};

use crate::storage::{Approval, ApprovalStore};
use crate::types::{
    ApprovalPolicy, Notice, PermissionDetails, ToolCallId, ToolKind, UserAnswer, UserResponse,
};

pub struct AutoApprover {
    profile_name: String,
    cwd: PathBuf,
    approval_store: ApprovalStore,
    /// The approvals that could not be saved, which last for this session.
    unsaved_approvals: Vec<Approval>,
    /// The pending request, and the approval that an "always" answer would save, if the request has
    /// an approval category.
    pending_approval: Option<(ToolCallId, Approval)>,
}

impl AutoApprover {
    pub fn for_workspace(profile_name: String, cwd: PathBuf) -> Self {
        Self {
            profile_name,
            cwd,
            approval_store: ApprovalStore::for_current_user(),
            unsaved_approvals: Vec::new(),
            pending_approval: None,
        }
    }

    /// Returns whether the user has allowed this request in advance.
    ///
    /// If one of its paths fails `is_auto_approvable`, this clears `details.approval_category`, so
    /// that the user is not offered an "always" answer.
    pub fn try_approve(
        &mut self,
        policy: ApprovalPolicy,
        call_id: ToolCallId,
        details: &mut PermissionDetails,
        is_auto_approvable: impl Fn(&Path) -> bool,
    ) -> bool {
        if policy == ApprovalPolicy::All {
            return true;
        }
        if details.needs_user {
            return false;
        }
        let is_file_access = matches!(details.kind, ToolKind::Read | ToolKind::Edit);
        let is_covered_by_policy = policy == ApprovalPolicy::Edits && is_file_access;
        if !is_covered_by_policy && details.approval_category.is_none() {
            return false;
        }
        let is_path_safe = match &details.path {
            Some(path) => is_auto_approvable(path),
            None => !is_file_access,
        };
        if !is_path_safe || !details.edits.iter().all(|edit| is_auto_approvable(&edit.path)) {
            details.approval_category = None;
            self.pending_approval = None;
            return false;
        }
        if is_covered_by_policy {
            return true;
        }
        let Some(category) = &details.approval_category else { return false };
        let approval = Approval::for_category(&self.profile_name, &self.cwd, category);
        if self.approval_store.contains(&approval) || self.unsaved_approvals.contains(&approval) {
            return true;
        }
        self.pending_approval = Some((call_id, approval));
        false
    }

    /// If `answer` is "always" for an approval category, saves the approval, and changes `answer`
    /// to a single "allow" for the engine. Returns a warning if saving fails.
    pub fn save_always_answer(&mut self, answer: &mut UserAnswer) -> Option<Notice> {
        let is_always = answer.choice == UserResponse::AllowAlways;
        let (_, approval) =
            self.pending_approval.take_if(|(call_id, _)| is_always && *call_id == answer.call)?;
        answer.choice = UserResponse::Allow;
        let error = self.approval_store.add(&approval).err()?;
        self.unsaved_approvals.push(approval);
        let text = format!("Your choice could not be saved, and lasts for this session: {error:#}");
        Some(Notice::warning(text))
    }
}
