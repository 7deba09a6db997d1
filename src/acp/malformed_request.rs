//! Error responses to messages that cannot be parsed, such as oversized ones and invalid JSON.
//!
//! The SDK's own parse error has neither an id nor a cause, so the client would wait forever. Such
//! a message is therefore answered here, with the id from its first bytes.

use std::io;

use agent_client_protocol::{Error, ErrorCode};
use regex::bytes::Regex;
use serde_json::{Value, json};

/// A message counts as a request if its `method` key is within this prefix.
const MAX_METHOD_OFFSET_BYTES: usize = 256;

/// A transport wraps this in an [`io::Error`], and the connection stays open.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct UnreadableMessage {
    request_id: Option<Value>,
    code: ErrorCode,
    cause: String,
}

impl UnreadableMessage {
    /// `prefix` is the message, or its first bytes.
    fn new(prefix: &[u8], code: ErrorCode, cause: impl Into<String>) -> Self {
        Self { request_id: find_request_id(prefix), code, cause: cause.into() }
    }

    /// For a message that the transport has rejected.
    pub fn invalid_request(prefix: &[u8], cause: &str) -> Self {
        Self::new(prefix, ErrorCode::INVALID_REQUEST, cause)
    }

    pub fn to_response(&self) -> String {
        let error = Error::new(self.code, self.cause.clone());
        json!({ "jsonrpc": "2.0", "id": self.request_id, "error": error }).to_string()
    }
}

fn find_request_id(prefix: &[u8]) -> Option<Value> {
    let pattern =
        r#"\A\s*\{(\s*"(jsonrpc|method)"\s*:\s*"[^"]*"\s*,)*\s*"id"\s*:\s*(?<id>-?\d+|"[\w-]*")"#;
    let captures = Regex::new(pattern).expect("a valid regex").captures(prefix)?;
    let head = &prefix[..prefix.len().min(MAX_METHOD_OFFSET_BYTES)];
    let is_request = head.array_windows().any(|key| key == b"\"method\"");
    serde_json::from_slice(&captures["id"]).ok().filter(|_| is_request)
}

/// Returns a message that the SDK can parse, or an error of the transport itself. Invalid JSON does
/// occur: JavaScript writes it for a string that was truncated inside a surrogate pair.
pub fn validate_message(
    incoming: io::Result<String>,
) -> Result<io::Result<String>, UnreadableMessage> {
    let message = match incoming {
        Ok(message) => message,
        Err(error) => return error.downcast().map_or_else(|error| Ok(Err(error)), Err),
    };
    match serde_json::from_str::<Value>(&message) {
        Ok(_) => Ok(Ok(message)),
        Err(error) => {
            let cause = format!("Parse error: the message is not valid JSON: {error}");
            Err(UnreadableMessage::new(message.as_bytes(), ErrorCode::PARSE_ERROR, cause))
        }
    }
}
