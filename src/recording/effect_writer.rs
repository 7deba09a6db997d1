//! Formats the effects of a replay.

use std::io::Write;

use anyhow::Result;
use serde_json::to_string;

use crate::engine::{Effect, EngineEvent};

/// Writes effects as JSON lines. Chunks of one text are merged, so the lines do not depend on how
/// reads have split the output.
pub struct EffectWriter<W> {
    writer: W,
    buffered_effect: Option<Effect>,
}

impl<W: Write> EffectWriter<W> {
    pub fn new(writer: W) -> Self {
        Self { writer, buffered_effect: None }
    }

    pub fn write_effects(&mut self, effects: Vec<Effect>) -> Result<()> {
        // This event only helps the session to revert an edit.
        let is_internal =
            |effect: &Effect| matches!(effect, Effect::Event(EngineEvent::EditText { .. }));
        for effect in effects.into_iter().filter(|effect| !is_internal(effect)) {
            if let (Some(Effect::Event(last)), Effect::Event(next)) =
                (&mut self.buffered_effect, &effect)
                && last.try_merge(next)
            {
                continue;
            }
            self.flush_buffered_effect()?;
            self.buffered_effect = Some(effect);
        }
        Ok(())
    }

    fn flush_buffered_effect(&mut self) -> Result<()> {
        if let Some(effect) = self.buffered_effect.take() {
            writeln!(self.writer, "{}", to_string(&effect)?)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<W> {
        self.flush_buffered_effect()?;
        self.writer.flush()?;
        Ok(self.writer)
    }
}
