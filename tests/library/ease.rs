//! The closed form, against the problem that it claims to solve.

use cinecoder::config::overrides;
use cinecoder::data::Protocol;
use cinecoder::{Item, Plan, Query, Recommender};

use super::{BUNDLED, assert_fails, create_history, parse_dataset, train_on_all};

#[test]
fn two_items_match_a_case_worked_by_hand() {
    // With one other item, the weight is a ridge regression: users in common / (own users + ridge).
    // Nobody likes "b", which stands between them and must be left out.
    let data =
        parse_dataset("user,item,rating\n1,a,5\n2,a,5\n3,a,5\n1,c,5\n2,c,5\n1,b,1\n").unwrap();
    let recommender = Recommender::new(train_on_all(&data, "preset=ease ridge=1").unwrap());
    let model = recommender.model();
    let recommend = |id: &str| {
        recommender
            .recommend(&[id.into()], &Query::top(9))
            .unwrap()
            .items
    };
    assert!(
        matches!(&recommend("a")[..], [only] if only.item == "c" && (only.score - 2.0 / 4.0).abs() < 1e-6)
    );
    assert!(
        matches!(&recommend("c")[..], [only] if only.item == "a" && (only.score - 2.0 / 3.0).abs() < 1e-6)
    );
    // Errors of 1/2 thrice, 1/3 twice and 1 once, squared, over three users.
    assert!((model.report.epochs[0].loss - (0.75 + 2.0 / 9.0 + 1.0) / 3.0).abs() < 1e-5);
    assert_eq!(
        recommender
            .explain(&["a".into()], &["c".into()], 1)
            .unwrap(),
        [["a"]]
    );
    assert_eq!(
        recommender.similar("a", &Query::top(5)).unwrap().items,
        recommend("a")
    );
}

#[test]
fn the_gradient_is_zero_off_the_diagonal() {
    let data = BUNDLED.clone().only_likes().with_min_counts(0, 40);
    let recommender = Recommender::new(train_on_all(&data, "preset=ease ridge=20").unwrap());
    let items = data.items.len();
    assert!(items > 200);
    let ease_matrix: Vec<_> = data
        .items
        .iter()
        .map(|id| recommender.score_catalog(&[id.as_str().into()]).unwrap())
        .collect();
    let mut gradient = vec![vec![0.0; items]; items];
    for row in data.matrix.rows() {
        for to in 0..items {
            let error = row
                .items()
                .iter()
                .map(|from| ease_matrix[from.index()][to])
                .sum::<f32>()
                - f32::from(row.items().contains(&Item(to as u32)));
            row.items()
                .iter()
                .for_each(|from| gradient[from.index()][to] += error);
        }
    }
    for from in 0..items {
        assert_eq!(ease_matrix[from][from], 0.0);
        for to in (0..items).filter(|&to| to != from) {
            let total = gradient[from][to] + 20.0 * ease_matrix[from][to];
            assert!(total.abs() < 1e-3, "from {from} to {to}: {total}");
        }
    }
}

#[test]
fn a_catalog_that_cannot_fit_is_rejected_with_the_alternative() {
    let data = parse_dataset(
        (0..2_000_000)
            .map(|item| format!("{},{item}\n", item % 1000))
            .collect::<String>(),
    )
    .unwrap();
    let plan = Plan::new(&data, &overrides("preset=ease"), Some(Protocol::Everything));
    assert_fails(plan, &["32000.0 GB", "best"]);
}

#[test]
fn a_setting_that_it_would_not_use_is_rejected() {
    let data = parse_dataset("a,x\na,y\nb,x\n").unwrap();
    for (setting, name) in [
        ("rate=0.1", "rate"),
        ("batch=7", "batch"),
        ("input-dropout=0.2", "input-dropout"),
    ] {
        assert_fails(
            train_on_all(&data, &format!("preset=ease {setting}")),
            &[name, "ridge"],
        );
    }
    // A file from `tune` may list every setting.
    super::train_with_inherited(&data, "preset=ease rate=0.001 batch=500 ridge=3 seed=2");
}

#[test]
fn beside_a_network_its_scores_add_for_the_most_popular_items() {
    let data = BUNDLED.clone().only_likes().with_min_counts(0, 20);
    let [both, deep, ease] = [
        "epochs=2 shallow=3 shallow-items=100",
        "epochs=2",
        "preset=ease shallow-items=100",
    ]
    .map(|settings| Recommender::new(train_on_all(&data, settings).unwrap()));
    let history = create_history(&data, data.matrix.row(3));
    let [sum, deep, mut ease_scores] =
        [&both, &deep, &ease].map(|it| it.score_catalog(&history).unwrap());
    // Alone, the EASE matrix lists none of the items that it lacks.
    assert_eq!(
        ease_scores.iter().filter(|score| score.is_finite()).count(),
        100
    );
    ease_scores
        .iter_mut()
        .filter(|score| score.is_infinite())
        .for_each(|score| *score = 0.0);
    assert!(
        (0..data.items.len())
            .all(|item| (sum[item] - deep[item] - 3.0 * ease_scores[item]).abs() < 1e-4)
    );
    let list_counts = |is_included: bool| {
        both.model()
            .item_statistics()
            .user_counts()
            .iter()
            .zip(&ease_scores)
            .filter(move |(_, score)| (**score != 0.0) == is_included)
            .map(|(count, _)| count)
    };
    assert!(
        list_counts(true).count() == 100 && list_counts(true).min() >= list_counts(false).max()
    );
}
