//! Watches a run epoch by epoch, and scores it on users that it has never seen.
//!
//! `cargo run --release --example evaluate`

use cinecoder::config::overrides;
use cinecoder::data::Protocol;
use cinecoder::{Dataset, Device, Measure, Plan, Result, Trainer};

fn main() -> Result<()> {
    let protocol = Protocol::Users {
        validation: 100,
        test: 100,
    };
    let mut plan = Plan::new(&Dataset::bundled(), &overrides("epochs=20"), Some(protocol))?;
    let test = plan.task.test.take().expect("test users were held out");
    let mut printed_count = 0;
    let model = Trainer::new(plan, &Device::cpu())?.run(|trainer| {
        for epoch in &trainer.report().epochs[printed_count..] {
            println!(
                "epoch {:2}  loss {:.2}  NDCG@100 {:.4}",
                epoch.epoch,
                epoch.loss,
                epoch.quality().unwrap_or_default()
            );
            printed_count += 1;
        }
    })?;
    for Measure {
        metric,
        k,
        value,
        error,
    } in model.measure(&test, &[10])?
    {
        println!(
            "{metric}@{k}  {value:.4} ± {:.4}",
            error.unwrap_or_default()
        );
    }
    Ok(())
}
