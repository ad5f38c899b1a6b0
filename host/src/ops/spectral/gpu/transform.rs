//! Transforms of rows in device memory, of any size.

use std::fmt;
use std::sync::OnceLock;

use firnace_kernels::block::dft::THREADS;
use firnace_kernels::grid::spectral::transform::{PointRows, TransformArguments};
use firnace_kernels::thread::index::Divisor;
use firnace_kernels::thread::phasor::Angle;
use firnace_kernels::{Footprint, Span};

use super::block_dft::BlockDft;
use super::factors::Transform;
use super::tables::{Precision, Session, TableName};
use crate::error::Result;
use crate::exec::cache::Cache;
use crate::exec::sizes::shape;
use crate::ops::spectral::settings::Framing;
use crate::ops::spectral::sizes::small_factors;
use crate::runtime::{Allocator, DeviceProperties, Memory};

/// The bytes of the longest column of a pass through memory. A block then has room for enough side by side.
const COLUMN_BYTES: usize = 4 << 10;
/// The points of a block, in bytes.
const BLOCK_BYTES: usize = 32 << 10;

/// What a plan keeps for a GPU, from its first call there on.
#[derive(Default)]
pub(crate) struct GpuState {
    transform: OnceLock<GpuTransform>,
    pub tables: Cache<TableName>,
}

impl GpuState {
    /// Every call of one plan must ask for the same.
    pub fn transform(
        &self,
        transform: Transform,
        real_bytes: usize,
        allocator: &Allocator,
    ) -> &GpuTransform {
        self.transform.get_or_init(|| {
            GpuTransform::new(transform, real_bytes, allocator.stream().gpu().properties())
        })
    }
}

pub(crate) struct GpuTransform {
    transform: Transform,
    /// All of it in one, or else the passes of a DFT.
    blocks: Vec<BlockDft>,
    is_whole: bool,
    point_bytes: usize,
    shared_bytes: usize,
}

/// The fewest factors of a smooth `size` that are at most `most`, about equal, and at least two.
fn balanced_factors(size: usize, most: usize) -> Vec<usize> {
    let split = |count| {
        let mut factors = vec![1; count];
        for prime in small_factors(size) {
            factors.sort_unstable();
            factors[0] *= prime;
        }
        factors.iter().all(|&factor| factor <= most).then_some(factors)
    };
    (2..).find_map(split).expect("each small prime is at most that")
}

impl GpuTransform {
    fn new(transform: Transform, real_bytes: usize, properties: DeviceProperties) -> Self {
        let (shared_bytes, point_bytes) =
            (properties.shared_bytes_per_block as usize, 2 * real_bytes);
        let block = |transform| BlockDft::new(transform, real_bytes, shared_bytes);
        let (is_whole, blocks) = match block(transform) {
            Some(whole) => (true, vec![whole]),
            None if transform.is_identity => (false, Vec::new()),
            None => {
                let radices = balanced_factors(transform.size(), COLUMN_BYTES / point_bytes);
                let passes = radices
                    .into_iter()
                    .map(|radix| block(Transform::dft(radix)).expect("a column fits"));
                (false, passes.collect())
            }
        };
        Self { transform, blocks, is_whole, point_bytes, shared_bytes }
    }

    /// How a block does all of it, if one can.
    pub(super) fn whole(&self) -> Option<&BlockDft> {
        self.is_whole.then(|| &self.blocks[0])
    }

    /// Whether it is one launch, which can work in place.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// The most points that it holds of a row.
    pub fn row_points(&self) -> usize {
        if self.is_whole { self.transform.points } else { self.transform.size() }
    }

    /// The scratch memory that so many rows start in and pass through.
    pub fn scratch_bytes(&self, rows: usize) -> usize {
        let array = rows.saturating_mul(self.row_points() * self.point_bytes);
        (array.min(usize::MAX / 8).next_multiple_of(Memory::ALIGNMENT))
            << usize::from(!self.is_whole)
    }

    /// The lengths of the tables before, between and after its DFTs, where no block holds those.
    fn factor_counts(&self) -> [usize; 3] {
        let transform = &self.transform;
        let counts = [
            (transform.has_factors_before(), transform.points),
            (transform.convolves(), transform.size()),
            (transform.is_chirped(), transform.points),
        ];
        counts.map(|(has, count)| if has && !self.is_whole { count } else { 0 })
    }

    pub fn table_bytes(&self) -> usize {
        let blocks: usize = self.blocks.iter().map(BlockDft::table_bytes).sum();
        blocks + self.factor_counts().iter().sum::<usize>() * self.point_bytes
    }

    /// Transforms the `rows` at the start of `scratch`. It gives the address of the results: `output`, if there is one.
    pub(crate) fn launch<R: Precision>(
        &self,
        session: Session<'_>,
        framing: Option<&Framing>,
        rows: usize,
        (scratch, output): (u64, Option<u64>),
    ) -> Result<u64> {
        let (transform, [before, between, after]) = (&self.transform, self.factor_counts());
        let before = session
            .table_of(TableName::Before, before, |point| transform.before(point, framing))?;
        let between = session.table(TableName::Spectrum, between, || transform.spectrum())?;
        let after = session.table_of(TableName::After, after, |point| transform.chirp(point))?;
        let side = |address, len: usize, factors| PointRows {
            points: Span::new(address, (rows * len) as u64),
            factors,
            len: len as u32,
        };

        let (none, dfts) = (Span::new(0, 0), 1 + usize::from(!between.is_empty()));
        let other =
            if self.is_whole { scratch } else { scratch + self.scratch_bytes(rows) as u64 / 2 };
        let mut input = side(scratch, transform.points, before);
        for dft in 0..dfts {
            let mut merged = 1;
            for (number, block) in self.blocks.iter().enumerate() {
                let next = if input.points.address() == scratch { other } else { scratch };
                let is_last = dft + 1 == dfts && number + 1 == self.blocks.len();
                let output = match is_last {
                    true => side(output.unwrap_or(next), transform.points, after),
                    false => side(next, transform.size(), none),
                };
                let radix = if self.is_whole { transform.points } else { block.size() };
                let (columns, slots) = (self.row_points() / radix, self.slots(block));
                let arguments = TransformArguments::<R> {
                    dft: block.arguments(session, framing, slots)?,
                    input,
                    output,
                    angle: Angle::new(-1, (merged * radix) as u32),
                    columns: Divisor::new(columns as u32),
                    merged: Divisor::new(merged as u32),
                    radix: radix as u32,
                    count: (rows * columns) as u32,
                    reverses: is_last && dft == 1,
                };
                let shape = shape(
                    &[(rows * columns).div_ceil(1 << slots)],
                    THREADS,
                    block.shared_bytes(slots) as u32,
                )?;
                session.launcher.launch(
                    R::kernels().transform,
                    shape,
                    &arguments,
                    &[Footprint::of(output.points)],
                )?;
                (input, merged) = (PointRows { factors: none, ..output }, merged * radix);
            }
            input.factors = between;
        }
        Ok(input.points.address())
    }

    fn slots(&self, block: &BlockDft) -> u32 {
        let wanted = block.slots_in(BLOCK_BYTES);
        (0..=wanted).rfind(|&slots| block.shared_bytes(slots) <= self.shared_bytes).unwrap_or(0)
    }
}

impl fmt::Display for GpuTransform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.transform.is_identity {
            return write!(f, "frames of {} points", self.transform.points);
        }
        let what = if self.transform.convolves() { "convolutions" } else { "transforms" };
        write!(f, "{what} of {} points", self.transform.size())?;
        match self.is_whole {
            true => write!(f, " in {} passes", self.blocks[0].passes()),
            false => write!(
                f,
                " through memory, as {:?}",
                Vec::from_iter(self.blocks.iter().map(BlockDft::size))
            ),
        }
    }
}
