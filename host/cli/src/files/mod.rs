//! Reading and writing .npy, WAV, SigMF, raw and text files.

mod destination;
mod encoding;
mod format;
mod metadata;
mod npy;
mod numbers;
mod reader;
mod sigmf;
mod source;
#[cfg(test)]
mod tests;
mod text;
mod wav;
mod writer;

use std::path::Path;

use anyhow::{Result, ensure};

use encoding::Encoding;
pub use encoding::Number;
pub use format::{Format, OutputType, RawFormat, flag_value};
pub use metadata::{Design, Metadata, Timeline};
pub use numbers::Numbers;
pub use reader::Reader;
pub use source::is_one_stream;
pub use text::{Purpose, Selection, parse_number};
pub use writer::{Contents, WriteOptions, Writer, write_file};

use crate::value::{Kind, Value};

pub const MAX_CHANNELS: u32 = 1 << 20;

/// What a file says of its samples.
#[derive(Clone, Debug)]
pub struct Header {
    encoding: Encoding,
    /// The extent of the first axis. A pipe of raw samples, or of a WAV, may not tell.
    pub frames: Option<usize>,
    /// The other extents. Empty for a list.
    pub frame_shape: Vec<usize>,
    pub fortran_order: bool,
    /// In hertz.
    pub rate: Option<f64>,
    pub metadata: Metadata,
}

impl Header {
    fn new(encoding: Encoding, frames: Option<usize>, frame_shape: &[usize]) -> Self {
        let frame_shape = frame_shape.to_vec();
        Self {
            encoding,
            frames,
            frame_shape,
            fortran_order: false,
            rate: None,
            metadata: Metadata::None,
        }
    }

    /// A scalar counts as a list of one.
    fn of_array(encoding: Encoding, shape: &[usize]) -> Self {
        let (&frames, frame_shape) = shape.split_first().unwrap_or((&1, &[]));
        Self::new(encoding, Some(frames), frame_shape)
    }

    /// For samples and nothing else, in `bytes` if that is known.
    fn of_raw(encoding: Encoding, bytes: Option<u64>) -> Result<Self> {
        let Some(bytes) = bytes else { return Ok(Self::new(encoding, None, &[])) };
        let sample = encoding.bytes() as u64;
        ensure!(
            bytes % sample == 0,
            "its {bytes} bytes are no whole number of {sample}-byte samples: it is truncated, or of another type"
        );
        Ok(Self::of_array(encoding, &[usize::try_from(bytes / sample)?]))
    }

    /// Takes a list as frames of `channels`. One channel stays a list.
    fn interleave(&mut self, channels: usize) -> Result<()> {
        let count = self.frames.unwrap_or(0);
        ensure!(
            count.is_multiple_of(channels),
            "it ends inside a frame: its {count} samples are not those of {channels} channels"
        );
        if channels > 1 {
            (self.frames, self.frame_shape) =
                (self.frames.map(|count| count / channels), vec![channels]);
        }
        Ok(())
    }

    pub fn kind(&self) -> Kind {
        self.encoding.kind()
    }

    pub fn number(&self) -> Number {
        self.encoding.number
    }

    /// Refuses `samples` that may have been rounded as they were read.
    pub fn check_exact<T: Value>(&self, samples: &[T]) -> Result<()> {
        let is_rounded = |sample: &T| sample.to_wide().re.abs() >= 2_f64.powi(53);
        let is_wide = matches!(self.number(), Number::Integer(integer) if integer.bytes == 8);
        ensure!(
            !(is_wide && samples.iter().any(is_rounded)),
            "IN holds integers past the limit of 2^53, which would lose digits; the Python package takes them"
        );
        Ok(())
    }

    pub fn frame_samples(&self) -> usize {
        self.frame_shape.iter().product()
    }

    /// Where the frames are not known, the `samples` that were read tell.
    pub fn shape(&self, samples: usize) -> Vec<usize> {
        let frames = self.frames.unwrap_or_else(|| samples / self.frame_samples());
        [&[frames], self.frame_shape.as_slice()].concat()
    }

    /// The shape for a message, with `_` for what is not known.
    pub fn shape_text(&self) -> String {
        let frames = self.frames.map_or("_".into(), |frames| frames.to_string());
        let others: String = self.frame_shape.iter().map(|extent| format!(", {extent}")).collect();
        format!("[{frames}{others}]")
    }
}

pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}
