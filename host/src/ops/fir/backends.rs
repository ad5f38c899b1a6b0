//! One filter's taps, with their tables on the CPU and on a GPU.

use std::sync::{Arc, OnceLock};

use super::cpu::CpuFilter;
use super::gpu::{GpuFilter, Tables};
use super::problem::Problem;
use crate::array::Filter;
use crate::error::{Error, Result};
use crate::exec::Tuning;
use crate::exec::cache::Arena;
use crate::exec::simd::{Real, level_of};
use crate::runtime::{Allocator, Foreign, Launcher};
use crate::size::Bytes;

pub(crate) struct Backends {
    pub filter: Filter,
    correlate: bool,
    /// `None` while only a GPU has the taps.
    host: Option<(Arc<Bytes>, CpuFilter)>,
    /// Made on first use, since an automatic device may never start CUDA.
    gpu: OnceLock<GpuFilter>,
    tuning: Tuning,
    baked: Option<Foreign>,
}

impl Backends {
    /// It has no taps until one of the next two methods has given it some.
    pub fn new(filter: Filter, correlate: bool, tuning: Tuning, baked: Option<Foreign>) -> Self {
        Self { filter, correlate, host: None, gpu: OnceLock::new(), tuning, baked }
    }

    /// `taps` are in the filter's precision, row after row.
    pub fn take_from_host(&mut self, mut taps: Bytes) {
        let Filter { len, real_bytes, tap_parts, .. } = self.filter;
        match real_bytes {
            _ if !self.correlate => {}
            4 => turn_around::<f32>(&mut taps, len, tap_parts),
            _ => turn_around::<f64>(&mut taps, len, tap_parts),
        }
        let taps = Arc::new(taps);
        (self.host, self.gpu) =
            (Some((taps.clone(), CpuFilter::new(self.filter, taps))), OnceLock::new());
    }

    /// Queues the taking of rows that lie `pitch` taps apart from `address` on.
    pub fn take_from_device(
        &mut self,
        allocator: &Allocator,
        launcher: Launcher<'_>,
        address: u64,
        pitch: usize,
    ) -> Result<()> {
        self.gpu(allocator).tables.replace(launcher, address, pitch, self.correlate)?;
        self.host = None;
        Ok(())
    }

    /// Makes ready for taps that each call brings, with their tables in that call's workspace.
    pub fn take_per_call(&mut self, allocator: &Allocator) -> Result<()> {
        let gpu =
            GpuFilter::new(Tables::per_call(allocator.clone(), self.filter)?, &self.tuning, None);
        (self.host, self.gpu) = (None, gpu.into());
        Ok(())
    }

    /// Where its tables lie, if that is in each call's workspace.
    pub fn table_arena(&self) -> Option<&Arena> {
        self.gpu.get()?.tables.arena.as_deref()
    }

    /// The memory that it keeps between calls, on the host and on a GPU together.
    pub fn held_bytes(&self) -> usize {
        let on_host = self.host.as_ref().map_or(0, |(_, cpu)| cpu.held_bytes());
        on_host + self.gpu.get().map_or(0, |gpu| gpu.tables.held_bytes())
    }

    pub fn is_baked(&self) -> bool {
        self.baked.is_some()
    }

    pub fn is_on_host(&self) -> bool {
        self.host.is_some()
    }

    pub fn host_taps(&self) -> Option<&[u8]> {
        self.host.as_ref().map(|(taps, _)| &taps[..])
    }

    /// Whether it has taps on the host that read the same backwards, but for rounding.
    pub fn is_symmetric(&self) -> bool {
        self.host_taps().is_some_and(|taps| match self.filter.real_bytes {
            4 => is_symmetric::<f32>(bytemuck::cast_slice(taps), &self.filter),
            _ => is_symmetric::<f64>(bytemuck::cast_slice(taps), &self.filter),
        })
    }

    pub fn cpu(&self) -> Result<&CpuFilter> {
        let refusal = || Error::unsupported("running on the CPU", "the taps are on a GPU");
        self.host.as_ref().map(|(_, cpu)| cpu).ok_or_else(refusal)
    }

    /// `problem` without the taps that meet no sample, unless they are baked into a kernel, summed by parts or a box.
    pub fn trimmed(&self, problem: Problem) -> Problem {
        let is_whole = self.is_baked() || self.filter.gain.is_some() || self.filter.is_box;
        if is_whole || problem.outputs() == 0 {
            return problem;
        }
        // A forced kernel may need the lines as they are.
        problem
            .as_scaling()
            .filter(|_| self.tuning.kernel.is_none())
            .unwrap_or_else(|| problem.trimmed())
    }

    /// The first `allocator` that it gets holds its tables, and so must be that of this filter's device.
    pub fn gpu(&self, allocator: &Allocator) -> &GpuFilter {
        let Self { filter, host, tuning, baked, .. } = self;
        self.gpu.get_or_init(|| {
            let taps = host.as_ref().map(|(taps, _)| taps.clone());
            GpuFilter::new(Tables::new(allocator.clone(), *filter, taps), tuning, baked.clone())
        })
    }
}

fn is_symmetric<R: Real>(reals: &[R], &Filter { len, tap_parts, .. }: &Filter) -> bool {
    reals.chunks_exact(len * tap_parts).all(|row| {
        let (backwards, rounding) = (row.rchunks(tap_parts).flatten(), 1e-6 * level_of(row).into());
        row.iter().zip(backwards).all(|(&tap, &other)| (tap - other).abs().into() <= rounding)
    })
}

/// Reverses and conjugates each row, which turns a correlation into a convolution.
fn turn_around<R: bytemuck::Pod + std::ops::Neg<Output = R>>(
    taps: &mut [u8],
    len: usize,
    parts: usize,
) {
    for row in bytemuck::cast_slice_mut::<_, R>(taps).chunks_exact_mut(len * parts) {
        row.reverse();
        if parts == 2 {
            row.as_chunks_mut().0.iter_mut().for_each(|tap: &mut [R; 2]| *tap = [tap[1], -tap[0]]);
        }
    }
}
