//! Reading and writing .npy, WAV, raw and text files.

mod destination;
mod encoding;
mod format;
mod npy;
mod reader;
mod source;
#[cfg(test)]
mod tests;
mod text;
mod wav;
mod writer;

use std::path::Path;

use encoding::Encoding;
pub use encoding::Number;
pub use format::{Format, OutputType, RawFormat};
pub use reader::{Numbers, Reader};
pub use source::is_one_stream;
pub use text::parse_number;
pub use wav::Audio;
pub use writer::{Contents, Writer};

use crate::value::Kind;

/// What a file says of its samples.
#[derive(Clone, Debug)]
pub struct Header {
    encoding: Encoding,
    /// The extent of the first axis. A pipe of raw samples, or of a WAV, may not tell.
    pub frames: Option<usize>,
    /// The other extents. Empty for a list.
    pub frame_shape: Vec<usize>,
    pub fortran_order: bool,
    /// Present for a WAV, whose shape is (frames, channels).
    pub audio: Option<Audio>,
}

impl Header {
    fn new(encoding: Encoding, frames: Option<usize>, frame_shape: &[usize]) -> Self {
        let frame_shape = frame_shape.to_vec();
        Self { encoding, frames, frame_shape, fortran_order: false, audio: None }
    }

    /// A scalar counts as a list of one.
    fn of_array(encoding: Encoding, shape: &[usize]) -> Self {
        let (&frames, frame_shape) = shape.split_first().unwrap_or((&1, &[]));
        Self::new(encoding, Some(frames), frame_shape)
    }

    pub fn kind(&self) -> Kind {
        self.encoding.kind()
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
