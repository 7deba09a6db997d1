//! Rebuilds the conversation from a saved session, to restore it in a restarted tool.
//!
//! The tool receives it either as a history file in its own format, or as a history preamble: plain
//! text that is prepended to the user's next message.

use crate::engine::wrap_in_code_fence;
use crate::profile::{HistoryConfig, Profile};
use crate::storage::{StoredEvent, StoredRecord};
use crate::types::TurnOutcome;

/// The preamble of a longer conversation has only its end.
const MAX_PREAMBLE_BYTES: usize = 64 * 1024;
const INTERRUPTION_MARKER: &str = "[The user interrupted this reply.]\n";

/// A user message and the concatenated replies to it.
#[derive(Default)]
struct Exchange {
    message: String,
    reply: String,
    is_interrupted: bool,
}

/// The effect on the conversation of the turn that is being read.
#[derive(Default)]
enum TurnEffect {
    /// The turn does not involve the model, as with a command that lists files.
    #[default]
    None,
    /// The turn is the last exchange. A cancel while `is_replying` has truncated the reply.
    Exchange { is_replying: bool },
    /// The turn is a command such as `/clear`. These exchanges are restored if it was never sent.
    Cleared(Vec<Exchange>),
}

#[derive(Default)]
pub struct Conversation {
    exchanges: Vec<Exchange>,
    turn_effect: TurnEffect,
    /// The reply number of the last chunk. One turn can have several replies.
    last_reply: u64,
    /// The last prompt answered an input request.
    is_answer: bool,
}

impl Conversation {
    pub fn from_records(
        profile: &Profile,
        records: impl Iterator<Item = StoredRecord<'static>>,
    ) -> Self {
        let mut conversation = Self::default();
        for record in records {
            match record {
                StoredRecord::Prompt { text: Some(text), .. } => {
                    conversation.begin_turn(profile, text)
                }
                StoredRecord::Prompt { text: None, .. } => conversation.is_answer = true,
                StoredRecord::Event(event) => conversation.apply_event(event),
                // If a turn is still open, its process was killed.
                StoredRecord::Opened => conversation.end_turn(&TurnOutcome::Cancelled),
                StoredRecord::Diff(_)
                | StoredRecord::ApprovalPolicy(_)
                | StoredRecord::Transient(_) => {}
            }
        }
        // A slash command without a reply is not part of the conversation.
        conversation.exchanges.retain(|Exchange { message, reply, .. }| {
            let is_for_model =
                || !message.trim().is_empty() && profile.find_command(message).is_none();
            !reply.is_empty() || is_for_model()
        });
        conversation
    }

    fn begin_turn(&mut self, profile: &Profile, message: String) {
        self.is_answer = false;
        self.turn_effect = match profile.find_command(&message) {
            Some(command) if command.clears_conversation => {
                TurnEffect::Cleared(std::mem::take(&mut self.exchanges))
            }
            Some(command) if command.plain => TurnEffect::None,
            _ => {
                self.exchanges.push(Exchange { message, ..Exchange::default() });
                TurnEffect::Exchange { is_replying: true }
            }
        };
    }

    fn apply_event(&mut self, event: StoredEvent) {
        match (event, &mut self.turn_effect) {
            (StoredEvent::PromptNotSent, _) if !self.is_answer => self.undo_turn(),
            (StoredEvent::Message { reply, text }, TurnEffect::Exchange { .. }) => {
                self.append_reply_chunk(reply, &text)
            }
            (
                StoredEvent::EditBlock { reply, text, is_complete },
                TurnEffect::Exchange { is_replying },
            ) => {
                *is_replying = !is_complete;
                self.append_reply_chunk(reply, &text);
            }
            (StoredEvent::ToolCall { .. }, TurnEffect::Exchange { is_replying }) => {
                *is_replying = false
            }
            (StoredEvent::TurnEnded { outcome }, _) => self.end_turn(&outcome),
            _ => {}
        }
    }

    fn undo_turn(&mut self) {
        match std::mem::take(&mut self.turn_effect) {
            TurnEffect::Exchange { .. } => _ = self.exchanges.pop(),
            TurnEffect::Cleared(exchanges) => self.exchanges = exchanges,
            TurnEffect::None => {}
        }
    }

    fn append_reply_chunk(&mut self, reply: u64, text: &str) {
        let Some(exchange) = self.exchanges.last_mut() else { return };
        if reply != self.last_reply && !exchange.reply.is_empty() {
            exchange.reply.push_str("\n\n");
        }
        exchange.reply.push_str(text);
        self.last_reply = reply;
    }

    fn end_turn(&mut self, outcome: &TurnOutcome) {
        let (TurnEffect::Exchange { is_replying }, Some(exchange)) =
            (&mut self.turn_effect, self.exchanges.last_mut())
        else {
            return;
        };
        if *is_replying && *outcome == TurnOutcome::Cancelled {
            exchange.is_interrupted = true;
        }
        *is_replying = false;
        // A message that the model rejected would fail again.
        if matches!(outcome, TurnOutcome::Failed(_) | TurnOutcome::AuthRequired(_))
            && exchange.reply.is_empty()
        {
            self.undo_turn();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.exchanges.is_empty()
    }

    /// The content of a history file in the tool's own `format`.
    pub fn to_history_file(&self, format: &HistoryConfig) -> String {
        // A reply line that matches the format's markup is escaped with a leading space.
        let is_markup = |line| format.special.as_ref().is_some_and(|regex| regex.0.is_match(line));
        let mut content = String::new();
        for Exchange { message, reply, is_interrupted } in &self.exchanges {
            for line in message.lines() {
                content.extend([&format.user, line, "\n"]);
            }
            content.push('\n');
            for line in reply.lines() {
                content.extend([if is_markup(line) { " " } else { "" }, line, "\n"]);
            }
            content.push('\n');
            if *is_interrupted {
                content
                    .extend([format.interrupted.as_deref().unwrap_or(INTERRUPTION_MARKER), "\n"]);
            }
        }
        content
    }

    /// The history preamble for the next message.
    pub fn to_history_preamble(&self) -> String {
        let format_exchange = |Exchange { message, reply, is_interrupted }: &Exchange| {
            let marker = if *is_interrupted { INTERRUPTION_MARKER } else { "" };
            format!("User:\n{message}\n\nAssistant:\n{reply}\n{marker}\n")
        };
        let text: String = self.exchanges.iter().map(format_exchange).collect();
        let start = text.floor_char_boundary(text.len().saturating_sub(MAX_PREAMBLE_BYTES));
        let extent = if start == 0 { "our" } else { "the end of our" };
        let quoted_text = wrap_in_code_fence(text[start..].trim_end());
        format!("This is {extent} conversation so far:\n\n{quoted_text}\nMy new message:\n\n")
    }
}
