//! The state that the engine shares with its driver.

use std::sync::Arc;
use std::time::Duration;

use crate::engine::effect::Effect;
use crate::engine::event::EngineEvent;
use crate::engine::interaction::{Interaction, QuestionSource};
use crate::engine::output::RuleCaptures;
use crate::engine::tool_state::ToolStateStore;
use crate::engine::transcript::Transcript;
use crate::profile::Profile;

pub struct EngineContext {
    pub profile: Arc<Profile>,
    /// The timestamp of the current input.
    pub now: Duration,
    pub transcript: Transcript,
    pub tool_state: ToolStateStore,
    pub interaction: Interaction,
    /// The effects of the current input so far.
    pub effects: Vec<Effect>,
    is_starting: bool,
}

impl EngineContext {
    pub fn new(profile: Arc<Profile>, question_source: QuestionSource) -> Self {
        Self {
            now: Duration::ZERO,
            transcript: Transcript::new(profile.clone()),
            tool_state: ToolStateStore::new(profile.clone()),
            interaction: Interaction::new(profile.clone(), question_source),
            effects: Vec::new(),
            is_starting: !profile.driver.is_one_shot(),
            profile,
        }
    }

    /// Whether the process has yet to become ready for its first message. A one-shot tool gets its
    /// message when it is spawned, so it is never starting.
    pub fn is_starting(&self) -> bool {
        self.is_starting
    }

    /// Resets the state that belongs to one process, because another one is about to be spawned.
    pub fn begin_startup(&mut self) {
        self.is_starting = !self.profile.driver.is_one_shot();
        self.transcript.restart();
        self.tool_state.set_history_preamble(None);
    }

    pub fn end_startup(&mut self) {
        self.is_starting = false;
        self.transcript.end_startup();
    }

    pub fn apply_captures(&mut self, RuleCaptures { variables, available_items }: RuleCaptures) {
        self.tool_state.apply_captures(variables, available_items);
    }

    /// Emits `event` ahead of the events that the transcript has buffered.
    pub fn emit_event(&mut self, event: EngineEvent) {
        self.effects.push(Effect::Event(event));
    }

    pub fn flush_transcript(&mut self) {
        self.effects.extend(self.transcript.take_events().into_iter().map(Effect::Event));
    }
}
