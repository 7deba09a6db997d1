//! Matches, parses and renders the JSON messages that a profile describes.

pub mod matcher;
pub mod message_template;
pub mod projection;
