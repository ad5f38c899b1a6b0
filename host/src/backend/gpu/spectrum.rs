//! A filter's spectrum in f64, in the order that the kernels leave their bins in.
//!
//! A long one is computed as the kernels do it, by short transforms down the columns and then along
//! the rows. One long transform would spend most of its time on its own tables. There is no `rayon`
//! here: this runs under the queue's lock, which stolen work could ask for again.

use std::f64::consts::TAU;
use std::sync::Arc;

use num_complex::Complex64;
use rustfft::{Fft, FftPlanner};

use crate::error::Result;
use crate::plan::Transforms;
use crate::size;

/// `exp(-2 pi i exponent / order)`.
pub(super) fn root(exponent: i64, order: u32) -> Complex64 {
    Complex64::cis(-TAU * (exponent % i64::from(order)) as f64 / f64::from(order))
}

/// A row's twiddle factors are products of one for each run of this length and one within the run.
const RUN: usize = 128;

pub(super) struct Spectrum {
    /// Inverse transforms, because the kernels correlate.
    down_columns: Arc<dyn Fft<f64>>,
    along_rows: Arc<dyn Fft<f64>>,
    /// The bins of the columns and of the rows, in the kernels' order.
    orders: [Vec<usize>; 2],
    /// How many quarters of a bin the bins lie lower: 1 in a right-angled transform, else 0.
    lowered: i64,
    /// The scale of the inverse and that shift, for each row of taps. A right-angled transform has
    /// twice as many as rows of points.
    row_factors: Vec<Complex64>,
    /// Column after column.
    points: Vec<Complex64>,
    row: Vec<Complex64>,
    scratch: Vec<Complex64>,
}

impl Spectrum {
    pub fn new(recipe: &Transforms, outer_radix: u32, right_angled: bool) -> Result<Self> {
        let (width, radix) = (recipe.radices.points(), outer_radix as usize);
        let height = (recipe.points / width) as usize;
        // Each outer pass puts the lowest remaining digit of a bin first.
        let digits_reversed = |row: usize| {
            (0..recipe.levels).fold(0, |bin, level| bin * radix + row / radix.pow(level) % radix)
        };
        let mut planner = FftPlanner::new();
        let [down_columns, along_rows] =
            [height, width as usize].map(|len| planner.plan_fft_inverse(len));
        let scratch =
            down_columns.get_inplace_scratch_len().max(along_rows.get_inplace_scratch_len());
        let lowered = i64::from(right_angled);
        let row_factor = |row| root(lowered * row, 4 * height as u32) / f64::from(recipe.points);
        Ok(Self {
            down_columns,
            along_rows,
            orders: [
                (0..height).map(digits_reversed).collect(),
                (0..width).map(|index| recipe.radices.bin(index) as usize).collect(),
            ],
            lowered,
            row_factors: (0..(height as i64) << lowered).map(row_factor).collect(),
            points: size::zeros(recipe.points as usize)?,
            row: size::zeros(width as usize)?,
            scratch: size::zeros(scratch)?,
        })
    }

    /// Calls `emit(index, bin)` for the spectrum of `taps`, scaled for the inverse transform.
    pub fn of(
        &mut self,
        taps: impl Iterator<Item = Complex64>,
        mut emit: impl FnMut(usize, Complex64),
    ) {
        let (len, width, height) = (self.points.len(), self.row.len(), self.orders[0].len());
        self.points.fill(Complex64::ZERO);
        for (index, tap) in taps.enumerate() {
            let (row, column) = (index >> width.ilog2(), index & (width - 1));
            self.points[column * height + (row & (height - 1))] += tap * self.row_factors[row];
        }
        self.down_columns.process_with_scratch(&mut self.points, &mut self.scratch);

        for (row, &bin) in self.orders[0].iter().enumerate() {
            for (value, column) in self.row.iter_mut().zip(self.points.chunks_exact(height)) {
                *value = column[bin];
            }
            let quarters = 4 * bin as i64 - self.lowered;
            if quarters != 0 {
                let twiddle = |column: usize| root(-quarters * column as i64, 4 * len as u32);
                let within: [_; RUN] = std::array::from_fn(twiddle);
                for (run, values) in self.row.chunks_exact_mut(RUN).enumerate() {
                    let start = twiddle(run * RUN);
                    values
                        .iter_mut()
                        .zip(within)
                        .for_each(|(value, within)| *value *= start * within);
                }
            }
            self.along_rows.process_with_scratch(&mut self.row, &mut self.scratch);
            for (index, &bin) in self.orders[1].iter().enumerate() {
                emit(row * width + index, self.row[bin]);
            }
        }
    }
}
