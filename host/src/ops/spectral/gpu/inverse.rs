//! The step of an inverse: bins to points, their transforms in scratch memory, and the overlap-add.

use std::fmt;
use std::ops::Range;

use firnace_kernels::block::dft::THREADS;
use firnace_kernels::grid::spectral::inverse::InverseArguments;
use firnace_kernels::thread::index::Divisor;
use firnace_kernels::{Footprint, Span};

use super::factors::Transform;
use super::tables::{Precision, Session, TableName};
use super::transform::{GpuState, GpuTransform};
use crate::array::Method;
use crate::error::Result;
use crate::exec::cache::Cache;
use crate::exec::sizes::shape;
use crate::exec::{
    Addresses, Cutter, LAUNCH_OUTPUTS, Launchable, Requirements, Step, TakeStep, Tuning,
};
use crate::ops::spectral::frames::OverlappedLines;
use crate::ops::spectral::settings::Framing;
use crate::runtime::{Allocator, Launcher};
use crate::size::{self, parts};

pub(crate) fn steps(
    gpu: &GpuState,
    framing: &Framing,
    lines: &OverlappedLines,
    allocator: &Allocator,
    take: &mut TakeStep<'_>,
) -> Result<()> {
    Step::check_count((lines.lines * lines.along.length) as u128)?;
    let transform =
        gpu.transform(Transform::dft(framing.points()), framing.filter.real_bytes, allocator);
    let frames = |piece: &[usize]| piece[0] * lines.along.most_copied(piece[1]);
    let bytes = |piece: &[usize]| {
        if piece[0] * piece[1] > LAUNCH_OUTPUTS / 2 {
            usize::MAX
        } else {
            transform.scratch_bytes(frames(piece))
        }
    };
    let mut cutter = Cutter::new(&[lines.lines, lines.along.length], bytes);
    let limit = allocator.scratch_limit(Tuning::default().scratch_bytes);
    cutter.shrink(0, 1, limit);
    cutter.shrink(1, framing.settings.len, limit);
    let points = frames(&cutter.piece) as u128 * transform.row_points() as u128;
    size::at_most("the points of the frames that overlap", points, i32::MAX as usize)?;
    let (piece, scratch_bytes) = ([cutter.piece[0], cutter.piece[1]], cutter.size());
    take(Step::only(&InverseKernels {
        framing,
        lines,
        transform,
        tables: &gpu.tables,
        allocator,
        piece,
        scratch_bytes,
    }))
}

struct InverseKernels<'a> {
    framing: &'a Framing,
    lines: &'a OverlappedLines,
    transform: &'a GpuTransform,
    tables: &'a Cache<TableName>,
    allocator: &'a Allocator,
    /// The lines of a launch, and the outputs of each.
    piece: [usize; 2],
    scratch_bytes: usize,
}

impl InverseKernels<'_> {
    fn launch_box<R: Precision>(
        &self,
        session: Session<'_>,
        at: Addresses,
        lines: &Range<usize>,
        outputs: &Range<usize>,
    ) -> Result<()> {
        let (framing, settings, parts) =
            (self.framing, &self.framing.settings, self.framing.filter.parts);
        let ((along, first), pitches) = (self.lines.part(outputs), self.lines.pitches());
        let (rows, size) = (lines.len() * along.samples, size_of::<R>());
        let input =
            at.input + ((lines.start * pitches.input + first * framing.bins) * 2 * size) as u64;
        let output =
            at.output + ((lines.start * pitches.output + outputs.start) * parts * size) as u64;
        let factor = settings.scale / settings.size as f64;
        let weights = if settings.averages { settings.len } else { 0 };
        let mut arguments = InverseArguments::<R> {
            input: Span::new(
                input,
                ((lines.len() - 1) * pitches.input + along.samples * framing.bins) as u64,
            ),
            points: Span::new(at.scratch, (rows * framing.points()) as u64),
            output: Span::new(
                output,
                (((lines.len() - 1) * pitches.output + outputs.len()) * parts) as u64,
            ),
            window: session.table_of(TableName::Window, settings.len, |sample| {
                framing.window(sample) * factor
            })?,
            weights: session.table_of(TableName::Weights, weights, |sample| {
                framing.window(sample).norm_sqr().into()
            })?,
            pitches: [pitches.input as i64, (pitches.output * parts) as i64],
            bins: session.bins(framing, false)?,
            frame_points: Divisor::new(framing.points() as u32),
            frames: Divisor::new(along.samples as u32),
            outputs: Divisor::new(outputs.len() as u32),
            hop: Divisor::new(settings.hop as u32),
            start: along.start as i32,
            len: settings.len as u32,
            lines: lines.len() as u32,
            is_complex: parts == 2,
        };
        let threads = |count: usize| shape(&[count.div_ceil(THREADS as usize)], THREADS, 0);
        let (launcher, kernels) = (session.launcher, R::kernels());
        launcher.launch(
            kernels.pack_bins,
            threads(rows * framing.points())?,
            &arguments,
            &[Footprint::of(arguments.points)],
        )?;
        let results = self.transform.launch::<R>(session, None, rows, (at.scratch, None))?;
        arguments.points = Span::new(results, arguments.points.len());
        let [run, pitch] = [outputs.len(), pitches.output].map(|len| (len * parts * size) as u64);
        let writes = [Footprint::exact(output, run, [(lines.len() as u64, pitch), (1, 0)])];
        launcher.launch(
            kernels.overlap_add,
            threads(lines.len() * outputs.len())?,
            &arguments,
            &writes,
        )
    }
}

impl Launchable for InverseKernels<'_> {
    fn requirements(&self) -> Requirements {
        let reals = 3 * self.framing.settings.len;
        let table_bytes = self.transform.table_bytes() + reals * self.framing.filter.real_bytes;
        Requirements {
            method: Method::Fft,
            scratch_bytes: self.scratch_bytes,
            table_bytes,
            ..Requirements::NONE
        }
    }

    fn launch(&self, launcher: Launcher<'_>, at: Addresses) -> Result<()> {
        let session = Session { launcher, allocator: self.allocator, tables: self.tables };
        let launch = if self.framing.filter.real_bytes == 4 {
            Self::launch_box::<f32>
        } else {
            Self::launch_box::<f64>
        };
        parts(self.lines.lines, self.piece[0]).try_for_each(|lines| {
            parts(self.lines.along.length, self.piece[1])
                .try_for_each(|outputs| launch(self, session, at, &lines, &outputs))
        })
    }
}

impl fmt::Display for InverseKernels<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "overlap-add of {}", self.transform)
    }
}
