//! The types and the macro with which `settings.rs` declares each setting once.

use std::fmt::Display;
use std::str::FromStr;

use strum::VariantNames;

use super::Config;
use super::choices::{Activation, Input, LossChoice, Optimizer, Preset, Schedule, Target, Update};
use crate::{Error, Result};

/// One entry of the registry. It serves flags, TOML, Python keywords, URLs and the model file.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    /// The name, which is also the flag.
    pub name: &'static str,
    /// A one-line description.
    pub help: &'static str,
    pub(super) list_choices: fn() -> Vec<&'static str>,
    pub(super) scope: Scope,
    pub(super) get: fn(&Config) -> String,
    pub(super) set: fn(&mut Config, &str) -> Result<()>,
    pub(super) reset: fn(&mut Config),
}

impl Setting {
    /// The words that it accepts. It is empty for a number.
    pub fn choices(&self) -> Vec<&'static str> {
        (self.list_choices)()
    }

    /// Whether it is `true` or `false`.
    pub fn is_switch(&self) -> bool {
        self.choices() == bool::list_choices()
    }
}

/// The configurations that a setting applies to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scope {
    pub(super) applies: fn(&Config) -> bool,
    /// The hint for one that it does not apply to.
    pub(super) requirement: &'static str,
}

/// The values that a setting accepts.
pub(super) struct Domain<T> {
    pub(super) contains: fn(&T) -> bool,
    pub(super) description: &'static str,
}

impl<T: SettingValue> Domain<T> {
    /// Every value of the type.
    pub(super) const ANY: Self = Self {
        contains: |_| true,
        description: "an integer of 0 or more",
    };

    pub(super) fn parse(&self, name: &str, text: &str) -> Result<T> {
        let value = T::parse(text.trim()).filter(self.contains);
        value.ok_or_else(|| {
            let expected = match &T::list_choices()[..] {
                [] => self.description.to_owned(),
                choices => format!("one of {}", choices.join(", ")),
            };
            Error::setting(name, format!("invalid value {text:?}: expected {expected}"))
        })
    }
}

/// The conversion of a setting's type from and to text.
pub(super) trait SettingValue: Sized {
    fn parse(text: &str) -> Option<Self>;

    fn format(&self) -> String;

    fn list_choices() -> Vec<&'static str> {
        Vec::new()
    }
}

/// A type whose `FromStr` and `Display` are its conversions.
trait Scalar: FromStr + Display {
    fn list_names() -> Vec<&'static str> {
        Vec::new()
    }
}

impl Scalar for f32 {}
impl Scalar for u64 {}
impl Scalar for usize {}

impl Scalar for bool {
    fn list_names() -> Vec<&'static str> {
        vec!["true", "false"]
    }
}

impl Scalar for LossChoice {
    fn list_names() -> Vec<&'static str> {
        Self::list_variants()
    }
}

macro_rules! impl_scalar_for_enums {
    ($($name:ty),*) => {$(
        impl Scalar for $name {
            fn list_names() -> Vec<&'static str> {
                Self::VARIANTS.to_vec()
            }
        }
    )*};
}

impl_scalar_for_enums!(
    Activation, Input, Optimizer, Preset, Schedule, Target, Update
);

impl<T: Scalar> SettingValue for T {
    fn parse(text: &str) -> Option<Self> {
        text.parse().ok()
    }

    fn format(&self) -> String {
        self.to_string()
    }

    fn list_choices() -> Vec<&'static str> {
        T::list_names()
    }
}

/// Layer widths. `none` is the empty list: a recipe with no network.
impl SettingValue for Vec<usize> {
    fn parse(text: &str) -> Option<Self> {
        if text == "none" {
            return Some(Vec::new());
        }
        let widths = text.trim_matches(['[', ']']).split(',');
        widths.map(|width| width.trim().parse().ok()).collect()
    }

    fn format(&self) -> String {
        if self.is_empty() {
            return "none".into();
        }
        let widths: Vec<_> = self.iter().map(usize::to_string).collect();
        widths.join(",")
    }
}

/// The registry entry for the field of [`Config`] at a path.
macro_rules! create_setting {
    ($name:literal, $help:literal, $($field:ident).+: $type:ty, $domain:expr, $scope:expr) => {
        Setting {
            name: $name,
            help: $help.trim_ascii(),
            list_choices: <$type>::list_choices,
            scope: $scope,
            get: |config| config.$($field).+.format(),
            set: |config, text| {
                let domain: Domain<$type> = $domain;
                domain.parse($name, text).map(|value| config.$($field).+ = value)
            },
            reset: |config| config.$($field).+ = Config::default().$($field).+,
        }
    };
}

/// Declares `Recipe`, a struct for each group of its fields, their defaults, and `SETTINGS`.
macro_rules! declare_settings {
    (
        first: $first:expr,
        last: $last:expr,
        $(
            #[doc = $group_doc:literal]
            $group:ident: $group_type:ident {$(
                #[doc = $help:literal]
                $name:literal => $field:ident: $type:ty = $default:expr, $domain:expr, $scope:expr;
            )*}
        )*
    ) => {
        $(
            #[doc = $group_doc]
            #[derive(Clone, Debug, PartialEq)]
            pub struct $group_type {
                $(#[doc = $help] pub $field: $type,)*
            }

            impl Default for $group_type {
                fn default() -> Self {
                    Self { $($field: $default,)* }
                }
            }
        )*

        /// What is trained. A recipe is validated on construction, and its accessors return only
        /// the groups of settings that apply to it.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct Recipe {
            $(pub(crate) $group: $group_type,)*
        }

        /// The registry of every setting.
        pub static SETTINGS: &[Setting] = &[
            $first,
            $($(create_setting!($name, $help, recipe.$group.$field: $type, $domain, $scope),)*)*
            $last,
        ];
    };
}

pub(super) use {create_setting, declare_settings};
