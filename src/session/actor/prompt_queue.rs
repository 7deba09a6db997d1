//! Serializes a session's prompts: one has the turn, and the others wait in order.

use std::collections::VecDeque;
use std::future::pending;

use tokio::sync::{OwnedSemaphorePermit, oneshot, watch};

use crate::session::client::UserPrompt;
use crate::session::event::TurnGuard;
use crate::session::state::SessionState;

/// A prompt that has the turn.
pub struct ActivePrompt {
    pub prompt: UserPrompt,
    /// It was submitted before the user had seen the end of the previous turn.
    pub was_queued: bool,
}

struct QueuedPrompt {
    /// `None` after a cancel. The position is kept, so that prompts end in order.
    prompt: Option<UserPrompt>,
    slot: OwnedSemaphorePermit,
}

enum TurnOwner {
    None,
    /// The active prompt, which holds this queue slot.
    Prompt(OwnedSemaphorePermit),
    /// The client, until it drops the last [`TurnGuard`], which closes this channel.
    Client(oneshot::Sender<()>),
}

pub struct PromptQueue {
    owner: TurnOwner,
    queue: VecDeque<QueuedPrompt>,
    /// The session is closing, so each further prompt is cancelled.
    is_closed: bool,
    state: watch::Sender<SessionState>,
}

impl PromptQueue {
    pub fn new(state: watch::Sender<SessionState>) -> Self {
        Self { owner: TurnOwner::None, queue: VecDeque::new(), is_closed: false, state }
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Returns `prompt` if it gets the turn immediately. Otherwise it is queued.
    pub fn submit(
        &mut self,
        prompt: UserPrompt,
        slot: OwnedSemaphorePermit,
    ) -> Option<ActivePrompt> {
        let is_turn_free = match &self.owner {
            TurnOwner::None => true,
            TurnOwner::Prompt(_) => false,
            TurnOwner::Client(drop_signal) => drop_signal.is_closed(),
        };
        if is_turn_free && self.queue.is_empty() && !self.is_closed {
            self.set_owner(TurnOwner::Prompt(slot));
            return Some(ActivePrompt { prompt, was_queued: false });
        }
        self.queue.push_back(QueuedPrompt { prompt: (!self.is_closed).then_some(prompt), slot });
        self.publish_state();
        None
    }

    pub fn cancel_queued(&mut self) {
        for queued in &mut self.queue {
            queued.prompt = None;
        }
    }

    pub fn close(&mut self) {
        self.is_closed = true;
        self.cancel_queued();
    }

    /// Passes the turn from the active prompt to the client.
    pub fn finish_turn(&mut self) -> TurnGuard {
        let slot = match std::mem::replace(&mut self.owner, TurnOwner::None) {
            TurnOwner::Prompt(slot) => Some(slot),
            TurnOwner::None | TurnOwner::Client(_) => None,
        };
        self.create_guard(slot)
    }

    /// Whether the first queued prompt is cancelled, and all earlier ones have ended.
    pub fn has_cancelled_prompt(&self) -> bool {
        !matches!(self.owner, TurnOwner::Prompt(_))
            && self.queue.front().is_some_and(|queued| queued.prompt.is_none())
    }

    pub fn pop_cancelled(&mut self) -> Option<TurnGuard> {
        if !self.has_cancelled_prompt() {
            return None;
        }
        let cancelled = self.queue.pop_front()?;
        Some(self.create_guard(Some(cancelled.slot)))
    }

    /// Waits until the first queued prompt gets the turn. This is cancel safe.
    pub async fn wait_for_next(&mut self) -> ActivePrompt {
        let has_next = self.queue.front().is_some_and(|queued| queued.prompt.is_some());
        match &mut self.owner {
            TurnOwner::Client(drop_signal) if has_next => drop_signal.closed().await,
            _ => pending().await,
        }
        let Some(QueuedPrompt { prompt: Some(prompt), slot }) = self.queue.pop_front() else {
            unreachable!("`has_next` was true");
        };
        self.set_owner(TurnOwner::Prompt(slot));
        ActivePrompt { prompt, was_queued: true }
    }

    fn create_guard(&mut self, slot: Option<OwnedSemaphorePermit>) -> TurnGuard {
        let (sender, receiver) = oneshot::channel();
        self.set_owner(TurnOwner::Client(sender));
        TurnGuard { _queue_slot: slot, _drop_signal: receiver }
    }

    fn set_owner(&mut self, owner: TurnOwner) {
        self.owner = owner;
        self.publish_state();
    }

    fn publish_state(&self) {
        self.state.send_modify(|state| {
            state.is_in_turn = matches!(self.owner, TurnOwner::Prompt(_));
            state.queued_prompt_count = self.queue.len();
        });
    }
}
