//! The one place that picks the CPU or a card, and runs a call's passes there.

mod budget;
mod cards;
mod engines;
mod live;
mod placement;
mod task;
mod zero_phase;

#[cfg(feature = "cuda")]
pub(crate) use cards::adopt;
pub(crate) use cards::{list, open, opened};
pub(crate) use engines::Engines;
pub(crate) use live::{LiveEngine, Voice};
pub(crate) use placement::{Placement, Work, name_of};
pub(crate) use task::{Operands, Task};
pub(crate) use zero_phase::ZeroPhaseTask;
