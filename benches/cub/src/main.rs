//! Checks and times the example's histogram, sum and prefix sum, and prints them beside CUB's.
//!
//! Its one argument is the program made from `rival.cu`, which measures in the same way.

use std::error::Error;
use std::process::{Command, Stdio};

use custom_kernel::{Histogram, PrefixSum, Sum};
use firnace::{Device, DeviceBuffer};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const LEN: usize = 1 << 26;
/// Calls take these in turn, so that none finds its input in the cache.
const INPUTS: u64 = 4;
const CALLS: usize = 40;
const SAMPLES: usize = 21;

fn noise(mut state: u64) -> Vec<u32> {
    let next = |_| {
        state = state.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1);
        (state >> 32) as u32
    };
    (0..LEN).map(next).collect()
}

fn histogram(bytes: &[u8]) -> Vec<u32> {
    let mut counts = vec![0; 256];
    bytes.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
    counts
}

fn prefix_sum(values: &[u32]) -> impl Iterator<Item = u32> {
    values.iter().scan(0_u32, |total, &value| {
        *total = total.wrapping_add(value);
        Some(*total)
    })
}

/// The median microseconds of a call, if every output is right both before and after the timing.
fn measure<J>(
    device: &Device,
    jobs: impl Iterator<Item = firnace::Result<J>>,
    run: impl Fn(&mut J) -> firnace::Result<&DeviceBuffer<u32>>,
    expected: impl Iterator<Item = Vec<u32>>,
) -> Result<f64> {
    let (mut jobs, expected) =
        (jobs.collect::<firnace::Result<Vec<_>>>()?, Vec::from_iter(expected));
    let check = |jobs: &mut [J]| -> Result<()> {
        for (job, expected) in jobs.iter_mut().zip(&expected) {
            if run(job)?.to_vec()? != *expected {
                return Err(format!("{} gave a wrong result", std::any::type_name::<J>()).into());
            }
        }
        Ok(())
    };
    check(&mut jobs)?;
    let mut batch =
        || (0..CALLS).try_for_each(|call| run(&mut jobs[call % INPUTS as usize]).map(drop));
    let mut times =
        (0..SAMPLES).map(|_| device.time(&mut batch)).collect::<firnace::Result<Vec<_>>>()?;
    check(&mut jobs)?;
    times.sort();
    Ok(times[SAMPLES / 2].as_secs_f64() * 1e6 / CALLS as f64)
}

fn own_times(device: &Device) -> Result<[f64; 3]> {
    let words = Vec::from_iter((0..INPUTS).map(noise));
    let top_bytes = |words: &Vec<u32>| Vec::from_iter(words.iter().map(|word| (word >> 24) as u8));
    let bytes = Vec::from_iter(words.iter().map(top_bytes));
    let (mut device_words, mut device_bytes) = (Vec::new(), Vec::new());
    for (words, bytes) in words.iter().zip(&bytes) {
        device_words.push(DeviceBuffer::from_slice(device, words)?);
        device_bytes.push(DeviceBuffer::from_slice(device, bytes)?);
    }

    let counts = bytes.iter().map(|bytes| histogram(bytes));
    let totals = words.iter().map(|words| Vec::from_iter(prefix_sum(words).last()));
    let running = words.iter().map(|words| prefix_sum(words).collect());
    Ok([
        measure(device, device_bytes.iter().map(Histogram::of), Histogram::run, counts)?,
        measure(device, device_words.iter().map(Sum::of), Sum::run, totals)?,
        measure(device, device_words.iter().map(PrefixSum::of), PrefixSum::run, running)?,
    ])
}

fn rival_times(program: &str) -> Result<[f64; 3]> {
    let arguments = [LEN, INPUTS as usize, CALLS, SAMPLES].map(|number| number.to_string());
    let output = Command::new(program).args(arguments).stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| format!("cannot run {program}: {error}"))?;
    let text = String::from_utf8(output.stdout)?;
    let times = Vec::from_iter(text.lines().filter_map(|line| line.parse().ok()));
    let times = times.try_into().ok().filter(|_| output.status.success());
    times.ok_or_else(|| format!("{program} printed {text:?} ({})", output.status).into())
}

fn main() -> Result<()> {
    let rival = std::env::args().nth(1).ok_or("usage: beside-cub RIVAL")?;
    let device = Device::cuda(0)?;
    let (own, rival) = (own_times(&device)?, rival_times(&rival)?);
    println!(
        "{LEN} elements on {device}\n\n| Task | Example, µs | CUB, µs | Ratio |\n|---|---|---|---|"
    );
    for ((task, own), rival) in ["Histogram", "Sum", "Prefix sum"].into_iter().zip(own).zip(rival) {
        println!("| {task} | {own:.1} | {rival:.1} | {:.2} |", own / rival);
    }
    Ok(())
}
