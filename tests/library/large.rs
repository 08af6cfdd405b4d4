//! The network that large data gets, and the trainer on a GPU's kernels.

use std::fmt::Write;

use super::{parse_dataset, plan_with_holdout};

/// Each user has two of forty clusters of items, and the first items of a cluster are the most popular.
#[test]
fn the_deep_network_of_large_data_comes_close_to_ease() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut text = "user,item\n".to_owned();
    for user in 0..30_000 {
        let clusters = [rng.u32(..40), rng.u32(..40)];
        for _ in 0..rng.u32(10..50) {
            let rank = (rng.f32().powi(2) * 50.0) as u32;
            writeln!(text, "{user},{}", clusters[rng.usize(..2)] * 50 + rank).unwrap();
        }
    }
    let data = parse_dataset(text).unwrap();
    let [fast, ease] =
        ["", "preset=ease"].map(|settings| plan_with_holdout(&data, settings).train().unwrap());
    assert_eq!(fast.config().get("skip").unwrap(), "true");
    let [fast, ease] =
        [fast, ease].map(|model| model.report.validation.unwrap().primary_metric().1);
    assert!(fast > 0.4 && fast > ease - 0.015, "{fast} against {ease}");
}

#[test]
#[cfg(feature = "gpu")]
fn a_whole_run_on_wgpu_scores_as_on_the_cpu() {
    use cinecoder::config::overrides;
    use cinecoder::{Device, DeviceChoice, Plan, ResourceEstimate, Trainer};

    let data = super::BUNDLED.clone().with_min_counts(0, 40);
    let gpu =
        pollster::block_on(Device::open(DeviceChoice::Gpu, ResourceEstimate::default())).unwrap();
    for settings in [
        "hidden=16,8 skip=true tied=true target=hidden",
        "preset=ratings hidden=16",
    ] {
        let plan = Plan::new(
            &data,
            &overrides(&format!("{settings} batch=200 epochs=6 bf16=false")),
            None,
        )
        .unwrap();
        let [on_gpu, on_cpu] = [&gpu, &Device::cpu()].map(|device| {
            Trainer::new(plan.clone(), device)
                .unwrap()
                .run(|_| {})
                .unwrap()
        });
        assert_eq!(
            (on_gpu.report.device.as_str(), on_gpu.report.users),
            ("gpu", on_cpu.report.users)
        );
        let history = super::create_history(&data, data.matrix.row(1));
        let recommenders = [on_gpu, on_cpu].map(cinecoder::Recommender::new);
        let [actual, expected] = recommenders
            .each_ref()
            .map(|it| it.score_catalog(&history).unwrap());
        assert!(
            actual
                .iter()
                .zip(expected)
                .all(|(&actual, expected)| actual == expected || (actual - expected).abs() < 0.02),
            "{settings}"
        );
        let [actual, expected] =
            recommenders.map(|it| it.model().report.validation.unwrap().primary_metric().1);
        assert!(
            (actual - expected).abs() < 0.005,
            "{settings}: {actual} against {expected}"
        );
    }
}
