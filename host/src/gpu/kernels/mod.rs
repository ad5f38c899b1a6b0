//! A file for each family of kernels: its name, when it applies, its cost, its arguments and its launch.

mod banded;
mod bank;
mod by_phase;
mod column;
mod decimate;
mod direct;
mod family;
mod folded;
mod list;
mod multipass;
mod overlap_save;
mod polyphase;
mod repeats;
mod segments;
mod separable;
mod simple;
mod staged;
mod teams;

pub(super) use by_phase::ByPhase;
pub(super) use family::{Family, Kernels, Offer, cheapest};
pub(super) use list::InPlace;
pub(super) use separable::Separable;
pub(super) use staged::Staged;

/// The names that [`Tuning::kernel`](super::Tuning::kernel) takes.
#[cfg(feature = "unstable")]
pub(crate) fn names() -> Vec<&'static str> {
    list::NAMES.concat().into_iter().chain([separable::NAME]).collect()
}
