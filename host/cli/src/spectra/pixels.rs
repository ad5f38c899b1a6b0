//! A spectrogram of any length, shrunk as it arrives to about the size of a picture.

use std::ops::Range;

use ndarray::{Array2, Array3, ArrayView2, Axis, s};

use crate::value::Value;

/// More channels than this are shown as their mean.
pub const MOST_PANELS: usize = 8;
/// When all columns are in use, neighbours are merged.
const COLUMNS: usize = 2048;
const ROWS: usize = 1024;

/// A column is the mean of some frames. A row is the largest of some bins, so that no tone is lost.
pub struct Pixels {
    /// By panel, column and row. Frames that are not finite are left out.
    sums: Array3<f64>,
    counts: Array2<f64>,
    pub channels: usize,
    pub frames: usize,
    frames_per_column: usize,
}

/// The part of `0..len` that falls to one of `count`. It is never empty.
fn part(index: usize, count: usize, len: usize) -> Range<usize> {
    let first = index * len / count;
    first..((index + 1) * len / count).max(first + 1)
}

impl Pixels {
    pub fn new(channels: usize, bins: usize) -> Self {
        let panels = if channels > MOST_PANELS { 1 } else { channels };
        let (sums, counts) =
            (Array3::zeros([panels, COLUMNS, bins.min(ROWS)]), Array2::zeros([panels, COLUMNS]));
        Self { sums, counts, channels, frames: 0, frames_per_column: 1 }
    }

    /// Takes the powers of one frame, with a row for each channel.
    pub fn add<R: Value>(&mut self, frame: ArrayView2<'_, R>) {
        if self.frames == COLUMNS * self.frames_per_column {
            self.merge_columns();
        }
        let (column, (panels, _, rows)) = (self.frames / self.frames_per_column, self.sums.dim());
        for (channel, powers) in frame.rows().into_iter().enumerate() {
            let power = |bin: usize| powers[bin].to_wide().re;
            if (0..powers.len()).map(power).all(f64::is_finite) {
                for (row, sum) in
                    self.sums.slice_mut(s![channel % panels, column, ..]).iter_mut().enumerate()
                {
                    *sum += part(row, rows, powers.len()).map(power).fold(0.0, f64::max);
                }
                self.counts[[channel % panels, column]] += 1.0;
            }
        }
        self.frames += 1;
    }

    fn merge_columns(&mut self) {
        let sums = &self.sums.slice(s![.., ..;2, ..]) + &self.sums.slice(s![.., 1..;2, ..]);
        let counts = &self.counts.slice(s![.., ..;2]) + &self.counts.slice(s![.., 1..;2]);
        self.sums.fill(0.0);
        self.counts.fill(0.0);
        self.sums.slice_mut(s![.., ..COLUMNS / 2, ..]).assign(&sums);
        self.counts.slice_mut(s![.., ..COLUMNS / 2]).assign(&counts);
        self.frames_per_column *= 2;
    }

    pub fn panels(&self) -> usize {
        self.counts.nrows()
    }

    /// The powers of a panel of that many pixels, by column and rising row. Those without a finite frame are NaN.
    pub fn resized(&self, panel: usize, [width, height]: [usize; 2]) -> Array2<f64> {
        let mut powers = Array2::zeros([width, height]);
        for (x, mut pixels) in powers.rows_mut().into_iter().enumerate() {
            let frames = part(x, width, self.frames);
            let columns =
                frames.start / self.frames_per_column..frames.end.div_ceil(self.frames_per_column);
            let count = self.counts.slice(s![panel, columns.clone()]).sum();
            let sums = self.sums.slice(s![panel, columns, ..]).sum_axis(Axis(0));
            for (y, pixel) in pixels.iter_mut().enumerate() {
                *pixel =
                    part(y, height, sums.len()).map(|row| sums[row]).fold(0.0, f64::max) / count;
            }
        }
        powers
    }
}
