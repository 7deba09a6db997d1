//! An edit that the model has written in its reply, and that the tool has yet to apply. Its tool
//! call is pending until the tool reports the edit or the turn ends.

use std::path::{Path, PathBuf};

use crate::engine::event::EngineEvent;
use crate::engine::transcript::event_buffer::EventBuffer;
use crate::types::{EditContent, EditPreview, ReportedEdit, ToolCallId};

pub struct ProposedEdit {
    pub(super) id: ToolCallId,
    pub(super) is_started: bool,
    /// The path as the model has written it. `None` if the model has named no file.
    path: Option<PathBuf>,
    /// The source text of all its blocks.
    block_text: String,
    /// The text of the file, if the only block creates it.
    new_file_text: Option<String>,
    /// What the blocks write. `None` if the profile cannot parse one of them.
    content: Option<EditContent>,
}

impl ProposedEdit {
    pub(super) fn new(id: ToolCallId, path: Option<PathBuf>) -> Self {
        Self {
            id,
            is_started: false,
            path,
            block_text: String::new(),
            new_file_text: None,
            content: None,
        }
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub fn add_block(
        &mut self,
        block: &str,
        new_file_text: Option<&str>,
        content: Option<EditContent>,
    ) {
        let is_first_block = self.block_text.is_empty();
        self.new_file_text = if is_first_block { new_file_text.map(str::to_owned) } else { None };
        self.content = match (self.content.take(), content) {
            (Some(EditContent::Replace(earlier)), Some(EditContent::Replace(later))) => {
                Some(EditContent::Replace([earlier, later].concat()))
            }
            (_, Some(EditContent::Replace(_))) if !is_first_block => None,
            (_, content) => content,
        };
        self.block_text.push_str(block);
    }

    pub(super) fn create_preview(&self) -> EditPreview {
        match &self.new_file_text {
            Some(text) => EditPreview::NewFile(text.clone()),
            None => EditPreview::Blocks(self.block_text.clone()),
        }
    }

    /// Finishes the call, because the tool has applied the edit to `path`. `title` replaces the
    /// call's title if the model had written another path.
    pub(super) fn complete(self, title: String, path: PathBuf, events: &mut EventBuffer) {
        if !self.is_started {
            events.push_call_started(self.id, (self.path() != Some(&path)).then_some(title));
        }
        let reported = box_reported_edit(self.content);
        events.push(EngineEvent::FileEdited { call: self.id, path, reported });
        events.push_call_finished(self.id, true, None);
    }

    /// Finishes the call as failed, with the blocks as its output.
    pub(super) fn fail(self, events: &mut EventBuffer) {
        events.push_call_output(self.id, &self.block_text);
        events.push_call_finished(self.id, false, None);
    }

    /// Leaves it to the session to find out from the file whether the edit was applied.
    pub(super) fn mark_unverified(self, events: &mut EventBuffer) {
        let Some(path) = self.path else { return self.fail(events) };
        let reported = box_reported_edit(self.content);
        events.push(EngineEvent::UnverifiedEdit {
            call: self.id,
            path,
            text: self.block_text,
            reported,
        });
    }
}

fn box_reported_edit(content: Option<EditContent>) -> Option<Box<ReportedEdit>> {
    content.map(|content| Box::new(ReportedEdit { content, moved_to: None }))
}
