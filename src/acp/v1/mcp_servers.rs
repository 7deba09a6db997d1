//! Converts the client's MCP servers to the `mcpServers` format.

use agent_client_protocol::v1::schema::McpServer;
use serde_json::{Map, Value, json};

use crate::profile::Profile;
use crate::types::Notice;

/// Returns the `servers` that the tool supports, by name, and a notice if there are others.
pub fn convert_mcp_servers(
    profile: &Profile,
    servers: Vec<McpServer>,
) -> (Map<String, Value>, Option<Notice>) {
    let (mut supported_servers, mut unsupported_names) = (Map::new(), Vec::new());
    for server in servers {
        match (server, &profile.mcp) {
            (McpServer::Stdio(server), _) if profile.supports_mcp_servers() => {
                let env: Map<_, _> = server
                    .env
                    .into_iter()
                    .map(|variable| (variable.name, variable.value.into()))
                    .collect();
                let value = json!({ "command": server.command, "args": server.args, "env": env });
                supported_servers.insert(server.name, value);
            }
            (McpServer::Http(server), Some(mcp)) if mcp.http => {
                let headers: Map<_, _> = server
                    .headers
                    .into_iter()
                    .map(|header| (header.name, header.value.into()))
                    .collect();
                let value = json!({ "type": "http", "url": server.url, "headers": headers });
                supported_servers.insert(server.name, value);
            }
            (server, _) => {
                unsupported_names.push(json!(server)["name"].as_str().unwrap_or("?").to_owned())
            }
        }
    }
    let notice = (!unsupported_names.is_empty()).then(|| {
        Notice::info(format!(
            "`{}` can't use these MCP servers: {}",
            profile.name,
            unsupported_names.join(", ")
        ))
    });
    (supported_servers, notice)
}
