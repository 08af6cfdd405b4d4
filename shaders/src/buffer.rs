//! burn's GPU tensors as flat buffers, and sparse lists as the shaders read them.

use burn::tensor::{DType, Shape, StreamId, Tensor};
use burn_cubecl::cubecl::bytes::Bytes;
use burn_cubecl::cubecl::{self, prelude::*};
use burn_cubecl::ops::numeric::zeros_client;
use burn_cubecl::{CubeBackend, kernel::into_contiguous, tensor::CubeTensor};

use crate::meter;

/// The threads in a cube.
pub(crate) const UNITS: usize = 128;

pub(crate) trait Number: bytemuck::Pod + Send + Sync {}
impl Number for u32 {}
impl Number for f32 {}

/// Lists of positions, end to end.
#[derive(Clone, Copy)]
pub struct Lists<'a> {
    /// Where each list starts, and where the last one ends.
    pub starts: &'a [u32],
    pub indices: &'a [u32],
}

/// Numbers on the device, row by row. A shader that writes to it changes every clone.
#[derive(Clone)]
pub(crate) struct Buffer(CubeTensor);

impl Buffer {
    pub(crate) fn of<const D: usize>(tensor: &Tensor<D>) -> Self {
        Self(into_contiguous(
            tensor
                .clone()
                .try_into_primitive::<CubeBackend>()
                .expect("the GPU kernels are given GPU tensors"),
        ))
    }

    pub(crate) fn into_tensor<const D: usize>(self) -> Tensor<D> {
        Tensor::from_primitive::<CubeBackend>(self.0)
    }

    fn beside(&self, shape: Shape, handle: cubecl::server::Handle, dtype: DType) -> Self {
        Self(CubeTensor::new_contiguous(
            self.0.client.clone(),
            self.0.device.clone(),
            shape,
            handle,
            dtype,
        ))
    }

    /// Room for floats on the same device.
    pub(crate) fn empty<const D: usize>(&self, shape: [usize; D]) -> Self {
        self.beside(
            shape.into(),
            self.0
                .client
                .empty(shape.iter().product::<usize>() * size_of::<f32>()),
            DType::F32,
        )
    }

    /// Four bytes of zero for each number, which are floats and whole numbers alike.
    pub(crate) fn zeros(&self, count: usize) -> Self {
        Self(zeros_client(
            self.client().clone(),
            self.0.device.clone(),
            [count].into(),
            DType::F32,
        ))
    }

    /// Numbers of four bytes each, on the same device.
    pub(crate) fn upload<T: Number>(&self, mut values: Vec<T>) -> Self {
        // A binding may not be empty.
        if values.is_empty() {
            values.push(T::zeroed());
        }
        meter::count(&meter::UPLOADED, size_of_val(&values[..]));
        let shape = [values.len()].into();
        self.beside(
            shape,
            self.client().create(Bytes::from_elems(values)),
            DType::U32,
        )
    }

    /// Replaces its first numbers, in the order of the work of `client`.
    pub(crate) fn write<T: Number>(&self, client: &Client, values: Vec<T>) {
        meter::count(&meter::UPLOADED, size_of_val(&values[..]));
        client.write(&self.0.handle, Bytes::from_elems(values));
    }

    /// Uploads an *index*: where each list starts, and then the lists. Shaders have few bindings,
    /// so these share one. Starts count from the beginning of the lists.
    pub(crate) fn index(&self, lists: Lists) -> Self {
        self.upload([lists.starts, lists.indices].concat())
    }

    /// A client whose work stays in order, whichever thread it is later used from.
    #[expect(unsafe_code)]
    pub(crate) fn pinned_client(&self) -> Client {
        let mut client = self.client().clone();
        // SAFETY: this is the stream that the client would use now in any case.
        unsafe { client.set_stream(StreamId::current()) };
        client
    }

    pub(crate) fn client(&self) -> &Client {
        &self.0.client
    }

    /// Enough cubes for this many threads.
    pub(crate) fn cubes(&self, threads: usize) -> CubeCount {
        cubecl::calculate_cube_count_elemwise(self.client(), threads.max(1), cube())
    }

    pub(crate) fn arg(&self) -> BufferArg {
        self.0.clone().into_buffer_arg()
    }
}

pub(crate) fn cube() -> CubeDim {
    CubeDim::new_1d(UNITS as u32)
}

/// The first position from `start` to `end` of ascending `values` that holds at least `wanted`.
#[cube]
pub(crate) fn search(values: &[u32], start: usize, end: usize, wanted: usize) -> usize {
    let mut low = start;
    let mut high = end;
    while low < high {
        let middle = (low + high) / 2;
        if (values[middle] as usize) < wanted {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}
