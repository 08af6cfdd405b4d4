//! Several models are scored on the same targets.

use cinecoder::evaluate::{Comparison, EvaluatedModel, SystemScores};
use cinecoder::{Dataset, Recommender};

use super::{format_diagnostics, parse_dataset, train_on_all};

/// Each user likes some `offsets` within one of four clusters of ten items.
fn create_data(users: impl Iterator<Item = usize>, offsets: &[usize]) -> Dataset {
    let mut text = "user,item\n".to_owned();
    for user in users {
        let items = offsets
            .iter()
            .map(|offset| user % 4 * 10 + (user / 4 + offset) % 10);
        text.extend(items.map(|item| format!("{user},{item}\n")));
    }
    parse_dataset(text).unwrap()
}

fn train_ease(data: &Dataset) -> Recommender {
    Recommender::new(train_on_all(data, "preset=ease").unwrap())
}

/// A system's number of users, and its recall.
fn get_recall(comparison: &Comparison, name: &str) -> (usize, f64) {
    let system = comparison
        .systems
        .iter()
        .find(|it| it.name == name)
        .unwrap();
    let SystemScores::Ranking(evaluation) = &system.scores else {
        panic!("{name} should rank")
    };
    let mut measures = evaluation.compute_measures().into_iter();
    (
        evaluation.user_count(),
        measures.find(|it| it.metric == "recall").unwrap().value,
    )
}

#[test]
fn a_model_that_lacks_items_misses_them_in_either_order() {
    let complete = train_ease(&create_data(0..400, &[0, 1, 2, 3, 4]));
    let partial = train_ease(&create_data((0..400).step_by(4), &[0, 1, 2, 3, 4]));
    let history = &create_data(1000..1040, &[0, 1, 2]);
    let target = create_data(1000..1040, &[3, 4]);
    let mut models = [("complete", &complete), ("partial", &partial)].map(|(name, recommender)| {
        EvaluatedModel {
            name,
            recommender,
            history,
        }
    });
    for _ in 0..2 {
        let comparison = Comparison::new(&models, &target, &[7], None).unwrap();
        assert_eq!(get_recall(&comparison, "complete"), (40, 1.0));
        assert_eq!(get_recall(&comparison, "partial"), (40, 0.25));
        assert_eq!(get_recall(&comparison, "popularity").0, 40);
        assert!(!format_diagnostics(&comparison.diagnostics).contains("was trained on"));
        models.reverse();
    }
}

#[test]
fn a_model_that_was_trained_on_the_targets_gets_a_warning() {
    let recommender = &train_ease(&create_data(0..400, &[0, 1, 2, 3, 4]));
    let history = &create_data(0..200, &[0, 1, 2]);
    let models = [EvaluatedModel {
        name: "leaky",
        recommender,
        history,
    }];
    let comparison = Comparison::new(&models, &create_data(0..200, &[3, 4]), &[7], None).unwrap();
    assert!(
        format_diagnostics(&comparison.diagnostics)
            .contains("leaky was trained on the target users")
    );
}
