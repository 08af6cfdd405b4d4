//! Initializing from a base model, whose items need not be those of the new data.

use burn::tensor::Device;

use crate::config::Autoencoder;
use crate::data::{Item, ItemStatistics};
use crate::io::Ids;
use crate::model::{Network, NetworkSpec};
use crate::{Model, Result};

/// The base network over `items`. An item that it knows keeps its row, and a new one starts at
/// zero. Each bias moves as the item's popularity has.
pub(super) fn initialize_network(
    base: &Model,
    recipe: Autoencoder,
    items: &Ids,
    statistics: &ItemStatistics,
    users: usize,
    device: &Device,
) -> Result<Network> {
    let base_network = base.network.as_ref().expect("the base model has a network");
    let find_base_item = |id: &String| base.find_item(id).filter(|&item| base.is_known(item));
    let old_items: Vec<Option<Item>> = items.iter().map(find_base_item).collect();
    let mut weights = pollster::block_on(base_network.read())?;
    for (index, rows_per_item) in base_network.list_item_matrices() {
        let width = base_network.spec.parameter_specs.0[index].shape[1] * rows_per_item;
        let mut matrix = vec![0.0; items.len() * width];
        for (row, old) in matrix.chunks_mut(width).zip(&old_items) {
            if let Some(old) = old {
                row.copy_from_slice(&weights[index][old.index() * width..][..width]);
            }
        }
        weights[index] = matrix;
    }
    let mut network = Network::new(
        NetworkSpec::new(recipe.network, items.len()),
        weights,
        device,
    );

    let old_priors =
        Network::compute_prior_biases(recipe, base.item_statistics(), base.report.users);
    let shift =
        |(prior, old): (f32, &Option<Item>)| prior - old.map_or(0.0, |old| old_priors[old.index()]);
    let priors = Network::compute_prior_biases(recipe, statistics, users).into_iter();
    network.shift_item_bias(priors.zip(&old_items).map(shift).collect());
    Ok(network)
}
