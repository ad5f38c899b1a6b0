//! What kernels look up of a filter: its taps, their summaries and their spectra.
//!
//! One table holds the taps reversed, with a row for each phase of each filter. The others are made from
//! that. Kernels make them on the queue's stream, so taps from the host and from the GPU go one way.

use std::sync::{Arc, Mutex};

use bytemuck::cast_slice;
use firnace_kernels::block::tap_box::{TapBox, TapSummary};
use firnace_kernels::grid::lines::{Filters, TAP_ALIGNMENT};
use firnace_kernels::grid::phases::Phases;
use firnace_kernels::grid::polyphase::InterleaveArguments;
use firnace_kernels::variants::{
    C32_BY_C32, C64_BY_C64, F32_BY_F32, F64_BY_F64, FOR_C32, FOR_C64, FOR_F32, FOR_F64,
};
use firnace_kernels::{Complex, Footprint, Real, Span};

use super::analysis::{Analysis, Given, Rows, arrange, makers, summarise, summary_pieces};
use super::padded;
use super::transform::Transform;
use super::twiddles::Twiddles;
use crate::array::{Filter, InOut, Volume};
use crate::error::{Error, Result};
use crate::exec::cache::{Arena, Cache, Table};
use crate::exec::sizes::shape;
use crate::lock::lock;
use crate::ops::fir::flat::Flat;
use crate::ops::fir::problem::Problem;
use crate::ops::fir::taps::{by_parts, has_one_sign};
use crate::runtime::{Allocator, DeviceProperties, Launcher};
use crate::size::{self, Bytes};

/// The distance between the rows of the table of taps.
fn pitch(filter: &Filter) -> usize {
    if filter.up == 1 {
        filter.len.next_multiple_of(TAP_ALIGNMENT as usize)
    } else {
        filter.reach()
    }
}

/// `len` taps of each row of the table, from `skipped` on.
#[derive(Clone, Copy, PartialEq)]
struct TapRange {
    skipped: usize,
    len: usize,
}

#[derive(Clone, Copy, PartialEq)]
struct SpectraId {
    transform: Transform,
    taps: TapRange,
}

pub(crate) struct Tables {
    allocator: Allocator,
    pub filter: Filter,
    /// Without them, [`Tables::replace`] comes before any call.
    host: Option<Arc<Bytes>>,
    /// With one, all but the twiddles lie there, and [`Tables::replace`] comes before every call.
    pub arena: Option<Arc<Arena>>,
    /// Whether the taps of any filter may all have one sign.
    pub may_have_one_sign: bool,
    /// Where the taps lie, if they are a kernel of several dimensions with gaps between its rows.
    spread: Option<TapBox>,
    taps: Cache<()>,
    by_parts: Cache<()>,
    summaries: Cache<TapRange>,
    interleaved: Cache<()>,
    spectra: Cache<SpectraId>,
    /// For a kernel of several dimensions: those of the long filters that these copies make of its table.
    flattened: Mutex<Vec<(Volume, Arc<Self>)>>,
    pub twiddles: Twiddles,
}

impl Tables {
    pub fn new(allocator: Allocator, filter: Filter, host: Option<Arc<Bytes>>) -> Self {
        let twiddles = Twiddles::new(allocator.clone());
        Self {
            allocator,
            filter,
            may_have_one_sign: host.as_ref().is_none_or(|taps| has_one_sign(&filter, taps)),
            host,
            arena: None,
            spread: None,
            taps: Cache::default(),
            by_parts: Cache::default(),
            summaries: Cache::default(),
            interleaved: Cache::default(),
            spectra: Cache::default(),
            flattened: Mutex::default(),
            twiddles,
        }
    }

    /// For taps that each call brings.
    pub fn per_call(allocator: Allocator, filter: Filter) -> Result<Self> {
        let tables = Self { arena: Some(Arc::default()), ..Self::new(allocator, filter, None) };
        tables.replace(tables.launcher()?, 0, filter.len, false)?;
        Ok(tables)
    }

    pub fn properties(&self) -> DeviceProperties {
        self.allocator.stream().gpu().properties()
    }

    /// The device memory of all that has been made.
    pub fn held_bytes(&self) -> usize {
        let flat: usize = lock(&self.flattened).iter().map(|(_, made)| made.held_bytes()).sum();
        let taps = [&self.taps, &self.by_parts, &self.interleaved].map(Cache::held_bytes);
        taps.iter().sum::<usize>()
            + self.summaries.held_bytes()
            + self.spectra.held_bytes()
            + self.twiddles.held_bytes()
            + flat
    }

    /// The device memory that the table of taps takes, with the copy that it is made from.
    pub fn bytes(&self) -> usize {
        let tables = 1 + usize::from(self.filter.gain.is_some());
        tables * self.table_bytes() + self.host.as_ref().map_or(0, |host| host.len())
    }

    /// Queues the remaking of every table from the rows at `address`, which lie `pitch` taps apart.
    pub fn replace(
        &self,
        launcher: Launcher<'_>,
        address: u64,
        pitch: usize,
        correlate: bool,
    ) -> Result<()> {
        let given = Given { rows: self.rows_at(address, pitch), correlate };
        let Some(((), table)) = self.taps.find(|()| true) else {
            return self.taps.get((), || self.new_table(given)).map(drop);
        };
        let Filter { len, up, tap_parts, .. } = self.filter;
        let arranging = self.spectra.find(|spectra| {
            (spectra.transform.levels, spectra.taps.len, up, tap_parts) == (0, len, 1, 1)
        });
        match arranging {
            Some(spectra) => self.transform(launcher, (table, Some(given)), spectra)?,
            None => self.arrange(launcher, given, table)?,
        }
        self.remake_from(launcher, table, arranging.map(|(spectra, _)| spectra))
    }

    /// All but the spectra that are `done`.
    fn remake_from(
        &self,
        launcher: Launcher<'_>,
        table: u64,
        done: Option<SpectraId>,
    ) -> Result<()> {
        self.interleaved.for_each(|(), address| self.interleave(launcher, table, address))?;
        self.summaries.for_each(|taps, address| self.summarise(launcher, table, taps, address))?;
        self.spectra.for_each(|spectra, address| match done {
            Some(done) if done == spectra => Ok(()),
            _ => self.transform(launcher, (table, None), (spectra, address)),
        })?;
        lock(&self.flattened).iter().try_for_each(|(spreading, tables)| {
            padded::copy(launcher, spreading, InOut { input: table, output: tables.table()? })?;
            tables.remake_from(launcher, tables.table()?, None)
        })
    }

    /// The tables of [`Flat::problem`].
    pub fn flattened(&self, flat: &Flat, volume: &Volume) -> Result<Arc<Self>> {
        let (mut known, spreading) = (lock(&self.flattened), flat.spreading(volume));
        if let Some((_, tables)) = known.iter().find(|(other, _)| *other == spreading) {
            return Ok(tables.clone());
        }
        let tables = Self::new(self.allocator.clone(), flat.problem(volume).filter, None);
        let tables = Arc::new(Self {
            arena: self.arena.clone(),
            may_have_one_sign: self.may_have_one_sign,
            spread: Some(flat.taps(volume)),
            ..tables
        });
        tables.taps.get((), || {
            let memory = self.allocate(spreading.outputs() * self.filter.tap_bytes())?;
            let launcher = self.launcher()?;
            padded::copy(
                launcher,
                &spreading,
                InOut { input: self.table()?, output: memory.address() },
            )?;
            Ok(memory)
        })?;
        known.push((spreading, tables.clone()));
        Ok(tables)
    }

    /// All the reversed taps of a single filter.
    pub fn whole<H>(&self) -> Result<Span<H>> {
        Ok(Span::new(self.table()?, self.filter.len as u64))
    }

    /// Where the taps of a row lie, if it has `len`.
    pub fn shape(&self, len: usize) -> TapBox {
        self.spread.unwrap_or(TapBox::line(len as u32))
    }

    /// A problem's taps, whatever their type.
    pub fn reals<R: Real>(&self, problem: &Problem) -> Result<Phases<R>> {
        let parts = self.filter.tap_parts;
        Ok(self.select(
            self.table()?,
            parts * pitch(&self.filter),
            parts * problem.filter.skipped,
            problem,
        ))
    }

    /// The pieces of the summary of each of a problem's rows of taps.
    pub fn summaries(&self, problem: &Problem) -> Result<Phases<f64>> {
        let taps = self.range_of(problem);
        let doubles = summary_pieces(taps.len) * TapSummary::DOUBLES as usize;
        let address = self.summaries.get(taps, || {
            let memory = self.allocate(self.rows() * doubles * size_of::<f64>())?;
            self.summarise(self.launcher()?, self.table()?, taps, memory.address())?;
            Ok(memory)
        })?;
        Ok(self.select(address, doubles, 0, problem))
    }

    /// The taps of a problem with `up` = 1.
    pub fn reversed<H: Copy>(&self, problem: &Problem) -> Result<Filters<H>> {
        Ok(self.phases(problem)?.filters)
    }

    /// What a direct sum weighs by: the taps, or their table for sums by parts.
    pub fn phases<H: Copy>(&self, problem: &Problem) -> Result<Phases<H>> {
        let table = match (self.filter.gain, &self.host) {
            (Some(gain), Some(taps)) => self.by_parts.get((), || {
                let table = by_parts(cast_slice(taps), gain, pitch(&self.filter))?;
                self.allocator.upload_table(cast_slice(&table)).map(Table::Owned)
            }),
            _ => self.table(),
        };
        Ok(self.select(table?, pitch(&self.filter), problem.filter.skipped, problem))
    }

    /// The taps with a column for each phase, of which there must be `up`.
    pub fn interleaved<H: Copy>(&self, problem: &Problem) -> Result<Filters<H>> {
        let table = self.table()?;
        let address = self.interleaved.get((), || {
            let memory = self.allocate(self.table_bytes())?;
            self.interleave(self.launcher()?, table, memory.address())?;
            Ok(memory)
        })?;
        Ok(self.select(address, pitch(&self.filter), 0, problem).filters)
    }

    /// The spectra that correlate with the reversed taps, in the order that `transform` leaves its bins in.
    /// The kernels that make them are compiled beside the `kernel` that they are for, and so is its `repair`.
    pub fn spectra<R: Real>(
        &self,
        problem: &Problem,
        transform: Transform,
        [kernel, repair]: [&'static str; 2],
    ) -> Result<Phases<Complex<R>>> {
        let spectra = SpectraId { transform, taps: self.range_of(problem) };
        let points = transform.points as usize;
        let address = self.spectra.get(spectra, || {
            let sizes = [self.rows(), points, size_of::<Complex<R>>()];
            let memory = self.allocate(size::product("the size of the spectra", &sizes)?)?;
            let launcher = self.launcher()?;
            let [arrange, summarise, analyse] = match self.filter.real_bytes {
                4 => makers(FOR_F32.tables, transform),
                _ => makers(FOR_F64.tables, transform),
            };
            launcher.stream.gpu().load_together(kernel, [repair, arrange, summarise, analyse]);
            self.transform(launcher, (self.table()?, None), (spectra, memory.address()))?;
            Ok(memory)
        })?;
        Ok(self.select(address, points, 0, problem))
    }

    fn range_of(&self, problem: &Problem) -> TapRange {
        // Phases differ in length by one tap, and are padded with zeros.
        let len = if self.filter.up > 1 { self.filter.reach() } else { problem.filter.len };
        TapRange { skipped: problem.filter.skipped, len }
    }

    fn rows_in(&self, table: u64, TapRange { skipped, len }: TapRange) -> Rows {
        self.arranged(table + (skipped * self.filter.tap_bytes()) as u64, len)
    }

    fn summarise(
        &self,
        launcher: Launcher<'_>,
        table: u64,
        taps: TapRange,
        address: u64,
    ) -> Result<()> {
        let rows = (self.rows_in(table, taps), self.shape(taps.len), self.filter.skips_zeros);
        summarise(launcher, self.filter.real_bytes, rows, address)
    }

    fn rows(&self) -> usize {
        self.filter.count * self.filter.phases()
    }

    fn table_bytes(&self) -> usize {
        self.rows() * pitch(&self.filter) * self.filter.tap_bytes()
    }

    fn rows_at(&self, address: u64, pitch: usize) -> Rows {
        let Filter { count, len, tap_parts: parts, .. } = self.filter;
        Rows { address, count, len, pitch, parts }
    }

    /// `len` taps of each row of the table, from `address` on.
    fn arranged(&self, address: u64, len: usize) -> Rows {
        Rows { count: self.rows(), len, ..self.rows_at(address, pitch(&self.filter)) }
    }

    fn table(&self) -> Result<u64> {
        self.taps.get((), || {
            let copy =
                self.allocator.upload_table(self.host.as_ref().expect("or they were replaced"))?;
            self.new_table(Given {
                rows: self.rows_at(copy.address(), self.filter.len),
                correlate: false,
            })
        })
    }

    fn allocate(&self, bytes: usize) -> Result<Table> {
        match &self.arena {
            Some(arena) => Ok(arena.reserve(bytes)),
            None => self.allocator.allocate(bytes).map(Table::Owned),
        }
    }

    fn new_table(&self, given: Given) -> Result<Table> {
        let (launcher, table) = (self.launcher()?, self.allocate(self.table_bytes())?);
        self.arrange(launcher, given, table.address())?;
        Ok(table)
    }

    /// Where a new table is made. A graph would make it only when it is replayed.
    fn launcher(&self) -> Result<Launcher<'_>> {
        let stream = &**self.allocator.stream();
        if self.arena.is_some() {
            // An arena has no memory until a call, which fills every table.
            return Ok(Launcher::dry_run(stream));
        }
        if stream.is_captured() {
            let advice = "prepare the plan, or run it once, before the capture starts";
            return Err(Error::unsupported(
                "making a filter's tables while a graph is captured",
                advice,
            ));
        }
        Ok(Launcher::on(stream))
    }

    fn arrange(&self, launcher: Launcher<'_>, given: Given, table: u64) -> Result<()> {
        let table = self.arranged(table, pitch(&self.filter));
        arrange(launcher, self.filter.real_bytes, given, self.filter.up, table)
    }

    fn interleave(&self, launcher: Launcher<'_>, table: u64, address: u64) -> Result<()> {
        let mut all = Problem::dense(self.filter, [self.filter.count, 1, 1], 0, 1);
        all.filters.per_outer = 1;
        macro_rules! with {
            ($kernels:ident) => {{
                let (kernel, phases) =
                    ($kernels.any.interleave, self.select(table, pitch(&self.filter), 0, &all));
                let (table, threads) =
                    (Span::new(address, phases.filters.span.len()), kernel.max_threads());
                let shape = shape(&[table.len().div_ceil(threads.into()) as usize], threads, 0)?;
                launcher.launch(
                    kernel,
                    shape,
                    &InterleaveArguments { phases, table },
                    &[Footprint::of(table)],
                )
            }};
        }
        match (self.filter.real_bytes, self.filter.tap_parts) {
            (4, 1) => with!(F32_BY_F32),
            (4, _) => with!(C32_BY_C32),
            (_, 1) => with!(F64_BY_F64),
            _ => with!(C64_BY_C64),
        }
    }

    fn transform(
        &self,
        launcher: Launcher<'_>,
        (table, given): (u64, Option<Given>),
        (spectra, address): (SpectraId, u64),
    ) -> Result<()> {
        let (transform, taps) = (spectra.transform, self.rows_in(table, spectra.taps));
        let (twiddles, is_real) = (&self.twiddles, self.filter.parts == 1);
        match self.filter.real_bytes {
            4 => Analysis { launcher, twiddles, real: &FOR_F32, complex: &FOR_C32 }.spectra(
                (taps, given),
                transform,
                is_real,
                address,
            ),
            _ => Analysis { launcher, twiddles, real: &FOR_F64, complex: &FOR_C64 }.spectra(
                (taps, given),
                transform,
                is_real,
                address,
            ),
        }
    }

    /// The rows that `problem` takes of a table. One phase of a filter is a filter to a problem of its own.
    fn select<H: Copy>(
        &self,
        address: u64,
        pitch: usize,
        skipped: usize,
        problem: &Problem,
    ) -> Phases<H> {
        let (filter @ Filter { len, up, down, .. }, index) = (problem.filter, problem.filters);
        let each = filter.phases() * pitch;
        let first = index.first * each + skipped;
        let span = Span::new(
            address + (first * size_of::<H>()) as u64,
            (self.rows() * pitch - first) as u64,
        );
        Phases {
            filters: Filters { span, per_outer: (index.per_outer * each) as i64, taps: len as u32 },
            per_inner: (index.per_inner * each) as i64,
            pitch: pitch as u32,
            up: up as u32,
            down: down as u32,
            taps: [len / up, len % up].map(|taps| taps as u32),
            partial_sums: filter.partial_sums() as u32,
            sums_per_block: filter.sums_per_block() as u32,
        }
    }
}
