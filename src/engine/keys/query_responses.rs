//! Buffers the emulator's responses to terminal queries, such as for the cursor position.
//!
//! Printed text can contain a query by accident, so a response is written only to a program that
//! accepts input in raw mode.

use crate::emulator::EmulatorEvent;
use crate::engine::detect::input_readiness::InputReadiness;
use crate::engine::detect::prompt_history::PromptHistory;
use crate::engine::timeouts::QUERY_RESPONSE_DISCARD_TIMEOUT;

/// No program waits for more response bytes than this at once.
const MAX_BUFFERED_BYTES: usize = 1024;

#[derive(Default)]
pub struct QueryResponseBuffer {
    responses: String,
    /// The length of `responses` when a line editor last enabled bracketed paste.
    length_at_editor_start: usize,
}

pub enum QueryResponsePoll {
    Empty,
    /// A program may still read the responses.
    Pending,
    /// These responses must be written now.
    Ready(String),
}

impl QueryResponseBuffer {
    pub fn is_empty(&self) -> bool {
        self.responses.is_empty()
    }

    pub fn handle_event(&mut self, event: &EmulatorEvent) {
        match event {
            EmulatorEvent::QueryResponse(response) if self.responses.len() < MAX_BUFFERED_BYTES => {
                self.responses.push_str(response)
            }
            EmulatorEvent::BracketedPaste { is_enabled: true, .. } => {
                self.length_at_editor_start = self.responses.len()
            }
            _ => {}
        }
    }

    /// Discards the responses that no program is waiting for, and takes the others once a program
    /// can read them.
    pub fn poll(
        &mut self,
        readiness: InputReadiness,
        history: &PromptHistory,
    ) -> QueryResponsePoll {
        // Queries from before the prompt were part of the output. The line editor did not send
        // them, and would treat the responses as typed text.
        if history.announces_prompts
            && !history.sends_queries_at_prompt
            && readiness.matches_last_prompt
        {
            self.responses.drain(..std::mem::take(&mut self.length_at_editor_start));
        }
        if self.responses.is_empty() {
            QueryResponsePoll::Empty
        } else if readiness.is_raw_mode && !readiness.is_busy() {
            QueryResponsePoll::Ready(std::mem::take(self).responses)
        } else if !readiness.is_raw_mode && readiness.idle_time >= QUERY_RESPONSE_DISCARD_TIMEOUT {
            *self = Self::default();
            QueryResponsePoll::Empty
        } else {
            QueryResponsePoll::Pending
        }
    }
}
