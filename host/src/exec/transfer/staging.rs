//! Copying a piece between the caller's memory and dense staging memory.

use ndarray::{ArrayViewMutD, Ix2};

use super::pieces::Piece;
use super::uncached;
use crate::array::{StridedRun, Volume, copy_elements};
use crate::runtime::is_pinned;

/// The piece's input as three runs. They lie in `staged`, except for a middle one that is most of the
/// piece, and already dense and pinned in `input`.
pub(super) fn gather<'a>(
    volume: &Volume,
    piece: &Piece,
    input: &'a [u8],
    staged: &'a mut [u8],
) -> [&'a [u8]; 3] {
    let (size, mut done, mut direct) = (volume.sizes().input, 0, None);
    volume.for_each_run(&piece.samples, &mut |StridedRun { first, step, len }| {
        let first = first.expect("the kernels add an edge's constant");
        let run = || &input[first * size..][..len * size];
        if step == 1 && 2 * len * size > staged.len() && is_pinned(run()) {
            direct = Some((done * size, run()));
        } else if step == 1 {
            uncached::copy(run(), &mut staged[done * size..][..len * size]);
        } else {
            copy_elements(size, len, (input, first, step), (staged, done, 1));
        }
        done += len;
    });
    let (at, run) = direct.unwrap_or((0, &[]));
    [&staged[..at], run, &staged[at + run.len()..]]
}

/// Copies dense bytes out to an array of bytes, in runs as long as its layout allows.
pub(super) fn scatter(staged: &[u8], mut output: ArrayViewMutD<'_, u8>) {
    if let Some(output) = output.as_slice_mut() {
        return uncached::copy(staged, output);
    }
    let parts = staged.chunks_exact(staged.len() / output.shape()[0]);
    match output.view_mut().into_dimensionality::<Ix2>() {
        Ok(mut rows) => parts.zip(rows.outer_iter_mut()).for_each(|(staged, row)| {
            row.into_slice().expect("a row's bytes are neighbours").copy_from_slice(staged);
        }),
        Err(_) => {
            parts.zip(output.outer_iter_mut()).for_each(|(staged, part)| scatter(staged, part))
        }
    }
}
