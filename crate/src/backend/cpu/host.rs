//! burn's CPU tensors as plain slices.

use burn::backend::Flex;
use burn::backend::flex::FlexTensor;
use burn::tensor::{Tensor, TensorData};

use crate::data::Index;

/// A row-major matrix in host memory.
pub(crate) struct HostTensor {
    tensor: FlexTensor,
    pub(super) rows: usize,
    pub(super) width: usize,
}

impl HostTensor {
    /// Shares the tensor's memory.
    pub(crate) fn from_tensor(tensor: &Tensor<2>) -> Self {
        Self::from_owned(tensor.clone())
    }

    pub(super) fn from_owned(tensor: Tensor<2>) -> Self {
        let [rows, width] = tensor.dims();
        let tensor = tensor
            .try_into_primitive::<Flex>()
            .expect("the CPU kernels receive CPU tensors");
        Self {
            tensor: tensor.to_contiguous(),
            rows,
            width,
        }
    }

    /// Moves the tensor out of `slot` so that it can be mutated. The caller stores it back.
    pub(super) fn take(slot: &mut Tensor<2>) -> Self {
        Self::from_owned(std::mem::replace(slot, create_tensor(Vec::new(), [0, 0])))
    }

    pub(super) fn into_tensor(self) -> Tensor<2> {
        Tensor::from_primitive::<Flex>(self.tensor)
    }

    pub(crate) fn values(&self) -> &[f32] {
        self.tensor
            .as_slice()
            .expect("the tensor is contiguous f32")
    }

    pub(super) fn values_mut(&mut self) -> &mut [f32] {
        let values = self
            .tensor
            .try_storage_mut()
            .expect("no clone of a parameter outlives its use");
        &mut values[..self.rows * self.width]
    }
}

impl AsRef<[f32]> for HostTensor {
    fn as_ref(&self) -> &[f32] {
        self.values()
    }
}

pub(super) fn create_tensor<const D: usize>(values: Vec<f32>, shape: [usize; D]) -> Tensor<D> {
    Tensor::from_primitive::<Flex>(FlexTensor::from_data(TensorData::new(values, shape)))
}

/// One row of a matrix.
#[inline(always)]
pub(super) fn get_row(matrix: &[f32], width: usize, row_index: impl Index) -> &[f32] {
    &matrix[row_index.index() * width..][..width]
}
