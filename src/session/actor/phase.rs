//! The steps through which the session takes a prompt. The engine has its own state machine for
//! [`SessionPhase::Running`].

use std::future::pending;

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::prompt_queue::ActivePrompt;
use super::turn_review::PendingReview;
use crate::session::client::{ClientSupport, UserPrompt, read_linked_buffers};
use crate::session::workspace_worker::WorkspaceWorker;
use crate::types::{Notice, Prompt, ToolCallId, TurnOutcome};

#[derive(Default)]
pub enum SessionPhase {
    #[default]
    Idle,
    /// The tool may not start until the user has trusted the workspace's settings.
    AwaitingTrust(ActivePrompt),
    /// The editor's buffers are being read, or the workspace snapshot is being taken.
    Preparing(BoxFuture<'static, Result<PreparedPrompt>>),
    /// The engine has the prompt.
    Running {
        /// The message is a command such as `/clear`.
        clears_conversation: bool,
    },
    /// The turn's remaining output is being published. A cancel can still change the outcome.
    Finishing(TurnOutcome),
    /// The turn waits for the user's decision on its edits, or for their submission to the editor.
    Reviewing(Box<PendingReview>),
}

pub struct PreparedPrompt {
    pub prompt: Prompt,
    pub notices: Vec<Notice>,
    /// The prompt as the client sent it.
    pub content: serde_json::Value,
}

impl SessionPhase {
    /// Returns the phase [`Self::Preparing`].
    pub fn prepare_prompt(
        ActivePrompt { prompt: UserPrompt { mut blocks, content }, was_queued }: ActivePrompt,
        worker: WorkspaceWorker,
        support: &ClientSupport,
        allows_client_terminal: bool,
    ) -> Self {
        let supports_elicitation = support.has_elicitation;
        let uses_client_terminal = support.has_terminal && allows_client_terminal;
        let buffer_reader = support.buffer_reader.clone();
        let preparation = async move {
            if let Some(buffer_reader) = &buffer_reader {
                read_linked_buffers(&mut blocks, buffer_reader).await;
            }
            let (prompt, notices) = worker.prepare_turn(blocks).await?;
            let prompt =
                Prompt { supports_elicitation, uses_client_terminal, was_queued, ..prompt };
            Ok(PreparedPrompt { prompt, notices, content })
        };
        Self::Preparing(preparation.boxed())
    }

    /// Completes only in the phase [`Self::Preparing`], which the caller must then leave.
    pub async fn wait_until_prepared(&mut self) -> Result<PreparedPrompt> {
        match self {
            Self::Preparing(preparation) => preparation.await,
            _ => pending().await,
        }
    }

    /// Leaves the phase [`Self::AwaitingTrust`].
    pub fn take_untrusted_prompt(&mut self) -> Option<ActivePrompt> {
        match std::mem::take(self) {
            Self::AwaitingTrust(prompt) => return Some(prompt),
            phase => *self = phase,
        }
        None
    }

    /// Leaves the phase [`Self::Finishing`].
    pub fn take_outcome(&mut self) -> Option<TurnOutcome> {
        match std::mem::take(self) {
            Self::Finishing(outcome) => return Some(outcome),
            phase => *self = phase,
        }
        None
    }

    /// Leaves the phase [`Self::Reviewing`], if `call` is `None` or is the review's id.
    pub fn take_review(&mut self, call: Option<ToolCallId>) -> Option<Box<PendingReview>> {
        match std::mem::take(self) {
            Self::Reviewing(review) if call.is_none_or(|call| call == review.call) => {
                return Some(review);
            }
            phase => *self = phase,
        }
        None
    }
}
