//! Sends a request for the user to the client, as a permission request or an elicitation. Each is
//! sent immediately, and its response is awaited later.

use agent_client_protocol::RequestCancellationHandle;
use agent_client_protocol::v1::schema::{
    CreateElicitationRequest, ElicitationAction, ElicitationContentValue, ElicitationFormMode,
    ElicitationSchema, ElicitationSessionScope, MultiSelectPropertySchema, PermissionOption,
    PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest, StringPropertySchema,
    ToolCallUpdate,
};
use futures::FutureExt;
use futures::future::BoxFuture;

use super::client_connection::ClientConnection;
use crate::acp::meta::{REVIEW_FLAG, create_meta_flag, has_meta_flag};
use crate::types::{ApprovalScope, UserResponse};

pub struct PermissionOptionSpec {
    pub id: &'static str,
    label_prefix: &'static str,
    kind: PermissionOptionKind,
    pub response: UserResponse,
}

impl PermissionOptionSpec {
    fn with_label(&self, label: impl Into<String>) -> PermissionOption {
        PermissionOption::new(self.id, label, self.kind)
    }
}

pub static PERMISSION_OPTIONS: [PermissionOptionSpec; 4] = [
    PermissionOptionSpec {
        id: "allow",
        label_prefix: "Allow",
        kind: PermissionOptionKind::AllowOnce,
        response: UserResponse::Allow,
    },
    PermissionOptionSpec {
        id: "allow-always",
        label_prefix: "Always allow",
        kind: PermissionOptionKind::AllowAlways,
        response: UserResponse::AllowAlways,
    },
    PermissionOptionSpec {
        id: "reject",
        label_prefix: "Reject",
        kind: PermissionOptionKind::RejectOnce,
        response: UserResponse::Reject,
    },
    PermissionOptionSpec {
        id: "reject-always",
        label_prefix: "Always reject",
        kind: PermissionOptionKind::RejectAlways,
        response: UserResponse::RejectAlways,
    },
];
/// The name of an elicitation's only field.
const ANSWER_FIELD: &str = "answer";

pub(super) struct SentUserRequest {
    /// Cancels the request, unless it has been answered.
    pub cancellation: RequestCancellationHandle,
    pub response: BoxFuture<'static, UserResponse>,
}

/// With an approval `category`, such as "add files to the chat", "always" covers every request of
/// that category. Without one, it covers only identical requests.
pub(super) fn request_permission(
    connection: &ClientConnection,
    tool_call: ToolCallUpdate,
    category: Option<&str>,
    scope: &ApprovalScope,
) -> SentUserRequest {
    let create_option = |spec: &PermissionOptionSpec| {
        let prefix = spec.label_prefix;
        let is_always =
            matches!(spec.response, UserResponse::AllowAlways | UserResponse::RejectAlways);
        let label = match (&spec.response, scope, category) {
            _ if is_always && !connection.features.quirks.supports_always_options() => return None,
            (UserResponse::Allow, ApprovalScope::UntilChanged, _) => {
                format!("{prefix} until these settings change")
            }
            _ if !is_always => prefix.to_owned(),
            (_, ApprovalScope::UntilChanged, _) => return None,
            (UserResponse::AllowAlways, _, Some(category)) => {
                format!("Always {category}, in this directory, also in later sessions")
            }
            (_, ApprovalScope::Directory(directory), _) => {
                format!("{prefix} exactly this in {directory}, in this session")
            }
            (_, ApprovalScope::AnyDirectory, _) => {
                format!("{prefix} exactly this, in any directory, in this session")
            }
            (_, ApprovalScope::SameFiles, _) => format!("{prefix} exactly this, in this session"),
        };
        Some(spec.with_label(label))
    };
    let options = PERMISSION_OPTIONS.iter().filter_map(create_option).collect();
    send_permission_request(connection, tool_call, options, UserResponse::Reject)
}

/// Asks whether to keep a turn's edits. A revert destroys work, so every response but the Revert
/// option keeps them, even an error or an unknown option.
pub(super) fn request_review(
    connection: &ClientConnection,
    tool_call: ToolCallUpdate,
    is_unverified: bool,
) -> SentUserRequest {
    let revert_label =
        if is_unverified { "Revert the whole diff, whoever wrote it" } else { "Revert" };
    let [allow, _, reject, _] = &PERMISSION_OPTIONS;
    let options = vec![allow.with_label("Keep"), reject.with_label(revert_label)];
    let tool_call = tool_call.meta(create_meta_flag(REVIEW_FLAG));
    send_permission_request(connection, tool_call, options, UserResponse::Allow)
}

pub fn is_review(request: &RequestPermissionRequest) -> bool {
    has_meta_flag(request.tool_call.meta.as_ref(), REVIEW_FLAG)
}

/// A response that is neither one of the `options` nor a cancel counts as `fallback`.
fn send_permission_request(
    connection: &ClientConnection,
    tool_call: ToolCallUpdate,
    options: Vec<PermissionOption>,
    fallback: UserResponse,
) -> SentUserRequest {
    let request =
        RequestPermissionRequest::new(connection.session_id.clone(), tool_call, options.clone());
    let sent_request = connection.client.send_request(request);
    let cancellation = sent_request.cancellation_handle();
    let response = async move {
        match sent_request.block_task().await.map(|response| response.outcome) {
            Ok(RequestPermissionOutcome::Selected(selected))
                if options.iter().any(|option| option.option_id == selected.option_id) =>
            {
                let spec = PERMISSION_OPTIONS.iter().find(|spec| spec.id == &*selected.option_id.0);
                spec.map_or(fallback, |spec| spec.response.clone())
            }
            Ok(RequestPermissionOutcome::Cancelled) => UserResponse::Cancel,
            _ => fallback,
        }
    };
    SentUserRequest { cancellation, response: response.boxed() }
}

/// Asks for a line of text if `options` is empty, and otherwise for one of them. With `checked`,
/// several can be selected, and those are the initial selection.
pub(super) fn request_elicitation(
    connection: &ClientConnection,
    message: String,
    options: Vec<String>,
    checked: Option<Vec<String>>,
) -> SentUserRequest {
    let schema = ElicitationSchema::new();
    let schema = match checked {
        _ if options.is_empty() => schema.string(ANSWER_FIELD, true),
        Some(checked) => {
            let property = MultiSelectPropertySchema::new(options).default_value(checked);
            schema.property(ANSWER_FIELD, property, true)
        }
        None => {
            schema.property(ANSWER_FIELD, StringPropertySchema::new().enum_values(options), true)
        }
    };
    let mode = ElicitationFormMode::new(
        ElicitationSessionScope::new(connection.session_id.clone()),
        schema,
    );
    let sent_request = connection.client.send_request(CreateElicitationRequest::new(mode, message));
    let cancellation = sent_request.cancellation_handle();
    let response = async {
        match sent_request.block_task().await.map(|response| response.action) {
            Ok(ElicitationAction::Accept(accepted)) => {
                match accepted.content.and_then(|mut content| content.remove(ANSWER_FIELD)) {
                    Some(ElicitationContentValue::String(text)) => UserResponse::Text(text),
                    Some(ElicitationContentValue::StringArray(names)) => {
                        UserResponse::MultiSelect(names)
                    }
                    _ => UserResponse::Text(String::new()),
                }
            }
            Ok(ElicitationAction::Decline) => UserResponse::Reject,
            _ => UserResponse::Text(String::new()),
        }
    };
    SentUserRequest { cancellation, response: response.boxed() }
}
