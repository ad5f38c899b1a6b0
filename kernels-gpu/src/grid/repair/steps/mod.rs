//! The steps of one tile's repair.
//!
//! A thread has neighbouring outputs, and a bit for each in every mask. The steps take turns in one loop,
//! so that the loads and stores of all formats are compiled once.

mod shared;

use core::marker::PhantomData;

use super::tile::{Part, Tile};
use super::{Layout, VECTORS};
use crate::block::fft::{ThreadPosition, Transform};
use crate::block::marks::Marks;
use crate::block::segment::{Packed, huge};
use crate::block::signal::{Sink, for_strided};
use crate::block::tap_box::TapSummary;
use crate::machine::unknown_zero;
use crate::thread::window::accumulate_nonzero;
use crate::{Complex, Number, Plain, Real, Thread, View, math, unroll};

/// How far above a quiet window's largest sample its transform's level lies. Windows up to as far below it,
/// at the least, are settled too.
const HEADROOM: f64 = 8.0;

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Survey,
    Measure,
    Transform,
    Sum,
}

/// The row and the part of the taps whose spectrum is in shared memory. It stays there from tile to tile.
pub type KeptSpectrum = (i64, u32);

/// A kind of sample that windows are searched for.
#[derive(Clone, Copy)]
enum Kind {
    /// Unlike the one before it.
    Changed,
    NotFinite,
    /// Left out of the transform.
    TooLoud,
    /// Loud enough for the transform's error.
    Loud,
    Positive,
    Negative,
    Nonzero,
}

const KINDS: usize = 7;

impl Kind {
    const fn bit(self) -> u32 {
        1 << self as u32
    }
}

pub struct Repair<
    'a,
    M: Thread,
    T: Packed,
    const A: usize,
    const B: usize,
    const C: usize,
    const Q: usize,
    const P: usize,
> {
    tile: Tile<'a, M, T>,
    spectrum_of: &'a mut KeptSpectrum,
    /// The thread's index.
    index: u32,
    /// The outputs that wait for a transform, and those that wait for a direct sum.
    pending: u32,
    direct: u32,
    /// For each kind of sample, the outputs whose windows hold one.
    found: [u32; KINDS],
    /// Under a mean, the least sample and the greatest.
    range: [T::Real; 2],
    /// The output whose window is measured, and then the level of the transform.
    target: u32,
    level: T::Real,
    /// In a survey, the first sample of each window.
    sums: [[T; P]; VECTORS],
    sizes: PhantomData<Transform<M, T, A, B, C>>,
}

/// The larger magnitude of a sample's parts.
#[inline(always)]
fn magnitude<T: Packed>(sample: T) -> T::Real {
    let Complex { re, im } = sample.point();
    if const { T::PER_POINT == 2 } {
        math::abs(re)
    } else {
        math::max(math::abs(re), math::abs(im))
    }
}

/// The power of two that takes `level` to about 1, and its reciprocal.
#[inline(always)]
fn scales<R: Real>(level: R) -> [R; 2] {
    let (digits, bias) = if size_of::<R>() == 4 { (23, 127) } else { (52, 1023) };
    let exponent = (level.part(0) >> digits).clamp(1, 2 * bias - 1);
    [R::from_parts(|_| (2 * bias - exponent) << digits), R::from_parts(|_| exponent << digits)]
}

impl<
    'a,
    M: Thread,
    T: Packed,
    const A: usize,
    const B: usize,
    const C: usize,
    const Q: usize,
    const P: usize,
> Repair<'a, M, T, A, B, C, Q, P>
{
    const THREADS: u32 = (B * C) as u32;
    const LAYOUT: Layout = Layout::of::<T>(Transform::<M, T, A, B, C>::RADICES);
    /// The outputs of a thread, and of all.
    const OWN: u32 = (VECTORS * P) as u32;
    const TILE: u32 = Self::THREADS * Self::OWN;

    #[inline(always)]
    pub fn new(tile: Tile<'a, M, T>, spectrum_of: &'a mut KeptSpectrum) -> Self {
        let index = tile.thread.index() + unknown_zero();
        let own = tile.outputs.saturating_sub(index * Self::OWN).min(Self::OWN);
        Self {
            index,
            pending: !u32::MAX.checked_shl(own).unwrap_or(0),
            direct: 0,
            found: [0; KINDS],
            range: [T::Real::from_f64(f64::INFINITY), T::Real::from_f64(f64::NEG_INFINITY)],
            target: 0,
            level: tile.report.level,
            sums: const { [[T::ZERO; P]; VECTORS] },
            sizes: PhantomData,
            tile,
            spectrum_of,
        }
    }

    #[inline(always)]
    pub fn run(mut self) {
        let thread = self.tile.thread;
        // The steps leave no register to keep it in.
        if self.index == 0 {
            self.gain().store(0, self.tile.gain());
        }
        let has_holes = self.tile.has_zeros(TapSummary::ZERO);
        // Under taps of one sign a transform often leaves small outputs to sum all the same.
        let rounds =
            self.tile.arguments.rounds.saturating_sub(2 * u32::from(self.tile.report.may_be_small));
        let mut rounds = if has_holes { 0 } else { rounds };
        let (mut step, mut staged) = (Step::Survey, u32::MAX);
        loop {
            let mut next = Some(Part { first: 0, row: 0 });
            while let Some(part) = next {
                // New in each round, or every address that the steps use would be held in registers.
                self.index = thread.index() + unknown_zero();
                if part.first != staged {
                    self.stage_samples(part);
                    staged = part.first;
                }
                self.search(part, step);
                next = match step {
                    Step::Survey => self.survey(part),
                    Step::Measure => self.measure(part),
                    Step::Transform => self.transform(part),
                    Step::Sum => self.sum(part),
                };
            }
            let settled = match step {
                Step::Survey => self.end_survey(has_holes),
                Step::Measure => {
                    let quiet = self.greatest(self.level);
                    let above =
                        math::min(quiet * T::Real::from_f64(HEADROOM), self.tile.report.level);
                    self.level = if above.is_finite() { math::max(quiet, above) } else { quiet };
                    (self.found[Kind::Loud as usize], self.found[Kind::TooLoud as usize]) = (0, 0);
                    step = Step::Transform;
                    continue;
                }
                Step::Transform => self.end_transform(),
                Step::Sum => self.direct,
            };
            self.store(settled, step == Step::Survey);
            if step == Step::Sum {
                return;
            }
            self.sums = const { [[T::ZERO; P]; VECTORS] };
            if rounds > 0 && thread.sync_block_any(self.pending != 0) {
                let first = self.index * Self::OWN + self.pending.trailing_zeros();
                let first = if self.pending == 0 { Self::TILE } else { first };
                self.target = -self.greatest(-(first as f32)) as u32;
                (rounds, self.level, step) = (rounds - 1, T::Real::ZERO, Step::Measure);
                continue;
            }
            (self.direct, step) = (self.direct | self.pending, Step::Sum);
            if !thread.sync_block_any(self.direct != 0) {
                return;
            }
        }
    }

    /// Notes which windows hold the kinds of sample under `part` that `step` asks for. The last kind's marks stay.
    #[inline(always)]
    fn search(&mut self, part: Part, step: Step) {
        let (tile, number) = (&self.tile, T::Real::from_f64);
        let given =
            |is_so: bool, kinds: [Kind; 2]| u32::from(is_so) * (kinds[0].bit() | kinds[1].bit());
        let mut kinds = match step {
            Step::Survey => {
                given(true, [Kind::Changed, Kind::Loud])
                    | given(tile.report.has_out_of_range(), [Kind::NotFinite, Kind::TooLoud])
                    | given(tile.report.has_one_sign, [Kind::Positive, Kind::Negative])
            }
            Step::Measure => 0,
            Step::Transform => Kind::TooLoud.bit() | Kind::Loud.bit(),
            Step::Sum => Kind::Nonzero.bit(),
        };
        let largest = number(if size_of::<T::Real>() == 4 { f32::MAX.into() } else { f64::MAX });
        let ceiling =
            if step == Step::Survey { number(huge(size_of::<T::Real>())) } else { self.level };
        while kinds != 0 {
            let kind = kinds & kinds.wrapping_neg();
            let is = |other: Kind| kind == other.bit();
            let limit = match () {
                () if is(Kind::NotFinite) => largest,
                () if is(Kind::TooLoud) => ceiling,
                () if is(Kind::Loud) => self.tile.loud(self.level),
                () => T::Real::ZERO,
            };
            let least = if is(Kind::Positive) { -largest } else { -limit };
            let most = if is(Kind::Negative) { largest } else { limit };
            self.tile.thread.sync_block();
            if is(Kind::Changed) {
                self.mark(|before, sample| sample != before);
            } else {
                let is_within = |part: T::Real| (least <= part) & (part <= most);
                self.mark(|_, sample| {
                    !(is_within(sample.point().re)
                        & (T::PER_POINT == 2 || is_within(sample.point().im)))
                });
            }
            self.tile.thread.sync_block();

            // The first sample of a run has none before it.
            let (marks, skipped, mut found) =
                (Marks(self.mark_words()), u32::from(is(Kind::Changed)), 0);
            if step != Step::Sum {
                let first = self.index * Self::OWN + skipped;
                self.tile.each_run(
                    part,
                    #[inline(always)]
                    |offset, count| found |= marks.under(first + offset, count - skipped),
                );
            }
            unroll!(other in 0..KINDS => self.found[other] |= if kind == 1 << other { found } else { 0 });
            kinds &= !kind;
        }
    }

    /// The outputs whose windows hold a sample of that kind.
    #[inline(always)]
    fn with(&self, kind: Kind) -> u32 {
        self.found[kind as usize]
    }

    #[inline(always)]
    fn survey(&mut self, part: Part) -> Option<Part> {
        // A window is flat if each run is, and all start alike.
        let (samples, own) = (self.buffer::<T>(0), self.index * Self::OWN);
        let (sums, changing) = (&mut self.sums, &mut self.found[Kind::Changed as usize]);
        let pending = self.pending;
        let next = self.tile.each_run(
            part,
            #[inline(always)]
            |offset, _| {
                if pending & !*changing != 0 {
                    unroll!(vector in 0..VECTORS => {
                        let starts = samples.load_array::<P>(Self::place(own + offset + (vector * P) as u32));
                        if part.first + offset == 0 {
                            sums[vector] = starts;
                        }
                        unroll!(k in 0..P => *changing |= u32::from(starts[k] != sums[vector][k]) << (vector * P + k));
                    });
                }
            },
        );
        if self.is_mean() {
            for_strided(self.index, self.needed(part), Self::THREADS, |at| {
                let sample = samples.load(Self::place(at)).point().re;
                self.range = [math::min(self.range[0], sample), math::max(self.range[1], sample)];
            });
        }
        // More parts could only add a sample out of range, or widen the range.
        let good = if self.tile.report.has_out_of_range() { 0 } else { self.good() };
        let is_open = self.pending & !(good | self.with(Kind::NotFinite)) != 0;
        next.filter(|_| self.tile.thread.sync_block_any(is_open))
    }

    /// Whether outputs must stay within the range of the samples. Only `f32` is summed by parts.
    #[inline(always)]
    fn is_mean(&self) -> bool {
        P == 4 && self.tile.arguments.is_mean
    }

    /// The outputs that the first transform got right.
    #[inline(always)]
    fn good(&self) -> u32 {
        if !self.tile.report.is_trusted || self.tile.has_zeros(TapSummary::ZERO) {
            return 0;
        }
        let may_be_small = self.tile.report.may_be_small;
        let bad = self.with(Kind::TooLoud) | if may_be_small { self.of_one_sign() } else { 0 };
        self.with(Kind::Changed) & self.with(Kind::Loud) & !bad
    }

    /// The outputs that must have their own digits.
    #[inline(always)]
    fn of_one_sign(&self) -> u32 {
        if self.tile.report.has_one_sign {
            !(self.with(Kind::Positive) & self.with(Kind::Negative))
        } else {
            0
        }
    }

    /// Gives the outputs that are flat, or not finite.
    #[inline(always)]
    fn end_survey(&mut self, has_holes: bool) -> u32 {
        let (changing, not_finite) = (self.with(Kind::Changed), self.with(Kind::NotFinite));
        let settled = (!changing & !not_finite) | if has_holes { 0 } else { not_finite };
        let gain = self.gain().load(0);
        self.each_sum(
            |bit, sum| if not_finite & bit != 0 { T::NAN } else { sum.fma(gain, T::ZERO) },
        );
        let settled = self.pending & settled;
        self.pending &= !settled & !self.good();
        if self.is_mean() {
            self.range = [-self.greatest(-self.range[0]), self.greatest(self.range[1])];
        }
        settled
    }

    /// Raises `level` to the largest of the thread's share of the target's window.
    #[inline(always)]
    fn measure(&mut self, part: Part) -> Option<Part> {
        let (samples, first, level) = (self.buffer::<T>(0), self.target, &mut self.level);
        let index = self.index;
        self.tile.each_run(part, |offset, count| {
            for_strided(index, count, Self::THREADS, |tap| {
                *level =
                    math::max(*level, magnitude(samples.load(Self::place(first + offset + tap))));
            });
        })
    }

    /// Adds the part's share of each output, scaled to a level of about 1.
    #[inline(always)]
    fn transform(&mut self, part: Part) -> Option<Part> {
        let (thread, index, level) = (self.tile.thread, self.index, self.level);
        let (points, twiddles) = (self.buffer(1), thread.global(self.tile.arguments.twiddles));
        // New for each use, or the loop would keep its twiddle factors in registers.
        let transform = || {
            let position = ThreadPosition { points, index: index + unknown_zero() };
            Transform::<M, T, A, B, C>::new(thread, [position; 2], twiddles)
        };
        // The taps go first, through the same code, unless their spectrum is still there.
        let mut is_taps = *self.spectrum_of != (self.tile.row, part.first);
        if is_taps {
            self.stage_taps(part);
            *self.spectrum_of = (self.tile.row, part.first);
        }
        loop {
            let (from, limit, scale) = match is_taps {
                true => (
                    1,
                    T::Real::from_f64(f64::INFINITY),
                    T::Real::from_f64(1.0 / (A * B * C) as f64),
                ),
                false => (0, level, scales(level)[0]),
            };
            // A correlation takes the conjugate of the taps.
            let turned = if is_taps && !T::RIGHT_ANGLED { -scale } else { scale };
            let (from, mut points) = (self.buffer::<T>(from), [Complex::ZERO; A]);
            unroll!(half in 0..2 => unroll!(j in 0..A => if (half as u32) < T::PER_POINT {
                let value = from.offset(Self::place(index).into()).load(Self::place((half * A + j) as u32 * Self::THREADS));
                let value = if magnitude(value) <= limit && value.is_finite() { value } else { T::ZERO };
                value.pack(half as u32, &mut points[j]);
            }));
            unroll!(j in 0..A => points[j] = Complex::new(points[j].re * scale, points[j].im * turned));
            thread.sync_block();
            transform().begin(points, T::RIGHT_ANGLED);
            thread.sync_block();
            transform().keep::<Q>(self.buffer(if is_taps { 2 } else { 1 }));
            if !is_taps {
                break;
            }
            is_taps = false;
        }
        let points = transform().correlate_kept::<Q>(self.buffer(2));

        let results = self.buffer::<T>(1);
        thread.sync_block();
        unroll!(j in 0..A => if (j as u32) < Self::OWN {
            let place = results.offset(Self::place(index).into());
            place.store(Self::place(j as u32 * Self::THREADS), T::unpack(0, points[j]));
        });
        thread.sync_block();
        unroll!(vector in 0..VECTORS => {
            let shares = results.load_array::<P>(Self::place(index * Self::OWN) + (vector * P) as u32);
            unroll!(k in 0..P => self.sums[vector][k] = self.sums[vector][k] + shares[k]);
        });
        self.tile.each_run(part, |_, _| ())
    }

    /// Gives the outputs that the transform settled.
    #[inline(always)]
    fn end_transform(&mut self) -> u32 {
        let (scale, large) = (scales(self.level)[1], self.tile.large(self.level));
        let mut small = 0;
        self.each_sum(|bit, sum| {
            let sum = sum.scale_add(scale, T::ZERO);
            small |= if magnitude(sum) < large { bit } else { 0 };
            sum
        });
        let (done, small) = (
            self.pending & self.with(Kind::Loud) & !self.with(Kind::TooLoud),
            small & self.of_one_sign(),
        );
        (self.pending, self.direct) = (self.pending & !done, self.direct | (done & small));
        done & !small
    }

    /// Adds the part's products to the sums, but for those with the zeros at either end of a thread's samples.
    #[inline(always)]
    fn sum(&mut self, part: Part) -> Option<Part> {
        self.stage_taps(part);
        let marks = Marks(self.mark_words());
        let (samples, taps, own) =
            (self.buffer::<T>(0), self.buffer::<T>(1), self.index * Self::OWN);
        let (is_wanted, sums) = (self.direct != 0, &mut self.sums);
        self.tile.each_run(
            part,
            #[inline(always)]
            |offset, count| {
                let [first, end] = marks.span(own + offset, count + Self::OWN - 1);
                if !is_wanted || first >= end {
                    return;
                }
                let start =
                    (first - own).saturating_sub(Self::OWN - 1).max(offset) / P as u32 * P as u32;
                accumulate_nonzero::<T, T, P, VECTORS>(
                    sums,
                    (end - own).min(offset + count) - start,
                    |i| samples.load_array(Self::place(own + start + i)),
                    |j| taps.load_array(Self::place(start + j)),
                );
            },
        )
    }

    /// Writes the `settled` outputs.
    #[inline(always)]
    fn store(&mut self, settled: u32, are_flat: bool) {
        let (thread, results, masks) = (self.tile.thread, self.buffer::<T>(1), self.slots::<u32>());
        if !thread.sync_block_any(settled != 0) {
            return;
        }
        if self.is_mean() && !are_flat {
            let [least, most] = self.range;
            self.each_sum(|_, sum| {
                T::unpack(0, math::min(math::max(sum.point().re, least), most).point())
            });
        }
        let own = results.offset(Self::place(self.index * Self::OWN).into());
        unroll!(vector in 0..VECTORS => own.store_array((vector * P) as u32, self.sums[vector]));
        if are_flat && self.tile.sums_flat() {
            let (mut latest, mut left) = ([T::ZERO; 2], settled);
            while left != 0 {
                let sample = own.load(left.trailing_zeros());
                if sample != latest[0] {
                    latest = [
                        sample,
                        if sample.is_finite() { self.tile.sum_of_flat(sample) } else { sample },
                    ];
                }
                own.store(left.trailing_zeros(), latest[1]);
                left &= left - 1;
            }
        }
        masks.store(self.index, settled);
        thread.sync_block();

        // Neighbouring threads now take neighbouring outputs.
        let (first, is_stored, apart) = self.tile.output([self.index, Self::THREADS]);
        let masks = masks.offset((self.index / Self::OWN).into());
        let bit = u32::from(is_stored) << (self.index % Self::OWN);
        let is_settled = |turn: u32| masks.load(turn * Self::THREADS / Self::OWN) & bit != 0;
        let results = results.offset(Self::place(self.index).into());
        let result = |turn: u32| results.load(turn * Self::place(Self::THREADS));
        let Some(mut place) = first.plain() else {
            return for_strided(
                0,
                Self::OWN,
                1,
                #[inline(always)]
                |turn| {
                    if is_settled(turn) {
                        // The zero keeps an address for each format out of the registers.
                        let place = first.offset(i64::from(turn + unknown_zero()) * apart);
                        place.store(0, 1, [[result(turn)]]);
                    }
                },
            );
        };
        for_strided(0, Self::OWN, 8, |turn| {
            let mut batch = [(false, T::ZERO); 8];
            unroll!(k in 0..8 => batch[k] = (is_settled(turn + k as u32), result(turn + k as u32)));
            unroll!(k in 0..8 => {
                if batch[k].0 {
                    place.store(0, batch[k].1);
                }
                place = place.offset(apart);
            });
        });
    }

    /// Replaces each sum by `change(its bit, sum)`.
    #[inline(always)]
    fn each_sum(&mut self, mut change: impl FnMut(u32, T) -> T) {
        unroll!(vector in 0..VECTORS => unroll!(k in 0..P => {
            self.sums[vector][k] = change(1 << (vector * P + k), self.sums[vector][k]);
        }));
    }
}
