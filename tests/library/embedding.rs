//! The library within a program: ids in and out, several threads, and input of any kind.

use cinecoder::config::{Preset, overrides};
use cinecoder::data::{EvaluationSet, Matrix, Protocol, Record, Records};
use cinecoder::evaluate::Review;
use cinecoder::recommend::{Event, Source};
use cinecoder::{Dataset, Device, Item, Plan, Query, Recommender, Trainer};
use strum::VariantNames;

use super::{BUNDLED, get_input_path, read_weights, train_with_inherited};

#[test]
fn requests_get_the_same_answers_alone_together_and_from_many_threads() {
    let recommender = Recommender::new(train_with_inherited(
        &BUNDLED.clone().with_min_counts(0, 20),
        "preset=best epochs=2",
    ));
    let histories: Vec<Vec<Event>> = [&["1", "2571"][..], &["318", "nothing"], &[], &["260"]]
        .map(|ids| ids.iter().map(|&id| id.into()).collect())
        .into();
    let queries = [
        Query::top(5),
        Query {
            exclude: vec!["356".into()],
            ..Query::top(9)
        },
        Query::top(3),
        Query {
            genres: vec!["Western".into()],
            ..Query::top(4)
        },
    ];
    let requests: Vec<_> = histories.iter().map(Vec::as_slice).zip(&queries).collect();
    let together: Vec<_> = recommender
        .recommend_each(&requests)
        .into_iter()
        .map(Result::unwrap)
        .collect();
    assert_eq!(
        (&together[1].unknown[..], together[2].source),
        (&["nothing".to_owned()][..], Source::Popular)
    );
    std::thread::scope(|threads| {
        for (&(history, query), expected) in requests.iter().zip(&together) {
            let recommender = &recommender;
            threads.spawn(move || {
                let alone = recommender.recommend(history, query).unwrap();
                assert_eq!(alone.items.len(), query.resolve_k());
                for (alone, together) in alone.items.iter().zip(&expected.items) {
                    assert!(
                        alone.item == together.item && (alone.score - together.score).abs() < 1e-4
                    );
                }
            });
        }
    });
}

#[test]
fn no_request_panics() {
    let data = Dataset::read(get_input_path("clean.csv"), &Default::default()).unwrap();
    let values = [
        f32::NAN,
        f32::INFINITY,
        f32::NEG_INFINITY,
        f32::MAX,
        -1.0,
        0.0,
        5.0,
    ];
    let items = [Item(0), Item(3), Item(4), Item(u32::MAX)];
    let ids = ["7", "007", "", "nothing"];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut answer_count = 0;
    for preset in Preset::VARIANTS {
        let recommender = Recommender::new(train_with_inherited(
            &data,
            &format!("preset={preset} epochs=1"),
        ));
        let model = recommender.model();
        for _ in 0..300 {
            let length = rng.usize(..4);
            let k = rng.choice([0, 1, 5, usize::MAX]).unwrap();
            let requested: Vec<_> = (0..length).map(|_| rng.choice(items).unwrap()).collect();
            let history: Vec<_> = (0..rng.usize(..4))
                .map(|_| (rng.choice(items).unwrap(), rng.choice(values).unwrap()))
                .collect();
            let obscurity = rng.choice([0.0, 1.0, f32::NAN]).unwrap();
            let get_id = |item: Item| model.get_id(item).to_owned();
            let requested_ids: Vec<_> = requested.iter().copied().map(get_id).collect();
            let create_event = |&(item, value): &(Item, f32)| Event {
                item: get_id(item),
                value: Some(value),
                ..Event::default()
            };
            let events: Vec<_> = history.iter().map(create_event).collect();
            let query = Query {
                allow: rng.bool().then(|| requested_ids.clone()),
                exclude: requested_ids.clone(),
                obscurity,
                shared_genres: rng.bool().then_some(false),
                offset: rng.choice([0, 1, usize::MAX]).unwrap(),
                ..Query::top(k)
            };
            answer_count += usize::from(recommender.recommend(&events, &query).is_ok());
            drop((
                recommender.predict(&events, &requested_ids),
                recommender.explain(&events, &requested_ids, k),
                recommender.score_catalog(&events),
                recommender.recommend_together([&events, &[]], &query),
            ));
            drop((
                recommender.similar_to_all(
                    &requested,
                    &query,
                    |_, _| Ok::<_, cinecoder::Error>(()),
                ),
                recommender.compute_cosines(&requested),
                requested
                    .iter()
                    .map(|&item| recommender.get_name(item))
                    .collect::<Vec<_>>(),
            ));
            let mut matrix =
                || Matrix::from_rows(rng.usize(..9), vec![history.clone(); rng.usize(..3)]);
            let holdout = EvaluationSet {
                history: matrix().into(),
                target: matrix(),
            };
            drop((
                model.evaluate(&holdout),
                model.evaluate_baseline(&holdout),
                model.measure(&holdout, &[k]),
                Review::new(&recommender, &holdout),
            ));

            let names: Vec<_> = (0..length)
                .map(|_| rng.choice(ids).unwrap().to_owned())
                .collect();
            let generate_event = |id: &String| Event {
                value: rng.choice(values),
                time: rng.choice([0, 1, u32::MAX]),
                ..id.as_str().into()
            };
            let events: Vec<_> = names.iter().map(generate_event).collect();
            let query = Query {
                candidates: rng.bool().then(|| names.clone()),
                reasons: k,
                shared_genres: rng.choice([None, Some(true), Some(false)]).unwrap(),
                obscurity,
                ..Query::top(k)
            };
            drop((
                recommender.recommend(&events, &query),
                recommender.predict(&events, &names),
                recommender.explain(&events, &names, k),
            ));
            drop((
                recommender.similar(rng.choice(ids).unwrap(), &query),
                recommender.compute_latent_vector(&events),
            ));
        }
    }
    assert!(answer_count > 500);
}

#[test]
fn invalid_and_minimal_data_never_panic() {
    let row = Record {
        user: "ann",
        item: "tea",
        value: Some(1.0),
        time: Some(1),
    };
    let infinite: Records = [Record {
        value: Some(f32::INFINITY),
        ..row
    }]
    .into_iter()
    .collect();
    assert!(Dataset::from_records(infinite, &Default::default()).is_err());
    assert!(Dataset::from_rows([("", ""); 0]).is_err());
    let one = Dataset::from_rows([row]).unwrap();
    assert!(
        Plan::new(
            &one,
            &[],
            Some(Protocol::Users {
                validation: usize::MAX,
                test: usize::MAX
            })
        )
        .is_err()
    );
    assert_eq!(
        Plan::new(&one, &[], None)
            .unwrap()
            .train()
            .unwrap()
            .report
            .users,
        1
    );
}

#[test]
fn a_step_after_the_last_changes_nothing() {
    let plan = Plan::new(
        &BUNDLED.clone().with_min_counts(0, 50),
        &overrides("epochs=2"),
        None,
    )
    .unwrap();
    let mut trainer = Trainer::new(plan.clone(), &Device::cpu()).unwrap();
    for _ in 0..trainer.count_steps() + 20 {
        pollster::block_on(trainer.step()).unwrap();
    }
    assert!(read_weights(trainer.run(|_| {}).unwrap()) == read_weights(plan.train().unwrap()));
}
