//! Making the tables that the other kernels read: taps by phase, their summaries, and their spectra.

use super::lines::unravel;
use super::phases::divide;
use crate::block::fft::{ThreadPosition, Transform};
use crate::block::signal::for_strided;
use crate::block::tap_box::{RunStarts, SHARED_BOX_BYTES, TapBox, TapSummary};
use crate::{Complex, Plain, Real, Span, Thread, View, Warp, unroll};

/// The threads in a block of [`arrange`].
pub const THREADS: u32 = 256;

/// The elements that each of them writes.
pub const EACH: usize = 8;

/// Rows of real or complex numbers, as reals.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SourceRows<R> {
    /// From the first row on.
    pub span: Span<R>,
    /// The distance between rows.
    pub pitch: i64,
    /// The numbers in a row.
    pub len: u32,
    /// The reals in a number: 1 or 2.
    pub parts: u32,
    /// The factor on imaginary parts: 1, or -1 to conjugate.
    pub sign: R,
}

/// The arguments of [`arrange`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ArrangeArguments<R> {
    /// The taps.
    pub source: SourceRows<R>,
    /// For each row of the source, `phases` rows of `len` numbers of `parts` reals.
    pub table: Span<R>,
    /// `[phases, len, parts]`.
    pub shape: [u32; 3],
    /// The distance between its rows.
    pub pitch: i64,
    /// The reals in all of them.
    pub reals: u64,
    /// Row `phase` holds every `up`-th tap from that one on, and then zeros.
    pub up: u32,
    /// Whether taps are counted from the last.
    pub reverses: bool,
}

/// Sorts taps by phase.
#[inline(always)]
pub fn arrange<M: Thread, R: Real>(thread: M, arguments: &ArrangeArguments<R>) {
    let &ArrangeArguments {
        source,
        table,
        shape: [phases, len, parts],
        pitch,
        reals,
        up,
        reverses,
    } = arguments;
    let first =
        u64::from(thread.block()) * u64::from(THREADS * EACH as u32) + u64::from(thread.index());
    if first >= reals {
        return;
    }
    let (width, count) =
        (len * parts, (reals - first).div_ceil(THREADS.into()).min(EACH as u64) as usize);
    let (mut row, real) = divide(first, width.into());
    let (mut real, part) = (real as u32, real as u32 & (parts - 1));
    let sign = if part == 0 { R::from_f64(1.0) } else { source.sign };
    let locate = |row: u64| {
        let (filter, phase) = divide(row, phases.into());
        (thread.global(source.span).offset(filter as i64 * source.pitch), phase as u32)
    };
    let (mut taps, mut phase) = locate(row);

    let (mut values, mut places, mut is_tap) =
        (const { [R::ZERO; EACH] }, [0; EACH], [false; EACH]);
    unroll!(k in 0..EACH => {
        // Past its last element a thread reads that again, since a test would make each load wait.
        real += if k > 0 && k < count { THREADS } else { 0 };
        if real >= width {
            let (rows, rest) = unravel(real, width);
            (row, real) = (row + u64::from(rows), rest);
            (taps, phase) = locate(row);
        }
        let tap = phase + (real >> (parts - 1)) * up;
        (places[k], is_tap[k]) = (row as i64 * pitch + i64::from(real), tap < source.len && part < source.parts);
        let tap = tap.min(source.len - 1);
        values[k] = taps.load(if reverses { source.len - 1 - tap } else { tap } * source.parts + part.min(source.parts - 1));
    });
    unroll!(k in 0..EACH => if k < count {
        thread.global(table).offset(places[k]).store(0, if is_tap[k] { sign * values[k] } else { R::ZERO });
    });
}

/// The arguments of [`summarise`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SummariseArguments<R> {
    /// The rows of taps.
    pub source: SourceRows<R>,
    /// For each row, a summary of each of its `pieces`.
    pub summaries: Span<f64>,
    /// The blocks that share a row.
    pub pieces: u32,
    /// Where the taps of a row lie.
    pub shape: TapBox,
    /// Its [core](TapBox::core), or no rows if zeros there do not matter.
    pub core: TapBox,
}

/// The shared memory of a block of [`summarise`]: the two boxes, then a summary for each warp.
pub const SUMMARISE_BYTES: u32 = 2 * SHARED_BOX_BYTES + THREADS / 32 * 8 * TapSummary::DOUBLES;

/// Summarises rows of taps. A block has whole warps.
#[inline(always)]
pub fn summarise<M: Thread, R: Real>(thread: M, arguments: &SummariseArguments<R>) {
    let &SummariseArguments { source, summaries, pieces, ref shape, ref core } = arguments;
    let (row, piece) = unravel(thread.block(), pieces);
    let row = thread.global(source.span).offset(i64::from(row) * source.pitch);
    let (own, apart) = (piece * thread.block_size() + thread.index(), pieces * thread.block_size());
    let (starts, core_starts) = (
        shape.share(thread, thread.shared(0)),
        core.share(thread, thread.shared(SHARED_BOX_BYTES)),
    );
    thread.sync_block();
    let place = |taps: &TapBox, starts: RunStarts<_>, index: u32| {
        let (run, along) = if taps.rank == 0 { (0, index) } else { unravel(index, taps.run) };
        (starts.of(run) + along) * source.parts
    };
    let load = |at: u32| Complex::new(row.load(at), row.load(at + source.parts - 1));
    let of = |Complex { re, im }: Complex<R>| {
        TapSummary::of(Complex::new(re.to_f64(), if source.parts == 2 { im.to_f64() } else { 0.0 }))
    };

    let mut summary = TapSummary::NONE;
    for_strided(own, shape.taps(), EACH as u32 * apart, |first| {
        let (index, mut taps) = (|k: usize| first + k as u32 * apart, [Complex::ZERO; EACH]);
        // Past the last tap a thread reads that again, since a test would make each load wait.
        unroll!(k in 0..EACH => taps[k] = load(place(shape, starts, index(k).min(shape.taps() - 1))));
        unroll!(k in 0..EACH => if index(k) < shape.taps() {
            summary = summary.join(of(taps[k]));
        });
    });
    for_strided(own, core.taps(), apart, |index| {
        let is_zero = of(load(place(core, core_starts, index))).has(TapSummary::ZERO);
        summary.kinds |= u32::from(is_zero) * TapSummary::ZERO_IN_CORE;
    });

    let (warp, of_warps) = (Warp::of(thread), thread.shared::<f64>(2 * SHARED_BOX_BYTES));
    unroll!(step in 0..5 => {
        let (sum, norm) = (warp.shuffle_xor(summary.sum, 1 << step), warp.shuffle_xor(summary.norm, 1 << step));
        summary = summary.join(TapSummary { sum, norm, kinds: warp.shuffle_xor(summary.kinds, 1 << step) });
    });
    let of_warp = |number: u32| of_warps.offset((number * TapSummary::DOUBLES).into());
    if warp.lane() == 0 {
        summary.store(of_warp(thread.index() / 32));
    }
    thread.sync_block();
    if thread.index() == 0 {
        for_strided(1, thread.block_size() / 32, 1, |number| {
            summary = summary.join(TapSummary::load(of_warp(number)))
        });
        summary.store(
            thread
                .global(summaries)
                .offset(i64::from(thread.block()) * i64::from(TapSummary::DOUBLES)),
        );
    }
}

/// The arguments of [`analyse`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AnalyseArguments<R> {
    /// A row for each block. It may be the memory of `spectra`.
    pub source: SourceRows<R>,
    /// The conjugate of each row's transform, in the order of [`Radices::bin`](crate::block::fft::Radices::bin).
    pub spectra: Span<Complex<R>>,
    /// The table that [`Radices::twiddles`](crate::block::fft::Radices::twiddles) describes.
    pub twiddles: Span<Complex<R>>,
    /// The factor on each bin.
    pub scale: R,
    /// Whether the transform is right-angled. The source is then real, and up to twice as long.
    pub right_angled: bool,
    /// Whether a real source is read from the end of each row.
    pub reverses: bool,
    /// Nothing, or where the rows of a real source go as they are read. That saves [`arrange`].
    pub table: Span<R>,
    /// The distance between its rows.
    pub table_pitch: i64,
}

/// The forward half of a block's transform, by itself. `P` points fill 16 bytes.
#[inline(always)]
pub fn analyse<
    M: Thread,
    R: Real,
    const A: usize,
    const B: usize,
    const C: usize,
    const P: usize,
>(
    thread: M,
    arguments: &AnalyseArguments<R>,
) {
    let &AnalyseArguments {
        source,
        spectra,
        twiddles,
        scale,
        right_angled,
        reverses,
        table,
        table_pitch,
    } = arguments;
    // The last rows come first: the cache then holds those that the next launch starts with.
    let block = i64::from(thread.blocks() - 1 - thread.block());
    let position = ThreadPosition { points: thread.shared(0), index: thread.index() };
    let transform =
        Transform::<M, Complex<R>, A, B, C>::new(thread, [position; 2], thread.global(twiddles));
    let row = thread.global(source.span).offset(block * source.pitch);
    let (points, end) = ((A * B * C) as u32, source.len * source.parts);
    let to_imaginary = if right_angled {
        points
    } else if source.parts == 2 {
        1
    } else {
        end
    };
    let at = |j: usize| (thread.index() + (j * B * C) as u32) * source.parts;
    let (first, step) = if reverses { (end - 1, u32::MAX) } else { (0, 1) };
    let load = |index: u32| row.load(index.wrapping_mul(step).wrapping_add(first));

    let mut values = [Complex::ZERO; A];
    unroll!(j in 0..A => {
        if at(j) < end {
            values[j].re = load(at(j));
        }
        if at(j) + to_imaginary < end {
            values[j].im = load(at(j) + to_imaginary);
        }
    });
    if !table.is_empty() {
        let own = thread.global(table).offset(block * table_pitch + i64::from(thread.index()));
        let left = end.saturating_sub(thread.index());
        unroll!(half in 0..2 => unroll!(j in 0..A => if ((half * A + j) * B * C) < left as usize {
            own.store(((half * A + j) * B * C) as u32, [values[j].re, values[j].im][half]);
        }));
    }
    unroll!(j in 0..A => values[j].im = values[j].im * source.sign);
    if right_angled {
        transform.begin(values, true)
    } else {
        transform.begin(values, false)
    };
    thread.sync_block();
    transform.analyse::<P>(thread.global(spectra).offset(block * i64::from(points)), scale);
}
