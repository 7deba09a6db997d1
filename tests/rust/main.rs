//! The Rust integration tests, in one binary so that the library is linked once.

mod emulator_differential;
mod engine_properties;
mod fixture_replay;
mod key_safety;
mod layering;
mod reference_docs;
mod replay_format;
mod session;
mod stored_format;
mod support;
