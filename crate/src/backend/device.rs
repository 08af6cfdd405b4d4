//! Device selection.

use super::peak;
use crate::{Error, Result};

/// The underlying wgpu device, which a test destroys to simulate a GPU failure.
#[cfg(all(test, feature = "gpu"))]
pub(crate) static ADAPTER: std::sync::OnceLock<burn::tensor::wgpu::wgpu::Device> =
    std::sync::OnceLock::new();

/// The device that a user requests.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub enum DeviceChoice {
    /// Starts on the CPU. A sufficiently long run then benchmarks a GPU, and migrates to it if it
    /// is faster.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// Any wgpu adapter, including a software one.
    Gpu,
    /// burn's `ndarray` back end, with the reference kernels.
    #[cfg(feature = "ndarray")]
    Ndarray,
    /// The first CUDA device.
    #[cfg(feature = "cuda")]
    Cuda,
}

/// The estimated resources of a training run, for selecting a device.
#[derive(Clone, Copy, Debug, Default)]
pub struct ResourceEstimate {
    /// The approximate number of multiplications in the run.
    pub work: f64,
    /// The size of the largest tensor, in bytes.
    pub largest: u64,
    /// The total size of all tensors, in bytes.
    pub memory: u64,
    /// Whether the model has a closed-form solution, which is computed only on the CPU.
    pub cpu_only: bool,
}

/// A device that is ready for use.
#[derive(Clone, Debug)]
pub struct Device {
    pub(crate) burn: burn::tensor::Device,
    /// `cpu`, `gpu`, `ndarray` or `cuda`.
    pub kind: DeviceChoice,
    /// The adapter's name, if it has one.
    pub adapter: Option<String>,
    /// Whether the adapter emulates a GPU in software.
    pub is_software: bool,
    /// Whether a run may migrate from this device to a GPU.
    pub(crate) may_migrate: bool,
    max_buffer_bytes: u64,
}

impl Device {
    /// The CPU.
    pub fn cpu() -> Self {
        Self::from_burn(burn::tensor::Device::flex(), DeviceChoice::Cpu)
    }

    fn from_burn(burn: burn::tensor::Device, kind: DeviceChoice) -> Self {
        Self {
            burn,
            kind,
            adapter: None,
            is_software: false,
            may_migrate: false,
            max_buffer_bytes: u64::MAX,
        }
    }

    /// Opens the device that `choice` selects for a run of size `estimate`.
    pub async fn open(choice: DeviceChoice, estimate: ResourceEstimate) -> Result<Self> {
        match choice {
            DeviceChoice::Cpu => Ok(Self::cpu()),
            DeviceChoice::Auto => Ok(Self {
                may_migrate: !estimate.cpu_only,
                ..Self::cpu()
            }),
            DeviceChoice::Gpu => Self::open_wgpu()
                .await
                .and_then(|gpu| gpu.check_capacity(estimate).map(|()| gpu)),
            #[cfg(feature = "ndarray")]
            #[expect(
                deprecated,
                reason = "the back end is opt-in because burn is retiring it"
            )]
            DeviceChoice::Ndarray => Ok(Self::from_burn(burn::tensor::Device::ndarray(), choice)),
            #[cfg(feature = "cuda")]
            DeviceChoice::Cuda => Ok(Self::from_burn(burn::tensor::Device::cuda(0), choice)),
        }
    }

    /// Opens the GPU, if it is a hardware adapter with the capacity for `estimate`.
    pub(crate) async fn open_hardware_gpu(estimate: ResourceEstimate) -> Option<Self> {
        let gpu = Self::open(DeviceChoice::Gpu, estimate).await.ok()?;
        (!gpu.is_software).then_some(gpu)
    }

    /// Measures this device's peak matmul throughput in GFLOP/s. Blocks until done.
    pub fn measure_peak_gflops(&self, bf16: bool) -> Result<f64> {
        peak::measure_gflops(&self.burn, bf16)
    }

    /// The bytes of host memory available to a run, or `u64::MAX` if the system does not report it.
    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn query_free_memory() -> u64 {
        let Ok(mut system) = sysinfo::System::new() else {
            return u64::MAX;
        };
        system.refresh_memory();
        let pid = sysinfo::Pid::from_u32(std::process::id());
        let current_process = sysinfo::ProcessesToUpdate::Some(&[pid]);
        system.refresh_processes_specifics(
            current_process,
            false,
            sysinfo::ProcessRefreshKind::nothing(),
        );
        // Slurm and systemd limit the process's cgroup, and a container limits the root cgroup.
        let process_limits = system
            .process(pid)
            .and_then(sysinfo::Process::cgroup_limits);
        let cgroups = process_limits.into_iter().chain(system.cgroup_limits());
        // A cgroup's reported free memory excludes the file cache, which can be reclaimed.
        let available = cgroups.map(|limits| limits.total_memory.saturating_sub(limits.rss));
        available.fold(system.available_memory(), u64::min)
    }

    /// A browser does not report a tab's memory limit, so the page enforces its own limits.
    #[cfg(target_family = "wasm")]
    pub(crate) fn query_free_memory() -> u64 {
        u64::MAX
    }

    /// Rejects a run whose `estimate` this device cannot satisfy.
    pub fn check_capacity(&self, estimate: ResourceEstimate) -> Result<()> {
        if estimate.cpu_only && self.kind != DeviceChoice::Cpu {
            return Err(Error::setting("device", "the ease preset requires the CPU"));
        }
        if estimate.largest <= self.max_buffer_bytes {
            return Ok(());
        }
        let required_mb = estimate.largest >> 20;
        let max_mb = self.max_buffer_bytes >> 20;
        let message = format!(
            "the run requires a {required_mb} MB buffer, but the GPU's limit is {max_mb} MB"
        );
        Err(Error::setting(
            "device",
            message + "; use the CPU, or reduce `hidden`",
        ))
    }

    #[cfg(not(feature = "gpu"))]
    async fn open_wgpu() -> Result<Self> {
        let message =
            "this build has no GPU support; rebuild with the default features to use a GPU";
        Err(Error::device(message))
    }

    #[cfg(feature = "gpu")]
    async fn open_wgpu() -> Result<Self> {
        use std::sync::OnceLock;

        use burn::tensor::wgpu::wgpu::DeviceType;

        // wgpu can be initialized only once per process.
        static OPENED: OnceLock<Result<Device, String>> = OnceLock::new();
        if OPENED.get().is_none() {
            let opened = burn::tensor::Device::wgpu_options()
                .init_with_setup_async()
                .await
                .map(|(burn, setup)| {
                    #[cfg(test)]
                    ADAPTER.get_or_init(|| setup.device.clone());
                    let info = setup.adapter.get_info();
                    let limits = setup.device.limits();
                    Self {
                        is_software: info.device_type == DeviceType::Cpu,
                        adapter: Some(info.name).filter(|name| !name.is_empty()),
                        max_buffer_bytes: limits
                            .max_storage_buffer_binding_size
                            .min(limits.max_buffer_size),
                        ..Self::from_burn(burn, DeviceChoice::Gpu)
                    }
                });
            OPENED.get_or_init(|| opened.map_err(|cause| cause.to_string()));
        }
        OPENED.wait().clone().map_err(|cause| {
            Error::device(format!(
                "no GPU could be opened ({cause}); install its driver, or use the CPU"
            ))
        })
    }
}

impl std::fmt::Display for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.kind)?;
        self.adapter
            .as_ref()
            .map_or(Ok(()), |adapter| write!(f, " ({adapter})"))
    }
}
