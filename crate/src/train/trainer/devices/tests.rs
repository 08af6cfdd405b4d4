use std::process::Command;
use std::time::Instant;

use cinecoder_shaders::design::{Loss, Recipe};

use super::*;
use crate::backend::{ADAPTER, KERNEL_FAULT};
use crate::config::overrides;
use crate::data::Shape;
use crate::{Model, Plan, ResourceEstimate};

fn create_plan() -> Plan {
    let shape = Shape {
        users: 300,
        items: 200,
        interactions: 6000,
        columns: 199,
        ..Shape::NAMED[0].1
    };
    let settings = overrides("preset=paper hidden=16 batch=50 epochs=4 rate=0.01 bf16=false");
    Plan::new(&shape.generate(1), &settings, None).unwrap()
}

fn open_gpu() -> Device {
    pollster::block_on(Device::open(DeviceChoice::Gpu, ResourceEstimate::default())).unwrap()
}

fn train_steps(steps: usize, device: &Device) -> Trainer {
    let mut trainer = Trainer::new(create_plan(), device).unwrap();
    for _ in 0..steps {
        pollster::block_on(trainer.step()).unwrap();
    }
    trainer
}

fn read_weights(model: &Model) -> Vec<f32> {
    let network = model.network.as_ref().unwrap();
    pollster::block_on(network.read()).unwrap().concat()
}

fn assert_as_on_the_cpu(model: &Model, tolerance: f32) {
    let expected = create_plan().train().unwrap();
    assert_eq!(model.report.steps, expected.report.steps);
    assert_eq!(model.report.epochs.len(), expected.report.epochs.len());
    for (found, expected) in read_weights(model).into_iter().zip(read_weights(&expected)) {
        assert!((found - expected).abs() <= tolerance, "{found} {expected}");
    }
}

/// The CPU's step time is given, so that the outcome does not depend on the machine.
#[test]
fn a_slower_gpu_is_left_and_changes_no_bit() {
    let mut trainer = train_steps(3, &Device::cpu());
    pollster::block_on(trainer.try_gpu(open_gpu(), 1e-9)).unwrap();
    assert!(trainer.take_diagnostics().is_empty());
    let model = trainer.run(|_| {}).unwrap();
    assert_eq!(model.report.device, "cpu");
    assert_as_on_the_cpu(&model, 0.0);
}

#[test]
fn a_faster_gpu_takes_the_run_over() {
    let mut trainer = train_steps(3, &Device::cpu());
    pollster::block_on(trainer.try_gpu(open_gpu(), 1e9)).unwrap();
    assert!(
        trainer.take_diagnostics()[0]
            .to_string()
            .contains("has moved to gpu")
    );
    let model = trainer.run(|_| {}).unwrap();
    assert_eq!(model.report.device, "gpu");
    assert_eq!(model.report.step_executor.as_deref(), Some("fused"));
    assert_as_on_the_cpu(&model, 0.01);
}

#[test]
fn a_gpu_with_a_wrong_kernel_is_rejected() {
    let wrong_loss: fn(Recipe) -> Recipe = |recipe| Recipe {
        loss: Loss::Squared,
        ..recipe
    };
    let wrong_optimizer: fn(Recipe) -> Recipe = |recipe| Recipe {
        adam: false,
        ..recipe
    };
    for (fault, expected) in [
        (wrong_loss, "its loss is"),
        (wrong_optimizer, "failed its trial steps"),
    ] {
        KERNEL_FAULT.set(fault);
        let mut trainer = train_steps(3, &Device::cpu());
        pollster::block_on(trainer.try_gpu(open_gpu(), 1e9)).unwrap();
        let warning = trainer.take_diagnostics().remove(0);
        assert_eq!(warning.kind(), DiagnosticKind::Warning);
        assert!(warning.to_string().contains(expected), "{warning}");
        let model = trainer.run(|_| {}).unwrap();
        assert_eq!(model.report.device, "cpu");
        assert_as_on_the_cpu(&model, 0.0);
    }
}

/// A process has one device, so the test that destroys it gets a process of its own.
#[test]
fn a_run_survives_losing_its_device() {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "destroys_the_device"])
        .output()
        .unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(stdout.contains("ok. 1 passed"), "{stdout}");
}

#[test]
#[ignore = "it is run by the test above"]
fn destroys_the_device() {
    let from_the_start = train_steps(3, &open_gpu());
    let mut from_fallback = train_steps(3, &open_gpu());
    from_fallback.device_state.next_fallback_time = Some(Instant::now());
    for _ in 0..4 {
        pollster::block_on(from_fallback.step()).unwrap();
    }
    let mut before_checkpoint = train_steps(3, &open_gpu());
    let mut file = Vec::new();
    pollster::block_on(train_steps(5, &Device::cpu()).write_checkpoint("file", &mut file)).unwrap();
    let mut just_resumed = train_steps(0, &open_gpu());
    let checkpoint = Checkpoint::read("file", std::io::Cursor::new(file)).unwrap();
    just_resumed.resume(checkpoint).unwrap();
    ADAPTER.get().unwrap().destroy();
    pollster::block_on(before_checkpoint.write_checkpoint("file", &mut Vec::new())).unwrap();
    for (mut trainer, step, tolerance) in [
        (from_the_start, 0, 0.0),
        (from_fallback, 4, 0.01),
        (just_resumed, 5, 0.0),
        (before_checkpoint, 0, 0.0),
    ] {
        while !trainer.is_done() {
            pollster::block_on(trainer.step()).unwrap();
        }
        let diagnostics = trainer.take_diagnostics();
        let expected = format!("Resuming on the CPU from step {step}");
        assert!(
            diagnostics[0].to_string().contains(&expected),
            "{diagnostics:?}"
        );
        let model = pollster::block_on(trainer.finish()).unwrap();
        assert_eq!(model.report.device, "cpu");
        assert_as_on_the_cpu(&model, tolerance);
    }
}
