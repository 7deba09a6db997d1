//! Converts transcript updates to stored events and back, and reads the transcript of a saved
//! session for replay to a client.

use std::borrow::Cow;
use std::collections::BTreeSet;

use anyhow::Result;

use super::event::TranscriptUpdate;
use super::runtime::run_blocking;
use crate::storage::{
    ChunkReader, RecordReader, SessionKey, SessionStore, StoredEvent, StoredRecord,
};
use crate::types::{Notice, Severity, ToolCallId};

const MAX_BATCH_ITEM_COUNT: usize = 64;

pub enum HistoryItem {
    /// `record_index` is unique in the session. `content` is the prompt as the client sent it.
    Prompt {
        record_index: usize,
        content: serde_json::Value,
    },
    Update(TranscriptUpdate),
    /// The end of one run of the session. Tool call ids and reply numbers restart after it.
    RunEnded,
}

/// Reads a saved session in batches on a blocking thread, so that memory use is bounded.
pub struct HistoryReader {
    /// `None` at the end of the file.
    decoder: Option<HistoryDecoder>,
    batch: std::vec::IntoIter<HistoryItem>,
}

impl HistoryReader {
    /// `None` if `store` has no session `id`.
    pub async fn open(store: SessionStore, id: SessionKey) -> Result<Option<Self>> {
        let Some((_, records)) = run_blocking(move || store.read_session(id)).await? else {
            return Ok(None);
        };
        let decoder = HistoryDecoder {
            records: records.enumerate(),
            chunks: ChunkReader::default(),
            open_calls: BTreeSet::new(),
        };
        Ok(Some(Self { decoder: Some(decoder), batch: Vec::new().into_iter() }))
    }

    pub async fn read_item(&mut self) -> Option<HistoryItem> {
        if self.batch.len() == 0 {
            let decoder = self.decoder.take()?;
            let (batch, decoder) = run_blocking(move || decoder.read_batch()).await;
            (self.batch, self.decoder) = (batch.into_iter(), decoder);
        }
        self.batch.next()
    }
}

struct HistoryDecoder {
    records: std::iter::Enumerate<RecordReader>,
    chunks: ChunkReader,
    open_calls: BTreeSet<ToolCallId>,
}

impl HistoryDecoder {
    /// Returns at least one item, and the decoder unless the file has ended.
    fn read_batch(mut self) -> (Vec<HistoryItem>, Option<Self>) {
        let mut batch = Vec::new();
        while batch.len() < MAX_BATCH_ITEM_COUNT {
            let Some((record_index, record)) = self.records.next() else {
                self.end_run(&mut batch);
                return (batch, None);
            };
            match record {
                StoredRecord::Opened => self.end_run(&mut batch),
                StoredRecord::Prompt { content, .. } => {
                    batch.push(HistoryItem::Prompt { record_index, content })
                }
                StoredRecord::Event(event) => batch.extend(self.decode_event(event)),
                // A diff expands to two whole files, so it ends the batch.
                StoredRecord::Diff(diff) => {
                    let event = self.chunks.decode_diff(diff);
                    batch.extend(self.decode_event(event));
                    break;
                }
                StoredRecord::ApprovalPolicy(_) | StoredRecord::Transient(_) => {}
            }
        }
        (batch, Some(self))
    }

    /// Skips a duplicate start of a tool call, and the end of one that is not open.
    fn decode_event(&mut self, event: StoredEvent) -> Option<HistoryItem> {
        match from_stored_event(event)? {
            TranscriptUpdate::ToolCall { call, .. } if !self.open_calls.insert(call) => None,
            TranscriptUpdate::ToolCallFinished { call, .. } if !self.open_calls.remove(&call) => {
                None
            }
            update => Some(HistoryItem::Update(update)),
        }
    }

    /// A tool call that was open when its process ended has failed.
    fn end_run(&mut self, batch: &mut Vec<HistoryItem>) {
        for call in std::mem::take(&mut self.open_calls) {
            batch.push(HistoryItem::Update(TranscriptUpdate::finish_call(call, false)));
        }
        batch.push(HistoryItem::RunEnded);
    }
}

/// `None` for the title, which is saved in the header.
pub(super) fn to_stored_event(update: &TranscriptUpdate) -> Option<StoredEvent<'_>> {
    Some(match *update {
        TranscriptUpdate::Message { reply, ref text } => {
            StoredEvent::Message { reply, text: text.into() }
        }
        TranscriptUpdate::Thought { reply, ref text } => {
            StoredEvent::Thought { reply, text: text.into() }
        }
        TranscriptUpdate::Notice(Notice { severity, ref text }) => {
            StoredEvent::Notice { severity, text: text.into() }
        }
        TranscriptUpdate::Announcement(ref text) => {
            StoredEvent::Notice { severity: Severity::Warning, text: text.into() }
        }
        TranscriptUpdate::ToolCall { call, ref title, kind, ref path } => StoredEvent::ToolCall {
            call,
            title: title.into(),
            kind,
            path: path.as_ref().map(Cow::from),
        },
        TranscriptUpdate::ToolCallStarted { call, ref title } => {
            StoredEvent::ToolCallStarted { call, title: title.as_ref().map(Cow::from) }
        }
        TranscriptUpdate::ToolCallOutput { call, ref text } => {
            StoredEvent::ToolCallOutput { call, text: text.into() }
        }
        TranscriptUpdate::ToolCallOutputReset { call } => StoredEvent::ToolCallOutputReset { call },
        TranscriptUpdate::FileEdited { call, ref path, ref change } => {
            StoredEvent::FileEdited { call, path: path.into(), change: Some(Cow::Borrowed(change)) }
        }
        TranscriptUpdate::ToolCallFinished { call, is_success, exit_code } => {
            StoredEvent::ToolCallFinished { call, is_success, exit_code }
        }
        TranscriptUpdate::Plan { ref entries } => StoredEvent::Plan { entries: entries.into() },
        TranscriptUpdate::TitleChanged { .. } => return None,
    })
}

/// `None` for an event that is saved only to restore the tool.
fn from_stored_event(event: StoredEvent) -> Option<TranscriptUpdate> {
    Some(match event {
        StoredEvent::Message { reply, text } => {
            TranscriptUpdate::Message { reply, text: text.into() }
        }
        StoredEvent::Thought { reply, text } => {
            TranscriptUpdate::Thought { reply, text: text.into() }
        }
        StoredEvent::Notice { severity, text } => {
            TranscriptUpdate::Notice(Notice { severity, text: text.into() })
        }
        StoredEvent::ToolCall { call, title, kind, path } => TranscriptUpdate::ToolCall {
            call,
            title: title.into(),
            kind,
            path: path.map(Cow::into_owned),
        },
        StoredEvent::ToolCallStarted { call, title } => {
            TranscriptUpdate::ToolCallStarted { call, title: title.map(Cow::into_owned) }
        }
        StoredEvent::ToolCallOutput { call, text } => {
            TranscriptUpdate::ToolCallOutput { call, text: text.into() }
        }
        StoredEvent::ToolCallOutputReset { call } => TranscriptUpdate::ToolCallOutputReset { call },
        StoredEvent::FileEdited { call, path, change } => {
            TranscriptUpdate::FileEdited { call, path: path.into(), change: change?.into_owned() }
        }
        StoredEvent::ToolCallFinished { call, is_success, exit_code } => {
            TranscriptUpdate::ToolCallFinished { call, is_success, exit_code }
        }
        StoredEvent::Plan { entries } => TranscriptUpdate::Plan { entries: entries.into() },
        StoredEvent::TitleChanged { title } => {
            TranscriptUpdate::TitleChanged { title: title.into() }
        }
        StoredEvent::EditBlock { .. }
        | StoredEvent::StateChanged(_)
        | StoredEvent::PromptNotSent
        | StoredEvent::TurnEnded { .. } => return None,
    })
}
