//! Buffers the tool's status messages, such as `Added a.py to the chat` or `Rate limit reached`,
//! which are not part of the reply.
//!
//! The lines of one status message become one notice. An error is buffered until the turn ends, and
//! then becomes the cause of its failure.

use super::event_buffer::EventBuffer;
use crate::types::Severity;

/// A notice that exceeds this is flushed, and further lines go into another.
const MAX_NOTICE_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub struct NoticeBuffer {
    /// The notice that further lines are appended to.
    open_notice: Option<(Severity, String)>,
    /// The error that fails the turn, unless the tool retries.
    error: Option<String>,
    /// Whether the latest error says that the user has to log in.
    pub is_auth_required: bool,
    /// The last warning that has been emitted in this turn.
    last_warning: Option<String>,
}

impl NoticeBuffer {
    pub fn begin_notice(&mut self, severity: Severity, text: &str, events: &mut EventBuffer) {
        self.flush(events);
        self.open_notice = Some((severity, text.to_owned()));
    }

    pub fn append_line(&mut self, line: &str, events: &mut EventBuffer) {
        match &mut self.open_notice {
            Some((_, text)) if text.len() < MAX_NOTICE_BYTES => text.extend(["\n", line]),
            _ if line.trim().is_empty() => {}
            _ => self.begin_notice(Severity::Info, line, events),
        }
    }

    pub fn is_open(&self) -> bool {
        self.open_notice.is_some()
    }

    pub fn retract_last_paragraph(&mut self) {
        let Some((_, text)) = &mut self.open_notice else { return };
        match text.rfind("\n\n") {
            Some(end) => text.truncate(end),
            None => self.open_notice = None,
        }
    }

    /// Removes and returns the notice that a question refers to: the open one or, if that is not a
    /// warning, the last warning before it.
    pub fn retract_notice(&mut self) -> Option<String> {
        let warning = self.last_warning.take();
        let open_notice = self
            .open_notice
            .take_if(|(severity, _)| *severity == Severity::Warning || warning.is_none());
        open_notice.map(|(_, text)| text).or(warning)
    }

    /// Emits the open notice. An error is buffered instead, and displaces an earlier, different
    /// error, which is emitted.
    pub fn flush(&mut self, events: &mut EventBuffer) {
        let Some((severity, mut text)) = self.open_notice.take() else { return };
        text.truncate(text.trim_end().len());
        if severity == Severity::Warning {
            self.last_warning = Some(text.clone());
        }
        if severity != Severity::Error {
            events.push_notice(severity, text);
        } else if let Some(earlier_error) = self.error.replace(text)
            && self.error.as_ref() != Some(&earlier_error)
        {
            events.push_notice(Severity::Error, earlier_error);
        }
    }

    pub fn has_error(&self) -> bool {
        self.error.is_some() || matches!(self.open_notice, Some((Severity::Error, _)))
    }

    /// Returns whether there is an error to append `text` to.
    pub fn append_to_error(&mut self, text: &str, events: &mut EventBuffer) -> bool {
        if self.has_error() {
            self.flush(events);
        }
        let Some(error) = &mut self.error else { return false };
        error.extend(["\n", text]);
        true
    }

    pub fn take_error(&mut self, events: &mut EventBuffer) -> Option<String> {
        self.flush(events);
        self.last_warning = None;
        self.error.take()
    }

    pub fn discard_error(&mut self, events: &mut EventBuffer) {
        self.take_error(events);
        self.is_auth_required = false;
    }

    /// Emits the buffered error as a warning.
    pub fn downgrade_error(&mut self, events: &mut EventBuffer) {
        if let Some(error) = self.take_error(events) {
            self.is_auth_required = false;
            events.push_notice(Severity::Warning, error);
        }
    }

    /// Emits `retry_message` and the buffered error as one warning.
    pub fn report_retry(&mut self, retry_message: &str, events: &mut EventBuffer) {
        self.is_auth_required = false;
        let cause = self.take_error(events).unwrap_or_default();
        events.push_notice(
            Severity::Warning,
            format!("{retry_message}\n{cause}").trim_end().to_owned(),
        );
    }
}
