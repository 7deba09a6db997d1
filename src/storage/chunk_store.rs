//! Deduplicates the texts of saved diffs with content-defined chunking. An edit changes only the
//! chunks that it touches, so ten edits to a large file cost about one copy of it, not twenty.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::path::Path;

use fastcdc::v2020::FastCDC;

use super::stored_record::{StoredDiff, StoredEvent};
use crate::types::{FileChange, ToolCallId};

const MIN_CHUNK_BYTES: usize = 512;
const AVERAGE_CHUNK_BYTES: usize = 2048;
const MAX_CHUNK_BYTES: usize = 8192;

/// The chunks that a session's file already has, for writing.
#[derive(Default)]
pub struct ChunkIndex {
    hasher: RandomState,
    ids_by_hash: HashMap<u64, u64>,
    next_id: u64,
}

impl ChunkIndex {
    /// Indexes the chunks of a `diff` that an earlier process has written.
    pub fn add_chunks(&mut self, diff: &StoredDiff) {
        for (chunk, id) in diff.new_chunks.iter().zip(diff.first_chunk_id..) {
            self.ids_by_hash.insert(self.hasher.hash_one(chunk), id);
        }
        self.next_id = self.next_id.max(diff.first_chunk_id + diff.new_chunks.len() as u64);
    }

    /// The result must be written, because later diffs refer to its chunks.
    pub fn encode_diff(
        &mut self,
        call: ToolCallId,
        path: &Path,
        old: Option<&str>,
        new: Option<&str>,
    ) -> StoredDiff {
        let (first_chunk_id, mut new_chunks) = (self.next_id, Vec::new());
        let old = old.map(|text| self.split_text(text, &mut new_chunks));
        let new = new.map(|text| self.split_text(text, &mut new_chunks));
        StoredDiff { call, path: path.to_owned(), first_chunk_id, new_chunks, old, new }
    }

    /// Returns the ids of the chunks of `text`, and appends the unknown chunks to `new_chunks`.
    fn split_text(&mut self, text: &str, new_chunks: &mut Vec<String>) -> Vec<Range<u64>> {
        let mut id_ranges: Vec<Range<u64>> = Vec::new();
        let spans =
            FastCDC::new(text.as_bytes(), MIN_CHUNK_BYTES, AVERAGE_CHUNK_BYTES, MAX_CHUNK_BYTES);
        for span in spans {
            let start = text.ceil_char_boundary(span.offset);
            let chunk = &text[start..text.ceil_char_boundary(span.offset + span.length)];
            let id = *self.ids_by_hash.entry(self.hasher.hash_one(chunk)).or_insert(self.next_id);
            if id == self.next_id {
                new_chunks.push(chunk.to_owned());
                self.next_id += 1;
            }
            match id_ranges.last_mut() {
                Some(range) if range.end == id => range.end += 1,
                _ => id_ranges.push(id..id + 1),
            }
        }
        id_ranges
    }
}

/// The chunks of the diffs that have been read so far.
#[derive(Default)]
pub struct ChunkReader {
    chunks_by_id: HashMap<u64, String>,
}

impl ChunkReader {
    /// Returns the [`StoredEvent::FileEdited`] that `diff` encodes.
    pub fn decode_diff(&mut self, diff: StoredDiff) -> StoredEvent<'static> {
        let StoredDiff { call, path, first_chunk_id, new_chunks, old, new } = diff;
        self.chunks_by_id.extend((first_chunk_id..).zip(new_chunks));
        let join_chunks = |id_ranges: Vec<Range<u64>>| -> Option<String> {
            let ids = id_ranges.into_iter().flatten();
            ids.map(|id| Some(self.chunks_by_id.get(&id)?.as_str())).collect()
        };
        let change = match (old.map(join_chunks), new.map(join_chunks)) {
            (Some(None), _) | (_, Some(None)) => {
                FileChange::NoDiff("its saved copy is damaged".into())
            }
            (old, new) => FileChange::Text { old: old.flatten(), new: new.flatten() },
        };
        StoredEvent::FileEdited { call, path: path.into(), change: Some(Cow::Owned(change)) }
    }
}
