//! `firnace._native`: the library's plans, calls and streams, on arrays without gaps.
//!
//! The package's Python source decides types and layouts, and is the only caller. It vouches for
//! the device addresses and the streams that it passes.

#![allow(unsafe_code, reason = "other libraries own the memory and the streams")]

mod call;
mod design;
mod driver;
mod error;
mod host;
mod interrupt;
mod plan;
mod stream;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::call::Call;
    #[pymodule_export]
    use crate::driver::{current_card, is_captured, keep_with_graph};
    #[pymodule_export]
    use crate::error::CoefficientError;
    #[pymodule_export]
    use crate::plan::{Plan, SharedDesign, trim_cards, trim_heap};
    #[pymodule_export]
    use crate::stream::Stream;

    #[pymodule_export]
    const MOST_TAPS: usize = firnace::Fir::MAX_TAPS;
    #[pymodule_export]
    const LARGEST_FACTOR: usize = firnace::Fir::MAX_RATE;
    #[pymodule_export]
    const LARGEST_FRAME: usize = firnace::Spectra::MAX_SIZE;
    #[pymodule_export]
    const MOST_SECTIONS: usize = firnace::binding::MAX_SECTIONS;
    #[pymodule_export]
    const HIGHEST_DERIVATIVE: usize = firnace::binding::MAX_DERIVATIVE;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
