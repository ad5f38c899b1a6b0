//! What the kernels for planes share: the roles of an array's axes, and the tiles that cover it.

use firnace_kernels::block::plane::{AXES, PlaneTile, Planes};
use firnace_kernels::block::segment::Packed;
use firnace_kernels::thread::index::Divisor;
use firnace_kernels::{Arguments, Kernel};

use crate::array::{Dimension, InOut, Volume};
use crate::error::Result;
use crate::exec::arguments::{self, axis, footprint};
use crate::exec::sizes::{count, shape, vector};
use crate::ops::fir::gpu::call::PrefetchDistance;
use crate::ops::fir::gpu::costs::Costs;
use crate::runtime::{DeviceProperties, Launcher};
use crate::size::even_part;

/// What a kernel was compiled for.
#[derive(Clone, Copy)]
pub struct Bounds {
    /// The largest block.
    pub threads: u32,
    /// The warps that its registers leave room for.
    pub warps: u32,
    /// The vectors of rows in a band.
    pub vectors: usize,
}

/// What a tile takes at most, so that two of the largest blocks share a multiprocessor.
const TILE_BYTES: u32 = 112 << 10;

/// A row's columns and channels are counted together in 32 bits.
const MOST_CHANNELS: usize = 1 << 28;

// Fitted.
/// For each sample that a thread loads or stores.
const MOVE_SLOTS: f64 = 3.5;
/// For finding a thread's position in each stage, and the share of that which its stores take again.
const POSITION_SLOTS: f64 = 400.0;
const STORE_POSITION_SHARE: f64 = 0.3;
/// What a row of a tile loads beside its samples, where it starts and ends within sectors.
const RAGGED_ROW_BYTES: f64 = 64.0;
/// What a byte of the arrays costs, and a byte that tiles load, over a byte of a copy.
const ARRAY_BYTE_RATIO: f64 = 0.9;
const LOADED_BYTE_RATIO: f64 = 0.2;
/// The least for a byte that tiles load. The cache has about twice the speed of device memory.
const CACHED_BYTE_RATIO: f64 = 0.55;
const ARITHMETIC_RATIO: f64 = 1.15;
/// What waits add to that for a block that has a multiprocessor to itself.
const EXPOSED_WAIT_SHARE: f64 = 0.4;
const STAGE_LATENCY_CYCLES: f64 = 2000.0;

/// The last two filtered axes of a volume, and the batch that is interleaved in its rows.
#[derive(Clone, Copy)]
pub struct PlaneLayout<'a> {
    pub volume: &'a Volume,
    /// The numbers of those two.
    pub numbers: [usize; 2],
    pub rows: &'a Dimension,
    pub columns: &'a Dimension,
    pub channels: usize,
    bounds: Bounds,
    /// The rows in a band.
    pub height: usize,
    /// The planes that a block takes one after another.
    pub walk: usize,
}

impl<'a> PlaneLayout<'a> {
    pub fn of<T>(volume: &'a Volume, bounds: Bounds) -> Option<Self> {
        let mut filtered = volume.filtered().rev();
        let (across, down) = (filtered.next()?, filtered.next()?);
        let (rows, columns) = (&volume.axes[down], &volume.axes[across]);
        let channels = volume.axes[across + 1..].iter().map(|axis| axis.length).product();
        let suits = columns.strides == InOut::both(channels) && channels <= MOST_CHANNELS;
        suits.then_some(Self {
            volume,
            numbers: [down, across],
            rows,
            columns,
            channels,
            bounds,
            height: bounds.vectors * vector::<T>(),
            walk: 1,
        })
    }

    pub fn walking(self, walk: usize) -> Self {
        Self { walk, ..self }
    }

    /// The axes that number the planes, the fastest first.
    pub fn others(&self) -> impl Iterator<Item = &Dimension> {
        let others = (0..self.numbers[1]).rev().filter(|&number| number != self.numbers[0]);
        others.map(|number| &self.volume.axes[number])
    }

    /// The walks along the first of those.
    fn walks(&self) -> usize {
        self.others().next().map_or(1, |axis| axis.length.div_ceil(self.walk))
    }

    fn planes(&self) -> usize {
        self.walks() * self.others().skip(1).map(|axis| axis.length).product::<usize>()
    }

    /// The outputs in a row.
    pub fn row_len(&self) -> usize {
        self.columns.length * self.channels
    }

    /// The bands that a tile may have, each with the most columns.
    pub fn shapes(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let (most, threads) =
            (self.rows.length.div_ceil(self.height), self.bounds.threads as usize);
        let bands = [1, 2, 3, 4, 8].map(|bands| even_part(most, bands));
        bands.into_iter().flat_map(move |bands| {
            let blocks = (128..=threads).rev().step_by(32).chain([64, 32]);
            blocks.map(move |threads| (bands, threads / bands))
        })
    }

    /// Even shares of a row that are at most `most` long, in whole sectors if that many fit.
    pub fn share(&self, most: usize) -> usize {
        match most {
            _ if self.row_len() <= most => self.row_len(),
            ..8 => most,
            _ => even_part(self.row_len(), most / 8 * 8).next_multiple_of(8),
        }
    }

    /// The tile with as many planes as fit, if each takes `bytes`.
    pub fn tile(
        &self,
        bands: usize,
        width: usize,
        kept: usize,
        properties: DeviceProperties,
        bytes: impl Fn(PlaneTile) -> u32,
    ) -> Option<PlaneTile> {
        let most = (self.bounds.threads as usize / (bands * width)).min(self.planes());
        let [bands, vectors, width, kept] =
            [bands, self.bounds.vectors, width, kept].map(|len| len as u32);
        (1..=most as u32)
            .rev()
            .map(|planes| PlaneTile { planes, bands, vectors, width, kept })
            .find(|&tile| bytes(tile) <= TILE_BYTES.min(properties.shared_bytes_per_block))
    }

    fn tiles(&self, tile: PlaneTile) -> [usize; 3] {
        let rows = tile.bands as usize * self.height;
        [
            self.planes().div_ceil(tile.planes as usize),
            self.rows.length.div_ceil(rows),
            self.row_len().div_ceil(tile.kept as usize),
        ]
    }

    /// The cycles of a launch that loads `stages` tiles for each plane of outputs, with `taps` down them, and
    /// whose threads each fill `slots` with their sums. A block takes `shared_bytes`.
    pub fn cycles(
        &self,
        costs: &Costs,
        tile: PlaneTile,
        shared_bytes: u32,
        stages: f64,
        taps: usize,
        slots: f64,
    ) -> f64 {
        let blocks: f64 = self.tiles(tile).into_iter().map(|count| count as f64).product();
        let (steps, threads) = (blocks * self.walk as f64, threads(tile));
        let loads = stages * (self.height as f64 + (taps - 1) as f64 / f64::from(tile.bands));
        // A warp that spans two rows of a narrow tile touches more sectors.
        let moving = MOVE_SLOTS * (1.0 + 32.0 / f64::from(tile.width));
        let slots = slots
            + moving * (loads + self.height as f64)
            + POSITION_SLOTS * (stages + STORE_POSITION_SHARE);
        let ragged = if tile.kept as usize == self.row_len() { 0.0 } else { RAGGED_ROW_BYTES };
        let loaded = steps
            * f64::from(tile.planes * tile.bands)
            * loads
            * (f64::from(tile.width) * self.volume.sizes().input as f64 + ragged);
        let traffic = ARRAY_BYTE_RATIO * self.volume.bytes() + LOADED_BYTE_RATIO * loaded;
        let memory = costs.memory(traffic).max(costs.memory(CACHED_BYTE_RATIO * loaded));
        // Blocks should fill the registers, and be several, so that some sum while others wait.
        let (warps, room) =
            (self.bounds.warps, costs.properties.shared_bytes_per_block / shared_bytes);
        let resident = (32 * warps / threads).min(12).min(room);
        let idle = (f64::from(32 * warps) / f64::from(resident * threads)).sqrt()
            * (ARITHMETIC_RATIO + EXPOSED_WAIT_SHARE / f64::from(resident));
        let busy =
            Costs::overlapped(memory, costs.arithmetic(idle * steps * f64::from(threads) * slots));
        costs.launch(busy, self.walk as f64 * (STAGE_LATENCY_CYCLES * stages + slots))
    }

    /// Launches `kernel` on the input and the output at `addresses`.
    pub fn launch<T: Packed, A: Arguments>(
        &self,
        launcher: Launcher<'_>,
        kernel: &Kernel<A>,
        tile: PlaneTile,
        shared_bytes: u32,
        addresses: InOut<u64>,
        arguments: impl FnOnce(Planes<T>) -> A,
    ) -> Result<()> {
        let (tiles, mut others) = (self.tiles(tile), [axis(self.rows); AXES]);
        others
            .iter_mut()
            .zip(self.others())
            .for_each(|(other, dimension)| *other = axis(dimension));
        let planes = Planes {
            conversion: arguments::conversion(self.volume, addresses),
            rows: axis(self.rows),
            columns: axis(self.columns),
            channels: Divisor::new(self.channels as u32),
            tile,
            tiles: [tiles[1], tiles[2]].map(|count| Divisor::new(count as u32)),
            thread_shape: [tile.bands, tile.width].map(Divisor::new),
            count: count(&[self.planes()])?,
            walk: self.walk as u32,
            walks: Divisor::new(self.walks() as u32),
            lookahead: self.lookahead::<T>(launcher.stream.gpu().properties(), tile),
            rank: self.others().count() as u32,
            others,
        };
        let writes = [footprint(self.volume, addresses.output)];
        launcher.launch(
            kernel,
            shape(&tiles, threads(tile), shared_bytes)?,
            &arguments(planes),
            &writes,
        )
    }

    /// Tiles go across a plane first, so a later one lies to the right, or below in a narrow plane.
    /// A walk looks at its own next plane.
    fn lookahead<T>(&self, properties: DeviceProperties, tile: PlaneTile) -> i64 {
        if let Some(axis) = self.others().next().filter(|_| self.walk > 1) {
            return axis.strides.input as i64;
        }
        let (ahead, rows) = (
            PrefetchDistance::NEAR.samples::<T>(properties) as usize,
            tile.bands as usize * self.height,
        );
        let below = (ahead / self.row_len()).max(rows) * self.rows.strides.input;
        (if rows * self.row_len() > 2 * ahead { ahead / rows / 128 * 128 } else { below }) as i64
    }
}

fn threads(tile: PlaneTile) -> u32 {
    (tile.planes * tile.bands * tile.width).next_multiple_of(32)
}
