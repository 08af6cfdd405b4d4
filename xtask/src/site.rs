//! Building and serving the static site.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::contents::Contents;
use crate::{movielens, release, tools};

/// How `stage`, which Trunk runs, is told what the site serves.
const CONTENTS: &str = "CINECODER_SITE";

/// The flags of `serve` and `dist`.
#[derive(Default)]
struct Flags<'a> {
    /// The name of a MovieLens set to make everything from.
    data: Option<&'a str>,
    for_download: Vec<&'a str>,
    /// The host's own files.
    given: Contents,
    for_trunk: Vec<&'a str>,
}

fn existing(path: &str) -> Result<PathBuf> {
    Path::new(path)
        .canonicalize()
        .with_context(|| path.to_owned())
}

impl<'a> Flags<'a> {
    fn parse(arguments: &[&'a str]) -> Result<Self> {
        let mut flags = Self::default();
        let mut arguments = arguments.iter().copied();
        while let Some(flag) = arguments.next() {
            let mut value = || {
                arguments
                    .next()
                    .with_context(|| format!("{flag} needs a value"))
            };
            match flag {
                "--data" => flags.data = Some(value()?),
                "--from" | "--md5" => flags.for_download.extend([flag, value()?]),
                "--bundle" => flags.given.bundle = Some(existing(value()?)?),
                "--model" => flags.given.model = Some(existing(value()?)?),
                "--stars" => flags.given.stars = Some(existing(value()?)?),
                "--licence" => flags.given.licence = Some(existing(value()?)?),
                "--credit" => flags.given.credit = Some(value()?.to_owned()),
                _ => flags.for_trunk.push(flag),
            }
        }
        ensure!(
            flags.data.is_none() || flags.given == Contents::default(),
            "--data makes the bundle, the models, the credit and the licence; pass none of them with it"
        );
        ensure!(
            flags.data.is_some() || flags.for_download.is_empty(),
            "--from and --md5 say how to fetch --data; pass that too"
        );
        Ok(flags)
    }
}

/// Makes what the site serves, and then has Trunk `build` or `serve` it.
fn trunk(shell: &Shell, command: &str, arguments: &[&str]) -> Result<()> {
    let flags = Flags::parse(arguments)?;
    let contents = match flags.data {
        Some(name) => movielens::prepare(shell, name, &flags.for_download)?,
        None => flags.given,
    };
    shell.set_var(CONTENTS, serde_json::to_string(&contents)?);
    tools::for_site(shell)?;
    let for_trunk = flags.for_trunk;
    Ok(cmd!(shell, "trunk {command} {for_trunk...}").run()?)
}

pub fn serve(shell: &Shell, arguments: &[&str]) -> Result<()> {
    trunk(shell, "serve", arguments)
}

pub fn dist(shell: &Shell, arguments: &[&str]) -> Result<()> {
    trunk(shell, "build", arguments)
}

/// Completes what Trunk has built.
pub fn stage(shell: &Shell) -> Result<()> {
    let staging = shell
        .var("TRUNK_STAGING_DIR")
        .context("Trunk runs this; use `cargo xtask dist`")?;
    let staging = Path::new(&staging);
    let contents: Contents = match shell.var(CONTENTS) {
        Ok(json) => serde_json::from_str(&json)?,
        Err(_) => Contents::default(),
    };
    contents.write(shell, &staging.join("data"))?;
    release::seal(shell, staging)
}
