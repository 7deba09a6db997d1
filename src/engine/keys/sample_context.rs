//! The terminal sample that justifies writing keys.

use std::time::Duration;

use crate::engine::detect::input_readiness::InputReadiness;
use crate::types::TerminalSample;

/// The sample that is being handled. Writing keys requires one, and none exists at any other time.
#[derive(Clone, Copy)]
pub struct SampleContext {
    pub now: Duration,
    pub sample: TerminalSample,
    pub readiness: InputReadiness,
}
