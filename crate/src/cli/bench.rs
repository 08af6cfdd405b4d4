//! `cinecoder bench`

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::{Value, json};

use super::options::{DataFlags, DeviceFlag, SettingFlags};
use super::print::{self, print_result};
use super::table::Table;
use crate::config::{Settings, overrides};
use crate::data::{Events, Matrix, Protocol, Shape};
use crate::io::Ids;
use crate::recommend::{Event, Histories};
use crate::report::Report;
use crate::{
    Dataset, Device, DeviceChoice, GpuCounters, Holdout, Model, Plan, PlanOptions, Query,
    Recommender, Trainer,
};

const RANKED_USERS: usize = 10_000;
const SINGLE_REQUESTS: usize = 200;

/// Time loading, training and recommending, on given or generated data
#[derive(Args)]
#[command(
    after_help = "The preset is paper and the device is the CPU, unless others are named. Generated data measures speed and memory only.

Examples:
  cinecoder bench ml-20m
  cinecoder bench --shape msd --device gpu"
)]
pub struct Bench {
    /// Generate data of this shape, write it to a temporary CSV file and load that
    #[arg(long, conflicts_with = "data", value_parser = create_shape_parser())]
    shape: Option<Shape>,
    /// Generate this many times the shape's users
    #[arg(long, requires = "shape", value_parser = |text: &str| text.parse().ok().filter(|times: &f64| (0.01..=10.0).contains(times)).ok_or("must be from 0.01 to 10"))]
    times: Option<f64>,
    /// Steps to time
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = clap::value_parser!(u32).range(10..))]
    steps: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    device: DeviceFlag,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    settings: SettingFlags,
}

fn create_shape_parser() -> impl TypedValueParser<Value = Shape> {
    let named = |name: String| {
        Shape::NAMED
            .into_iter()
            .find(|shape| shape.0 == name)
            .map(|shape| shape.1)
            .ok_or("no such shape")
    };
    PossibleValuesParser::new(Shape::NAMED.map(|shape| shape.0)).try_map(named)
}

fn measure_time<T>(operation: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    Ok((operation()?, start.elapsed().as_secs_f64()))
}

impl Bench {
    pub fn run(self) -> Result<()> {
        let mut settings = self.settings.read()?;
        settings.inherited.splice(
            0..0,
            overrides("preset=paper ignore-time=true features=false"),
        );
        let preliminary = settings.resolve_without_data()?;
        let training = preliminary
            .recipe
            .training()
            .context("bench times steps, and ease has none; time `cinecoder train` instead")?;
        let (data, load_seconds) = self.load(!preliminary.recipe.predicts_ratings())?;
        let mut measurements = vec![
            ("interactions", json!(data.matrix.nonzero_count())),
            ("load_seconds", json!(load_seconds)),
        ];

        // Long enough that no run ends before its steps are timed.
        let epochs = self.steps.clamp(training.epochs as u32, 1_000_000);
        settings.given.push(("epochs".into(), epochs.to_string()));
        let plan = Plan::from_options(
            &data,
            &PlanOptions {
                settings,
                holdout: Holdout::Permanent(Protocol::Everything),
                ..PlanOptions::default()
            },
        )?;
        drop(data);
        // A run that moved midway would be timed on neither device.
        let choice = match self.device.device {
            DeviceChoice::Auto => DeviceChoice::Cpu,
            named => named,
        };
        let device = pollster::block_on(Device::open(choice, plan.estimate_resources()))?;
        let train = plan.task.train.pairs();
        let histories = Matrix::from_rows(
            train.width(),
            train.rows().take(RANKED_USERS).map(|row| row.iter()),
        );
        let (model, counters) = train_steps(plan.clone(), &device, self.steps)?;
        measurements.extend(measure_training(&model, &device)?);
        let sampled = &model.report;
        let short_step_count = self.steps.div_ceil(2).max(10);
        if counters.launches > 0 {
            let per_step =
                |count: usize| json!(count as f64 / f64::from(self.steps - UNCOUNTED_STEPS));
            measurements.push(("launches_per_step", per_step(counters.launches)));
            measurements.push(("bytes_uploaded_per_step", per_step(counters.uploaded)));
            measurements.push(("reads_per_step", per_step(counters.reads)));
            measurements.push(("shaders_compiled", json!(counters.shaders)));
        } else if let threads @ 2.0.. = rayon::current_num_threads() as f64 {
            let single_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
            let single_thread = single_thread
                .install(|| train_steps(plan.clone(), &device, short_step_count))?
                .0
                .report
                .ms_per_step;
            // Amdahl's law, solved for the serial share. Waiting on memory counts as serial too.
            measurements.push(("ms_per_step_on_one_thread", json!(single_thread)));
            measurements.push((
                "serial_share",
                json!((sampled.ms_per_step / single_thread * threads - 1.0) / (threads - 1.0)),
            ));
        }
        if plan.config().recipe.uses_sampling() {
            let unsampled = Settings {
                inherited: plan.config().applicable_settings().into_iter().collect(),
                given: overrides("sampling=false"),
            };
            let unsampled = unsampled.resolve(plan.compute_data_statistics())?;
            let Report {
                ms_per_step,
                mean_columns,
                ..
            } = train_steps(plan.create_trial(unsampled)?, &device, short_step_count)?
                .0
                .report;
            measurements.push(("ms_per_step_without_sampling", json!(ms_per_step)));
            measurements.push((
                "speed_up_from_sampling",
                json!(ms_per_step / sampled.ms_per_step),
            ));
            measurements.push((
                "ratio_of_columns",
                json!(mean_columns / sampled.mean_columns),
            ));
        }
        measurements.extend(measure_inference(model, histories.into())?);

        if self.json {
            return print::print_json(&measurements.into_iter().collect());
        }
        let mut table = Table::default();
        for (name, value) in measurements {
            let text = value
                .as_f64()
                .filter(|_| value.is_f64())
                .map_or_else(|| value.to_string(), |number| format!("{number:.3}"));
            table.add_row(name.replace('_', " "), [text.trim_matches('"')]);
        }
        print_result(table)
    }

    fn load(&self, counts_likes: bool) -> Result<(Dataset, f64)> {
        let Some(shape) = self.shape else {
            return measure_time(|| self.data.load(counts_likes));
        };
        let scaled = |count: usize| (count as f64 * self.times.unwrap_or(1.0)) as usize;
        let file = tempfile::NamedTempFile::new()?;
        Shape {
            users: scaled(shape.users),
            interactions: scaled(shape.interactions),
            ..shape
        }
        .generate(1)
        .write_csv(&file, |_| true)?;
        measure_time(|| Ok(Dataset::read(file.path(), &Default::default())?))
    }
}

/// The first step sets a GPU up, and the last one takes the model off it.
const UNCOUNTED_STEPS: u32 = 2;

/// The model after some steps, the last of which makes any updates that were put off, and the
/// traffic of the steps between the first and the last, with the shaders that the first compiled.
fn train_steps(plan: Plan, device: &Device, steps: u32) -> Result<(Model, GpuCounters)> {
    let mut trainer = Trainer::new(plan, device)?;
    trainer.limit_steps(steps as usize);
    let device_name = device.to_string();
    let mut step = || -> Result<()> {
        pollster::block_on(trainer.step())?;
        // After a change of device, the figures would be those of another.
        ensure!(
            trainer.device().to_string() == device_name,
            "{device} failed"
        );
        Ok(())
    };
    let (result, first) = GpuCounters::measure(&mut step);
    result?;
    let (result, mut counters) =
        GpuCounters::measure(|| (UNCOUNTED_STEPS..steps).try_for_each(|_| step()));
    result?;
    counters.shaders = first.shaders;
    step()?;
    Ok((pollster::block_on(trainer.snapshot())?, counters))
}

fn measure_training(model: &Model, device: &Device) -> Result<Vec<(&'static str, Value)>> {
    let report = &model.report;
    let recipe = model
        .config()
        .recipe
        .autoencoder()
        .context("there is no network")?;
    let users = recipe.training.batch.min(report.users) as f64;
    let mut measurements = vec![
        ("device", json!(device.to_string())),
        ("step_executor", json!(report.step_executor)),
        ("threads", json!(rayon::current_num_threads())),
        ("mean_columns", json!(report.mean_columns)),
        ("ms_per_step", json!(report.ms_per_step)),
        (
            "users_per_second",
            json!((users / report.ms_per_step * 1e3) as u64),
        ),
    ];
    if !model.predicts_ratings() {
        // Three products of users by columns by width, at two operations a term.
        let gflops = 6.0 * users * report.mean_columns * recipe.network.hidden[0] as f64
            / report.ms_per_step
            / 1e6;
        let peak = device.measure_peak_gflops(recipe.training.bf16)?;
        measurements.extend([
            ("gflops", json!(gflops)),
            ("peak_gflops", json!(peak)),
            ("share_of_peak", json!(gflops / peak)),
        ]);
    }
    Ok(measurements)
}

/// Recommending, which is on the CPU whatever trained the model.
fn measure_inference(model: Model, events: Events) -> Result<Vec<(&'static str, Value)>> {
    let recommender = Recommender::new(model);
    let (users, _) = Ids::from_unsorted(
        (0..events.user_count())
            .map(|user| user.to_string())
            .collect(),
    );
    let histories = Histories {
        users,
        events,
        unknown_count: 0,
    };
    let create_query = |k| Query {
        shared_genres: Some(false),
        ..Query::top(k)
    };
    let (_, all) =
        measure_time(|| recommender.recommend_all(&histories, &create_query(100), |_, _| Ok(())))?;
    let create_event = |(item, value)| Event {
        value: Some(value),
        ..recommender.model().get_id(item).into()
    };
    let mut single = Vec::new();
    for row in histories.events.pairs().rows().take(SINGLE_REQUESTS) {
        let history: Vec<_> = row.iter().map(create_event).collect();
        single.push(measure_time(|| Ok(recommender.recommend(&history, &create_query(10))?))?.1);
    }
    single.sort_by(f64::total_cmp);
    Ok(vec![
        ("ranked_users", json!(histories.users.len())),
        ("top_100_seconds", json!(all)),
        ("one_top_10_ms", json!(1e3 * single[single.len() / 2])),
    ])
}
