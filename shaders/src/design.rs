//! What the kernels are told: a network, how it is trained, and what is particular to one step.

use std::ops::Range;

/// What stands for minus infinity, since shaders may assume that there are no infinities.
pub const NEVER: f32 = -1e30;

/// A network as data. Each parameter is named by its place in the list of them.
pub struct Design {
    pub tables: Tables,
    /// The hidden layers. Only the first has no weights.
    pub blocks: Vec<Block>,
}

#[derive(Clone, Copy, Debug)]
pub struct Tables {
    pub encoder: usize,
    pub decoder: usize,
    pub item_bias: usize,
}

/// Layers that are computed as one: `y = dropout(activation(norm(x) W + b)) + residual`.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub normalises: bool,
    pub weights: Option<BlockWeights>,
    pub bias: usize,
    /// The width of `y`.
    pub outputs: usize,
    pub activation: Activation,
    pub dropout: Dropout,
    /// Tells its dropout's draws from every other block's.
    pub stream: usize,
    /// The earlier block whose output is the residual.
    pub adds: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct BlockWeights {
    pub parameter: usize,
    pub is_transposed: bool,
}

/// A cell or a unit is dropped if its draw is below `threshold`.
#[derive(Clone, Copy, Debug)]
pub struct Dropout {
    pub keep_chance: f32,
    pub threshold: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activation {
    Tanh,
    /// `gain x` above zero, and `leak x + curve (exp(x) - 1)` below. Each is the bits of an `f32`.
    Bent {
        gain: u32,
        leak: u32,
        curve: u32,
    },
}

/// How a history is shown to the network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    Unit,
    Raw,
    Residual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Loss {
    Logistic,
    Multinomial,
    Squared,
    /// Squared error over the rated cells alone.
    Rated(Activation),
}

/// What stays the same from step to step.
#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    /// The members of a full batch.
    pub batch: usize,
    /// The most users whose items make one set of columns.
    pub group: usize,
    /// Whether the columns are those users' items, and not all items.
    pub samples: bool,
    pub input: Input,
    pub input_dropout: Dropout,
    /// Whether only the hidden cells are targets.
    pub wants_hidden: bool,
    /// Whether the shown cells are left out of the loss.
    pub masks_shown: bool,
    pub loss: Loss,
    /// The extra weight of likes under the squared loss.
    pub confidence: f32,
    /// A user's offset is a mean as if over this many more ratings.
    pub damping: f32,
    /// Added to a row's mean square before it is normalised.
    pub least_square: f32,
    pub adam: bool,
    /// Whether rows without a gradient take the step too.
    pub is_dense: bool,
}

/// The optimiser's `rate`, `root`, `beta1`, `beta2`, `l2`, `keep` and `epsilon`.
pub type Step = [f32; 7];

/// All that differs from one step to the next.
pub struct Order {
    /// The cells of the training matrix that each member has, and each other user of their group.
    pub members: Vec<Range<usize>>,
    pub others: Vec<Range<usize>>,
    /// The draws that input dropout and the layers' dropout follow from.
    pub input_draw: u32,
    pub layer_draw: u32,
    /// For the tables, their biases, the inner weights and the inner biases.
    pub steps: [Step; 4],
}
