//! Who may call the server: the bearer token, the `Host` header, CORS, and signed user ids.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use anyhow::ensure;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use ring::hmac;
use subtle::ConstantTimeEq;
use tower_http::cors::{AllowOrigin, CorsLayer};

use super::error::ApiError;

const TOKEN_VARIABLE: &str = "CINECODER_TOKEN";
const USER_SECRET_VARIABLE: &str = "CINECODER_USER_SECRET";
const PREFLIGHT_MAX_AGE: Duration = Duration::from_secs(3600);

/// What a request's headers prove.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privilege {
    /// The server has a token, and the request lacks it.
    Unauthenticated,
    /// The request may come from a browser, so it needs a signature to name a user.
    Public,
    /// The request comes from a back end, which may name any user.
    Trusted,
}

pub struct AccessPolicy {
    token: Option<String>,
    user_key: Option<hmac::Key>,
    origins: Vec<HeaderValue>,
    /// The value of `--host`, if the `Host` header is checked.
    checked_host: Option<String>,
}

fn read_secret(variable: &str) -> Option<String> {
    let value = std::env::var(variable).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// An origin as a browser sends it: in lower case, and without a path or a default port.
pub fn parse_origin(text: &str) -> Result<HeaderValue, &'static str> {
    let parse = || {
        let text = text.trim_end_matches('/').to_ascii_lowercase();
        let (scheme, authority) = text.split_once("://")?;
        let is_valid = !scheme.is_empty()
            && !text.contains(['*', '@', ','])
            && authority.parse::<Authority>().is_ok();
        let origin = match scheme {
            "http" => text.strip_suffix(":80"),
            "https" => text.strip_suffix(":443"),
            _ => None,
        };
        HeaderValue::from_str(origin.unwrap_or(&text))
            .ok()
            .filter(|_| is_valid)
    };
    parse().ok_or("expected one origin like https://shop.example, with no path and no wildcard")
}

fn decode_hex(text: &str) -> Option<Vec<u8>> {
    let decode_digit = |digit: u8| char::from(digit).to_digit(16);
    let decode_byte =
        |&[high, low]: &[u8; 2]| Some((decode_digit(high)? << 4 | decode_digit(low)?) as u8);
    match text.as_bytes().as_chunks() {
        (pairs, []) => pairs.iter().map(decode_byte).collect(),
        _ => None,
    }
}

impl AccessPolicy {
    /// The policy for a server on `host`, which resolves to `address`.
    pub fn from_environment(
        host: &str,
        address: IpAddr,
        no_token: bool,
        origins: Vec<HeaderValue>,
    ) -> anyhow::Result<Self> {
        let token = read_secret(TOKEN_VARIABLE);
        ensure!(
            !(no_token && token.is_some()),
            "--no-token is given, and {TOKEN_VARIABLE} is set; choose one"
        );
        let relies_on_loopback = token.is_none() && !no_token;
        ensure!(
            address.is_loopback() || !relies_on_loopback,
            "other machines can reach {host}; set {TOKEN_VARIABLE} to a secret that they must send as a bearer token, or pass --no-token"
        );
        Ok(Self {
            token,
            user_key: read_secret(USER_SECRET_VARIABLE)
                .map(|secret| hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes())),
            origins,
            checked_host: relies_on_loopback.then(|| host.to_ascii_lowercase()),
        })
    }

    /// The layer that answers preflight requests, if any origin is allowed.
    pub fn create_cors_layer(&self) -> Option<CorsLayer> {
        (!self.origins.is_empty()).then(|| {
            CorsLayer::new()
                .allow_origin(AllowOrigin::list(self.origins.clone()))
                .allow_methods([Method::GET, Method::POST])
                .allow_headers([header::AUTHORIZATION, header::CONTENT_TYPE])
                .expose_headers([header::RETRY_AFTER])
                .max_age(PREFLIGHT_MAX_AGE)
        })
    }

    /// Rejects DNS rebinding, in which a page reaches a loopback address under its own host name.
    pub fn check_host(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        let Some((own_name, value)) = self.checked_host.as_ref().zip(headers.get(header::HOST))
        else {
            return Ok(());
        };
        let is_local = |authority: Authority| {
            let name = authority.host().trim_end_matches('.').to_ascii_lowercase();
            let is_address = name.starts_with('[') || name.parse::<Ipv4Addr>().is_ok();
            is_address || name == "localhost" || name.ends_with(".localhost") || name == *own_name
        };
        Authority::try_from(value.as_bytes()).is_ok_and(is_local).ok_or_else(|| {
            let message = format!("the Host header must be localhost or an IP address; for other names, set {TOKEN_VARIABLE} or pass --no-token");
            ApiError(StatusCode::FORBIDDEN, message)
        })
    }

    pub fn find_privilege(&self, headers: &HeaderMap) -> Privilege {
        let Some(token) = &self.token else {
            // With `--cors` the server is public, and any client can omit the `Origin` header.
            let is_back_end = self.origins.is_empty() && !headers.contains_key(header::ORIGIN);
            return if is_back_end {
                Privilege::Trusted
            } else {
                Privilege::Public
            };
        };
        let credentials = headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '));
        let is_valid = credentials.is_some_and(|(scheme, given)| {
            scheme.eq_ignore_ascii_case("bearer")
                && bool::from(given.as_bytes().ct_eq(token.as_bytes()))
        });
        if is_valid {
            Privilege::Trusted
        } else {
            Privilege::Unauthenticated
        }
    }

    /// Whether a signature in the body of `/recommend` can replace the token.
    pub fn accepts_signatures(&self) -> bool {
        self.user_key.is_some()
    }

    /// Checks that a `/recommend` request may be answered, for `user` if it names one.
    pub fn authorize_user(
        &self,
        privilege: Privilege,
        user: Option<&str>,
        signature: Option<&str>,
    ) -> Result<(), ApiError> {
        let verify_signature = || {
            hmac::verify(
                self.user_key.as_ref()?,
                user?.as_bytes(),
                &decode_hex(signature?)?,
            )
            .ok()
        };
        match privilege {
            Privilege::Trusted => Ok(()),
            Privilege::Public if user.is_none() => Ok(()),
            _ if verify_signature().is_some() => Ok(()),
            Privilege::Unauthenticated => Err(ApiError::unauthorized()),
            Privilege::Public => {
                let message = format!(
                    "user needs user_signature: the HMAC-SHA256 of the id under the server's {USER_SECRET_VARIABLE}, in hex"
                );
                Err(ApiError(StatusCode::FORBIDDEN, message))
            }
        }
    }
}
