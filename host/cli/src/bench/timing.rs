//! Medians of repeated runs, in milliseconds.

use std::time::{Duration, Instant};

use anyhow::Result;
use firnace::{Device, DeviceKind};

pub type Run<'a> = &'a mut dyn FnMut() -> firnace::Result<()>;

const MOST_RUNS: usize = 31;
const FEWEST_RUNS: usize = 5;

/// Past this, a slow case settles for fewer runs.
const PATIENCE: Duration = Duration::from_millis(300);

/// Work queued on `device`, by its events.
pub fn on_device(device: &Device, run: Run) -> Result<f64> {
    let is_queued = device.kind() == DeviceKind::Cuda;
    median(device, &mut || {
        // While the GPU is busy with this run, the timed one is queued behind it: no launch latency counts.
        if is_queued {
            run()?;
        }
        device.time(&mut *run)
    })
}

/// The time of work that is too short for events: each run's share of a train of runs.
pub fn in_trains(device: &Device, run: Run) -> Result<f64> {
    let train = if device.kind() == DeviceKind::Simulator { 1 } else { 200 };
    Ok(on_device(device, &mut || (0..train).try_for_each(|_| run()))? / f64::from(train))
}

/// Work that has ended when `run` returns, by the wall clock.
pub fn on_host(device: &Device, run: Run) -> Result<f64> {
    median(device, &mut || elapsed(run))
}

pub fn once(run: Run) -> Result<f64> {
    Ok(milliseconds(elapsed(run)?))
}

fn elapsed(run: Run) -> firnace::Result<Duration> {
    let start = Instant::now();
    run().map(|()| start.elapsed())
}

fn median(device: &Device, measure: &mut dyn FnMut() -> firnace::Result<Duration>) -> Result<f64> {
    let first = measure()?;
    if device.kind() == DeviceKind::Simulator {
        return Ok(milliseconds(first));
    }
    let start = Instant::now();
    let mut times = Vec::new();
    while times.len() < FEWEST_RUNS || times.len() < MOST_RUNS && start.elapsed() < PATIENCE {
        times.push(measure()?);
    }
    times.sort_unstable();
    Ok(milliseconds(times[times.len() / 2]))
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
