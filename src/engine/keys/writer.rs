//! Writes key sequences, interrupts and responses to terminal queries.
//!
//! Each key belongs to one input request, and is written only with a [`SampleContext`] which shows
//! that the request is still pending. Keys that the tool does not read promptly are retracted from
//! the terminal's input queue, so that a `y` cannot answer a later question.

use std::collections::VecDeque;
use std::time::Duration;

use super::encode::encode_navigation;
use super::pending_sequence::{PendingKeySequence, WriteDecision};
use super::query_responses::{QueryResponseBuffer, QueryResponsePoll};
use super::sample_context::SampleContext;
use crate::emulator::EmulatorEvent;
use crate::engine::detect::idle_threshold::IdleThreshold;
use crate::engine::detect::input_request::InputRequest;
use crate::engine::detect::key_sequence::{Echo, KeySequence, KeySequenceKind};
use crate::engine::detect::prompt_history::PromptHistory;
use crate::engine::effect::Effect;
use crate::engine::output::{InputEvent, KeyPacing, OutputReader};
use crate::engine::timeouts::UNREAD_ANSWER_TIMEOUT;
use crate::engine::transcript::Transcript;
use crate::profile::CancelConfig;

#[derive(Default)]
pub struct KeyWriter {
    pending: Option<PendingKeySequence>,
    /// The keys that make a TUI resume its conversation. They are written once it is ready.
    resume_keys: VecDeque<String>,
    query_responses: QueryResponseBuffer,
    /// The earliest time at which another interrupt may be sent.
    pub next_interrupt_time: Duration,
    /// The effects that the driver has not taken yet.
    pub effects: Vec<Effect>,
}

/// The state of the pending key sequence after a sample.
pub enum WriteProgress {
    /// No sequence is pending, or all of it has been written.
    Done,
    /// More steps may follow, so the screen does not show a new input request yet.
    Pending,
    /// Another step has just been written.
    StepWritten,
    /// The input request has expired, and the tool did not receive this part of the sequence.
    Undelivered(KeySequence),
    /// The screen does not show exactly the answer, so its Enter is not written.
    Unconfirmed,
}

impl KeyWriter {
    /// Writes the first step of `sequence` for `request`, which `context` has shown to be pending.
    pub fn start_sequence(
        &mut self,
        sequence: KeySequence,
        request: &InputRequest,
        context: SampleContext,
        reader: &mut OutputReader,
        transcript: &mut Transcript,
    ) {
        self.pending =
            Some(PendingKeySequence::new(sequence, request, context.now, reader.emulator()));
        self.write_step(context.now, reader, transcript);
    }

    fn write_step(
        &mut self,
        now: Duration,
        reader: &mut OutputReader,
        transcript: &mut Transcript,
    ) {
        let Some(pending) = &mut self.pending else { return };
        self.effects.push(Effect::WriteKeys(pending.take_step(now, reader.emulator())));
        let (sequence, step_count) = (pending.sequence(), pending.written_step_count());
        reader.record_input(InputEvent::Written { now, sequence, step_count }, transcript);
    }

    /// Writes, retracts or aborts the pending sequence, according to the sample in `context`.
    pub fn advance_sequence(
        &mut self,
        context: SampleContext,
        reader: &mut OutputReader,
        transcript: &mut Transcript,
    ) -> WriteProgress {
        let Some(pending) = &mut self.pending else {
            return self.write_resume_key(context.now, reader, transcript);
        };
        pending.record_sample(context);
        if pending.should_retract(context.now) {
            self.effects.push(Effect::RetractInput);
            return WriteProgress::Pending;
        }
        if !pending.has_more_steps() {
            // If the tool relays keys to another program, they can appear as unread a moment later.
            if context.sample.unread_byte_count == 0
                && context.now >= pending.last_write_time() + UNREAD_ANSWER_TIMEOUT
            {
                self.pending = None;
            }
            return WriteProgress::Done;
        }
        match pending.decide_next_step(context, reader) {
            WriteDecision::Write => {
                self.write_step(context.now, reader, transcript);
                WriteProgress::StepWritten
            }
            WriteDecision::Wait => {
                if pending.is_retracted() && context.readiness.is_idle(IdleThreshold::LONG_IDLE) {
                    transcript.show_hint(
                        "did not read the keys that were typed, so they were taken back.",
                    );
                }
                WriteProgress::Pending
            }
            WriteDecision::Mismatch if pending.sequence().kind == KeySequenceKind::Text => {
                self.pending = None;
                reader.record_input(InputEvent::Unconfirmed, transcript);
                WriteProgress::Unconfirmed
            }
            WriteDecision::Abort | WriteDecision::Mismatch => {
                let undelivered = self
                    .pending
                    .take()
                    .filter(|pending| pending.has_undelivered_text(reader.emulator()));
                reader.record_input(InputEvent::Aborted, transcript);
                undelivered.map_or(WriteProgress::Done, |pending| {
                    WriteProgress::Undelivered(pending.into_remainder())
                })
            }
        }
    }

    fn write_resume_key(
        &mut self,
        now: Duration,
        reader: &mut OutputReader,
        transcript: &mut Transcript,
    ) -> WriteProgress {
        let is_ready = |_: &mut String| reader.key_pacing(now) == KeyPacing::ScreenReady;
        let Some(keys) = self.resume_keys.pop_front_if(is_ready) else {
            return WriteProgress::Done;
        };
        self.effects.push(Effect::WriteKeys(keys.clone()));
        let sequence = &encode_navigation(keys, Echo::None);
        reader.record_input(InputEvent::Written { now, sequence, step_count: 1 }, transcript);
        WriteProgress::StepWritten
    }

    pub fn set_resume_keys(&mut self, keys: &[String]) {
        self.resume_keys = keys.to_vec().into();
    }

    /// Handles the result of an [`Effect::RetractInput`], which has removed `byte_count` bytes.
    pub fn record_retraction(&mut self, byte_count: usize) {
        if let Some(pending) = &mut self.pending {
            pending.record_retraction(byte_count);
        }
    }

    pub fn has_pending_keys(&self) -> bool {
        !self.resume_keys.is_empty()
            || self.pending.as_ref().is_some_and(PendingKeySequence::has_more_steps)
    }

    /// Whether the next step may be written as soon as the previous one has been echoed.
    pub fn is_awaiting_echo(&self) -> bool {
        self.pending.as_ref().is_some_and(PendingKeySequence::is_awaiting_echo)
    }

    /// Returns the time of the next sample that checks whether an answer has been read.
    pub fn get_next_sample_time(&self) -> Option<Duration> {
        self.pending.as_ref()?.get_next_sample_time()
    }

    /// Drops the pending sequence, which must not reach a later input request.
    pub fn clear_sequence(&mut self) {
        self.pending = None;
    }

    /// Drops the pending sequence after the user has cancelled. A rejection is still completed, and
    /// so is a message that is already in an input box. Returns whether such keys remain.
    pub fn cancel_answer(
        &mut self,
        reader: &mut OutputReader,
        transcript: &mut Transcript,
    ) -> bool {
        let Some(pending) = self.pending.as_ref().filter(|pending| pending.has_more_steps()) else {
            return false;
        };
        let must_complete = match pending.sequence().kind {
            KeySequenceKind::Reject => !pending.is_retracted(),
            KeySequenceKind::Message => pending.written_step_count() > 0,
            KeySequenceKind::Allow(_)
            | KeySequenceKind::Text
            | KeySequenceKind::Navigate
            | KeySequenceKind::Keys => false,
        };
        if !must_complete {
            self.pending = None;
            reader.record_input(InputEvent::Aborted, transcript);
        }
        must_complete
    }

    /// Unlike other keys, an interrupt needs no input request.
    pub fn send_interrupt(&mut self, config: &CancelConfig, context: SampleContext) {
        self.pending = None;
        self.next_interrupt_time = context.now + config.min_interval();
        // Unread keys are flushed, or the tool would read them after the signal, at its prompt.
        if context.sample.are_signals_enabled && context.sample.unread_byte_count > 0 {
            self.effects.push(Effect::FlushInput);
        }
        self.effects.push(Effect::WriteKeys(config.keys.clone()));
    }

    /// Buffers the response if `event` is a terminal query.
    pub fn buffer_query_response(&mut self, event: &EmulatorEvent) {
        self.query_responses.handle_event(event);
    }

    pub fn has_query_responses(&self) -> bool {
        !self.query_responses.is_empty()
    }

    /// Writes the buffered query responses if a program is ready for them. Returns whether the tool
    /// may be waiting for a response, in which case it is not waiting for the user.
    pub fn flush_query_responses(
        &mut self,
        context: SampleContext,
        history: &PromptHistory,
    ) -> bool {
        match self.query_responses.poll(context.readiness, history) {
            QueryResponsePoll::Empty => false,
            QueryResponsePoll::Pending => true,
            QueryResponsePoll::Ready(responses) => {
                self.effects.push(Effect::WriteKeys(responses));
                true
            }
        }
    }
}
