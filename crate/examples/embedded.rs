//! Builds data in memory, trains, and answers by id from several threads.
//!
//! `cargo run --release --example embedded`

use cinecoder::{Dataset, Plan, Query, Recommender, Result};

fn main() -> Result<()> {
    let baskets = [["tea", "milk"], ["bread", "jam"], ["pasta", "pesto"]];
    let customers: Vec<_> = (0..300)
        .map(|number| format!("customer {number}"))
        .collect();
    let mut purchases = Vec::new();
    for (customer, basket) in customers.iter().zip(baskets.iter().cycle()) {
        purchases.extend(basket.map(|item| (customer.as_str(), item)));
    }
    let data = Dataset::from_rows(purchases)?;
    let recommender = &Recommender::new(Plan::new(&data, &[], None)?.train()?);

    let print_next_item = |item: &str| -> Result<()> {
        let answer = recommender.recommend(&[item.into()], &Query::top(1))?;
        println!("After {item}: {}", answer.items[0].item);
        Ok(())
    };
    std::thread::scope(|threads| {
        let handles =
            ["tea", "bread", "pasta"].map(|item| threads.spawn(move || print_next_item(item)));
        handles
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())
    })
}
