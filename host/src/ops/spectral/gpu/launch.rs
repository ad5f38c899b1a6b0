//! The launches for one box of frames.

use std::ops::Range;

use firnace_kernels::block::bins::{BandWeights, Quantity, Rows};
use firnace_kernels::block::dft::THREADS;
use firnace_kernels::block::frames::{Detrend, Frames, RowOrder, TrendSums};
use firnace_kernels::block::signal::Extent;
use firnace_kernels::block::stored::{Encoding, Stored};
use firnace_kernels::grid::spectral::fused::SpectraArguments;
use firnace_kernels::grid::spectral::mean::{self, MeanArguments};
use firnace_kernels::grid::spectral::staged::{self, BandArguments, StagedArguments};
use firnace_kernels::thread::index::Divisor;
use firnace_kernels::variants::FrameKernels;
use firnace_kernels::{Complex, Footprint, Real, Span};
use num_complex::Complex64;

use super::recipe::{FusedBlock, Recipe, ScratchLayout};
use super::tables::{Precision, Session, TableName, tabled_phasors};
use crate::error::Result;
use crate::exec::sizes::{rounded, shape};
use crate::exec::{Addresses, arguments};
use crate::ops::spectral::frames::FramedLines;
use crate::ops::spectral::settings::Framing;

/// A thread of `add_rows` sums at least this many rows, and a block at least two to the second as many columns.
const THREAD_ROWS: usize = 16;
const LEAST_SLOTS: u32 = 2;

/// The factor on the window. Parting a paired frame's transform doubles it.
fn level(framing: &Framing) -> f64 {
    framing.settings.scale * if framing.is_parted() { 0.5 } else { 1.0 }
}

/// The length of the window's table. Frames in scratch memory need none if it is flat, or if the transform applies it.
fn window_points(recipe: &Recipe<'_>) -> usize {
    let settings = &recipe.framing.settings;
    match recipe.fused.and(recipe.transform.whole()) {
        Some(dft) => dft.size(),
        None if settings.window.len() == 1 || !settings.imaginary.is_empty() => 0,
        None => recipe.framing.points(),
    }
}

pub(super) fn table_bytes(recipe: &Recipe<'_>) -> usize {
    let framing = recipe.framing;
    let points =
        window_points(recipe) + recipe.fused.map_or(0, |_| tabled_phasors(framing).iter().sum());
    let bands =
        framing.settings.bands.as_ref().map_or(0, |bands| bands.runs.len() + bands.weights.len());
    let transform = match recipe.fused.and_then(|block| block.registers) {
        Some(own) => own.table_bytes(),
        None => recipe.transform.table_bytes(),
    };
    transform + 2 * framing.filter.real_bytes * points + 8 * bands
}

pub(super) struct BoxLaunch<'a> {
    pub session: Session<'a>,
    pub recipe: &'a Recipe<'a>,
    pub lines: &'a FramedLines,
    pub layout: ScratchLayout,
    pub at: Addresses,
    pub outer: Range<usize>,
    pub frames: Range<usize>,
    pub inner: Range<usize>,
    /// For a mean, all the frames of the row that these belong to.
    pub group: Range<usize>,
}

/// Rows of outputs, with what a launch says that it writes there.
type Target<R> = (Rows<R>, [Footprint; 1]);

impl BoxLaunch<'_> {
    pub fn launch<R: Precision>(&self) -> Result<()> {
        let (framing, rows) = (self.recipe.framing, self.frames.len().div_ceil(self.recipe.rounds));
        let order = RowOrder {
            rows: Divisor::new(rows as u32),
            inner: Divisor::new(self.inner.len() as u32),
            count: (self.outer.len() * rows * self.inner.len()) as u32,
        };
        let target = match self.lines.mean {
            Some(_) => self.in_scratch(self.layout.rows, rows, framing.width() * framing.parts()),
            None => self.in_output(self.frames.start, rows),
        };
        match self.recipe.fused {
            Some(block) => self.fused::<R>(block, order, target)?,
            None => self.staged::<R>(order, target)?,
        }
        self.lines.mean.map_or(Ok(()), |mean| self.add_rows(target.0, rows, mean.factor))
    }

    fn kernels<R: Precision>(&self) -> &'static FrameKernels<R> {
        let kernels = R::kernels();
        if self.lines.problem.conversion.input.is_none() {
            kernels.plain
        } else {
            kernels.converting
        }
    }

    fn rows_at<R: Real>(
        &self,
        address: u64,
        rows: usize,
        strides: [usize; 2],
        width: usize,
    ) -> Target<R> {
        let (run, size) = (self.inner.len() * width, size_of::<R>() as u64);
        let len = (self.outer.len() - 1) * strides[0] + (rows - 1) * strides[1] + run;
        let repeats = [(rows, strides[1]), (self.outer.len(), strides[0])]
            .map(|(count, stride)| (count as u64, stride as u64 * size));
        let values = Span::new(address, len as u64);
        (
            Rows { values, strides: strides.map(|stride| stride as i64), width: width as u32 },
            [Footprint::exact(address, run as u64 * size, repeats)],
        )
    }

    fn in_scratch<R: Real>(&self, offset: usize, rows: usize, width: usize) -> Target<R> {
        let along = self.inner.len() * width;
        self.rows_at(self.at.scratch + offset as u64, rows, [rows * along, along], width)
    }

    fn in_output<R: Real>(&self, first: usize, rows: usize) -> Target<R> {
        let (problem, parts) = (&self.lines.problem, self.recipe.framing.parts());
        let width = self.lines.width * parts;
        let strides = [problem.output.outer * parts, problem.inner * width];
        let offset = self.outer.start * strides[0] + first * strides[1] + self.inner.start * width;
        self.rows_at(self.at.output + (offset * size_of::<R>()) as u64, rows, strides, width)
    }

    fn input<R: Real>(&self) -> Frames<R> {
        let (framing, problem) =
            (self.recipe.framing, self.lines.part(self.frames.clone()).problem);
        let (format, apart) =
            (problem.conversion.formats(&problem.filter).input, self.lines.apart.unwrap_or(0));
        let skipped = self.outer.start * problem.input.outer + self.inner.start;
        let extent =
            apart + problem.input.extent([self.outer.len(), problem.samples, self.inner.len()]);
        let address = self.at.input + (skipped * format.bytes) as u64;
        let (input, origin) = (arguments::stored(format, address, extent), problem.window().start);

        let starts = [
            apart,
            if self.outer.len() > 1 { problem.input.outer } else { 0 },
            if problem.length > 1 { problem.filter.down } else { 0 },
        ];
        let loads_pairs = framing.is_paired()
            && problem.input.along == 1
            && matches!(
                format.encoding,
                Encoding::U8 | Encoding::I8 | Encoding::I16 | Encoding::Float
            )
            && starts.iter().all(|start| start % 2 == 0)
            && origin % 2 == 0
            && address.is_multiple_of(2 * format.bytes as u64);
        let paired = u32::from(framing.is_paired());
        Frames {
            input,
            points: if loads_pairs {
                Stored { is_paired: true, size_log2: input.size_log2 + 1, ..input }
            } else {
                input
            },
            extent: Extent {
                samples: problem.samples as i64,
                rule: problem.filter.edge.rule(),
                fill: rounded(problem.filter.fill()),
            },
            origin,
            strides: [apart, problem.input.outer, problem.input.along].map(|stride| stride as i64),
            hop: problem.filter.down as u32,
            len: problem.filter.len as u32,
            paired,
            merged: loads_pairs.into(),
            step: (problem.input.along << paired >> u32::from(loads_pairs)) as i64,
            pivots: framing.pivots().map(|sample| sample as u32),
            start: R::from_f64((1.0 - problem.filter.len as f64) / 2.0),
            detrend: framing.settings.detrend,
            norms: framing.trend_norms().map(R::from_f64),
        }
    }

    /// What the points are multiplied by before the transform, which applies a complex window itself.
    fn weight(&self, sample: usize) -> f64 {
        let framing = self.recipe.framing;
        let is_inside = f64::from(sample < framing.settings.len);
        level(framing)
            * if framing.settings.imaginary.is_empty() {
                framing.window(sample).re
            } else {
                is_inside
            }
    }

    fn window<R: Real>(&self) -> Result<Span<Complex<R>>> {
        let paired = usize::from(self.recipe.framing.is_paired());
        let weights = |point: usize| {
            Complex64::new(self.weight(point << paired), self.weight((point << paired) + paired))
        };
        self.session.table_of(TableName::Window, window_points(self.recipe), weights)
    }

    fn bands<R: Real>(&self) -> Result<BandWeights<R>> {
        let bands = self.recipe.framing.settings.bands.as_deref();
        let (runs, weights) =
            bands.map_or((&[][..], &[][..]), |bands| (bands.runs.as_flattened(), &bands.weights));
        Ok(BandWeights {
            runs: self.session.words(TableName::Runs, runs.len(), || runs.to_vec())?,
            weights: self
                .session
                .table_of(TableName::Weights, weights.len(), |index| weights[index].into())?,
        })
    }

    fn fused<R: Precision>(
        &self,
        block: FusedBlock,
        order: RowOrder,
        (output, writes): Target<R>,
    ) -> Result<()> {
        let (framing, dft) =
            (self.recipe.framing, self.recipe.transform.whole().expect("a block holds it"));
        let (session, mut bins) = (self.session, self.session.bins(framing, true)?);
        let (kernel, dft) = match block.registers {
            Some(own) if bins.quantity == Quantity::Analytic => {
                bins.roots = own.roots(session)?;
                (R::kernels().analytic, own.arguments(session)?)
            }
            Some(own) => {
                (self.kernels().power_of_two.expect("it was offered"), own.arguments(session)?)
            }
            None => (self.kernels().spectra, dft.arguments(session, Some(framing), block.slots)?),
        };
        let arguments = SpectraArguments {
            frames: self.input(),
            dft,
            window: self.window()?,
            bins,
            bands: self.bands()?,
            output,
            order,
            line_frames: self.frames.len() as u32,
            rounds: (self.frames.len() as u32).div_ceil(order.rows.count),
            loads_across: block.loads_across,
            warp_bits: block.warp_bits,
            block_rows: block.slots - framing.settings.quantity.signals(),
            notes_at: block.notes_at as u32,
            trends_at: block.trends_at as u32,
            rows_at: block.rows_at as u32,
            row_pitch: block.row_pitch as u32,
        };
        let blocks = (order.count as usize * framing.signals()).div_ceil(1 << block.slots);
        session.launcher.launch(
            kernel,
            shape(&[blocks], THREADS, block.bytes as u32)?,
            &arguments,
            &writes,
        )
    }

    fn staged<R: Precision>(&self, order: RowOrder, target: Target<R>) -> Result<()> {
        let (Self { session, recipe, layout, at, .. }, kernels) = (self, self.kernels::<R>());
        let (framing, launcher, rows) = (recipe.framing, session.launcher, order.count as usize);
        let (transforms, blocks) = (rows * framing.signals(), recipe.blocks_per_frame());
        let has_bands = framing.settings.bands.is_some();
        let (output, writes) = if has_bands {
            self.in_scratch(layout.bins, self.frames.len(), framing.bins)
        } else {
            target
        };
        let sums = (transforms * blocks) as u64 * u64::from(TrendSums::<R>::POINTS);
        let mut arguments = StagedArguments {
            frames: self.input(),
            order,
            window: self.window()?,
            level: R::from_f64(self.weight(0)),
            trends: Span::new(at.scratch + layout.trends as u64, sums),
            points: Span::new(at.scratch, (transforms * framing.points()) as u64),
            bins: session.bins(framing, false)?,
            output,
            tasks: Divisor::new(transforms as u32),
            blocks: blocks as u32,
        };
        let each = shape(&[transforms, blocks], THREADS, staged::SHARED_BYTES)?;
        if framing.settings.detrend != Detrend::None {
            launcher.launch(
                kernels.sum_trends,
                each,
                &arguments,
                &[Footprint::of(arguments.trends)],
            )?;
        }
        launcher.launch(
            kernels.cut_frames,
            each,
            &arguments,
            &[Footprint::of(arguments.points)],
        )?;
        let results = recipe.transform.launch::<R>(
            *session,
            Some(framing),
            transforms,
            (at.scratch, None),
        )?;
        (arguments.points, arguments.tasks) =
            (Span::new(results, arguments.points.len()), Divisor::new(order.count));
        launcher.launch(
            kernels.emit_rows,
            shape(&[rows, blocks], THREADS, 0)?,
            &arguments,
            &writes,
        )?;
        if has_bands {
            let arguments =
                BandArguments { input: output, output: target.0, order, bands: self.bands()? };
            launcher.launch(
                R::kernels().weigh_bands,
                shape(&[rows], THREADS, 0)?,
                &arguments,
                &target.1,
            )?;
        }
        Ok(())
    }

    fn add_rows<R: Precision>(&self, rows: Rows<R>, count: usize, factor: f64) -> Result<()> {
        let (output, writes) = self.in_output(self.group.start / self.lines.group(), 1);
        let width = self.inner.len() * output.width as usize;
        let totals = Span::new(
            self.at.scratch + self.layout.totals as u64,
            (self.outer.len() * width) as u64,
        );
        let slots =
            THREADS.ilog2().saturating_sub(count.div_ceil(THREAD_ROWS).ilog2()).max(LEAST_SLOTS);
        let arguments = MeanArguments {
            rows: rows.values,
            totals,
            output: output.values,
            pitch: output.strides[0],
            factor,
            width: Divisor::new(width as u32),
            count: count as u32,
            slots,
            is_first: self.frames.start == self.group.start,
            is_last: self.frames.end == self.group.end,
        };
        let shape =
            shape(&[(totals.len() as usize).div_ceil(1 << slots)], THREADS, mean::SHARED_BYTES)?;
        let writes = if arguments.is_last { writes } else { [Footprint::of(totals)] };
        self.session.launcher.launch(R::kernels().add_rows, shape, &arguments, &writes)
    }
}
