//! `cinecoder download`

use std::fs::{File, OpenOptions};
use std::io::{self, Seek};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use clap::builder::PossibleValuesParser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ureq::Agent;
use ureq::http::StatusCode;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::cache::{self, SETS};
use super::print::{print_note, print_result};

const GROUPLENS: &str = "https://files.grouplens.org/datasets/movielens";
/// Four times the largest set.
const MAX_DOWNLOAD_BYTES: u64 = 1 << 30;
/// It gives up after this many tries in a row that bring nothing.
const MAX_ATTEMPTS: u32 = 4;
const INITIAL_BACKOFF: Duration = Duration::from_millis(250);
const LICENCE: &str =
    "MovieLens is by GroupLens Research (Harper and Konstan 2015). Its licence allows research use,
asks to be acknowledged in publications, and forbids commercial use without GroupLens's permission.
Most sets may not be passed on without permission either. The README in the zip has the full terms.";

/// Fetch a MovieLens set from GroupLens into the cache, where other commands find it by name
#[derive(Args)]
#[command(
    after_help = "Example:\n  cinecoder download ml-20m\n  cinecoder train ml-20m --out films.safetensors"
)]
pub struct Download {
    /// The set
    #[arg(value_parser = PossibleValuesParser::new(SETS.map(|set| set.0)))]
    name: String,
    /// The address of the folder that holds NAME.zip
    #[arg(long, value_name = "URL", default_value = GROUPLENS)]
    from: String,
    /// The checksum to expect [default: the one that GroupLens publishes]
    #[arg(long, value_name = "HEX")]
    md5: Option<String>,
}

fn compute_md5(path: &Path) -> io::Result<String> {
    let mut sum = md5::Context::new();
    io::copy(&mut File::open(path)?, &mut sum)?;
    Ok(format!("{:x}", sum.finalize()))
}

fn create_agent(roots: RootCerts) -> Agent {
    #[expect(
        deprecated,
        reason = "the other provider takes minutes to build, and this data is public"
    )]
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let timeout = Some(Duration::from_secs(30));
    let config = Agent::config_builder().tls_config(tls.root_certs(roots).build());
    config
        .timeout_connect(timeout)
        .timeout_recv_response(timeout)
        .timeout_per_read(timeout)
        .build()
        .new_agent()
}

fn load_system_roots() -> RootCerts {
    let certificates = rustls_native_certs::load_native_certs().certs;
    certificates
        .iter()
        .map(|der| Certificate::from_der(der).to_owned())
        .into()
}

fn is_certificate_error(error: &ureq::Error) -> bool {
    match error {
        ureq::Error::Io(cause) => cause
            .get_ref()
            .is_some_and(|inner| inner.is::<rustls::Error>()),
        error => matches!(error, ureq::Error::Rustls(_) | ureq::Error::Tls(_)),
    }
}

/// Appends to `file` what it lacks of `url`.
fn fetch_remainder(agent: &Agent, url: &str, mut file: &File) -> Result<(), ureq::Error> {
    let mut offset = file.metadata()?.len();
    let response = match agent
        .get(url)
        .header("range", format!("bytes={offset}-"))
        .call()
    {
        // There is nothing beyond what the file has.
        Err(ureq::Error::StatusCode(416)) => return Ok(()),
        response => response?,
    };
    if response.status() != StatusCode::PARTIAL_CONTENT {
        offset = 0;
        file.set_len(0)?;
    }
    file.seek(io::SeekFrom::Start(offset))?;
    let body = response.into_body();
    let style = ProgressStyle::with_template(
        "{bar:24} {bytes} of {total_bytes}  {bytes_per_sec}  {eta} left",
    );
    let bar = ProgressBar::new(offset + body.content_length().unwrap_or(0))
        .with_position(offset)
        .with_style(style.expect("the template is valid"))
        .with_finish(ProgressFinish::AndClear);
    io::copy(
        &mut bar.wrap_read(
            body.into_with_config()
                .limit(MAX_DOWNLOAD_BYTES.saturating_sub(offset))
                .reader(),
        ),
        &mut file,
    )?;
    Ok(())
}

/// Fetches all of `url`, going on from where each broken connection left off.
fn fetch(agent: &Agent, url: &str, file: &File) -> Result<(), ureq::Error> {
    let mut failures = 0;
    let mut furthest = file.metadata()?.len();
    loop {
        let Err(error) = fetch_remainder(agent, url, file) else {
            return Ok(());
        };
        let length = file.metadata()?.len();
        failures = if length > furthest { 1 } else { failures + 1 };
        furthest = furthest.max(length);
        let is_client_error = matches!(error, ureq::Error::StatusCode(400..=428));
        if is_client_error || is_certificate_error(&error) || failures == MAX_ATTEMPTS {
            return Err(error);
        }
        print_note(format!("Trying again, after: {error}"));
        std::thread::sleep(INITIAL_BACKOFF * 2u32.pow(failures));
    }
}

impl Download {
    pub fn run(self) -> Result<()> {
        let name = &self.name;
        let published = SETS
            .iter()
            .find(|(set, _)| set == name)
            .map(|&(_, sum)| sum);
        let expected = self
            .md5
            .as_deref()
            .or(published)
            .unwrap_or_default()
            .to_lowercase();
        let path = cache::get_cache_path(name)?;
        print_note(LICENCE);
        if compute_md5(&path).is_ok_and(|sum| sum == expected) {
            print_note(format!("{name} is here already, and whole"));
            return print_result(path.display());
        }
        let directory = path.parent().expect("the cache is a folder");
        std::fs::create_dir_all(directory).with_context(|| directory.display().to_string())?;
        let partial = path.with_added_extension("partial");
        let file = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(false)
            .open(&partial);
        let file = file.with_context(|| partial.display().to_string())?;
        if let Err(std::fs::TryLockError::WouldBlock) = file.try_lock() {
            bail!("another run is downloading {name}; wait for that");
        }

        let zip = format!("{name}.zip");
        let url = format!(
            "{}/{zip}",
            self.from.trim_end_matches(&zip).trim_end_matches('/')
        );
        let fetched = match fetch(&create_agent(load_system_roots()), &url, &file) {
            Err(error) if is_certificate_error(&error) => {
                fetch(&create_agent(RootCerts::WebPki), &url, &file)
            }
            fetched => fetched,
        };
        if let Err(error) = fetched {
            if file.metadata()?.len() == 0 {
                std::fs::remove_file(&partial)?;
            }
            if is_certificate_error(&error) {
                bail!(
                    "the certificate of {url} is not trusted ({error}). Fetch that zip in a browser, check that \
                     its MD5 is {expected}, and give its path to any command, or save it as {}",
                    path.display()
                );
            }
            bail!(
                "{url} could not be fetched ({error}); try again to go on from there, or name a mirror with --from"
            );
        }
        drop(file);
        let sum = compute_md5(&partial)?;
        if sum != expected {
            std::fs::remove_file(&partial)?;
            bail!("{url} has the checksum {sum}, not {expected}, and was not kept; try again");
        }
        std::fs::rename(&partial, &path).with_context(|| path.display().to_string())?;
        print_note(format!(
            "The checksum is right. Give {name} to any command as its data"
        ));
        print_result(path.display())
    }
}
