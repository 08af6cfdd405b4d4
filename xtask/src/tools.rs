//! Installing what the build and the tests need. Tools go under `target/tools`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use xshell::{Shell, cmd};

pub const WASM: &str = "wasm32-unknown-unknown";
pub const NPM: &str = if cfg!(windows) { "npm.cmd" } else { "npm" };
const TRUNK: &str = "0.21.14";
/// The least version of Node.js.
const NODE: u32 = 26;

/// A browser that the page is tested in.
struct Browser {
    /// Gives its path to the tests. It may be set already.
    variable: &'static str,
    /// Debian's name for it.
    package: &'static str,
    /// Names on the search path, and then where macOS and Windows keep it.
    programs: &'static [&'static str],
}

const BROWSERS: [Browser; 2] = [
    Browser {
        variable: "CHROMIUM",
        package: "chromium",
        programs: &[
            "chromium",
            "chromium-browser",
            "google-chrome",
            "chrome",
            "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
            "C:/Program Files/Google/Chrome/Application/chrome",
        ],
    },
    Browser {
        variable: "FIREFOX",
        package: "firefox-esr",
        programs: &[
            "firefox-esr",
            "firefox",
            "/Applications/Firefox.app/Contents/MacOS/firefox",
            "C:/Program Files/Mozilla Firefox/firefox",
        ],
    },
];

pub fn target(shell: &Shell) -> PathBuf {
    let target = shell.var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
    shell.current_dir().join(target)
}

/// Where a release build puts the `cinecoder` command.
pub fn cli(shell: &Shell) -> PathBuf {
    let name = format!("cinecoder{}", std::env::consts::EXE_SUFFIX);
    target(shell).join("release").join(name)
}

/// What a program prints, if it is there and succeeds.
fn output_of(shell: &Shell, program: &str, flag: &str) -> Option<String> {
    cmd!(shell, "{program} {flag}")
        .quiet()
        .ignore_stderr()
        .read()
        .ok()
}

fn search_path(shell: &Shell) -> Vec<PathBuf> {
    std::env::split_paths(&shell.var_os("PATH").unwrap_or_default()).collect()
}

fn find(shell: &Shell, program: &str) -> Option<PathBuf> {
    let name = format!("{program}{}", std::env::consts::EXE_SUFFIX);
    search_path(shell)
        .into_iter()
        .map(|folder| folder.join(&name))
        .find(|file| file.is_file())
}

/// Has programs looked for in `folder` before anywhere else.
fn search_first(shell: &Shell, folder: PathBuf) -> Result<()> {
    let mut folders = search_path(shell);
    folders.insert(0, folder);
    shell.set_var("PATH", std::env::join_paths(folders)?);
    Ok(())
}

/// Installs a package of conda-forge under `prefix`, and says whether that could be done.
fn fetch_from_conda(shell: &Shell, package: &str, prefix: &Path) -> bool {
    let fetch = cmd!(
        shell,
        "micromamba create --yes --quiet --prefix {prefix} --channel conda-forge {package}"
    );
    find(shell, "micromamba").is_some() && fetch.run().is_ok()
}

/// The wasm target, Trunk, and the `wasm-bindgen` that matches the lock file.
pub fn for_site(shell: &Shell) -> Result<()> {
    let tools = target(shell).join("tools");
    let conda = tools.join("conda");
    search_first(shell, conda.join("bin"))?;
    search_first(shell, tools.join("bin"))?;
    cmd!(shell, "rustup target add {WASM}").run()?;

    let lacks = |program, version: &str| {
        output_of(shell, program, "--version").is_none_or(|text| !text.contains(version))
    };
    let install = |package: &str, version: &str, flags: &[&str]| {
        let install = cmd!(
            shell,
            "cargo install {package} --version {version} {flags...} --locked --force --root {tools}"
        );
        // Light optimisation builds these in a third of the time, and they run only for seconds.
        install
            .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "1")
            .env("CARGO_PROFILE_RELEASE_LTO", "off")
            .run()
    };
    // conda-forge's build arrives in seconds, where compiling takes minutes.
    if lacks("trunk", TRUNK) && !fetch_from_conda(shell, &format!("trunk={TRUNK}"), &conda) {
        install("trunk", TRUNK, &[])?;
    }
    let package = cmd!(shell, "cargo pkgid wasm-bindgen").quiet().read()?;
    let version = package
        .rsplit('@')
        .next()
        .context("wasm-bindgen has no version")?;
    if lacks("wasm-bindgen", version) {
        // Its default feature is a TLS library, for a program of the package that we do not use.
        install(
            "wasm-bindgen-cli",
            version,
            &["--bin", "wasm-bindgen", "--no-default-features"],
        )?;
    }
    Ok(())
}

/// Installs Debian packages or, without the right to, says how.
fn install_packages(shell: &Shell, packages: &[&str]) -> Result<()> {
    if packages.is_empty() {
        return Ok(());
    }
    if find(shell, "apt-get").is_none() {
        bail!(
            "the tests need these, as Debian names them: {}; install them and run this again",
            packages.join(", ")
        );
    }
    if output_of(shell, "id", "-u").as_deref() != Some("0") {
        bail!(
            "the tests need more packages. Run this, then try again:\n\n  sudo apt-get install {}",
            packages.join(" ")
        );
    }
    cmd!(shell, "apt-get update -qq").run()?;
    let install = cmd!(
        shell,
        "apt-get install -qq -y --no-install-recommends {packages...}"
    );
    install.env("DEBIAN_FRONTEND", "noninteractive").run()?;
    Ok(())
}

/// On Linux, a Vulkan driver: Mesa's includes one that needs no GPU.
pub fn for_wgpu(shell: &Shell) -> Result<()> {
    if cfg!(target_os = "linux") {
        let has_drivers = |folder| {
            shell
                .read_dir(Path::new(folder).join("vulkan/icd.d"))
                .is_ok_and(|files| !files.is_empty())
        };
        if !["/usr/share", "/etc"].into_iter().any(has_drivers) {
            install_packages(shell, &["mesa-vulkan-drivers", "libvulkan1"])?;
        }
        if shell.var_os("XDG_RUNTIME_DIR").is_none() {
            shell.set_var("XDG_RUNTIME_DIR", std::env::temp_dir());
        }
    }
    Ok(())
}

/// The first number of Node's version, which it prints as `v26.1.0`.
fn node_version(shell: &Shell) -> Option<u32> {
    let version = output_of(shell, "node", "--version")?;
    let (major, _) = version.strip_prefix('v')?.split_once('.')?;
    major.parse().ok()
}

/// A Node.js that is new enough, which Debian's is not.
fn for_node(shell: &Shell) -> Result<()> {
    let prefix = target(shell).join("tools").join("node");
    search_first(shell, prefix.join("bin"))?;
    let has_node = || node_version(shell).is_some_and(|version| version >= NODE);
    if !has_node() {
        fetch_from_conda(shell, &format!("nodejs={NODE}"), &prefix);
    }
    ensure!(
        has_node(),
        "the tests need Node.js {NODE} or later; install it from https://nodejs.org and run this again"
    );
    Ok(())
}

impl Browser {
    fn path(&self, shell: &Shell) -> Option<PathBuf> {
        let named = shell.var_os(self.variable).map(PathBuf::from);
        named.or_else(|| self.programs.iter().find_map(|name| find(shell, name)))
    }
}

/// Node, the browsers, and the tests' packages.
pub fn for_browser(shell: &Shell) -> Result<()> {
    for_node(shell)?;
    let missing: Vec<_> = BROWSERS
        .iter()
        .filter(|browser| browser.path(shell).is_none())
        .map(|browser| browser.package)
        .collect();
    install_packages(shell, &missing)?;
    for browser in &BROWSERS {
        let path = browser.path(shell).with_context(|| {
            format!(
                "{} was not found; set {} to its path",
                browser.package, browser.variable
            )
        })?;
        shell.set_var(browser.variable, path);
    }
    Ok(cmd!(shell, "{NPM} --prefix tests ci --no-audit --no-fund").run()?)
}

/// A Python with all that the package's tests and the example need, and the Java that Spark needs.
pub fn for_python(shell: &Shell) -> Result<PathBuf> {
    let probe = cmd!(shell, "python3 -c 'import ensurepip'");
    let can_make_venv = probe.quiet().ignore_stderr().run().is_ok();
    if !can_make_venv {
        install_packages(shell, &["python3-venv"])?;
    }
    if output_of(shell, "java", "-version").is_none() {
        install_packages(shell, &["default-jre-headless"])?;
    }
    let venv = target(shell).join("tools").join("python");
    let python = venv.join(if cfg!(windows) {
        "Scripts/python.exe"
    } else {
        "bin/python"
    });
    if !python.exists() {
        cmd!(shell, "python3 -m venv {venv}").run()?;
    }
    cmd!(
        shell,
        "{python} -m pip install --quiet --disable-pip-version-check -r tests/requirements.txt"
    )
    .run()?;
    Ok(python)
}
