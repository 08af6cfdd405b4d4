//! Where each of a step's numbers lies. WebGPU gives a shader few buffers, so they share:
//!
//! | Buffer      | Holds                                                                       |
//! |-------------|-----------------------------------------------------------------------------|
//! | `histories` | The training matrix: each cell's item, and its signal less the item's offset |
//! | `order`     | What the host sends for a step; see `order.rs`                              |
//! | `columns`   | Their count, each item's column, and a *record* for each column             |
//! | `grid`      | For each column: every member's logit or error, every member's target, and its bias's gradient |
//! | `work`      | The shifts, each member's *profile*, the layers' values, and partial sums   |
//!
//! A record is the column's item, a bit for each member who is shown it, and a bit for each member
//! who wants it. Those bits are the transpose of the batch.

use crate::design::{Block, Input, Loss, Recipe};

/// Histories are cut into chunks of this many cells, so that a long one is shared among threads.
pub(super) const CHUNK: usize = 32;

/// The softmax's normaliser is found for this many shares of the columns, and then for all.
pub(super) const SOFTMAX_SHARES: usize = 128;

/// A cube of a product sums a square of the result with this side.
pub(super) const TILE: usize = 64;
/// The code's gradient is split until it has about this many tiles, to keep a large GPU busy.
const BUSY_TILES: usize = 512;
const MOST_SPLITS: usize = 32;

/// What a member's input is multiplied by.
pub(super) const SCALE: usize = 0;
/// The member's own offset, which is taken from each of their ratings.
pub(super) const OFFSET: usize = 1;
/// The sum of the member's targets, and their number.
pub(super) const WANTED_SUM: usize = 2;
pub(super) const WANTED_COUNT: usize = 3;
/// The log of the softmax's normaliser.
pub(super) const NORMALISER: usize = 4;
/// The numbers in a profile.
pub(super) const PROFILE: usize = 5;

/// Rows start at a multiple of this many numbers, which is what a GPU reads at once.
const ALIGNMENT: usize = 32;

/// The sizes and places that are compiled into the shaders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Layout {
    /// The members of a full batch.
    pub(super) batch: usize,
    pub(super) items: usize,
    /// Of the tables.
    pub(super) width: usize,
    /// The encoder's rows for each item.
    pub(super) item_rows: usize,
    pub(super) input: Input,
    /// Whether only the hidden cells are targets.
    pub(super) wants_hidden: bool,
    /// Whether the shown cells are left out of the loss.
    pub(super) masks_shown: bool,
    pub(super) predicts_ratings: bool,

    /// In `columns`: a bit for each item that is among the next columns.
    pub(super) marks: usize,
    /// In `columns`: the first record.
    pub(super) records: usize,
    /// The words that hold a bit for each member.
    pub(super) words: usize,
    /// The length of a record.
    pub(super) record: usize,
    /// The length of a column's row of `grid`.
    pub(super) grid_row: usize,

    /// In `work`, which starts with each item's shift.
    pub(super) profiles: usize,
    pub(super) code: usize,
    pub(super) d_sums: usize,
    pub(super) parts: usize,
}

/// Where a block's values lie in `work`. Each is a matrix with a row for each member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Places {
    pub(super) inputs: usize,
    pub(super) outputs: usize,
    /// What its weights multiply.
    pub(super) x: usize,
    /// What a member's input was multiplied by to normalise it.
    pub(super) norms: usize,
    pub(super) y: usize,
    pub(super) slope: usize,
    pub(super) d_y: usize,
    /// The gradient before the activation.
    pub(super) d_sums: usize,
}

impl Layout {
    pub(super) fn new(recipe: Recipe, items: usize, blocks: &[Block]) -> (Self, Vec<Places>) {
        let batch = recipe.batch;
        let mut end = 0;
        let mut reserve = |numbers: usize| {
            let start = end;
            end += numbers.next_multiple_of(ALIGNMENT);
            start
        };
        reserve(items);
        let profiles = reserve(batch * PROFILE);
        let width = blocks[0].outputs;
        let mut inputs = width;
        let mut places = Vec::new();
        for &Block { outputs, .. } in blocks {
            places.push(Places {
                inputs,
                outputs,
                x: reserve(batch * inputs),
                norms: reserve(batch),
                y: reserve(batch * outputs),
                slope: reserve(batch * outputs),
                d_y: reserve(batch * outputs),
                d_sums: reserve(batch * outputs),
            });
            inputs = outputs;
        }
        let words = batch.div_ceil(32);
        let layout = Self {
            batch,
            items,
            width,
            item_rows: if recipe.input == Input::Residual {
                2
            } else {
                1
            },
            input: recipe.input,
            wants_hidden: recipe.wants_hidden,
            masks_shown: recipe.masks_shown,
            predicts_ratings: matches!(recipe.loss, Loss::Rated(_)),
            marks: 1 + items,
            records: 1 + items + items.div_ceil(32),
            words,
            record: 1 + 2 * words,
            grid_row: (2 * batch + 1).next_multiple_of(ALIGNMENT),
            profiles,
            code: places[places.len() - 1].y,
            d_sums: places[0].d_sums,
            parts: reserve(0),
        };
        (layout, places)
    }

    /// The parts in which the code's gradient is summed, each over some of the columns.
    pub(super) fn splits(self) -> usize {
        let tiles = self.batch.div_ceil(TILE) * self.width.div_ceil(TILE);
        let worthwhile = self.items.div_ceil(TILE);
        (BUSY_TILES / tiles).min(worthwhile).clamp(1, MOST_SPLITS)
    }
}
