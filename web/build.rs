//! The build script of both the page and its worker.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;

/// All that decides what a worker does and says, as seen from either package.
const SOURCES: [&str; 4] = [
    "../../crate/src",
    "../../shaders/src",
    "../protocol/src",
    "../worker/src",
];

fn hash_files(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_file() {
        std::fs::read(path)?.hash(hasher);
    } else if path.is_dir() {
        let mut entries = path.read_dir()?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_key(|entry| entry.file_name());
        for entry in entries {
            hash_files(&entry.path(), hasher)?;
        }
    }
    Ok(())
}

/// Gives both one mark, by which the page knows a worker of another build, such as a cached one.
fn mark_sources() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for folder in SOURCES {
        println!("cargo::rerun-if-changed={folder}");
        hash_files(Path::new(folder), &mut hasher)?;
    }
    println!("cargo::rustc-env=CINECODER_SOURCES={:x}", hasher.finish());
    Ok(())
}

/// Leaves function names out of the wasm, where they outweigh the code. Cargo's own `strip` would
/// also drop the list of target features, which wasm-bindgen needs.
///
/// It also exports the static constructors, of which CubeCL has many. Unless they are
/// exported, the linker runs them again on every call from JavaScript.
fn link_wasm() {
    println!("cargo::rustc-link-arg=--strip-all");
    println!("cargo::rustc-link-arg=--keep-section=target_features");
    println!("cargo::rustc-link-arg=--export=__wasm_call_ctors");
}

fn main() -> io::Result<()> {
    if std::env::var("CARGO_CFG_TARGET_FAMILY").is_ok_and(|family| family == "wasm") {
        link_wasm();
    }
    mark_sources()
}
