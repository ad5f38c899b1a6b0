//! From the points of a frame's transform to its row of outputs.

use super::dft::Share;
use super::frame_loads::Frame;
use super::frames::RowOrder;
use crate::thread::phasor::Angle;
use crate::{Complex, Plain, Real, Span, Thread, View, math, unroll};

/// What is given for each bin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Quantity {
    /// The complex value.
    Complex,
    /// Its magnitude.
    Magnitude,
    /// The square of that.
    Power,
    /// The conjugate of one signal's value times another's.
    Cross,
    /// No bins, but each sample with the frame's Hilbert transform as its imaginary part.
    Analytic,
}

impl Quantity {
    /// The reals in one.
    #[inline(always)]
    pub const fn parts(self) -> u32 {
        if matches!(self, Self::Magnitude | Self::Power) { 1 } else { 2 }
    }

    /// The signals that it takes, as a power of two.
    #[inline(always)]
    pub const fn signals(self) -> u32 {
        matches!(self, Self::Cross) as u32
    }
}

/// The multiples of an angle, as points on the unit circle.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Phasors<R> {
    /// The angle.
    pub angle: Angle,
    /// Those that are asked for, if the kernel looks them up.
    pub table: Span<Complex<R>>,
}

impl<R: Real> Phasors<R> {
    /// The point at `multiple` times the angle.
    #[inline(always)]
    pub fn at<const IS_TABLED: bool>(&self, thread: impl Thread, multiple: u32) -> Complex<R> {
        match IS_TABLED {
            false => self.angle.times(multiple),
            true => thread.global(self.table).look_up::<1>(multiple)[0],
        }
    }
}

/// The bins of a frame.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Bins<R> {
    /// Of `-1 / size` turns, to part the transforms of a paired frame's even and odd samples.
    pub roots: Phasors<R>,
    /// The factors on complex values that move the origin of time.
    pub phases: Phasors<R>,
    /// The factor on the outputs of all bins but the first and the last.
    pub interior: R,
    /// The factors on those.
    pub ends: [R; 2],
    /// The number of the last.
    pub last: u32,
    /// Half of their count, rounded up.
    pub pairs: u32,
    /// The samples of a frame, with its padding.
    pub size: u32,
    /// 1 if its points are pairs of samples, whose window is then halved. Otherwise 0.
    pub paired: u32,
    /// What is given for each.
    pub quantity: Quantity,
}

/// `|value|`, even where its square would overflow or vanish.
#[inline(always)]
pub fn magnitude<R: Real>(value: Complex<R>) -> R {
    let exponent: u64 = if const { size_of::<R>() == 4 } { 30 } else { 200 };
    let power =
        |times: i64| R::from_f64(f64::from_bits(((1023 + times * exponent as i64) as u64) << 52));
    let size = math::abs(value.re) + math::abs(value.im);
    let (there, back) = match (size > power(2), size < power(-1)) {
        (true, _) => (power(-3), power(3)),
        (_, true) => (power(3), power(-3)),
        _ => (power(0), power(0)),
    };
    math::sqrt(value.scale(there).norm_sqr()) * back
}

/// Takes the outputs of one frame.
pub trait RowSink<R> {
    /// Takes output `index`, of `N` reals.
    fn put<const N: usize>(&self, index: u32, value: [R; N]);
}

/// A row whose values are replaced, or else added to.
pub struct RowView<V> {
    /// The row.
    pub view: V,
    /// Whether they are added to.
    pub adds: bool,
}

impl<R: Real, V: View<R>> RowSink<R> for RowView<V> {
    #[inline(always)]
    fn put<const N: usize>(&self, index: u32, mut value: [R; N]) {
        if self.adds {
            let sum: [R; N] = self.view.load_array(N as u32 * index);
            unroll!(part in 0..N => value[part] = value[part] + sum[part]);
        }
        self.view.store_array(N as u32 * index, value);
    }
}

impl<R: Real> Bins<R> {
    /// The factor on the output of a bin.
    #[inline(always)]
    pub fn gain(&self, bin: u32) -> R {
        if bin == 0 {
            self.ends[0]
        } else if bin == self.last {
            self.ends[1]
        } else {
            self.interior
        }
    }

    /// Bin `low` and the one as far from the last, out of a transform's `points`.
    #[inline(always)]
    fn pair<const IS_SHARED: bool>(
        &self,
        thread: impl Thread,
        low: u32,
        points: impl Fn(u32) -> Complex<R>,
    ) -> [Complex<R>; 2] {
        let pair = [points(low), points(self.last - low)];
        if self.paired > 0 { self.parted::<IS_SHARED>(thread, low, pair) } else { pair }
    }

    /// Those two bins of a paired frame, out of its transform's points there.
    #[inline(always)]
    pub fn parted<const IS_SHARED: bool>(
        &self,
        thread: impl Thread,
        low: u32,
        [first, second]: [Complex<R>; 2],
    ) -> [Complex<R>; 2] {
        let (even, odd) = (first + second.conj(), first - second.conj());
        let odd = Complex::new(odd.im, -odd.re) * self.roots.at::<IS_SHARED>(thread, low);
        [even + odd, (even - odd).conj()]
    }

    /// Gives a thread's `share` of the outputs. `points(signal, number)` are the transforms, and go round once.
    ///
    /// If those are in shared memory, the bins are few enough for tables of [`Phasors`].
    #[inline(always)]
    pub fn emit<const IS_SHARED: bool>(
        &self,
        thread: impl Thread,
        share: Share,
        points: impl Fn(u32, u32) -> Complex<R>,
        row: impl RowSink<R>,
    ) {
        macro_rules! each {
            (|$low:ident| $values:expr, |$bin:ident, $value:ident, $gain:ident| $output:expr) => {
                share.for_each(self.pairs, #[inline(always)] |$low| {
                    let (values, high) = ($values, self.last - $low);
                    let gains = if $low == 0 { self.ends } else { [self.interior; 2] };
                    unroll!(end in 0..2 => if end == 0 || high != $low {
                        let ($bin, $value, $gain) = ([$low, high][end], values[end], gains[end]);
                        row.put($bin, $output);
                    });
                })
            };
        }
        macro_rules! of {
            ($signal:literal, $low:ident) => {
                self.pair::<IS_SHARED>(
                    thread,
                    $low,
                    #[inline(always)]
                    |point| points($signal, point),
                )
            };
        }
        let parts = |value: Complex<R>| [value.re, value.im];
        match self.quantity {
            Quantity::Complex if self.phases.angle == Angle::ZERO => {
                each!(|low| of!(0, low), |bin, value, gain| parts(value.scale(gain)))
            }
            Quantity::Complex => each!(|low| of!(0, low), |bin, value, gain| {
                parts(value.scale(gain) * self.phases.at::<IS_SHARED>(thread, bin))
            }),
            Quantity::Magnitude => {
                each!(|low| of!(0, low), |bin, value, gain| [magnitude(value) * gain])
            }
            Quantity::Power => {
                each!(|low| of!(0, low), |bin, value, gain| [value.norm_sqr() * gain])
            }
            Quantity::Cross => each!(
                |low| {
                    let (first, second) = (of!(0, low), of!(1, low));
                    [first[0].conj() * second[0], first[1].conj() * second[1]]
                },
                |bin, value, gain| parts(value.scale(gain))
            ),
            Quantity::Analytic => {}
        }
    }

    /// Gives a thread's `share` of the analytic signal. `points` are the frame's under the Hilbert kernel.
    ///
    /// At an even size that kernel is zero at even lags. So paired point `m` holds outputs `2 m + 1` and `2 m + 2`.
    #[inline(always)]
    pub fn emit_analytic<M: Thread, const CONVERTS: bool, const IS_SHARED: bool>(
        &self,
        frame: Frame<'_, M, R, CONVERTS>,
        share: Share,
        points: impl Fn(u32) -> Complex<R>,
        row: impl View<R>,
    ) {
        let count = self.size >> self.paired;
        frame.for_points(
            share,
            count,
            Complex::ZERO,
            #[inline(always)]
            |batch| {
                macro_rules! turned {
                    ($point:ident) => {
                        Complex::new(
                            points(if $point == 0 { count } else { $point } - 1).im,
                            points($point).re,
                        )
                    };
                }
                // Loads from device memory all come before the first store.
                let early = batch.map(
                    #[inline(always)]
                    |point| if IS_SHARED { Complex::ZERO } else { turned!(point) },
                );
                batch.zip(
                    &early,
                    #[inline(always)]
                    |point, samples, early| {
                        let turned = if IS_SHARED { turned!(point) } else { early };
                        if self.paired > 0 {
                            row.store_array(4 * point, [samples.re, turned.re]);
                            row.store_array(4 * point + 2, [samples.im, turned.im]);
                        } else {
                            row.store_array(2 * point, [samples.re, turned.im]);
                        }
                    },
                );
            },
        );
    }
}

/// Rows of reals, in an array of shape `(outer, rows, inner, width)`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Rows<R> {
    /// The array.
    pub values: Span<R>,
    /// The distances along its first two axes.
    pub strides: [i64; 2],
    /// The reals in a row.
    pub width: u32,
}

impl<R: Real> Rows<R> {
    /// The start of a row, numbered by `order`.
    #[inline(always)]
    pub fn at<M: Thread>(&self, thread: M, order: &RowOrder, row: u32) -> M::Global<R> {
        thread.global(self.values).offset(self.offset(order.unravel(row)))
    }

    /// The reals before the row at these indices.
    #[inline(always)]
    pub fn offset(&self, index: [u32; 3]) -> i64 {
        let [outer, along, column] = index.map(i64::from);
        outer * self.strides[0] + along * self.strides[1] + column * i64::from(self.width)
    }
}

/// A matrix with a row for each band, of which only a run of bins is stored.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct BandWeights<R> {
    /// For each band its first bin, and where its weights start. Then where the last end, in the same form.
    pub runs: Span<u32>,
    /// The runs.
    pub weights: Span<R>,
}

impl<R: Real> BandWeights<R> {
    /// The output of a band, from a row of `bins`.
    #[inline(always)]
    pub fn sum(&self, thread: impl Thread, band: u32, bins: impl View<R>) -> R {
        let runs = thread.global(self.runs);
        let ([first, start], [_, end]) = (runs.look_up(2 * band), runs.look_up(2 * band + 2));
        let (weights, mut sum) = (thread.global(self.weights).offset(start.into()), R::ZERO);
        unroll!(k in 0_u32..end - start, by 4 => {
            sum = bins.load(first + k).fma(weights.look_up::<1>(k)[0], sum);
        });
        sum
    }
}
