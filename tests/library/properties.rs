//! What must hold for any data, checked on seeded random cases.

use std::collections::{BTreeMap, BTreeSet};

use cinecoder::batch::{Sampler, compute_sampling_probability};
use cinecoder::config::overrides;
use cinecoder::data::{ItemStatistics, Matrix, Protocol, Shape, Split, SplitOptions, Values};
use cinecoder::personal::Export;
use cinecoder::{Config, Dataset};
use fastrand::Rng;

use super::{BUNDLED, create_star_schema, get_input_path, list_pairs, parse_dataset};

/// Ratings in no order, with repeats, and the pairs that they should give.
fn generate_dataset(rng: &mut Rng) -> (Dataset, BTreeSet<String>) {
    let mut text = "user,item,rating,timestamp\n".to_owned();
    let mut latest = BTreeMap::new();
    let mut times: Vec<u32> = (1_000_000_000..1_000_000_000 + rng.u32(600..1500)).collect();
    rng.shuffle(&mut times);
    for time in times {
        let user = format!("u{}", rng.u32(..40));
        let item = format!("{:01$}", rng.u32(..60), rng.usize(1..3) * 5);
        let rating = rng.u8(1..=5);
        text += &format!("{user},{item},{rating},{time}\n");
        latest
            .entry((user, item))
            .and_modify(|latest_rating: &mut (u32, u8)| {
                *latest_rating = (*latest_rating).max((time, rating))
            })
            .or_insert((time, rating));
    }
    (
        parse_dataset(text).unwrap(),
        latest
            .into_iter()
            .map(|((user, item), (_, rating))| format!("{user} {item} {rating}"))
            .collect(),
    )
}

#[test]
fn reading_keeps_the_latest_of_each_pair_and_writing_loses_nothing() {
    for seed in 0..20 {
        let (data, expected) = generate_dataset(&mut Rng::with_seed(seed));
        assert_eq!(
            list_pairs(&data).into_iter().collect::<BTreeSet<_>>(),
            expected
        );
        let mut csv = Vec::new();
        data.write_csv(&mut csv, |_| true).unwrap();
        assert_eq!(
            parse_dataset(&csv).unwrap().events().times(),
            data.events().times()
        );
        assert_eq!(list_pairs(&parse_dataset(csv).unwrap()), list_pairs(&data));
        assert_eq!(
            list_pairs(&parse_dataset(data.to_bundle()).unwrap()),
            list_pairs(&data)
        );
    }
}

#[test]
fn mutated_files_are_read_or_rejected_without_a_panic() {
    let mut samples: Vec<_> = ["", "meaning", "person"]
        .into_iter()
        .flat_map(|directory| get_input_path(directory).read_dir().unwrap())
        .filter_map(|file| std::fs::read(file.unwrap().path()).ok())
        .collect();
    samples.extend([
        b"1:\n2,3,2005-01-01\n".to_vec(),
        b"1::2::3::4\n".to_vec(),
        b"1 2 3\n4 5\n".to_vec(),
        parse_dataset("1,2\n3,4").unwrap().to_bundle(),
    ]);
    let mut rng = Rng::with_seed(1);
    let mut outcomes = [0, 0];
    for _ in 0..4000 {
        let mut bytes = rng.choice(&samples).unwrap().clone();
        for _ in 0..rng.usize(1..6) {
            let offset = rng.usize(..=bytes.len());
            let byte = *rng.choice(b",;:\t \"\r\n0-9e./\xff\xc3").unwrap();
            bytes.splice(
                offset..bytes.len().min(offset + rng.usize(..3).pow(5)),
                [byte],
            );
        }
        outcomes[usize::from(
            parse_dataset(&bytes)
                .map(|data| data.compute_statistics())
                .is_ok(),
        )] += 1;
        drop(Export::from_bytes("mangled", &bytes, &create_star_schema()));
    }
    assert!(outcomes.iter().all(|&count| count > 400), "{outcomes:?}");
}

#[test]
fn splits_hold_out_what_was_asked_and_leak_nothing() {
    for seed in 0..20 {
        let (data, _) = generate_dataset(&mut Rng::with_seed(seed));
        let build_task = |protocol, all: bool| {
            let options = SplitOptions {
                feedback: data.feedback(),
                likes_only: !all,
                keep_seen: false,
                seed,
            };
            Split::new(data.events(), protocol, options)
                .unwrap()
                .build_task()
        };
        let by_users = build_task(
            Protocol::Users {
                validation: 4,
                test: 3,
            },
            false,
        );
        let by_ratings = build_task(
            Protocol::Ratings {
                validation: 30,
                test: 20,
            },
            true,
        );
        let by_date = build_task(
            Protocol::Date {
                before: 1_000_000_500,
            },
            true,
        );
        for task in [&by_users, &by_ratings, &by_date] {
            let counts = task.train.pairs().count_users_by_item();
            for holdout in [&task.validation, &task.test].map(|holdout| holdout.as_ref().unwrap()) {
                for (history, target) in holdout.history.pairs().rows().zip(holdout.target.rows()) {
                    assert!(!history.is_empty() && !target.is_empty());
                    assert!(
                        target.items()
                            .iter()
                            .all(|item| !history.items().contains(item) && counts[item.index()] > 0)
                    );
                }
            }
        }
        assert_eq!(
            by_users.train.user_count(),
            data.clone().only_likes().users.len() - 7
        );
        let test = by_users.test.unwrap();
        assert!(
            test.history
                .pairs()
                .rows()
                .zip(test.target.rows())
                .all(|(shown, hidden)| hidden.len() == (shown.len() + hidden.len()) / 5)
        );
        assert_eq!(
            by_ratings.train.pairs().nonzero_count(),
            data.matrix.nonzero_count() - 50
        );
        assert_eq!(
            by_date.train.event_count(),
            data.events()
                .times()
                .iter()
                .filter(|&&time| time < 1_000_000_500)
                .count()
        );
        assert!(
            by_date
                .validation
                .unwrap()
                .target
                .user_count()
                .abs_diff(by_date.test.unwrap().target.user_count())
                <= 1
        );
    }
}

fn sample_epochs(train: &Matrix, settings: &str, count: usize) -> Vec<cinecoder::batch::Batch> {
    let config = Config::resolve(
        &overrides(settings),
        cinecoder::config::DataStatistics::from_matrix(train),
    )
    .unwrap();
    let baseline = ItemStatistics::from_matrix(train, Values::Ratings);
    let mut sampler = Sampler::new(
        &train.clone().into(),
        &config.recipe,
        &baseline,
        config.seed,
    )
    .unwrap();
    (0..count * sampler.steps_per_epoch())
        .map(|_| sampler.next_batch())
        .collect()
}

#[test]
fn sampled_items_are_exactly_the_union_of_the_batch_or_of_its_group() {
    for seed in 0..10 {
        let train = generate_dataset(&mut Rng::with_seed(seed))
            .0
            .only_likes()
            .matrix;
        for (settings, slices) in [("batch=3", 1), ("batch=3 group=9", 3)] {
            let batches = sample_epochs(&train, &format!("preset=paper seed={seed} {settings}"), 1);
            for group in batches.chunks(slices) {
                let users = group.iter().flat_map(|batch| &batch.users);
                let union: BTreeSet<_> = users
                    .flat_map(|&user| train.row(user as usize).items())
                    .map(|item| item.to_row())
                    .collect();
                assert!(
                    group
                        .iter()
                        .all(|batch| batch.target.rows().iter().eq(&union))
                );
            }
            let mut users: Vec<_> = batches
                .iter()
                .flat_map(|batch| batch.users.clone())
                .collect();
            users.sort_unstable();
            assert!(users.into_iter().eq(0..train.user_count() as u32));
        }
        assert_eq!(
            sample_epochs(&train, "sampling=false", 1)[0]
                .target
                .rows()
                .len(),
            train.width()
        );
    }
}

#[test]
fn the_papers_input_is_a_unit_row_with_half_dropped_and_the_rest_doubled() {
    let train = BUNDLED.clone().only_likes().matrix;
    let batch = &sample_epochs(&train, "preset=paper", 1)[0];
    for (user, _, value) in batch.input.by_user.entries() {
        assert!(
            (value - 2.0 / (train.row(batch.users[user] as usize).len() as f32).sqrt()).abs()
                < 1e-6
        );
    }
    assert!(
        (batch.input.by_user.nonzero_count() as f32 / batch.target.by_user.nonzero_count() as f32
            - 0.5)
            .abs()
            < 0.01
    );
}

#[test]
fn items_are_sampled_as_often_as_the_formula_says() {
    let train = Shape {
        users: 2000,
        items: 3000,
        interactions: 40_000,
        columns: 2000,
        rated: false,
    }
    .generate(1)
    .matrix;
    let compute_mean_columns = |batches: Vec<cinecoder::batch::Batch>| {
        batches
            .iter()
            .map(|batch| batch.target.rows().len() as f32)
            .sum::<f32>()
            / batches.len() as f32
    };
    let expected: f32 = train
        .count_users_by_item()
        .into_iter()
        .map(|count| compute_sampling_probability(count, 50, 2000))
        .sum();
    assert!(
        (compute_mean_columns(sample_epochs(&train, "batch=50", 3)) / expected - 1.0).abs() < 0.01
    );
    assert!(
        (compute_mean_columns(sample_epochs(&train, "batch=500", 3)) / 2000.0 - 1.0).abs() < 0.02
    );
}

#[test]
fn with_hidden_targets_each_like_is_an_input_or_a_target_and_never_both() {
    let train = super::BUNDLED.clone().only_likes().matrix;

    for batch in sample_epochs(&train, "target=hidden", 1) {
        for (row, &user) in batch.users.iter().enumerate() {
            let (shown, values) = batch.input.by_user.get_row(row);
            let targets = batch.target.by_user.get_row(row).0;
            let mut both = [shown, targets].concat();
            both.sort_unstable();
            assert!(
                both.iter().copied().eq(train
                    .row(user as usize)
                    .items()
                    .iter()
                    .map(|item| item.to_row()))
            );
            assert_eq!(batch.masked.as_ref().unwrap().by_user.get_row(row).0, shown);
            assert!(
                shown.is_empty()
                    || (values.iter().map(|value| value * value).sum::<f32>() - 1.0).abs() < 1e-4
            );
        }
    }
}
