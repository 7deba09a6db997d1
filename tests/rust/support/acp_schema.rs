//! Prints the protocol's JSON Schema, which its publishers generate from these same types.

use agent_client_protocol::v1::schema::*;
use schemars::schema_for;

fn main() {
    // For each method, what an agent sends: the result of a request, or the params of its own.
    let schemas = serde_json::json!({
        "initialize": schema_for!(InitializeResponse),
        "authenticate": schema_for!(AuthenticateResponse),
        "session/new": schema_for!(NewSessionResponse),
        "session/load": schema_for!(LoadSessionResponse),
        "session/resume": schema_for!(ResumeSessionResponse),
        "session/list": schema_for!(ListSessionsResponse),
        "session/close": schema_for!(CloseSessionResponse),
        "session/delete": schema_for!(DeleteSessionResponse),
        "session/set_mode": schema_for!(SetSessionModeResponse),
        "session/set_config_option": schema_for!(SetSessionConfigOptionResponse),
        "session/prompt": schema_for!(PromptResponse),
        "session/update": schema_for!(SessionNotification),
        "session/request_permission": schema_for!(RequestPermissionRequest),
        "fs/read_text_file": schema_for!(ReadTextFileRequest),
        "fs/write_text_file": schema_for!(WriteTextFileRequest),
        "terminal/create": schema_for!(CreateTerminalRequest),
        "terminal/output": schema_for!(TerminalOutputRequest),
        "terminal/wait_for_exit": schema_for!(WaitForTerminalExitRequest),
        "terminal/kill": schema_for!(KillTerminalRequest),
        "terminal/release": schema_for!(ReleaseTerminalRequest),
        "elicitation/create": schema_for!(CreateElicitationRequest),
        "$/cancel_request": schema_for!(CancelRequestNotification),
        "error": schema_for!(Error),
    });
    println!("{schemas}");
}
