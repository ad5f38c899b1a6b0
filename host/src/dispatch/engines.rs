//! One filter on whichever engine a call goes to.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use crate::cpu::CpuFilter;
use crate::error::{Error, Result};
use crate::gpu::{Arena, GpuFilter, Queue, Tuning};
use crate::problem::Filter;
use crate::runtime::{Foreign, Launcher};
use crate::size::Bytes;

pub(crate) struct Engines {
    pub filter: Filter,
    /// Whether a dropped handle's call may still be reading the tables, on another stream.
    pub has_stray_readers: AtomicBool,
    correlate: bool,
    /// `None` while only a GPU has the taps.
    host: Option<(Arc<Bytes>, CpuFilter)>,
    /// Made on first use, since an automatic device may never start CUDA.
    gpu: OnceLock<GpuFilter>,
    tuning: Tuning,
    baked: Option<Foreign>,
}

impl Engines {
    /// It has no taps until one of the next two methods has given it some.
    pub fn new(filter: Filter, correlate: bool, tuning: Tuning, baked: Option<Foreign>) -> Self {
        Self {
            filter,
            has_stray_readers: false.into(),
            correlate,
            host: None,
            gpu: OnceLock::new(),
            tuning,
            baked,
        }
    }

    /// The same filter without taps, to plan for another queue.
    pub(super) fn unplanned(&self) -> Self {
        Self::new(self.filter, self.correlate, self.tuning.clone(), self.baked.clone())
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
        queue: &Queue,
        launcher: Launcher<'_>,
        address: u64,
        pitch: usize,
    ) -> Result<()> {
        if *self.has_stray_readers.get_mut() {
            launcher.stream.follow_dropped_fences()?;
            self.has_stray_readers = false.into();
        }
        self.on(queue).replace_taps(launcher, address, pitch, self.correlate)?;
        self.host = None;
        Ok(())
    }

    /// Makes ready for taps that each call brings, with their tables in that call's workspace.
    pub fn take_per_call(&mut self, queue: &Queue) -> Result<()> {
        let gpu = GpuFilter::per_call(&queue.allocator, self.filter, &self.tuning)?;
        (self.host, self.gpu) = (None, gpu.into());
        Ok(())
    }

    /// Where its tables lie, if that is in each call's workspace.
    pub fn table_arena(&self) -> Option<&Arena> {
        self.gpu.get()?.table_arena()
    }

    /// The memory that it keeps between calls, on the host and on a card together.
    pub fn held_bytes(&self) -> usize {
        let on_host = self.host.as_ref().map_or(0, |(_, cpu)| cpu.held_bytes());
        on_host + self.gpu.get().map_or(0, GpuFilter::held_bytes)
    }

    pub fn is_baked(&self) -> bool {
        self.baked.is_some()
    }

    pub(super) fn is_on_host(&self) -> bool {
        self.host.is_some()
    }

    pub(super) fn host_taps(&self) -> Option<&[u8]> {
        self.host.as_ref().map(|(taps, _)| &taps[..])
    }

    pub(super) fn cpu(&self) -> Result<&CpuFilter> {
        let refusal = || Error::unsupported("running on the CPU", "the taps are on a card");
        self.host.as_ref().map(|(_, cpu)| cpu).ok_or_else(refusal)
    }

    /// The engine for `queue`, which must be that of this filter's device.
    pub(super) fn on(&self, queue: &Queue) -> &GpuFilter {
        let Self { filter, host, tuning, baked, .. } = self;
        self.gpu.get_or_init(|| {
            let taps = host.as_ref().map(|(taps, _)| taps.clone());
            GpuFilter::new(&queue.allocator, *filter, taps, tuning, baked.clone())
        })
    }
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
