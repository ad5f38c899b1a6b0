//! Convolution with taps, along one axis ([`line`]) or several ([`axes`]). Both reduce to one sum:
//!
//! ```text
//! y[m] = sum over k of h[k] * u[start + m * down - k]        m = 0 .. length
//! ```
//!
//! `u` is the signal, extended past its ends by the edge rule, with `up - 1` zeros after each sample.

pub(crate) mod axes;
pub(crate) mod backends;
pub(crate) mod cpu;
pub(crate) mod flat;
pub(crate) mod geometry;
pub(crate) mod gpu;
mod kernel_call;
pub(crate) mod line;
pub(crate) mod line_call;
pub(crate) mod live;
pub(crate) mod pairing;
mod passes;
pub(crate) mod problem;
pub mod reference;
mod separable_call;
pub(crate) mod taps;
