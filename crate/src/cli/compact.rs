//! `cinecoder compact`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::destination;
use super::print::print_result;
use crate::Model;
use crate::text::format_thousands;

/// Write a copy of a model with one byte for each weight in place of four, for a site to serve
#[derive(Args)]
#[command(after_help = "Example:\n  cinecoder compact films.safetensors --out small.safetensors")]
pub struct Compact {
    /// A file from `cinecoder train`
    model: PathBuf,
    /// Where to write the copy, which opens wherever a model does
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
}

impl Compact {
    pub fn run(self) -> Result<()> {
        let mut out = destination::open_output(&self.out, &[Some(self.model.as_path())])?;
        let bytes = Model::load(&self.model)?.to_compact_bytes()?;
        out.write_bytes(&bytes)?;
        print_result(format!(
            "Wrote {}: {} bytes",
            self.out.display(),
            format_thousands(bytes.len())
        ))
    }
}
