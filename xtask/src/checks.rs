//! The lints and the tests. They share one native and one wasm profile, since each profile means
//! another build of burn.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::site;
use crate::tools::{self, NPM, WASM};

const TESTED: [&str; 6] = [
    "--locked",
    "--release",
    "--package",
    "cinecoder",
    "--package",
    "cinecoder-worker",
];

pub fn all(shell: &Shell) -> Result<()> {
    cmd!(shell, "rustup component add rustfmt clippy").run()?;
    cmd!(shell, "rustup target add {WASM}").run()?;
    cmd!(shell, "cargo fmt --all --check").run()?;
    cmd!(shell, "cargo fetch --locked").run()?;

    // Each of the two builds leaves a core idle for minutes at a time, so they run side by side.
    let beside = shell.clone();
    let native = std::thread::spawn(move || lint_and_build_tests(&beside));
    let python = lint_and_build_site(shell);
    native.join().expect("a build does not panic")?;
    let python = python?;

    cmd!(shell, "cargo test {TESTED...}").run()?;
    for name in list_supported_precision_tests() {
        cmd!(shell, "cargo test {TESTED...} --lib -- --ignored {name}").run()?;
    }
    test_wheel(shell, &python)?;
    Ok(cmd!(shell, "{NPM} --prefix tests test")
        .env("CINECODER", tools::cli(shell))
        .run()?)
}

/// The tests of 16-bit products that this processor can run. The others are reported as ignored.
fn list_supported_precision_tests() -> Vec<&'static str> {
    #[cfg(target_arch = "x86_64")]
    let tests = [
        (is_x86_feature_detected!("avx512bf16"), "bfloat16_matmuls"),
        (
            is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
            "int16_matmuls",
        ),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let tests: [(bool, &str); 0] = [];
    let supported = tests.into_iter().filter(|&(is_supported, _)| is_supported);
    supported.map(|(_, name)| name).collect()
}

fn lint_and_build_tests(shell: &Shell) -> Result<()> {
    let packages = [
        "cinecoder",
        "cinecoder-python",
        "cinecoder-shaders",
        "cinecoder-worker",
    ];
    clippy(shell, &packages, &["--release"])?;
    Ok(cmd!(shell, "cargo test {TESTED...} --no-run").run()?)
}

/// Installs the tools too, and gives the Python among them.
fn lint_and_build_site(shell: &Shell) -> Result<PathBuf> {
    tools::for_wgpu(shell)?;
    tools::for_browser(shell)?;
    let python = tools::for_python(shell)?;
    shell.set_var("PYTHON", &python);
    shell.set_var("PYO3_PYTHON", &python);

    cmd!(shell, "{NPM} --prefix tests run lint").run()?;
    lint_python(shell, &python)?;
    let wasm = ["--profile", "wasm", "--target", WASM];
    clippy(shell, &["xtask"], &[])?;
    clippy(shell, &["cinecoder-fuzz"], &[])?;
    clippy(shell, &["cinecoder-page", "cinecoder-protocol"], &wasm)?;
    clippy(shell, &["cinecoder-worker"], &wasm)?;
    site::dist(shell, &[])?;
    Ok(python)
}

fn lint_python(shell: &Shell, python: &Path) -> Result<()> {
    let folders = ["bench", "crate/examples", "python"];
    cmd!(
        shell,
        "{python} -m ruff format --no-cache --check {folders...}"
    )
    .run()?;
    cmd!(shell, "{python} -m ruff check --no-cache {folders...}").run()?;
    let cache = tools::target(shell).join("mypy");
    for (source, config) in [
        ("bench", "bench/mypy.ini"),
        ("crate/examples", "bench/mypy.ini"),
        ("python/cinecoder", "python/pyproject.toml"),
    ] {
        cmd!(
            shell,
            "{python} -m mypy --strict --cache-dir {cache} --config-file {config} {source}"
        )
        .run()?;
    }
    Ok(())
}

/// Packages are checked together only if they are built together, and so with the same features.
fn clippy(shell: &Shell, packages: &[&str], build: &[&str]) -> Result<()> {
    let packages = packages.iter().flat_map(|package| ["--package", package]);
    Ok(cmd!(
        shell,
        "cargo clippy --locked {packages...} --all-targets {build...} -- --deny warnings"
    )
    .run()?)
}

/// Builds the wheel, installs it, and tests what was installed.
fn test_wheel(shell: &Shell, python: &Path) -> Result<()> {
    let maturin = python.with_file_name("maturin");
    let folder = tools::target(shell).join("wheels");
    shell.remove_path(&folder)?;
    cmd!(shell, "{maturin} build --release --manifest-path python/Cargo.toml --interpreter {python} --out {folder}").run()?;
    let wheel = shell
        .read_dir(&folder)?
        .pop()
        .context("no wheel was built")?;
    cmd!(shell, "{python} -m pip install --quiet --disable-pip-version-check --force-reinstall --no-deps {wheel}").run()?;
    Ok(cmd!(shell, "{python} -B -m pytest --quiet python/tests").run()?)
}

/// Lints, builds and runs the command without the `gpu` feature. Its features differ down to
/// serde's, so it builds burn again, and is no part of [`all`].
pub fn check_cpu_only(shell: &Shell) -> Result<()> {
    let flags = ["--release", "--no-default-features", "--features", "cli"];
    cmd!(shell, "rustup component add clippy").run()?;
    clippy(shell, &["cinecoder"], &flags)?;
    Ok(cmd!(shell, "cargo run --locked {flags...}").run()?)
}

/// The comparison of devices, with burn's `ndarray` among them.
pub fn ndarray(shell: &Shell) -> Result<()> {
    tools::for_wgpu(shell)?;
    Ok(cmd!(
        shell,
        "cargo test --locked --release --features ndarray --lib model::tests"
    )
    .run()?)
}
