//! A safetensors file as a stream, so that a tensor is never in memory twice.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read, Seek, SeekFrom, Write};

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::quantization::QuantizedMatrix;
use crate::backend::HostTensor;
use crate::model::is_all_finite;
use crate::{Error, Result};

/// The format's own limit on its header.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// The key of the metadata that holds each tensor's CRC-32.
const CHECKSUMS_KEY: &str = "cinecoder.checksums";

fn compute_crc(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

/// Why a file is corrupt.
pub(super) type Corruption = Box<dyn std::error::Error + Send + Sync>;

pub(super) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the model's description is plain data")
}

/// The name of the tensor that has the scales of a quantized matrix.
fn get_scale_name(name: &str) -> String {
    format!("{name}.step")
}

enum TensorData<'a> {
    Bytes(Cow<'a, [u8]>),
    Matrix(HostTensor),
}

impl TensorData<'_> {
    fn from_values<T: bytemuck::Pod>(values: &[T]) -> Self {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        Self::Bytes(Cow::Owned(bytes.to_vec()))
    }

    fn bytes(&self) -> &[u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Matrix(matrix) => bytemuck::cast_slice(matrix.values()),
        }
    }
}

/// The tensors that a file is to hold. They are only borrowed.
#[derive(Default)]
pub(super) struct Writer<'a> {
    tensors: Vec<(String, Dtype, Vec<usize>, TensorData<'a>)>,
    pub(super) metadata: HashMap<String, String>,
}

impl<'a> Writer<'a> {
    pub(super) fn add_bytes(&mut self, name: &str, bytes: Vec<u8>) {
        self.tensors.push((
            name.to_owned(),
            Dtype::U8,
            vec![bytes.len()],
            TensorData::Bytes(bytes.into()),
        ));
    }

    pub(super) fn add_numbers(
        &mut self,
        name: &str,
        dtype: Dtype,
        shape: &[usize],
        values: &'a [impl bytemuck::Pod],
    ) {
        self.tensors.push((
            name.to_owned(),
            dtype,
            shape.to_vec(),
            TensorData::Bytes(bytemuck::cast_slice(values).into()),
        ));
    }

    pub(super) fn add_matrix(
        &mut self,
        name: &str,
        shape: [usize; 2],
        matrix: HostTensor,
    ) -> Result<()> {
        if !is_all_finite(matrix.values()) {
            return Err(Error::diverged());
        }
        self.tensors.push((
            name.to_owned(),
            Dtype::F32,
            shape.to_vec(),
            TensorData::Matrix(matrix),
        ));
        Ok(())
    }

    /// Quantizes each matrix to bytes. A single row or column is a bias, which is small, and stays exact.
    pub(super) fn quantize_matrices(&mut self) {
        let mut all_steps = Vec::new();
        for (name, dtype, shape, contents) in &mut self.tensors {
            if let TensorData::Matrix(matrix) = contents
                && !shape.contains(&1)
            {
                let QuantizedMatrix { multiples, steps } =
                    QuantizedMatrix::from_weights(matrix.values(), shape[1]);
                *dtype = Dtype::I8;
                *contents = TensorData::from_values(&multiples);
                all_steps.push((
                    get_scale_name(name),
                    Dtype::F32,
                    vec![steps.len()],
                    TensorData::from_values(&steps),
                ));
            }
        }
        self.tensors.extend(all_steps);
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.tensors.retain(|(own, ..)| own != name);
    }

    fn compute_checksums(&self) -> BTreeMap<&str, u32> {
        let tensors = self.tensors.iter();
        tensors
            .map(|(name, .., contents)| (name.as_str(), compute_crc(contents.bytes())))
            .collect()
    }

    /// One checksum for all tensors.
    pub(super) fn compute_checksum(&self) -> u32 {
        compute_crc(to_json(&self.compute_checksums()).as_bytes())
    }

    pub(super) fn into_bytes(self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write(&mut bytes).map_err(Error::io("the model"))?;
        Ok(bytes)
    }

    pub(super) fn write(mut self, out: &mut dyn Write) -> io::Result<()> {
        // The widest types come first, so that every tensor is aligned.
        self.tensors
            .sort_by(|(a_name, a_type, ..), (b_name, b_type, ..)| {
                b_type.cmp(a_type).then(a_name.cmp(b_name))
            });
        let checksums = to_json(&self.compute_checksums());
        self.metadata.insert(CHECKSUMS_KEY.to_owned(), checksums);
        let mut index = Vec::new();
        let mut end = 0;
        for (name, dtype, shape, contents) in &self.tensors {
            let start = end;
            end += contents.bytes().len();
            index.push((
                name.clone(),
                TensorInfo {
                    dtype: *dtype,
                    shape: shape.clone(),
                    data_offsets: (start, end),
                },
            ));
        }
        let header = Metadata::new(Some(self.metadata), index).map_err(io::Error::other)?;
        let mut header = serde_json::to_value(header)?;
        // The metadata is a hash map, and the same model must always give the same bytes.
        header.sort_all_objects();
        let mut header = to_json(&header).into_bytes();
        header.resize(header.len().next_multiple_of(8), b' ');
        out.write_all(&(header.len() as u64).to_le_bytes())?;
        out.write_all(&header)?;
        self.tensors
            .iter()
            .try_for_each(|(.., contents)| out.write_all(contents.bytes()))
    }
}

pub(super) struct Reader<R> {
    source: R,
    index: Metadata,
    /// Where the tensors start.
    start: u64,
    /// Each tensor's CRC-32. A file of the first releases has none.
    checksums: HashMap<String, u32>,
}

impl<R: Read + Seek> Reader<R> {
    /// Reads the header, and checks that the file is as long as that says.
    pub(super) fn open(mut source: R) -> Result<Self, Corruption> {
        let size = source.seek(SeekFrom::End(0))?;
        source.rewind()?;
        let mut length = [0; 8];
        source.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        if length > MAX_HEADER_BYTES.min(size) {
            return Err("it does not start like one".into());
        }
        let mut header = vec![0; length as usize];
        source.read_exact(&mut header)?;
        let index: Metadata = serde_json::from_slice(&header)?;
        if size - 8 - length != index.data_len() as u64 {
            return Err("it is not as long as it says".into());
        }
        let checksums = index
            .metadata()
            .as_ref()
            .and_then(|entries| entries.get(CHECKSUMS_KEY));
        Ok(Self {
            checksums: checksums.map_or(Ok(HashMap::new()), |json| serde_json::from_str(json))?,
            source,
            index,
            start: 8 + length,
        })
    }

    /// The JSON under a key of the metadata.
    pub(super) fn parse_metadata(&self, key: &str) -> Result<serde_json::Value, Corruption> {
        let entry = self
            .index
            .metadata()
            .as_ref()
            .and_then(|entries| entries.get(key));
        Ok(entry.ok_or("it has no description")?.parse()?)
    }

    /// How many numbers a tensor has, if it is there.
    pub(super) fn count_elements(&self, name: &str) -> Option<usize> {
        Some(self.index.info(name)?.shape.iter().product())
    }

    pub(super) fn read_numbers<T: bytemuck::Pod>(
        &mut self,
        name: &str,
        dtype: Dtype,
        shape: &[usize],
    ) -> Result<Vec<T>, Corruption> {
        let fits = |info: &&TensorInfo| info.dtype == dtype && info.shape == shape;
        let info = self
            .index
            .info(name)
            .filter(fits)
            .ok_or_else(|| format!("{name} should be {dtype} of shape {shape:?}"))?;
        let mut values = bytemuck::zeroed_vec(shape.iter().product());
        self.source
            .seek(SeekFrom::Start(self.start + info.data_offsets.0 as u64))?;
        self.source
            .read_exact(bytemuck::cast_slice_mut(&mut values))?;
        if self
            .checksums
            .get(name)
            .is_some_and(|&crc| crc != compute_crc(bytemuck::cast_slice(&values)))
        {
            return Err(format!("the checksum of {name} does not match").into());
        }
        Ok(values)
    }

    /// A tensor's finite numbers, whether they are stored exactly or quantized.
    pub(super) fn read_floats(
        &mut self,
        name: &str,
        shape: &[usize],
    ) -> Result<Vec<f32>, Corruption> {
        let steps = get_scale_name(name);
        let values = match *shape {
            [rows, width @ (1..)] if self.count_elements(&steps).is_some() => {
                let quantized = QuantizedMatrix {
                    multiples: self.read_numbers(name, Dtype::I8, shape)?,
                    steps: self.read_numbers(&steps, Dtype::F32, &[rows])?,
                };
                quantized.dequantize(width)
            }
            _ => self.read_numbers(name, Dtype::F32, shape)?,
        };
        if is_all_finite(&values) {
            Ok(values)
        } else {
            Err(format!("{name} has a value that is not finite").into())
        }
    }

    pub(super) fn read_bytes(&mut self, name: &str) -> Result<Vec<u8>, Corruption> {
        self.read_numbers(name, Dtype::U8, &[self.count_elements(name).unwrap_or(0)])
    }
}

/// One kind of file.
pub(super) struct Format {
    pub(super) kind: &'static str,
    /// The key of its description in the metadata.
    pub(super) key: &'static str,
    pub(super) version: u64,
}

impl Format {
    pub(super) fn report_corruption(&self, file: &str, cause: Corruption) -> Error {
        Error::file(
            file,
            format!("is not a whole cinecoder {} ({cause})", self.kind),
        )
        .with_hint("copy or train it again")
    }

    /// A file's description. One of a newer version is rejected.
    pub(super) fn read_header<H: DeserializeOwned>(
        &self,
        file: &str,
        tensors: &Reader<impl Read + Seek>,
    ) -> Result<H> {
        let header = tensors
            .parse_metadata(self.key)
            .map_err(|cause| self.report_corruption(file, cause))?;
        if let Some(version) = header["version"]
            .as_u64()
            .filter(|&version| version > self.version)
        {
            let problem = format!(
                "has format version {version}, and this cinecoder reads up to {}; upgrade cinecoder",
                self.version
            );
            return Err(Error::file(file, problem));
        }
        serde_json::from_value(header).map_err(|cause| self.report_corruption(file, cause.into()))
    }
}
