//! A matrix of weights on the bins, such as a mel filter bank.

use ndarray::ArrayView2;

use crate::error::{Error, Result};
use crate::size;

const MOST_WEIGHTS: usize = 1 << 28;

/// Of each band, it keeps the weights from the first that is not zero to the last.
#[derive(Debug)]
pub struct BandMatrix {
    pub(super) bins: usize,
    /// For each band its first bin, and where its weights start. Then where the last end, in the same form.
    pub(super) runs: Vec<[u32; 2]>,
    pub(super) weights: Vec<f64>,
}

impl BandMatrix {
    /// From a row for each band, with a column for each bin.
    pub fn new<H: Copy + Into<f64>>(matrix: ArrayView2<'_, H>) -> Result<Self> {
        if matrix.is_empty() {
            let what = format!("band weights of shape {:?}", matrix.shape());
            return Err(Error::unsupported(
                what,
                "they need a row for each band, and a column for each bin",
            ));
        }
        size::at_most("the number of band weights", matrix.len() as u128, MOST_WEIGHTS)?;
        let (mut runs, mut weights) = (Vec::new(), Vec::new());
        for row in matrix.rows() {
            // A band of zeros keeps one, so that a NaN reaches it too.
            let first = row.iter().position(|&weight| weight.into() != 0.0).unwrap_or(0);
            let last = row.iter().rposition(|&weight| weight.into() != 0.0).unwrap_or(0);
            runs.push([first as u32, weights.len() as u32]);
            size::reserve(&mut weights, last + 1 - first)?;
            weights.extend((first..=last).map(|bin| row[bin].into()));
        }
        runs.push([0, weights.len() as u32]);
        Ok(Self { bins: matrix.ncols(), runs, weights })
    }

    pub(super) fn count(&self) -> usize {
        self.runs.len() - 1
    }

    /// Each band's first bin and its weights.
    pub(super) fn rows(&self) -> impl Iterator<Item = (usize, &[f64])> {
        self.runs.windows(2).map(|pair| {
            (pair[0][0] as usize, &self.weights[pair[0][1] as usize..pair[1][1] as usize])
        })
    }
}
