//! The one plan, whose types are run-time values. The typed plans and the Python package stand on it.

mod any_plan;
mod arrays;
mod handle;
pub(crate) mod layout;
mod new_taps;

pub use any_plan::AnyPlan;
pub use handle::AnyHandle;
