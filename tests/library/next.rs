//! Time, weights, repeats, new items and warm starts, on synthetic logs whose truth is known.

use std::fmt::Write;
use std::sync::Arc;

use cinecoder::catalog::ItemTable;
use cinecoder::config::{Settings, overrides};
use cinecoder::data::Protocol;
use cinecoder::recommend::{Event, Source};
use cinecoder::{Dataset, Model, Plan, PlanOptions, Query, Recommender};
use fastrand::Rng;

use super::{
    BUNDLED, RECOMMENDER, assert_fails, format_diagnostics, list_ids, parse_dataset, train_on_all,
};

pub const DAY: u32 = 86_400;
pub const START: u32 = 1_600_000_000;
const CLUSTER_COUNT: u32 = 8;
const CLUSTER_SIZE: u32 = 30;

/// A log of 200 days. `item` gives a user's item on a day.
fn generate_log(user_count: u32, item: impl Fn(u32, u32, &mut Rng) -> u32) -> String {
    let mut rng = Rng::with_seed(1);
    let mut text = "user,item,timestamp\n".to_owned();
    for user in 0..user_count {
        for _ in 0..24 {
            let day = rng.u32(..200);
            writeln!(
                text,
                "{user},{},{}",
                item(user, day, &mut rng),
                START + day * DAY + user
            )
            .unwrap();
        }
    }
    text
}

fn sample_item(cluster: u32, rng: &mut Rng) -> u32 {
    cluster % CLUSTER_COUNT * CLUSTER_SIZE + rng.u32(..CLUSTER_SIZE)
}

fn get_cluster(id: &str) -> u32 {
    id.parse::<u32>().unwrap() / CLUSTER_SIZE
}

/// Each user stays in one cluster.
fn generate_steady_log(user_count: u32) -> String {
    generate_log(user_count, |user, _, rng| sample_item(user, rng))
}

/// Each user moves to another cluster every hundred days, on a day of their own.
pub fn generate_drifting_log(user_count: u32) -> String {
    generate_log(user_count, |user, day, rng| {
        sample_item(user + (day + user % 100) / 100 * (1 + user / 8 % 7), rng)
    })
}

/// A drifting log in which item 0 is the all-time bestseller, and item 239 is trending.
fn generate_trending_log() -> String {
    let mut text = generate_drifting_log(1500);
    for user in 0..1500 {
        let (item, day) = if user % 5 == 0 {
            (239, 196 + user % 4)
        } else {
            (0, user % 100)
        };
        writeln!(text, "{user},{item},{}", START + day * DAY).unwrap();
    }
    text
}

fn train_before(data: &Dataset, settings: &str, day: u32) -> (Model, f64) {
    let mut plan = Plan::new(
        data,
        &overrides(settings),
        Some(Protocol::Date {
            before: START + day * DAY,
        }),
    )
    .unwrap();
    let test = plan.task.test.take().unwrap();
    let model = plan.train().unwrap();
    let (_, score) = model.evaluate(&test).unwrap().primary_metric();
    (model, score)
}

fn recommend_ids(recommender: &Recommender, history: &[Event], k: usize) -> Vec<String> {
    list_ids(recommender.recommend(history, &Query::top(k)))
}

#[test]
fn recent_events_weigh_more_when_preferences_drift() {
    let data = parse_dataset(generate_drifting_log(1500)).unwrap();
    let (model, with_time) = train_before(&data, "", 180);
    let (_, without) = train_before(&data, "ignore-time=true", 180);
    assert!(
        model.uses_time() && with_time > without + 0.03,
        "{with_time} against {without}"
    );

    let recommender = Recommender::new(model);
    let create_event_on = |day: u32| {
        move |item: u32| Event {
            time: Some(START + day * DAY),
            ..item.to_string().as_str().into()
        }
    };
    for (early, late) in [(0, 3), (3, 0)] {
        let list_items = |cluster: u32| cluster * CLUSTER_SIZE..cluster * CLUSTER_SIZE + 5;
        let history: Vec<_> = list_items(early)
            .map(create_event_on(20))
            .chain(list_items(late).map(create_event_on(175)))
            .collect();
        assert!(
            recommend_ids(&recommender, &history, 10)
                .iter()
                .all(|id| get_cluster(id) == late)
        );
    }
    assert!(
        recommend_ids(&recommender, &["0".into(), "1".into()], 10)
            .iter()
            .all(|id| get_cluster(id) == 0)
    );
}

#[test]
fn uninformative_times_do_not_lower_the_score() {
    let data = parse_dataset(generate_steady_log(1500)).unwrap();
    let [(_, with_time), (_, without)] =
        ["", "ignore-time=true"].map(|settings| train_before(&data, settings, 180));
    assert!(with_time > without - 0.015, "{with_time} against {without}");
}

#[test]
fn the_model_learns_from_the_last_days_and_from_every_user() {
    let choose_item = |user: u32, day: u32, rng: &mut Rng| {
        if day > 197 {
            999
        } else {
            sample_item(user, rng)
        }
    };
    let model = Plan::new(
        &parse_dataset(generate_log(1500, choose_item)).unwrap(),
        &[],
        None,
    )
    .unwrap()
    .train()
    .unwrap();
    assert!(
        model
            .report
            .validated_on
            .as_ref()
            .unwrap()
            .starts_with("the last")
    );
    assert!(model.is_known(model.find_item("999").unwrap()));

    assert!(RECOMMENDER.model().report.validation.is_some());
    assert_eq!(
        (
            RECOMMENDER.model().report.users,
            RECOMMENDER.model().report.interactions
        ),
        (671, BUNDLED.count_likes())
    );
}

#[test]
fn repeats_are_learned_and_listed_only_when_asked_for() {
    // Half of all events are of the user's favorite item.
    let data = parse_dataset(generate_log(1500, |user, _, rng| {
        if rng.bool() {
            user * 7 % 240
        } else {
            sample_item(user, rng)
        }
    }))
    .unwrap();
    let plan = Plan::new(&data, &[], None).unwrap();
    assert!(format_diagnostics(&plan.diagnostics).contains("`keep-seen`"));
    let history: Vec<Event> = ["100", "100", "100", "1", "2"].map(Event::from).into();
    assert!(
        !recommend_ids(&Recommender::new(plan.train().unwrap()), &history, 300)
            .contains(&"100".into())
    );
    let saved = train_on_all(&data, "keep-seen=true")
        .unwrap()
        .to_bytes()
        .unwrap();
    assert_eq!(
        recommend_ids(
            &Recommender::new(Model::from_bytes("model", &saved).unwrap()),
            &history,
            1
        ),
        ["100"]
    );
}

#[test]
fn a_larger_count_is_a_stronger_like_and_a_return_is_none() {
    let rows = generate_steady_log(800).replace("timestamp", "plays");
    let rows: Vec<_> = rows
        .lines()
        .enumerate()
        .map(|(index, line)| {
            if index == 0 {
                line.to_owned()
            } else {
                format!("{},{}", line.rsplit_once(',').unwrap().0, 1 + index % 9)
            }
        })
        .collect();
    let recommender =
        Recommender::new(train_on_all(&parse_dataset(rows.join("\n")).unwrap(), "").unwrap());
    let create_event = |item: &str, plays: f32| Event {
        value: Some(plays),
        ..item.into()
    };
    assert_eq!(
        get_cluster(
            &recommend_ids(
                &recommender,
                &[create_event("0", 10_000.0), create_event("40", 1.0)],
                1
            )[0]
        ),
        0
    );
    assert_eq!(
        get_cluster(
            &recommend_ids(
                &recommender,
                &[create_event("0", 1.0), create_event("40", 10_000.0)],
                1
            )[0]
        ),
        1
    );
    assert_eq!(
        parse_dataset("user,item,quantity\na,x,2\na,x,-2\na,y,-1\na,z,1\n")
            .unwrap()
            .count_likes(),
        1
    );
}

#[test]
fn a_cold_start_item_is_initialized_from_its_features() {
    let mut table = "item,name,category\n".to_owned();
    for cluster in 0..CLUSTER_COUNT {
        for item in cluster * CLUSTER_SIZE..(cluster + 1) * CLUSTER_SIZE {
            writeln!(table, "{item},Thing {item},aisle{cluster}").unwrap();
        }
        writeln!(table, "new{cluster},Novelty,aisle{cluster}").unwrap();
    }
    let data = parse_dataset(generate_steady_log(800))
        .unwrap()
        .with_items(&ItemTable::from_bytes("items", table.as_bytes()).unwrap())
        .unwrap();
    let saved = train_on_all(&data, "").unwrap().to_bytes().unwrap();
    let recommender = Recommender::new(Model::from_bytes("model", &saved).unwrap());
    let among_new = Query {
        allow: Some(
            (0..CLUSTER_COUNT)
                .map(|cluster| format!("new{cluster}"))
                .collect(),
        ),
        ..Query::top(1)
    };
    assert_eq!(
        recommender
            .recommend(&["90".into(), "91".into()], &among_new)
            .unwrap()
            .items[0]
            .item,
        "new3"
    );
    assert!(
        recommend_ids(&recommender, &["new5".into()], 5)
            .iter()
            .all(|id| get_cluster(id) == 5)
    );
    assert_eq!(
        get_cluster(&recommender.similar("new2", &Query::top(1)).unwrap().items[0].item),
        2
    );
}

#[test]
fn a_warm_start_adds_new_items_and_keeps_the_old_embeddings() {
    let base =
        Arc::new(train_on_all(&parse_dataset(generate_steady_log(1500)).unwrap(), "").unwrap());
    let mut text = generate_steady_log(1520);
    for user in (0..1520).step_by(CLUSTER_COUNT as usize) {
        writeln!(text, "{user},new,{}", START + 201 * DAY).unwrap();
    }
    let data = parse_dataset(text).unwrap();
    let plan_update = |settings: &str| {
        let options = PlanOptions {
            settings: Settings::from(&overrides(settings)[..]),
            base_model: Some(base.clone()),
            ..PlanOptions::default()
        };
        Plan::from_options(&data, &options)
    };
    assert_fails(plan_update("hidden=7"), &["`hidden`", "cannot change"]);
    let updated = Recommender::new(plan_update("").unwrap().train().unwrap());
    assert!(4 * updated.model().report.steps <= base.report.steps);
    assert_eq!(updated.model().report.users, 1520);
    assert!(
        recommend_ids(&updated, &["0".into(), "1".into()], CLUSTER_SIZE as usize)
            .contains(&"new".into())
    );

    let get_first_vector = |recommender: &Recommender| {
        let (items, vectors) = recommender.embed_items().unwrap();
        assert_eq!(recommender.model().get_id(items[0]), "0");
        vectors.values[..vectors.width - 1].to_vec()
    };
    let compute_dot_product =
        |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let [before, after] = [
        get_first_vector(&Recommender::new(base)),
        get_first_vector(&updated),
    ];
    assert!(
        compute_dot_product(&before, &after)
            > 0.9
                * (compute_dot_product(&before, &before) * compute_dot_product(&after, &after))
                    .sqrt()
    );
}

#[test]
fn a_crawler_and_one_time_visitors_change_nothing_but_popularity() {
    let clean = generate_steady_log(800);
    let mut dirty = clean.clone();
    for index in 0..20_000 {
        writeln!(
            dirty,
            "crawler,page{index},{START}\nvisitor{index},{},{START}",
            index % 240
        )
        .unwrap();
    }
    let create_plan = |text: &str| {
        Plan::new(
            &parse_dataset(text).unwrap(),
            &overrides("ignore-time=true"),
            Some(Protocol::Everything),
        )
        .unwrap()
    };
    let [clean, dirty] = [create_plan(&clean), create_plan(&dirty)];
    assert!(
        dirty.diagnostics[0].to_string().contains("crawler")
            && format_diagnostics(&dirty.diagnostics).contains("20,000 users")
    );
    assert_eq!(
        (dirty.compute_data_statistics(), dirty.config()),
        (clean.compute_data_statistics(), clean.config())
    );
}

#[test]
fn the_deep_network_of_large_data_gains_from_time() {
    let data = parse_dataset(generate_drifting_log(10_500)).unwrap();
    let (model, with_time) = train_before(&data, "", 180);
    let (_, without) = train_before(&data, "ignore-time=true", 180);
    assert!(model.report.users >= 10_000 && model.uses_time());
    assert_eq!(model.config().get("skip").unwrap(), "true");
    assert!(with_time > without + 0.03, "{with_time} against {without}");

    let recommender =
        Recommender::new(Model::from_bytes("model", &model.to_bytes().unwrap()).unwrap());
    for clusters in [[0, 3], [3, 0]] {
        let mut history = Vec::new();
        for (cluster, day) in clusters.into_iter().zip([20, 175]) {
            history.extend((0..5).map(|offset| Event {
                item: (cluster * CLUSTER_SIZE + offset).to_string(),
                time: Some(START + day * DAY),
                ..Event::default()
            }));
        }
        let list = recommend_ids(&recommender, &history, 10);
        assert!(
            list.iter().all(|id| get_cluster(id) == clusters[1]),
            "{list:?}"
        );
    }
}

#[test]
fn a_cold_start_user_gets_the_trending_items() {
    let data = parse_dataset(generate_trending_log()).unwrap();
    for (settings, expected) in [("", "239"), ("ignore-time=true", "0")] {
        let recommender = Recommender::new(train_on_all(&data, settings).unwrap());
        for history in [&[][..], &[Event::from("unknown")]] {
            let answer = recommender.recommend(history, &Query::top(1)).unwrap();
            assert_eq!(
                (answer.source, answer.items[0].item.as_str()),
                (Source::Popular, expected),
                "{settings}"
            );
        }
    }
}

#[test]
fn ids_with_one_event_do_not_make_an_item_trend() {
    let mut text = generate_trending_log();
    for user in 0..5 {
        writeln!(text, "{user},obscure,{START}").unwrap();
    }
    for visitor in 0..30 {
        writeln!(text, "visitor{visitor},obscure,{}", START + 199 * DAY).unwrap();
    }
    let data = parse_dataset(text).unwrap();
    let recommender = Recommender::new(train_on_all(&data, "").unwrap());
    assert!(recommender.model().uses_time());
    assert!(!recommend_ids(&recommender, &[], 200).contains(&"obscure".into()));

    let obscure = recommender.model().find_item("obscure").unwrap();
    let mut listed_count = 0;
    let result = recommender.recommend_all(
        &recommender.resolve_histories(&data),
        &Query::top(10),
        |_, list| {
            listed_count += list
                .items
                .iter()
                .filter(|entry| entry.item == obscure)
                .count();
            Ok::<_, cinecoder::Error>(())
        },
    );
    result.unwrap();
    assert_eq!(listed_count, 0);
}

#[test]
fn only_an_item_without_events_is_a_cold_start_item() {
    let mut text = "user,item,rating\n0,rare,5\n".to_owned();
    let mut table = "item,category\nnew,aisle0\nrare,aisle0\ndisliked,aisle0\n".to_owned();
    let mut rng = Rng::with_seed(1);
    for user in 0..400 {
        for _ in 0..12 {
            writeln!(text, "{user},{},5", sample_item(user, &mut rng)).unwrap();
        }
        writeln!(text, "{user},disliked,1").unwrap();
    }
    for item in 0..CLUSTER_COUNT * CLUSTER_SIZE {
        writeln!(table, "{item},aisle{}", item / CLUSTER_SIZE).unwrap();
    }
    let table = ItemTable::from_bytes("items", table.as_bytes()).unwrap();
    let data = parse_dataset(text).unwrap().with_items(&table).unwrap();
    for data in [
        data.clone().with_min_counts(0, 2),
        data.only_likes().with_min_counts(0, 2),
    ] {
        let saved = train_on_all(&data, "epochs=5").unwrap().to_bytes().unwrap();
        let recommender = Recommender::new(Model::from_bytes("model", &saved).unwrap());
        let query = Query {
            obscurity: 1.0,
            reasons: 1,
            ..Query::top(usize::MAX)
        };
        let entries = recommender
            .recommend(&["0".into(), "1".into()], &query)
            .unwrap()
            .items;
        let cold_start = entries.iter().filter(|entry| entry.cold_start);
        let cold_start: Vec<_> = cold_start
            .map(|entry| (entry.item.as_str(), entry.because.as_deref()))
            .collect();
        assert_eq!(cold_start, [("new", Some(&[][..]))]);
        assert!(
            entries
                .iter()
                .all(|entry| entry.item != "rare" && entry.item != "disliked")
        );
        // An item that was only disliked still counts in a history, by its features.
        let source = recommender.find_source(&["disliked".into()]).unwrap();
        let is_in_model = recommender.model().find_item("disliked").is_some();
        assert_eq!(
            source == cinecoder::recommend::Source::Personal,
            is_in_model
        );
    }
}
