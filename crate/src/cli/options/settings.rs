//! The library's settings as flags and as TOML.

use std::path::{Path, PathBuf};

use crate::Config;
use crate::config::{Overrides, SETTINGS, Settings};
use anyhow::{Context, Result};
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

/// A flag for each of the library's settings, and `--config`.
#[derive(Default)]
pub struct SettingFlags {
    file: Option<PathBuf>,
    flags: Overrides,
}

/// The settings that apply, as a file that `--config` takes.
pub fn to_toml(config: &Config) -> String {
    let applicable = config.applicable_settings();
    let mut text = String::new();
    for name in SETTINGS.iter().map(|setting| setting.name) {
        match applicable.get(name) {
            Some(value) if value.parse::<toml::Value>().is_ok() => {
                text += &format!("{name} = {value}\n")
            }
            Some(value) => text += &format!("{name} = {}\n", toml::Value::from(value.as_str())),
            None => {}
        }
    }
    text
}

fn read_toml(path: &Path) -> Result<Overrides> {
    let table: toml::Table = std::fs::read_to_string(path)?
        .trim_start_matches('\u{feff}')
        .parse()?;
    let as_text = |(name, value): (String, toml::Value)| {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), String::from);
        (name.replace('_', "-"), text)
    };
    Ok(table.into_iter().map(as_text).collect())
}

impl SettingFlags {
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    pub fn read(&self) -> Result<Settings> {
        let of_file = |path: &PathBuf| read_toml(path).with_context(|| path.display().to_string());
        let inherited = self
            .file
            .as_ref()
            .map(of_file)
            .transpose()?
            .unwrap_or_default();
        Ok(Settings {
            inherited,
            given: self.flags.clone(),
        })
    }
}

impl Args for SettingFlags {
    fn augment_args(command: Command) -> Command {
        let file = Arg::new("config")
            .long("config")
            .value_name("FILE")
            .value_parser(clap::value_parser!(PathBuf));
        let flags = SETTINGS.iter().map(|setting| {
            let flag = Arg::new(setting.name)
                .long(setting.name)
                .help(setting.help)
                .value_name("VALUE");
            let choices = setting.choices();
            match choices[..] {
                [] => flag.allow_negative_numbers(true),
                _ if setting.is_switch() => flag
                    .value_parser(choices)
                    .num_args(0..=1)
                    .default_missing_value("true"),
                _ => flag.value_parser(choices),
            }
        });
        let all = [file.help("A TOML file of these settings; flags win over it")]
            .into_iter()
            .chain(flags);
        command.args(all.map(|flag| flag.help_heading("Settings (each defaults to the preset's)")))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for SettingFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |name: &str| Some((name.to_owned(), matches.get_one::<String>(name)?.clone()));
        let flags = SETTINGS
            .iter()
            .filter_map(|setting| given(setting.name))
            .collect();
        Ok(Self {
            file: matches.get_one("config").cloned(),
            flags,
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|settings| *self = settings)
    }
}
