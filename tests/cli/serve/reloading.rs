//! Replacing the model, the item table and the histories while the server runs.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::json;

use super::process::ServerProcess;
use super::shop::{ITEM_COUNT, create_shop, format_items, format_orders, replace_file};

#[test]
fn no_request_fails_while_files_are_replaced_and_rejected() {
    let directory = create_shop();
    let server = ServerProcess::start(&directory, "--items items.csv --history orders.csv");
    let request = json!({"user": "c1", "where": ["price>=1000"]});
    let is_finished = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let client = scope.spawn(|| {
            while !is_finished.load(Relaxed) {
                assert_eq!(server.post_recommend(&request)["source"], "personal");
            }
        });
        let changes = scope.spawn(|| {
            let checksum = server.get_path("/health")["checksum"].clone();
            directory.write("model", "corrupt");
            server.wait_for_health("status", "stale");
            assert_eq!(server.read_metric("stale"), 1);
            // The corrupt model does not block a new item table.
            replace_file(
                &directory,
                "items.csv",
                format_items("s", ITEM_COUNT).replace("s0,k0,b0,0", "s0,k0,b0,1000"),
            );
            server.wait_for_log("Reloaded only the item table");
            directory.run("train orders.csv --epochs 2 --out model");
            server.wait_for_health("reloads", 1);
            assert_ne!(server.get_path("/health")["checksum"], checksum);
            assert_eq!(server.read_metric("stale"), 0);
        });
        let result = changes.join();
        is_finished.store(true, Relaxed);
        assert!(result.is_ok() && client.join().is_ok());
    });
    assert_eq!(server.recommend_ids(&request), ["s0"]);
}

#[test]
fn a_model_is_not_served_until_the_other_files_fit_it() {
    let directory = create_shop();
    let server = ServerProcess::start(&directory, "--items items.csv --history orders.csv");
    let request = json!({"user": "c1", "where": ["price<=50"]});
    let before = server.post_recommend(&request);
    directory.write("renamed.csv", format_orders("t"));
    directory.run("train renamed.csv --epochs 2 --out model");
    server.wait_for_health("status", "stale");
    assert_eq!(server.post_recommend(&request), before);

    replace_file(&directory, "items.csv", format_items("t", ITEM_COUNT));
    server.wait_for_log("none of the items of the history");
    assert_eq!(server.post_recommend(&request), before);

    replace_file(&directory, "orders.csv", format_orders("t"));
    server.wait_for_health("status", "ok");
    let ids = server.recommend_ids(&request);
    assert!(
        ids.len() == 10 && ids.iter().all(|id| id.starts_with('t')),
        "{ids:?}"
    );
}

#[test]
fn truncated_histories_are_rejected_and_the_served_ones_follow_a_new_model() {
    let directory = create_shop();
    let server = ServerProcess::start(&directory, "--history orders.csv");
    let orders = format_orders("s");
    replace_file(
        &directory,
        "orders.csv",
        orders.split_inclusive('\n').take(100).collect::<String>(),
    );
    server.wait_for_log("may be truncated");
    // The item `a` sorts first, so every other item's index changes.
    directory.write("next.csv", orders.clone() + "c0,a,1700000000\n");
    directory.run("train next.csv --epochs 2 --out model");
    server.wait_for_health("items", ITEM_COUNT + 1);
    assert_eq!(server.get_path("/health")["status"], "stale");
    let answer = server.post_recommend(&json!({"user": "c299"}));

    replace_file(&directory, "orders.csv", orders);
    server.wait_for_health("status", "ok");
    assert_eq!(server.post_recommend(&json!({"user": "c299"})), answer);
}

#[test]
fn a_table_that_is_being_written_is_not_served() {
    let directory = create_shop();
    let server = ServerProcess::start(&directory, "--items items.csv");
    let request = json!({"history": ["s1"], "where": ["price>=0"], "k": ITEM_COUNT});
    let before = server.post_recommend(&request);
    let table = format_items("s", ITEM_COUNT);
    let mut file = std::fs::File::create(directory.resolve_path("items.csv")).unwrap();
    let mut written = 0;
    for (length, reason) in [
        (format_items("s", 50).len(), "may be truncated"),
        (format_items("s", 200).len() + 6, "ends within a line"),
        (format_items("s", 230).len(), "may still be being written"),
    ] {
        file.write_all(&table.as_bytes()[written..length]).unwrap();
        written = length;
        server.wait_for_log(reason);
        assert_eq!(server.post_recommend(&request), before, "{reason}");
    }
    // A shorter table that stays unchanged is taken to be complete.
    server.wait_for_health("reloads", 1);
    assert!(server.recommend_ids(&request).len() <= 230);
}

#[test]
fn a_table_that_has_lost_a_column_is_served_only_after_sighup() {
    let directory = create_shop();
    let server = ServerProcess::start(&directory, "--items items.csv");
    let request = json!({"history": ["s1"], "where": ["price<=20"]});
    let before = server.post_recommend(&request);
    replace_file(
        &directory,
        "items.csv",
        format_items("s", ITEM_COUNT).replace("price", "cost"),
    );
    server.wait_for_log(r#"has lost the column "price""#);
    server.wait_for_health("status", "stale");
    assert_eq!(server.post_recommend(&request), before);
    #[cfg(unix)]
    {
        server.send_signal("HUP");
        server.wait_for_health("status", "ok");
        assert_eq!(
            server.post_recommend(&json!({"history": ["s1"], "where": ["cost<=20"]})),
            before
        );
    }
}

#[test]
#[cfg(unix)]
fn sighup_reloads_unchanged_files() {
    let directory = create_shop();
    let server = ServerProcess::start(&directory, "--history orders.csv");
    let before = server.post_recommend(&json!({"user": "c1"}));
    server.send_signal("HUP");
    server.wait_for_health("reloads", 1);
    assert_eq!(server.post_recommend(&json!({"user": "c1"})), before);
}

#[test]
#[cfg(target_os = "linux")]
fn a_reload_that_fails_on_io_is_retried() {
    let directory = create_shop();
    let server = ServerProcess::start(&directory, "");
    server.wait_for_health("status", "ok");
    let (_, hard_limit) = rlimit::Resource::NOFILE.get().unwrap();
    let set_descriptor_limit = |limit| {
        rlimit::prlimit(
            server.child.id() as _,
            rlimit::Resource::NOFILE,
            Some((limit, hard_limit)),
            None,
        )
        .unwrap()
    };
    set_descriptor_limit(0);
    replace_file(&directory, "model", directory.read("model"));
    server.wait_for_log("os error 24");
    set_descriptor_limit(hard_limit.min(1024));
    server.wait_for_health("reloads", 1);
    assert_eq!(server.get_path("/health")["status"], "ok");
}
