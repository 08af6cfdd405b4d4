//! What the Lab draws.

use cinecoder::catalog::ItemMetadata;
use cinecoder::config::Overrides;
use cinecoder::report::Report;
use serde::{Deserialize, Serialize};

use crate::Card;

/// A new learning rate, given to a run that was under way.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RateChange {
    /// How many steps had been taken.
    pub step: usize,
    pub rate: f32,
}

/// All that the visitor has decided about a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// What it began with.
    pub settings: Overrides,
    pub rate_changes: Vec<RateChange>,
}

impl Setup {
    /// The settings, with the rate as it is now.
    pub fn latest(&self) -> Overrides {
        let mut settings = self.settings.clone();
        if let Some(change) = self.rate_changes.last() {
            settings.retain(|(name, _)| name != "rate");
            settings.push(("rate".into(), change.rate.to_string()));
        }
        settings
    }
}

/// Where a run has got to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub setup: Setup,
    pub report: Report,
    /// The steps of the whole run.
    pub steps: usize,
    pub loss: Option<f64>,
    pub playing: bool,
    pub done: bool,
    /// Whether Discover follows this run.
    pub serving: bool,
}

impl Progress {
    /// Whether an error ended the run before its last step.
    pub fn has_failed(&self) -> bool {
        self.done && self.report.steps < self.steps
    }
}

/// What a film is to one user in one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mark {
    /// Theirs, and shown to the network.
    Shown,
    /// Theirs, but dropped from the input.
    Dropped,
    /// Theirs, but held out from the model altogether.
    HeldOut,
    /// Not theirs.
    Other,
}

/// The batch of the latest step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BatchView {
    pub items: usize,
    pub users: usize,
    /// Whether cells that are not the user's count in the loss.
    pub negatives: bool,
    /// The item of each column.
    pub columns: Vec<u32>,
    /// For the first few users, the columns that they were shown by, then those dropped.
    pub rows: Vec<[Vec<u32>; 2]>,
    /// A few columns to look at closely, with their titles.
    pub close_up: Vec<(u32, String)>,
    /// An item's number of users against the share of steps so far that sampled it, in bins.
    pub observed: Vec<(f64, f64)>,
}

/// One held-out user's way through the network.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    pub input: Vec<(String, Mark)>,
    pub code: Vec<f32>,
    /// The highest scores, whatever the user has seen.
    pub scores: Vec<(String, f32, Mark)>,
    /// Each held-out film, and its place among those that the user has not seen.
    pub held_out: Vec<(String, usize)>,
}

/// Well-known films, placed so that those the model finds alike are close.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Map {
    /// The best known first.
    pub films: Vec<ItemMetadata>,
    /// Each from 0 to 1.
    pub places: Vec<[f32; 2]>,
    /// For each film, the ones most like it.
    pub neighbours: Vec<Vec<usize>>,
    pub liked: Vec<usize>,
    pub visitor: Option<[f32; 2]>,
}

/// A look inside the Lab's model as it is now.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Insight {
    pub batch: Option<BatchView>,
    pub trace: Option<Trace>,
    pub map: Map,
    /// The visitor's list by this model.
    pub picks: Vec<Card>,
}
