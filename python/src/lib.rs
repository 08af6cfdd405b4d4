//! The native part of the Python package. It takes typed columns and JSON, and returns arrays of
//! item indices. The Python beside it converts frames to and from those.

mod columns;
mod data;
mod diagnostics;
mod lists;
mod model;
mod query;
mod runtime;
mod trainer;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::columns::{Column, format_values};
    #[pymodule_export]
    use crate::data::{Dataset, FrameReader, ItemTable, ReadOptions, Records, Schema};
    #[pymodule_export]
    use crate::model::{Histories, Model};
    #[pymodule_export]
    use crate::query::Query;
    #[pymodule_export]
    use crate::runtime::CancellationToken;
    #[pymodule_export]
    use crate::trainer::Trainer;

    /// Runs the `cinecoder` command, and returns its exit status.
    #[pyfunction]
    fn main(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| cinecoder::cli::main(arguments))
    }
}
