//! The launches that turn taps into tables, in the samples' precision.

use firnace_kernels::block::segment::Packed;
use firnace_kernels::block::tap_box::{TapBox, TapSummary};
use firnace_kernels::grid::tables::{
    AnalyseArguments, ArrangeArguments, EACH, SUMMARISE_BYTES, SourceRows, SummariseArguments,
    THREADS,
};
use firnace_kernels::variants::{FOR_F32, FOR_F64, SampleKernels, TableKernels};
use firnace_kernels::{Complex, Footprint, Real, Span};

use super::transform::{OuterPasses, Transform, whole_rows};
use super::twiddles::Twiddles;
use crate::error::Result;
use crate::exec::sizes::{of_size, shape};
use crate::runtime::Launcher;

/// Rows of taps in device memory. Lengths count taps.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub address: u64,
    pub count: usize,
    pub len: usize,
    pub pitch: usize,
    /// The reals in a tap.
    pub parts: usize,
}

impl Rows {
    fn source<R: Real>(self, conjugates: bool) -> SourceRows<R> {
        let Self { address, count, len, pitch, parts } = self;
        SourceRows {
            span: Span::new(address, (((count - 1) * pitch + len) * parts) as u64),
            pitch: (pitch * parts) as i64,
            len: len as u32,
            parts: parts as u32,
            sign: R::from_f64(if conjugates { -1.0 } else { 1.0 }),
        }
    }
}

/// Taps as the user gave them.
#[derive(Clone, Copy)]
pub(super) struct Given {
    pub rows: Rows,
    pub correlate: bool,
}

/// De-interleaves each row of `taps` into `up` rows of `table`, or as many as there are taps.
///
/// Kernels correlate. So the taps of a convolution are reversed, and the others conjugated.
pub(super) fn arrange(
    launcher: Launcher<'_>,
    real_bytes: usize,
    Given { rows: taps, correlate }: Given,
    up: usize,
    table: Rows,
) -> Result<()> {
    let reals = table.count * table.len * table.parts;
    let bytes = |len: usize| (len * table.parts * real_bytes) as u64;
    let writes = [Footprint::exact(
        table.address,
        bytes(table.len),
        [(1, 0), (table.count as u64, bytes(table.pitch))],
    )];
    let shape = shape(&[reals.div_ceil(THREADS as usize * EACH)], THREADS, 0)?;
    macro_rules! with {
        ($kernels:ident) => {{
            let arguments = ArrangeArguments {
                source: taps.source(correlate),
                table: table.source(false).span,
                pitch: (table.pitch * table.parts) as i64,
                reals: reals as u64,
                shape: [table.count / taps.count, table.len, table.parts].map(|len| len as u32),
                up: up as u32,
                reverses: !correlate,
            };
            launcher.launch($kernels.tables.arrange, shape, &arguments, &writes)
        }};
    }
    if real_bytes == 4 { with!(FOR_F32) } else { with!(FOR_F64) }
}

/// The blocks that share the summary of a row of `len` taps, and each leave a piece of it.
pub(super) fn summary_pieces(len: usize) -> usize {
    len.div_ceil(8192).min(16)
}

/// Writes the summaries of `taps`, each row of which has that `shape`. `core` tells whether zeros there matter.
pub(super) fn summarise(
    launcher: Launcher<'_>,
    real_bytes: usize,
    (taps, shape_of_taps, core): (Rows, TapBox, bool),
    address: u64,
) -> Result<()> {
    let pieces = summary_pieces(taps.len);
    let summaries =
        Span::new(address, (taps.count * pieces) as u64 * u64::from(TapSummary::DOUBLES));
    let threads = shape_of_taps.taps().div_ceil(EACH as u32).next_multiple_of(32).min(THREADS);
    let launch = shape(&[taps.count, pieces], threads, SUMMARISE_BYTES)?;
    let core = if core { shape_of_taps.core() } else { TapBox::line(0) };
    macro_rules! with {
        ($kernels:ident) => {{
            let (source, pieces) = (taps.source(false), pieces as u32);
            let arguments =
                SummariseArguments { source, summaries, pieces, shape: shape_of_taps, core };
            launcher.launch(
                $kernels.tables.summarise,
                launch,
                &arguments,
                &[Footprint::of(summaries)],
            )
        }};
    }
    if real_bytes == 4 { with!(FOR_F32) } else { with!(FOR_F64) }
}

/// The kernels that make the tables for `transform`.
pub(super) fn makers<R: Real>(
    kernels: &TableKernels<R>,
    transform: Transform,
) -> [&'static str; 3] {
    [
        kernels.arrange.name(),
        kernels.summarise.name(),
        of_size(kernels.analyse, transform.radices).name(),
    ]
}

/// The kernels for reals `R`, and where they are launched.
pub(super) struct Analysis<'a, R: Real> {
    pub launcher: Launcher<'a>,
    pub twiddles: &'a Twiddles,
    pub real: &'static SampleKernels<R>,
    pub complex: &'static SampleKernels<Complex<R>>,
}

impl<R: Real> Analysis<'_, R> {
    /// Writes the spectrum that correlates with each row of `taps`, for real samples or complex ones.
    ///
    /// With `given`, it reads those rows instead and [arranges](arrange) them as `taps` on the way. They are
    /// real, with one phase each, and `transform` fits in a block.
    pub fn spectra(
        &self,
        (taps, given): (Rows, Option<Given>),
        transform: Transform,
        real: bool,
        address: u64,
    ) -> Result<()> {
        let Self { launcher, twiddles, complex: kernels, .. } = *self;
        let (radices, len) = (transform.radices, transform.points as usize);
        let points = Span::new(address, (taps.count * len) as u64);
        let (mut rows, mut right_angled, mut conjugates) = (taps, real, !real);
        if transform.levels > 0 {
            let table = Rows { address, count: taps.count, len, pitch: len, parts: 2 };
            let passes = OuterPasses { launcher, twiddles, kernels, transform, points };
            if real {
                let (span, step) = (taps.source::<R>(false).span, R::PER_POINT * transform.points);
                passes
                    .split(self.real, whole_rows(span, taps.pitch as u32, taps.len as u32, step))?;
            } else {
                arrange(launcher, size_of::<R>(), Given { rows: taps, correlate: true }, 1, table)?;
                passes.split(kernels, passes.in_place(0))?;
            }
            let block = radices.points() as usize;
            rows = Rows { count: taps.count * len / block, len: block, pitch: block, ..table };
            (right_angled, conjugates) = (false, false);
        }
        let table = given.map_or(Span::new(0, 0), |_| taps.source(false).span);
        let arguments = AnalyseArguments {
            source: given.map_or(rows, |given| given.rows).source(conjugates),
            reverses: given.is_some_and(|given| !given.correlate),
            table,
            table_pitch: taps.pitch as i64,
            spectra: points,
            twiddles: twiddles.of_block(radices, right_angled)?,
            scale: R::from_f64(1.0 / len as f64),
            right_angled,
        };
        let shared_bytes = radices.shared_bytes(size_of::<Complex<R>>() as u32);
        let shape = shape(&[rows.count], radices.threads(), shared_bytes)?;
        let kernel = of_size(kernels.tables.analyse, radices);
        launcher.launch(kernel, shape, &arguments, &[Footprint::of(points), Footprint::any(table)])
    }
}
