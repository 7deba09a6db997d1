//! The timeouts of a network connection.

use std::time::Duration;

/// How long the server waits for a request's headers, on a new socket or an idle one.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// How often a heartbeat is sent. Proxies close an idle connection, and only sending detects a
/// dead peer.
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(20);
/// A WebSocket peer that has answered no ping for this long has exited, or hangs.
pub const PING_TIMEOUT: Duration = Duration::from_secs(50);
/// A peer that has accepted no data for this long is considered dead.
pub const DEAD_PEER_TIMEOUT: Duration = Duration::from_secs(120);
