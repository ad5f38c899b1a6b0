//! Loading, timing and reporting.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use firnace::{Device, DeviceBuffer, LoadedKernel, Sample};
use firnace_kernels::{Arguments, Footprint, Kernel, Number, Shape, Span};
use unrolling_kernels::scattered;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const SAMPLES: usize = 15;
/// Short launches are timed in batches of about this many seconds.
const BATCH_SECONDS: f64 = 2e-3;

pub struct Bench {
    pub device: Device,
    /// Where the PTX is. The simulator needs none.
    pub folder: Option<PathBuf>,
}

/// An input on the device, and the output that every kernel must make of it.
pub struct Task<T: Sample> {
    pub experiment: &'static str,
    pub size: usize,
    pub input: DeviceBuffer<T>,
    pub expected: Vec<T>,
}

impl Bench {
    /// `count` on a GPU, and a handful in the simulator.
    pub fn scaled(&self, count: u32) -> u32 {
        if self.folder.is_some() { count } else { 2 }
    }

    /// A kernel's PTX, with the values of its constant memory written in.
    pub fn ptx(&self, name: &str) -> Result<String> {
        let Some(folder) = &self.folder else { return Ok(String::new()) };
        let path = folder.join(name).with_extension("ptx");
        let ptx =
            fs::read_to_string(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        let ptx = initialise(&ptx, "constant_taps", 2049, |value| (value as f32).to_bits().into());
        Ok(initialise(&ptx, "constant_series", 128, f64::to_bits))
    }

    pub fn load<A: Arguments>(&self, kernel: &'static Kernel<A>) -> Result<LoadedKernel<A>> {
        let ptx = self.ptx(kernel.name())?;
        Ok(LoadedKernel::new(kernel, |_| Some(&ptx), &self.device)?)
    }

    /// Measures kernels that take one launch, whose arguments are made from the output.
    pub fn measure_kernels<T: Sample + Number, A: Arguments>(
        &self,
        task: &Task<T>,
        kernels: &[&'static Kernel<A>],
        shape: Shape,
        arguments: impl Fn(Span<T>) -> A,
    ) -> Result<()> {
        kernels.iter().try_for_each(|kernel| {
            let loaded = self.load(kernel)?;
            self.measure(task, kernel.name(), &|output| {
                let output = output.view_mut().span()?;
                // SAFETY: the PTX was compiled from this kernel, and `--simulate` passes this launch.
                unsafe { loaded.launch(shape, &arguments(output), &[Footprint::of(output)]) }
            })
        })
    }

    /// Checks every output of `run`, from a poisoned buffer, then prints its median time.
    pub fn measure<T: Sample + Number>(
        &self,
        task: &Task<T>,
        name: &str,
        run: &dyn Fn(&mut DeviceBuffer<T>) -> firnace::Result<()>,
    ) -> Result<()> {
        let Task { experiment, size, expected, .. } = task;
        let mut found = vec![T::NAN; expected.len()];
        let mut output = DeviceBuffer::from_slice(&self.device, &found)?;
        run(&mut output)?;
        output.copy_to_host(&mut found)?;
        if let Some(at) = found.iter().zip(expected).position(|(found, expected)| found != expected)
        {
            return Err(
                format!("{name}: output {at} is {:?}, not {:?}", found[at], expected[at]).into()
            );
        }
        let ms = match self.folder {
            Some(_) => format!("{:.6}", self.median_ms(&mut || run(&mut output))?),
            None => "null".into(),
        };
        let (device, outputs) = (&self.device, expected.len());
        println!(
            r#"{{"experiment": "{experiment}", "size": {size}, "kernel": "{name}", "outputs": {outputs}, "ms": {ms}, "device": "{device}"}}"#
        );
        Ok(())
    }

    fn median_ms(&self, run: &mut dyn FnMut() -> firnace::Result<()>) -> Result<f64> {
        let mut seconds_each = |calls: u32| -> Result<f64> {
            let time = self.device.time(|| (0..calls).try_for_each(|_| run()))?;
            Ok(time.as_secs_f64() / f64::from(calls))
        };
        let calls = (BATCH_SECONDS / seconds_each(3)?).clamp(2.0, 500.0) as u32;
        let mut samples = (0..SAMPLES).map(|_| seconds_each(calls)).collect::<Result<Vec<_>>>()?;
        samples.sort_by(f64::total_cmp);
        Ok(1e3 * samples[SAMPLES / 2])
    }
}

/// firnace has no call that writes constant memory, so the values go in as the array's initialiser.
fn initialise(ptx: &str, array: &str, len: usize, bits: impl Fn(f64) -> u64) -> String {
    let mut declaration = format!("{array}[{len}] = {{");
    for index in 0..len {
        let end = if index + 1 < len { "," } else { "};" };
        write!(declaration, "{:#x}{end}", bits(scattered(index))).expect("a string takes any text");
    }
    ptx.replace(&format!("{array}[{len}];"), &declaration)
}
