//! The steps of the guided lesson.

pub struct Step {
    pub title: &'static str,
    pub text: &'static str,
    /// HTML.
    pub formula: &'static str,
    /// What the button says.
    pub action: &'static str,
    /// The runs that it starts, one after another.
    pub runs: &'static [&'static str],
    pub speed: Option<f64>,
    /// The panel that shows the outcome.
    pub panel: &'static str,
}

pub static STEPS: [Step; 6] = [
    Step {
        title: "Squeeze a history through a code",
        text: "A person is a row x, with a 1 for each film they like. The encoder adds up \
               those films' rows of E into a short code h, and the decoder turns the code back \
               into a score for every film. With only two numbers in the code, it can say \
               little more than what is popular.",
        formula: "<span><i>h</i> = tanh(<i>x</i> <i>E</i> + <i>b</i>)</span><span><i>z</i> = \
                  <i>h</i> <i>D</i><sup>T</sup> + <i>c</i></span>",
        action: "Train 2 numbers, then 128",
        runs: &["hidden=2", "hidden=128"],
        speed: None,
        panel: "curves",
    },
    Step {
        title: "Hide half, and ask for all",
        text: "A network that copies its input recommends nothing. So each film is dropped \
               from the input with chance p, while the target keeps them all. Guessing the \
               missing ones is the very task of recommending.",
        formula: "<span><i>x̃</i> = <i>m</i> ⊙ <i>x</i> / ((1 − <i>p</i>) \
                  ‖<i>x</i>‖)</span><span><i>m<sub>i</sub></i> = 0 with chance <i>p</i></span>",
        action: "Follow one person",
        runs: &["input-dropout=0.5"],
        speed: None,
        panel: "trace",
    },
    Step {
        title: "Score each film as a yes or a no",
        text: "The logistic loss pulls the scores of liked films up and pushes all others \
               down. Those others are the negatives. They are over 99% of the cells, and so \
               nearly all of the work.",
        formula: "<span><i>L</i> = −Σ<sub><i>i</i></sub> [<i>x<sub>i</sub></i> log \
                  σ(<i>z<sub>i</sub></i>) + (1 − <i>x<sub>i</sub></i>) log(1 − \
                  σ(<i>z<sub>i</sub></i>))]</span>",
        action: "Score every film, slowly",
        runs: &["sampling=false"],
        speed: Some(2.0),
        panel: "sampling",
    },
    Step {
        title: "Let the batch choose the negatives",
        text: "Moussawi's idea: score only the films that somebody in the batch likes. Your \
               neighbours' films become your negatives, at no cost to find, and the matrix \
               shrinks to a fraction.",
        formula: "<span><i>S</i> = ⋃<sub><i>u</i> ∈ batch</sub> \
                  <i>I<sub>u</sub></i></span><span>sum <i>L</i> over <i>i</i> ∈ <i>S</i> \
                  only</span>",
        action: "Sample, slowly",
        runs: &["sampling=true"],
        speed: Some(2.0),
        panel: "sampling",
    },
    Step {
        title: "Popular films are sampled more",
        text: "With N batches in an epoch, a film that n people like is in a batch with the \
               chance below. Small batches meet rare films almost only as positives, and \
               overrate them. Subtracting log P from the score during training makes up for \
               that.",
        formula: "<span><i>P</i> ≈ 1 − (1 − 1/<i>N</i>)<sup><i>n</i></sup> ≤ \
                  min(<i>n</i>/<i>N</i>, 1)</span>",
        action: "Batches of 8, without and with that",
        runs: &[
            "batch=8 epochs=15 correction=false",
            "batch=8 epochs=15 correction=true",
        ],
        speed: None,
        panel: "curves",
    },
    Step {
        title: "From likes to stars",
        text: "Alhadlaq and Kunna feed in the ratings themselves, through five hidden layers, \
               and count the error only where there is a rating. An unrated film is then \
               unknown, not disliked, and no negatives are needed.",
        formula: "<span><i>L</i> = Σ<sub><i>i</i></sub> <i>m<sub>i</sub></i> \
                  (<i>r<sub>i</sub></i> − <i>y<sub>i</sub></i>)<sup>2</sup> / \
                  Σ<sub><i>i</i></sub> <i>m<sub>i</sub></i></span><span><i>m<sub>i</sub></i> = 1 \
                  if rated</span>",
        action: "Train the deep rating model",
        runs: &["preset=ratings-paper"],
        speed: None,
        panel: "curves",
    },
];
