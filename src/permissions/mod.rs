//! Decides what needs the user's approval: auto-approval of permission requests, and trust in a
//! workspace's settings.

pub mod auto_approval;
pub mod sensitive_paths;
pub mod settings_file;
pub mod settings_reader;
pub mod trust;
