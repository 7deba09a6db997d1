//! The consequences of the tool's JSON messages, and the fallback for those that match no rule.

use serde_json::{Value, json};

use super::outgoing::OutgoingMessages;
use super::timeouts::IdleTimers;
use crate::engine::driver::context::EngineContext;
use crate::engine::driver::interface::DriverEvent;
use crate::engine::output::json_rules::truncate_line;
use crate::profile::{RuleAction, value_to_text};
use crate::types::{ProcessExit, Severity};

/// JSON-RPC's error code for an unknown method.
const METHOD_NOT_FOUND: i32 = -32601;

/// A consequence of a JSON message. These are queued, so that the turn state machine handles each
/// event before the next consequence takes effect.
pub enum PendingAction {
    Report(DriverEvent),
    Send(Vec<Value>),
    SetReady,
    SetExited(ProcessExit),
}

/// Handles the `message` on `line`, which has matched no rule.
///
/// Most can be discarded, but two kinds would make the turn hang: a request, because the tool waits
/// for its response, and an error that replaces a response that acp-wrap waits for.
pub fn handle_unmatched_message(
    line: &str,
    message: &Value,
    outgoing: &OutgoingMessages,
    idle_timers: &mut IdleTimers,
    context: &mut EngineContext,
) -> Option<PendingAction> {
    let EngineContext { profile, transcript, tool_state, .. } = context;
    let line = truncate_line(line);
    let format_request_notice = |result: &str| {
        format!("`{}` sent a request that no rule knows, so it was {result}:\n{line}", profile.name)
    };
    match UnmatchedMessage::classify(message) {
        UnmatchedMessage::JsonRpcRequest { error_response } => {
            transcript.push_notice(Severity::Warning, format_request_notice("refused"));
            return Some(PendingAction::Send(vec![error_response]));
        }
        UnmatchedMessage::OtherRequest => {
            let cause = format_request_notice("interrupted");
            return Some(PendingAction::Report(DriverEvent::ProtocolError(cause)));
        }
        UnmatchedMessage::Error { id: Some(id), cause } if outgoing.is_pending_request_id(id) => {
            transcript.emit_text(RuleAction::Error, &cause.unwrap_or(line));
            return Some(PendingAction::SetReady);
        }
        // A cancel fails if the turn has just ended by itself, which is harmless.
        UnmatchedMessage::Error { id: Some(id), .. }
            if outgoing.is_cancel_request_id(id, tool_state) => {}
        UnmatchedMessage::Error { cause, .. } => {
            transcript.push_notice(Severity::Warning, cause.unwrap_or(line))
        }
        UnmatchedMessage::Other { has_id } => {
            idle_timers.set_possible_request(has_id.then_some(line))
        }
    }
    None
}

enum UnmatchedMessage<'a> {
    /// A JSON-RPC request, which can be refused with this response.
    JsonRpcRequest {
        error_response: Value,
    },
    /// A request in another protocol, for which no response is known.
    OtherRequest,
    Error {
        id: Option<&'a Value>,
        cause: Option<String>,
    },
    Other {
        has_id: bool,
    },
}

impl<'a> UnmatchedMessage<'a> {
    /// `message` has a field that no rule names only if the parser always retains that field.
    fn classify(message: &'a Value) -> Self {
        let id = ["id", "request_id", "requestId"].into_iter().find_map(|name| message.get(name));
        let id = id.filter(|id| !id.is_null());
        let message_type = message["type"].as_str().map(str::to_lowercase);
        match (id, message_type.as_deref()) {
            (Some(id), None) if message["method"].is_string() => {
                let error =
                    json!({ "code": METHOD_NOT_FOUND, "message": "acp-wrap has no rule for this" });
                let error_response = json!({ "jsonrpc": "2.0", "id": id, "error": error });
                Self::JsonRpcRequest { error_response }
            }
            (Some(_), Some(message_type)) if message_type.ends_with("request") => {
                Self::OtherRequest
            }
            (id, message_type) if is_error(message, id.is_some(), message_type) => {
                Self::Error { id, cause: find_error_text(message) }
            }
            (id, _) => Self::Other { has_id: id.is_some() },
        }
    }
}

/// Whether `message` reports an error in one of the usual ways, such as `"success": false`.
fn is_error(message: &Value, has_id: bool, message_type: Option<&str>) -> bool {
    let has_error = !matches!(message["error"], Value::Null | Value::Bool(false));
    has_id && has_error || message["success"] == false || message_type == Some("error")
}

fn find_error_text(message: &Value) -> Option<String> {
    let error = &message["error"];
    let candidates = [&error["message"], error, &message["message"]];
    candidates.into_iter().find(|text| text.is_string()).map(|text| value_to_text(text).into())
}
