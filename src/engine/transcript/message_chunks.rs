//! Deduplicates the messages and thoughts of a JSON tool. Many tools stream a text in chunks, and
//! then send it again when it is complete.

#[derive(Clone, Copy, PartialEq)]
pub enum TextKind {
    Message,
    Thought,
}

/// The part of a complete text that has not been streamed.
pub enum UnsentText<'a> {
    Nothing,
    Suffix(&'a str),
    All,
}

#[derive(Default)]
pub struct StreamedChunks {
    /// The kind and the tool's id of the text that is being streamed.
    current_stream: Option<(TextKind, String)>,
    /// The streamed text of each kind that no complete text has repeated yet.
    message_text: String,
    thought_text: String,
}

impl StreamedChunks {
    fn text_mut(&mut self, kind: TextKind) -> &mut String {
        match kind {
            TextKind::Message => &mut self.message_text,
            TextKind::Thought => &mut self.thought_text,
        }
    }

    /// Returns whether `chunk` begins a new message or thought.
    pub fn append_chunk(&mut self, kind: TextKind, stream_id: String, chunk: &str) -> bool {
        self.text_mut(kind).push_str(chunk);
        let stream = Some((kind, stream_id));
        let is_new_stream = self.current_stream != stream;
        self.current_stream = stream;
        is_new_stream
    }

    /// Ends the current stream, and compares `complete_text` with what has been streamed.
    pub fn end_stream<'a>(&mut self, kind: TextKind, complete_text: &'a str) -> UnsentText<'a> {
        self.current_stream = None;
        let streamed = std::mem::take(self.text_mut(kind));
        // A tool may trim the complete text, or have streamed a failed attempt before it.
        if let Some((_, later_text)) = streamed.split_once(complete_text.trim()) {
            *self.text_mut(kind) = later_text.trim_start().to_owned();
            UnsentText::Nothing
        } else if let Some(suffix) = complete_text.strip_prefix(&streamed)
            && !streamed.is_empty()
        {
            UnsentText::Suffix(suffix)
        } else {
            UnsentText::All
        }
    }
}
