//! Overlap-save with several transforms to a block, for lines that are interleaved or short.
//!
//! A *team* of threads does each transform. For the first and last pass, which touch device memory,
//! neighbouring threads belong to the teams of neighbouring lines, so a warp reads whole sectors.
//! For the passes between, they belong to one team. Barriers lie between those passes anyway.
//!
//! Up-sampling is a bank of `up` phases, whose outputs interleave like channels.

use core::convert::identity;
use core::hint::cold_path;
use core::marker::PhantomData;

use super::formats::{Converting, Formats, Unconverted};
use super::lines::unravel;
use super::overlap_save::{Cut, begin_segment, spare};
use super::phases::{Phases, divide};
use crate::block::fft::{Radices, Seat, Transform};
use crate::block::segment::{Packed, Segment};
use crate::block::signal::Source;
use crate::machine::{opaque, unknown_zero};
use crate::{Complex, Number, Span, Thread, View};

/// The largest block.
pub const THREADS: u32 = 512;

/// The arguments of [`teams`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TeamsArguments<T: Number> {
    /// The lines, and the transforms of each phase of each.
    pub cut: Cut<T>,
    /// The spectra. Every phase has a tap.
    pub spectra: Phases<Complex<T::Real>>,
    /// The table that [`Radices::twiddles`] describes.
    pub twiddles: Span<Complex<T::Real>>,
    /// The number of columns.
    pub inner: u32,
    /// The transforms in all. They go across the columns, over the phases, then along the lines.
    pub transforms: u32,
    /// The teams whose threads alternate. It divides the teams in a block.
    pub width: u32,
    /// For [`Lines::sweep`](super::lines::Lines::sweep).
    pub share: u32,
}

/// The shared memory of a team's points, padded so that alternating teams meet different banks.
const fn team_bytes<T: Packed>(radices: Radices, width: u32) -> u32 {
    let point = size_of::<Complex<T::Real>>() as u32;
    radices.shared_bytes(point) + (128 / width).next_multiple_of(16) % 128
}

/// The shared memory of a block: the points, then a word for each thread and half of its segment.
pub const fn shared_bytes<T: Packed>(radices: Radices, width: u32, teams: u32) -> u32 {
    teams * (team_bytes::<T>(radices, width) + radices.threads() * T::PER_POINT * 4)
}

/// Filters lines by transforms of `A * B * C` points, `P` of which fill 16 bytes.
#[inline(always)]
pub fn teams<
    M: Thread,
    T: Packed,
    const A: usize,
    const B: usize,
    const C: usize,
    const P: usize,
>(
    thread: M,
    arguments: &TeamsArguments<T>,
) {
    teams_in::<M, T, A, B, C, P>(thread, arguments, Unconverted);
}

/// The same between arrays of any format.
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
    both: &Converting<TeamsArguments<T>, T::Real>,
) {
    teams_in::<M, T, A, B, C, P>(thread, &both.arguments, &both.conversion);
}

#[inline(always)]
fn teams_in<
    M: Thread,
    T: Packed,
    const A: usize,
    const B: usize,
    const C: usize,
    const P: usize,
>(
    thread: M,
    arguments: &TeamsArguments<T>,
    formats: impl Formats<M, T>,
) {
    let &TeamsArguments { ref cut, ref spectra, twiddles, inner, transforms, width, share } =
        arguments;
    let (radices, lines) = (Transform::<M, T, A, B, C>::RADICES, &cut.lines);
    let (size, bytes) = (radices.threads(), team_bytes::<T>(radices, width.max(1)));
    let teams = thread.block_size() / size;
    let outer_role = |index: u32| {
        let (rest, across) = unravel(index, width);
        (rest / size * width + across, rest % size)
    };
    let roles_of = |index: u32| [outer_role(index), (index / size, index % size)];
    let seat = |(team, index)| Seat { points: thread.shared(team * bytes), index };
    let transform_for = |roles: [(u32, u32); 2]| {
        let seats = [seat(roles[0]), seat(roles[1])];
        Transform::<M, T, A, B, C>::new(thread, seats, thread.global(twiddles))
    };
    let roles = roles_of(thread.index());

    // A team past the last does the last transform again, and stores nothing.
    let number = |team: u32| thread.block() * teams + team;
    let locate = |team: u32| {
        let (rest, column) = unravel(number(team).min(transforms - 1), inner);
        let (rest, phase) = divide(rest.into(), spectra.up.into());
        (unravel(rest as u32, cut.transforms), phase as i64, i64::from(column))
    };
    let segment_of = identity(
        #[inline(always)]
        |(team, position): (u32, u32)| {
            let ((outer, index), phase, column) = locate(team);
            let (outer, up) = (i64::from(outer), i64::from(spectra.up));
            let (window, first) =
                (spectra.window(lines.origin + phase), i64::from(index) * i64::from(cut.step));
            let length = divide((lines.length + up - 1 - phase) as u64, up as u64).0 as i64;
            let output =
                outer * lines.output.outer + (first * up + phase) * lines.output.along + column;
            // Worked out now, or its terms would all be kept through the transform.
            let output =
                i64::from(opaque((output >> 32) as u32)) << 32 | i64::from(opaque(output as u32));
            let outputs = (length - first).max(0).min(cut.step.into()) as u32;
            let segment = Segment::<_, _, T, A> {
                signal: formats.signal(
                    thread,
                    lines,
                    outer * lines.input.outer + column,
                    lines.input.along,
                ),
                first_sample: window.first + first,
                output: formats.output(thread, lines, output),
                along: up * lines.output.along,
                outputs: opaque(if number(team) < transforms { outputs } else { 0 }),
                taps: window.count,
                position,
                stride: size,
                sample: PhantomData,
            };
            (segment, [outer, column, window.phase.into()])
        },
    );
    let segment = segment_of(roles[0]).0;
    let masks =
        |index: u32| thread.shared::<u32>(teams * bytes).offset((index * T::PER_POINT).into());
    let first = i64::from(thread.block()) * i64::from(share);
    let screened = begin_segment(
        thread,
        &transform_for(roles),
        &segment,
        roles[0].0 * bytes,
        masks(thread.index()),
        || formats.look_ahead(thread, lines, 0, first, share),
    );

    // Converting leaves no register to keep these in.
    let is_converted = segment.signal.plain().is_none();
    let roles = if is_converted { roles_of(thread.index() + unknown_zero()) } else { roles };
    let transform = transform_for(roles);
    let ((outer, _), phase, column) = locate(roles[1].0);
    let row = spectra.row(spectra.window(lines.origin + phase));
    let points =
        transform.convolve::<P>(spectra.of(thread, outer.into(), column).offset(row.into()));
    // Worked out again, since the transform leaves no register to keep them in.
    let zero = unknown_zero();
    let index = thread.index() + zero;
    let (role, spoiled) =
        (outer_role(index), |half| if screened.any { masks(index).load(half) } else { 0 });
    let along = i64::from(spectra.up + zero) * lines.output.along;
    let segment = Segment { position: role.1, along, ..segment };
    segment.store(&points, || spare(thread, &transform, role.0 * bytes), spoiled);
    if screened.any {
        cold_path();
        let index = thread.index() + unknown_zero();
        let (segment, filter) = segment_of(outer_role(index));
        screened.mend(thread, &segment, (&cut.taps, filter), |half| masks(index).load(half));
    }
}
