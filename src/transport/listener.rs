//! Accepts TCP connections, authenticates each request, and routes it to the WebSocket or the
//! streamable HTTP transport.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::header::UPGRADE;
use hyper::{Method, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::auth::{self, Authenticator};
use super::connection::ConnectionPermit;
use super::http_types::{HttpError, HttpRequest, HttpResponse, build_empty_response};
use super::timeouts::{DEAD_PEER_TIMEOUT, REQUEST_TIMEOUT};
use super::{http, websocket};
use crate::os::set_tcp_user_timeout;
use crate::session::AgentConfig;

const MAX_CONNECTION_COUNT: usize = 64;
/// An HTTP client has a socket for each of its sessions.
const MAX_SOCKET_COUNT: usize = 512;

pub struct Listener {
    authenticator: Authenticator,
    agents: Vec<Arc<AgentConfig>>,
    connection_permits: Arc<Semaphore>,
    connections: http::HttpConnectionTable,
}

impl Listener {
    pub fn new(authenticator: Authenticator, agents: Vec<Arc<AgentConfig>>) -> Arc<Self> {
        let connection_permits = Semaphore::new(MAX_CONNECTION_COUNT).into();
        Arc::new(Self {
            authenticator,
            agents,
            connection_permits,
            connections: Default::default(),
        })
    }

    /// Lists the URL path of each agent.
    pub fn list_agent_paths(&self) -> Vec<String> {
        let format_path = |agent: &Arc<AgentConfig>| format!("/acp/{}", agent.profile.name);
        match &self.agents[..] {
            [_] => vec!["/acp".into()],
            agents => agents.iter().map(format_path).collect(),
        }
    }

    pub async fn run(self: Arc<Self>, listener: TcpListener) -> ! {
        let socket_permits = Arc::new(Semaphore::new(MAX_SOCKET_COUNT));
        loop {
            match listener.accept().await {
                Ok((socket, _)) => match socket_permits.clone().try_acquire_owned() {
                    Ok(permit) => {
                        tokio::spawn(self.clone().serve_socket(socket, permit));
                    }
                    Err(_) => {
                        tracing::warn!("a socket was closed, since {MAX_SOCKET_COUNT} are open")
                    }
                },
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    async fn serve_socket(self: Arc<Self>, socket: TcpStream, _permit: OwnedSemaphorePermit) {
        // With Nagle's algorithm on, the last message of each turn would wait 40 ms for an ACK.
        let _ = socket.set_nodelay(true);
        set_tcp_user_timeout(&socket, DEAD_PEER_TIMEOUT);
        let service = |request| async { Ok::<_, Infallible>(self.handle_request(request).await) };
        let _ = hyper::server::conn::http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(REQUEST_TIMEOUT)
            .max_buf_size(64 * 1024)
            .serve_connection(TokioIo::new(socket), hyper::service::service_fn(service))
            .with_upgrades()
            .await;
    }

    async fn handle_request(&self, request: HttpRequest) -> HttpResponse {
        let origin = match self.authenticator.check_origin(request.headers()) {
            Ok(origin) => origin,
            Err(error) => return error.into(),
        };
        let mut response = self.route_request(request).await.unwrap_or_else(Into::into);
        auth::add_auth_headers(&mut response, origin);
        response
    }

    async fn route_request(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        // This is a browser's CORS preflight, which never has the token.
        if request.method() == Method::OPTIONS {
            return Ok(build_empty_response(StatusCode::NO_CONTENT));
        }
        self.authenticator.check_token(request.headers())?;
        let config = self.find_agent(request.uri().path())?;
        let acquire_permit = || {
            let error_message =
                format!("{MAX_CONNECTION_COUNT} connections are open. Close one first.");
            let permit = self.connection_permits.clone().try_acquire_owned();
            let permit =
                permit.map_err(|_| HttpError(StatusCode::SERVICE_UNAVAILABLE, error_message))?;
            Ok(ConnectionPermit::new(config.clone(), permit))
        };
        match *request.method() {
            Method::GET if request.headers().contains_key(UPGRADE) => {
                websocket::accept_upgrade(request, acquire_permit()?)
            }
            Method::GET => self.connections.handle_get(&request),
            Method::POST => self.connections.handle_post(request, acquire_permit).await,
            Method::DELETE => self.connections.handle_delete(&request),
            _ => Err(HttpError(StatusCode::METHOD_NOT_ALLOWED, "use GET, POST or DELETE".into())),
        }
    }

    fn find_agent(&self, path: &str) -> Result<&Arc<AgentConfig>, HttpError> {
        let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
        let path = path.trim_end_matches('/');
        let matches_path = |agent: &&Arc<AgentConfig>| {
            path.strip_prefix("/acp/") == Some(&agent.profile.name)
                || (path == "/acp" && self.agents.len() == 1)
        };
        let format_error =
            || format!("no agent is here. Use {}.", self.list_agent_paths().join(" or "));
        self.agents
            .iter()
            .find(matches_path)
            .ok_or_else(|| HttpError(StatusCode::NOT_FOUND, format_error()))
    }
}
