//! The response to `initialize`: the agent's capabilities, and how the user logs in to the tool.

use std::collections::HashMap;

use agent_client_protocol::Error;
use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::*;
use serde_json::json;

use super::client_connection::has_extension;
use crate::acp::create_invalid_params_error;
use crate::profile::AttachmentMode;
use crate::session::AgentConfig;

/// With this environment variable set, acp-wrap runs the tool's login instead of serving. A flag
/// would not work: clients append a login's arguments to the command line, where they would follow
/// `--` and go to the tool.
pub const LOGIN_VARIABLE: &str = "ACP_WRAP_LOGIN";
/// The extension method that returns the tool's screen.
pub const SCREEN_METHOD: &str = "_acp-wrap/screen";
const LOGIN_METHOD_ID: &str = "login";
/// The extension with which the ACP registry and some editors request a login in a terminal.
const TERMINAL_AUTH_EXTENSION: &str = "terminal-auth";

pub fn create_response(config: &AgentConfig, client: &ClientCapabilities) -> InitializeResponse {
    let profile = &config.profile;
    let is_accepted = |mode| mode != AttachmentMode::Refuse;
    let prompt_capabilities = PromptCapabilities::new()
        .embedded_context(is_accepted(profile.content.text))
        .image(is_accepted(profile.content.image) || profile.sends_images())
        .audio(is_accepted(profile.content.audio));
    let session_capabilities = SessionCapabilities::new()
        .list(SessionListCapabilities::new())
        .resume(SessionResumeCapabilities::new())
        .additional_directories(SessionAdditionalDirectoriesCapabilities::new())
        .close(SessionCloseCapabilities::new())
        .delete(SessionDeleteCapabilities::new());
    let supports_http_mcp = profile.mcp.as_ref().is_some_and(|mcp| mcp.http);
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(prompt_capabilities)
        .session_capabilities(session_capabilities)
        .mcp_capabilities(McpCapabilities::new().http(supports_http_mcp))
        .meta(json!({ "acp-wrap": { "methods": [SCREEN_METHOD] } }).as_object().cloned());
    let agent_info = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"))
        .title(profile.name.clone());
    InitializeResponse::new(ProtocolVersion::V1)
        .agent_info(agent_info)
        .agent_capabilities(capabilities)
        .auth_methods(Vec::from_iter(create_auth_method(config, client)))
}

fn create_auth_method(config: &AgentConfig, client: &ClientCapabilities) -> Option<AuthMethod> {
    let login = config.profile.login.as_ref()?;
    let has_auth_extension = has_extension(client, TERMINAL_AUTH_EXTENSION);
    if !config.offers_login || !(client.auth.terminal || has_auth_extension) {
        return None;
    }
    let label = format!("Log in to {}", config.profile.name);
    let meta = if has_auth_extension { create_terminal_auth_meta(&label) } else { None };
    let method = AuthMethodTerminal::new(LOGIN_METHOD_ID, label)
        .description(login.description.clone())
        .env(get_login_environment());
    Some(AuthMethod::Terminal(method.meta(meta)))
}

/// Includes `PATH`, because a client may pass no other variables, and the tool must be found.
fn get_login_environment() -> HashMap<String, String> {
    let path_variable = std::env::var("PATH").ok().map(|path| ("PATH".into(), path));
    [(LOGIN_VARIABLE.into(), "1".into())].into_iter().chain(path_variable).collect()
}

/// The `terminal-auth` extension needs acp-wrap's whole command line.
fn create_terminal_auth_meta(label: &str) -> Option<Meta> {
    let command = std::env::current_exe().ok()?.into_os_string().into_string().ok()?;
    let args: Vec<_> = std::env::args().skip(1).collect();
    let value =
        json!({ "label": label, "command": command, "args": args, "env": get_login_environment() });
    Some(Meta::from_iter([(TERMINAL_AUTH_EXTENSION.to_owned(), value)]))
}

/// The login runs in a terminal, but some clients still call this with the first method.
pub fn authenticate(
    config: &AgentConfig,
    request: AuthenticateRequest,
) -> Result<AuthenticateResponse, Error> {
    let is_offered = config.offers_login && config.profile.login.is_some();
    if is_offered && &*request.method_id.0 == LOGIN_METHOD_ID {
        Ok(AuthenticateResponse::new())
    } else {
        Err(create_invalid_params_error(format!(
            "there is no login method `{}`",
            request.method_id
        )))
    }
}
