//! The CPU's table of cubics, and its sums over a vector of neighbouring taps at a time.

use std::array;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use firnace_kernels::grid::resample::TERMS;
use firnace_kernels::thread::clock::{Clock, locate};
use pulp::{Arch, Simd, WithSimd};

use super::sinc::Sinc;
use crate::array::Filter;
use crate::error::Result;
use crate::exec::simd::{CACHE_LINE, Real, lanes, vectors};
use crate::size;

#[derive(Clone, Copy, bytemuck::Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; CACHE_LINE]);

/// For each phase, a row of taps for each power, the highest first. Complex samples have each tap twice.
pub(super) struct CpuCubics {
    rows: Vec<CacheLine>,
    sinc: Sinc,
    parts: usize,
}

impl CpuCubics {
    pub fn new(sinc: &Sinc, filter: &Filter) -> Result<Self> {
        let rows = size::zeros(sinc.len() * filter.sample_bytes() / CACHE_LINE)?;
        let mut cubics = Self { rows, sinc: *sinc, parts: filter.parts };
        if filter.real_bytes == 4 {
            cubics.fill::<f32>()
        } else {
            cubics.fill::<f64>()
        }
        Ok(cubics)
    }

    fn fill<R: Real>(&mut self) {
        let (reals, taps, parts) = (cast_slice_mut(&mut self.rows), self.sinc.taps, self.parts);
        self.sinc.tabulate::<R>(|tap, phase, cubic| {
            for (term, value) in cubic.into_iter().enumerate() {
                reals[((phase * TERMS + term) * taps + tap) * parts..][..parts].fill(value);
            }
        });
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.rows)
    }

    /// Computes `count` outputs of each of the lines that lie `pitch` reals apart in `samples`, one line after another.
    ///
    /// All windows lie within their lines.
    pub fn sum<R: Real>(
        &self,
        clock: &Clock,
        (samples, pitch): (&[R], usize),
        (outputs, count): (&mut [R], usize),
    ) {
        let len = count * self.parts;
        // Two lines share the work of finding the taps.
        for (pair, outputs) in outputs.chunks_mut(2 * len).enumerate() {
            let line = |line: usize| &samples[(2 * pair + line) * pitch..];
            if outputs.len() == len {
                Arch::new().dispatch(Sums { cubics: self, clock, lines: [line(0)], outputs });
            } else {
                Arch::new().dispatch(Sums {
                    cubics: self,
                    clock,
                    lines: [line(0), line(1)],
                    outputs,
                });
            }
        }
    }
}

struct Sums<'a, R, const LINES: usize> {
    cubics: &'a CpuCubics,
    clock: &'a Clock,
    lines: [&'a [R]; LINES],
    outputs: &'a mut [R],
}

impl<R: Real, const LINES: usize> WithSimd for Sums<'_, R, LINES> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { cubics: &CpuCubics { ref rows, sinc, parts }, clock, lines, outputs } = self;
        let (row, count) = (sinc.taps * parts, outputs.len() / LINES / parts);
        let len = row / lanes::<R, S>();
        for output in 0..count {
            let (newest, phase, fraction) =
                locate(clock.position_of(output as u64), sinc.phases as u32);
            let (first, fraction) =
                ((newest as usize + 1) * parts - row, R::round_from(fraction).splat(simd));
            let [a, b, c, d] = array::from_fn(|term| {
                vectors::<R, S>(cast_slice(rows), (phase as usize * TERMS + term) * row, len)
            });
            let windows = lines.map(|line| vectors::<R, S>(line, first, len));
            let mut sums = [R::zero().splat(simd); LINES];
            for k in 0..len {
                let taps = R::fma(simd, R::fma(simd, a[k], fraction, b[k]), fraction, c[k]);
                let taps = R::fma(simd, taps, fraction, d[k]);
                for line in 0..LINES {
                    sums[line] = R::fma(simd, taps, windows[line][k], sums[line]);
                }
            }
            for line in 0..LINES {
                R::add_up(
                    simd,
                    sums[line],
                    &mut outputs[(line * count + output) * parts..][..parts],
                );
            }
        }
    }
}
