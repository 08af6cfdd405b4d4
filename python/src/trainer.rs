//! A training run, which Python advances in short time slices.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use cinecoder::config::{Overrides, Settings};
use cinecoder::{Device, DeviceChoice, Diagnostic, Holdout, Plan, PlanOptions};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::data::{Dataset, HoldoutKeywords};
use crate::diagnostics::{Messages, format_diagnostics, parse_keyword};
use crate::model::Model;
use crate::runtime::run_detached;

/// The time after which [`Trainer::advance`] returns to Python.
const TIME_SLICE: Duration = Duration::from_millis(100);

struct TrainerState {
    trainer: cinecoder::Trainer,
    /// The plan's diagnostics, until the first progress report takes them.
    diagnostics: Vec<Diagnostic>,
}

/// It holds `None` while a call is running, and after it has returned its model.
#[pyclass(frozen)]
pub struct Trainer(Mutex<Option<TrainerState>>);

/// Python receives it as a dict.
#[derive(IntoPyObject)]
struct Progress {
    is_done: bool,
    step: usize,
    step_count: usize,
    status: String,
    /// The epoch that has just ended, as JSON.
    epoch: Option<String>,
    messages: Messages,
}

impl Trainer {
    fn take_state(&self) -> PyResult<TrainerState> {
        let state = self.0.lock().expect("no holder panics").take();
        state.ok_or_else(|| PyRuntimeError::new_err("the training run has ended"))
    }
}

#[pymethods]
impl Trainer {
    #[new]
    fn new(
        py: Python,
        data: &Dataset,
        settings: Overrides,
        holdout: HoldoutKeywords,
        device: &str,
        base_model: Option<&Model>,
        force: bool,
    ) -> PyResult<Self> {
        let request = holdout.parse()?;
        let device: DeviceChoice = parse_keyword("device", device)?;
        let mut options = PlanOptions {
            settings: Settings::from(&settings[..]),
            holdout: Holdout::Auto,
            base_model: base_model.map(|model| model.trained.model().clone()),
            force,
        };
        run_detached(py, || {
            options.holdout = Holdout::from_request(request, &data.0, options.predicts_ratings()?)?;
            let plan = Plan::from_options(&data.0, &options)?;
            let diagnostics = plan.diagnostics.clone();
            let device = pollster::block_on(Device::open(device, plan.estimate_resources()))?;
            let trainer = cinecoder::Trainer::new(plan, &device)?;
            Ok(Self(Mutex::new(Some(TrainerState {
                trainer,
                diagnostics,
            }))))
        })
    }

    /// Trains for [`TIME_SLICE`], or to the end of an epoch if that comes first.
    fn advance(&self, py: Python) -> PyResult<Progress> {
        let mut state = self.take_state()?;
        let TrainerState {
            trainer,
            diagnostics,
        } = &mut state;
        let epoch = run_detached(py, || {
            let start = Instant::now();
            let mut epoch = None;
            while !trainer.is_done() && epoch.is_none() && start.elapsed() < TIME_SLICE {
                epoch = pollster::block_on(trainer.step())?;
            }
            Ok(epoch)
        })?;
        diagnostics.extend(trainer.take_diagnostics());
        let progress = Progress {
            is_done: trainer.is_done(),
            step: trainer.report().steps,
            step_count: trainer.count_steps(),
            status: trainer.format_status(),
            epoch: epoch.map(|epoch| serde_json::json!(epoch).to_string()),
            messages: format_diagnostics(&std::mem::take(diagnostics)),
        };
        *self.0.lock().expect("no holder panics") = Some(state);
        Ok(progress)
    }

    fn finish(&self, py: Python) -> PyResult<Model> {
        let trainer = self.take_state()?.trainer;
        run_detached(py, || pollster::block_on(trainer.finish()).map(Model::from))
    }
}
