//! Runs a tool's shell command in the client's terminal, for a profile with `client-terminal`.

use agent_client_protocol::Error;
use agent_client_protocol::v1::schema::{
    CreateTerminalRequest, KillTerminalRequest, ReleaseTerminalRequest, SessionUpdate, Terminal,
    TerminalOutputRequest, ToolCallContent, ToolCallUpdate, ToolCallUpdateFields,
    WaitForTerminalExitRequest,
};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::client_connection::ClientConnection;
use crate::session::SessionHandle;
use crate::types::{ShellCommand, ToolCallId};

const MAX_OUTPUT_BYTES: u64 = 1024 * 1024;
/// The exit codes that shells use for these cases.
const CANNOT_EXECUTE_EXIT_CODE: i32 = 126;
const INTERRUPTED_EXIT_CODE: i32 = 130;

/// A command in the client's terminal. Dropping this kills the command.
pub struct TerminalCommand {
    pub call: ToolCallId,
    kill_on_drop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl TerminalCommand {
    /// Runs `command` in a task, which reports its exit to `session`. `acp_call_id` is the client's
    /// id for `call`.
    pub fn spawn(
        connection: ClientConnection,
        session: SessionHandle,
        call: ToolCallId,
        acp_call_id: String,
        command: ShellCommand,
    ) -> Self {
        let (kill_on_drop, kill_signal) = oneshot::channel();
        let task = tokio::spawn(async move {
            // A client may refuse deliberately, so the command is not run locally as a fallback.
            let (output, exit_code) =
                match run_command(&connection, acp_call_id, command, kill_signal).await {
                    Ok(exit) => exit,
                    Err(error) => (
                        format!("The editor did not run the command: {}\n", error.message),
                        CANNOT_EXECUTE_EXIT_CODE,
                    ),
                };
            session.report_terminal_exit(call, output, exit_code).await;
        });
        Self { call, kill_on_drop, task }
    }

    /// Kills the command if it is running, and waits until the terminal has been released.
    pub async fn kill(self) {
        drop(self.kill_on_drop);
        let _ = self.task.await;
    }
}

/// Returns the command's output and exit code.
async fn run_command(
    connection: &ClientConnection,
    acp_call_id: String,
    ShellCommand { shell, command, cwd }: ShellCommand,
    kill_signal: oneshot::Receiver<()>,
) -> Result<(String, i32), Error> {
    let ClientConnection { client, session_id, .. } = connection;
    let create_request = CreateTerminalRequest::new(session_id.clone(), shell)
        .args(vec!["-c".into(), command])
        .cwd(cwd)
        .output_byte_limit(MAX_OUTPUT_BYTES);
    let terminal_id = client.send_request(create_request).block_task().await?.terminal_id;
    let wait_for_exit = async {
        let fields = ToolCallUpdateFields::new()
            .content(vec![ToolCallContent::Terminal(Terminal::new(terminal_id.clone()))]);
        connection
            .send_updates([SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(acp_call_id, fields))])
            .await;
        let exit_request = WaitForTerminalExitRequest::new(session_id.clone(), terminal_id.clone());
        let exit_status = client.send_request(exit_request).block_task().await?.exit_status;
        let output_request = TerminalOutputRequest::new(session_id.clone(), terminal_id.clone());
        let response = client.send_request(output_request).block_task().await?;
        let truncation_marker =
            if response.truncated { "[The start of the output is not shown]\n" } else { "" };
        let exit_code = exit_status.exit_code.map_or(INTERRUPTED_EXIT_CODE, |code| code as i32);
        Ok((format!("{truncation_marker}{}", response.output.replace("\r\n", "\n")), exit_code))
    };
    let result = tokio::select! {
        biased;
        _ = kill_signal => {
            let kill_request = KillTerminalRequest::new(session_id.clone(), terminal_id.clone());
            let _ = client.send_request(kill_request).block_task().await;
            Ok((String::new(), INTERRUPTED_EXIT_CODE))
        }
        result = wait_for_exit => result,
    };
    let release_request = ReleaseTerminalRequest::new(session_id.clone(), terminal_id);
    let _ = client.send_request(release_request).block_task().await;
    result
}
