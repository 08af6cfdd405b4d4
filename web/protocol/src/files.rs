//! Files, on their way between the page and the worker.

use serde::{Deserialize, Serialize};

/// How the names of tables of titles start, as in `movies.csv`.
const TITLES: [&str; 5] = ["movies.", "movie_titles.", "u.item", "items.", "titles."];
/// The tables of a MovieLens folder that hold neither ratings nor titles.
const EXTRAS: [&str; 5] = ["links.", "tags.", "genome-", "users.", "readme"];

/// A named `Blob`. Only its handle crosses between threads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct File {
    pub name: String,
    #[cfg(target_family = "wasm")]
    #[serde(with = "serde_wasm_bindgen::preserve")]
    pub blob: wasm_bindgen::JsValue,
    /// Outside a browser, where the worker is tested, it is the bytes themselves.
    #[cfg(not(target_family = "wasm"))]
    pub blob: Vec<u8>,
}

impl File {
    fn is_named_like(&self, starts: &[&str]) -> bool {
        let name = self.name.to_ascii_lowercase();
        starts.iter().any(|start| name.starts_with(start))
    }
}

/// A data set's files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DataFiles {
    pub ratings: File,
    /// A table of titles, if that is a file apart.
    pub titles: Option<File>,
}

impl DataFiles {
    pub fn from_ratings(ratings: File) -> Self {
        Self {
            ratings,
            titles: None,
        }
    }

    /// The data set that several files make, if they are a table of titles and one of ratings.
    pub fn among(files: &[File]) -> Option<Self> {
        let titles = files.iter().find(|file| file.is_named_like(&TITLES))?;
        let mut others = files
            .iter()
            .filter(|file| !file.is_named_like(&TITLES) && !file.is_named_like(&EXTRAS));
        let ratings = others.next()?;
        others.next().is_none().then(|| Self {
            ratings: ratings.clone(),
            titles: Some(titles.clone()),
        })
    }
}

/// What the visitor opened a file as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    Ratings,
    /// The ratings of someone to watch with.
    Companion,
    Data,
    Model,
    /// It was dropped on the page, and is taken for whatever it is.
    Any,
}
