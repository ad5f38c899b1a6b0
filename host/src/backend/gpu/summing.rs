//! Launching the kernels that sum tap by tap.

use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::column::{self, ColumnArguments};
use firnace_kernels::grid::decimate::{self, DecimateArguments};
use firnace_kernels::grid::direct::{self, DirectArguments};
use firnace_kernels::grid::lines::Filters;
use firnace_kernels::grid::polyphase::{self, PolyphaseArguments};
use firnace_kernels::grid::simple::SimpleArguments;
use firnace_kernels::{Plain, Span};

use super::engine::Typed;
use super::job::{Job, shape};
use crate::backend::accelerator::Queue;
use crate::error::Result;

impl<T: Packed, H: Plain> Typed<T, H> {
    const VECTOR: usize = 16 / size_of::<T>();

    pub(super) fn simple(&self, queue: &mut Queue, job: &Job<T>) -> Result<()> {
        let kernel = self.planner.kernels.direct.simple;
        let outputs = job.outer * job.length() * job.inner;
        let threads = kernel.max_threads().min(outputs.min(1 << 10).next_multiple_of(32) as u32);
        let arguments = SimpleArguments {
            lines: if job.inner == 1 { job.along_rows(self.ahead()) } else { job.lines },
            filters: self.tables.reversed(job.filters)?,
            per_inner: (job.filters.per_inner * self.tables.reversed_pitch()) as i64,
            inner: job.inner as u64,
            outputs: outputs as u64,
            up: self.planner.up as u64,
            down: self.planner.down as u64,
            reach: (self.planner.taps as usize).div_ceil(self.planner.up) as i64,
        };
        let shape = shape(&[outputs.div_ceil(threads as usize)], threads, 0)?;
        queue.launch(kernel, shape, &arguments, &[job.writes()])
    }

    pub(super) fn direct(
        &self,
        queue: &mut Queue,
        job: &Job<T>,
        threads: u32,
        stage: u32,
    ) -> Result<()> {
        let tiles = job.aligned_tiles(threads, direct::VECTORS);
        let shape =
            shape(&[job.outer, tiles], threads, direct::shared_bytes::<T, H>(threads, stage))?;
        let filters = self.tables.reversed(job.filters)?;
        let arguments = DirectArguments { lines: job.lines, filters, tiles: tiles as u32, stage };
        queue.launch(self.planner.kernels.direct.direct, shape, &arguments, &[job.writes()])
    }

    pub(super) fn baked(&self, queue: &mut Queue, job: &Job<T>, threads: u32) -> Result<()> {
        let kernel = self.baked.as_ref().expect("only a baked filter is given a baked recipe");
        let (taps, tiles) = (self.planner.taps, job.aligned_tiles(threads, direct::VECTORS));
        let shape =
            shape(&[job.outer, tiles], threads, direct::shared_bytes::<T, H>(threads, taps))?;
        let filters = Filters { span: Span::new(0, 0), per_outer: 0, taps };
        let arguments =
            DirectArguments { lines: job.lines, filters, tiles: tiles as u32, stage: taps };
        kernel.launch(queue, shape, &arguments, &[job.writes()])
    }

    pub(super) fn decimate(
        &self,
        queue: &mut Queue,
        job: &Job<T>,
        threads: u32,
        phases: u32,
        stage: u32,
    ) -> Result<()> {
        let tiles = job.aligned_tiles(threads, decimate::VECTORS);
        let shared_bytes = decimate::shared_bytes::<T, H>(threads, phases, stage);
        let arguments = DecimateArguments {
            lines: job.along_rows(self.ahead()),
            filters: self.tables.reversed(job.filters)?,
            tiles: tiles as u32,
            down: self.planner.down as u32,
            phases,
            stage,
        };
        let shape = shape(&[job.outer, tiles], threads, shared_bytes)?;
        queue.launch(self.planner.kernels.direct.decimate, shape, &arguments, &[job.writes()])
    }

    pub(super) fn polyphase(
        &self,
        queue: &mut Queue,
        job: &Job<T>,
        threads: u32,
        period: u32,
    ) -> Result<()> {
        let (up, down) = (self.planner.up as u32, self.planner.down as u32);
        let tiles = job.length().div_ceil(polyphase::VECTORS * Self::VECTOR * period as usize);
        let shared_bytes =
            polyphase::shared_bytes::<T>(period * down / up, self.planner.taps.div_ceil(up));
        let (filters, columns) =
            self.tables.phases(job.filters, self.planner.up, self.planner.down)?;
        let arguments = PolyphaseArguments {
            lines: job.along_rows(self.ahead()),
            filters,
            columns,
            tiles: tiles as u32,
            up,
            down,
            period,
        };
        let shape = shape(&[job.outer, tiles], threads, shared_bytes)?;
        queue.launch(self.planner.kernels.direct.polyphase, shape, &arguments, &[job.writes()])
    }

    pub(super) fn column(
        &self,
        queue: &mut Queue,
        job: &Job<T>,
        threads: u32,
        walk: u32,
    ) -> Result<()> {
        let blocks = [job.length().div_ceil(walk as usize), job.inner.div_ceil(32 * Self::VECTOR)];
        let arguments = ColumnArguments {
            lines: job.lines,
            filters: self.tables.reversed(job.filters)?,
            inner: job.inner as i64,
            blocks: blocks.map(|count| count as u32),
            walk,
        };
        let shared_bytes = column::shared_bytes::<H>(threads, self.planner.taps);
        let shape = shape(&[job.outer, blocks[0], blocks[1]], threads, shared_bytes)?;
        queue.launch(self.planner.kernels.direct.column, shape, &arguments, &[job.writes()])
    }
}
