//! Rank filters: the median, the minimum, the maximum or any other rank of each window.
//!
//! Every backend works on [keys](firnace_kernels::thread::keys), and has three methods: networks for small
//! windows, running maxima for the two extremes, and one for all the rest.

mod cpu;
mod gpu;
mod operation;
mod order;
mod passes;
pub mod reference;
mod selection;
mod window;

pub(crate) use operation::RankOperation;
pub use operation::RankSettings;
pub use order::{Order, Ranked};
pub use window::{Rank, Window};
