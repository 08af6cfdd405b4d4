//! The site's own files: its data, and any models that it brings ready-made.

use cinecoder_protocol::{DataFiles, File, Slot};
use serde::Deserialize;
use web_sys::{Blob, RequestCache};

use crate::browser;
use crate::state::App;

/// `data/site.json`, which `cargo xtask` writes.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Site {
    /// Changes with the data.
    pub id: String,
    name: String,
    pub credit: String,
    /// Whether the site has a model that ranks.
    model: bool,
    /// Whether it has one that predicts stars.
    stars: bool,
}

/// One of the site's files, or nothing and a notice.
async fn fetch(app: App, path: &str) -> Option<Blob> {
    let report = |cause: &String| {
        app.notify(format!(
            "{cause}. Your ratings are safe. Reload the page to try again, \
             or open data or a model of your own under Your data."
        ));
    };
    let fetched = browser::fetch(path, RequestCache::Default).await;
    fetched.inspect_err(report).ok()
}

fn named(name: &str, blob: Blob) -> File {
    File {
        name: name.to_owned(),
        blob: blob.into(),
    }
}

impl Site {
    pub async fn read(app: App) -> Self {
        Self::try_to_read(app).await.unwrap_or_else(|| Self {
            name: "the site's data".into(),
            ..Self::default()
        })
    }

    async fn try_to_read(app: App) -> Option<Self> {
        let blob = gloo::file::Blob::from(fetch(app, "data/site.json").await?);
        let text = gloo::file::futures::read_as_text(&blob).await.ok()?;
        serde_json::from_str(&text).ok()
    }

    pub async fn data(&self, app: App) -> Option<DataFiles> {
        let blob = fetch(app, "data/films.bundle").await?;
        Some(DataFiles::from_ratings(named(&self.name, blob)))
    }

    /// Its ready-made model for a slot, if it has one.
    pub async fn model(&self, app: App, slot: Slot) -> Option<File> {
        let path = match slot {
            Slot::Served if self.model => "data/model.safetensors",
            Slot::Stars if self.stars => "data/stars.safetensors",
            _ => return None,
        };
        Some(named("this site's model", fetch(app, path).await?))
    }
}
