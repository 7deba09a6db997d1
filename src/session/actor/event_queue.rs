//! The ordered queue of a session's unpublished output.
//!
//! A queued event is final. Output that is not known yet, such as the result of a scan on another
//! thread, has a placeholder in the queue. So a diff is published in order, and before the end of
//! its turn.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::Instant;

use crate::session::event::{SessionRequest, TranscriptUpdate, Update, UserRequest};
use crate::session::runtime::sleep_until;
use crate::session::workspace_worker::WorkspaceChanges;
use crate::storage::StoredEvent;
use crate::types::{Notice, ToolCallId};

/// How long a cancelled turn waits for a scan. A slower scan is deferred to the next turn.
const CANCELLED_SCAN_TIMEOUT: Duration = Duration::from_millis(200);

pub enum QueuedEvent {
    Update(Update),
    Request(SessionRequest),
    /// An event that is saved, but not sent to the client.
    SaveOnly(StoredEvent<'static>),
}

impl From<Update> for QueuedEvent {
    fn from(update: Update) -> Self {
        Self::Update(update)
    }
}

impl From<TranscriptUpdate> for QueuedEvent {
    fn from(update: TranscriptUpdate) -> Self {
        Update::Transcript(update).into()
    }
}

impl From<Notice> for QueuedEvent {
    fn from(notice: Notice) -> Self {
        TranscriptUpdate::Notice(notice).into()
    }
}

impl From<UserRequest> for QueuedEvent {
    fn from(request: UserRequest) -> Self {
        Self::Request(SessionRequest::User(Arc::new(request)))
    }
}

/// An item that the session can process when it reaches the front of the queue.
pub enum ReadyItem {
    Event(QueuedEvent),
    /// All output of the turn has been published, so its review or its end is due.
    TurnBoundary,
    /// The same for the tool's work between turns.
    BackgroundWorkBoundary,
}

enum QueueItem {
    Ready(ReadyItem),
    Scan(PendingScan),
    /// The position for [`EventQueue::fill_reservation`].
    Reservation,
}

struct PendingScan {
    task: JoinHandle<WorkspaceChanges>,
    /// The tool call that reported the edit, if any.
    call: Option<ToolCallId>,
    deadline: Option<Instant>,
}

#[derive(Default)]
pub struct EventQueue {
    items: VecDeque<QueueItem>,
    /// Scans that a cancelled turn did not wait for.
    deferred_scans: Vec<JoinHandle<WorkspaceChanges>>,
    /// From a cancel until the turn's boundary, each new scan gets a deadline.
    is_turn_cancelled: bool,
}

impl EventQueue {
    /// Whether an event or a scan is queued. A reservation does not count, so the tool can be
    /// sampled while one is open.
    pub fn has_pending_output(&self) -> bool {
        self.items.iter().any(|item| !matches!(item, QueueItem::Reservation))
    }

    pub fn item_count(&self) -> usize {
        self.items.len()
    }

    pub fn push(&mut self, event: impl Into<QueuedEvent>) {
        self.push_item(ReadyItem::Event(event.into()));
    }

    pub fn extend(&mut self, events: impl IntoIterator<Item = impl Into<QueuedEvent>>) {
        for event in events {
            self.push(event);
        }
    }

    pub fn push_item(&mut self, item: ReadyItem) {
        self.items.push_back(QueueItem::Ready(item));
    }

    pub fn push_scan(&mut self, task: JoinHandle<WorkspaceChanges>, call: Option<ToolCallId>) {
        let deadline = self.is_turn_cancelled.then(|| Instant::now() + CANCELLED_SCAN_TIMEOUT);
        self.items.push_back(QueueItem::Scan(PendingScan { task, call, deadline }));
    }

    pub fn push_deferred_scans(&mut self) {
        for task in std::mem::take(&mut self.deferred_scans) {
            self.push_scan(task, None);
        }
    }

    /// Reserves the next position, for events that are known only after later ones are queued.
    pub fn push_reservation(&mut self) {
        self.items.push_back(QueueItem::Reservation);
    }

    pub fn fill_reservation(&mut self, events: Vec<QueuedEvent>) {
        let index = self.items.iter().position(|item| matches!(item, QueueItem::Reservation));
        let index = index.expect("a position has been reserved");
        self.items.remove(index);
        for (offset, event) in events.into_iter().enumerate() {
            self.items.insert(index + offset, QueueItem::Ready(ReadyItem::Event(event)));
        }
    }

    /// Gives each pending scan a deadline, after a cancel. With `is_in_turn`, the turn's later
    /// scans get one too.
    pub fn limit_scan_time(&mut self, is_in_turn: bool) {
        self.is_turn_cancelled |= is_in_turn;
        for item in &mut self.items {
            if let QueueItem::Scan(scan) = item {
                scan.deadline.get_or_insert(Instant::now() + CANCELLED_SCAN_TIMEOUT);
            }
        }
    }

    pub fn has_ready_item(&self) -> bool {
        matches!(self.items.front(), Some(QueueItem::Ready(_)))
    }

    pub fn pop_ready_item(&mut self) -> Option<ReadyItem> {
        let first_item = self.items.pop_front_if(|item| matches!(item, QueueItem::Ready(_)));
        let Some(QueueItem::Ready(item)) = first_item else { return None };
        if matches!(item, ReadyItem::TurnBoundary) {
            self.is_turn_cancelled = false;
        }
        Some(item)
    }

    /// If a scan is at the front, waits for it, and returns its result and its tool call. A scan
    /// that misses its deadline is deferred, and returns no changes now.
    ///
    /// The scan's position stays reserved, so the caller must call [`Self::fill_reservation`].
    pub async fn wait_for_scan(&mut self) -> Option<(WorkspaceChanges, Option<ToolCallId>)> {
        let item = self.items.front_mut()?;
        let QueueItem::Scan(scan) = item else { return None };
        let changes = tokio::select! {
            biased;
            result = &mut scan.task => Some(result.expect("a scan does not panic")),
            () = sleep_until(scan.deadline) => None,
        };
        let QueueItem::Scan(scan) = std::mem::replace(item, QueueItem::Reservation) else {
            return None;
        };
        if changes.is_none() {
            self.deferred_scans.push(scan.task);
        }
        Some((changes.unwrap_or_default(), scan.call))
    }
}
