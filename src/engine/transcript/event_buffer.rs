//! Buffers outgoing events. Adjacent chunks of one text are merged, so a read gives one update.

use crate::engine::event::EngineEvent;
use crate::types::{Severity, ToolCallId};

/// A longer message continues in another event, because the queues to the client count events.
const MAX_MESSAGE_CHUNK_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub struct EventBuffer {
    events: Vec<EngineEvent>,
    /// The approximate memory usage of `events`.
    byte_count: usize,
}

impl EventBuffer {
    pub fn push(&mut self, event: EngineEvent) {
        if !self.events.last_mut().is_some_and(|last| last.try_merge(&event)) {
            self.byte_count += size_of::<EngineEvent>();
            self.events.push(event);
        }
    }

    pub fn push_message(&mut self, reply_id: u64, chunk: &str) {
        self.byte_count += chunk.len();
        match self.events.last_mut() {
            // The hot path: it allocates nothing for a line.
            Some(EngineEvent::Message { reply, text })
                if *reply == reply_id && text.len() < MAX_MESSAGE_CHUNK_BYTES =>
            {
                text.push_str(chunk)
            }
            _ if chunk.is_empty() => {}
            _ => {
                self.byte_count += size_of::<EngineEvent>();
                self.events.push(EngineEvent::Message { reply: reply_id, text: chunk.to_owned() });
            }
        }
    }

    pub fn push_thought(&mut self, reply_id: u64, chunk: &str) {
        if !chunk.is_empty() {
            self.byte_count += chunk.len();
            self.push(EngineEvent::Thought { reply: reply_id, text: chunk.to_owned() });
        }
    }

    pub fn push_notice(&mut self, severity: Severity, text: String) {
        self.byte_count += text.len();
        self.push(EngineEvent::Notice { severity, text });
    }

    pub fn push_call_started(&mut self, id: ToolCallId, new_title: Option<String>) {
        self.push(EngineEvent::ToolCallStarted { call: id, title: new_title });
    }

    pub fn push_call_output(&mut self, id: ToolCallId, chunk: &str) {
        if !chunk.is_empty() {
            self.byte_count += chunk.len();
            self.push(EngineEvent::ToolCallOutput { call: id, text: chunk.to_owned() });
        }
    }

    /// A non-zero `exit_status` fails the call regardless of `is_success`.
    pub fn push_call_finished(
        &mut self,
        id: ToolCallId,
        is_success: bool,
        exit_status: Option<i32>,
    ) {
        let is_success = is_success && exit_status.unwrap_or(0) == 0;
        self.push(EngineEvent::ToolCallFinished { call: id, is_success, exit_code: exit_status });
    }

    pub fn byte_count(&self) -> usize {
        self.byte_count
    }

    pub fn take(&mut self) -> Vec<EngineEvent> {
        self.byte_count = 0;
        std::mem::take(&mut self.events)
    }

    pub fn retain_notices(&mut self) {
        for event in self.take() {
            if let EngineEvent::Notice { severity, text } = event {
                self.push_notice(severity, text);
            }
        }
    }
}
