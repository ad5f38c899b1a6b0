//! The launches of a call.

use std::fmt;

use bytemuck::cast_slice;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::resample::{ResampleArguments, TERMS, THREADS};
use firnace_kernels::thread::index::Divisor;
use firnace_kernels::variants::{RESAMPLE_C32, RESAMPLE_C64, RESAMPLE_F32, RESAMPLE_F64};
use firnace_kernels::{Kernel, Span};

use super::resampler::Resampling;
use super::sinc::Sinc;
use super::timing::advanced;
use crate::array::{Volume, boxes};
use crate::error::Result;
use crate::exec::arguments::{conversion, footprint};
use crate::exec::cache::kept;
use crate::exec::simd::Real;
use crate::exec::sizes::{count, shape};
use crate::exec::{Addresses, LAUNCH_OUTPUTS, Launchable, Requirements, launches};
use crate::ops::fir::gpu::call::lines_of;
use crate::ops::fir::problem::{ALONG, Part};
use crate::runtime::{Allocator, Launcher};
use crate::size;

/// Fitted: what a multiprocessor takes for each tap of an output. Loading the cubics sets the pace.
const TAP_CYCLES: f64 = 0.2;

pub(super) struct CubicKernel<'a> {
    pub call: &'a Resampling<'a>,
    pub allocator: &'a Allocator,
}

impl CubicKernel<'_> {
    fn cubics<R: Real>(&self) -> Result<Span<R>> {
        let (sinc, cell) = (&self.call.resampler.sinc, &self.call.resampler.gpu_cubics);
        let table = kept(cell, || {
            let mut cubics: Vec<[R; TERMS]> = size::zeros(sinc.taps * sinc.phases)?;
            sinc.tabulate(|tap, phase, cubic| cubics[tap * sinc.phases + phase] = cubic);
            self.allocator.upload_table(cast_slice(&cubics))
        })?;
        Ok(Span::new(table.address(), sinc.len() as u64))
    }

    fn launch_by<T: Packed<Real: Real>>(
        &self,
        kernel: &Kernel<ResampleArguments<T>>,
        launcher: Launcher<'_>,
        at: Addresses,
    ) -> Result<()> {
        let (Resampling { resampler, problem, clock }, cubics) = (self.call, self.cubics()?);
        let Sinc { taps, phases, lanes, .. } = resampler.sinc;
        let parts = launches(launcher.stream.gpu().properties(), self.requirements().microseconds)
            .max(problem.outputs().div_ceil(LAUNCH_OUTPUTS / lanes));
        boxes(problem.shape()[..].into(), problem.cut_in(parts)[..].into()).try_for_each(|ranges| {
            let Part { problem, offsets } =
                problem.part([0, 1, 2].map(|axis| ranges[axis].clone()));
            let (volume, addresses) = (Volume::from(&problem), at.arrays().offset_by(offsets));
            let threads = count(&[problem.outputs(), lanes])?;
            let arguments = ResampleArguments {
                clock: advanced(*clock, ranges[ALONG].start as u64, 0),
                conversion: conversion(&volume, addresses),
                lines: lines_of(&problem, addresses),
                cubics,
                taps: taps as u32,
                phases: phases as u32,
                lanes_log2: lanes.ilog2(),
                shape: [problem.inner, problem.length].map(|len| Divisor::new(len as u32)),
                outputs: problem.outputs() as u32,
            };
            let shape = shape(&[threads.div_ceil(THREADS) as usize], THREADS, 0)?;
            launcher.launch(kernel, shape, &arguments, &[footprint(&volume, addresses.output)])
        })
    }
}

impl Launchable for CubicKernel<'_> {
    fn requirements(&self) -> Requirements {
        let Resampling { resampler, problem, .. } = self.call;
        let (card, real_bytes) =
            (self.allocator.stream().gpu().properties(), problem.filter.real_bytes);
        let lanes = if real_bytes == 4 { card.f32_lanes } else { card.f64_lanes };
        let each = TAP_CYCLES.max((TERMS + problem.filter.parts) as f64 / f64::from(lanes));
        let cycles = problem.outputs() as f64 * resampler.sinc.taps as f64 * each;
        Requirements {
            table_bytes: resampler.sinc.len() * real_bytes,
            microseconds: cycles / f64::from(card.multiprocessors * card.megahertz),
            ..Requirements::NONE
        }
    }

    fn launch(&self, launcher: Launcher<'_>, at: Addresses) -> Result<()> {
        let filter = &self.call.problem.filter;
        match (filter.real_bytes, filter.parts) {
            (4, 1) => self.launch_by(&RESAMPLE_F32, launcher, at),
            (4, _) => self.launch_by(&RESAMPLE_C32, launcher, at),
            (_, 1) => self.launch_by(&RESAMPLE_F64, launcher, at),
            _ => self.launch_by(&RESAMPLE_C64, launcher, at),
        }
    }
}

impl fmt::Display for CubicKernel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Sinc { taps, phases, .. } = self.call.resampler.sinc;
        write!(f, "kernel resample with {taps} taps between {phases} phases")
    }
}
