//! A channelizer on a GPU: the choice of its kernels, and their launches.
//!
//! Times are those of `firnace bench` cases in *floors*: multiples of the time to copy the same bytes.

use std::{fmt, iter, mem};

use firnace_kernels::block::branches::{Branches, RUN};
use firnace_kernels::grid::any_bands::{self, MergeArguments, SumArguments};
use firnace_kernels::grid::channelize::{
    self, ChannelizeArguments, FINISH_THREADS, FinishArguments, SIZES,
};
use firnace_kernels::thread::index::Divisor;
use firnace_kernels::variants::{
    CHANNELIZE_F32, FINISH_BANDS_F32, MERGE_BINS_F32, MERGE_BINS_F64, SUM_BRANCHES_F32,
    SUM_BRANCHES_F64,
};
use firnace_kernels::{Complex, Footprint, Kernel, Real, Span};

use super::bands::Bands;
use crate::array::{InOut, Method};
use crate::error::Result;
use crate::exec::sizes::shape;
use crate::exec::{Addresses, Launchable, Requirements, arguments};
use crate::ops::fir::gpu::Tables;
use crate::ops::fir::gpu::call::PrefetchDistance;
use crate::ops::fir::problem::Problem;
use crate::runtime::{DeviceProperties, Launcher};
use crate::size::parts;

/// The outputs of a launch, which its kernels count in 32 bits.
const MOST_OUTPUTS: usize = 1 << 30;

/// A pass for any number of bands takes factors up to this together. Each pass is a trip through memory.
const LARGEST_RADIX: usize = 16;

/// The fewest branches of a block, as a power of two: bands-64 takes 1.06 floors, and 1.10 with twice these.
const BLOCK_BRANCHES_LOG2: u32 = 7;

/// From this many bands on, the frames under a run leave the cache before the next run reads them again.
/// Blocks then go down narrow strips of the branches.
const UNCACHED_BANDS: usize = 1 << 16;

/// The neighbouring branches in such a strip, as a power of two: bands-262144 takes 3.05 floors, and 3.6 with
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

/// The kernels that have been chosen for a call.
pub(super) struct BandKernels<'a> {
    tables: &'a Tables,
    bands: Bands,
    /// `None` for the kernels that take any number of bands.
    tiles: Option<BandTiles>,
    /// The most frames that go through the kernels at a time.
    frames: usize,
}

impl<'a> BandKernels<'a> {
    pub fn choose(tables: &'a Tables, bands: Bands, scratch_bytes: usize) -> Self {
        let properties = tables.properties();
        let is_tiled = bands.count.is_power_of_two() && bands.problem.filter.real_bytes == 4;
        let tiles = is_tiled.then(|| BandTiles::fitting(bands.count.ilog2(), properties)).flatten();
        let room = if tiles.is_some() { usize::MAX } else { scratch_bytes / bands.frame_bytes() };
        let frames = room.min(MOST_OUTPUTS / bands.count).clamp(1, bands.problem.length);
        Self { tables, bands, tiles, frames }
    }
}

/// The radix of each pass over `points`.
fn radices(mut points: usize) -> impl Iterator<Item = usize> {
    iter::from_fn(move || {
        let small = (2..=LARGEST_RADIX).rev();
        let mut factors = small.chain(2..=points.isqrt()).chain((points > 1).then_some(points));
        let radix = factors.find(|&radix| points.is_multiple_of(radix))?;
        points /= radix;
        Some(radix)
    })
}

impl fmt::Display for BandKernels<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bands by ", self.bands.count)?;
        match self.tiles {
            Some(BandTiles { rest: 0, .. }) => write!(f, "one kernel"),
            Some(BandTiles { size, rest, .. }) => {
                write!(f, "two kernels, {} x {}", 1 << size, 1 << rest)
            }
            None => {
                write!(
                    f,
                    "sums, then passes of radix {:?}",
                    Vec::from_iter(radices(self.bands.count))
                )
            }
        }
    }
}

impl Launchable for BandKernels<'_> {
    fn requirements(&self) -> Requirements {
        let frame_bytes = if self.tiles.is_some() { 0 } else { self.bands.frame_bytes() };
        Requirements {
            method: Method::Fft,
            scratch_bytes: self.frames * frame_bytes,
            table_bytes: self.tables.bytes() + frame_bytes,
            ..Requirements::NONE
        }
    }

    fn launch(&self, launcher: Launcher<'_>, at: Addresses) -> Result<()> {
        let (Self { tables, bands, .. }, Addresses { input, scratch, .. }) = (self, at);
        parts(bands.problem.length, self.frames).try_for_each(|frames| {
            let output = at.output + (frames.start * bands.frame_bytes()) as u64;
            let call = DeviceBands { launcher, tables, bands: bands.part(frames), input, output };
            match (self.tiles, bands.problem.filter.real_bytes) {
                (Some(tiles), _) => call.in_tiles(tiles),
                (None, 4) => call.in_passes(&SUM_BRANCHES_F32, &MERGE_BINS_F32, scratch),
                (None, _) => call.in_passes(&SUM_BRANCHES_F64, &MERGE_BINS_F64, scratch),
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
        // Two blocks of half the threads overlap their steps, if both fit: bands-512 1.17 floors, and 1.35.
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

    /// Goes back and forth between the output and `scratch`, and ends in the output.
    fn in_passes<R: Real>(
        &self,
        sum: &Kernel<SumArguments<R>>,
        merge: &Kernel<MergeArguments<R>>,
        scratch: u64,
    ) -> Result<()> {
        let ((branches, runs), count) = (self.branches()?, self.bands.count);
        let launch = |threads: usize, shared_bytes| {
            shape(
                &[threads.div_ceil(any_bands::THREADS as usize)],
                any_bands::THREADS,
                shared_bytes,
            )
        };
        let [mut output, mut input] = [self.output, scratch].map(|address| self.frames_at(address));
        if radices(count).count() % 2 == 1 {
            mem::swap(&mut input, &mut output);
        }
        let (bands, roots) =
            (Divisor::new(count as u32), self.tables.twiddles.of_circle(count as u32)?);
        self.launcher.launch(
            sum,
            launch(runs * count, any_bands::shared_bytes::<R>())?,
            &SumArguments { branches, sums: output, bands },
            &[Footprint::of(output)],
        )?;
        let mut after = Divisor::new(1);
        for radix in radices(count) {
            mem::swap(&mut input, &mut output);
            let before = after;
            after = Divisor::new(before.count * radix as u32);
            self.launcher.launch(
                merge,
                launch(self.bands.outputs(), 0)?,
                &MergeArguments { input, output, roots, bands, before, after },
                &[Footprint::of(output)],
            )?;
        }
        Ok(())
    }
}
