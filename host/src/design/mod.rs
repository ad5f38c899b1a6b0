//! Filter design that gives SciPy's taps, or sections with SciPy's response.
//!
//! ```
//! use firnace::design::{Band, Window, firwin, kaiserord};
//!
//! // 60 dB down within 500 Hz of a 4 kHz cutoff, at 48,000 samples a second.
//! let (len, beta) = kaiserord(60.0, 1000.0, 48_000.0)?;
//! let taps = firwin(len, Band::Lowpass(4000.0), Window::Kaiser { beta }, 48_000.0)?;
//! assert_eq!(taps.len(), 176);
//! assert!((taps.iter().sum::<f64>() - 1.0).abs() < 1e-12);
//! # Ok::<(), firnace::Error>(())
//! ```

mod band;
mod checks;
mod equalizer;
pub(crate) mod gaussian;
mod sections;
mod windowed;

pub use band::Band;
pub(crate) use checks::require;
pub use equalizer::{all_pass, bell, high_shelf, low_shelf};
pub use gaussian::{gaussian, gaussian_derivative};
pub use sections::{butterworth, notch};
pub use windowed::{Window, firwin, kaiserord};
pub(crate) use windowed::{resampling_order, sinc, taps_for};
