//! Bounds on what a file may ask of the reader, set well above real data.

use std::io::{self, Read};

use flate2::read::MultiGzDecoder;

/// Any file may unpack to this many bytes.
const UNCHECKED_SIZE: u64 = 64 << 20;
/// Beyond that, it may be this many times its packed size. Real ratings shrink up to about tenfold.
const MAX_COMPRESSION_RATIO: u64 = 200;

pub(super) fn check_compression_ratio(packed: u64, unpacked: u64) -> io::Result<()> {
    if unpacked <= UNCHECKED_SIZE.max(packed.saturating_mul(MAX_COMPRESSION_RATIO)) {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "unpacks to over {MAX_COMPRESSION_RATIO} times its size, which is the limit; if it is valid, unpack it yourself"
    )))
}

/// A gzip stream, unpacked within [`check_compression_ratio`]. Each `Take` only counts.
pub(crate) struct Gunzip<R>(io::Take<MultiGzDecoder<io::Take<R>>>);

impl<R: Read> Gunzip<R> {
    pub(crate) fn new(source: R) -> Self {
        Self(MultiGzDecoder::new(source.take(u64::MAX)).take(u64::MAX))
    }
}

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        check_compression_ratio(
            u64::MAX - self.0.get_ref().get_ref().limit(),
            u64::MAX - self.0.limit(),
        )?;
        self.0.read(out)
    }
}
