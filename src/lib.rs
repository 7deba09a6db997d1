//! The modules of the `acp-wrap` binary. They are public for its tests, and are not a stable API.
//!
//! ```text
//! client ⇄ transport ⇄ acp ⇄ session ⇄ process ⇄ tool
//!                              ├ engine, emulator
//!                              ├ workspace
//!                              └ storage
//! ```
//!
//! The *tool* is the wrapped terminal program, and its *profile* is the TOML file that describes
//! it. Client, session, turn, prompt and tool call have their ACP meanings. docs/architecture.md
//! describes the layers.

pub mod acp;
pub mod cli;
pub mod emulator;
pub mod engine;
pub mod os;
pub mod permissions;
pub mod process;
pub mod profile;
pub mod recording;
pub mod secrets;
pub mod session;
pub mod storage;
pub mod transport;
pub mod types;
pub mod workspace;
