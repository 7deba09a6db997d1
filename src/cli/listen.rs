//! `acp-wrap --listen …`: serves one or more tools on a TCP port.

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio::net::TcpListener;

use super::runtime::block_on;
use crate::engine::escape_control_chars;
use crate::session::AgentConfig;
use crate::transport::{Authenticator, BearerToken, Listener};

pub const TOKEN_VARIABLE: &str = "ACP_WRAP_TOKEN";

#[derive(clap::Args)]
pub struct ListenArgs {
    /// Serve over WebSocket and HTTP instead of stdio. A port alone means 127.0.0.1.
    ///
    /// Clients must send a token, which is printed at the start or taken from ACP_WRAP_TOKEN.
    /// Repeat --profile to serve several tools, each at /acp/NAME.
    #[arg(verbatim_doc_comment)]
    #[arg(long, value_name = "[HOST:]PORT", value_parser = parse_address)]
    pub listen: Option<String>,
    /// Let web pages from this origin connect, such as http://localhost:8000. Can be repeated
    #[arg(long, value_name = "ORIGIN", requires = "listen", value_parser = parse_origin)]
    allow_origin: Vec<String>,
}

fn parse_address(text: &str) -> Result<String> {
    let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
    let port: u16 = port.parse().ok().context("it must end in a port, from 0 to 65535")?;
    Ok(format!("{}:{port}", if host.is_empty() { "127.0.0.1" } else { host }))
}

/// Normalises an origin as a browser does: `HTTPS://UI.example.com:443/` is
/// `https://ui.example.com`.
fn parse_origin(text: &str) -> Result<String> {
    let url = url::Url::parse(text).ok().filter(|url| url.has_host());
    let url = url.context("name one origin, with its scheme, such as https://ui.example.com")?;
    Ok(url[..url::Position::AfterPort].to_lowercase())
}

impl ListenArgs {
    /// `token` is the value of `ACP_WRAP_TOKEN`, if that was set.
    pub fn run(self, mut agents: Vec<AgentConfig>, token: Option<OsString>) -> Result<ExitCode> {
        let mut names = Vec::new();
        for agent in &mut agents {
            let name = agent.profile.name.clone();
            ensure!(!names.contains(&name), "two profiles have the name `{name}`. Rename one.");
            names.push(name);
            // A client would run the login command on its own machine, while the tool runs on the
            // server.
            agent.offers_login = false;
        }
        let configured_token =
            token.map(|text| BearerToken::parse(&text.to_string_lossy())).transpose();
        let configured_token =
            configured_token.with_context(|| format!("cannot use {TOKEN_VARIABLE}"))?;
        let address = self.listen.unwrap_or_default();
        block_on(async {
            let socket = TcpListener::bind(&address).await;
            let socket = socket.with_context(|| format!("cannot listen on {address}"))?;
            let address = socket.local_addr()?;
            if !address.ip().is_loopback() {
                eprintln!("Warning: nothing here is encrypted. Use a TLS proxy or an SSH tunnel.");
            }
            let token = configured_token.unwrap_or_else(|| {
                let token = BearerToken::generate();
                eprintln!("Token: {}", token.0);
                token
            });
            let authenticator = Authenticator::new(token, self.allow_origin, address);
            let listener = Listener::new(authenticator, agents.into_iter().map(Arc::new).collect());
            for path in listener.list_agent_paths() {
                eprintln!("Listening on http://{address}{}", escape_control_chars(&path));
            }
            match listener.run(socket).await {}
        })
    }
}
