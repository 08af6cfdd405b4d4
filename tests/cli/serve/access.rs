//! The token, the `Host` header, CORS, and who may name a user.

use serde_json::json;

use super::process::ServerProcess;
use super::shop::create_shop;
use crate::cli::TestDirectory;

const USER_SECRET: &str = "pepper";
/// `printf c1 | openssl dgst -sha256 -hmac pepper`
const C1_SIGNATURE: &str = "b22e7cea6a8cc1e859b140bac436e5a7f2d3239d70829bf40a073a5c95c4c64e";
const BEARER: &str = "Authorization: Bearer sesame";
const ORIGIN: &str = "Origin: https://shop.example";

fn start_with_secrets(
    directory: &TestDirectory,
    flags: &str,
    token: &str,
    user_secret: &str,
) -> ServerProcess {
    let command = directory.create_command(&format!(
        "serve model --port 0 --history orders.csv {flags}"
    ));
    ServerProcess::spawn(command, token, user_secret)
}

/// The statuses for a history, for an unsigned user, for a signed user, and for another user's signature.
fn list_statuses(server: &ServerProcess, headers: &[&str]) -> [u16; 4] {
    [
        json!({"history": ["s1"]}),
        json!({"user": "c1"}),
        json!({"user": "c1", "user_signature": C1_SIGNATURE}),
        json!({"user": "c2", "user_signature": C1_SIGNATURE}),
    ]
    .map(|body| {
        server
            .send_request("POST /recommend", headers, &body.to_string())
            .status
    })
}

#[test]
fn a_token_guards_everything_but_health() {
    let directory = create_shop();
    let server = start_with_secrets(&directory, "", "sesame", "");
    let get_status = |line, headers: &[&str]| server.send_request(line, headers, "").status;
    assert_eq!(get_status("GET /similar/s1", &[BEARER]), 200);
    assert_eq!(
        get_status("GET /similar/s1", &["Authorization: Bearer barley"]),
        401
    );
    assert_eq!(get_status("GET /metrics", &[]), 401);
    assert_eq!(get_status("GET /health", &[]), 200);
    assert_eq!(list_statuses(&server, &[]), [401; 4]);
}

#[test]
fn an_address_other_than_loopback_needs_a_token() {
    // The model is absent, so nothing could listen even if the check failed.
    TestDirectory::new().assert_fails("serve absent --host 0.0.0.0", "CINECODER_TOKEN");
}

#[test]
fn a_signature_replaces_the_token_for_its_own_user_only() {
    let directory = create_shop();
    let server = start_with_secrets(&directory, "", "sesame", USER_SECRET);
    assert_eq!(list_statuses(&server, &[BEARER, ORIGIN]), [200; 4]);
    assert_eq!(list_statuses(&server, &[]), [401, 401, 200, 401]);
    assert_eq!(server.send_request("POST /recommend", &[], "{").status, 401);
    assert_eq!(server.send_request("GET /similar/s1", &[], "").status, 401);
}

#[test]
fn without_a_token_a_possible_browser_needs_a_signature() {
    let directory = create_shop();
    let private = start_with_secrets(&directory, "", "", USER_SECRET);
    assert_eq!(list_statuses(&private, &[]), [200; 4]);
    assert_eq!(list_statuses(&private, &[ORIGIN]), [200, 403, 200, 403]);
    let public = start_with_secrets(&directory, "--cors https://shop.example", "", USER_SECRET);
    assert_eq!(list_statuses(&public, &[ORIGIN]), [200, 403, 200, 403]);
    assert_eq!(list_statuses(&public, &[]), [200, 403, 200, 403]);
    let without_secret = start_with_secrets(&directory, "--cors https://shop.example", "", "");
    assert_eq!(
        list_statuses(&without_secret, &[ORIGIN]),
        [200, 403, 403, 403]
    );
}

#[test]
fn cors_is_open_to_the_named_origins_only() {
    let directory = create_shop();
    let server = start_with_secrets(
        &directory,
        "--cors https://Shop.example:443/ --cors http://localhost:3000",
        "sesame",
        "",
    );
    let find_allowed_origin = |server: &ServerProcess, line, origin| {
        let response =
            server.send_request(line, &[origin, "Access-Control-Request-Method: POST"], "");
        response
            .get_header("access-control-allow-origin")
            .map(String::from)
    };
    // A preflight carries no token, and a page must be able to read a 401.
    for line in ["OPTIONS /recommend", "POST /recommend"] {
        assert_eq!(
            find_allowed_origin(&server, line, ORIGIN).as_deref(),
            Some("https://shop.example")
        );
        assert_eq!(
            find_allowed_origin(&server, line, "Origin: https://other.example"),
            None
        );
    }
    assert_eq!(
        find_allowed_origin(&ServerProcess::start(&directory, ""), "GET /health", ORIGIN),
        None
    );
    for origin in [
        "*",
        "shop.example",
        "https://shop.example/cart",
        "https://*.example",
    ] {
        directory.assert_fails(
            &format!("serve absent --cors {origin}"),
            "expected one origin",
        );
    }
}

#[test]
fn an_unprotected_loopback_server_rejects_other_host_names() {
    let directory = create_shop();
    let list_host_statuses = |server: ServerProcess| {
        [
            "localhost:8000",
            "127.0.0.1",
            "[::1]:8000",
            "shop.example",
            "localhost.example",
        ]
        .map(|host| {
            server
                .send_request("GET /similar/s1", &[&format!("Host: {host}"), BEARER], "")
                .status
        })
    };
    assert_eq!(
        list_host_statuses(ServerProcess::start(&directory, "")),
        [200, 200, 200, 403, 403]
    );
    assert_eq!(
        list_host_statuses(ServerProcess::start(&directory, "--no-token")),
        [200; 5]
    );
    assert_eq!(
        list_host_statuses(start_with_secrets(&directory, "", "sesame", "")),
        [200; 5]
    );
}
