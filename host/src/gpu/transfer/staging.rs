//! Copying a piece between the caller's memory and dense staging memory.
//!
//! A piece does not hold the signal's far end, which Wrap reads, nor always enough to reflect. So
//! samples past the ends are written out here, and a cut piece never reaches its kernel's edge rule.

use bytemuck::bytes_of;
use ndarray::ArrayViewMut3;

use super::cut::Piece;
use crate::problem::Problem;
use crate::runtime::is_pinned;

/// The piece's input as three runs: before the signal, within it, and after it.
///
/// They lie in `staged`, except for a middle run that is already dense and pinned in `input`.
pub(super) fn gather<'a>(
    problem: &Problem,
    piece: &Piece,
    input: &'a [u8],
    staged: &'a mut [u8],
) -> [&'a [u8]; 3] {
    let (size, strides, signal_len) =
        (problem.filter.sample_bytes(), problem.input, problem.samples as i64);
    let row_bytes = piece.columns.len() * size;
    let rows_at = |plane: usize, sample: usize, count: usize| {
        let first = plane * strides.outer + sample * strides.along + piece.columns.start;
        &input[first * size..][..count * row_bytes]
    };

    // Only a piece of one plane reaches past the ends.
    let (first, end) = (piece.samples.start, piece.samples.end);
    let inside = 0.clamp(first, end)..signal_len.clamp(first, end);
    let (before, rest) = staged.split_at_mut((inside.start - first) as usize * row_bytes);
    let (middle, after) = rest.split_at_mut(rest.len() - (end - inside.end) as usize * row_bytes);
    let fill = problem.filter.fill();
    let (single, double) = ([fill.re as f32, fill.im as f32], [fill.re, fill.im]);
    let fill =
        &if problem.filter.real_bytes == 4 { bytes_of(&single) } else { bytes_of(&double) }[..size];
    for (margin, from) in [(&mut *before, first), (&mut *after, inside.end)] {
        for (row, index) in margin.chunks_exact_mut(row_bytes).zip(from..) {
            match problem.filter.edge.run_at(problem.samples, index).first {
                Some(sample) => row.copy_from_slice(rows_at(piece.planes.start, sample, 1)),
                None => row.chunks_exact_mut(size).for_each(|sample| sample.copy_from_slice(fill)),
            }
        }
    }
    if inside.is_empty() {
        return [before, middle, after];
    }

    let (sample, count) = (inside.start as usize, (inside.end - inside.start) as usize);
    let rows_touch = strides.along == piece.columns.len();
    if rows_touch && (piece.planes.len() == 1 || strides.outer == count * strides.along) {
        let run = rows_at(piece.planes.start, sample, count * piece.planes.len());
        if is_pinned(run) {
            return [before, run, after];
        }
        middle.copy_from_slice(run);
    } else {
        let run_rows = if rows_touch { count } else { 1 };
        for (staged, plane) in middle.chunks_exact_mut(count * row_bytes).zip(piece.planes.clone())
        {
            for (staged, sample) in staged.chunks_exact_mut(run_rows * row_bytes).zip(sample..) {
                staged.copy_from_slice(rows_at(plane, sample, run_rows));
            }
        }
    }
    [before, middle, after]
}

/// Copies dense bytes out to planes of rows, in runs as long as their layout allows.
pub(super) fn scatter(staged: &[u8], mut output: ArrayViewMut3<'_, u8>) {
    if let Some(output) = output.as_slice_mut() {
        return output.copy_from_slice(staged);
    }
    let (_, rows, row_bytes) = output.dim();
    for (staged, mut plane) in staged.chunks_exact(rows * row_bytes).zip(output.outer_iter_mut()) {
        if let Some(plane) = plane.as_slice_mut() {
            plane.copy_from_slice(staged);
            continue;
        }
        for (staged, row) in staged.chunks_exact(row_bytes).zip(plane.outer_iter_mut()) {
            row.into_slice().expect("a row's bytes are neighbours").copy_from_slice(staged);
        }
    }
}
