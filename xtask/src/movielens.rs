//! A site's contents from a whole MovieLens set, made with the `cinecoder` command.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::contents::Contents;
use crate::tools;

// A visitor downloads these three, so their sizes share one budget: 7 MB with the page, gzipped.
// That follows from the number of films and from the first layer's width, whatever the data.

/// A visitor's ratings have no times. The inner layer is cheap to send, so it is wide. The run is
/// longer than the preset's, so its steps are smaller.
const RANKER: &str = "--max-items 16000 --ignore-time --hidden 128,256 --epochs 6 \
                      --rate 0.02 --inner-rate 0.1 --decay 0.05";
/// This model has three rows for each film, so it is narrow.
const STARS: &str = "--max-items 16000 --preset ratings --hidden 24";
/// As much as the Lab trains on in seconds.
const SAMPLE: &str = "--max-items 4000 --users 1000";

/// The words of the licences that forbid what a public site does.
const NO_REDISTRIBUTION: &str = "may not redistribute";

struct Maker<'a> {
    shell: &'a Shell,
    cli: PathBuf,
    zip: PathBuf,
    /// Where the results are kept, for the next run.
    folder: PathBuf,
}

impl Maker<'_> {
    /// Whether a file was made after the last change to the data, the command or these recipes.
    fn is_current(&self, file: &Path) -> Result<bool> {
        let Ok(made) = file.metadata().and_then(|found| found.modified()) else {
            return Ok(false);
        };
        let recipes = self.shell.current_dir().join(file!());
        for source in [&self.zip, &self.cli, &recipes] {
            if source.metadata()?.modified()? > made {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn model(&self, name: &str, recipe: &str) -> Result<PathBuf> {
        let Self { cli, zip, .. } = self;
        let compact = self.folder.join(format!("{name}.safetensors"));
        let exact = self.folder.join(format!("{name}-exact.safetensors"));
        if !self.is_current(&compact)? {
            let flags = recipe.split(' ');
            cmd!(self.shell, "{cli} train {zip} {flags...} --out {exact}").run()?;
            cmd!(self.shell, "{cli} compact {exact} --out {compact}").run()?;
        }
        Ok(compact)
    }

    fn sample(&self) -> Result<PathBuf> {
        let Self { cli, zip, .. } = self;
        let bundle = self.folder.join("films.bundle");
        if !self.is_current(&bundle)? {
            let flags = SAMPLE.split(' ');
            cmd!(
                self.shell,
                "{cli} subsample {zip} {flags...} --out {bundle}"
            )
            .run()?;
        }
        Ok(bundle)
    }

    /// The set's own README, which has its terms.
    fn licence(&self) -> Result<PathBuf> {
        let mut archive = zip::ZipArchive::new(File::open(&self.zip)?)?;
        let names = archive.file_names().flatten();
        let readme = names
            .map(String::from)
            .find(|name| name.contains("README"))
            .context("the zip has no README, so the data's terms are unknown")?;
        let mut bytes = Vec::new();
        std::io::copy(&mut archive.by_name(&readme)?, &mut bytes)?;
        let terms = String::from_utf8_lossy(&bytes);
        if terms.contains(NO_REDISTRIBUTION) {
            eprintln!(
                "warning: this set may not be passed on without GroupLens's permission. \
                 Keep the site to yourself, or use ml-32m."
            );
        }
        let licence = self.folder.join("README.txt");
        self.shell.write_file(&licence, terms.as_bytes())?;
        Ok(licence)
    }
}

/// Downloads a set, trains both models on all its users, and draws a sample for the Lab.
pub fn prepare(shell: &Shell, name: &str, for_download: &[&str]) -> Result<Contents> {
    cmd!(shell, "cargo build --locked --release --bin cinecoder").run()?;
    let cli = tools::cli(shell);
    let zip = cmd!(shell, "{cli} download {name} {for_download...}").read()?;
    let maker = Maker {
        shell,
        cli,
        zip: zip.into(),
        folder: shell.create_dir(tools::target(shell).join("site").join(name))?,
    };
    let credit = format!(
        "Made from MovieLens {name} by GroupLens Research; Harper and Konstan 2015. \
         This site's models and its sample of the ratings are under the same terms as that data. \
         Commercial use needs GroupLens's permission."
    );
    Ok(Contents {
        name: Some("a sample of MovieLens".to_owned()),
        credit: Some(credit),
        licence: Some(maker.licence()?),
        model: Some(maker.model("model", RANKER)?),
        stars: Some(maker.model("stars", STARS)?),
        bundle: Some(maker.sample()?),
    })
}
