//! What a client gives to a session: its capabilities, and the user's prompts.

use std::path::PathBuf;
use std::sync::Arc;

use futures::future::{BoxFuture, join_all};

use super::prompt_builder::{LinkedFile, PromptBlock};
use crate::engine::is_keys_message;

/// Returns the editor's text of a file, including unsaved changes. `None` if the editor gives none.
pub type BufferReader = Arc<dyn Fn(PathBuf) -> BoxFuture<'static, Option<String>> + Send + Sync>;

/// The capabilities of the attached client. A detached session has the default, which is none.
#[derive(Clone, Default)]
pub struct ClientSupport {
    /// The client handles elicitation requests.
    pub has_elicitation: bool,
    /// The client can run a shell command in its own terminal.
    pub has_terminal: bool,
    /// The client has its own interface to keep or reject edits.
    pub has_edit_review: bool,
    pub buffer_reader: Option<BufferReader>,
}

/// A message from the user, with its attachments.
pub struct UserPrompt {
    pub blocks: Vec<PromptBlock>,
    /// The prompt as the client sent it. The session only saves it, for history replay.
    pub content: serde_json::Value,
}

impl UserPrompt {
    /// Whether a block is a `keys:` message.
    pub(super) fn has_keys(&self) -> bool {
        self.blocks
            .iter()
            .any(|block| matches!(block, PromptBlock::Text(text) if is_keys_message(text)))
    }
}

/// Adds the editor's text to each of the `blocks` that links to a whole file.
pub(super) async fn read_linked_buffers(blocks: &mut [PromptBlock], read_buffer: &BufferReader) {
    let reads = blocks.iter_mut().filter_map(|block| match block {
        PromptBlock::File(LinkedFile { path, line_range: None, buffer_text, .. })
            if path.is_file() =>
        {
            let text = read_buffer(path.clone());
            Some(async move { *buffer_text = text.await })
        }
        _ => None,
    });
    join_all(Vec::from_iter(reads)).await;
}
