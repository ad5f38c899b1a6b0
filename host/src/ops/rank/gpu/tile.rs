//! The recipes of the kernels that sweep a tile, and the search for its shape.

use firnace_kernels::Span;
use firnace_kernels::grid::rank::maximum::{self, MOST_SWEEPS, MaximumArguments};
use firnace_kernels::grid::rank::networks::{
    FEW, FEW_RUN, Large, Medium, NetworkArguments, Small, Windows,
};
use firnace_kernels::grid::rank::tile::{BATCH, BoxShape, ROW_BYTES, Sweep, Tile, TileAxis};
use firnace_kernels::grid::rank::{AXES, THREADS};
use firnace_kernels::thread::index::Divisor;
use firnace_kernels::variants::{
    MAXIMUM_32, MAXIMUM_64, MAXIMUM_LONG_32, NETWORKS_LARGE_32, NETWORKS_MEDIUM_32,
    NETWORKS_MEDIUM_64, NETWORKS_SMALL_32, NETWORKS_SMALL_64,
};

use super::recipe::{
    LAUNCH_MICROSECONDS, Planner, RankKernel, Recipe, charged, keyed_arrays, window_axis,
};
use crate::array::{Dimension, InOut, PerAxis, Volume, dense_strides};
use crate::exec::Addresses;
use crate::ops::rank::selection::Selection;
use crate::ops::rank::window::offset_of;

/// Up to this many interleaved lines are part of a tile's rows. More are its columns.
const MOST_CHANNELS: usize = 16;
const SECTOR_BYTES: usize = 32;
const CACHE_LINE_BYTES: usize = 128;

// Fitted, in issue slots.
/// For each sample that is loaded, each place that may be stored, each row, and each thread.
const LOAD_SLOTS: f64 = 14.0;
const STORE_SLOTS: f64 = 16.0;
const ROW_SLOTS: f64 = 250.0;
const THREAD_SLOTS: f64 = 150.0;
/// For each byte that a tile loads, and each byte of the arrays.
const LOADED_BYTE_SLOTS: f64 = 3.0;
const ARRAY_BYTE_SLOTS: f64 = 7.0;
/// For each run, each output of each chord of it, and each sample of that.
const RUN_SLOTS: f64 = 45.0;
const CHORD_SLOTS: f64 = 8.0;
const CHORD_SAMPLE_SLOTS: f64 = 3.0;
/// For each output and each sample of its window: by its own network, and by a sort.
const NETWORK_SLOTS: f64 = 7.0;
const SORT_SLOTS: f64 = 16.0;
/// What waits add for a block that has a multiprocessor to itself.
const EXPOSED_WAIT_SHARE: f64 = 3.0;
/// Prefetched tiles are evicted before their use once those in flight fill this share of the cache. Each byte then waits.
const CACHED_SHARE: f64 = 0.3;
const EVICTED_BYTE_SLOTS: f64 = 4.0;

/// The sweeps of a kernel, whatever the tile.
struct Sweeping<'a> {
    planner: Planner<'a>,
    volume: &'a Volume,
    /// The axes without the channels. The last is the columns.
    axes: PerAxis<Dimension>,
    channels: usize,
    /// The axis of each sweep, and the slots that one of its runs takes.
    sweeps: PerAxis<(usize, f64)>,
    /// Whether the one sweep takes the whole window, and not just its own axis.
    is_whole: bool,
    /// Whether a last sweep down the rows stores its own outputs.
    can_store: bool,
    /// The outputs in a run.
    run: usize,
    /// The blocks that its registers leave room for, and the shared memory that it takes beside the tile.
    resident: u32,
    extra_bytes: usize,
}

/// A tile with so many outputs along each axis.
struct Tiling {
    kept: PerAxis<usize>,
    /// The shape of the box as it is loaded, and after the last sweep.
    held: [PerAxis<usize>; 2],
    sweeps: PerAxis<Sweep>,
    /// Where the table, each of the two buffers, and the kernel's own shared memory end.
    ends: [usize; 4],
    blocks: usize,
    /// The slots of all blocks: without regard to whole warps and to waits, and with.
    work: f64,
    cost: f64,
}

impl<'a> Sweeping<'a> {
    fn new(planner: Planner<'a>, volume: &'a Volume, run: usize, resident: u32) -> Self {
        let (mut axes, mut channels) = (volume.axes.clone(), 1);
        match axes[..] {
            [.., last] if last.strides != InOut::both(1) => {
                axes.push(Dimension::batch(&last.filter, 1, InOut::both(1)))
            }
            [.., columns, last]
                if !last.is_filtered()
                    && last.length <= MOST_CHANNELS
                    && columns.strides == InOut::both(last.length) =>
            {
                channels = last.length;
                axes.pop();
            }
            _ => {}
        }
        Self {
            planner,
            volume,
            axes,
            channels,
            sweeps: PerAxis::new(),
            is_whole: true,
            can_store: true,
            run,
            resident,
            extra_bytes: 0,
        }
    }

    fn strides(&self, shape: &[usize]) -> PerAxis<usize> {
        dense_strides(shape.iter().copied()).iter().map(|stride| stride * self.channels).collect()
    }

    /// The axis of the last sweep, if that stores its own outputs.
    fn storing_axis(&self) -> Option<usize> {
        self.sweeps
            .last()
            .map(|sweep| sweep.0)
            .filter(|&number| self.can_store && number + 1 < self.axes.len())
    }

    /// `None` if it is too large for a block.
    fn tiling(&self, kept: &[usize]) -> Option<Tiling> {
        let loaded: PerAxis<_> =
            self.axes.iter().zip(kept).map(|(axis, kept)| kept + axis.filter.len - 1).collect();
        let len_of =
            |shape: &[usize]| shape.iter().copied().fold(self.channels, usize::saturating_mul);
        let (len, threads) = (len_of(&loaded), THREADS as usize);
        if len > BoxShape::MOST {
            return None;
        }
        let (mut shape, mut sweeps) = (loaded.clone(), PerAxis::new());
        let (mut work, mut cost, mut second_len) = (0.0, 0.0, 0);
        for (index, &(number, slots)) in self.sweeps.iter().enumerate() {
            let strides = self.strides(&shape);
            let (stride, along) = (strides[number], kept[number] / self.run);
            let later = self.axes.iter().zip(&strides).skip(number + 1);
            let across: usize = later.map(|(axis, stride)| (axis.filter.len - 1) * stride).sum();
            let inner = if self.is_whole { stride - across } else { stride };
            let runs = shape[..number].iter().product::<usize>() * along * inner;
            sweeps.push(Sweep {
                inner: Divisor::new(inner as u32),
                stride: stride as u32,
                along: Divisor::new(along as u32),
                run_stride: (self.run * stride) as u32,
                outer: [loaded[number], kept[number]].map(|len| (len * stride) as u32),
                runs: runs as u32,
                window: self.axes[number].filter.len as u32,
            });
            shape[number] = kept[number];
            if index + 1 < self.sweeps.len() || self.storing_axis().is_none() {
                second_len = second_len.max(len_of(&shape));
            }
            work += slots * runs as f64;
            cost +=
                slots * runs.next_multiple_of(32).midpoint(runs.next_multiple_of(threads)) as f64;
        }

        let (size, columns) = (self.volume.sizes().input, kept.len() - 1);
        let (rows, padded) =
            (len / loaded[columns] / self.channels, len.next_multiple_of(BATCH * threads));
        let mut end = 0;
        let ends = [
            rows * ROW_BYTES as usize,
            padded * size.max(4),
            second_len * size.max(4),
            self.extra_bytes,
        ]
        .map(|bytes| {
            end += bytes.next_multiple_of(16);
            end
        });
        let properties = self.planner.properties;
        let resident = (properties.shared_bytes_per_block / end as u32).min(self.resident);
        let ragged =
            if kept[columns] < self.axes[columns].length { 2 * SECTOR_BYTES * rows } else { 0 };
        let shared = STORE_SLOTS * len_of(&shape) as f64
            + ROW_SLOTS * rows as f64
            + THREAD_SLOTS * threads as f64
            + LOADED_BYTE_SLOTS * (len * size + ragged) as f64;
        let blocks: usize =
            self.axes.iter().zip(kept).map(|(axis, &kept)| axis.length.div_ceil(kept)).product();
        let in_flight =
            u64::from((resident + 1) * properties.multiprocessors) * (len * size) as u64;
        let is_cached = in_flight as f64 <= CACHED_SHARE * properties.l2_bytes as f64;
        let waits = if is_cached { 0.0 } else { EVICTED_BYTE_SLOTS * (len * size) as f64 };
        (resident > 0).then(|| Tiling {
            kept: kept.into(),
            held: [loaded, shape],
            sweeps,
            ends,
            blocks,
            work: blocks as f64 * (work + shared + LOAD_SLOTS * len as f64),
            cost: charged(properties, blocks, resident as usize, EXPOSED_WAIT_SHARE)
                * (cost + shared + waits + LOAD_SLOTS * padded as f64),
        })
    }

    /// Grows the smallest tile along whichever axis saves the most work for its size, and takes the best on the way.
    fn cheapest(&self) -> Option<Tiling> {
        let columns = self.axes.len() - 1;
        let unit = |number: usize| {
            if self.sweeps.iter().any(|sweep| sweep.0 == number) { self.run } else { 1 }
        };
        let mut kept: PerAxis<_> = (0..=columns).map(unit).collect();
        kept[columns] = kept[columns].max(2);
        // Long rows start on whole sectors; or on cache lines, if the array's do and no runs go along them.
        let size = self.channels * self.volume.sizes().input;
        let aligned = if unit(columns) == 1
            && (self.axes[columns].length * size).is_multiple_of(CACHE_LINE_BYTES)
        {
            CACHE_LINE_BYTES / num_integer::gcd(CACHE_LINE_BYTES, size)
        } else {
            SECTOR_BYTES / num_integer::gcd(SECTOR_BYTES, size.max(4 * self.channels))
        };
        let mut best = self.tiling(&kept)?;
        let (mut work, mut len) = (best.work, best.held[0].iter().product::<usize>());
        loop {
            let grown = (0..=columns)
                .filter(|&number| kept[number] < self.axes[number].length)
                .filter_map(|number| {
                    let (mut kept, length) = (kept.clone(), self.axes[number].length);
                    let whole =
                        num_integer::lcm(unit(number), if number == columns { aligned } else { 1 });
                    let step = if 2 * kept[number] >= whole { whole } else { unit(number) };
                    let fewer = length.div_ceil(length.div_ceil(kept[number]) - 1);
                    let wanted =
                        (kept[number] + kept[number] / 8).max(fewer).next_multiple_of(step);
                    kept[number] = wanted.min(length.next_multiple_of(unit(number)));
                    self.tiling(&kept)
                });
            let len_of = |tiling: &Tiling| tiling.held[0].iter().product::<usize>();
            let gain = |tiling: &Tiling| {
                (work / tiling.work).ln() / (len_of(tiling) as f64 / len as f64).ln()
            };
            let Some(next) = grown.max_by(|a, b| gain(a).total_cmp(&gain(b))) else {
                return Some(best);
            };
            (kept, work, len) = (next.kept.clone(), next.work, len_of(&next));
            if next.cost < best.cost {
                best = next;
            }
        }
    }

    /// The bytes from a tile to one whose block starts a little later, when half the multiprocessors have taken another.
    fn lookahead(&self, kept: &[usize]) -> usize {
        let (mut blocks, mut elements) = (self.planner.properties.multiprocessors as usize / 2, 0);
        for (axis, kept) in self.axes.iter().zip(kept).rev() {
            let tiles = axis.length.div_ceil(*kept);
            elements = blocks * kept * axis.strides.input;
            if blocks < tiles {
                break;
            }
            blocks = blocks.div_ceil(tiles);
        }
        elements * self.volume.sizes().input
    }

    fn tile(&self, Tiling { kept, held, ends, .. }: &Tiling) -> Tile {
        let mut axes = self.axes.iter().enumerate().rev().map(|(number, axis)| TileAxis {
            axis: window_axis(axis),
            tiles: Divisor::new(axis.length.div_ceil(kept[number]) as u32),
            kept: kept[number] as u32,
            held: held.each_ref().map(|shape| Divisor::new(shape[number] as u32)),
        });
        let columns = axes.next().expect("a volume has an axis");
        let [loaded, stored] = held.each_ref().map(|shape| {
            let (rows, width) = shape.split_at(shape.len() - 1);
            BoxShape::new((width[0] * self.channels) as u32, rows.iter().product::<usize>() as u32)
        });
        let rows_apart =
            |number: usize| held[1][number + 1..held[1].len() - 1].iter().product::<usize>() as u32;
        let extent = self.volume.extents().input;
        let has_gaps = extent > self.volume.axes.iter().map(|axis| axis.samples).product();
        Tile {
            gapless: if has_gaps {
                columns.axis.extent.samples * self.channels as i64
            } else {
                extent as i64
            },
            has_gaps,
            lookahead: self.lookahead(kept) as u64,
            per_cache_line: (CACHE_LINE_BYTES / self.volume.sizes().input) as u32,
            rows_apart: self.storing_axis().map_or(0, rows_apart),
            arrays: keyed_arrays(self.planner.selection, self.volume, Addresses::default()),
            columns,
            channels: Divisor::new(self.channels as u32),
            loaded,
            stored,
            buffers: [ends[0] as u32, ends[1] as u32],
            rank: self.axes.len() as u32 - 1,
            rows: std::array::from_fn(|_| axes.next().unwrap_or(columns)),
        }
    }

    fn recipe(&self, tiling: &Tiling, kernel: RankKernel) -> Recipe {
        let slots = tiling.cost + ARRAY_BYTE_SLOTS * self.volume.bytes();
        Recipe {
            kernel,
            volume: self.volume.clone(),
            blocks: tiling.blocks,
            shared_bytes: tiling.ends[3] as u32,
            microseconds: LAUNCH_MICROSECONDS + self.planner.properties.microseconds(slots),
        }
    }
}

impl Planner<'_> {
    /// `None` unless a network takes this window.
    pub(super) fn networks(self, volume: &Volume) -> Option<Recipe> {
        let (&Selection { ref window, rank, keys, omits_nan }, first) =
            (self.selection, volume.filtered().next()?);
        let kernels = if keys.bytes == 8 {
            &[(Small::LISTED, &NETWORKS_SMALL_64, 3), (Medium::LISTED, &NETWORKS_MEDIUM_64, 2)][..]
        } else {
            &[
                (Small::LISTED, &NETWORKS_SMALL_32, 4),
                (Medium::LISTED, &NETWORKS_MEDIUM_32, 3),
                (Large::LISTED, &NETWORKS_LARGE_32, 2),
            ]
        };
        let (sections, all) = (volume.axes[first].filter.len, window.count());
        let wanted = [sections, all / sections, rank].map(|len| len as u32);
        let listed = kernels.iter().filter(|_| window.is_box() && !omits_nan).find_map(|kernel| {
            let run = kernel.0.iter().find(|listed| listed[..3] == wanted)?[3];
            Some((kernel, run as usize, all / sections))
        });
        let is_sorted = all <= FEW && !self.selection.is_maximum();
        let (&(_, kernel, resident), run, count) =
            listed.or(is_sorted.then_some((&kernels[0], FEW_RUN, all)))?;
        let each = if listed.is_some() {
            NETWORK_SLOTS * all as f64
        } else {
            SORT_SLOTS * all.next_power_of_two() as f64
        };
        let slots = RUN_SLOTS + run as f64 * each * if keys.bytes == 8 { 3.0 } else { 1.0 };
        let sweeping = Sweeping {
            sweeps: [(first, slots)][..].into(),
            can_store: listed.is_some() && count > 1,
            ..Sweeping::new(self, volume, run, resident)
        };
        let tiling = sweeping.cheapest()?;

        let (strides, mut places) = (sweeping.strides(&tiling.held[0]), [0; FEW]);
        for (place, index) in places[..count].iter_mut().zip(window.cells()) {
            *place = offset_of(index, &sweeping.axes, &strides) as u32;
        }
        let arguments = NetworkArguments {
            sweep: tiling.sweeps[0],
            tile: sweeping.tile(&tiling),
            count: count as u32,
            places,
            rank: rank as u32,
            is_listed: listed.is_some(),
            omits_nan,
        };
        Some(sweeping.recipe(&tiling, RankKernel::Networks(kernel, Box::new(arguments))))
    }

    /// `None` if the window is too large for a tile.
    pub(super) fn maximum(self, volume: &Volume) -> Option<Recipe> {
        let (window, is_wide) = (&self.selection.window, self.selection.keys.bytes == 8);
        let slots = |run: usize, chords: usize, samples: usize| {
            let sums = CHORD_SLOTS * (run * chords) as f64 + CHORD_SAMPLE_SLOTS * samples as f64;
            RUN_SLOTS + sums * if is_wide { 2.0 } else { 1.0 }
        };
        let chords = if window.is_box() { 0 } else { window.slowest_chords().count() };
        let tiled = |kernel, run, resident| {
            let mut sweeping = Sweeping::new(self, volume, run, resident);
            (sweeping.is_whole, sweeping.extra_bytes) = (chords > 0, 8 * chords);
            sweeping.sweeps = match chords {
                0 => volume
                    .filtered()
                    .rev()
                    .map(|axis| (axis, slots(run, 1, volume.axes[axis].filter.len)))
                    .collect(),
                _ => [(volume.filtered().next()?, slots(run, chords, window.count()))][..].into(),
            };
            Some((sweeping.cheapest()?, sweeping, kernel))
        };
        let is_long = chords == 0
            && volume.filtered().all(|axis| volume.axes[axis].filter.len >= maximum::LONG_RUN);
        let tilings = match is_wide {
            true => [tiled(&MAXIMUM_64, maximum::RUN, 3), None],
            false => [
                tiled(&MAXIMUM_32, maximum::RUN, 4),
                is_long.then(|| tiled(&MAXIMUM_LONG_32, maximum::LONG_RUN, 2)).flatten(),
            ],
        };
        let (tiling, sweeping, kernel) =
            tilings.into_iter().flatten().min_by(|a, b| a.0.cost.total_cmp(&b.0.cost))?;

        let (mut lengths, mut strides) = ([Divisor::new(1); AXES], [0; AXES]);
        for (number, (axis, stride)) in
            sweeping.axes.iter().zip(sweeping.strides(&tiling.held[0])).rev().enumerate()
        {
            (lengths[number], strides[number]) =
                (Divisor::new(axis.filter.len as u32), stride as u32);
        }
        let arguments = MaximumArguments {
            sweeps: std::array::from_fn::<_, MOST_SWEEPS, _>(|number| {
                tiling.sweeps[number % tiling.sweeps.len()]
            }),
            count: tiling.sweeps.len() as u32,
            chords_at: tiling.ends[2] as u32,
            chords: Span::new(0, 2 * chords as u64),
            window: lengths,
            strides,
            tile: sweeping.tile(&tiling),
        };
        Some(sweeping.recipe(&tiling, RankKernel::Maximum(kernel, Box::new(arguments))))
    }
}
