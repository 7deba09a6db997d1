//! The agent's plan. ACP has no incremental update, so each change emits all entries.

use super::event_buffer::EventBuffer;
use crate::engine::event::EngineEvent;
use crate::types::PlanEntryStatus;

#[derive(Default)]
pub struct Plan {
    /// The title and status of each entry that was last emitted in this turn.
    entries: Vec<(String, PlanEntryStatus)>,
    /// The entries that the tool updates by id. Unlike `entries`, they outlast the turn.
    keyed_entries: Vec<KeyedEntry>,
}

struct KeyedEntry {
    id: String,
    title: String,
    status: PlanEntryStatus,
}

impl Plan {
    pub fn replace_entries(
        &mut self,
        entries: Vec<(String, PlanEntryStatus)>,
        events: &mut EventBuffer,
    ) {
        if self.entries != entries {
            self.entries = entries;
            events.push(EngineEvent::Plan { entries: self.entries.clone() });
        }
    }

    pub fn upsert_by_title(
        &mut self,
        title: String,
        status: PlanEntryStatus,
        events: &mut EventBuffer,
    ) {
        match self.entries.iter_mut().find(|(entry_title, _)| *entry_title == title) {
            Some((_, entry_status)) => *entry_status = status,
            None => self.entries.push((title, status)),
        }
        events.push(EngineEvent::Plan { entries: self.entries.clone() });
    }

    /// An empty `title` keeps the title of an existing entry, and adds no new entry.
    pub fn upsert_by_id(
        &mut self,
        id: String,
        title: String,
        status: PlanEntryStatus,
        events: &mut EventBuffer,
    ) {
        match self.keyed_entries.iter_mut().find(|entry| entry.id == id) {
            Some(entry) if title.is_empty() => entry.status = status,
            Some(entry) => *entry = KeyedEntry { id, title, status },
            None if title.is_empty() => return,
            None => self.keyed_entries.push(KeyedEntry { id, title, status }),
        }
        self.emit_keyed_entries(events);
    }

    pub fn remove_by_id(&mut self, id: &str, events: &mut EventBuffer) {
        if let Some(index) = self.keyed_entries.iter().position(|entry| entry.id == id) {
            self.keyed_entries.remove(index);
            self.emit_keyed_entries(events);
        }
    }

    fn emit_keyed_entries(&mut self, events: &mut EventBuffer) {
        let entries = self.keyed_entries.iter().map(|entry| (entry.title.clone(), entry.status));
        self.replace_entries(entries.collect(), events);
    }

    pub fn end_turn(&mut self) {
        self.entries.clear();
    }
}
