//! How the blocks of the cascade's kernel share the lines: the cheapest width, and way to a span's first state.

use std::fmt;

use firnace_kernels::Number;
use firnace_kernels::block::scan::{WARPS, board_entries, words};
use firnace_kernels::grid::cascade::{resident, shared_bytes, thread_len};
use firnace_kernels::variants::CascadeKernels;

use crate::array::InOut;
use crate::runtime::DeviceProperties;

const WARP: usize = 32;

// Costs are in units of the time that a busy multiprocessor takes for one tile in each of its blocks. They were fitted
// to a band pass of three sections on an H200.
/// A tile on a multiprocessor that has next to no other.
const LONE_TILE: f64 = 0.55;
/// A tile that looks back.
const LOOK_BACK: f64 = 1.9;
/// Clearing the board.
const BOARD: f64 = 0.5;
/// Each further cache line that a warp touches with one load or store.
const CACHE_LINE: f64 = 0.25;
const CACHE_LINE_BYTES: f64 = 128.0;
/// With fewer lanes for `f64` than this, a tile in it takes longer in proportion.
const ENOUGH_F64_LANES: f64 = 16.0;

/// What the choice depends on. A complex line that is taken as two real ones counts twice.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Lines {
    pub count: usize,
    /// Those that lie side by side.
    pub inner: usize,
    pub steps: usize,
    pub sections: usize,
    /// The steps after which the filter has forgotten a sample, if it does.
    pub memory: Option<usize>,
    /// The sizes of the elements.
    pub sizes: InOut<usize>,
}

/// The fields are those of `firnace_kernels::grid::cascade::Spans`, which explains them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sharing {
    pub width: usize,
    pub warps: usize,
    pub groups: usize,
    pub tiles: usize,
    pub span: usize,
    pub memory: usize,
    pub lookahead: usize,
    /// None without a board.
    pub entries: usize,
    pub board_bytes: usize,
    pub cost: f64,
}

impl Sharing {
    /// For one of these kernels, and a board of up to `limit` bytes.
    pub fn choose<T: Number>(
        kernels: CascadeKernels<T>,
        lines: &Lines,
        properties: &DeviceProperties,
        limit: usize,
    ) -> Self {
        let widths =
            kernels.iter().map(|&(width, _)| width).filter(|&width| width < 4 * lines.count);
        let offers = widths.flat_map(|width| Self::offers::<T>(lines, properties, width)).flatten();
        let fitting = offers.filter(|offer| offer.board_bytes <= limit);
        fitting.min_by(|a, b| a.cost.total_cmp(&b.cost)).expect("one warp can take a whole line")
    }

    pub fn spans(&self) -> usize {
        self.tiles.div_ceil(self.span)
    }

    fn offers<T: Number>(
        lines: &Lines,
        properties: &DeviceProperties,
        width: usize,
    ) -> [Option<Self>; 3] {
        let warp_steps = thread_len::<T>() * WARP / width;
        let bytes =
            |warps: usize| shared_bytes::<T>(warps as u32, width as u32, lines.sections as u32);
        let mut warps = lines.steps.div_ceil(warp_steps).next_power_of_two().min(WARPS as usize);
        while warps > 1 && bytes(warps) > properties.shared_bytes_per_block {
            warps /= 2;
        }
        if width > 1 && bytes(warps) > properties.shared_bytes_per_block {
            return [None; 3];
        }
        let by_registers = (resident::<T>() * WARPS) as usize / warps;
        let resident =
            by_registers.min((properties.shared_bytes_per_block / bytes(warps)).max(1) as usize);
        let multiprocessors = properties.multiprocessors as usize;

        let (groups, tiles) =
            (lines.count.div_ceil(width), lines.steps.div_ceil(warps * warp_steps));
        let memory =
            lines.memory.map_or(tiles, |steps| steps.div_ceil(warps * warp_steps).min(tiles));
        let cache_lines = |size: usize| match lines.inner <= width {
            true => (width / lines.inner) as f64,
            false => {
                (WARP / width) as f64 * ((lines.inner * size) as f64 / CACHE_LINE_BYTES).min(1.0)
            }
        };
        let further = lines.sizes.map(|size| (cache_lines(size) - 1.0).max(0.0)).sum() / 2.0;
        let is_single = size_of::<T::Real>() == 4;
        let arithmetic = if is_single {
            1.0
        } else {
            (ENOUGH_F64_LANES / f64::from(properties.f64_lanes)).max(1.0)
        };
        let slowness = arithmetic + CACHE_LINE * further;
        let cost = |spans: usize, tiles_each: f64| {
            let blocks = (groups as f64 * spans as f64 / multiprocessors as f64).ceil();
            let (waves, busy) = (
                (blocks / resident as f64).max(1.0),
                blocks.min(resident as f64) / by_registers as f64,
            );
            waves * tiles_each * slowness * (LONE_TILE + (1.0 - LONE_TILE) * busy * busy)
        };
        let whole = Self {
            width,
            warps,
            groups,
            tiles,
            span: tiles,
            memory,
            lookahead: 1,
            entries: 0,
            board_bytes: 0,
            cost: cost(1, tiles as f64),
        };

        let starting_early = |blocks: usize| {
            let span = tiles.div_ceil((blocks * multiprocessors / groups).max(1));
            Self { span, cost: cost(tiles.div_ceil(span), (span + memory) as f64), ..whole }
        };
        let early = (1..=resident).map(starting_early).min_by(|a, b| a.cost.total_cmp(&b.cost));

        let depth = warps * WARP / width;
        let looking_back =
            (!is_single && depth > 1 && tiles > 1 && groups.saturating_mul(tiles) < 1 << 30).then(
                || {
                    let entries = board_entries(tiles as u32, depth as u32) as usize;
                    let words = [entries, lines.sections, words::<T>() as usize]
                        .into_iter()
                        .fold(groups * width, usize::saturating_mul);
                    Self {
                        span: 1,
                        lookahead: (resident * multiprocessors / 2).div_ceil(groups),
                        entries,
                        board_bytes: words.saturating_add(1).saturating_mul(8),
                        cost: BOARD + cost(tiles, LOOK_BACK),
                        ..whole
                    }
                },
            );
        [Some(whole), early, looking_back]
    }
}

impl fmt::Display for Sharing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let way = match self.spans() {
            1 => "take whole lines",
            _ if self.entries > 0 => "look back",
            _ => "start early",
        };
        write!(f, "blocks {} wide that {way}", self.width)
    }
}
