//! A file for each family of kernels: its name, when it applies, its cost, its arguments and its launch.

mod banded;
mod bank;
mod batched_fft;
mod box_mean;
mod column;
mod converted;
mod decimate;
mod direct;
mod family;
mod flattened;
mod image_fft;
mod list;
mod multipass;
mod overlap_save;
mod planes;
mod polyphase;
mod repair;
mod repeats;
mod segments;
mod separable;
mod separable_planes;
mod simple;
mod split_sum;
mod stencil;
mod strategy;
mod strided;
mod transposed;

pub(super) use family::{Family, Kernels, cheapest};
pub(super) use flattened::Flattened;
pub(super) use image_fft::ImageFft;
pub(super) use separable::FusedPasses;
pub(super) use stencil::Stencil;
pub(super) use strategy::Strategy;

/// The names that [`Tuning::kernel`](crate::exec::Tuning::kernel) takes.
#[cfg(feature = "unstable")]
pub(crate) fn names() -> Vec<&'static str> {
    let families: [&[&str]; _] = [
        &simple::NAMES,
        &direct::NAMES,
        &box_mean::NAMES,
        &strided::NAMES,
        &decimate::NAMES,
        &polyphase::NAMES,
        &banded::NAMES,
        &split_sum::NAMES,
        &column::NAMES,
        &overlap_save::NAMES,
        &batched_fft::NAMES,
        &bank::NAMES,
        &multipass::NAMES,
        &[separable::NAME, separable_planes::NAME, stencil::NAME, image_fft::NAME],
    ];
    families.concat()
}
