//! What every preset must do.

use cinecoder::config::{DataStatistics, Preset, overrides};
use cinecoder::data::{EvaluationSet, Matrix};
use cinecoder::report::Score;
use cinecoder::{Config, DiagnosticKind, Plan, Recommender};
use strum::VariantNames;

use super::{
    BUNDLED, RECOMMENDER, assert_fails, create_history, create_plain_query, list_ids,
    parse_dataset, plan_with_holdout, read_weights, train_on_all, train_with_inherited,
};

/// Even users rate even items 5 and odd ones 1, and odd users the reverse. Each user's own
/// number is withheld, so that it is the one right answer.
#[test]
fn every_preset_fills_in_the_diagonal_of_a_checkerboard() {
    const SIDE: usize = 40;
    let pairs = (0..50 * SIDE).flat_map(|user| (0..SIDE).map(move |item| (user, item)));
    let given = pairs.filter(|(user, item)| ![user % SIDE, (user + 1) % SIDE].contains(item));
    let text: String = given
        .map(|(user, item)| {
            format!(
                "{user},{item},{}\n",
                if user % 2 == item % 2 { 5 } else { 1 }
            )
        })
        .collect();
    let data = parse_dataset(format!("user,item,rating\n{text}")).unwrap();
    for preset in Preset::VARIANTS {
        // The second paper's recipe takes the loss on what it is shown, and would soon learn to copy.
        let model = train_on_all(
            &data,
            &format!(
                "preset={preset} {}",
                if *preset == "ratings-paper" {
                    "epochs=5"
                } else {
                    ""
                }
            ),
        )
        .unwrap();
        let recommender = Recommender::new(model);
        for user in 0..SIDE {
            let history = create_history(&data, data.matrix.row(user));
            let items = list_ids(recommender.recommend(&history, &create_plain_query(100)));
            assert_eq!(
                items,
                [user, (user + 1) % SIDE].map(|item| item.to_string()),
                "{preset}"
            );
            if recommender.model().predicts_ratings() {
                let (ratings, _) = recommender.predict(&history, &items).unwrap();
                assert!(
                    (4.5..=5.0).contains(&ratings[0]) && (1.0..1.5).contains(&ratings[1]),
                    "{preset}: {ratings:?}"
                );
            }
        }
    }
}

#[test]
fn the_default_beats_popularity_by_half_on_the_bundled_data() {
    let score = RECOMMENDER
        .model()
        .report
        .validation
        .unwrap()
        .primary_metric()
        .1;
    let baseline = RECOMMENDER
        .model()
        .report
        .baseline
        .unwrap()
        .primary_metric()
        .1;
    assert!(score > 1.5 * baseline, "{score} against {baseline}");
}

#[test]
fn the_ratings_preset_beats_biases_and_lists_no_rarely_rated_item() {
    let model = Plan::new(&BUNDLED, &overrides("preset=ratings"), None)
        .unwrap()
        .train()
        .unwrap();
    let (Some(Score::Ratings { rmse }), Some(Score::Ratings { rmse: biases })) =
        (model.report.validation, model.report.baseline)
    else {
        panic!()
    };
    assert!(rmse < biases - 0.01, "{rmse} against {biases}");
    let recommender = Recommender::new(model);
    let model = recommender.model();
    for row in BUNDLED.matrix.rows().take(30) {
        let ids = list_ids(
            recommender.recommend(&create_history(&BUNDLED, row), &create_plain_query(10)),
        );
        assert!(
            ids.iter()
                .all(|id| model.item_statistics().count(model.find_item(id).unwrap()) >= 10)
        );
    }
}

#[test]
fn the_same_seed_gives_the_same_weights_and_another_does_not() {
    let few = BUNDLED.clone().with_min_counts(0, 20);
    let train_weights =
        |settings: &str| read_weights(train_with_inherited(&few, &format!("epochs=1 {settings}")));
    for preset in Preset::VARIANTS {
        assert!(
            train_weights(&format!("preset={preset}"))
                == train_weights(&format!("preset={preset}")),
            "{preset}"
        );
    }
    assert!(train_weights("seed=1") != train_weights("seed=2"));
}

#[test]
fn schedules_follow_their_formulas() {
    let compute_rates = |settings, steps: [usize; 4]| {
        let config = Config::resolve(&overrides(settings), Default::default()).unwrap();
        steps.map(|step| {
            (config.recipe.training().unwrap().compute_rate(step, 100) * 1e6).round() as u32
        })
    };
    assert_eq!(
        compute_rates("preset=paper", [59, 60, 79, 80]),
        [1000, 100, 100, 10]
    );
    assert_eq!(
        compute_rates("rate=0.01", [0, 4, 50, 99]),
        [2000, 9600, 5000, 100]
    );
    assert_eq!(
        compute_rates("preset=ratings-paper", [0, 4, 50, 99]),
        [5000; 4]
    );
}

#[test]
fn early_stopping_keeps_the_best_weights() {
    let plan = plan_with_holdout(&BUNDLED, "epochs=300 patience=3 schedule=constant warmup=0");
    let validation = plan.task.validation.clone().unwrap();
    let model = plan.train().unwrap();
    let best = model
        .report
        .epochs
        .iter()
        .map(|epoch| epoch.validation.unwrap().primary_metric().1)
        .fold(0.0, f64::max);
    assert_eq!(model.report.epochs.len(), model.report.kept_epoch + 3);
    assert_eq!(
        model.evaluate(&validation).unwrap().primary_metric().1,
        best
    );
}

#[test]
fn a_diverging_run_is_an_error() {
    let error = train_on_all(&BUNDLED, "preset=ratings-paper rate=50").unwrap_err();
    assert_eq!(error.kind(), DiagnosticKind::Diverged);
}

#[test]
fn bad_settings_are_named() {
    for (settings, words) in [
        ("batch=0", ["`batch`", "from 1"]),
        ("rate=nan", ["`rate`", "above 0"]),
        ("hidden=", ["`hidden`", "from 1 to 8192"]),
        ("input-dropout=1", ["`input-dropout`", "below 1"]),
        ("loss=hinge", ["hinge", "logistic"]),
        ("epoch=3", ["`epoch`", "`epochs`"]),
        ("refeed=true", ["`refeed`", "masked"]),
        ("ridge=3", ["`ridge`", "no effect"]),
        (
            "preset=ratings keep-seen=true",
            ["`keep-seen`", "no effect"],
        ),
    ] {
        assert_fails(
            Config::resolve(&overrides(settings), Default::default()),
            &words,
        );
    }
    assert_fails(
        train_on_all(&parse_dataset("1,2\n3,4").unwrap(), "preset=ratings"),
        &["needs ratings"],
    );
    assert_fails(
        train_on_all(&parse_dataset("user,item,rating\na,b,2").unwrap(), ""),
        &["no likes"],
    );
}

#[test]
fn best_beats_ease_and_fast_is_close_to_it_on_the_bundled_data() {
    let score_preset = |preset: &str| {
        let score_seed = |seed| {
            // Few rare films are ever found, and without them the closed form is quick.
            let settings = overrides(&format!("preset={preset} seed={seed}"));
            Plan::new(
                &BUNDLED.clone().only_likes().with_min_counts(0, 3),
                &settings,
                None,
            )
            .unwrap()
            .train()
            .unwrap()
            .report
            .validation
            .unwrap()
            .primary_metric()
            .1
        };
        (1..=3).map(score_seed).sum::<f64>() / 3.0
    };
    let [fast, best, ease] = ["fast", "best", "ease"].map(score_preset);
    assert!(
        best > ease && fast > ease - 0.02,
        "fast {fast}, best {best}, ease {ease}"
    );
}

#[test]
fn three_likes_are_enough_to_beat_popularity_by_a_fifth() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut sums = [0.0; 2];
    for seed in 1..=3 {
        let plan = plan_with_holdout(&BUNDLED, &format!("seed={seed}"));
        let EvaluationSet { history, target } = plan.task.validation.clone().unwrap();
        let history = history.pairs();
        let model = plan.train().unwrap();
        let mut shown = Matrix::new(history.width());
        let mut rest = Matrix::new(history.width());
        for (given, hidden) in history.rows().zip(target.rows()) {
            let mut likes: Vec<_> = given.iter().chain(hidden.iter()).collect();
            rng.shuffle(&mut likes);
            rest.push(likes.split_off(3));
            shown.push(likes);
        }
        let holdout = EvaluationSet {
            history: shown.into(),
            target: rest,
        };
        sums[0] += model.evaluate(&holdout).unwrap().primary_metric().1;
        sums[1] += model
            .evaluate_baseline(&holdout)
            .unwrap()
            .primary_metric()
            .1;
    }
    assert!(sums[0] > 1.2 * sums[1], "{sums:?}");
}

#[test]
fn defaults_are_valid_at_any_size() {
    for (users, per_item) in [1, 7, 500, 9_999, 10_000, 500_000, 50_000_000]
        .into_iter()
        .flat_map(|users| [(users, 1), (users, 90), (users, 9000)])
    {
        for preset in Preset::VARIANTS {
            let size = DataStatistics {
                users,
                items: 1000,
                interactions: 1000 * per_item,
                is_timed: per_item == 90,
            };
            assert!(
                Config::resolve(&overrides(&format!("preset={preset}")), size).is_ok(),
                "{preset} at {size:?}"
            );
        }
    }
}
