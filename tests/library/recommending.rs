//! Lists for one user and for two, dislikes, filters and reasons, on the bundled data.

use cinecoder::catalog::ItemMetadata;
use cinecoder::data::{EvaluationSet, Feedback};
use cinecoder::recommend::Event;
use cinecoder::{Dataset, Item, Query, Recommender};

use super::{
    BUNDLED, RECOMMENDER, create_history, create_plain_query, list_ids, plan_with_holdout,
    train_on_all,
};

const CHILDREN: [&str; 3] = ["Toy Story", "Aladdin (1992)", "Finding Nemo"];
const HORROR: [&str; 3] = ["The Shining", "Halloween (1978)", "The Exorcist"];

fn rate_titles(titles: &[&str], stars: f32) -> Vec<Event> {
    let likes = RECOMMENDER.search_likes(titles).unwrap().into_iter();
    likes
        .map(|like| Event {
            value: Some(stars),
            ..like
        })
        .collect()
}

fn recommend_ids(history: &[Event], query: &Query) -> Vec<String> {
    list_ids(RECOMMENDER.recommend(history, query))
}

fn get_item(id: &str) -> Item {
    RECOMMENDER.model().find_item(id).unwrap()
}

fn get_metadata(id: &str) -> &'static ItemMetadata {
    RECOMMENDER.model().get_metadata(get_item(id)).unwrap()
}

fn count_in_genre(ids: &[String], genre: &str) -> usize {
    let has_genre = |id: &&String| get_metadata(id).genres.iter().any(|it| it == genre);
    ids.iter().filter(has_genre).count()
}

fn create_affinity_query(k: usize) -> Query {
    Query {
        shared_genres: Some(true),
        ..Query::top(k)
    }
}

fn restrict_to_genre(query: Query, genre: &str) -> Query {
    Query {
        genres: vec![genre.into()],
        ..query
    }
}

#[test]
fn a_list_is_every_listable_item_outside_the_history_at_most() {
    let model = RECOMMENDER.model();
    let listable_count = model
        .items()
        .filter(|&item| model.is_listable(item))
        .count();
    for row in BUNDLED.matrix.rows().take(20) {
        let list = recommend_ids(
            &create_history(&BUNDLED, row),
            &create_plain_query(usize::MAX),
        );
        assert!(list.iter().all(|id| !row.contains(get_item(id))));
        let seen = row.items().iter().filter(|&&item| model.is_listable(item));
        assert_eq!(list.len(), listable_count - seen.count());
    }
}

#[test]
fn disliking_a_genre_lowers_its_rank() {
    let likes = rate_titles(&["Forrest Gump", "Jurassic Park", "Mrs. Doubtfire"], 5.0);
    let [disliked, neutral, liked] = [1.0, 3.0, 5.0].map(|stars| {
        let history = [likes.clone(), rate_titles(&CHILDREN, stars)].concat();
        count_in_genre(
            &recommend_ids(&history, &create_plain_query(100)),
            "Animation",
        )
    });
    assert!(
        disliked < neutral && neutral < liked,
        "{disliked} {neutral} {liked}"
    );
}

#[test]
fn a_low_rating_lowers_the_scores_of_similar_items() {
    let likes = rate_titles(&["The Matrix", "Fargo"], 5.0);
    let before = RECOMMENDER.score_catalog(&likes).unwrap();
    for title in CHILDREN.iter().chain(&HORROR) {
        let disliked = rate_titles(&[title], 1.0);
        let after = RECOMMENDER
            .score_catalog(&[likes.clone(), disliked.clone()].concat())
            .unwrap();
        for id in list_ids(RECOMMENDER.similar(&disliked[0].item, &Query::top(5))) {
            let index = get_item(&id).index();
            assert!(after[index] < before[index], "{title}: {id}");
        }
    }
}

#[test]
fn filters_restrict_a_list_and_obscurity_penalizes_popularity() {
    let history = rate_titles(&HORROR, 5.0);
    let query = Query {
        from_year: Some(1960),
        to_year: Some(1969),
        ..create_plain_query(10)
    };
    let list = recommend_ids(&history, &restrict_to_genre(query, "western"));
    assert_eq!(count_in_genre(&list, "Western"), 10);
    assert!(
        list.iter()
            .all(|id| (1960..1970).contains(&get_metadata(id).year.unwrap()))
    );
    let [popular, default, obscure]: [u32; 3] = [-1.0, 0.0, 1.0].map(|obscurity| {
        let list = recommend_ids(
            &history,
            &Query {
                obscurity,
                ..create_plain_query(20)
            },
        );
        list.iter()
            .map(|id| RECOMMENDER.count_users(get_metadata(id)))
            .sum()
    });
    assert!(popular > default && default > 2 * obscure);
}

#[test]
fn the_reason_is_the_like_whose_removal_costs_most() {
    let history = [rate_titles(&CHILDREN, 5.0), rate_titles(&HORROR, 5.0)].concat();
    let query = Query {
        reasons: 1,
        ..create_plain_query(10)
    };
    let answer = RECOMMENDER.recommend(&history, &query).unwrap();
    assert_eq!(answer.items.len(), 10);
    for entry in answer.items {
        let score_without = |omitted: &Event| {
            let rest: Vec<_> = history
                .iter()
                .filter(|&event| event != omitted)
                .cloned()
                .collect();
            RECOMMENDER.score_catalog(&rest).unwrap()[get_item(&entry.item).index()]
        };
        let expected = history
            .iter()
            .min_by(|a, b| score_without(a).total_cmp(&score_without(b)));
        assert_eq!(entry.because, Some(vec![expected.unwrap().item.clone()]));
    }
}

#[test]
fn a_long_history_has_reasons_too() {
    let longest = BUNDLED.matrix.rows().max_by_key(|row| row.len()).unwrap();
    let history = create_history(&BUNDLED, longest);
    let list = recommend_ids(&history, &create_plain_query(12));
    let reasons = RECOMMENDER.explain(&history, &list, 2).unwrap();
    assert!(reasons.len() == 12 && reasons.iter().all(|reasons| reasons.len() == 2));
}

#[test]
fn a_sequel_is_similar() {
    let pair = rate_titles(&["The Godfather", "The Godfather: Part II"], 5.0);
    assert!(list_ids(RECOMMENDER.similar(&pair[0].item, &Query::top(3))).contains(&pair[1].item));
}

#[test]
fn dislikes_count_for_a_model_of_bare_pairs_too() {
    let mut pairs = BUNDLED.clone().only_likes();
    pairs.schema.feedback = Feedback::PAIRS;
    let recommender = Recommender::new(train_on_all(&pairs, "epochs=10").unwrap());
    let [rated, similar] =
        ["Aladdin (1992)", "The Lion King"].map(|title| recommender.search(title).unwrap().item);
    let [low, middle, high] = [1.0, 3.0, 5.0].map(|stars| {
        let event = Event {
            value: Some(Feedback::STARS.convert(stars, &Feedback::PAIRS)),
            ..recommender.model().get_id(rated).into()
        };
        recommender.score_catalog(&[event]).unwrap()[similar.index()]
    });
    assert!(low < middle && middle < high, "{low} {middle} {high}");
}

#[test]
fn any_three_popular_films_of_a_genre_give_seven_in_ten_of_that_genre() {
    let mut rng = fastrand::Rng::with_seed(1);
    let statistics = RECOMMENDER.model().item_statistics();
    let by_popularity = statistics.rank_by_popularity();
    for genre in [
        "Animation",
        "Horror",
        "Romance",
        "Western",
        "Sci-Fi",
        "Musical",
        "War",
        "Documentary",
    ] {
        let ids = by_popularity
            .iter()
            .map(|&item| RECOMMENDER.model().get_id(item));
        let in_genre = ids.filter(|id| get_metadata(id).genres.iter().any(|it| it == genre));
        let popular: Vec<_> = in_genre.take(20).collect();
        for _ in 0..10 {
            let likes = rng.choose_multiple(popular.iter().copied().map(Event::from), 3);
            let list = recommend_ids(&likes, &Query::top(10));
            assert!(count_in_genre(&list, genre) >= 7, "{genre}: {likes:?}");
        }
    }
}

fn compute_ndcg_100(list: &[String], targets: &[String]) -> f64 {
    let compute_gain = |rank: usize| (rank as f64 + 2.0).log2().recip();
    let hits = (0..list.len()).filter(|&rank| targets.contains(&list[rank]));
    let actual: f64 = hits.map(compute_gain).sum();
    let ideal: f64 = (0..targets.len().min(100)).map(compute_gain).sum();
    actual / ideal
}

#[test]
fn three_likes_beat_popularity_by_24_percent_and_the_plain_list_too() {
    let mut rng = fastrand::Rng::with_seed(1);
    let [mut personal, mut plain, mut popular] = [0.0; 3];
    for seed in 1..=5 {
        let plan = plan_with_holdout(&BUNDLED, &format!("seed={seed}"));
        let EvaluationSet { history, target } = plan.task.validation.clone().unwrap();
        let recommender = Recommender::new(plan.train().unwrap());
        let get_id = |&item: &Item| recommender.model().get_id(item).to_owned();
        for (given, hidden) in history.pairs().rows().zip(target.rows()) {
            let mut likes: Vec<_> = given
                .items()
                .iter()
                .chain(hidden.items())
                .map(get_id)
                .collect();
            for _ in 0..6 {
                rng.shuffle(&mut likes);
                let (shown, targets) = likes.split_at(3);
                let events: Vec<Event> = shown.iter().map(|id| id.as_str().into()).collect();
                let score_list = |history: &[Event], query: Query| {
                    compute_ndcg_100(&list_ids(recommender.recommend(history, &query)), targets)
                };
                personal += score_list(&events, create_affinity_query(100));
                plain += score_list(&events, create_plain_query(100));
                popular += score_list(
                    &[],
                    Query {
                        exclude: shown.to_vec(),
                        ..Query::top(100)
                    },
                );
            }
        }
    }
    assert!(
        personal >= 1.24 * popular && personal > plain,
        "{personal} {plain} {popular}"
    );
}

#[test]
fn a_filter_only_removes_items_from_a_users_order() {
    let history = rate_titles(&HORROR, 5.0);
    let mut all = recommend_ids(&history, &create_affinity_query(usize::MAX));
    all.retain(|id| count_in_genre(std::slice::from_ref(id), "Comedy") == 1);
    let comedies = restrict_to_genre(create_affinity_query(10), "Comedy");
    assert_eq!(recommend_ids(&history, &comedies), all[..10]);
}

#[test]
fn a_short_history_uses_affinity_by_default_in_lists_and_reasons() {
    let history = rate_titles(&CHILDREN, 5.0);
    let query = Query {
        reasons: 2,
        ..create_affinity_query(10)
    };
    let answer = RECOMMENDER.recommend(&history, &query).unwrap();
    let default_query = Query {
        shared_genres: None,
        ..query
    };
    assert_eq!(
        RECOMMENDER.recommend(&history, &default_query).unwrap(),
        answer
    );
    let (ids, reasons): (Vec<_>, Vec<_>) = answer
        .items
        .into_iter()
        .map(|entry| (entry.item, entry.because.unwrap()))
        .unzip();
    assert_eq!(ids.len(), 10);
    assert_eq!(RECOMMENDER.explain(&history, &ids, 2).unwrap(), reasons);
}

#[test]
fn a_western_is_explained_by_the_liked_western() {
    let history = rate_titles(&["Unforgiven (1992)", "The Matrix", "Toy Story"], 5.0);
    let query = Query {
        reasons: 1,
        ..restrict_to_genre(create_affinity_query(20), "Western")
    };
    let entries = RECOMMENDER.recommend(&history, &query).unwrap().items;
    let expected = Some(vec![history[0].item.clone()]);
    assert!(
        entries
            .iter()
            .filter(|entry| entry.because == expected)
            .count()
            > 10
    );
}

#[test]
fn without_genres_or_years_the_default_list_is_the_plain_one() {
    let data = Dataset::from_rows([("ann", "tea"), ("ann", "milk"), ("bo", "tea")]).unwrap();
    let recommender = Recommender::new(train_on_all(&data, "epochs=1").unwrap());
    let [plain, default] = [create_plain_query(5), Query::top(5)]
        .map(|query| recommender.recommend(&["tea".into()], &query).unwrap());
    assert!(RECOMMENDER.has_genres_or_years() && !recommender.has_genres_or_years());
    assert_eq!(default.items[0].score, plain.items[0].score);
}

#[test]
fn a_list_for_two_is_new_to_both_and_better_for_both_than_either_ones_own() {
    let first = [
        rate_titles(&CHILDREN, 5.0),
        rate_titles(&["Forrest Gump"], 3.0),
    ]
    .concat();
    let second = rate_titles(&HORROR, 5.0);
    let query = Query {
        reasons: 1,
        ..create_affinity_query(10)
    };
    let shared = RECOMMENDER
        .recommend_together([&first, &second], &query)
        .unwrap();
    let has_item =
        |history: &[Event], item: Item| history.iter().any(|event| get_item(&event.item) == item);
    assert_eq!(shared.len(), 10);
    for entry in &shared {
        assert!(!has_item(&first, entry.item) && !has_item(&second, entry.item));
        assert!(entry.because[0].iter().all(|&like| has_item(&first, like)));
        assert!(entry.because[1].iter().all(|&like| has_item(&second, like)));
    }

    let orders =
        [&first, &second].map(|history| recommend_ids(history, &create_affinity_query(usize::MAX)));
    let find_worse_rank = |id: &str| {
        let ranks = orders
            .iter()
            .filter_map(|order| order.iter().position(|other| other == id));
        ranks.max().unwrap()
    };
    let shared_ids = shared
        .iter()
        .map(|entry| RECOMMENDER.model().get_id(entry.item));
    let together: usize = shared_ids.map(find_worse_rank).sum();
    for order in &orders {
        let alone: usize = order[..10].iter().map(|id| find_worse_rank(id)).sum();
        assert!(together < alone, "{together} {alone}");
    }
}
