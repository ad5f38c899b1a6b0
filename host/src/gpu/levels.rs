//! The launches around the passes of a zero-phase filter.

use firnace_kernels::grid::levels::{EACH, RestoreArguments, SubtractArguments, THREADS, Walk};
use firnace_kernels::variants::{LEVELS_C32, LEVELS_C64, LEVELS_F32, LEVELS_F64};
use firnace_kernels::{Footprint, Shape, Span};

use super::call::array;
use super::sizes::{rounded, shape};
use crate::error::Result;
use crate::problem::{Filter, Restore, Subtract};
use crate::runtime::Launcher;

/// Evaluates `$body` with `$kernels` as those for the samples of `$filter`.
macro_rules! with_kernels {
    ($filter:expr, |$kernels:ident| $body:expr) => {
        with_kernels!($filter, $kernels, $body, (4, 1) LEVELS_F32 (4, _) LEVELS_C32 (_, 1) LEVELS_F64 (_, _) LEVELS_C64)
    };
    ($filter:expr, $kernels:ident, $body:expr, $($sizes:tt $set:ident)*) => {
        match ($filter.real_bytes, $filter.parts) {
            $($sizes => {
                let $kernels = &$set;
                $body
            })*
        }
    };
}

pub(crate) fn subtract_levels(
    launcher: Launcher<'_>,
    filter: &Filter,
    step: &Subtract,
    [input, output, levels]: [u64; 3],
) -> Result<()> {
    let (&Subtract { from: (_, strides), padded, first, anchor, .. }, [outer, len, inner]) =
        (step, step.shape);
    let (walk, shape) = walk(step.shape)?;
    with_kernels!(filter, |kernels| {
        let arguments = SubtractArguments {
            input: array(input, [outer, padded.samples as usize, inner], strides),
            padded,
            first,
            anchor,
            output: Span::new(output, (outer * len * inner) as u64),
            levels: Span::new(levels, (outer * inner) as u64),
            walk,
        };
        let writes = [Footprint::of(arguments.output), Footprint::of(arguments.levels)];
        launcher.launch(kernels.subtract, shape, &arguments, &writes)
    })
}

pub(crate) fn restore_levels(
    launcher: Launcher<'_>,
    filter: &Filter,
    step: &Restore,
    [input, output]: [u64; 2],
    levels: [u64; 2],
) -> Result<()> {
    let (&Restore { strides, terms, .. }, [outer, len, inner]) = (step, step.shape);
    let (walk, shape) = walk(step.shape)?;
    let bytes = |samples: usize| (samples * filter.sample_bytes()) as u64;
    let repeats = [(len as u64, bytes(strides.along)), (outer as u64, bytes(strides.outer))];
    let writes = [Footprint::exact(output, bytes(inner), repeats)];
    with_kernels!(filter, |kernels| {
        let arguments = RestoreArguments {
            input: Span::new(input, (outer * len * inner) as u64),
            output: array(output, step.shape, strides),
            levels: terms.map(|(which, _)| Span::new(levels[which], (outer * inner) as u64)),
            gains: terms.map(|(_, gain)| rounded(gain)),
            walk,
        };
        launcher.launch(kernels.restore, shape, &arguments, &writes)
    })
}

fn walk(array @ [outer, len, inner]: [usize; 3]) -> Result<(Walk, Shape)> {
    // A block's worth of neighbours, unless the lines are too short for that.
    let rows = (THREADS as usize).div_ceil(inner).min(len.div_ceil(EACH));
    let tiles = len.div_ceil(EACH * rows);
    let blocks = (outer * tiles * rows * inner).div_ceil(THREADS as usize);
    let walk = Walk { shape: array.map(|len| len as u32), rows: rows as u32, tiles: tiles as u32 };
    Ok((walk, shape(&[blocks], THREADS, 0)?))
}
