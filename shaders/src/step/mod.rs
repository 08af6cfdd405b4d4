//! Training with nothing left on the host but the order of the users.
//!
//! The training matrix lives on the device, which makes each batch for itself. The launches of a
//! step are recorded once, and every later step is a small upload and a replay. No number is summed
//! atomically, so the same seed gives the same weights, bit for bit, on the same device.

mod deal;
mod errors;
mod hidden;
mod layout;
mod order;
mod product;
mod units;
mod update;
mod workspace;

use std::sync::atomic::Ordering::Relaxed;

use burn::tensor::Tensor;
use burn_cubecl::cubecl::client::Graph;
use workspace::Workspace;
pub use workspace::{Data, Failure, Parameter};

use crate::design::{Design, Order, Recipe};
use crate::meter;

/// A network's training on one data set.
pub struct RecordedStep {
    /// With its number of launches. It is dropped before the buffers that it uses.
    graph: Option<(Graph, usize)>,
    workspace: Workspace,
    /// Whether the tallies have been taken since the last step.
    is_tallied: bool,
}

impl Workspace {
    /// The whole of cinecoder's `Network::learn`.
    fn launch_step(&self) {
        self.deal_and_encode();
        self.forward();
        self.reconstruct();
        self.backward();
        self.update();
    }

    /// Takes a step, and then records one. Gives the recording and its number of launches.
    fn step_and_record(&self) -> Result<(Graph, usize), Failure> {
        self.client.graph_prepare()?;
        self.launch_step();
        let launches = self.launches.load(Relaxed);
        self.client.start_capture()?;
        self.launch_step();
        Ok((self.client.stop_capture()?, launches))
    }
}

impl RecordedStep {
    /// Puts the data on the parameters' device. There is none if a batch or a layer is too large.
    pub fn new(
        design: Design,
        recipe: Recipe,
        data: Data,
        parameters: Vec<Parameter>,
    ) -> Result<Option<Self>, Failure> {
        let workspace = Workspace::new(design, recipe, data, parameters)?;
        Ok(workspace.map(|workspace| Self {
            graph: None,
            workspace,
            is_tallied: true,
        }))
    }

    /// Queues a step.
    pub fn step(&mut self, order: Order) -> Result<(), Failure> {
        let workspace = &self.workspace;
        let starts_tallies = std::mem::take(&mut self.is_tallied);
        let words = order::words(
            order,
            workspace.layout.batch,
            workspace.seats,
            starts_tallies,
        );
        workspace.order.write(&workspace.client, words);
        let Some((graph, launches)) = &self.graph else {
            self.graph = Some(workspace.step_and_record()?);
            return Ok(());
        };
        meter::count(&meter::LAUNCHES, *launches);
        #[expect(unsafe_code)]
        // SAFETY: the workspace holds every buffer of the graph, and writes on the graph's stream.
        // Others read the parameters only after `submit`.
        Ok(unsafe { graph.replay() }?)
    }

    /// Sends all queued steps on their way. It must come before any reading of the parameters.
    pub fn submit(&self) -> Result<(), Failure> {
        Ok(self.workspace.client.flush()?)
    }

    /// Pairs of a loss and a count of columns, which add up to those of the steps since the last
    /// call. They must be read before the next step.
    pub fn take_tallies(&mut self) -> Result<Tensor<1>, Failure> {
        self.is_tallied = true;
        self.submit()?;
        Ok(self.workspace.tallies.clone().into_tensor())
    }
}

impl std::fmt::Debug for RecordedStep {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.workspace.layout.fmt(f)
    }
}
