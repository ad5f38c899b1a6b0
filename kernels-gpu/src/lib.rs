//! Const-generic unrolling and GPU kernels in `no_std` Rust.
//!
//! A kernel is an ordinary function, generic over [`Thread`]. [`kernels!`] turns it into a PTX
//! entry when the crate is compiled for a GPU, and into a [`Kernel`] that a host can launch or
//! simulate everywhere else.
//!
//! | To | Use |
//! |---|---|
//! | Unroll a loop, fully or by a factor | [`unroll!`], [`unroll_fold!`], [`unroll_array!`] |
//! | Launch over any length, or over several axes | [`Cover`], [`Tiles`] |
//! | Move bytes, integers and half floats | [`Element`] |
//! | Work with other threads | [`Warp`], [`block_sum`], [`atomic`] |
//! | Compile coefficients in as immediates | [`baked_filter!`], [`baked_polynomial!`] |
//! | Take roots, logarithms and angles | [`math`] |
//! | Sort values in registers, or take their median | [`network`] |
//! | Evaluate a polynomial | [`horner`], [`estrin`] |
//! | Test without a GPU | the module `simulator`, behind the feature of that name |

#![no_std]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(asm_experimental_arch, core_float_math, stmt_expr_attributes)
)]

// Stable `core` has no FMA, so a host takes it from `std`.
#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

pub mod atomic;
mod bake;
#[doc(hidden)]
pub mod block;
mod cover;
mod entry;
mod footprint;
#[doc(hidden)]
pub mod grid;
#[doc(hidden)]
pub mod layout;
mod machine;
pub mod math;
pub mod network;
#[doc(hidden)]
pub mod thread;
mod tiles;
mod unroll;
mod warp;

pub use bake::{BakedFilter, BakedPolynomial};
pub use cover::{Cover, Part};
pub use entry::{Arguments, Kernel, Shape};
pub use footprint::Footprint;
#[doc(hidden)]
pub use machine::nowhere::Nowhere;
#[cfg(target_arch = "nvptx64")]
#[doc(hidden)]
pub use machine::ptx;
#[cfg(all(feature = "simulator", not(target_arch = "nvptx64")))]
pub use machine::simulator;
pub use machine::{Addend, Bf16, Complex, Element, F16, Number, Plain, Real, Span, Thread, View};
pub use thread::polynomial::{estrin, horner};
pub use tiles::Tiles;
pub use unroll::{Counter, unroll, unroll_array, unroll_by, unroll_fold};
pub use warp::{Warp, block_sum};

#[cfg(feature = "variants")]
#[doc(hidden)]
pub mod variants;
