//! `cargo xtask`: serves, builds and tests the project, installing what that takes.

mod checks;
mod contents;
mod fuzz;
mod movielens;
mod release;
mod site;
mod tools;

use std::path::Path;

use anyhow::{Context, Result, bail};
use xshell::Shell;

const USAGE: &str = "cargo xtask serve [FLAGS]        serve the page at http://127.0.0.1:8080
cargo xtask dist [FLAGS]         build the site into dist/
cargo xtask test                 run the lints and the tests
cargo xtask test --cpu-only      lint, build and run the command without the gpu feature
cargo xtask test --ndarray       run the kernels' tests with burn's ndarray too
cargo xtask fuzz PARSER SECONDS  fuzz table, bundle, titles or export

FLAGS say what the site serves, if not the bundled data. Any others go to Trunk.
  --data ml-32m [--from URL] [--md5 HEX]                                 download a MovieLens set, and train on it
  --model FILE --stars FILE --bundle FILE --credit TEXT --licence FILE   any of your own";

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    let shell = Shell::new()?;
    // Asked at run time, since another checkout that shares the target folder may have built this.
    let own = shell
        .var("CARGO_MANIFEST_DIR")
        .context("run this as `cargo xtask`")?;
    shell.change_dir(
        Path::new(&own)
            .parent()
            .expect("xtask lies in the workspace"),
    );
    match arguments[..] {
        ["serve", ref flags @ ..] => site::serve(&shell, flags),
        ["dist", ref flags @ ..] => site::dist(&shell, flags),
        ["stage"] => site::stage(&shell),
        ["test"] => checks::all(&shell),
        ["test", "--cpu-only"] => checks::check_cpu_only(&shell),
        ["test", "--ndarray"] => checks::ndarray(&shell),
        ["fuzz", parser, seconds] => fuzz::run(&shell, parser, seconds),
        _ => bail!("usage:\n{USAGE}"),
    }
}
