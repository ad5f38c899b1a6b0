//! A rank filter by its definition: gather each window, and sort it.

use std::cmp::Ordering;

use ndarray::{ArrayD, ArrayViewD, Dimension};

use crate::array::Edge;
use crate::ops::fir::reference::sample_at;

/// Sample number `rank` of each window, in rising order. The `footprint` has as many axes as the `input`, and an origin
/// for each, as in `scipy.ndimage.rank_filter`.
///
/// A window that holds a NaN gives one. If it `omits_nan`, the rank instead lies as far up among the other samples.
///
/// # Panics
///
/// If the footprint has no such rank, or the numbers of axes differ.
pub fn rank_filter<E: Copy + Default + PartialOrd>(
    input: ArrayViewD<'_, E>,
    (footprint, origins): (ArrayViewD<'_, bool>, &[isize]),
    rank: usize,
    edge: Edge<E>,
    omits_nan: bool,
) -> ArrayD<E> {
    let fill = if let Edge::Constant(value) = edge { value } else { E::default() };
    let cells: Vec<_> =
        footprint.indexed_iter().filter(|(_, is_in)| **is_in).map(|(cell, _)| cell).collect();
    ArrayD::from_shape_fn(input.raw_dim(), |output| {
        let sample = |cell: &ndarray::IxDyn| {
            let mut index = output.clone();
            for (axis, place) in index.slice_mut().iter_mut().enumerate() {
                let before = footprint.shape()[axis] as isize / 2 + origins[axis];
                *place = sample_at(
                    &edge,
                    input.shape()[axis] as i64,
                    (*place + cell[axis]) as i64 - before as i64,
                )?;
            }
            Some(input[index])
        };
        let window = cells.iter().map(|cell| sample(cell).unwrap_or(fill));
        let (mut numbers, nans): (Vec<E>, Vec<E>) =
            window.partition(|value| value.partial_cmp(value).is_some());
        if numbers.is_empty() || (!nans.is_empty() && !omits_nan) {
            return nans[0];
        }
        numbers.sort_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
        numbers[((rank as f64 + 0.5) * numbers.len() as f64 / cells.len() as f64) as usize]
    })
}
