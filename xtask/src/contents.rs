//! The site's `data` folder: its data, any ready-made models, and the terms that they are under.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::Result;
use cinecoder::Dataset;
use cinecoder::config::DataStatistics;
use serde::{Deserialize, Serialize};
use xshell::Shell;

const NO_TERMS: &str = "The owner of this site has not stated the terms of its data.";

/// What a site serves. By default that is the bundled data, on which the page trains its own models.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    /// What the page calls the data.
    pub name: Option<String>,
    pub bundle: Option<PathBuf>,
    pub model: Option<PathBuf>,
    pub stars: Option<PathBuf>,
    /// A line for the foot of the page.
    pub credit: Option<String>,
    /// A text file with the full terms.
    pub licence: Option<PathBuf>,
}

/// Changes with the data, the models or the default settings, so that the page can tell when a
/// model that it has stored is out of date.
fn site_id(data: &Dataset, files: &[(&str, Vec<u8>)]) -> Result<String> {
    let config = cinecoder::Config::resolve(&[], DataStatistics::from_matrix(&data.matrix))?;
    let mut hasher = DefaultHasher::new();
    files.hash(&mut hasher);
    format!("{config:?}").hash(&mut hasher);
    Ok(hasher.finish().to_string())
}

impl Contents {
    fn name(&self) -> &str {
        match (&self.name, &self.bundle) {
            (Some(name), _) => name,
            (None, Some(_)) => "this site's data",
            (None, None) => "MovieLens",
        }
    }

    fn credit(&self) -> String {
        let mut credits = Vec::from_iter(self.credit.as_deref());
        if self.bundle.is_none() {
            credits.push(Dataset::BUNDLED_CREDIT);
        }
        credits.join(" ")
    }

    fn terms(&self, shell: &Shell) -> Result<String> {
        let mut terms = Vec::from_iter(self.credit.clone());
        if let Some(licence) = &self.licence {
            terms.push(shell.read_file(licence)?);
        }
        if self.bundle.is_none() {
            terms.push(shell.read_file("crate/data/README.txt")?);
        }
        if terms.is_empty() {
            terms.push(NO_TERMS.to_owned());
        }
        Ok(terms.join("\n\n"))
    }

    pub fn write(&self, shell: &Shell, folder: &Path) -> Result<()> {
        let data = match &self.bundle {
            Some(path) => Dataset::read(path, &Default::default())?,
            None => Dataset::bundled(),
        };
        let mut files = vec![("films.bundle", data.to_bundle())];
        if let Some(path) = &self.model {
            files.push(("model.safetensors", shell.read_binary_file(path)?));
        }
        if let Some(path) = &self.stars {
            files.push(("stars.safetensors", shell.read_binary_file(path)?));
        }
        let site = serde_json::json!({
            "id": site_id(&data, &files)?,
            "name": self.name(),
            "credit": self.credit(),
            "model": self.model.is_some(),
            "stars": self.stars.is_some(),
        });
        shell.write_file(folder.join("site.json"), site.to_string())?;
        shell.write_file(folder.join("README.txt"), self.terms(shell)?)?;
        for (name, bytes) in files {
            shell.write_file(folder.join(name), bytes)?;
        }
        Ok(())
    }
}
