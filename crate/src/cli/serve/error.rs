//! Errors as JSON.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::{Diagnostic, DiagnosticKind, Error};

/// A status, and the message for the client.
#[derive(Debug, PartialEq)]
pub struct ApiError(pub StatusCode, pub String);

impl ApiError {
    /// The request is valid JSON, but cannot be answered.
    pub fn invalid(message: impl ToString) -> Self {
        Self(StatusCode::UNPROCESSABLE_ENTITY, message.to_string())
    }

    pub fn unauthorized() -> Self {
        Self(
            StatusCode::UNAUTHORIZED,
            "send the server's token as Authorization: Bearer TOKEN".into(),
        )
    }

    pub fn overloaded() -> Self {
        Self(
            StatusCode::SERVICE_UNAVAILABLE,
            "the server is overloaded; try again".into(),
        )
    }

    /// The code that answers the request has panicked.
    pub fn internal() -> Self {
        Self(
            StatusCode::INTERNAL_SERVER_ERROR,
            "internal error; the server's standard error has the cause".into(),
        )
    }
}

/// The text of `diagnostic`, with each setting named as a request's field.
pub fn format_diagnostic(diagnostic: &Diagnostic) -> String {
    diagnostic.format(|name, value| match (name, value) {
        ("items", _) => "the server's --items".to_owned(),
        ("weights", _) => "--weights".to_owned(),
        ("genre", _) => "genres".to_owned(),
        (_, Some(value)) => format!("--{name} {value}"),
        (_, None) => name.replace('-', "_"),
    })
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            DiagnosticKind::Lookup => StatusCode::NOT_FOUND,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Self(status, format_diagnostic(&error))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Self(status, message) = self;
        let mut response = (status, Json(json!({ "error": message }))).into_response();
        let (name, value) = match status {
            StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, "1"),
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            _ => return response,
        };
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
        response
    }
}
