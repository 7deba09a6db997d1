//! The transports that carry ACP messages: JSON lines on stdio, and WebSocket and streamable HTTP
//! on a TCP port. Each ACP connection is one call of `acp::serve`. docs/network.md describes what a
//! network client sees.
//!
//! The network transports are not built on the SDK's HTTP crate, which queues without bound for a
//! slow client, keeps a connection whose streams have dropped, and answers `session/load` on a
//! stream that the Python SDK opens only after that response.

mod auth;
mod connection;
mod http;
mod http_types;
pub mod json_lines;
mod listener;
mod timeouts;
mod websocket;

pub use auth::{Authenticator, BearerToken};
pub use listener::Listener;
