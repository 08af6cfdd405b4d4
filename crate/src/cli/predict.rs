//! `cinecoder predict`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::options::ReadFlags;
use super::print::print_warning;
use super::rows::{Destination, Field};
use crate::text::format_thousands;
use crate::{Model, Recommender};

/// Predict ratings as user,item,prediction, with a model of the ratings presets
#[derive(Args)]
#[command(
    after_help = "Example:\n  cinecoder predict stars.safetensors --history train.csv --pairs pairs.csv --out predictions.csv"
)]
pub struct Predict {
    /// A file from `cinecoder train --preset ratings`
    model: PathBuf,
    /// What each user has rated
    #[arg(long, value_name = "FILE")]
    history: PathBuf,
    /// The users and items to predict. Each row is answered, in order
    #[arg(long, value_name = "FILE")]
    pairs: PathBuf,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    read_flags: ReadFlags,
}

impl Predict {
    pub fn run(self) -> Result<()> {
        let inputs = [&self.model, &self.history, &self.pairs].map(|path| Some(path.as_path()));
        let out = self.destination.open(&inputs)?;
        let recommender = Recommender::new(Model::load(&self.model)?);
        let model = recommender.model();
        model.require_ratings()?;
        let pairs = self.read_flags.read_pairs_for(model, &self.pairs)?;
        let histories = self
            .read_flags
            .read_histories(&recommender, &self.history)?;
        let cold_start_count = pairs
            .user_ids
            .iter()
            .filter(|user| histories.users.position(user).is_none())
            .count();
        if cold_start_count > 0 {
            print_warning(format!(
                "{} of the users have no history, and get the prediction for a cold-start user",
                format_thousands(cold_start_count)
            ));
        }
        let unknown = pairs
            .iter_pairs()
            .filter(|(_, item)| model.find_item(item).is_none())
            .count();
        if unknown > 0 {
            print_warning(format!(
                "{} of the pairs have an item that the model lacks, and get the user's usual rating",
                format_thousands(unknown)
            ));
        }
        let predictions = recommender.predict_pairs(&histories, &pairs)?;
        let columns = [
            ("user", Field::Id("")),
            ("item", Field::Id("")),
            ("prediction", Field::Number(0.0)),
        ];
        out.write(&columns, |write| {
            for ((user, item), prediction) in pairs.iter_pairs().zip(predictions) {
                write(&[Field::Id(user), Field::Id(item), Field::Number(prediction)])?;
            }
            Ok(())
        })
    }
}
