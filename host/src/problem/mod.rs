//! The one sum that every filter reduces to, and the arrays that it runs over. It knows of no device.
//!
//! ```text
//! y[m] = sum over k of h[k] * u[start + m * down - k]        m = 0 .. length
//! ```
//!
//! `u` is the signal, extended past its ends by the edge rule, with `up - 1` zeros after each sample.

mod bands;
mod dimension;
mod edge;
mod filter;
mod flat;
mod format;
mod geometry;
mod pairing;
mod runs;
mod sample;
mod settings;
mod sum;
mod volume;
mod zero_phase;

pub(crate) use bands::Bands;
pub(crate) use dimension::{Dimension, Role};
pub(crate) use edge::Run;
pub(crate) use filter::{Filter, MAX_RATE, MAX_TAPS};
pub(crate) use flat::{Flat, Strips};
pub(crate) use format::{Conversion, Encoding, Format, Shift, shift_by};
pub use format::{Scaling, Stored};
pub(crate) use geometry::{Geometry, check_rate};
pub(crate) use pairing::{Batch, Pairing};
pub(crate) use runs::{Stretch, copy_elements};
pub use sample::Sample;
pub use settings::{Edge, Method, Mode};
pub(crate) use sum::{FilterIndex, Part, Problem, Strides, parts};
pub(crate) use volume::{Each, MAX_AXES, Volume, dense_strides};
pub use zero_phase::Padding;
pub(crate) use zero_phase::{Cut, Pass, Place, Restore, Step, Subtract, ZeroPhase};
