//! Cases whose samples start and end in host memory. They are timed by the wall clock.

use anyhow::Result;
use firnace::reference::Reference;
use firnace::{Device, DeviceBuffer, Fir, Mode, PinnedBuffer};

use super::case::INPUT_BYTES;
use super::check::{self, Expected, noise};
use super::context::Bench;
use super::report::Record;
use super::timing;
use crate::value::Value;

const GPU_SAMPLES: usize = INPUT_BYTES / size_of::<f32>();
const CPU_SAMPLES: usize = 1 << 24;
const UPLOAD: &str = "pinned upload";

/// From ordinary memory into an existing buffer, against a pinned upload.
pub fn ordinary(bench: &Bench, taps: usize) -> Result<Record> {
    let input = pinned_noise(bench)?;
    let yardstick = (UPLOAD, upload_ms(bench, &input)?);
    apply(bench, &bench.device, taps, &Vec::from(&*input), &mut vec![0.0; input.len()], yardstick)
}

/// From and to pinned memory, against a pinned upload.
pub fn pinned(bench: &Bench, taps: usize) -> Result<Record> {
    let input = pinned_noise(bench)?;
    let yardstick = (UPLOAD, upload_ms(bench, &input)?);
    apply(
        bench,
        &bench.device,
        taps,
        &input,
        &mut PinnedBuffer::zeroed(&bench.device, input.len())?,
        yardstick,
    )
}

/// On the CPU into an existing buffer, against a copy by one thread.
pub fn cpu(bench: &Bench, taps: usize) -> Result<Record> {
    let input = ordinary_noise(bench.samples(CPU_SAMPLES));
    let mut output = vec![0.0; input.len()];
    let copy_ms = timing::on_host(&bench.device, &mut || {
        std::hint::black_box(&mut output).copy_from_slice(&input);
        Ok(())
    })?;
    apply(bench, &Device::cpu(), taps, &input, &mut output, ("copy", copy_ms))
}

/// Pinned memory up and down at once, against the upload alone.
pub fn duplex(bench: &Bench) -> Result<Record> {
    let input = pinned_noise(bench)?;
    let yardstick = (UPLOAD, upload_ms(bench, &input)?);
    let mut output = PinnedBuffer::zeroed(&bench.device, input.len())?;
    check::fill_poison(&mut output);
    let ms = timing::on_host(&bench.device, &mut || {
        firnace::unstable::round_trip_copy(&bench.device, &input, &mut output)
    })?;
    let expected = Expected::new(check::spots([1, input.len()], 1), &|index| {
        Ok(noise::<f32>(index).to_wide())
    })?;
    let error = expected.check(&output, 0.0)?;
    Ok(Record {
        device: bench.device.to_string(),
        ms,
        yardstick,
        error,
        recipe: "upload and download at once".into(),
    })
}

/// A one-off job, plan and allocation included, against the same on the CPU.
pub fn crossover(bench: &Bench) -> Result<()> {
    for count in [16, 1024, 16_384] {
        let taps = check::real_taps(count);
        for samples in (12..=26).step_by(2).map(|log| bench.samples(1 << log)) {
            let (input, expected) = (ordinary_noise(samples), Expected::of_signal(samples, &taps)?);
            let one_off = |device: &Device, yardstick| -> Result<Record> {
                let plan = || Fir::new(&taps)?.tuning(bench.tuning.clone()).plan::<f32>(device);
                let mut output = Vec::new();
                let ms = timing::on_host(&bench.device, &mut || {
                    plan()?.apply(&input).map(|made| output = made)
                })?;
                let explanation = plan()?.explain(samples)?;
                let error = expected
                    .check(&output, check::tolerance(f32::KIND, explanation.method(), count))?;
                Ok(Record {
                    device: device.to_string(),
                    ms,
                    yardstick,
                    error,
                    recipe: explanation.to_string(),
                })
            };
            let cpu_ms = one_off(&Device::cpu(), ("", 0.0))?.ms;
            bench.report.print(
                &format!("crossover-{count}/{samples}"),
                &one_off(&bench.device, ("cpu", cpu_ms))?,
            )?;
        }
    }
    Ok(())
}

fn apply(
    bench: &Bench,
    device: &Device,
    count: usize,
    input: &[f32],
    output: &mut [f32],
    yardstick: (&'static str, f64),
) -> Result<Record> {
    let taps = check::real_taps(count);
    let plan = Fir::new(&taps)?.tuning(bench.tuning.clone()).plan::<f32>(device)?;
    let explanation = plan.explain(input.len())?;
    check::fill_poison(output);
    let ms = timing::on_host(&bench.device, &mut || plan.apply_into(input, output))?;
    let tolerance = check::tolerance(f32::KIND, explanation.method(), count);
    let error = Expected::of_signal(input.len(), &taps)?.check(output, tolerance)?;
    Ok(Record { device: device.to_string(), ms, yardstick, error, recipe: explanation.to_string() })
}

fn ordinary_noise(samples: usize) -> Vec<f32> {
    let mut input = vec![0.0; samples];
    check::fill_noise(&mut input, 0);
    input
}

fn pinned_noise(bench: &Bench) -> Result<PinnedBuffer<f32>> {
    let mut input = PinnedBuffer::zeroed(&bench.device, bench.samples(GPU_SAMPLES))?;
    check::fill_noise(&mut input, 0);
    Ok(input)
}

fn upload_ms(bench: &Bench, pinned: &[f32]) -> Result<f64> {
    let mut buffer = DeviceBuffer::zeroed(&bench.device, pinned.len())?;
    timing::on_host(&bench.device, &mut || buffer.copy_from_host(pinned))
}

/// A one-off correlation of two signals at small lags on the CPU, against all lags.
pub fn lags(samples: usize, lags: usize) -> Result<Record> {
    let (cpu, signal) = (Device::cpu(), (0..samples).map(check::noise).collect::<Vec<f32>>());
    let other: Vec<f32> = check::real_taps(samples).into_iter().map(|tap| tap as f32).collect();
    let (first, count) = (samples - 1 - lags, 2 * lags + 1);
    let plan =
        |range| Fir::new(&other)?.correlate().mode(Mode::Full).outputs(range).plan::<f32>(&cpu);
    let all_ms = timing::on_host(&cpu, &mut || plan(0..usize::MAX)?.apply(&signal).map(drop))?;
    let mut output = Vec::new();
    let ms = timing::on_host(&cpu, &mut || {
        plan(first..first + count)?.apply(&signal).map(|lags| output = lags)
    })?;

    let reference = Reference::new(&other).correlate().mode(Mode::Full);
    let expected = Expected::new(check::spots([1, count], samples), &|index| {
        reference.output(samples, |at| signal[at], first + index)
    })?;
    let explanation = plan(first..first + count)?.explain(samples)?;
    let error =
        expected.check(&output, check::tolerance(f32::KIND, explanation.method(), samples))?;
    Ok(Record {
        device: cpu.to_string(),
        ms,
        yardstick: ("all lags", all_ms),
        error,
        recipe: explanation.to_string(),
    })
}
