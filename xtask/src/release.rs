//! Tells the service worker which files make up this release of the site.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use xshell::Shell;

const PAGE: &str = "index.html";
const SERVICE_WORKER: &str = "service-worker.js";

/// A checksum, in the form that a browser's `fetch` can check.
fn checksum(bytes: &[u8]) -> String {
    format!("sha256-{}", BASE64_STANDARD.encode(digest(&SHA256, bytes)))
}

/// The checksum of every file under `folder`, by its address. Each address starts with `prefix`.
fn checksums(shell: &Shell, folder: &Path, prefix: &str) -> Result<BTreeMap<String, String>> {
    let mut found = BTreeMap::new();
    for path in shell.read_dir(folder)? {
        let name = path.file_name().context("a file has no name")?;
        let address = format!("{prefix}{}", name.display());
        if path.is_dir() {
            found.extend(checksums(shell, &path, &format!("{address}/"))?);
        } else {
            found.insert(address, checksum(&shell.read_binary_file(&path)?));
        }
    }
    Ok(found)
}

fn fill_in(shell: &Shell, file: &Path, blank: &str, value: &str) -> Result<()> {
    let text = shell.read_file(file)?;
    ensure!(text.contains(blank), "{} lacks {blank}", file.display());
    Ok(shell.write_file(file, text.replace(blank, value))?)
}

/// Gives the finished site in `folder` an id, which changes with any of its files.
pub fn seal(shell: &Shell, folder: &Path) -> Result<()> {
    let mut files = checksums(shell, folder, "")?;
    let id = checksum(json!(files).to_string().as_bytes());
    // These two are about to change.
    files.remove(PAGE);
    files.remove(SERVICE_WORKER);
    let release = json!({ "id": id, "checksums": files }).to_string();
    let quoted = Value::String(release).to_string();
    fill_in(shell, &folder.join(PAGE), "RELEASE_ID", &id)?;
    fill_in(
        shell,
        &folder.join(SERVICE_WORKER),
        r#""RELEASE_AS_JSON""#,
        &quoted,
    )
}
