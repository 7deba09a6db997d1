//! Accumulates the output of a tool call, and throttles the updates that show it.

use std::time::Duration;

use tokio::time::Instant;

use crate::engine::wrap_in_code_fence;

/// Long output is truncated to a head of this size, and a tail of one to two times this size.
const RETAINED_BYTES: usize = 512 * 1024;
const MIN_UPDATE_INTERVAL: Duration = Duration::from_millis(50);

/// An update replaces a tool call's content, so each one repeats all of the output.
#[derive(Default)]
pub struct ToolOutputBuffer {
    head: String,
    skipped_byte_count: usize,
    tail: String,
    /// When the next update is due. `None` if nothing has been appended since the last one.
    pub update_deadline: Option<Instant>,
}

impl ToolOutputBuffer {
    pub fn append_text(&mut self, text: &str) {
        let head_capacity =
            if self.tail.is_empty() { RETAINED_BYTES.saturating_sub(self.head.len()) } else { 0 };
        let (head, tail) = text.split_at(text.floor_char_boundary(head_capacity));
        self.head.push_str(head);
        self.tail.push_str(tail);
        if self.tail.len() > 2 * RETAINED_BYTES {
            let tail_start = self.tail.floor_char_boundary(self.tail.len() - RETAINED_BYTES);
            self.skipped_byte_count += tail_start;
            self.tail.drain(..tail_start);
        }
        // The interval grows by 1 ms for each KiB that an update repeats.
        let size_delay = Duration::from_millis((self.head.len() + self.tail.len()) as u64 / 1024);
        self.update_deadline
            .get_or_insert_with(|| Instant::now() + MIN_UPDATE_INTERVAL + size_delay);
    }

    pub fn to_markdown(&self) -> String {
        let truncation_marker = if self.skipped_byte_count > 0 {
            format!("\n[{} bytes are not shown]\n", self.skipped_byte_count)
        } else {
            String::new()
        };
        wrap_in_code_fence(&[self.head.as_str(), &truncation_marker, &self.tail].concat())
    }
}
