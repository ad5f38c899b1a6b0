//! The launches around the passes of a zero-phase filter.

use std::fmt;

use firnace_kernels::grid::levels::{
    EACH, LineTiling, RestoreArguments, SubtractArguments, THREADS,
};
use firnace_kernels::thread::index::Divisor;
use firnace_kernels::variants::{LEVELS_C32, LEVELS_C64, LEVELS_F32, LEVELS_F64};
use firnace_kernels::{Footprint, Shape, Span};

use super::zero_phase::{Restore, Subtract, ZeroPhase};
use crate::array::{InOut, Volume};
use crate::error::Result;
use crate::exec::arguments::{conversion, footprint};
use crate::exec::sizes::{rounded, shape};
use crate::exec::{Addresses, Launchable, Requirements};
use crate::ops::fir::problem::{Problem, Strides};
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

/// Both kernels have the two arrays of levels as their scratch memory.
pub(super) struct SubtractKernel<'a> {
    pub sum: &'a ZeroPhase,
    pub step: &'a Subtract,
    pub level_bytes: usize,
}

pub(super) struct RestoreKernel<'a> {
    pub step: &'a Restore,
    pub level_bytes: usize,
}

/// It comes first in every piece, and so explains the call.
impl fmt::Display for SubtractKernel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sum.fmt(f)
    }
}

impl fmt::Display for RestoreKernel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "levels restored")
    }
}

impl Launchable for SubtractKernel<'_> {
    fn requirements(&self) -> Requirements {
        Requirements { scratch_bytes: 2 * self.level_bytes, ..Requirements::NONE }
    }

    fn launch(
        &self,
        launcher: Launcher<'_>,
        Addresses { input, output, scratch, .. }: Addresses,
    ) -> Result<()> {
        let &Subtract { lines, padded, first, anchor, len, levels, .. } = self.step;
        let levels = scratch + (levels * self.level_bytes) as u64;
        let Problem { filter, outer, inner, .. } = lines;
        let (walk, shape) = walk([outer, len, inner])?;
        with_kernels!(filter, |kernels| {
            let arguments = SubtractArguments {
                input: conversion(&(&lines).into(), InOut { input, output: 0 }).input,
                strides: signed(lines.input),
                padded,
                first,
                anchor,
                output: Span::new(output, (outer * len * inner) as u64),
                levels: Span::new(levels, (outer * inner) as u64),
                tiling: walk,
            };
            let writes = [Footprint::of(arguments.output), Footprint::of(arguments.levels)];
            launcher.launch(kernels.subtract, shape, &arguments, &writes)
        })
    }
}

impl Launchable for RestoreKernel<'_> {
    fn requirements(&self) -> Requirements {
        Requirements { scratch_bytes: 2 * self.level_bytes, ..Requirements::NONE }
    }

    fn launch(
        &self,
        launcher: Launcher<'_>,
        Addresses { input, output, scratch, .. }: Addresses,
    ) -> Result<()> {
        let &Restore { lines, terms, .. } = self.step;
        let levels = [scratch, scratch + self.level_bytes as u64];
        let Problem { filter, outer, length, inner, .. } = lines;
        let ((walk, shape), volume) = (walk([outer, length, inner])?, Volume::from(&lines));
        with_kernels!(filter, |kernels| {
            let arguments = RestoreArguments {
                input: Span::new(input, lines.outputs() as u64),
                output: conversion(&volume, InOut { input: 0, output }).output,
                strides: signed(lines.output),
                levels: terms.map(|(which, _)| Span::new(levels[which], (outer * inner) as u64)),
                gains: terms.map(|(_, gain)| rounded(gain)),
                tiling: walk,
            };
            launcher.launch(kernels.restore, shape, &arguments, &[footprint(&volume, output)])
        })
    }
}

fn signed(Strides { outer, along }: Strides) -> [i64; 2] {
    [outer as i64, along as i64]
}

fn walk([outer, len, inner]: [usize; 3]) -> Result<(LineTiling, Shape)> {
    // A block's worth of neighbours, unless the lines are too short for that.
    let rows = (THREADS as usize).div_ceil(inner).min(len.div_ceil(EACH));
    let tiles = len.div_ceil(EACH * rows);
    let blocks = (outer * tiles * rows * inner).div_ceil(THREADS as usize);
    let [inner, rows, tiles] = [inner, rows, tiles].map(|count| Divisor::new(count as u32));
    let walk = LineTiling { outer: outer as u32, len: len as u32, inner, rows, tiles };
    Ok((walk, shape(&[blocks], THREADS, 0)?))
}
