//! A filter's spectrum in f64, in the order that the kernels leave their bins in.
//!
//! A long one is computed as the kernels do it, by short transforms down the columns and then along
//! the rows. One long transform would spend most of its time on its own tables. There is no `rayon`
//! here: this runs under the queue's lock, which stolen work could ask for again.

use std::f64::consts::TAU;
use std::sync::Arc;

use firnace_kernels::block::fft::Radices;
use firnace_kernels::grid::multipass::WIDE;
use num_complex::Complex64;
use rustfft::{Fft, FftPlanner};

use crate::error::Result;
use crate::size;

/// The shape of a transform.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Transform {
    /// The part of it that one block does.
    pub radices: Radices,
    /// The outer passes on each side of that.
    pub levels: u32,
    pub outer_radix: u32,
    /// Whether the one outer pass has a second step.
    pub wide: bool,
    pub points: u32,
}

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
    /// The kernels' row for each bin of the columns.
    rows: Vec<usize>,
    /// The bins of a row, in the kernels' order.
    bins: Vec<usize>,
    /// How many quarters of a bin the bins lie lower: 1 in a right-angled transform, else 0.
    lowered: i64,
    /// Column after column, each as tall as the taps reach.
    points: Vec<Complex64>,
    row: Vec<Complex64>,
    scratch: Vec<Complex64>,
}

impl Spectrum {
    pub fn new(recipe: &Transform, right_angled: bool, taps: usize) -> Result<Self> {
        let (width, radix) = (recipe.radices.points() as usize, recipe.outer_radix as usize);
        let height = recipe.points as usize / width;
        // Each outer step puts the lowest remaining digit of a bin first.
        let row_of = |bin: usize| {
            let digit = |level: u32| bin / radix.pow(level) % radix;
            let row = (0..recipe.levels).fold(0, |row, level| row * radix + digit(level));
            if recipe.wide { row * WIDE as usize + bin / radix } else { row }
        };
        let filled = taps.div_ceil(width).next_power_of_two().min(height);
        let mut planner = FftPlanner::new();
        let [down_columns, along_rows] = [filled, width].map(|len| planner.plan_fft_inverse(len));
        let scratch =
            down_columns.get_inplace_scratch_len().max(along_rows.get_inplace_scratch_len());
        Ok(Self {
            down_columns,
            along_rows,
            rows: (0..height).map(row_of).collect(),
            bins: (0..width as u32).map(|index| recipe.radices.bin(index) as usize).collect(),
            lowered: right_angled.into(),
            points: size::zeros(filled * width)?,
            row: size::zeros(width)?,
            scratch: size::zeros(scratch)?,
        })
    }

    /// Calls `emit(index, bin)` for the spectrum of `taps`, scaled for the inverse transform.
    pub fn of(
        &mut self,
        taps: impl Iterator<Item = Complex64> + Clone,
        mut emit: impl FnMut(usize, Complex64),
    ) {
        let (width, filled) = (self.row.len(), self.down_columns.len());
        let groups = self.rows.len() / filled;
        for first_bin in 0..groups {
            self.transform_columns(taps.clone(), first_bin);
            for place in 0..filled {
                let bin = first_bin + place * groups;
                self.transform_row(place, bin);
                let start = self.rows[bin] * width;
                for (index, &bin) in self.bins.iter().enumerate() {
                    emit(start + index, self.row[bin]);
                }
            }
        }
    }

    /// Columns that are mostly zeros need only a short transform for evenly spaced bins. This gives
    /// those from `first_bin` on.
    fn transform_columns(&mut self, taps: impl Iterator<Item = Complex64>, first_bin: usize) {
        let (width, height, filled) = (self.row.len(), self.rows.len(), self.down_columns.len());
        let quarters = 4 * first_bin as i64 - self.lowered;
        let mut factor = Complex64::ZERO;
        self.points.fill(Complex64::ZERO);
        for (index, tap) in taps.enumerate() {
            let (row, column) = (index >> width.ilog2(), index & (width - 1));
            if column == 0 {
                factor = root(-quarters * row as i64, 4 * height as u32) / (width * height) as f64;
            }
            // A right-angled transform takes twice as many taps as it has points.
            self.points[column * filled + (row & (filled - 1))] += tap * factor;
        }
        self.down_columns.process_with_scratch(&mut self.points, &mut self.scratch);
    }

    /// Takes row `place` of the points, which is their columns' `bin`, into `row` and transforms it.
    fn transform_row(&mut self, place: usize, bin: usize) {
        let columns = self.points.chunks_exact(self.down_columns.len());
        for (value, column) in self.row.iter_mut().zip(columns) {
            *value = column[place];
        }
        let quarters = 4 * bin as i64 - self.lowered;
        if quarters != 0 {
            let order = 4 * (self.row.len() * self.rows.len()) as u32;
            let twiddle = |column: usize| root(-quarters * column as i64, order);
            let within: [_; RUN] = std::array::from_fn(twiddle);
            for (run, values) in self.row.chunks_exact_mut(RUN).enumerate() {
                let start = twiddle(run * RUN);
                values.iter_mut().zip(within).for_each(|(value, within)| *value *= start * within);
            }
        }
        self.along_rows.process_with_scratch(&mut self.row, &mut self.scratch);
    }
}
