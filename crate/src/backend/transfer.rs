//! Transfers between the host and a device.

use std::pin::Pin;

use burn::tensor::{Device, Int, Tensor, TensorData};
use cinecoder_shaders::meter;

use super::select_backend;
use crate::data::Index;
use crate::{Error, Result};

/// A result that the device is still computing.
pub(crate) type PendingResult<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + 'a>>;

fn count_upload(bytes: usize, device: &Device) {
    if !select_backend(device).is_on_host() {
        meter::count(&meter::UPLOADED, bytes);
    }
}

/// Uploads a matrix from its row-major `values`.
pub(crate) fn upload_matrix(values: Vec<f32>, shape: [usize; 2], device: &Device) -> Tensor<2> {
    count_upload(size_of_val(&values[..]), device);
    Tensor::from_data(TensorData::new(values, shape), device)
}

/// Uploads `indices` as a tensor, for selecting rows.
pub(crate) fn upload_indices<I: Index>(indices: &[I], device: &Device) -> Tensor<1, Int> {
    count_upload(size_of_val(indices), device);
    let values = indices.iter().map(|index| index.index() as i32).collect();
    Tensor::from_data(TensorData::new(values, [indices.len()]), device)
}

/// Reads a tensor's values without blocking on the device.
pub(crate) async fn read_tensor<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f32>> {
    meter::count(&meter::READS, 1);
    let data = tensor.into_data_async().await.map_err(to_device_error)?;
    data.try_into_vec().map_err(to_device_error)
}

pub(super) fn to_device_error(cause: impl std::fmt::Display) -> Error {
    // A driver's error message can be pages long.
    let cause = cause.to_string();
    let first_line = cause.lines().next().unwrap_or_default();
    Error::device(format!("the device was lost: {first_line}"))
}
