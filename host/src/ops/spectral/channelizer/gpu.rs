//! A channelizer on a GPU: the choice of its kernels, and their launches.
//!
//! Times are those of `firnace bench` cases in *copies*: multiples of the time to copy the same bytes.

use std::{fmt, iter};

use firnace_kernels::block::branches::{Branches, RUN};
use firnace_kernels::block::frames::RowOrder;
use firnace_kernels::grid::spectral::branches::{self, SumArguments};
use firnace_kernels::grid::spectral::channelize::{
    self, ChannelizeArguments, FINISH_THREADS, FinishArguments, SIZES,
};
use firnace_kernels::thread::index::Divisor;
use firnace_kernels::variants::{CHANNELIZE_F32, FINISH_BANDS_F32};
use firnace_kernels::{Complex, Footprint, Real, Span};

use super::bands::Bands;
use crate::array::{InOut, Method, boxes};
use crate::error::Result;
use crate::exec::cache::Cache;
use crate::exec::sizes::shape;
use crate::exec::{Addresses, Cutter, Launchable, Requirements, arguments};
use crate::ops::fir::gpu::Tables;
use crate::ops::fir::gpu::call::PrefetchDistance;
use crate::ops::fir::problem::Problem;
use crate::ops::spectral::gpu::tables::{Precision, Session, TableName};
use crate::ops::spectral::gpu::transform::GpuTransform;
use crate::runtime::{Allocator, DeviceProperties, Launcher};

/// The outputs of a launch, which its kernels count in 32 bits.
const MOST_OUTPUTS: usize = 1 << 30;

/// Each of several lines gets launches of its own only if it has this many outputs, which fill a GPU.
const LINE_OUTPUTS: usize = 1 << 20;

/// The fewest branches of a block, as a power of two: bands-64 takes 1.06 copies, and 1.10 with twice these.
const BLOCK_BRANCHES_LOG2: u32 = 7;

/// From this many bands on, the frames under a run leave the cache before the next run reads them again.
/// Blocks then go down narrow strips of the branches.
const UNCACHED_BANDS: usize = 1 << 16;

/// The neighbouring branches in such a strip, as a power of two: bands-262144 takes 3.05 copies, and 3.6 with
/// eight times these.
const STRIP_BRANCHES_LOG2: u32 = 7;

/// What a block takes, as base-2 logarithms. A frame is a matrix of `size` rows and `rest` columns: the first
/// kernel transforms its columns, and the second, unless there is only one, its rows.
#[derive(Clone, Copy)]
struct BandTiles {
    size: u32,
    rest: u32,
    /// The neighbouring columns of a block.
    width: u32,
    /// A block's runs, each of [`RUN`] frames.
    runs: u32,
}

impl BandTiles {
    /// For `2^bits` bands: whole frames if a block has the room, or else their columns.
    fn fitting(bits: u32, properties: DeviceProperties) -> Option<Self> {
        let whole =
            Self { size: bits, rest: 0, width: 0, runs: BLOCK_BRANCHES_LOG2.saturating_sub(bits) };
        // Short columns leave room for many side by side, whose samples are neighbours.
        let rest = bits.saturating_sub(4).clamp(6, *SIZES.end());
        let columns = bits.checked_sub(rest).into_iter().flat_map(|size| {
            let widest = BLOCK_BRANCHES_LOG2.saturating_sub(size).max(3).min(rest);
            (0..=widest).rev().map(move |width| Self { size, rest, width, runs: 0 })
        });
        iter::once(whole).chain(columns).find(|tiles| {
            SIZES.contains(&tiles.size)
                && tiles.shared_bytes().max(tiles.finishing().1)
                    <= properties.shared_bytes_per_block
        })
    }

    fn shared_bytes(self) -> u32 {
        ChannelizeArguments::<f32>::shared_bytes(self.size, self.width, self.runs)
    }

    /// The width of a block of the second kernel, and its shared memory.
    fn finishing(self) -> (u32, u32) {
        let width = 12_u32.saturating_sub(self.rest).max(3).min(self.size);
        (width, (size_of::<Complex<f32>>() as u32) << (self.rest + width))
    }
}

/// The prototype's tables, the transform's, and what makes those.
type AllTables<'a> = (&'a Tables, &'a Cache<TableName>, &'a Allocator);

/// The kernels that have been chosen for a call.
pub(super) struct BandKernels<'a> {
    tables: AllTables<'a>,
    transform: &'a GpuTransform,
    bands: Bands,
    /// `None` for the kernels that take any number of bands, and any lines.
    tiles: Option<BandTiles>,
    /// The `outer`, the frames and the `inner` of a launch.
    piece: [usize; 3],
}

impl<'a> BandKernels<'a> {
    pub fn choose(
        tables: AllTables<'a>,
        transform: &'a GpuTransform,
        bands: Bands,
        scratch_bytes: usize,
    ) -> Self {
        let (problem, count) = (&bands.problem, bands.count);
        let is_long =
            problem.inner == 1 && (problem.outer == 1 || problem.length * count >= LINE_OUTPUTS);
        let is_tiled = is_long && count.is_power_of_two() && problem.filter.real_bytes == 4;
        let tiles =
            is_tiled.then(|| BandTiles::fitting(count.ilog2(), tables.0.properties())).flatten();
        let kernels = Self { tables, transform, bands, tiles, piece: problem.shape() };
        let mut cutter = Cutter::new(&kernels.piece, |piece| {
            let frames: usize = piece.iter().product();
            let fits = frames.saturating_mul(transform.row_points()) <= MOST_OUTPUTS
                && (tiles.is_none() || piece[0] == 1);
            if fits { kernels.scratch_bytes(frames) } else { usize::MAX }
        });
        // In this order, the outputs of a launch have no gaps.
        (0..3).for_each(|axis| cutter.shrink(axis, 1, scratch_bytes));
        Self { piece: [0, 1, 2].map(|axis| cutter.piece[axis]), ..kernels }
    }

    /// A transform of one launch works in the output.
    fn scratch_bytes(&self, frames: usize) -> usize {
        if self.tiles.is_some() || self.transform.is_whole() {
            0
        } else {
            self.transform.scratch_bytes(frames)
        }
    }
}

impl fmt::Display for BandKernels<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bands by ", self.bands.count)?;
        match self.tiles {
            Some(BandTiles { rest: 0, .. }) => write!(f, "one kernel"),
            Some(BandTiles { size, rest, .. }) => {
                write!(f, "two kernels, {} x {}", 1 << size, 1 << rest)
            }
            None => write!(f, "sums, then {}", self.transform),
        }
    }
}

impl Launchable for BandKernels<'_> {
    fn requirements(&self) -> Requirements {
        Requirements {
            method: Method::Fft,
            scratch_bytes: self.scratch_bytes(self.piece.iter().product()),
            table_bytes: self.tables.0.bytes()
                + if self.tiles.is_some() { 0 } else { self.transform.table_bytes() },
            ..Requirements::NONE
        }
    }

    fn launch(&self, launcher: Launcher<'_>, at: Addresses) -> Result<()> {
        let (taps, tables, allocator) = self.tables;
        let session = Session { launcher, allocator, tables };
        boxes(self.bands.problem.shape()[..].into(), self.piece[..].into()).try_for_each(|frames| {
            let (bands, offsets) = self.bands.part([0, 1, 2].map(|axis| frames[axis].clone()));
            let (input, output) =
                (at.input + offsets.input as u64, at.output + offsets.output as u64);
            let call = DeviceBands { launcher, tables: taps, bands, input, output };
            match (self.tiles, bands.problem.filter.real_bytes) {
                (Some(tiles), _) => call.in_tiles(tiles),
                (None, 4) => call.in_passes::<f32>(session, self.transform, at.scratch),
                (None, _) => call.in_passes::<f64>(session, self.transform, at.scratch),
            }
        })
    }
}

/// The arrays of one launch.
struct DeviceBands<'a> {
    launcher: Launcher<'a>,
    tables: &'a Tables,
    bands: Bands,
    input: u64,
    output: u64,
}

impl DeviceBands<'_> {
    /// The signal and the taps as the kernels take them, and the number of runs of [`RUN`] frames.
    fn branches<R: Real>(&self) -> Result<(Branches<R>, usize)> {
        let Bands { problem: problem @ Problem { filter, length, .. }, count, .. } = self.bands;
        let (stride, origin) = (num_integer::lcm(count, filter.down), problem.window().start);
        let period = (stride / filter.down).min(length);
        let addresses = InOut { input: self.input, output: self.output };
        let conversion = arguments::conversion(&(&problem).into(), addresses);
        let branches = Branches {
            input: conversion.input,
            shift: conversion.shift,
            samples: problem.samples as i64,
            origin,
            stride: stride as i64,
            taps: self.tables.whole()?,
            tap_stride: Divisor::new(stride.min(filter.len) as u32),
            period: Divisor::new(period as u32),
            bands: count as u32,
            oldest_branch: self.bands.branch_of(origin) as u32,
            down: filter.down as u32,
            frames: length as u32,
        };
        Ok((branches, period * length.div_ceil(period * RUN)))
    }

    fn frames_at<R>(&self, address: u64) -> Span<Complex<R>> {
        Span::new(address, self.bands.outputs() as u64)
    }

    fn in_tiles(&self, tiles @ BandTiles { size, rest, width, runs }: BandTiles) -> Result<()> {
        let ((branches, all_runs), output) = (self.branches()?, self.frames_at(self.output));
        // Two blocks of half the threads overlap their steps, if both fit: bands-512 1.17 copies, and 1.35.
        let lanes = 1_u32 << (runs + size + width);
        let threads = (lanes / 2).max(lanes.min(channelize::THREADS / 2));
        let (groups, strips) = (all_runs.div_ceil(1 << runs), rest - width);
        let launch = shape(&[groups, 1 << strips], threads, tiles.shared_bytes())?;

        let (Bands { problem, count, .. }, properties) =
            (self.bands, self.launcher.stream.gpu().properties());
        let is_cached = count < UNCACHED_BANDS;
        let ahead = PrefetchDistance::FAR.samples::<u8>(properties) / problem.sizes().input as i64;
        // Prefetching pays where the blocks go through the signal in order, and read all of it.
        let is_dense = is_cached && count.is_multiple_of(problem.filter.down);
        let share = ((problem.filter.down * RUN) << runs) >> strips;
        let arguments = ChannelizeArguments {
            branches,
            output,
            lookahead: problem.start + ahead,
            share: if is_dense { share as u32 } else { 0 },
            size,
            rest,
            width,
            runs,
            together: if is_cached { strips } else { strips.min(STRIP_BRANCHES_LOG2 - width) },
            groups: Divisor::new(groups as u32),
        };
        self.launcher.launch(&CHANNELIZE_F32, launch, &arguments, &[Footprint::of(output)])?;
        if rest == 0 {
            return Ok(());
        }
        let (width, shared_bytes) = tiles.finishing();
        let launch = shape(&[problem.length, 1 << (size - width)], FINISH_THREADS, shared_bytes)?;
        let arguments = FinishArguments { frames: output, size, rest, width };
        self.launcher.launch(&FINISH_BANDS_F32, launch, &arguments, &[Footprint::of(output)])
    }

    fn in_passes<R: Precision>(
        &self,
        session: Session<'_>,
        transform: &GpuTransform,
        scratch: u64,
    ) -> Result<()> {
        let ((branches, runs), Bands { problem, count, .. }) = (self.branches()?, self.bands);
        let sums = self.frames_at(if transform.is_whole() { self.output } else { scratch });
        let (rows, inner) = (Divisor::new(runs as u32), Divisor::new(problem.inner as u32));
        let threads = problem.lines() * runs * count;
        let arguments = SumArguments {
            branches,
            sums,
            strides: [problem.input.outer as i64, problem.input.along as i64],
            runs: RowOrder { rows, inner, count: (problem.lines() * runs) as u32 },
            bands: Divisor::new(count as u32),
        };
        let launch = shape(
            &[threads.div_ceil(branches::THREADS as usize)],
            branches::THREADS,
            branches::shared_bytes::<R>(),
        )?;
        self.launcher.launch(
            R::kernels().sum_branches,
            launch,
            &arguments,
            &[Footprint::of(sums)],
        )?;
        transform
            .launch::<R>(session, None, problem.outputs(), (sums.address(), Some(self.output)))
            .map(drop)
    }
}
