//! The shell commands in the README and the docs run, on small files with the names that they use.

use std::path::Path;
use std::process::Command;

use super::TestDirectory;
use super::logs::{DAY, TIMED_SALES, find_last_time, format_time};
use crate::library::{BUNDLED, get_input_path};

/// These use the network or a port, or take minutes, so they are parsed and not run.
const PARSED_ONLY: [&str; 6] = ["download", "serve", "reproduce", "bench", "tune", "doctor"];

/// The words of each simple command of `script`. Redirections are dropped, and nothing is expanded.
fn split_commands(script: &str) -> Vec<Vec<String>> {
    let script = script.replace("\\\n", " ") + "\n";
    let mut characters = script.chars();
    let mut commands = Vec::new();
    let mut words = Vec::new();
    let mut word = String::new();
    while let Some(character) = characters.next() {
        if character == '\'' || character == '"' {
            word.extend(characters.by_ref().take_while(|&it| it != character));
            continue;
        }
        let skips_line = "<>".contains(character) || character == '#' && word.is_empty();
        let ends_command = skips_line || "\n;&|".contains(character);
        if skips_line {
            characters.find(|&it| it == '\n');
        }
        if !ends_command && !character.is_whitespace() {
            word.push(character);
        } else if !word.is_empty() {
            words.push(std::mem::take(&mut word));
        }
        if ends_command && !words.is_empty() {
            commands.push(std::mem::take(&mut words));
        }
    }
    commands
}

/// The commands in the `sh` code blocks of a Markdown file.
fn extract_commands(path: &Path) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let blocks = text.split("```").skip(1).step_by(2);
    blocks
        .filter_map(|block| block.strip_prefix("sh\n"))
        .flat_map(split_commands)
        .collect()
}

fn create_command(directory: &TestDirectory, arguments: &[String]) -> Command {
    let mut command = directory.create_command("");
    command.args(arguments);
    command
}

/// Runs the command, or only parses it, and returns its error if it fails.
fn find_failure(directory: &TestDirectory, arguments: &[String], is_run: bool) -> Option<String> {
    let mut command = create_command(directory, arguments);
    // The arguments before `--help` are parsed first.
    let output = command
        .args((!is_run).then_some("--help"))
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    (!output.status.success()).then(|| format!("cinecoder {}\n{stderr}", arguments.join(" ")))
}

/// Writes a shop's files, whose log ends on 2024-06-30.
fn write_shop_files(directory: &TestDirectory) {
    const END: u32 = 1_719_705_600;
    let shift = END - find_last_time(&TIMED_SALES);
    let get_sku = |item: &str| {
        (u32::from(item.as_bytes()[0] - b'A') * 40) + item[1..].parse::<u32>().unwrap() - 9
    };
    let list_events = |end: u32| {
        let sales = TIMED_SALES
            .iter()
            .take(8000)
            .filter(move |sale| sale.time + shift < end);
        sales
            .zip(["view", "view", "cart", "purchase"].into_iter().cycle())
            .map(move |(sale, kind)| {
                let time = format_time(sale.time + shift, "%Y-%m-%dT%H:%M:%S");
                format!("{},s{},{kind},{time}", sale.user, get_sku(&sale.item))
            })
    };
    directory.write_lines(
        "events.csv",
        "customer,sku,type,timestamp",
        list_events(END),
    );
    directory.write_lines(
        "yesterday.csv",
        "customer,sku,type,timestamp",
        list_events(END - DAY),
    );
    for name in ["items.csv", "stock.csv"] {
        let rows = (1..=245).map(|sku| {
            let category = ["Shoes", "Coats", "Hats"][sku / 100];
            let [in_stock, brand] = [["yes", "no"][sku % 2], ["Acme", "Zenith", "Apex"][sku % 3]];
            format!(
                "s{sku},Product {sku},{category},{in_stock},{brand},{}",
                sku % 50
            )
        });
        directory.write_lines(name, "sku,title,category,in_stock,brand,price", rows);
    }
}

/// Writes the files that pages use without creating them.
fn write_example_files(directory: &TestDirectory) {
    let copy_file = |source: &str, names: &[&str]| {
        names
            .iter()
            .for_each(|name| directory.write(name, directory.read(source)));
    };
    write_shop_files(directory);
    directory.run("train yesterday.csv --weights view=1,cart=3,purchase=6 --items items.csv --out shop.safetensors");
    copy_file("shop.safetensors", &["yesterday.safetensors"]);
    directory.write("pairs.csv", "user,item\nc1,s2\n1,1\n");

    directory.run("subsample --users 300 --max-items 400 --out ratings.csv");
    let films = BUNDLED.catalog.iter().map(|film| {
        format!(
            "{},\"{}\",{}",
            film.id,
            film.to_string().replace('"', "\"\""),
            film.genres.join("|")
        )
    });
    directory.write_lines("movies.csv", "movieId,title,genres", films);
    copy_file("movies.csv", &["films.csv"]);
    directory.run("subsample ratings.csv --out films.bundle");
    copy_file("films.bundle", &["ml-1m", "ml-16m", "ml-20m", "ml-32m"]);
    copy_file("ratings.csv", &["users.csv", "train.csv"]);
    copy_file("letterboxd-ratings.csv", &["letterboxd.csv"]);
    copy_file("letterboxd-hearts.zip", &["letterboxd.zip"]);
    directory.write("sold-out.txt", "1\n");
    directory.write("tuned.toml", "epochs = 2\n");
    directory.run("train ratings.csv --epochs 2 --out films.safetensors");
    directory.run("train ratings.csv --preset ratings --epochs 2 --out stars.safetensors");

    directory.run("split ratings.csv --before 2010-01-01 --out dated");
    directory.run("train dated/train.csv --epochs 2 --out new.safetensors");
    directory.run("recommend new.safetensors --history dated/train.csv --out als.csv");
    copy_file(
        "new.safetensors",
        &["old.safetensors", "places.safetensors"],
    );
    std::fs::create_dir(directory.resolve_path("gowalla")).unwrap();
    copy_file("dated/train.csv", &["past.csv", "gowalla/train.txt"]);
    copy_file("dated/test_target.csv", &["next.csv", "gowalla/test.txt"]);
}

#[test]
#[cfg(unix)]
fn the_shop_guide_runs_from_its_two_files() {
    let directory = TestDirectory::new();
    write_shop_files(&directory);
    let mut server = None;
    let mut request_count = 0;
    for words in extract_commands(&get_input_path("../../docs/shop.md")) {
        let arguments = &words[1..];
        match words[0].as_str() {
            "cinecoder" if arguments[0] == "serve" => {
                server = Some(super::http::LocalServer::start(create_command(
                    &directory, arguments,
                )));
            }
            "cinecoder" => assert_eq!(find_failure(&directory, arguments, true), None),
            "curl" => {
                let (_, path) = arguments
                    .iter()
                    .find_map(|it| it.split_once(":8000"))
                    .unwrap();
                let body = arguments.iter().skip_while(|it| *it != "-d").nth(1);
                let answer = server
                    .as_ref()
                    .unwrap()
                    .send_request(path, body.map(String::as_str));
                assert!(body.is_none() || answer["items"][0].is_object(), "{answer}");
                request_count += 1;
            }
            "cp" | "mv" => {
                let status = Command::new(&words[0])
                    .args(arguments)
                    .current_dir(directory.resolve_path(""))
                    .status();
                assert!(status.unwrap().success(), "{words:?}");
            }
            program => panic!("the guide runs {program}, which this test does not support"),
        }
    }
    assert!(request_count > 0 && directory.resolve_path("shop.safetensors").exists());
}

#[test]
fn every_documented_command_runs_or_parses() {
    let directory = TestDirectory::new();
    write_example_files(&directory);
    let entries = get_input_path("../../docs").read_dir().unwrap();
    let mut pages: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    pages.retain(|path| path.extension().is_some_and(|it| it == "md"));
    pages.sort();
    pages.insert(0, get_input_path("../../README.md"));
    let mut failures = Vec::new();
    let mut run_count = 0;
    for page in pages {
        for words in extract_commands(&page)
            .iter()
            .filter(|words| words[0] == "cinecoder")
        {
            let is_run = !words.iter().any(|word| {
                PARSED_ONLY.contains(&word.as_str()) || ["gpu", "cuda"].contains(&word.as_str())
            });
            run_count += usize::from(is_run);
            failures.extend(
                find_failure(&directory, &words[1..], is_run)
                    .map(|it| format!("{}: {it}", page.display())),
            );
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(run_count >= 20, "only {run_count} commands were found");
}
