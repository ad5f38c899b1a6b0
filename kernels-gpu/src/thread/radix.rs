//! Discrete Fourier transforms of 2 to 32 points, in registers.
//!
//! Those of a power of two are radix-2 decimation in time, so that every twiddle factor sits on a butterfly's input and
//! folds into its FMAs: `a + w * b` takes four, and `a - w * b` is `2 * a` minus that, two more.
//! The factors between the passes of a larger transform fold in the same way; see [`twisted`].

use core::f64::consts::FRAC_1_SQRT_2;

use crate::{Complex, Number, Plain, Real, unroll};

/// `cos(2 pi k / 128)`.
const COSINES: [f64; 33] = [
    1.0,
    0.998_795_456_205_172_4,
    0.995_184_726_672_196_9,
    0.989_176_509_964_781,
    0.980_785_280_403_230_4,
    0.970_031_253_194_544,
    0.956_940_335_732_208_8,
    0.941_544_065_183_020_8,
    0.923_879_532_511_286_7,
    0.903_989_293_123_443_3,
    0.881_921_264_348_355,
    0.857_728_610_000_272_1,
    0.831_469_612_302_545_2,
    0.803_207_531_480_644_9,
    0.773_010_453_362_737,
    0.740_951_125_354_959_1,
    FRAC_1_SQRT_2,
    0.671_558_954_847_018_4,
    0.634_393_284_163_645_5,
    0.595_699_304_492_433_4,
    0.555_570_233_019_602_2,
    0.514_102_744_193_221_8,
    0.471_396_736_825_997_64,
    0.427_555_093_430_282_1,
    0.382_683_432_365_089_8,
    0.336_889_853_392_220_05,
    0.290_284_677_254_462_4,
    0.242_980_179_903_263_9,
    0.195_090_322_016_128_28,
    0.146_730_474_455_361_75,
    0.098_017_140_329_560_6,
    0.049_067_674_327_418_015,
    0.0,
];

/// `exp(-2 pi i k / points)`, for `k` within a quarter turn.
#[inline(always)]
fn root<R: Real>(k: usize, points: usize) -> Complex<R> {
    let k = k * (128 / points);
    Complex::new(R::from_f64(COSINES[k]), R::from_f64(-COSINES[32 - k]))
}

/// A factor on the second of two transforms that are merged.
#[derive(Clone, Copy)]
enum Twist<R> {
    None,
    /// The one that puts every bin a quarter of a bin lower.
    RightAngle,
    By(Complex<R>),
}

#[inline(always)]
fn butterfly<R: Real>(a: Complex<R>, b: Complex<R>, twiddle: Complex<R>) -> [Complex<R>; 2] {
    let sum = b.fma(twiddle, a);
    [sum, a.scale_add(R::from_f64(2.0), -sum)]
}

/// Merges transforms of `M` points in pairs. Bin `k` of transform `r` lies at `r + k * N / M`.
#[inline(always)]
fn merge<R: Real, const N: usize, const M: usize, const INVERSE: bool>(
    values: [Complex<R>; N],
    twist: Twist<R>,
) -> [Complex<R>; N] {
    let quarter = M.div_ceil(2);
    let mut twiddles = [None; M];
    unroll!(k in 0..M => if k < quarter {
        let twiddle = match twist {
            Twist::None if k == 0 => None,
            Twist::None => Some(root(k, 2 * M)),
            Twist::RightAngle if k == 0 => Some(root(1, 8 * M).conj()),
            Twist::RightAngle => Some(root(4 * k - 1, 8 * M)),
            Twist::By(twist) if k == 0 => Some(twist),
            Twist::By(twist) => Some(twist * root(k, 2 * M)),
        };
        twiddles[k] = twiddle.map(|w| if INVERSE { w.conj() } else { w });
    });

    let pairs = N / (2 * M);
    let mut merged = [Complex::ZERO; N];
    unroll!(index in 0..N => if index < N / 2 {
        let (k, pair) = (index / pairs, index % pairs);
        let (a, b) = (values[pair + 2 * pairs * k], values[pair + pairs + 2 * pairs * k]);
        // A quarter turn costs nothing, so the second half of the twiddles repeats the first.
        let b = match (k < quarter, INVERSE) {
            (true, _) => b,
            (false, false) => Complex::new(b.im, -b.re),
            (false, true) => Complex::new(-b.im, b.re),
        };
        [merged[index], merged[index + N / 2]] = match twiddles[k % quarter] {
            Some(twiddle) => butterfly(a, b, twiddle),
            None => [a + b, a - b],
        };
    });
    merged
}

/// The transforms of two points, with `weights(k)` as the factors on values `k` and `k + N / 2`.
#[inline(always)]
fn weighted_pairs<R: Real, const N: usize>(
    mut values: [Complex<R>; N],
    weights: impl Fn(u32) -> [Complex<R>; 2],
) -> [Complex<R>; N] {
    unroll!(k in 0..N => if k < N / 2 {
        let [low, high] = weights(k as u32);
        [values[k], values[k + N / 2]] = butterfly(values[k] * low, values[k + N / 2], high);
    });
    values
}

/// Merges transforms of two points up to one of `N`. `twist(e)` stands for `w^(2^e)`.
#[inline(always)]
fn finish<R: Real, const N: usize, const INVERSE: bool>(
    mut values: [Complex<R>; N],
    twist: impl Fn(u32) -> Twist<R>,
) -> [Complex<R>; N] {
    const { assert!(N <= 32) };
    macro_rules! merges {
        ($($points:literal)*) => {$(
            if const { $points < N } {
                values = merge::<R, N, $points, INVERSE>(values, twist((N / $points).ilog2() - 1));
            }
        )*};
    }
    merges!(2 4 8 16);
    values
}

/// The first pass of a forward transform.
///
/// A `right_angled` transform of `L` points has its bins a quarter of a bin lower, at the roots of
/// `z^L = i`. There, the imaginary part of a point acts as a real sample `L` places later. So a product of
/// spectra convolves `2 * L` real samples, and only one filter's length of them is lost to wrapping.
#[inline(always)]
pub fn forward<R: Real, const N: usize>(
    values: [Complex<R>; N],
    right_angled: bool,
) -> [Complex<R>; N] {
    let twist = if right_angled { Twist::RightAngle } else { Twist::None };
    finish::<R, N, false>(merge::<R, N, 1, false>(values, twist), |_| twist)
}

/// The cosine and the sine of `k / points` turns, for `k` from 1 to half of 3, 5 or 7 `points`.
const fn odd_root(k: usize, points: usize) -> [f64; 2] {
    match (points, k) {
        (3, _) => [-0.5, 0.866_025_403_784_438_6],
        (5, 1) => [0.309_016_994_374_947_45, 0.951_056_516_295_153_5],
        (5, _) => [-0.809_016_994_374_947_5, 0.587_785_252_292_473_1],
        (_, 1) => [0.623_489_801_858_733_5, 0.781_831_482_468_029_8],
        (_, 2) => [-0.222_520_933_956_314_4, 0.974_927_912_181_823_6],
        _ => [-0.900_968_867_902_419_1, 0.433_883_739_117_558_1],
    }
}

/// The transform of 3, 5 or 7 points. Opposite points share a cosine, and their sines differ in sign alone.
#[inline(always)]
fn odd<R: Real, const N: usize>(mut values: [Complex<R>; N]) -> [Complex<R>; N] {
    let mut bins = [values[0]; N];
    unroll!(j in 0..N => if j > 0 && 2 * j < N {
        (values[j], values[N - j]) = (values[j] + values[N - j], values[j] - values[N - j]);
        bins[0] = bins[0] + values[j];
    });
    unroll!(k in 0..N => if k > 0 && 2 * k < N {
        let (mut even, mut odd) = (values[0], Complex::ZERO);
        unroll!(j in 0..N => if j > 0 && 2 * j < N {
            let turn = j * k % N;
            let [cosine, sine] = odd_root(turn.min(N - turn), N);
            let sine = R::from_f64(if 2 * turn < N { sine } else { -sine });
            even = values[j].scale_add(R::from_f64(cosine), even);
            odd = if j == 1 { values[N - j].scale(sine) } else { values[N - j].scale_add(sine, odd) };
        });
        let odd = Complex::new(odd.im, -odd.re);
        (bins[k], bins[N - k]) = (even + odd, even - odd);
    });
    bins
}

/// The plain transform of 1, 3, 5 or 7 points, or of a power of two.
#[inline(always)]
pub fn dft<R: Real, const N: usize>(values: [Complex<R>; N]) -> [Complex<R>; N] {
    const { assert!(N.is_power_of_two() || matches!(N, 3 | 5 | 7)) };
    if const { N % 2 == 1 } { odd(values) } else { forward(values, false) }
}

/// The transform of `values[j] * w^j`, where `power(e)` gives `w^(2^e)`.
///
/// The inverse is not scaled, and conjugates `w`.
#[inline(always)]
pub fn twisted<R: Real, const N: usize, const INVERSE: bool>(
    values: [Complex<R>; N],
    power: impl Fn(u32) -> Complex<R>,
) -> [Complex<R>; N] {
    let values = merge::<R, N, 1, INVERSE>(values, Twist::By(power(N.max(2).ilog2() - 1)));
    finish::<R, N, INVERSE>(values, |exponent| Twist::By(power(exponent)))
}

/// The last pass of an inverse transform: [`twisted`], and then back from a right angle if there is a
/// `turn`. That is `exp(-2 pi i n / (4 * L))`, for the thread's first point `n` of `L`.
#[inline(always)]
pub fn last_inverse<R: Real, const N: usize>(
    values: [Complex<R>; N],
    power: impl Fn(u32) -> Complex<R>,
    turn: Option<Complex<R>>,
) -> [Complex<R>; N] {
    let Some(turn) = turn else {
        return twisted::<R, N, true>(values, power);
    };
    let twiddle = turn * power(N.ilog2() - 1).conj();
    let values = weighted_pairs(values, |_| [turn, twiddle]);
    let mut values = finish::<R, N, true>(values, |exponent| Twist::By(power(exponent)));
    unroll!(j in 0..N => if j > 0 {
        values[j] = values[j] * root(j, 4 * N);
    });
    values
}

/// The inverse transform of `values[k] * weights[k]`, not scaled.
///
/// `weights(k)` gives the weights of `k` and of `k + N / 2`.
#[inline(always)]
pub fn weighted_inverse<R: Real, const N: usize>(
    values: [Complex<R>; N],
    weights: impl Fn(u32) -> [Complex<R>; 2],
) -> [Complex<R>; N] {
    finish::<R, N, true>(weighted_pairs(values, weights), |_| Twist::None)
}

/// Each `values[k] * w^k`, where `power(e)` gives `w^(2^e)`. It also divides by `turn`, which is as in
/// [`last_inverse`].
#[inline(always)]
pub fn twist<R: Real, const N: usize>(
    mut values: [Complex<R>; N],
    power: impl Fn(u32) -> Complex<R>,
    turn: Option<Complex<R>>,
) -> [Complex<R>; N] {
    let mut powers = const { [Complex::ZERO; 5] };
    unroll!(e in 0..5 => if 1 << e < N {
        powers[e] = power(e as u32);
    });
    let mut factors = const { [None; N] };
    factors[0] = turn.map(Complex::conj);
    unroll!(k in 0..N => {
        if k > 0 {
            let lowest = powers[k.trailing_zeros() as usize];
            factors[k] = Some(factors[k & (k - 1)].map_or(lowest, |rest| rest * lowest));
        }
        values[k] = factors[k].map_or(values[k], |factor| values[k] * factor);
    });
    values
}
