//! Encodes input for the tool and writes it. No other module emits keys.

pub mod encode;
pub mod key_names;
mod pending_sequence;
mod query_responses;
mod sample_context;
mod typed_field;
mod writer;

pub use sample_context::SampleContext;
pub use writer::{KeyWriter, WriteProgress};
