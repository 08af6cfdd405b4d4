//! Recipes, presets, and the registry that maps setting names to a recipe's fields.

mod choices;
mod presets;
mod recipe;
mod registry;
mod settings;
mod statistics;

use std::collections::BTreeMap;

pub use choices::{
    Activation, Input, Loss, LossChoice, Optimizer, Preset, RankingLoss, Schedule, Target, Update,
};
pub use recipe::Autoencoder;
pub use registry::Setting;
use serde::{Deserialize, Serialize};
pub use settings::{Architecture, Ease, Ranking, Ratings, Recipe, SETTINGS, Training};
pub use statistics::DataStatistics;

use crate::{Error, Result};

/// Setting names with values as text. A later entry replaces an earlier one.
pub type Overrides = Vec<(String, String)>;

/// Parses overrides written as `preset=paper batch=64`. They are validated when they are applied.
pub fn overrides(text: &str) -> Overrides {
    let words = text.split_whitespace();
    let pairs = words.map(|word| word.split_once('=').unwrap_or((word, "")));
    pairs
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}

/// Requested settings, before the preset is fitted to the data.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// Settings from a file or a base model. Those that do not apply are ignored.
    pub inherited: Overrides,
    /// Explicit settings. They take precedence, and each must apply.
    pub given: Overrides,
}

impl From<&[(String, String)]> for Settings {
    fn from(given: &[(String, String)]) -> Self {
        Self {
            inherited: Vec::new(),
            given: given.to_vec(),
        }
    }
}

impl Settings {
    /// Whether `name` is given explicitly, with a value other than `false` or 0.
    pub fn is_enabled(&self, name: &str) -> bool {
        let last = self.given.iter().rfind(|(given, _)| given == name);
        last.is_some_and(|(_, value)| !["false", "0"].contains(&value.trim()))
    }

    /// The config for empty data. Its task and seed do not depend on the data, so they can decide
    /// how the data is split.
    pub fn resolve_without_data(&self) -> Result<Config> {
        self.apply_to_preset(DataStatistics::default())
    }

    /// The preset for training data with these `statistics`, with these settings applied.
    pub fn resolve(&self, statistics: DataStatistics) -> Result<Config> {
        let config = self.apply_to_preset(statistics)?;
        for (name, value) in self.given.iter().filter(|(name, _)| self.is_enabled(name)) {
            let setting = find_setting(name)?;
            let is_unchanged_switch = setting.is_switch() && (setting.get)(&config) == *value;
            if !(setting.scope.applies)(&config) && !is_unchanged_switch {
                let error = Error::setting(name, "would have no effect");
                return Err(error.with_hint(setting.scope.requirement));
            }
        }
        Ok(config)
    }

    fn apply_to_preset(&self, statistics: DataStatistics) -> Result<Config> {
        let entries = || self.inherited.iter().chain(&self.given);
        let mut config = Config::default();
        if let Some((name, value)) = entries().rfind(|(name, _)| name == "preset") {
            (find_setting(name)?.set)(&mut config, value)?;
        }
        config.recipe = config.preset.create_recipe(statistics);
        config.apply(entries())
    }
}

/// The setting called `name`. The error names the closest one.
pub fn find_setting(name: &str) -> Result<&'static Setting> {
    let distance = |setting: &&Setting| strsim::osa_distance(setting.name, name);
    let closest = SETTINGS.iter().min_by_key(distance);
    let closest = closest.expect("the registry is not empty");
    if closest.name == name {
        return Ok(closest);
    }
    let error = Error::setting(name, "there is no such setting");
    Err(error.with_hint_values("the closest is `{}`", &[&closest.name]))
}

/// Everything that determines what a run learns. It is serialized as a map of every setting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    into = "BTreeMap<String, String>",
    try_from = "BTreeMap<String, String>"
)]
pub struct Config {
    /// The preset that the recipe started from.
    pub preset: Preset,
    /// What is trained.
    pub recipe: Recipe,
    /// Seeds the split, the initial weights, the order of users and all dropout.
    pub seed: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            preset: Preset::default(),
            recipe: Recipe::default(),
            seed: 1,
        }
    }
}

impl Config {
    /// [`Settings::resolve`] for explicit settings.
    pub fn resolve(overrides: &[(String, String)], statistics: DataStatistics) -> Result<Self> {
        Settings::from(overrides).resolve(statistics)
    }

    fn apply<'a>(mut self, entries: impl Iterator<Item = &'a (String, String)>) -> Result<Self> {
        for (name, value) in entries {
            (find_setting(name)?.set)(&mut self, value)?;
        }
        // Two recipes that train the same model must compare equal.
        let requested = self.clone();
        for setting in SETTINGS {
            if !(setting.scope.applies)(&requested) {
                (setting.reset)(&mut self);
            }
        }
        self.recipe.validate()?;
        Ok(self)
    }

    fn format_settings(&self, include: impl Fn(&Setting) -> bool) -> BTreeMap<String, String> {
        let included = SETTINGS.iter().filter(|setting| include(setting));
        included
            .map(|setting| (setting.name.to_owned(), (setting.get)(self)))
            .collect()
    }

    /// The settings that apply to this recipe, as text.
    pub fn applicable_settings(&self) -> BTreeMap<String, String> {
        self.format_settings(|setting| (setting.scope.applies)(self))
    }

    /// Every setting as text. One that does not apply has its default value.
    pub fn all_settings(&self) -> BTreeMap<String, String> {
        self.format_settings(|_| true)
    }

    /// The value of the setting `name` as text, for an interface to display.
    pub fn get(&self, name: &str) -> Option<String> {
        find_setting(name).ok().map(|setting| (setting.get)(self))
    }

    /// The first setting that differs in `other`, with this value and that one.
    pub fn find_difference(&self, other: &Self) -> Option<(&'static str, [String; 2])> {
        let get_values = |setting: &Setting| (setting.name, [self, other].map(setting.get));
        let mut values = SETTINGS.iter().map(get_values);
        values.find(|(_, [own, other])| own != other)
    }
}

impl From<Config> for BTreeMap<String, String> {
    fn from(config: Config) -> Self {
        config.all_settings()
    }
}

impl TryFrom<BTreeMap<String, String>> for Config {
    type Error = Error;

    /// A missing setting keeps its default. An unknown one comes from a later release and affects
    /// only training, since a change to inference raises the file's format version.
    fn try_from(settings: BTreeMap<String, String>) -> Result<Self> {
        let is_known = |(name, _): &(String, String)| SETTINGS.iter().any(|it| it.name == name);
        let known: Overrides = settings.into_iter().filter(is_known).collect();
        let defaults = Self {
            preset: Preset::Paper,
            ..Self::default()
        };
        defaults.apply(known.iter())
    }
}
