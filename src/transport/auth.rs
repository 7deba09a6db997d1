//! Authenticates requests by their bearer token and their origin. An authenticated client can run
//! commands.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use hyper::StatusCode;
use hyper::header::{self, HeaderMap, HeaderValue};
use percent_encoding::percent_decode_str;
use subtle::ConstantTimeEq;

use super::http_types::{HttpError, HttpResponse};

/// A browser can't set a header on a WebSocket, but it can offer `bearer.TOKEN` as a subprotocol.
/// Unlike a query string, that stays out of the logs of proxies.
const BEARER_PROTOCOL_PREFIX: &str = "bearer.";

/// It has no `Debug` or `Display`, so that it can't be logged.
pub struct BearerToken(pub String);

impl BearerToken {
    pub fn generate() -> Self {
        Self(uuid::Uuid::new_v4().simple().to_string())
    }

    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        ensure!(!text.is_empty(), "it is empty");
        let is_valid_in_header = text.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(
            is_valid_in_header,
            "it has a space or a character outside ASCII, which a header can't hold"
        );
        Ok(Self(text.to_owned()))
    }
}

pub struct Authenticator {
    token: BearerToken,
    allowed_origins: Vec<String>,
}

/// Lists the subprotocols that a WebSocket client offers.
pub fn list_subprotocols(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lists = headers.get_all(header::SEC_WEBSOCKET_PROTOCOL).into_iter();
    lists.flat_map(|list| list.to_str().unwrap_or_default().split(',')).map(str::trim)
}

impl Authenticator {
    /// `local_address` is allowed as an origin too, since some clients that are not browsers send
    /// it. The Host header can't be used for that, because a web page can point its own domain at
    /// this address (DNS rebinding).
    pub fn new(
        token: BearerToken,
        mut allowed_origins: Vec<String>,
        local_address: SocketAddr,
    ) -> Self {
        allowed_origins.extend([
            format!("http://{local_address}"),
            format!("http://localhost:{}", local_address.port()),
        ]);
        Self { token, allowed_origins }
    }

    /// Returns the request's origin, if it has one. Fails if that is not allowed.
    pub(super) fn check_origin(
        &self,
        headers: &HeaderMap,
    ) -> Result<Option<HeaderValue>, HttpError> {
        match headers.get(header::ORIGIN) {
            Some(origin) if self.allowed_origins.iter().all(|allowed| origin != allowed) => {
                Err(HttpError(
                    StatusCode::FORBIDDEN,
                    format!("the origin {origin:?} is not allowed. Add it with --allow-origin."),
                ))
            }
            origin => Ok(origin.cloned()),
        }
    }

    /// Fails unless the request has the token.
    pub(super) fn check_token(&self, headers: &HeaderMap) -> Result<(), HttpError> {
        let get_header_token = || {
            let (scheme, token) =
                headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
            scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().as_bytes().to_vec())
        };
        let get_subprotocol_token = || {
            let token = list_subprotocols(headers)
                .find_map(|name| name.strip_prefix(BEARER_PROTOCOL_PREFIX))?;
            Some(percent_decode_str(token).collect())
        };
        let message = match get_header_token().or_else(get_subprotocol_token) {
            Some(token) if token.ct_eq(self.token.0.as_bytes()).into() => return Ok(()),
            Some(_) => "the token is wrong",
            None => "send the token, as `Authorization: Bearer TOKEN`",
        };
        Err(HttpError(StatusCode::UNAUTHORIZED, message.into()))
    }
}

/// Adds `WWW-Authenticate` to a 401, and the CORS headers that let a page at `origin` read the
/// response.
pub(super) fn add_auth_headers(response: &mut HttpResponse, origin: Option<HeaderValue>) {
    let is_unauthorized = response.status() == StatusCode::UNAUTHORIZED;
    let headers = response.headers_mut();
    let value = HeaderValue::from_static;
    if is_unauthorized {
        headers.insert(header::WWW_AUTHENTICATE, value("Bearer"));
    }
    let Some(origin) = origin else { return };
    headers.extend([
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin),
        (header::VARY, value("Origin")),
        (header::ACCESS_CONTROL_ALLOW_METHODS, value("GET, POST, DELETE")),
        (
            header::ACCESS_CONTROL_ALLOW_HEADERS,
            value("Authorization, Content-Type, Acp-Connection-Id, Acp-Session-Id"),
        ),
        // The TypeScript SDK asks for cookies to be sent. None is ever read here.
        (header::ACCESS_CONTROL_ALLOW_CREDENTIALS, value("true")),
        (header::ACCESS_CONTROL_EXPOSE_HEADERS, value("Acp-Connection-Id")),
        (header::ACCESS_CONTROL_MAX_AGE, value("600")),
    ]);
}
