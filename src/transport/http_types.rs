//! The HTTP request, response and error types that both network transports use.

use std::convert::Infallible;

use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::StatusCode;
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};

pub type HttpRequest = hyper::Request<Incoming>;
pub type HttpResponse = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;

/// A status code, and the error message for the response body.
pub struct HttpError(pub StatusCode, pub String);

pub fn build_empty_response(status: StatusCode) -> HttpResponse {
    let mut response = HttpResponse::default();
    *response.status_mut() = status;
    response
}

pub fn build_response(
    status: StatusCode,
    content_type: &'static str,
    body: UnsyncBoxBody<Bytes, Infallible>,
) -> HttpResponse {
    let mut response = build_empty_response(status).map(|_| body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

impl From<HttpError> for HttpResponse {
    fn from(HttpError(status, message): HttpError) -> Self {
        build_response(
            status,
            "text/plain; charset=utf-8",
            Full::from(message + "\n").boxed_unsync(),
        )
    }
}
