//! Short-time spectra: a signal is cut into *frames*, each of which loses its trend, and is windowed and transformed.
//!
//! A frame gives a *row* of outputs, with one for each bin or band. Rows replace the filtered axis, and their
//! outputs are a new last axis. A channelizer is the case whose window is longer than its transform.

mod bands;
pub(crate) mod channelizer;
mod cpu;
mod frames;
mod gpu;
mod inverse;
mod operation;
pub mod reference;
mod settings;
mod sizes;

pub use bands::BandMatrix;
pub use firnace_kernels::block::bins::Quantity;
pub use firnace_kernels::block::frames::Detrend;
pub(crate) use inverse::InverseOperation;
pub(crate) use operation::SpectralOperation;
pub use settings::{MAX_SIZE, SpectralSettings};
