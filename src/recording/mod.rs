//! A recording holds every input of one session's engine, with its timestamp. A replay passes those
//! inputs to a new engine, which produces the same effects without the tool.
//!
//! The format is asciicast v2 with additional event codes, so terminal players can show it.
//! docs/recordings.md describes it.

mod effect_writer;
mod entry;
mod header;
mod migrate_v1;
mod reader;
mod recorder;
mod redaction;

pub use effect_writer::EffectWriter;
pub use header::{RecordingOrigin, replace_origin};
pub use reader::Recording;
pub use recorder::Recorder;
