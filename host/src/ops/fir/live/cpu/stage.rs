//! The parts of one size, by overlap-save in the frequency domain.
//!
//! Time is cut into periods of that size. In each, the stage transforms the two periods before it and keeps
//! the spectrum. Then it multiplies each part by the spectrum that is as old as the part's lag, and inverts
//! the sum of the products. That is a list of small jobs, of which each tick does its share.

use std::sync::Arc;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use num_complex::Complex;
use pulp::Simd;
use rustfft::{Fft, FftPlanner};

use super::aligned::Aligned;
use super::taps::{BINS, Partition, PlaneTerms, StageSpectra, TICK, store_bins, twist};
use crate::array::InOut;
use crate::error::Result;
use crate::exec::simd::{Real, lanes, store, vectors};
use crate::tally::Event;
use crate::{size, tally};

/// A transform takes about as long for each point as this many complex multiply-adds of spectra.
const TRANSFORM_COST: usize = 8;

/// What samples are divided by on their way into a transform, so that not even the largest float overflows it.
const HEADROOM: f64 = (1 << 17) as f64;

/// The latest samples of each plane, over [`HEADROOM`], and with 0 for those that are not finite.
pub(super) struct Ring<R> {
    values: Vec<R>,
    len: usize,
}

impl<R: Real> Ring<R> {
    /// For stages up to `size`, which may read a sample until three periods after it came.
    pub fn new(planes: usize, size: usize) -> Result<Self> {
        let values = size::zeros(size::product("a stream's history", &[planes, 4 * size])?)?;
        Ok(Self { values, len: 4 * size })
    }

    pub fn reset(&mut self) {
        self.values.fill(R::zero());
    }

    /// Takes samples that lie within one tick, and tells whether all are finite.
    #[inline(always)]
    pub fn write(&mut self, plane: usize, now: u64, samples: &[R]) -> bool {
        let (at, mut flaws) = (self.place(plane, now), 0_u32);
        for (place, &sample) in self.values[at..].iter_mut().zip(samples) {
            *place =
                if sample.is_finite() { sample * R::round_from(1.0 / HEADROOM) } else { R::zero() };
            flaws |= u32::from(!sample.is_finite());
        }
        flaws == 0
    }

    #[inline(always)]
    fn place(&self, plane: usize, time: u64) -> usize {
        plane * self.len + (time as usize & (self.len - 1))
    }
}

pub(super) struct FftStage<R: Real> {
    cut: Partition,
    planes: InOut<usize>,
    transforms: [Arc<dyn Fft<R>>; 2],
    twist: Vec<Complex<R>>,
    /// The input's spectra: by plane, then by run of bins, then in a ring from the newest to the oldest.
    spectra: Aligned<R>,
    ring_len: usize,
    newest: usize,
    /// The points of one transform, and then its scratch memory.
    points: Aligned<R>,
    /// By slot and plane: the outputs of even periods, and those of odd ones.
    outputs: Vec<R>,
    /// The parts that each slot had when the period began.
    parts: [usize; 2],
    /// The period's next job, the cost of those before it, and that of all.
    job: usize,
    spent: usize,
    total: usize,
}

impl<R: Real> FftStage<R> {
    pub fn new(cut: Partition, planes: InOut<usize>) -> Result<Self> {
        let InOut { input: inputs, output: outputs } = planes;
        let (Partition { size, parts, .. }, mut planner) = (cut, FftPlanner::new());
        let transforms = [planner.plan_fft_forward(size), planner.plan_fft_inverse(size)];
        let spare = transforms.iter().map(|transform| transform.get_inplace_scratch_len()).max();
        let ring_len = Self::delay(cut) + parts;
        let round =
            |turn: Complex<f64>| Complex::new(R::round_from(turn.re), R::round_from(turn.im));
        Ok(Self {
            cut,
            planes,
            transforms,
            twist: twist(size).map(round).collect(),
            spectra: Aligned::zeros(size::product(
                "a stream's history",
                &[inputs, ring_len, 2 * size],
            )?)?,
            ring_len,
            newest: 0,
            points: Aligned::zeros(2 * (size + spare.unwrap_or(0)))?,
            outputs: size::zeros(size::product("a stream's outputs", &[outputs, 4 * size])?)?,
            parts: [0; 2],
            job: 0,
            spent: 0,
            total: 0,
        })
    }

    /// How many periods older than the newest is the spectrum that the first part takes.
    fn delay(cut: Partition) -> usize {
        cut.first / cut.size - 1 - cut.lead()
    }

    pub fn reset(&mut self) {
        self.spectra.fill(R::zero());
        self.points.fill(R::zero());
        self.outputs.fill(R::zero());
    }

    /// Drops the jobs that a slot still has in this period.
    pub fn silence(&mut self, slot: usize) {
        self.parts[slot] = 0;
    }

    /// A slot's outputs from sample `now` to the end of its period.
    #[inline(always)]
    pub fn playing(&self, slot: usize, plane: usize, now: u64) -> &[R] {
        let size = self.cut.size;
        let both = &self.outputs[(slot * self.planes.output + plane) * 2 * size..][..2 * size];
        &both[now as usize & (2 * size - 1)..]
    }

    /// Does the jobs that are due before sample `now`, a multiple of [`TICK`].
    #[inline(always)]
    pub fn tick<S: Simd>(
        &mut self,
        simd: S,
        now: u64,
        ring: &Ring<R>,
        filters: [Option<&StageSpectra<R>>; 2],
        routes: &[PlaneTerms],
    ) {
        let (size, InOut { input: inputs, output: outputs }) = (self.cut.size, self.planes);
        let (elapsed, terms) = (now as usize & (size - 1), routes[0].terms().len());
        let (start, runs, transform) = (now - elapsed as u64, size / BINS, size * TRANSFORM_COST);
        if elapsed == 0 {
            self.parts = filters.map(|taps| taps.map_or(0, |taps| taps.parts));
            let cost = |parts| if parts == 0 { 0 } else { size * parts * terms + transform };
            self.total = inputs * transform + outputs * (cost(self.parts[0]) + cost(self.parts[1]));
            (self.job, self.spent, self.newest) =
                (0, 0, (self.newest + self.ring_len - 1) % self.ring_len);
        }
        let is_last = elapsed + TICK == size;
        let due =
            if is_last { usize::MAX } else { self.total / (size / TICK) * (elapsed / TICK + 1) };

        // Each input is transformed. Then each plane of each slot sums its runs, and is inverted.
        let (of_a_slot, before) = (outputs * (runs + 1), self.spent);
        while self.spent < due && self.job < inputs + 2 * of_a_slot {
            let Some(job) = self.job.checked_sub(inputs) else {
                self.analyse(simd, ring, self.job, start);
                (self.job, self.spent) = (self.job + 1, self.spent + transform);
                continue;
            };
            let (slot, job) = (job / of_a_slot, job % of_a_slot);
            let Some(taps) = filters[slot].filter(|_| self.parts[slot] > 0) else {
                self.job = inputs + (slot + 1) * of_a_slot;
                continue;
            };
            let (plane, run) = (job / (runs + 1), job % (runs + 1));
            if run < runs {
                self.multiply(simd, taps, routes[plane], run);
                self.spent += BINS * taps.parts * terms;
            } else {
                self.synthesise(slot, plane, start + (self.cut.lead() * size) as u64);
                self.spent += transform;
            }
            self.job += 1;
        }
        tally::add(Event::LiveWork, self.spent - before);
    }

    /// Keeps the spectrum of a plane's two periods before `end`.
    #[inline(always)]
    fn analyse<S: Simd>(&mut self, simd: S, ring: &Ring<R>, plane: usize, end: u64) {
        let size = self.cut.size;
        let (points, spare) = self.points.split_at_mut(2 * size);
        let [early, late] = [2, 1].map(|periods| {
            &ring.values[ring.place(plane, end.wrapping_sub(periods * size as u64))..][..size]
        });
        for ((point, &re), &im) in points.as_chunks_mut().0.iter_mut().zip(early).zip(late) {
            *point = [re, im];
        }
        R::multiply_complex(simd, points, cast_slice(&self.twist));
        self.transforms[0].process_with_scratch(cast_slice_mut(points), cast_slice_mut(spare));
        let spectra = &mut self.spectra[plane * self.ring_len * 2 * size..];
        store_bins(
            cast_slice::<_, Complex<R>>(points),
            |part| part,
            spectra,
            self.newest,
            self.ring_len,
        );
    }

    /// Sums the products of all parts in one run of bins.
    #[inline(always)]
    fn multiply<S: Simd>(
        &mut self,
        simd: S,
        taps: &StageSpectra<R>,
        route: PlaneTerms,
        run: usize,
    ) {
        /// With four chains for each vector, these fill the machine's FMA units.
        const VECTORS: usize = 2;
        let (runs, ring_len, spectra) = (self.cut.size / BINS, self.ring_len, &*self.spectra);
        let first = (self.newest + Self::delay(self.cut)) % ring_len;
        // Real by real, imaginary by imaginary, real by imaginary and imaginary by real.
        let mut products = [[R::zero(); BINS]; 4];
        for at in (0..BINS).step_by(VECTORS * lanes::<R, S>()) {
            let mut chains = [[Zeroable::zeroed(); VECTORS]; 4];
            for &(plane, row) in route.terms() {
                let parts = taps.reals.as_chunks::<{ 2 * BINS }>().0;
                let parts = &parts[(row * runs + run) * taps.parts..][..taps.parts];
                let ring =
                    &spectra.as_chunks::<{ 2 * BINS }>().0[(plane * runs + run) * ring_len..];
                let mut entry = first;
                for part in parts {
                    let [h_re, h_im] = [at, BINS + at].map(|at| vectors::<R, S>(part, at, VECTORS));
                    let [x_re, x_im] =
                        [at, BINS + at].map(|at| vectors::<R, S>(&ring[entry], at, VECTORS));
                    for k in 0..VECTORS {
                        chains[0][k] = R::fma(simd, h_re[k], x_re[k], chains[0][k]);
                        chains[1][k] = R::fma(simd, h_im[k], x_im[k], chains[1][k]);
                        chains[2][k] = R::fma(simd, h_re[k], x_im[k], chains[2][k]);
                        chains[3][k] = R::fma(simd, h_im[k], x_re[k], chains[3][k]);
                    }
                    entry = if entry + 1 == ring_len { 0 } else { entry + 1 };
                }
            }
            for (products, chains) in products.iter_mut().zip(chains) {
                store::<R, S, VECTORS>(products, at, chains);
            }
        }
        let points = &mut self.points.as_chunks_mut::<2>().0[run * BINS..][..BINS];
        for (lane, point) in points.iter_mut().enumerate() {
            *point = [products[0][lane] - products[1][lane], products[2][lane] + products[3][lane]];
        }
    }

    /// Turns the sum of products into the outputs of the period from sample `start` on.
    #[inline(always)]
    fn synthesise(&mut self, slot: usize, plane: usize, start: u64) {
        let size = self.cut.size;
        let (points, spare) = cast_slice_mut(&mut self.points).split_at_mut(size);
        self.transforms[1].process_with_scratch(points, spare);
        let at = (slot * self.planes.output + plane) * 2 * size + (start as usize & size);
        for ((output, point), turn) in self.outputs[at..].iter_mut().zip(&*points).zip(&self.twist)
        {
            *output = (point.im * turn.re - point.re * turn.im) * R::round_from(HEADROOM);
        }
    }
}
