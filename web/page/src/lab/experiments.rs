//! The papers' experiments: what each asks, what its paper found, and what we find.
//!
//! Our figures are what `cinecoder train` reports on the bundled data. A test of the page trains
//! every variant again, and fails if a figure has moved.

pub struct Paper {
    pub name: &'static str,
    pub experiments: &'static [Experiment],
}

pub struct Experiment {
    pub name: &'static str,
    pub question: &'static str,
    /// The paper's answer.
    pub paper: &'static str,
    /// Ours, with the reason for any difference.
    pub ours: &'static str,
    /// What the variants' figures are.
    pub measure: &'static str,
    /// The settings that all its variants have.
    pub shared: &'static str,
    pub variants: &'static [Variant],
    /// The panel that shows the outcome.
    pub panel: &'static str,
}

/// One run of an experiment.
pub struct Variant {
    pub name: &'static str,
    settings: &'static str,
    pub paper: &'static str,
    pub ours: &'static str,
}

impl Experiment {
    pub fn settings_of(&self, variant: &Variant) -> String {
        format!("{} {}", self.shared, variant.settings)
    }
}

/// The panel of the one experiment whose runs take turns, where the others' follow each other.
pub const RACE: &str = "race";
const CURVES: &str = "curves";
/// The paper gives no figure.
const UNSTATED: &str = "–";
const SHORT_RATING_RUN: &str = "preset=ratings-paper epochs=30";

const fn variant(
    name: &'static str,
    settings: &'static str,
    paper: &'static str,
    ours: &'static str,
) -> Variant {
    Variant {
        name,
        settings,
        paper,
        ours,
    }
}

pub static PAPERS: [Paper; 2] = [
    Paper {
        name: "Moussawi 2018",
        experiments: &[SAMPLING, BATCH_SIZE, LOSSES],
    },
    Paper {
        name: "Alhadlaq and Kunna 2018",
        experiments: &[WIDTH, DEPTH, TYING, DROPOUT, REFEEDING],
    },
];

const SAMPLING: Experiment = Experiment {
    name: "Sampled against full",
    question: "What does it cost to score only the batch's films?",
    paper: "Almost nothing. On MovieLens 20M a step scored a quarter of the films, and was 2.6 \
            times as fast on a CPU.",
    ours: "Almost nothing here too, and a CPU gains more. Our batch is 32 people where the \
           paper's is 500, so a step scores under a sixth of the films.",
    measure: "NDCG@100",
    shared: "ignore-time=true",
    variants: &[
        variant("Sampled", "sampling=true", "0.419", "0.35"),
        variant("Full", "sampling=false", "0.421", "0.35"),
    ],
    panel: RACE,
};

const BATCH_SIZE: Experiment = Experiment {
    name: "Batch size",
    question: "Can a batch be too small to sample from?",
    paper: "Yes. With small batches, held-out quality peaked early and then fell, so the paper \
            settled on 500.",
    ours: "Yes. With our correction off, as in the paper, batches of 8 peak halfway and end \
           lowest. Far fewer than 500 are enough here, as 32 people are already a twentieth of \
           everyone.",
    measure: "NDCG@100",
    shared: "correction=false",
    variants: &[
        variant("Batch of 8", "batch=8", UNSTATED, "0.30"),
        variant("Batch of 32", "batch=32", UNSTATED, "0.33"),
        variant("Batch of 128", "batch=128", UNSTATED, "0.34"),
    ],
    panel: CURVES,
};

const LOSSES: Experiment = Experiment {
    name: "Three losses",
    question: "Which loss makes the best lists?",
    paper: "It runs no such test. It cites Liang and others, who put multinomial first and \
            squared last, and takes logistic as nearly as good without the softmax.",
    ours: "Squared is last, by a little. The other two swap places from seed to seed, so 98 \
           held-out people are too few to part them. Each loss has its own scale: compare the \
           quality, not the loss.",
    measure: "NDCG@100",
    shared: "preset=fast",
    variants: &[
        variant("Logistic", "loss=logistic", UNSTATED, "0.35"),
        variant("Multinomial", "loss=multinomial", UNSTATED, "0.35"),
        variant("Squared", "loss=squared", UNSTATED, "0.34"),
    ],
    panel: CURVES,
};

const WIDTH: Experiment = Experiment {
    name: "Width",
    question: "Does a wider single layer predict ratings better?",
    paper: "No. On 50,000 Netflix users, wider layers fitted the training ratings better and \
            the held-out ones clearly worse.",
    ours: "No. Width cuts the training loss by a third, and gains nothing on held-out ratings. \
           It does little harm only because these runs stop after 30 epochs. Given 100, the \
           widest falls clearly behind, as in the paper.",
    measure: "RMSE",
    shared: SHORT_RATING_RUN,
    variants: &[
        variant("128 units", "hidden=128 layer-dropout=0", "1.084", "1.07"),
        variant("256 units", "hidden=256 layer-dropout=0", UNSTATED, "1.08"),
        variant("512 units", "hidden=512 layer-dropout=0", UNSTATED, "1.09"),
    ],
    panel: CURVES,
};

const DEPTH: Experiment = Experiment {
    name: "Depth",
    question: "Do three layers each way beat one?",
    paper: "Yes. Depth was the largest gain that the paper found.",
    ours: "Yes, by as much or more. Compare the gaps and not the levels: the paper predicts a \
           later month of Netflix, and we predict MovieLens ratings held out at random. With \
           671 people, plain biases (the dashes) still beat both networks.",
    measure: "RMSE",
    shared: SHORT_RATING_RUN,
    variants: &[
        variant("One layer", "hidden=128 layer-dropout=0", "1.084", "1.07"),
        variant("Three layers", "layer-dropout=0", "0.951", "0.87"),
    ],
    panel: CURVES,
};

const TYING: Experiment = Experiment {
    name: "Tying",
    question: "Does it help if the decoder reuses the encoder's weights?",
    paper: "No. Half as many weights should have overfitted less, yet the error rose.",
    ours: "No. The error rises here too, although the training loss is about the same. One \
           table has to serve both for reading a film's rating and for predicting it.",
    measure: "RMSE",
    shared: SHORT_RATING_RUN,
    variants: &[
        variant("Untied", "tied=false layer-dropout=0", "0.951", "0.87"),
        variant("Tied", "tied=true layer-dropout=0", "0.984", "0.92"),
    ],
    panel: CURVES,
};

// The paper goes up to 0.8. At its rate that diverges here, or not, by the luck of rounding.
const DROPOUT: Experiment = Experiment {
    name: "Dropout",
    question: "Does dropout in the encoder hold back overfitting?",
    paper: "Yes, in a small dose. Of the shares from 0.2 to 0.8, the lowest did best, and beat \
            none at all.",
    ours: "Yes: without it, the error climbs back to 0.93 by epoch 100, and with 0.2 it ends at \
           0.89. The table shows no gain because we keep each run's best epoch, which comes \
           before that climb. We stop at 0.5, as 0.8 often diverges on so little data.",
    measure: "RMSE",
    shared: "preset=ratings-paper",
    variants: &[
        variant("None", "layer-dropout=0", "0.951", "0.87"),
        variant("0.2", "layer-dropout=0.2", "0.939", "0.87"),
        variant("0.5", "layer-dropout=0.5", UNSTATED, "0.88"),
    ],
    panel: CURVES,
};

const REFEEDING: Experiment = Experiment {
    name: "Refeeding",
    question: "Does a second step, on the network's own output, help?",
    paper: "No. The error was a little higher with it.",
    ours: "Hardly. The error is a little lower, by less than it moves from one epoch to the \
           next. The second step scores every film, so the run takes about ten times as long.",
    measure: "RMSE",
    shared: SHORT_RATING_RUN,
    variants: &[
        variant("Plain", "refeed=false", "0.939", "0.89"),
        variant("Refed", "refeed=true", "0.947", "0.88"),
    ],
    panel: CURVES,
};
