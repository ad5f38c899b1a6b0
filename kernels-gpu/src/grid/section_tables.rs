//! The tables of a cascade whose coefficients only the GPU has.

use crate::block::segment::Packed;
use crate::block::signal::for_strided;
use crate::grid::cascade::{LONGEST_REACH, thread_len};
use crate::thread::index::unravel;
use crate::thread::section::{LARGEST_DECAYING_RADIUS, fill_table, layout, product};
use crate::thread::wide::Wide;
use crate::{Complex, Span, Thread, View, math, unroll_array};

/// The threads in a block. Each takes a section.
pub const THREADS: u32 = 32;

/// The share of the slowest pole's decay that the bound on a response gives up.
const SHARE: f64 = 0.8;

/// The arguments of [`section_tables`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SectionTablesArguments<T> {
    /// For each section its numerator and its denominator.
    pub coefficients: Span<f64>,
    /// The reals in a coefficient.
    pub parts: u32,
    /// The coefficients in a numerator and in a denominator: 1 to 3.
    pub lengths: [u32; 2],
    /// The sections of all filters.
    pub sections: u32,
    /// Those of one.
    pub each: u32,
    /// The share of a response that may lie past its reach.
    pub tolerance: f64,
    /// For each section. They get no steady state.
    pub tables: Span<T>,
}

/// `[b0, b1, b2]` and `[a1, a2]` of a section, divided by `a0`.
#[inline(always)]
fn coefficients<T: Packed<Real = f64>>(
    thread: impl Thread,
    arguments: &SectionTablesArguments<T>,
    section: u32,
) -> ([T; 3], [T; 2]) {
    let &SectionTablesArguments { parts, lengths: [forward, feedback], .. } = arguments;
    let reals = thread
        .global(arguments.coefficients)
        .offset(i64::from(section) * i64::from((forward + feedback) * parts));
    let part = |index: u32, part: u32, is_given: bool| {
        if is_given && part < parts { reals.load(index * parts + part) } else { 0.0 }
    };
    let leading = Complex::new(part(forward, 0, true), part(forward, 1, true));
    let divided = |index: u32, is_given: bool| {
        let mut value = Complex::new(part(index, 0, is_given), part(index, 1, is_given));
        let mut divisor = leading.re;
        if const { T::PER_POINT == 1 } && leading.im != 0.0 {
            (value, divisor) = (product(value, leading.conj()), norm_squared(leading));
        }
        T::unpack(0, Complex::new(value.re / divisor, value.im / divisor))
    };
    (
        unroll_array!(k in 0..3 => divided(k as u32, (k as u32) < forward)),
        unroll_array!(k in 0..2 => divided(forward + 1 + k as u32, 1 + (k as u32) < feedback)),
    )
}

#[inline(always)]
fn norm_squared(z: Complex<f64>) -> f64 {
    z.re * z.re + z.im * z.im
}

/// The magnitudes of a section's poles, the larger first. They are not numbers if a coefficient is none.
#[inline(always)]
fn radii<T: Packed<Real = f64>>([a1, a2]: [T; 2]) -> [f64; 2] {
    let centre = a1.scale_add(-0.5, T::ZERO);
    let spread = (Wide::from(centre) * centre.into() - a2.into()).rounded().point();
    let (centre, size) = (centre.point(), math::sqrt(norm_squared(spread)));
    // The square of `centre +- sqrt(spread)`, with no complex root.
    let (square, turned) = (norm_squared(centre), product(centre, centre));
    let across = square * size + (turned.re * spread.re + turned.im * spread.im);
    let across = math::sqrt(2.0 * math::max(across, 0.0));
    [math::sqrt(square + size + across), math::sqrt(math::max(square + size - across, 0.0))]
}

/// Chernoff's bound on the length of the response of the filter that starts at `first`, or 0 if it does not decay.
#[inline(always)]
fn reach<T: Packed<Real = f64>>(
    thread: impl Thread,
    arguments: &SectionTablesArguments<T>,
    first: u32,
) -> f64 {
    let (each, mut largest, mut decays) = (arguments.each, f64::EPSILON, true);
    for_strided(
        first,
        first + each,
        1,
        #[inline(always)]
        |section| {
            let [radius, _] = radii(coefficients(thread, arguments, section).1);
            (largest, decays) =
                (math::max(largest, radius), decays & (radius <= LARGEST_DECAYING_RADIUS));
        },
    );
    let (growth, mut gain) = (1.0 + SHARE * (1.0 / largest - 1.0), 0.0);
    for_strided(
        first,
        first + each,
        1,
        #[inline(always)]
        |section| {
            let [r, s] = radii(coefficients(thread, arguments, section).1);
            gain += math::ln((1.0 - r) * (1.0 - s) / ((1.0 - r * growth) * (1.0 - s * growth)));
        },
    );
    let steps =
        (2.0 * gain - math::ln(arguments.tolerance)) / math::ln(growth) + f64::from(2 * each + 2);
    if decays { math::min(steps, LONGEST_REACH.into()) } else { 0.0 }
}

/// Even blocks make the tables, and odd ones find the filters' reaches meanwhile.
#[inline(always)]
pub fn section_tables<M: Thread, T: Packed<Real = f64>>(
    thread: M,
    arguments: &SectionTablesArguments<T>,
) {
    let section = thread.block() / 2 * THREADS + thread.index();
    if section >= arguments.sections {
        return;
    }
    let table =
        thread.global(arguments.tables).offset(i64::from(section) * i64::from(2 * layout::PAIRS));
    if thread.block().is_multiple_of(2) {
        let (b, a) = coefficients(thread, arguments, section);
        fill_table(
            b,
            a,
            thread_len::<T>(),
            #[inline(always)]
            |index, [first, second]| {
                table.store(2 * index, first);
                table.store(2 * index + 1, second);
            },
        );
    } else if unravel(section, arguments.each).1 == 0 {
        table.store(
            2 * layout::REACH,
            T::unpack(0, Complex::new(reach(thread, arguments, section), 0.0)),
        );
        table.store(2 * layout::REACH + 1, T::ZERO);
    }
}
