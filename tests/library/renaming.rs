//! No score depends on the names of items, or on the order that their ids sort in.

use std::collections::BTreeMap;

use cinecoder::recommend::Event;
use cinecoder::{Model, Query, Recommender};
use fastrand::Rng;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use super::next::{DAY, START, generate_drifting_log};
use super::{parse_dataset, train_on_all};

/// The same model, in which the item at index `sources[i]` has the id of the one at index `i`. Ids
/// are stored in order, so each tensor's axes of items are permuted.
fn rename_items(model: &Model, sources: &[usize]) -> Model {
    let bytes = model.to_bytes().unwrap();
    let mut tensors = Vec::new();
    for (name, tensor) in SafeTensors::deserialize(&bytes).unwrap().tensors() {
        let mut data = tensor.data().to_vec();
        let is_per_item = tensor.dtype() != Dtype::U8 && name != "shallow.items";
        let mut stride = data.len();
        for &length in tensor.shape().iter().filter(|_| is_per_item) {
            stride /= length;
            if length == sources.len() {
                let blocks = data.chunks(length * stride);
                let rows = blocks.flat_map(|block| {
                    sources
                        .iter()
                        .map(move |source| &block[source * stride..][..stride])
                });
                data = rows.flatten().copied().collect();
            }
        }
        tensors.push((name, tensor.dtype(), tensor.shape().to_vec(), data));
    }
    let (_, header) = SafeTensors::read_metadata(&bytes).unwrap();
    let mut metadata = header.metadata().clone().unwrap();
    metadata.remove("cinecoder.checksums").unwrap();
    let views = tensors.iter().map(|(name, dtype, shape, data)| {
        (name, TensorView::new(*dtype, shape.clone(), data).unwrap())
    });
    Model::from_bytes(
        "renamed",
        &safetensors::serialize(views, Some(metadata)).unwrap(),
    )
    .unwrap()
}

#[test]
fn renaming_the_ids_of_a_model_and_its_request_changes_no_score() {
    let data = parse_dataset(generate_drifting_log(600)).unwrap();
    let ids = &data.items[..];
    let mut rng = Rng::with_seed(1);
    for settings in [
        "preset=fast",
        "preset=best",
        "keep-seen=true",
        "preset=ease",
    ] {
        let network = if settings == "preset=ease" {
            ""
        } else {
            "hidden=16 epochs=10"
        };
        let model = train_on_all(&data, &format!("{settings} {network}")).unwrap();
        assert_eq!(model.uses_time(), !network.is_empty(), "{settings}");
        let mut sources: Vec<_> = (0..ids.len()).collect();
        rng.shuffle(&mut sources);
        let new_ids: BTreeMap<_, _> = sources
            .iter()
            .map(|&source| &ids[source])
            .zip(ids)
            .collect();
        let renamed = Recommender::new(rename_items(&model, &sources));
        let original = Recommender::new(model);

        for case in 0..60 {
            // With few distinct days most times are tied, also at the limit on the latest likes.
            let day_count = rng.choice([0, 1, 2, 5, 150]).unwrap();
            let length = rng.choice([0, 1, 3, 12, 100]).unwrap();
            let generate_event = |_| Event {
                time: rng
                    .choice(0..day_count)
                    .map(|age: u32| START + (199 - age) * DAY),
                ..rng.choice(ids).unwrap().as_str().into()
            };
            let history: Vec<_> = (0..length).map(generate_event).collect();
            let rename_event = |event: &Event| Event {
                item: new_ids[&event.item].clone(),
                ..event.clone()
            };
            let renamed_history: Vec<_> = history.iter().map(rename_event).collect();

            let query = Query::top(ids.len());
            let expected = original.recommend(&history, &query).unwrap().items;
            let actual = renamed.recommend(&renamed_history, &query).unwrap().items;
            assert!(actual.len() == expected.len() && expected.len() >= ids.len() - length);
            let scores: BTreeMap<_, _> = actual.iter().map(|it| (&it.item, it.score)).collect();
            for entry in &expected {
                let score = scores[new_ids[&entry.item]];
                assert!(
                    (score - entry.score).abs() < 1e-3,
                    "{settings}, case {case}: {score} against {entry:?}"
                );
            }
        }
    }
}
