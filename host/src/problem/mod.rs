//! The one sum that every filter reduces to, and the arrays that it runs over. It knows of no device.
//!
//! ```text
//! y[m] = sum over k of h[k] * u[start + m * down - k]        m = 0 .. length
//! ```
//!
//! `u` is the signal, extended past its ends by the edge rule, with `up - 1` zeros after each sample.

mod edge;
mod filter;
mod geometry;
mod image;
mod pairing;
mod sample;
mod settings;
mod sum;

pub(crate) use edge::Run;
pub(crate) use filter::{Filter, MAX_RATE, MAX_TAPS};
pub(crate) use geometry::{Geometry, check_rate};
pub(crate) use image::Image;
pub(crate) use pairing::{Batch, Pairing};
pub use sample::Sample;
pub use settings::{Edge, Method, Mode};
pub(crate) use sum::{FilterIndex, Part, Problem, Strides, parts};
