//! Recursive filters, and zero phase for any filter.
//!
//! A [`Recursion`](recursion::Recursion) holds the coefficients, as a *cascade* of second-order sections or as a
//! difference *equation*. Everything that runs it is a [`Pass`](pass::Pass): one run along some lines, forwards or
//! backwards, from one state to another. A causal call is one pass, and zero phase is two.
//! Arithmetic is in `f64`, but for the large calls on a GPU that [`single`] allows.

pub(crate) mod backends;
pub(crate) mod cascade;
pub(crate) mod causal;
mod cpu;
mod decay;
mod equation;
mod factoring;
mod gpu;
pub(crate) mod live;
pub(crate) mod pass;
pub(crate) mod recursion;
pub(crate) mod response;
mod roots;
mod section;
mod single;
mod wide;
pub(crate) mod zero_phase;
