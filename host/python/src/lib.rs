//! `firnace._native`: the library's plans, handles and streams, on arrays without gaps.
//!
//! The package's Python source decides types and layouts, and is the only caller. It vouches for
//! the device addresses and the streams that it passes.

#![allow(unsafe_code, reason = "other libraries own the memory and the streams")]

mod card;
mod design;
mod driver;
mod error;
mod filter;
mod host;
mod interrupt;
mod plan;
mod stream;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::card::Handle;
    #[pymodule_export]
    use crate::driver::{current_card, is_captured, keep_with_graph};
    #[pymodule_export]
    use crate::error::CoefficientError;
    #[pymodule_export]
    use crate::plan::{Plan, trim_cards, trim_heap};
    #[pymodule_export]
    use crate::stream::Stream;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
