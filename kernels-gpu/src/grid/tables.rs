//! Making the tables that the other kernels read: taps by phase, and their spectra.

use super::phases::divide;
use crate::block::fft::{Seat, Transform};
use crate::{Complex, Plain, Real, Span, Thread, View, unroll};

/// The threads in a block of [`arrange`].
pub const THREADS: u32 = 256;

/// The elements that each of them writes.
pub const EACH: usize = 4;

/// Rows of real or complex numbers, as reals.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Source<R> {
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
    pub source: Source<R>,
    /// For each row of the source, `phases` rows of `pitch` numbers of `parts` reals.
    pub table: Span<R>,
    /// Those three.
    pub shape: [u32; 3],
    /// Row `phase` holds every `up`-th tap from that one on, and then zeros.
    pub up: u32,
    /// Whether taps are counted from the last.
    pub reverses: bool,
}

/// Sorts taps by phase.
#[inline(always)]
pub fn arrange<M: Thread, R: Real>(thread: M, arguments: &ArrangeArguments<R>) {
    let &ArrangeArguments { source, table, shape: [phases, pitch, parts], up, reverses } =
        arguments;
    let first =
        u64::from(thread.block()) * u64::from(THREADS * EACH as u32) + u64::from(thread.index());
    let index = |k: usize| first + k as u64 * u64::from(THREADS);
    let (mut values, mut signs) = (const { [R::ZERO; EACH] }, const { [None; EACH] });
    unroll!(k in 0..EACH => {
        let real = index(k).min(table.len() - 1);
        let (row, term) = divide(real >> (parts - 1), pitch.into());
        let (filter, phase) = divide(row, phases.into());
        let (tap, part) = (phase + term * u64::from(up), real as u32 & (parts - 1));
        if tap < source.len.into() && part < source.parts {
            signs[k] = Some(if part == 0 { R::from_f64(1.0) } else { source.sign });
        }
        let tap = tap.min((source.len - 1).into()) as u32;
        let at = if reverses { source.len - 1 - tap } else { tap } * source.parts + part.min(source.parts - 1);
        values[k] = thread.global(source.span).offset(filter as i64 * source.pitch).load(at);
    });
    unroll!(k in 0..EACH => if index(k) < table.len() {
        thread.global(table).offset(index(k) as i64).store(0, signs[k].map_or(R::ZERO, |sign| sign * values[k]));
    });
}

/// The arguments of [`analyse`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AnalyseArguments<R> {
    /// A row for each block. It may be the memory of `spectra`.
    pub source: Source<R>,
    /// The conjugate of each row's transform, in the order of [`Radices::bin`](crate::block::fft::Radices::bin).
    pub spectra: Span<Complex<R>>,
    /// The table that [`Radices::twiddles`](crate::block::fft::Radices::twiddles) describes.
    pub twiddles: Span<Complex<R>>,
    /// The factor on each bin.
    pub scale: R,
    /// Whether the transform is right-angled. The source is then real, and up to twice as long.
    pub right_angled: bool,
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
    let &AnalyseArguments { source, spectra, twiddles, scale, right_angled } = arguments;
    let seat = Seat { points: thread.shared(0), index: thread.index() };
    let transform =
        Transform::<M, Complex<R>, A, B, C>::new(thread, [seat; 2], thread.global(twiddles));
    let row = thread.global(source.span).offset(i64::from(thread.block()) * source.pitch);
    let (points, end) = ((A * B * C) as u32, source.len * source.parts);
    let to_imaginary = if right_angled {
        points
    } else if source.parts == 2 {
        1
    } else {
        end
    };
    let at = |j: usize| (thread.index() + (j * B * C) as u32) * source.parts;

    // Clamped, since a test would make each load wait for those before it.
    let mut values = [Complex::ZERO; A];
    unroll!(j in 0..A => values[j] = Complex::new(row.load(at(j).min(end - 1)), row.load((at(j) + to_imaginary).min(end - 1))));
    unroll!(j in 0..A => {
        let Complex { re, im } = values[j];
        values[j] = Complex::new(
            if at(j) < end { re } else { R::ZERO },
            if at(j) + to_imaginary < end { im * source.sign } else { R::ZERO },
        );
    });
    if right_angled {
        transform.begin(values, true)
    } else {
        transform.begin(values, false)
    };
    thread.sync_block();
    transform.analyse::<P>(
        thread.global(spectra).offset(i64::from(thread.block()) * i64::from(points)),
        scale,
    );
}
