//! The current state of a session, which is published on a `watch` channel.

use std::sync::Arc;

use super::event::UserRequest;
use crate::types::{ApprovalPolicy, ToolState};

#[derive(Clone, Default)]
pub struct SessionState {
    /// As last sent to the client, plus any selection that the user has made since.
    pub tool: ToolState,
    pub approval_policy: ApprovalPolicy,
    /// A prompt has left the queue, and its `TurnEnded` has not been published.
    pub is_in_turn: bool,
    pub queued_prompt_count: usize,
    /// The last request to the user, until it is answered or cancelled.
    pub pending_request: Option<Arc<UserRequest>>,
    /// The task handles no more commands. The tool's processes may still be exiting.
    pub is_stopped: bool,
}
