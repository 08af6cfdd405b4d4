//! Flags that say what is held out.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::create_choice_parser;
use super::data::{DataFlags, read};
use crate::data::{HoldoutRequest, SplitKind};
use crate::io::parse_date;
use crate::{Dataset, Holdout, Plan, PlanOptions};

/// What to hold out.
#[derive(Args, Default)]
pub struct HoldoutFlags {
    /// Hold out whole users, single ratings, or all from --before on [default: by the task and the data]
    #[arg(long, value_parser = create_choice_parser::<SplitKind>())]
    split: Option<SplitKind>,
    /// Users (or ratings) that the model never learns from; 0 skips validation
    #[arg(long, value_name = "N", conflicts_with = "before")]
    holdout: Option<usize>,
    /// The first day that is held out, as 2015-01-01
    #[arg(long, value_name = "DATE", value_parser = parse_date, required_if_eq("split", "date"))]
    before: Option<u32>,
}

impl HoldoutFlags {
    pub fn to_request(&self) -> HoldoutRequest {
        HoldoutRequest {
            kind: self.split,
            size: self.holdout,
            before: self.before,
        }
    }
}

/// What a run is validated on.
#[derive(Args)]
pub struct ValidationFlags {
    #[command(flatten)]
    holdout_flags: HoldoutFlags,
    /// Train on all the data, and validate on this file of what its users should be given
    #[arg(long, value_name = "FILE", conflicts_with_all = ["split", "holdout", "before"])]
    validation_target: Option<PathBuf>,
    /// What is known of the users of --validation-target [default: their part of the data]
    #[arg(long, value_name = "FILE", requires = "validation_target")]
    validation_history: Option<PathBuf>,
}

impl ValidationFlags {
    /// Plans a run on `data`, which `source` has loaded.
    pub fn create_plan(
        &self,
        data: &Dataset,
        source: &DataFlags,
        options: PlanOptions,
    ) -> Result<Plan> {
        let read_options = source.read_flags.to_read_options().following(&data.schema);
        let read_file = |path: &Option<PathBuf>| {
            path.as_ref()
                .map(|path| read(path, &read_options))
                .transpose()
        };
        let history = read_file(&self.validation_history)?;
        let target = read_file(&self.validation_target)?;
        let holdout = match &target {
            Some(target) => Holdout::Given {
                target,
                history: history.as_ref(),
            },
            None => Holdout::from_request(
                self.holdout_flags.to_request(),
                data,
                options.predicts_ratings()?,
            )?,
        };
        Ok(Plan::from_options(
            data,
            &PlanOptions { holdout, ..options },
        )?)
    }

    /// Whether the split is by date.
    pub fn needs_times(&self) -> bool {
        self.holdout_flags.before.is_some()
    }

    pub fn list_inputs(&self) -> [Option<&Path>; 2] {
        [
            self.validation_target.as_deref(),
            self.validation_history.as_deref(),
        ]
    }
}
