//! The bare command: train on the bundled data, and show what was learned.

use anyhow::Result;

use super::describe;
use super::options::DataFlags;
use super::print::{print_note, print_result};
use super::progress::Run;
use crate::{Dataset, DeviceChoice, Plan, Query, Recommender};

const EXAMPLE_LIKES: [[&str; 3]; 2] = [
    ["Toy Story", "Aladdin (1992)", "Finding Nemo"],
    ["Alien", "Blade Runner", "The Thing (1982)"],
];

pub fn run() -> Result<()> {
    let mut plan = Plan::new(&DataFlags::default().load(true)?, &[], None)?;
    // Nobody chose this data, so there is nothing to act on.
    plan.diagnostics.clear();
    let model = Run::open(plan, DeviceChoice::Auto)?.finish("training", |_| Ok(()))?;
    describe::print_summary(&model)?;
    let recommender = Recommender::new(model);
    for titles in EXAMPLE_LIKES {
        let history = recommender.search_likes(&titles)?;
        let list =
            describe::tabulate_items(&recommender.recommend(&history, &Query::top(8))?.items);
        print_result(format!(
            "\nFor someone who likes {}:\n{list}",
            titles.join(", ")
        ))?;
    }
    let credit = Dataset::BUNDLED_CREDIT;
    print_note(format!(
        "\nData: {credit}\nSee `cinecoder --help` for training on your own."
    ));
    Ok(())
}
