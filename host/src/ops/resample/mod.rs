//! Resampling by any ratio, which may change while a signal streams.
//!
//! ```text
//! y[m] = sum over n of f(p[m] - n) * x[n]
//! ```
//!
//! `f` is a Kaiser-windowed sinc of a continuous lag ([`sinc`]), and `p` are the outputs' positions ([`timing`]).

mod cpu;
mod cubics;
mod design;
mod gpu;
pub(crate) mod live;
mod operation;
mod resampler;
mod sinc;
mod timing;

pub(crate) use design::ResamplerDesign;
pub(crate) use resampler::Resampler;
pub(crate) use timing::{Ratio, Timing};
