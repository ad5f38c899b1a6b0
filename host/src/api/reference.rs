//! The textbook definitions, to check any other result against.
//!
//! They are slow, and share no indexing with the rest of the library. Sums are in `f64`, and carry their rounding errors along.
//!
//! ```
//! use firnace::Mode;
//! use firnace::reference::Reference;
//!
//! let reference = Reference::new(&[1.0_f32, 10.0]).mode(Mode::Full);
//! let outputs = reference.apply(&[1.0_f32, 2.0, 3.0])?;
//! assert_eq!(outputs.iter().map(|y| y.re).collect::<Vec<_>>(), [1.0, 12.0, 23.0, 30.0]);
//!
//! // One output of a signal that is too long to hold.
//! let far = reference.output(1 << 30, |i| (i % 7) as f32, 1 << 29)?;
//! assert_eq!(far.re, 34.0);
//! # Ok::<(), firnace::Error>(())
//! ```

pub use crate::ops::fir::reference::{Reference, ReferenceNd, load, store, widen};
pub use crate::ops::rank::reference::rank_filter;
pub use crate::ops::spectral::reference::{dft, spectrum};
