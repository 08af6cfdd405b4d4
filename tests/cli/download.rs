//! `download`, against a server on this machine.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::ops::Range;

use super::TestDirectory;

const ZIP: &[u8] = include_bytes!("../../crate/data/ml-latest-small.zip");

/// Answers a request for `ml-100k.zip` with each status and part of it in turn. Gives the command
/// that makes them.
fn start_mock_server(responses: Vec<(&'static str, Range<usize>)>) -> String {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let command = format!(
        "download ml-100k --from http://{}/sets",
        server.local_addr().unwrap()
    );
    std::thread::spawn(move || {
        for (status, part) in responses {
            let (mut client, _) = server.accept().unwrap();
            let lines = BufReader::new(&client).lines().map(Result::unwrap);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            assert_eq!(request[0], "GET /sets/ml-100k.zip HTTP/1.1");
            assert!(part.start == 0 || request.contains(&format!("range: bytes={}-", part.start)));
            let content_length = ZIP.len() - part.start;
            write!(
                client,
                "HTTP/1.1 {status}\r\nContent-Length: {content_length}\r\n\r\n"
            )
            .unwrap();
            client.write_all(&ZIP[part]).unwrap();
        }
    });
    command
}

#[test]
fn only_a_complete_download_is_cached_under_its_name() {
    let directory = TestDirectory::new();
    directory.assert_fails(
        &start_mock_server(vec![("200 OK", 0..ZIP.len())]),
        "has the checksum",
    );
    directory.assert_fails(&start_mock_server(vec![("404 Not Found", 0..0)]), "404");
    directory.assert_fails("inspect ml-100k", "cinecoder download ml-100k");

    // The connection breaks, the server is busy, and then it sends the rest.
    let responses = vec![
        ("200 OK", 0..1000),
        ("503 Busy", 0..0),
        ("206 Partial Content", 1000..ZIP.len()),
    ];
    let command = format!(
        "{} --md5 {:x}",
        start_mock_server(responses),
        md5::compute(ZIP)
    );
    let output = directory.create_command(&command).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("licence"));
    assert!(directory.read(String::from_utf8_lossy(&output.stdout).trim()) == ZIP);
    assert_eq!(
        directory.run_json("inspect ml-100k")["interactions"],
        100_004
    );
    // The server has gone, so this succeeds only from the cache.
    directory.run(&command);
}
