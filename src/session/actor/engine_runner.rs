//! Gives the engine its clock, and records its inputs.

use std::time::Duration;

use tokio::time::Instant;

use crate::engine::{Effect, Engine, Input};
use crate::recording::Recorder;

/// A wakeup later than this after a deadline means that the process or the machine was suspended.
const MAX_WAKEUP_DELAY: Duration = Duration::from_millis(100);

/// An input that the engine has handled, with its time, for [`EngineRunner::record_input`].
pub type RecordedInput<'a> = (Duration, Input<'a>);

pub struct EngineRunner {
    pub engine: Engine,
    pub clock: EngineClock,
    recorder: Option<Recorder>,
}

impl EngineRunner {
    pub fn new(engine: Engine, recorder: Option<Recorder>) -> Self {
        let clock = EngineClock { epoch: Instant::now(), last_time: Duration::ZERO };
        Self { engine, clock, recorder }
    }

    /// When the engine needs the next sample of the terminal.
    pub fn deadline(&self) -> Option<Instant> {
        self.engine.deadline().map(|time| self.clock.epoch + time)
    }

    /// Also returns the input if there is a recorder. The caller records it after it has executed
    /// the effects, so that writing keys never waits for the disk.
    pub fn handle_input<'a>(
        &mut self,
        input: Input<'a>,
    ) -> (Vec<Effect>, Option<RecordedInput<'a>>) {
        let now = self.clock.read_time(self.engine.deadline());
        let recorded_input = self.recorder.is_some().then(|| (now, input.clone()));
        (self.engine.handle_input(now, input), recorded_input)
    }

    pub fn record_input(&mut self, (time, input): RecordedInput) {
        if let Some(recorder) = &mut self.recorder
            && let Err(error) = recorder.write_input(time, &input)
        {
            tracing::error!("the recording stops here: {error}");
            self.recorder = None;
        }
    }
}

/// The engine's time. It excludes the intervals in which the tool could not be sampled, as during a
/// system suspend. Otherwise those would count toward timeouts, and a healthy tool would be killed.
pub struct EngineClock {
    epoch: Instant,
    last_time: Duration,
}

impl EngineClock {
    /// `deadline` is the time at which the engine was to be woken, if any.
    fn read_time(&mut self, deadline: Option<Duration>) -> Duration {
        let mut now = self.epoch.elapsed();
        if let Some(deadline) = deadline {
            let suspended_time =
                now.saturating_sub(self.last_time.max(deadline + MAX_WAKEUP_DELAY));
            self.exclude_interval(suspended_time);
            now -= suspended_time;
        }
        // Recordings store microseconds, and a replay must see the same times.
        self.last_time = Duration::from_micros(now.as_micros() as u64);
        self.last_time
    }

    pub fn exclude_interval(&mut self, interval: Duration) {
        self.epoch += interval;
    }
}
