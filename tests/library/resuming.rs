//! Checkpoints.

use cinecoder::config::overrides;
use cinecoder::{Checkpoint, Dataset, Device, Plan, Trainer};
use std::io::Cursor;

use super::{BUNDLED, assert_fails, assert_resumes_from, get_input_path, read_weights};

fn create_trainer(data: &Dataset, settings: &str) -> Trainer {
    Trainer::new(
        Plan::new(data, &overrides(settings), None).unwrap(),
        &Device::cpu(),
    )
    .unwrap()
}

#[test]
fn a_run_that_is_stopped_at_any_step_ends_with_the_same_weights() {
    let data = BUNDLED.clone().with_min_counts(0, 30);
    let mut rng = fastrand::Rng::with_seed(2);
    for settings in [
        "preset=fast",
        "preset=best skip=true",
        "preset=paper group=150",
        "preset=ratings",
        "preset=ratings-paper refeed=true rate=0.001",
        "preset=fast rate=0.3 schedule=constant patience=1 epochs=30",
    ] {
        let settings = format!("hidden=12,8 batch=50 epochs=4 {settings}");
        let mut run = create_trainer(&data, &settings);
        let mut stops = 0;
        while !run.is_done() {
            pollster::block_on(run.step()).unwrap();
            if rng.u8(..4) == 0 || run.is_done() {
                let mut bytes = Vec::new();
                pollster::block_on(run.write_checkpoint("checkpoint", &mut bytes)).unwrap();
                run = create_trainer(&data, &settings);
                run.resume(Checkpoint::read("checkpoint", Cursor::new(&bytes)).unwrap())
                    .unwrap();
                stops += 1;
            }
        }
        let [resumed, uninterrupted] =
            [run, create_trainer(&data, &settings)].map(|run| run.run(|_| {}).unwrap());
        let get_curve = |model: &cinecoder::Model| {
            model
                .report
                .epochs
                .iter()
                .map(|epoch| (epoch.loss, epoch.validation))
                .collect::<Vec<_>>()
        };
        assert_eq!(get_curve(&resumed), get_curve(&uninterrupted), "{settings}");
        assert!(
            stops > 3 && read_weights(resumed) == read_weights(uninterrupted),
            "{settings}"
        );
    }
}

/// The fixture is a run on `clean.csv` with these settings, stopped partway.
#[test]
fn a_checkpoint_of_version_1_resumes() {
    let settings = "preset=paper hidden=2 batch=1 epochs=400 bf16=false";
    let data = Dataset::read(get_input_path("clean.csv"), &Default::default()).unwrap();
    let bytes = std::fs::read(get_input_path("../fixtures/checkpoint-v1.bin")).unwrap();
    let mut run = create_trainer(&data, settings);
    run.resume(Checkpoint::read("fixture", Cursor::new(&bytes)).unwrap())
        .unwrap();
    assert!((1..run.count_steps()).contains(&run.report().steps));
    let uninterrupted = create_trainer(&data, settings).run(|_| {}).unwrap();
    let model_file = uninterrupted.to_bytes().unwrap();
    assert_resumes_from(run, &bytes, uninterrupted);

    let key = br#"cinecoder.checkpoint":"{\"version\":"#;
    let mut newer = bytes.clone();
    newer[bytes
        .windows(key.len())
        .position(|window| window == key)
        .unwrap()
        + key.len()] = b'9';
    assert_fails(
        Checkpoint::read("newer", Cursor::new(&newer)),
        &["version 9", "upgrade"],
    );
    assert_fails(
        Checkpoint::read("model", Cursor::new(model_file)),
        &["not a whole cinecoder checkpoint"],
    );
}
