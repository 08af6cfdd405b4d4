//! The model file.

use std::collections::BTreeMap;
use std::io::{Cursor, Read, Seek};
use std::sync::Arc;

use burn::tensor::Device;
use safetensors::Dtype;
use serde::{Deserialize, Serialize};

use super::tensors::{Corruption, Format, Reader, Writer, to_json};
use crate::backend::{HostTensor, upload_matrix};
use crate::catalog::Catalog;
use crate::data::{EmbeddingRow, Feedback, Fingerprint, ItemStatistics, Schema};
use crate::io::Ids;
use crate::model::trend::{Clock, Terms};
use crate::model::{EaseMatrix, Network, NetworkSpec, ParameterSpec, Trend, Vocabulary, Weights};
use crate::report::Report;
use crate::{Config, Model, Result};

pub(super) const MODEL: Format = Format {
    kind: "model",
    key: "cinecoder",
    version: 3,
};
/// Version 3 added only the quantization of a compact file. Any other file says 2, and so opens in
/// earlier programs too.
const EXACT_VERSION: u64 = 2;
const FINGERPRINT: &str = "fingerprint";
/// The values of the tensor `placed` for items whose embeddings come from their features.
const COLD_START: u8 = 1;
const INPUT_ONLY: u8 = 2;
const FILTERED_IDS: &str = "filtered_ids";
const ITEM_BIAS: &str = "decoder.0.bias";

/// All that version 2 added has a default, which is what version 1 meant.
#[derive(Serialize, Deserialize)]
struct Header {
    version: u64,
    /// Only the settings that apply.
    config: BTreeMap<String, String>,
    feedback: Feedback,
    mean: f32,
    report: Report,
    #[serde(default, rename = "reading")]
    schema: Schema,
    #[serde(default)]
    full_count: Option<f32>,
    /// How many items at the end of the list only the catalog had.
    #[serde(default)]
    added_items: usize,
    #[serde(default)]
    time: Option<TimeHeader>,
}

#[derive(Serialize, Deserialize)]
struct TimeHeader {
    #[serde(flatten)]
    clock: Clock,
    weights: Option<Terms>,
}

impl Model {
    /// The model as the bytes of its file. Weights that are not finite are an error.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        pollster::block_on(self.collect_tensors())?.into_bytes()
    }

    /// The model as the bytes of a compact file, which has one byte for each weight in place of four.
    /// It opens as any model file does.
    pub fn to_compact_bytes(&self) -> Result<Vec<u8>> {
        let mut file = pollster::block_on(self.collect_tensors())?;
        file.quantize_matrices();
        // A compact model is published, so it keeps nothing that refers to users.
        file.remove(FINGERPRINT);
        self.write_header(&mut file, MODEL.version);
        file.into_bytes()
    }

    /// Reads a model from the bytes of its file. `file` names it in errors.
    pub fn from_bytes(file: &str, bytes: &[u8]) -> Result<Self> {
        Self::read(
            file,
            &mut Reader::open(Cursor::new(bytes))
                .map_err(|cause| MODEL.report_corruption(file, cause))?,
        )
    }

    /// The checksum of the model's tensors, which identifies it.
    pub fn compute_checksum(&self) -> Result<u32> {
        Ok(pollster::block_on(self.collect_tensors())?.compute_checksum())
    }

    /// Whether a file that starts with these bytes is meant as a model rather than as data.
    pub fn is_model(start: &[u8]) -> bool {
        matches!(start, [_, _, _, _, 0, 0, 0, 0, b'{', ..])
    }

    fn write_header(&self, file: &mut Writer<'_>, version: u64) {
        let vocabulary = &*self.vocabulary;
        let header = Header {
            version,
            config: self.config.applicable_settings(),
            feedback: self.feedback(),
            mean: vocabulary.item_statistics.mean,
            report: self.report.clone(),
            schema: vocabulary.schema.clone(),
            full_count: vocabulary.item_statistics.full_count,
            added_items: vocabulary.added.len(),
            time: self.trend.as_ref().map(|trend| TimeHeader {
                clock: trend.clock,
                weights: trend.weights,
            }),
        };
        file.metadata.insert(MODEL.key.to_owned(), to_json(&header));
    }

    pub(super) async fn collect_tensors(&self) -> Result<Writer<'_>> {
        let vocabulary = &*self.vocabulary;
        let ItemStatistics { counts, means, .. } = &vocabulary.item_statistics;
        let items = vocabulary.len();
        let mut file = Writer::default();
        self.write_header(&mut file, EXACT_VERSION);
        file.add_bytes(
            "items",
            to_json(&vocabulary.iter_ids().collect::<Vec<_>>()).into_bytes(),
        );
        file.add_bytes("catalogue", to_json(&*vocabulary.catalog).into_bytes());
        file.add_numbers("counts", Dtype::U32, &[items], counts);
        file.add_numbers("means", Dtype::F32, &[items], means);
        if !vocabulary.is_cold_start.is_empty() {
            let encode = |(&is_cold_start, &is_input_only): (&bool, &bool)| {
                COLD_START * u8::from(is_cold_start) + INPUT_ONLY * u8::from(is_input_only)
            };
            let flags = vocabulary
                .is_cold_start
                .iter()
                .zip(&vocabulary.is_input_only);
            file.add_bytes("placed", flags.map(encode).collect());
        }
        if !vocabulary.filtered.is_empty() {
            file.add_bytes(
                FILTERED_IDS,
                to_json(&vocabulary.filtered.iter().collect::<Vec<_>>()).into_bytes(),
            );
        }
        file.add_bytes(FINGERPRINT, vocabulary.fingerprint.0.clone());
        if let Some(trend) = &self.trend {
            file.add_numbers(
                "time.recent",
                Dtype::F32,
                &[trend.recent.len()],
                &trend.recent,
            );
            file.add_numbers("time.fresh", Dtype::F32, &[trend.fresh.len()], &trend.fresh);
        }
        if let Some(ease) = &self.ease {
            let rows = ease.items.rows();
            file.add_numbers("shallow.items", Dtype::U32, &[rows.len()], rows);
            file.add_matrix(
                "shallow.weight",
                [rows.len(); 2],
                HostTensor::from_tensor(&ease.weights),
            )?;
        }
        let Some(network) = &self.network else {
            // The format gives every model a bias for each item.
            file.add_matrix(
                ITEM_BIAS,
                [items, 1],
                HostTensor::from_tensor(&upload_matrix(
                    vec![0.0; items],
                    [items, 1],
                    &Device::flex(),
                )),
            )?;
            return Ok(file);
        };
        for (declared, parameter) in network
            .spec
            .parameter_specs
            .0
            .iter()
            .zip(&network.parameters.0)
        {
            file.add_matrix(
                &declared.name,
                declared.shape,
                network.read_to_host(&parameter.weights).await?,
            )?;
        }
        Ok(file)
    }

    pub(super) fn read(file: &str, tensors: &mut Reader<impl Read + Seek>) -> Result<Self> {
        Self::decode(MODEL.read_header(file, tensors)?, tensors)
            .map_err(|cause| MODEL.report_corruption(file, cause))
    }

    fn decode(header: Header, file: &mut Reader<impl Read + Seek>) -> Result<Self, Corruption> {
        let config = Config::try_from(header.config)?;
        let mut ids: Vec<String> = serde_json::from_slice(&file.read_bytes("items")?)?;
        let items = ids.len();
        let trained = items
            .checked_sub(header.added_items)
            .filter(|&trained| trained > 0)
            .ok_or("it has no items")?;
        let added = Ids::try_from(ids.split_off(trained))?;
        let time_weights = header
            .time
            .iter()
            .flat_map(|time| time.weights)
            .flat_map(|weights| weights.0);
        let mut numbers = time_weights.chain([header.mean]).chain(header.full_count);
        let can_use_time = config.recipe.ranking().is_some() || header.time.is_none();
        let checks = [
            (
                header.feedback.is_valid(),
                "invalid metadata: the scale's ends are not finite and in order",
            ),
            (
                numbers.all(f32::is_finite),
                "invalid metadata: a mean or a time weight is not finite",
            ),
            (
                can_use_time,
                "invalid metadata: only a network that ranks can have a trend",
            ),
        ];
        if let Some((_, message)) = checks.into_iter().find(|(holds, _)| !holds) {
            return Err(message.into());
        }
        let baseline = ItemStatistics {
            counts: file.read_numbers("counts", Dtype::U32, &[items])?,
            means: file.read_floats("means", &[items])?,
            mean: header.mean,
            full_count: header.full_count,
        };
        let placed = match file.count_elements("placed") {
            Some(_) => file.read_numbers::<u8>("placed", Dtype::U8, &[items])?,
            None => Vec::new(),
        };
        let filtered_ids = match file.count_elements(FILTERED_IDS) {
            Some(_) => serde_json::from_slice(&file.read_bytes(FILTERED_IDS)?)?,
            None => Vec::new(),
        };
        let has_fingerprint = file.count_elements(FINGERPRINT).is_some();
        let fingerprint = if has_fingerprint {
            file.read_bytes(FINGERPRINT)?
        } else {
            Vec::new()
        };
        let mut trend = None;
        if let Some(TimeHeader { clock, weights }) = header.time {
            let recent = file.read_floats("time.recent", &[trained])?;
            trend = Some(Trend {
                clock,
                weights,
                recent,
                fresh: file.read_floats("time.fresh", &[trained])?,
            });
        }
        let ease = config
            .recipe
            .ease()
            .map(|_| read_ease(file, items))
            .transpose()?;

        // The catalog is parsed on another thread while the weights are read.
        let catalogue_json = file.read_bytes("catalogue")?;
        let mut catalog = Ok(Catalog::default());
        let network = rayon::in_place_scope(|scope| {
            scope.spawn(|_| catalog = serde_json::from_slice(&catalogue_json));
            let Some(recipe) = config.recipe.autoencoder() else {
                return Ok::<_, Corruption>(None);
            };
            let spec = NetworkSpec::new(recipe.network, items);
            let weights = read_matrices(file, "", &spec.parameter_specs.0, 1)?;
            Ok(Some(Network::new(spec, weights, &Device::flex())))
        })?;
        let vocabulary = Vocabulary {
            trained: Ids::try_from(ids)?,
            added,
            filtered: Ids::from_unsorted(filtered_ids).0,
            is_cold_start: placed.iter().map(|&flag| flag == COLD_START).collect(),
            is_input_only: placed.iter().map(|&flag| flag == INPUT_ONLY).collect(),
            catalog: Arc::new(catalog?),
            schema: Schema {
                feedback: header.feedback,
                ..header.schema
            },
            item_statistics: baseline,
            fingerprint: Fingerprint(fingerprint),
        };
        Ok(Self {
            report: header.report,
            config,
            vocabulary: Arc::new(vocabulary),
            network,
            ease,
            trend,
        })
    }
}

/// The matrices whose names start with `prefix`. Each is `width_factor` as wide as it is declared.
pub(super) fn read_matrices(
    file: &mut Reader<impl Read + Seek>,
    prefix: &str,
    declared: &[ParameterSpec],
    width_factor: usize,
) -> Result<Weights, Corruption> {
    let read = |ParameterSpec {
                    name,
                    shape: [rows, width],
                    ..
                }: &ParameterSpec| {
        file.read_floats(&format!("{prefix}{name}"), &[*rows, width * width_factor])
    };
    declared.iter().map(read).collect()
}

fn read_ease(file: &mut Reader<impl Read + Seek>, items: usize) -> Result<EaseMatrix, Corruption> {
    let size = file.count_elements("shallow.items").unwrap_or(0);
    let rows: Vec<EmbeddingRow> = file.read_numbers("shallow.items", Dtype::U32, &[size])?;
    if !rows.is_sorted_by(|a, b| a < b) || rows.last().is_none_or(|last| last.index() >= items) {
        return Err("the EASE matrix's items are out of order".into());
    }
    Ok(EaseMatrix::new(
        items,
        &rows,
        file.read_floats("shallow.weight", &[size; 2])?,
    ))
}
