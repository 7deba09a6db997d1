//! The user's allow-always and reject-always decisions, which last for the session.
//!
//! The text of a question often does not identify its subject: `Continue?` means something else
//! after each command. The key of such a question therefore includes its context: the user's
//! message, and the output or the questions that preceded it.

use crate::engine::detect::confirmation::Confirmation;
use crate::engine::detect::input_request::{InputKind, InputRequest};
use crate::engine::detect::tool_call::ToolCall;
use crate::types::FileEdit;

#[derive(Default)]
pub struct PermissionCache {
    entries: Vec<PermissionCacheEntry>,
}

struct PermissionCacheEntry {
    key: PermissionKey,
    is_allowed: bool,
}

impl PermissionCache {
    pub fn insert(&mut self, key: PermissionKey, is_allowed: bool) {
        self.entries.push(PermissionCacheEntry { key, is_allowed });
    }

    /// Returns whether the user has allowed or rejected `key` for the session, if they have done
    /// either.
    pub fn get(&self, key: &PermissionKey) -> Option<bool> {
        self.entries.iter().find(|entry| entry.key == *key).map(|entry| entry.is_allowed)
    }
}

/// A cached decision answers a later question only if their keys are equal.
#[derive(PartialEq)]
pub enum PermissionKey {
    Detected {
        confirmation: Confirmation,
        /// `None` if the confirmation includes its subject.
        context: Option<PermissionContext>,
    },
    /// Everything that the user sees of a JSON request.
    Reported {
        rule_index: usize,
        call: ToolCall,
        text: String,
        edits: Vec<FileEdit>,
        directory: Option<String>,
        needs_user: bool,
        /// What preceded a request that names no tool call. It is empty for other requests.
        context: String,
    },
}

impl PermissionKey {
    /// `None` if the key needs the preceding output, and that was too long to retain.
    pub fn from_confirmation(
        confirmation: &Confirmation,
        context: &PermissionContext,
    ) -> Option<Self> {
        let needs_context = !confirmation.has_subject;
        if needs_context && context.output.is_none() {
            return None;
        }
        let context = needs_context.then(|| context.clone());
        Some(Self::Detected { confirmation: confirmation.clone(), context })
    }
}

/// What has preceded a question on the terminal in the current turn.
#[derive(Clone, PartialEq)]
pub struct PermissionContext {
    /// The user's messages and answers.
    user_input: String,
    /// The last output that was not blank. `None` if it was too long to retain.
    output: Option<String>,
    /// The last two distinct questions, the latest first.
    questions: [String; 2],
}

impl Default for PermissionContext {
    fn default() -> Self {
        Self {
            user_input: String::new(),
            output: Some(String::new()),
            questions: Default::default(),
        }
    }
}

impl PermissionContext {
    pub fn record_user_input(&mut self, text: &str) {
        self.user_input.extend([text, "\n"]);
    }

    pub fn record_input_request(&mut self, request: &InputRequest) {
        if let InputKind::Message { .. } = request.kind {
            // Output before a prompt is unrelated to later questions.
            self.output = Some(String::new());
        } else if request.preceding_output.as_ref().is_none_or(|output| !output.trim().is_empty()) {
            self.output = request.preceding_output.as_ref().map(|output| output.trim().to_owned());
        }
        if let InputKind::Permission(confirmation) = &request.kind
            && confirmation.text != self.questions[0]
        {
            self.questions = [confirmation.text.clone(), std::mem::take(&mut self.questions[0])];
        }
    }
}
