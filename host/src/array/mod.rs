//! Shapes, strides, formats and edges. It knows of no device.
//!
//! Along each axis, output `m` reads a window of the samples that ends at `start + m * down`. That counts in
//! the signal as it is extended past its ends by the edge rule, with `up - 1` zeros after each sample.

mod dimension;
mod edge;
mod filter;
mod format;
mod in_out;
mod runs;
mod sample;
mod settings;
mod volume;

pub(crate) use dimension::{Dimension, Role};
pub(crate) use edge::Run;
pub(crate) use filter::{Filter, MAX_RATE, MAX_TAPS};
pub(crate) use format::{Conversion, Encoding, Format, Shift, shift_by};
pub use format::{Element, Scaling, Stored};
pub(crate) use in_out::InOut;
pub(crate) use runs::{StridedRun, copy_elements};
pub use sample::Sample;
pub use settings::{Edge, Method, Mode};
pub(crate) use volume::{MAX_AXES, PerAxis, Volume, boxes, dense_strides};
