//! Everything that a step reads or writes on the device. It is allocated once.

use std::sync::atomic::AtomicUsize;

use burn::tensor::Tensor;
use burn_cubecl::cubecl::prelude::*;

use super::layout::{CHUNK, Layout, Places, SOFTMAX_SHARES};
use super::order;
use super::units::MOST_CUBES;
use crate::buffer::Buffer;
use crate::design::{Block, Design, Recipe, Tables};

/// WebGPU launches at most this many cubes in a row, and each seat has one.
const MOST_SEATS: usize = 65_535;

/// A block keeps its input in the memory that a cube shares, which holds this many numbers.
const WIDEST: usize = 3584;

/// The training data.
pub struct Data {
    /// The length of each user's history.
    pub lengths: Vec<usize>,
    /// Each cell's item, and the bits of its signal less the item's offset.
    pub cells: Vec<[u32; 2]>,
    /// For each item, what is added to its logit to make up for sampling.
    pub shifts: Vec<f32>,
}

/// A matrix that is being learned. Every step changes both tensors in place.
pub struct Parameter<'a> {
    pub weights: &'a mut Tensor<2>,
    pub moments: &'a mut Tensor<2>,
}

/// Why a device cannot take a step.
pub type Failure = Box<dyn std::error::Error>;

/// A parameter's own buffers, which the shaders change in place.
pub(super) struct Matrix {
    pub(super) shape: [usize; 2],
    pub(super) weights: Buffer,
    pub(super) moments: Buffer,
    /// An inner layer's weights are kept both ways, so that both of its products read along rows.
    pub(super) transposed: Option<Buffer>,
}

pub(super) struct Workspace {
    pub(super) client: Client,
    /// Those made so far.
    pub(super) launches: AtomicUsize,
    pub(super) layout: Layout,
    pub(super) blocks: Vec<Block>,
    pub(super) places: Vec<Places>,
    pub(super) tables: Tables,
    pub(super) matrices: Vec<Matrix>,
    pub(super) recipe: Recipe,

    /// The users whose items make one set of columns.
    pub(super) seats: usize,
    pub(super) most_columns: usize,
    pub(super) most_chunks: usize,

    pub(super) histories: Buffer,
    pub(super) order: Buffer,
    pub(super) columns: Buffer,
    pub(super) grid: Buffer,
    pub(super) work: Buffer,
    /// The gradient of the decoder's rows: `[columns, width]`.
    pub(super) d_rows: Buffer,
    /// For each cube that finds errors: its sum of losses, and of columns.
    pub(super) tallies: Buffer,
    /// Stands in for a buffer that one form of a shader does not need.
    pub(super) unused: Buffer,
}

impl Workspace {
    /// There is none for sizes beyond what a cube can hold.
    pub(super) fn new(
        Design { blocks, tables }: Design,
        recipe: Recipe,
        data: Data,
        parameters: Vec<Parameter>,
    ) -> Result<Option<Self>, Failure> {
        let batch = recipe.batch;
        let seats = recipe.group.next_multiple_of(batch);
        if seats > MOST_SEATS || blocks.iter().any(|block| block.outputs > WIDEST) {
            return Ok(None);
        }
        let (layout, places) = Layout::new(recipe, data.shifts.len(), &blocks);

        // No batch is larger than one of the longest histories would be.
        let mut lengths = data.lengths;
        lengths.sort_unstable_by_key(|&length| std::cmp::Reverse(length));
        let longest = lengths.iter();
        let most_chunks = longest.take(batch).map(|it| it.div_ceil(CHUNK)).sum();
        let most_columns = match lengths.iter().take(seats).sum::<usize>() {
            cells if recipe.samples => cells.clamp(1, layout.items),
            _ => layout.items,
        };
        let parts = (usize::max(most_chunks, layout.splits() * batch) * layout.width)
            .max(SOFTMAX_SHARES * batch);

        let beside = Buffer::of(parameters[tables.encoder].weights);
        let largest = (most_columns * layout.grid_row).max(2 * data.cells.len());
        let allowed = beside.client().properties().memory.max_page_size;
        if 4 * largest as u64 > allowed.min(u32::MAX.into()) {
            return Err(Failure::from(format!(
                "this run needs a buffer of {} MB, and the GPU allows {} MB",
                (4 * largest) >> 20,
                allowed >> 20
            )));
        }

        let is_inner = |at| {
            let mut weights = blocks.iter().filter_map(|block| block.weights);
            weights.any(|weights| weights.parameter == at)
        };
        let matrices = parameters.into_iter().enumerate();
        let matrices = matrices.map(|(at, it)| Matrix::of(it, is_inner(at)));
        let work = beside.zeros(layout.parts + parts);
        work.write(beside.client(), data.shifts);
        let d_rows = if layout.predicts_ratings {
            1
        } else {
            most_columns * layout.width
        };
        Ok(Some(Self {
            client: beside.pinned_client(),
            launches: AtomicUsize::new(0),
            matrices: matrices.collect(),
            layout,
            blocks,
            places,
            tables,
            recipe,
            seats,
            most_columns,
            most_chunks,
            histories: beside.upload(data.cells.into_flattened()),
            order: beside.zeros(order::length(seats)),
            columns: beside.zeros(layout.records + most_columns * layout.record),
            grid: beside.empty([most_columns * layout.grid_row]),
            work,
            d_rows: beside.empty([d_rows]),
            tallies: beside.zeros(2 * MOST_CUBES),
            unused: beside.empty([1]),
        }))
    }

    pub(super) fn encoder(&self) -> &Matrix {
        &self.matrices[self.tables.encoder]
    }

    pub(super) fn decoder(&self) -> &Matrix {
        &self.matrices[self.tables.decoder]
    }

    pub(super) fn item_bias(&self) -> &Matrix {
        &self.matrices[self.tables.item_bias]
    }

    pub(super) fn tallying_cubes(&self) -> usize {
        self.most_columns.min(MOST_CUBES)
    }
}

impl Matrix {
    fn of(parameter: Parameter, is_inner: bool) -> Self {
        let weights = Buffer::of(parameter.weights);
        let moments = Buffer::of(parameter.moments);
        // The parameter must hold these very buffers, and not what they may be copies of.
        *parameter.weights = weights.clone().into_tensor();
        *parameter.moments = moments.clone().into_tensor();
        // Adding makes a copy even of a single row, which is its own transpose.
        let transposed = || Buffer::of(&(parameter.weights.clone().transpose() + 0.0));
        Self {
            shape: parameter.weights.dims(),
            transposed: is_inner.then(transposed),
            weights,
            moments,
        }
    }
}
