mod comparing;
mod ease;
mod embedding;
mod frames;
mod large;
mod layouts;
mod limits;
mod meaning;
mod next;
mod parquet;
mod people;
mod presets;
mod properties;
mod queries;
mod reading;
mod recommending;
mod released;
mod renaming;
mod resuming;
mod storing;
mod titles;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use cinecoder::config::{Settings, overrides};
use cinecoder::data::{Feedback, Protocol, ReadOptions, Row, Schema};
use cinecoder::recommend::{Answer, Event};
use cinecoder::{Dataset, Holdout, Model, Plan, PlanOptions, Query, Recommender, Result};

pub static BUNDLED: LazyLock<Dataset> = LazyLock::new(Dataset::bundled);
/// The default model of the bundled data.
pub static RECOMMENDER: LazyLock<Recommender> =
    LazyLock::new(|| Recommender::new(Plan::new(&BUNDLED, &[], None).unwrap().train().unwrap()));

pub fn get_input_path(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR"))
        .join("../tests/inputs")
        .join(name)
}

pub fn parse_dataset(text: impl AsRef<[u8]>) -> Result<Dataset> {
    Dataset::from_bytes("test.csv", text.as_ref(), &ReadOptions::default())
}

/// Every pair, as `user item value`.
pub fn list_pairs(data: &Dataset) -> Vec<String> {
    let rows = data.users.iter().zip(data.matrix.rows());
    rows.flat_map(|(user, row)| {
        row.iter()
            .map(move |(item, value)| format!("{user} {} {value}", data.items[item.index()]))
    })
    .collect()
}

pub fn train_on_all(data: &Dataset, settings: &str) -> Result<Model> {
    Plan::new(data, &overrides(settings), Some(Protocol::Everything))?.train()
}

/// Settings that do not apply to the preset are ignored, as they are in a file.
pub fn train_with_inherited(data: &Dataset, settings: &str) -> Model {
    let settings = Settings {
        inherited: overrides(settings),
        given: Vec::new(),
    };
    let options = PlanOptions {
        settings,
        holdout: Holdout::Permanent(Protocol::Everything),
        ..PlanOptions::default()
    };
    Plan::from_options(data, &options).unwrap().train().unwrap()
}

/// A row of `data` as a history without times.
pub fn create_history(data: &Dataset, row: Row) -> Vec<Event> {
    let create_event = |(item, value): (cinecoder::Item, f32)| Event {
        value: Some(value),
        ..data.items[item.index()].as_str().into()
    };
    row.iter().map(create_event).collect()
}

/// The best `k` items by the model's scores alone, without content affinity.
pub fn create_plain_query(k: usize) -> Query {
    Query {
        shared_genres: Some(false),
        ..Query::top(k)
    }
}

pub fn list_ids(answer: Result<Answer>) -> Vec<String> {
    answer
        .unwrap()
        .items
        .into_iter()
        .map(|entry| entry.item)
        .collect()
}

/// The text of each diagnostic, one to a line.
pub fn format_diagnostics(diagnostics: &[cinecoder::Diagnostic]) -> String {
    diagnostics.iter().map(|it| format!("{it}\n")).collect()
}

/// A model's tensors, by name.
pub fn read_weights(model: Model) -> BTreeMap<String, Vec<u8>> {
    let bytes = model.to_bytes().unwrap();
    let tensors = safetensors::SafeTensors::deserialize(&bytes)
        .unwrap()
        .tensors();
    tensors
        .into_iter()
        .map(|(name, tensor)| (name, tensor.data().to_vec()))
        .collect()
}

/// The schema of five-star ratings.
pub fn create_star_schema() -> Schema {
    Schema {
        feedback: Feedback::STARS,
        ..Schema::default()
    }
}

/// A run that never learns from its validation users.
pub fn plan_with_holdout(data: &Dataset, settings: &str) -> Plan {
    let protocol = Protocol::default_users(&data.matrix, data.feedback());
    Plan::new(data, &overrides(settings), Some(protocol)).unwrap()
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, words: &[&str]) {
    let Err(error) = result else {
        panic!("expected an error with {words:?}")
    };
    assert!(
        words.iter().all(|word| error.to_string().contains(word)),
        "expected {words:?} in: {error}"
    );
}

/// A run that has resumed from an earlier release's `checkpoint` must hold its weights and moments
/// bit for bit, and end at the loss of an `uninterrupted` run. Its dropout masks may differ.
fn assert_resumes_from(
    mut resumed: cinecoder::Trainer,
    checkpoint: &[u8],
    uninterrupted: cinecoder::Model,
) {
    let mut written = Vec::new();
    pollster::block_on(resumed.write_checkpoint("again", &mut written)).unwrap();
    let stored = safetensors::SafeTensors::deserialize(checkpoint).unwrap();
    let rewritten = safetensors::SafeTensors::deserialize(&written).unwrap();
    let mut learned = stored.tensors();
    learned.retain(|(name, _)| name.ends_with("weight") || name.ends_with("bias"));
    assert!(learned.iter().any(|(name, _)| name.starts_with("moments.")));
    for (name, tensor) in learned {
        assert_eq!(
            rewritten.tensor(&name).unwrap().data(),
            tensor.data(),
            "{name}"
        );
    }

    let [resumed, uninterrupted] = [resumed.run(|_| {}).unwrap(), uninterrupted].map(|model| {
        let last_epochs = model.report.epochs.iter().rev().take(50);
        last_epochs.map(|epoch| epoch.loss).sum::<f64>()
    });
    assert!(
        (resumed / uninterrupted - 1.0).abs() < 0.05,
        "{resumed} against {uninterrupted}"
    );
}
