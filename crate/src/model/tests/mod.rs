//! Tests the reference back end against autodiff on dense matrices, and every other back end
//! against the reference.

mod oracle;
mod ranking;

use burn::tensor::Tensor;
use oracle::Oracle;
use ranking::assert_ranking_matches_full_sort;
use strum::VariantNames;

use super::loss::compute_element_losses;
use super::{Network, NetworkSpec, ParameterSpec, StepKey, Weights};
use crate::backend::reference::Reference;
use crate::backend::{Backend, MatmulPrecision, read_tensor, select_backend, upload_matrix};
use crate::batch::{Batch, Sampler};
use crate::config::{Autoencoder, Loss, RankingLoss};
use crate::config::{Config, DataStatistics, Settings, overrides};
use crate::data::{Events, Item, ItemStatistics, Matrix, Values};
use crate::train::executor::StepExecutor;
use crate::{Device, DeviceChoice, ResourceEstimate};

// No size is a multiple of the SIMD width or the tile size, so that padding is tested.
const ITEM_COUNT: usize = 701;
const USER_COUNT: usize = 50;
const STEP_COUNT: usize = 4;

/// Together these cover every activation, loss, optimiser, input type and update mode, tied weights
/// and refeeding. With SGD a weight's update is proportional to its gradient; Adam would hide an
/// incorrect scale.
const CASES: [&str; 24] = [
    "preset=paper",
    "preset=paper optimizer=sgd",
    "preset=paper optimizer=sgd sampling=false activation=elu",
    "preset=paper optimizer=sgd group=42 tied=true hidden=20,9 activation=relu",
    "preset=paper tied=true decay=0.5",
    "preset=fast",
    "preset=fast optimizer=sgd hidden=300,270 batch=50",
    "preset=fast optimizer=sgd loss=multinomial activation=leaky-relu code-dropout=0.3",
    "preset=fast loss=multinomial update=dense",
    "preset=fast optimizer=sgd loss=squared activation=none input=raw rate=0.005",
    "preset=fast loss=squared tied=true",
    "skip=true tied=true target=hidden inner-rate=0.5 activation=relu hidden=19,11",
    "skip=true tied=true target=hidden inner-rate=0.5 activation=relu optimizer=sgd hidden=19,11,7 layer-dropout=0.2 ",
    "skip=true tied=true target=hidden inner-rate=0.5 activation=relu optimizer=sgd hidden=19,11 loss=multinomial tied=false activation=elu",
    "skip=true tied=true target=hidden inner-rate=0.5 activation=relu optimizer=sgd hidden=19,11 loss=squared rate=0.005 activation=tanh",
    "preset=ratings-paper hidden=20,9 rate=0.0005 refeed=true skip=true tied=true",
    "preset=ratings",
    "preset=ratings optimizer=sgd hidden=20,9 activation=selu",
    "preset=ratings-paper hidden=20,12,9 rate=0.002",
    "preset=ratings-paper hidden=20,12,9 rate=0.002 tied=true l2=0.01",
    "preset=ratings-paper hidden=20,9 rate=0.002 refeed=true",
    "preset=ratings-paper hidden=20,9 rate=0.002 refeed=true tied=true update=rows",
    "preset=ratings-paper activation=tanh output-activation=false optimizer=adam refeed=true",
    "preset=ratings-paper activation=leaky-relu input=unit prior=true",
];

struct TestCase {
    config: Config,
    train: Events,
    batches: Vec<Batch>,
    initial_weights: Weights,
}

impl TestCase {
    fn new(settings: &str) -> Self {
        let inherited = overrides(&format!(
            "hidden=19 batch=21 rate=0.02 bf16=false {settings}"
        ));
        let statistics = DataStatistics {
            users: USER_COUNT,
            items: ITEM_COUNT,
            interactions: 2000,
            is_timed: false,
        };
        let config = Settings {
            inherited,
            given: Vec::new(),
        }
        .resolve(statistics)
        .unwrap();
        let mut rng = fastrand::Rng::with_seed(7);
        let mut train = Matrix::new(ITEM_COUNT);
        for _ in 0..USER_COUNT {
            let length = rng.usize(1..ITEM_COUNT / 8);
            let random_rating = |_| {
                (
                    Item(rng.usize(..ITEM_COUNT).min(rng.usize(..ITEM_COUNT)) as u32),
                    f32::from(rng.u8(1..=5)),
                )
            };
            train.push((0..length).map(random_rating));
        }
        let item_statistics = ItemStatistics::from_matrix(&train, Values::Ratings);
        let train = train.into();
        let mut sampler =
            Sampler::new(&train, &config.recipe, &item_statistics, config.seed).unwrap();
        let batches = (0..STEP_COUNT).map(|_| sampler.next_batch()).collect();
        let untrained = Network::initialize(
            config.recipe.autoencoder().unwrap(),
            &item_statistics,
            USER_COUNT,
            config.seed,
            &Device::cpu().burn,
        );
        Self {
            config,
            train,
            batches,
            initial_weights: pollster::block_on(untrained.read()).unwrap(),
        }
    }

    fn recipe(&self) -> Autoencoder<'_> {
        self.config.recipe.autoencoder().unwrap()
    }

    fn uses_refeeding(&self) -> bool {
        self.config.recipe.uses_refeeding()
    }

    fn build_spec(&self) -> NetworkSpec {
        NetworkSpec::new(self.recipe().network, ITEM_COUNT)
    }

    fn train_step(&self, network: &mut Network, step: usize, batch: &Batch) -> f32 {
        let recipe = self.recipe();
        let key = |number| StepKey {
            seed: self.config.seed,
            number,
        };
        let loss = if self.uses_refeeding() {
            network.train_step_with_refeeding(
                batch,
                recipe,
                key(2 * step + 1),
                recipe.training.rate,
            )
        } else {
            network.train_step(batch, recipe, key(step + 1), recipe.training.rate)
        };
        pollster::block_on(read_tensor(loss)).unwrap()[0]
    }

    fn train_on_backend(
        &self,
        device: &Device,
        backend: &'static dyn Backend,
    ) -> (Vec<f32>, Weights) {
        self.train_network(Network {
            backend,
            ..Network::new(
                self.build_spec(),
                self.initial_weights.clone(),
                &device.burn,
            )
        })
    }

    fn train_network(&self, mut network: Network) -> (Vec<f32>, Weights) {
        let steps = self.batches.iter().enumerate();
        let losses = steps
            .map(|(step, batch)| self.train_step(&mut network, step, batch))
            .collect();
        network.flush();
        (losses, pollster::block_on(network.read()).unwrap())
    }

    /// Trains through [`StepExecutor`], as a real run does, so a back end with a fused step uses
    /// it.
    fn train_with_executor(&self, device: &Device) -> (Vec<f32>, Weights) {
        let Config { recipe, seed, .. } = &self.config;
        let item_statistics = ItemStatistics::from_matrix(self.train.pairs(), Values::Ratings);
        let sampler = Sampler::new(&self.train, recipe, &item_statistics, *seed).unwrap();
        let mut executor = StepExecutor::new(sampler, 0);
        let mut network = Network::new(
            self.build_spec(),
            self.initial_weights.clone(),
            &device.burn,
        );
        let rate = self.recipe().training.rate;
        let mut losses = Vec::new();
        for (step, batch) in self.batches.iter().enumerate() {
            executor
                .step(&mut network, &self.config, step, rate)
                .unwrap();
            let totals = pollster::block_on(executor.read_totals()).unwrap();
            assert_eq!(totals.columns, batch.target.rows().len() as f64);
            assert_eq!(
                executor.get_latest_batch().unwrap().input.by_user,
                batch.input.by_user
            );
            losses.push(totals.loss as f32);
        }
        executor.flush(&mut network).unwrap();
        (losses, pollster::block_on(network.read()).unwrap())
    }

    /// Asserts that each parameter's update matches `expected`, to within `tolerance` relative to
    /// the update's norm.
    fn assert_close(
        &self,
        actual: &(Vec<f32>, Weights),
        expected: &(Vec<f32>, Weights),
        tolerance: f32,
        label: &str,
    ) {
        for (actual, expected) in actual.0.iter().zip(&expected.0) {
            assert!(
                (actual / expected - 1.0).abs() < tolerance.min(0.01),
                "{label}: loss is {actual}, expected {expected}"
            );
        }
        let distance = |a: &[f32], b: &[f32]| {
            a.iter()
                .zip(b)
                .map(|(a, b)| (a - b).powi(2))
                .sum::<f32>()
                .sqrt()
        };
        for (index, ParameterSpec { name, .. }) in
            self.build_spec().parameter_specs.0.iter().enumerate()
        {
            let error = distance(&actual.1[index], &expected.1[index]);
            let update_norm = distance(&self.initial_weights[index], &expected.1[index]);
            assert!(
                update_norm > 0.0 && error < tolerance * update_norm,
                "{label}: the update of {name} has norm {update_norm} and error {error}"
            );
        }
    }
}

fn open_device(choice: DeviceChoice) -> Device {
    pollster::block_on(Device::open(choice, ResourceEstimate::default())).unwrap()
}

fn assert_matches_reference(choice: DeviceChoice) {
    let device = open_device(choice);
    for settings in CASES {
        let case = TestCase::new(settings);
        let actual = case.train_with_executor(&device);
        case.assert_close(
            &actual,
            &case.train_on_backend(&Device::cpu(), &Reference),
            2e-3,
            settings,
        );
    }
    assert_ranking_matches_full_sort(&device);
}

/// Covers every variant of [`RankingLoss`], including new ones.
#[test]
fn loss_gradients_match_autodiff() {
    let device = burn::tensor::Device::flex().autodiff();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut random_matrix = |transform: fn(f32) -> f32| {
        upload_matrix(
            (0..35).map(|_| transform(rng.f32())).collect(),
            [5, 7],
            &device,
        )
    };
    let read_values = |tensor: Tensor<2>| pollster::block_on(read_tensor(tensor)).unwrap();
    for name in RankingLoss::VARIANTS {
        let config = Config::resolve(
            &overrides(&format!("loss={name}")),
            DataStatistics::default(),
        )
        .unwrap();
        let loss = Loss::Ranking(config.recipe.ranking_loss().unwrap());
        let z = random_matrix(|uniform| 6.0 * uniform - 3.0).require_grad();
        let loss_mask = random_matrix(|uniform| f32::from(uniform < 0.8));
        let y = random_matrix(|uniform| f32::from(uniform < 0.3)) * loss_mask.clone();
        let losses = compute_element_losses(loss, z.clone(), y, loss_mask);
        let autodiff = z.grad(&losses.loss.sum().backward()).unwrap();
        for (analytic, autodiff) in read_values(losses.d_z)
            .into_iter()
            .zip(read_values(autodiff))
        {
            assert!(
                (analytic - autodiff).abs() < 1e-4,
                "{name}: gradient is {analytic}, expected {autodiff}"
            );
        }
    }
}

#[test]
fn reference_kernels_match_autodiff_on_dense_matrices() {
    for settings in CASES {
        let case = TestCase::new(settings);
        case.assert_close(
            &case.train_on_backend(&Device::cpu(), &Reference),
            &Oracle::train(&case),
            2e-3,
            settings,
        );
    }
}

#[test]
fn cpu_kernels_match_reference() {
    assert_matches_reference(DeviceChoice::Cpu);
}

/// Layers of this size are partitioned across threads, as is the catalogue when there are few
/// users.
#[test]
fn cpu_kernels_match_autodiff_for_any_thread_count() {
    let case = TestCase::new("preset=ratings-paper hidden=150,141 batch=50 rate=0.0005 tied=true");
    let expected = Oracle::train(&case);
    for threads in [1, 3, 8] {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| {
                let actual =
                    case.train_on_backend(&Device::cpu(), select_backend(&Device::cpu().burn));
                case.assert_close(&actual, &expected, 2e-3, &format!("{threads} threads"));
                assert_ranking_matches_full_sort(&Device::cpu());
            });
    }
}

#[test]
#[cfg(feature = "gpu")]
fn wgpu_kernels_match_reference() {
    assert_matches_reference(DeviceChoice::Gpu);
}

#[test]
#[cfg(feature = "ndarray")]
fn ndarray_matches_reference() {
    assert_matches_reference(DeviceChoice::Ndarray);
}

#[test]
#[ignore = "needs AVX-512 BF16; `cargo xtask test` runs it on a processor that has that"]
fn bfloat16_matmuls_approximate_f32() {
    assert_approximates_f32(MatmulPrecision::Bfloat16);
}

#[test]
#[ignore = "needs AVX2; `cargo xtask test` runs it on a processor that has that"]
fn int16_matmuls_approximate_f32() {
    assert_approximates_f32(MatmulPrecision::Int16);
}

fn assert_approximates_f32(precision: MatmulPrecision) {
    assert!(
        MatmulPrecision::available().contains(&precision),
        "this processor does not support {precision}"
    );
    let cpu = Device::cpu();
    for shape in [
        "hidden=1 batch=1",
        "hidden=16 batch=16",
        "hidden=50 batch=33",
        "hidden=64 batch=50 target=hidden",
        "hidden=77 loss=multinomial",
    ] {
        let case = TestCase::new(&format!("preset=paper optimizer=sgd bf16=true {shape}"));
        let [rounded, exact] = [precision, MatmulPrecision::F32].map(|precision| {
            case.train_network(Network {
                products: Some(precision),
                ..Network::new(case.build_spec(), case.initial_weights.clone(), &cpu.burn)
            })
        });
        let label = format!("{precision}, {shape}");
        case.assert_close(&rounded, &Oracle::train(&case), 0.02, &label);
        assert!(rounded != exact, "{label} ran in f32");
    }
}

#[test]
fn deferred_dense_updates_are_bit_identical() {
    let case = TestCase::new("preset=paper");
    let cpu = Device::cpu();
    let mut network = Network::new(case.build_spec(), case.initial_weights.clone(), &cpu.burn);
    for (step, batch) in case.batches.iter().enumerate() {
        case.train_step(&mut network, step, batch);
        network.flush();
    }
    assert_eq!(
        pollster::block_on(network.read()).unwrap(),
        case.train_on_backend(&cpu, select_backend(&Device::cpu().burn))
            .1
    );
}
