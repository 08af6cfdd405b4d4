//! The checkpoint: a model file with the optimizer's moments and the loop's numbers added.

use std::io::{Read, Seek, Write};

use safetensors::Dtype;
use serde::{Deserialize, Serialize};

use super::model::read_matrices;
use super::tensors::{Corruption, Format, Reader, to_json};
use crate::backend::OptimizerStep;
use crate::model::Weights;
use crate::train::{CheckpointView, Progress};
use crate::{Checkpoint, Error, Model, Result, Trainer};

const CHECKPOINT: Format = Format {
    kind: "checkpoint",
    key: "cinecoder.checkpoint",
    version: 2,
};
const MOMENTS: &str = "moments.";
const BEST: &str = "best.";

#[derive(Serialize, Deserialize)]
struct Header {
    version: u64,
    progress: Progress,
}

/// How many moments a model's optimizer keeps for each weight.
fn count_moments(model: &Model) -> usize {
    model.config.recipe.training().map_or(0, |training| {
        OptimizerStep::new(training, 1, 0.0).moment_count()
    })
}

impl Trainer {
    /// Writes all that [`Trainer::resume`] needs, as a file that opens as a model too. On the CPU
    /// it copies nothing. `file` names it in errors.
    pub async fn write_checkpoint(&mut self, file: &str, out: &mut dyn Write) -> Result<()> {
        let CheckpointView {
            model,
            moments: host_moments,
            progress,
            best,
        } = self.pause().await?;
        let mut tensors = model.collect_tensors().await?;
        let header = Header {
            version: CHECKPOINT.version,
            progress,
        };
        tensors
            .metadata
            .insert(CHECKPOINT.key.to_owned(), to_json(&header));
        if let Some(network) = &model.network {
            let declared = &network.spec.parameter_specs.0;
            for (index, (declared, parameter)) in
                declared.iter().zip(&network.parameters.0).enumerate()
            {
                let [rows, width] = declared.shape;
                let shape = [rows, width * count_moments(model)];
                if let Some(values) = host_moments
                    .map(|it| &it[index])
                    .filter(|it| !it.is_empty())
                {
                    tensors.add_numbers(
                        &format!("{MOMENTS}{}", declared.name),
                        Dtype::F32,
                        &shape,
                        values,
                    );
                    continue;
                }
                // Moments are zero until the first step.
                let moments = parameter
                    .moments
                    .clone()
                    .unwrap_or_else(|| burn::tensor::Tensor::zeros(shape, &network.device()));
                tensors.add_matrix(
                    &format!("{MOMENTS}{}", declared.name),
                    shape,
                    network.read_to_host(&moments).await?,
                )?;
            }
            for (declared, values) in declared.iter().zip(best.into_iter().flatten()) {
                tensors.add_numbers(
                    &format!("{BEST}{}", declared.name),
                    Dtype::F32,
                    &declared.shape,
                    values,
                );
            }
        }
        tensors.write(out).map_err(Error::io(file))
    }
}

impl Checkpoint {
    /// Reads a checkpoint. `file` names it in errors.
    pub fn read(file: &str, source: impl Read + Seek) -> Result<Self> {
        let report_corruption = |cause| CHECKPOINT.report_corruption(file, cause);
        let mut tensors = Reader::open(source).map_err(report_corruption)?;
        let Header { progress, .. } = CHECKPOINT.read_header(file, &tensors)?;
        let model = Model::read(file, &mut tensors)?;
        let (moments, best) = read_state(&model, &mut tensors).map_err(report_corruption)?;
        Ok(Self {
            model,
            progress,
            moments,
            best,
        })
    }
}

/// The optimizer's moments, and any best weights.
fn read_state(
    model: &Model,
    file: &mut Reader<impl Read + Seek>,
) -> Result<(Weights, Option<Weights>), Corruption> {
    let Some(network) = &model.network else {
        return Ok((Vec::new(), None));
    };
    let declared = &network.spec.parameter_specs.0;
    let moments = read_matrices(file, MOMENTS, declared, count_moments(model))?;
    let has_best = file
        .count_elements(&format!("{BEST}{}", declared[0].name))
        .is_some();
    Ok((
        moments,
        has_best
            .then(|| read_matrices(file, BEST, declared, 1))
            .transpose()?,
    ))
}
