//! Trains on a file, or on the bundled data, and recommends for its first user.
//!
//! `cargo run --release --example recommend [RATINGS]`

use cinecoder::recommend::Event;
use cinecoder::{Dataset, Plan, Query, Recommender, Result};

fn main() -> Result<()> {
    let data = match std::env::args().nth(1) {
        Some(path) => Dataset::read(path, &Default::default())?,
        None => Dataset::bundled(),
    };
    let recommender = Recommender::new(Plan::new(&data, &[], None)?.train()?);
    let mut history = Vec::new();
    for (item, value) in data.matrix.row(0).iter() {
        let id = data.items[item.index()].as_str();
        history.push(Event {
            value: Some(value),
            ..id.into()
        });
    }
    println!("For user {}:", data.users[0]);
    for entry in recommender.recommend(&history, &Query::top(10))?.items {
        println!(
            "  {:6.3}  {}",
            entry.score,
            entry.title.unwrap_or(entry.item)
        );
    }
    Ok(())
}
