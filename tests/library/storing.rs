//! The model file.

use cinecoder::config::Preset;
use cinecoder::data::Protocol;
use cinecoder::{Dataset, Model, OutputFile, Plan, Query, Recommender};
use safetensors::{Dtype, SafeTensors};
use strum::VariantNames;

use super::{BUNDLED, assert_fails, create_plain_query, get_input_path, train_on_all};

fn train_small_model(settings: &str) -> Model {
    let data = Dataset::read(get_input_path("clean.csv"), &Default::default()).unwrap();
    let network = if settings == "preset=ease" {
        ""
    } else {
        "hidden=4,3 epochs=3"
    };
    train_on_all(&data, &format!("{network} {settings}")).unwrap()
}

/// `bytes` as a release without checksums would have written them, so that other checks are reached.
fn remove_checksums(bytes: &[u8]) -> Vec<u8> {
    replace_first(bytes, "cinecoder.checksums", "unrelated.metadata.")
}

fn replace_first(bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
    let offset = bytes
        .windows(from.len())
        .position(|window| window == from.as_bytes())
        .unwrap();
    [
        &bytes[..offset],
        to.as_bytes(),
        &bytes[offset + from.len()..],
    ]
    .concat()
}

#[test]
fn a_model_reads_back_whole() {
    for preset in Preset::VARIANTS {
        let model = train_small_model(&format!("preset={preset}"));
        let again = Model::from_bytes("model", &model.to_bytes().unwrap()).unwrap();
        assert!(
            again.to_bytes().unwrap() == model.to_bytes().unwrap(),
            "{preset}"
        );
        let [actual, expected] = [again, model].map(|model| {
            Recommender::new(model)
                .recommend(&["007".into()], &Query::top(9))
                .unwrap()
        });
        assert_eq!(actual, expected);
    }
}

/// A tensor of exact numbers in a model file.
fn read_floats(file: &SafeTensors<'_>, name: &str) -> Vec<f32> {
    bytemuck::pod_collect_to_vec(file.tensor(name).unwrap().data())
}

#[test]
fn a_compact_model_reads_back_with_its_weights_rounded_and_all_else_exact() {
    for preset in Preset::VARIANTS {
        let model = train_small_model(&format!("preset={preset}"));
        let compact = model.to_compact_bytes().unwrap();
        let again = Model::from_bytes("compact", &compact).unwrap();
        let files = [
            model.to_bytes().unwrap(),
            compact,
            again.to_bytes().unwrap(),
        ];
        let [before, compact, after] = files
            .each_ref()
            .map(|bytes| SafeTensors::deserialize(bytes).unwrap());
        assert_eq!(before.len(), after.len());
        // A compact file omits the fingerprint of the training users.
        assert!(compact.tensor("fingerprint").is_err());
        for (name, tensor) in before
            .tensors()
            .into_iter()
            .filter(|(name, _)| name != "fingerprint")
        {
            if !name.ends_with(".weight") {
                assert_eq!(after.tensor(&name).unwrap().data(), tensor.data(), "{name}");
                continue;
            }
            assert_eq!(compact.tensor(&name).unwrap().dtype(), Dtype::I8, "{name}");
            let steps = read_floats(&compact, &format!("{name}.step"));
            let pairs = read_floats(&before, &name)
                .into_iter()
                .zip(read_floats(&after, &name));
            for (offset, (exact, rounded)) in pairs.enumerate() {
                let step = steps[offset / tensor.shape()[1]];
                assert!((exact - rounded).abs() <= 0.501 * step, "{preset} {name}");
            }
        }
    }
}

#[test]
fn a_compact_model_is_far_smaller_and_ranks_as_well() {
    let protocol = Protocol::Users {
        validation: 20,
        test: 200,
    };
    let mut plan = Plan::new(&BUNDLED, &[], Some(protocol)).unwrap();
    let test = plan.task.test.take().unwrap();
    let exact = plan.train().unwrap();
    let bytes = exact.to_compact_bytes().unwrap();
    let saved = exact.to_bytes().unwrap().len() - bytes.len();
    assert!(saved > exact.count_parameters() * 5 / 2);

    let compact = Model::from_bytes("compact", &bytes).unwrap();
    let compute_ndcg = |model: &Model| model.evaluate(&test).unwrap().primary_metric().1;
    // With so few users, rounding moves the score by about 0.001, either way.
    assert!((compute_ndcg(&exact) - compute_ndcg(&compact)).abs() < 0.005);
}

#[test]
fn only_a_compact_file_needs_version_3() {
    let read_version = |bytes: Vec<u8>| {
        let (_, index) = SafeTensors::read_metadata(&bytes).unwrap();
        let head = &index.metadata().as_ref().unwrap()["cinecoder"];
        let head: serde_json::Value = head.parse().unwrap();
        head["version"].as_u64()
    };
    let model = train_small_model("");
    assert_eq!(read_version(model.to_bytes().unwrap()), Some(2));
    assert_eq!(read_version(model.to_compact_bytes().unwrap()), Some(3));
}

#[test]
fn a_compact_file_with_missing_or_infinite_scales_is_rejected() {
    let mut bytes = remove_checksums(&train_small_model("").to_compact_bytes().unwrap());
    let without_scales = replace_first(
        &bytes,
        r#"encoder.0.weight.step":"#,
        r#"encoder.0.weight.stop":"#,
    );
    assert_fails(
        Model::from_bytes("without_scales", &without_scales),
        &["not a whole"],
    );

    let (header, index) = SafeTensors::read_metadata(&bytes).unwrap();
    let offset = 8 + header + index.info("encoder.0.weight.step").unwrap().data_offsets.0;
    bytes[offset..offset + 4].copy_from_slice(&f32::INFINITY.to_le_bytes());
    assert_fails(
        Model::from_bytes("infinite", &bytes),
        &["encoder.0.weight", "not finite"],
    );
}

/// The weights in this file are round numbers, so its scores can be worked by hand.
#[test]
fn a_file_of_version_1_opens() {
    let recommender =
        Recommender::new(Model::load(get_input_path("../fixtures/model-v1.bin")).unwrap());
    // The latent vector of "a" is tanh([1, 0] + [0, 0.5]) = [0.7616, 0.4621].
    let history = recommender.search_likes(&["Alpha"]).unwrap();
    let answer = recommender
        .recommend(&history, &create_plain_query(9))
        .unwrap();
    let shown: Vec<_> = answer
        .items
        .iter()
        .map(|entry| {
            format!(
                "{} {:.3}",
                entry.title.as_ref().unwrap_or(&entry.item),
                entry.score
            )
        })
        .collect();
    assert_eq!(shown, ["c 1.023", "b 0.462"]);
}

#[test]
fn corrupt_and_newer_files_are_rejected() {
    let bytes = train_small_model("").to_bytes().unwrap();
    for length in (0..bytes.len()).step_by(7) {
        assert_fails(
            Model::from_bytes("cut", &bytes[..length]),
            &["cut", "not a whole"],
        );
    }
    assert_fails(
        Model::from_bytes(
            "new",
            &replace_first(&bytes, r#"version\":2"#, r#"version\":9"#),
        ),
        &["version 9", "upgrade"],
    );
    assert_fails(
        Model::from_bytes("odd", &replace_first(&bytes, "4,3\\", "5,3\\")),
        &["shape"],
    );
    let infinite = replace_first(
        &bytes,
        r#"lowest\":1.0,\"highest\":5.0"#,
        r#"lowest\":1,\"highest\":5e+99"#,
    );
    assert_fails(Model::from_bytes("infinite", &infinite), &["not a whole"]);
    let (header, index) = SafeTensors::read_metadata(&bytes).unwrap();
    let mut poisoned = remove_checksums(&bytes);
    let offset = 8 + header + index.info("encoder.0.weight").unwrap().data_offsets.0;
    poisoned[offset..offset + 4].copy_from_slice(&f32::NAN.to_le_bytes());
    assert_fails(
        Model::from_bytes("nan", &poisoned),
        &["encoder.0.weight", "not finite"],
    );
}

#[test]
fn a_flipped_byte_never_panics() {
    let model = train_small_model("preset=ratings");
    let mut rng = fastrand::Rng::with_seed(1);
    for whole in [model.to_bytes().unwrap(), model.to_compact_bytes().unwrap()] {
        let mut rejected_count = 0;
        for _ in 0..2000 {
            let mut bytes = whole.clone();
            let offset = rng.usize(..bytes.len());
            bytes[offset] ^= 1 << rng.u8(..8);
            match Model::from_bytes("flipped", &bytes) {
                Ok(model) => drop(Recommender::new(model).predict(&[], &["007".into()])),
                Err(_) => rejected_count += 1,
            }
        }
        assert!(rejected_count > 500);
    }
}

#[test]
fn a_failed_write_leaves_the_existing_file_and_no_other() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("model");
    std::fs::write(&path, "earlier").unwrap();
    let result = OutputFile::new(&path).unwrap().write(|out| {
        out.write_all(&[0; 100_000]).unwrap();
        Err(cinecoder::Error::input("the writer failed"))
    });
    assert!(result.is_err());
    assert_eq!(
        (
            std::fs::read_to_string(path).unwrap().as_str(),
            directory.path().read_dir().unwrap().count()
        ),
        ("earlier", 1)
    );
}

#[test]
fn the_checksum_catches_flipped_bytes_and_zeros_in_any_tensor() {
    let model = train_small_model("preset=best");
    for valid in [model.to_bytes().unwrap(), model.to_compact_bytes().unwrap()] {
        let (header_length, index) = SafeTensors::read_metadata(&valid).unwrap();
        for (name, info) in index.tensors() {
            let [start, end] =
                <[usize; 2]>::from(info.data_offsets).map(|offset| 8 + header_length + offset);
            let mut variants = vec![valid.clone()];
            variants[0][start..end].fill(0);
            for offset in start..end {
                let mut flipped = valid.clone();
                flipped[offset] ^= 1;
                variants.push(flipped);
            }
            for bytes in variants.into_iter().filter(|bytes| *bytes != valid) {
                assert_fails(Model::from_bytes("corrupt", &bytes), &["checksum", &name]);
            }
        }
    }
}

#[test]
fn a_newer_format_is_rejected_as_newer_whatever_else_has_changed() {
    let mut bytes = train_small_model("").to_bytes().unwrap();
    for (from, to) in [
        (r#"version\":2"#, r#"version\":4"#),
        ("activation", "newsetting"),
        ("feedback", "newfield"),
        ("encoder.0.weight", "attention.weight"),
    ] {
        bytes = replace_first(&bytes, from, to);
    }
    let message = Model::from_bytes("newer", &bytes).unwrap_err().to_string();
    assert!(
        message.contains("version 4")
            && message.contains("upgrade")
            && !message.contains("not a whole"),
        "{message}"
    );
}
