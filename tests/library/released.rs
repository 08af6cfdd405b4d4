//! Files of earlier releases open whole, and give the scores that they gave.
//!
//! Commit 7d77d89 wrote `fixtures/v1`, and d9d5417 wrote `fixtures/v2`, each from the synthetic data
//! in that directory. `lists.csv` is what that program recommended for `history.csv`.

use std::io::Cursor;
use std::path::PathBuf;

use cinecoder::catalog::ItemTable;
use cinecoder::config::{Settings, overrides};
use cinecoder::data::ReadOptions;
use cinecoder::{Checkpoint, Dataset, Device, Model, Plan, PlanOptions, Recommender, Trainer};
use safetensors::SafeTensors;

use super::{assert_resumes_from, create_plain_query, get_input_path, list_pairs};

fn get_fixture_path(name: &str) -> PathBuf {
    get_input_path("../fixtures").join(name)
}

fn read_dataset(name: &str) -> Dataset {
    Dataset::read(get_fixture_path(name), &ReadOptions::default()).unwrap()
}

/// Each model is saved again first, in the current format, which must lose nothing either.
fn assert_lists_match(version: &str, models: &[&str]) {
    let directory = get_fixture_path(version);
    let lists = std::fs::read_to_string(directory.join("lists.csv")).unwrap();
    let mut expected = lists.lines().skip(1);
    for name in models {
        let model = Model::load(directory.join(format!("{name}.bin"))).unwrap();
        let recommender =
            Recommender::new(Model::from_bytes(name, &model.to_bytes().unwrap()).unwrap());
        let options = ReadOptions::default().following(model.schema());

        let histories = recommender
            .resolve_histories(&Dataset::read(directory.join("history.csv"), &options).unwrap());
        let result = recommender.recommend_all(&histories, &create_plain_query(6), |user, list| {
            for (entry, rank) in recommender.describe_items(&list.items).iter().zip(1..) {
                let (row, score) = expected.next().unwrap().rsplit_once(',').unwrap();
                assert_eq!(format!("{name},{user},{},{rank}", entry.item), row);
                assert!(
                    (entry.score - score.parse::<f32>().unwrap()).abs() < 1e-4,
                    "{row}: {} against {score}",
                    entry.score
                );
                assert!(entry.title.as_ref().unwrap().starts_with("Film "));
            }
            Ok::<_, cinecoder::Error>(())
        });
        result.unwrap();
    }
    assert_eq!(expected.next(), None);
}

#[test]
fn models_of_version_1_give_their_recorded_lists() {
    let models = [
        "fast",
        "deep",
        "best",
        "ease",
        "paper",
        "ratings",
        "ratings-paper",
    ];
    assert_lists_match("v1", &models);
}

#[test]
fn exact_and_compact_models_of_version_2_give_their_recorded_lists() {
    let models = [
        "fast",
        "fast-compact",
        "best",
        "best-compact",
        "ease",
        "ratings",
        "fast-checkpoint",
    ];
    assert_lists_match("v2", &models);
}

#[test]
fn a_model_of_version_2_keeps_every_tensor_and_its_metadata() {
    for name in ["fast", "best", "ease", "ratings"] {
        let stored = std::fs::read(get_fixture_path(&format!("v2/{name}.bin"))).unwrap();
        let model = Model::from_bytes(name, &stored).unwrap();
        let rewritten = model.to_bytes().unwrap();
        let [actual, expected] = [&rewritten, &stored].map(|bytes| {
            let (_, index) = SafeTensors::read_metadata(bytes).unwrap();
            index.metadata().as_ref().unwrap()["cinecoder"]
                .parse::<serde_json::Value>()
                .unwrap()
        });
        for key in ["time", "feedback", "mean", "full_count", "added_items"] {
            assert_eq!(actual.get(key).unwrap(), &expected[key], "{name}: {key}");
        }
        let rewritten = SafeTensors::deserialize(&rewritten).unwrap();
        for (key, tensor) in SafeTensors::deserialize(&stored).unwrap().tensors() {
            assert!(
                rewritten.tensor(&key).unwrap().data() == tensor.data(),
                "{name}: {key}"
            );
        }
        assert_eq!(model.config().get("preset").unwrap(), name);
        assert!(
            model.report.users == 150 && model.report.validation.is_some(),
            "{name}"
        );
        let has_cold_start_item = model
            .find_item("new")
            .is_some_and(|item| model.is_cold_start(item));
        assert_eq!(
            [model.uses_time(), has_cold_start_item],
            [name == "fast" || name == "best"; 2],
            "{name}"
        );
    }
}

fn assert_checkpoint_resumes(name: &str, data: &Dataset, settings: &str, min_steps: usize) {
    let bytes = std::fs::read(get_fixture_path(name)).unwrap();
    let checkpoint = Checkpoint::read(name, Cursor::new(&bytes)).unwrap();
    let settings = Settings {
        inherited: checkpoint.list_settings(),
        given: overrides(&format!("{settings} hidden=6,4 keep-best=false bf16=false")),
    };
    let plan = Plan::from_options(
        data,
        &PlanOptions {
            settings,
            ..PlanOptions::default()
        },
    )
    .unwrap();
    let mut trainer = Trainer::new(plan.clone(), &Device::cpu()).unwrap();
    trainer.resume(checkpoint).unwrap();
    assert!(trainer.report().steps > min_steps);
    assert_resumes_from(trainer, &bytes, plan.train().unwrap());
}

#[test]
fn checkpoints_of_version_1_resume() {
    let data = read_dataset("v1/ratings.csv");
    for preset in ["fast", "ratings"] {
        assert_checkpoint_resumes(
            &format!("v1/{preset}-checkpoint.bin"),
            &data,
            &format!("preset={preset} batch=8 epochs=300"),
            200,
        );
    }
}

#[test]
fn a_checkpoint_of_version_2_resumes() {
    let items = ItemTable::read(get_fixture_path("v2/items.csv")).unwrap();
    let data = read_dataset("v2/events.csv").with_items(&items).unwrap();
    assert_checkpoint_resumes("v2/fast-checkpoint.bin", &data, "batch=16 epochs=400", 100);
}

#[test]
fn a_bundle_holds_its_ratings_and_titles() {
    for (bundle, source, title) in [
        ("v1/bundle.bin", "v1/ratings.csv", "Film B (1991)"),
        ("v2/bundle.bin", "v2/events.csv", "Film 1 (1981)"),
    ] {
        let [bundle, source] = [bundle, source].map(read_dataset);
        assert_eq!(list_pairs(&bundle), list_pairs(&source));
        assert_eq!(bundle.catalog[1].to_string(), title);
        assert_eq!(bundle.feedback(), source.feedback());
    }
}
