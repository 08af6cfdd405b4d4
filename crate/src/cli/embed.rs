//! `cinecoder embed`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::options::ReadFlags;
use super::print::print_note;
use super::rows::{Destination, Field};
use crate::{Model, Recommender};

/// Write vectors for a vector database: a user's times an item's is that item's score
#[derive(Args)]
#[command(after_help = "Examples:
  cinecoder embed shop.safetensors --out items.parquet
  cinecoder embed shop.safetensors --history events.csv --out users.jsonl")]
pub struct Embed {
    /// A file from `cinecoder train`
    model: PathBuf,
    /// Write the vectors of this file's users [default: those of the items]
    #[arg(long, value_name = "FILE")]
    history: Option<PathBuf>,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    read_flags: ReadFlags,
}

impl Embed {
    pub fn run(self) -> Result<()> {
        let out = self
            .destination
            .open(&[Some(&self.model), self.history.as_deref()])?;
        let recommender = Recommender::new(Model::load(&self.model)?);
        let model = recommender.model();
        let (name, ids, vectors) = match &self.history {
            Some(path) => {
                let histories = self.read_flags.read_histories(&recommender, path)?;
                (
                    "user",
                    histories.users.to_vec(),
                    recommender.embed_users(&histories.events)?,
                )
            }
            None => {
                ensure!(
                    self.read_flags == ReadFlags::default(),
                    "the flags for reading data would have no effect without --history"
                );
                let (items, vectors) = recommender.embed_items()?;
                (
                    "item",
                    items
                        .into_iter()
                        .map(|item| model.get_id(item).to_owned())
                        .collect(),
                    vectors,
                )
            }
        };
        let left_out = recommender.list_parts_outside_vectors().join("; ");
        print_note(format!(
            "The product of a user's and an item's vector is their score. It leaves out {left_out}"
        ));
        let zeros = vec![0.0; vectors.width];
        out.write(
            &[(name, Field::Id("")), ("vector", Field::Vector(&zeros))],
            |write| {
                for (id, vector) in ids.iter().zip(vectors.values.chunks(vectors.width)) {
                    write(&[Field::Id(id), Field::Vector(vector)])?;
                }
                Ok(())
            },
        )
    }
}
