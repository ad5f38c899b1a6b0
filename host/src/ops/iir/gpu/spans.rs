//! How the blocks of the cascade's kernel share the lines: the cheapest width, and way to a span's first state.

use std::fmt;

use firnace_kernels::block::scan::{WARPS, board_entries, words};
use firnace_kernels::grid::cascade::{resident, shared_bytes, thread_len};
use firnace_kernels::variants::RecursionKernels;

use crate::array::InOut;
use crate::runtime::DeviceProperties;

const WARP: usize = 32;

// Costs are in units of the time that a busy multiprocessor takes for one tile in each of its blocks.
/// A tile on a multiprocessor that has no other.
const LONE_TILE: f64 = 0.45;
/// What a section adds to a tile by looking back, for each level of the board that it reads.
const LOOK_BACK: f64 = 0.12;
/// Clearing the board.
const BOARD: f64 = 0.5;
/// Accesses to runs of this many bytes take twice the time of long ones.
const SLOW_RUN_BYTES: f64 = 12.0;

/// What the choice depends on. A complex line that is taken as two real ones counts twice.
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
    /// None without a board.
    pub entries: usize,
    pub board_bytes: usize,
    pub cost: f64,
}

impl Sharing {
    /// For one of these kernels, and a board of up to `limit` bytes.
    pub fn choose<T>(
        kernels: &RecursionKernels<T>,
        lines: &Lines,
        properties: &DeviceProperties,
        limit: usize,
    ) -> Self {
        let widths = kernels
            .cascade
            .iter()
            .map(|&(width, _)| width)
            .filter(|&width| width < 4 * lines.count);
        let offers = widths.flat_map(|width| Self::offers::<T>(lines, properties, width)).flatten();
        let fitting = offers.filter(|offer| offer.board_bytes <= limit);
        fitting.min_by(|a, b| a.cost.total_cmp(&b.cost)).expect("one warp can take a whole line")
    }

    pub fn spans(&self) -> usize {
        self.tiles.div_ceil(self.span)
    }

    fn offers<T>(lines: &Lines, properties: &DeviceProperties, width: usize) -> [Option<Self>; 3] {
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
        let (slots, busy) =
            (properties.multiprocessors as usize * resident, resident as f64 / by_registers as f64);

        let (groups, tiles) =
            (lines.count.div_ceil(width), lines.steps.div_ceil(warps * warp_steps));
        let memory =
            lines.memory.map_or(tiles, |steps| steps.div_ceil(warps * warp_steps).min(tiles));
        let run = if lines.inner <= width { lines.inner * WARP / width } else { width };
        let slowness = lines.sizes.map(|size| size as f64 + SLOW_RUN_BYTES / run as f64).sum()
            / lines.sizes.sum() as f64;
        let cost = |spans: usize, each: f64| {
            let blocks = groups as f64 * spans as f64;
            let waves = (blocks / slots as f64).ceil();
            waves * each * (slowness * busy * blocks / (waves * slots as f64)).max(LONE_TILE)
                + f64::EPSILON.sqrt() * slowness
        };
        let whole = Self {
            width,
            warps,
            groups,
            tiles,
            span: tiles,
            memory,
            entries: 0,
            board_bytes: 0,
            cost: cost(1, tiles as f64),
        };

        let span = tiles.div_ceil((slots / groups).max(1));
        let early =
            Self { span, cost: cost(tiles.div_ceil(span), (span + memory) as f64), ..whole };

        let depth = warps * WARP / width;
        let looking_back =
            (depth > 1 && tiles > 1 && groups.saturating_mul(tiles) < 1 << 30).then(|| {
                let (entries, levels) =
                    (board_entries(tiles as u32, depth as u32) as usize, memory.ilog(depth) + 1);
                let words = [entries, lines.sections, words::<T>() as usize]
                    .into_iter()
                    .fold(groups * width, usize::saturating_mul);
                let each = 1.0 + LOOK_BACK * f64::from(levels) * lines.sections as f64;
                Self {
                    span: 1,
                    entries,
                    board_bytes: words.saturating_add(1).saturating_mul(8),
                    cost: BOARD + cost(tiles, each),
                    ..whole
                }
            });
        [Some(whole), Some(early), looking_back]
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
