//! One filter on whichever engine a call goes to.

use std::sync::{Arc, OnceLock};

use crate::cpu::CpuFilter;
use crate::gpu::{GpuFilter, Queue, Tuning};
use crate::problem::Filter;
use crate::runtime::Foreign;
use crate::size::Bytes;

pub(crate) struct Engines {
    pub filter: Filter,
    pub(super) cpu: CpuFilter,
    /// Made on first use, since an automatic device may never start CUDA.
    gpu: OnceLock<GpuFilter>,
    taps: Arc<Bytes>,
    tuning: Tuning,
    baked: Option<Foreign>,
}

impl Engines {
    /// `taps` are in the filter's precision, row after row. A correlation has already reversed them.
    pub fn new(filter: Filter, taps: Bytes, tuning: Tuning, baked: Option<Foreign>) -> Self {
        let taps = Arc::new(taps);
        Self {
            filter,
            cpu: CpuFilter::new(filter, taps.clone()),
            gpu: OnceLock::new(),
            taps,
            tuning,
            baked,
        }
    }

    /// The engine for `queue`, which must be that of this filter's device.
    pub(super) fn on(&self, queue: &Queue) -> &GpuFilter {
        let Self { filter, taps, tuning, baked, .. } = self;
        self.gpu.get_or_init(|| {
            GpuFilter::new(&queue.allocator, *filter, taps.clone(), tuning, baked.clone())
        })
    }
}
