//! Overlap-save with several transforms to a block, for lines that are interleaved or short.
//!
//! A *group* of threads does each transform. For the first and last pass, which touch device memory,
//! neighbouring threads belong to the groups of neighbouring lines, so a warp reads whole sectors.
//! For the passes between, they belong to one group. Barriers lie between those passes anyway.
//!
//! Up-sampling is a bank of `up` phases, whose outputs interleave like channels.

use core::convert::identity;
use core::marker::PhantomData;

use super::formats::{Converting, Formats, Unconverted};
use super::lines::unravel;
use super::overlap_save::{Segmentation, begin_segment, staging};
use super::phases::{Phases, divide};
use crate::block::fft::{Radices, ThreadPosition, Transform};
use crate::block::levels::Samples;
use crate::block::screen::{self, Group, Screen};
use crate::block::segment::{Packed, Segment};
use crate::block::signal::Source;
use crate::machine::{opaque, unknown_zero};
use crate::{Complex, Number, Span, Thread, View};

/// The largest block, which takes all of a multiprocessor's registers. The widest samples need more each.
pub const fn most_threads<T>() -> u32 {
    if size_of::<T>() == 16 { 384 } else { 512 }
}

/// The arguments of [`batched_fft`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct BatchedFftArguments<T: Number> {
    /// The lines, and the transforms of each phase of each.
    pub segmentation: Segmentation<T>,
    /// The spectra. Every phase has a tap.
    pub spectra: Phases<Complex<T::Real>>,
    /// The table that [`Radices::twiddles`] describes.
    pub twiddles: Span<Complex<T::Real>>,
    /// The number of columns.
    pub inner: u32,
    /// The transforms in all. They go across the columns, over the phases, then along the lines.
    pub transforms: u32,
    /// The groups whose threads alternate. It divides the groups in a block.
    pub width: u32,
    /// The elements that a block [prefetches](super::lines::Lines::prefetch_in_order).
    pub share: u32,
}

/// The shared memory of a group's points, padded so that alternating groups meet different banks.
const fn group_bytes<T: Packed>(radices: Radices, width: u32) -> u32 {
    let point = size_of::<Complex<T::Real>>() as u32;
    radices.shared_bytes(point) + (128 / width).next_multiple_of(16) % 128
}

/// The shared memory of a block: the points, then the levels of its threads.
pub const fn shared_bytes<T: Packed>(radices: Radices, width: u32, groups: u32) -> u32 {
    groups * (group_bytes::<T>(radices, width) + screen::group_bytes(radices.threads()))
}

/// Filters lines by transforms of `A * B * C` points, `P` of which fill 16 bytes.
#[inline(always)]
pub fn batched_fft<
    M: Thread,
    T: Packed,
    const A: usize,
    const B: usize,
    const C: usize,
    const P: usize,
>(
    thread: M,
    arguments: &BatchedFftArguments<T>,
) {
    batched_fft_in::<M, T, A, B, C, P>(thread, arguments, Unconverted);
}

/// [`batched_fft`] between arrays of any format.
#[inline(always)]
pub fn converting<
    M: Thread,
    T: Packed,
    const A: usize,
    const B: usize,
    const C: usize,
    const P: usize,
>(
    thread: M,
    both: &Converting<BatchedFftArguments<T>, T::Real>,
) {
    batched_fft_in::<M, T, A, B, C, P>(thread, &both.arguments, &both.conversion);
}

#[inline(always)]
fn batched_fft_in<
    M: Thread,
    T: Packed,
    const A: usize,
    const B: usize,
    const C: usize,
    const P: usize,
>(
    thread: M,
    arguments: &BatchedFftArguments<T>,
    formats: impl Formats<M, T>,
) {
    let &BatchedFftArguments {
        ref segmentation,
        ref spectra,
        twiddles,
        inner,
        transforms,
        width,
        share,
    } = arguments;
    let (radices, lines) = (Transform::<M, T, A, B, C>::RADICES, &segmentation.lines);
    let (size, bytes) = (radices.threads(), group_bytes::<T>(radices, width.max(1)));
    let groups = thread.block_size() / size;
    let outer_role = |index: u32| {
        let (rest, across) = unravel(index, width);
        (rest / size * width + across, rest % size)
    };
    let roles_of = |index: u32| [outer_role(index), (index / size, index % size)];
    let position_of =
        |(group, index)| ThreadPosition { points: thread.shared(group * bytes), index };
    let transform_for = |roles: [(u32, u32); 2]| {
        let positions = [position_of(roles[0]), position_of(roles[1])];
        Transform::<M, T, A, B, C>::new(thread, positions, thread.global(twiddles))
    };
    let roles = roles_of(thread.index());

    // A group past the last does the last transform again, and stores nothing.
    let number = |group: u32| thread.block() * groups + group;
    let locate = |group: u32| {
        let (rest, column) = unravel(number(group).min(transforms - 1), inner);
        let (rest, phase) = divide(rest.into(), spectra.up.into());
        (unravel(rest as u32, segmentation.transforms), phase as i64, i64::from(column))
    };
    let segment_of = identity(
        #[inline(always)]
        |(group, position): (u32, u32)| {
            let ((outer, index), phase, column) = locate(group);
            let (outer, up) = (i64::from(outer), i64::from(spectra.up));
            let (window, first) = (
                spectra.window(lines.origin + phase),
                i64::from(index) * i64::from(segmentation.step),
            );
            let length = divide((lines.length + up - 1 - phase) as u64, up as u64).0 as i64;
            let output =
                outer * lines.output.outer + (first * up + phase) * lines.output.along + column;
            // The offset is worked out now, or its terms would all be kept through the transform.
            let output =
                i64::from(opaque((output >> 32) as u32)) << 32 | i64::from(opaque(output as u32));
            let outputs = (length - first).max(0).min(segmentation.step.into()) as u32;
            Segment::<_, _, T, A> {
                signal: formats.signal(
                    thread,
                    lines,
                    outer * lines.input.outer + column,
                    lines.input.along,
                ),
                first_sample: window.first + first,
                output: formats.output(thread, lines, output),
                along: up * lines.output.along,
                outputs: opaque(if number(group) < transforms { outputs } else { 0 }),
                taps: window.count,
                position,
                stride: size,
                sample: PhantomData,
            }
        },
    );
    let (screen, segment) = (&segmentation.screen, segment_of(roles[0]));
    let group_of = |(group, index): (u32, u32)| {
        let slots = thread.shared(groups * bytes + group * screen::group_bytes(size));
        Group { thread, slots, size, index }
    };
    let record_of =
        |group: u32| (number(group) < transforms).then(|| screen.record(thread, 0, number(group)));
    if let Some(record) = record_of(roles[1].0) {
        screen.open(group_of(roles[1]), record);
    }
    begin_segment(
        (screen, &lines.extent, group_of(roles[0])),
        (&transform_for(roles), roles[0].0 * bytes),
        &segment,
    );
    formats.look_ahead(thread, lines, 0, i64::from(thread.block()) * i64::from(share), share);
    thread.sync_block();
    // The points are in shared memory now, and behind the stores this would wait for them.
    let role = roles_of(thread.index() + unknown_zero())[1];
    if screen.concludes(role.1) {
        screen.conclude(
            group_of(role),
            (
                #[inline(always)]
                || segment_of(role),
                &lines.extent,
            ),
            record_of(role.0),
        );
    }

    // Converting leaves no register to keep the roles in.
    let is_converted = segment.signal.plain().is_none();
    let roles = if is_converted { roles_of(thread.index() + unknown_zero()) } else { roles };
    let transform = transform_for(roles);
    let ((outer, _), phase, column) = locate(roles[1].0);
    let row = spectra.row(spectra.window(lines.origin + phase));
    let points =
        transform.convolve::<P>(spectra.of(thread, outer.into(), column).offset(row.into()));
    // The role is worked out again, since the transform leaves no register to keep it in.
    let zero = unknown_zero();
    let role = outer_role(thread.index() + zero);
    let along = i64::from(spectra.up + zero) * lines.output.along;
    // Converted doubles leave none for the rest of the segment either.
    let is_crowded = is_converted && const { size_of::<T::Real>() == 8 };
    let segment = if is_crowded { segment_of(role) } else { segment };
    let segment = Segment { position: role.1, along, ..segment };
    if let (true, Some(record)) = (screen.has_ranges::<T>(), record_of(role.0)) {
        Screen::raise_own_outputs(record, Samples::<T, A>(&points).range(segment.output_masks()));
    }
    segment.store(&points, || staging(thread, &transform, role.0 * bytes));
}
