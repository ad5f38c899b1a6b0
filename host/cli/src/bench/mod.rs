//! `firnace bench`: timings through the public API, each checked against the reference.

mod arrays;
mod case;
mod check;
mod context;
mod host;
mod job;
mod radio;
mod recursive;
mod report;
mod resident;
mod shapes;
mod sweep;
mod timing;
mod workspace;

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use firnace::DeviceKind;
use firnace::unstable::Tuning;

use crate::device::DeviceName;
use crate::note;
use case::{Case, Work};
use context::Bench;
use report::Report;
use workspace::Workspaces;

/// On the simulator, each side of an image is this many times shorter, and a signal its square.
const SIMULATOR_SHRINK: usize = 64;

#[derive(clap::Args)]
#[command(after_help = case::HELP)]
pub struct Arguments {
    /// The cases to run [default: the standard ones for the device]
    #[arg(value_name = "CASE")]
    cases: Vec<Case>,
    /// auto, cpu, sim, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    device: DeviceName,
    /// Print a JSON object for each case, and the table on standard error
    #[arg(long)]
    json: bool,
    /// Which random problems `shapes` takes
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Force a kernel by name
    #[arg(long, hide = true)]
    kernel: Option<String>,
    /// Cap the scratch memory, in bytes
    #[arg(long, hide = true)]
    scratch: Option<usize>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let tuning = tuning(&arguments)?;
    let opening = Instant::now();
    let device = arguments.device.open()?;
    let kind = device.kind();
    note!("{device}, opened in {:.0} ms", opening.elapsed().as_secs_f64() * 1e3);
    let shrink = if kind == DeviceKind::Simulator { SIMULATOR_SHRINK } else { 1 };
    if shrink > 1 {
        note!(
            "sizes are scaled down {} times for the simulator, whose times say nothing of a GPU",
            shrink.pow(2)
        );
    }

    let mut cases = if arguments.cases.is_empty() { case::standard(kind) } else { arguments.cases };
    // Any other case would load the kernels whose loading these measure.
    cases.sort_by_key(|case| !matches!(case.work, Work::FirstCall(_)));

    let report = Report::start(arguments.json)?;
    let mut bench = Bench {
        device,
        tuning,
        shrink,
        seed: arguments.seed,
        workspaces: Workspaces::default(),
        report,
    };
    let mut failed = Vec::new();
    for case in &cases {
        match run_case(&mut bench, case).with_context(|| case.name.clone()) {
            Err(error) if crate::is_closed_pipe(&error) => return Err(error),
            Err(error) => {
                note!("{error:#}");
                failed.push(case.name.as_str());
            }
            Ok(()) => {}
        }
    }
    ensure!(failed.is_empty(), "these cases failed: {}", failed.join(", "));
    Ok(())
}

fn run_case(bench: &mut Bench, case: &Case) -> Result<()> {
    let record = match case.work {
        Work::Filter(filter) => resident::filter(bench, filter)?,
        Work::Separable(array, taps) => arrays::separable(bench, array, taps)?,
        Work::Kernel(array, taps) => arrays::kernel(bench, array, taps)?,
        Work::Colour(taps) => arrays::colour(bench, taps)?,
        Work::Pcm(channels, taps) => arrays::pcm(bench, channels, taps)?,
        Work::Recursive(filter) => recursive::run(bench, filter)?,
        Work::Tune(down) => radio::tune(bench, down)?,
        Work::Bands(bands) => radio::channelize(bench, bands)?,
        Work::Polynomial(degree) => resident::polynomial(bench, degree)?,
        Work::Small(taps) => resident::small(bench, taps)?,
        Work::FirstCall(taps) => resident::new_plan(bench, taps, false)?,
        Work::Plan(taps) => resident::new_plan(bench, taps, true)?,
        Work::Nan(taps) => resident::nan(bench, taps)?,
        Work::Scale(factor) => resident::scale(bench, factor)?,
        Work::Sweep(most_taps) => return sweep::run(bench, most_taps),
        Work::Shapes => return shapes::run(bench),
        Work::SweepShapes => return shapes::sweep(bench),
        Work::NewTaps(filter) => resident::new_taps(bench, filter)?,
        Work::Chunk(samples, taps) => resident::chunk(bench, samples, taps)?,
        Work::Host(taps) => host::ordinary(bench, taps)?,
        Work::HostPinned(taps) => host::pinned(bench, taps)?,
        Work::Cpu(taps) => host::cpu(bench, taps)?,
        Work::Lags(samples, lags) => host::lags(samples, lags)?,
        Work::Duplex => host::duplex(bench)?,
        Work::Crossover => return host::crossover(bench),
    };
    bench.report.print(&case.name, &record)
}

fn tuning(arguments: &Arguments) -> Result<Tuning> {
    let mut tuning = Tuning::default();
    if let Some(wanted) = &arguments.kernel {
        let known = firnace::unstable::kernels();
        let name = known.iter().copied().find(|name| name == wanted);
        tuning.kernel =
            Some(name.with_context(|| {
                format!("there is no kernel {wanted} among {}", known.join(", "))
            })?);
    }
    tuning.scratch_bytes = arguments.scratch.unwrap_or(tuning.scratch_bytes);
    Ok(tuning)
}
