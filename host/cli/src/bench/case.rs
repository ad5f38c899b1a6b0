//! The cases and their names.

use std::str::FromStr;

use firnace::{DeviceKind, Fir, Method};
use num_complex::Complex32;

use crate::value::{Kind, Value};

pub const HELP: &str = "\
Cases (K taps; any numbers may be given):
  f32-K  f32-K-offset  direct-K  c32-K  f64-K  c64-K     one signal of 256 MiB on the device
  rows-K  columns-K  per-row-K                           images and batches, along one axis
  {separable|kernel}[-volume|-tiles-N|-channels-C]-K     along two or three
  rgb-u8-K  i16[-channels-C]-K                           narrow samples
  channels-C-K  short-rows-N-K  bank-F-K                 interleaved lines, short ones, F complex filters
  decimate-D[-K]  resample-P-Q[-K]                       rate changes
  resample-P-Q-channels-C                                the same on interleaved lines
  shapes  {f32|c32|c32-real}-N-C-K-P-Q                   200 random problems, and any one of them
  new-taps-R-N-K  chunk-N-K                              new taps for each of R rows; a stream's chunk
  sosfilt[filt][-F][-f64|-wide|-i16][[-rows]-C]          a band pass, or F: notch, drift, steep, integrator
  tune-cu8-D  bands[-cu8]-M[-D[-K]]                      complex bytes shifted and decimated; a channelizer
  polyval-f64-D                                          a polynomial of degree D
  host-K  host-pinned-K  duplex  crossover               from host memory and back
  cpu-K                                                  2^24 samples on the CPU
  lags-N-L                                               lags -L to L of two signals, on the CPU
  small-K  first-call[-K]  plan-K  nan-K  scale-D        fixed costs, one NaN, D times the samples
  sweep[-K]  sweep-shapes                                Auto and each kernel: to K taps, or on the shapes";

const DEVICE_CASES: &str = "f32-16 f32-19-offset f32-64 f32-256 f32-1024 f32-2049 f32-4096 f32-16384 f32-131072 \
    direct-1024 c32-1024 f64-1024 rows-2049 columns-17 columns-65 columns-2049 separable-17 per-row-255 \
    decimate-8 resample-160-147 \
    channels-2-17 channels-2-1001 channels-8-1001 channels-385-17 channels-385-301 \
    short-rows-8-3 short-rows-64-31 short-rows-256-255 bank-64-1024 bank-64-16384 decimate-80-4016 \
    decimate-2000-40001 resample-8-1-161 resample-4-1-4097 resample-160-441 resample-160-147-32001 \
    resample-160-147-channels-2 resample-44100-48001 resample-1-12-channels-385 separable-33 separable-257 \
    kernel-3 kernel-7 kernel-15 kernel-31 kernel-101 kernel-volume-3 kernel-volume-31 separable-volume-17 \
    rgb-u8-17 i16-1024 \
    sosfilt sosfilt-notch sosfilt-wide sosfilt-drift-f64 sosfilt-drift-f64-385 sosfilt-steep-f64 \
    sosfilt-integrator-f64 sosfiltfilt-385 sosfiltfilt-i16-385 sosfiltfilt-drift-f64-rows-64 \
    tune-cu8-10 bands-64 bands-1024 bands-1024-512 bands-16384 \
    new-taps-1024-8192-8192 new-taps-1-4194304-96000 chunk-1048576-1024 polyval-f64-15 host-1024 host-pinned-1024";
const CPU_CASES: &str = "cpu-16 cpu-64 cpu-1024 cpu-16384";

/// The cases that run when none is named.
pub fn standard(device: DeviceKind) -> Vec<Case> {
    let device_cases = if device == DeviceKind::Cpu { "" } else { DEVICE_CASES };
    let names = device_cases.split_whitespace().chain(CPU_CASES.split_whitespace());
    names.map(|name| name.parse().expect("every standard case has a valid name")).collect()
}

#[derive(Clone, Debug)]
pub struct Case {
    pub name: String,
    pub work: Work,
}

/// The numbers are counts of taps, but for a polynomial's degree and the factor of `Scale`.
#[derive(Clone, Copy, Debug)]
pub enum Work {
    Filter(Filter),
    Separable(Array, usize),
    Kernel(Array, usize),
    Colour(usize),
    /// The interleaved channels, and the taps.
    Pcm(usize, usize),
    Recursive(Recursive),
    /// The decimation factor.
    Tune(usize),
    Bands(Bands),
    Polynomial(usize),
    Small(usize),
    FirstCall(usize),
    Plan(usize),
    Nan(usize),
    Scale(usize),
    Sweep(usize),
    Shapes,
    SweepShapes,
    NewTaps(Filter),
    /// The samples of a chunk, and the taps.
    Chunk(usize, usize),
    Host(usize),
    HostPinned(usize),
    Cpu(usize),
    /// The samples of each signal, and the largest lag.
    Lags(usize, usize),
    Duplex,
    Crossover,
}

/// A filter in mode Same over samples that are on the device already.
#[derive(Clone, Copy, Debug)]
pub struct Filter {
    pub kind: Kind,
    pub layout: Layout,
    pub taps: usize,
    pub complex_taps: bool,
    pub method: Method,
    pub up: usize,
    pub down: usize,
    /// How many samples input and output lie past an aligned address.
    pub offset: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// One signal of this many bytes.
    Signal(usize),
    /// Along this axis of a square image, with the edge rule Nearest.
    Image(usize),
    /// This many rows of that many samples, each with its own taps.
    PerRow([usize; 2]),
    /// Batches of interleaved lines, which are at most this long. The larger array is as large as a signal.
    Lines { samples: usize, channels: usize },
    /// One row for this many filters. The output is as large as a signal.
    Bank(usize),
}

/// What is filtered, along its two or three long axes, with the edge rule Nearest.
#[derive(Clone, Copy, Debug)]
pub enum Array {
    Image,
    /// With this many interleaved channels, and as many samples in all.
    Channels(usize),
    /// A batch of square images with this side.
    Tiles(usize),
    Volume,
}

/// A channelizer.
#[derive(Clone, Copy, Debug)]
pub struct Bands {
    pub count: usize,
    pub down: usize,
    pub taps: usize,
    /// Whether its samples are complex bytes, and not complex floats.
    pub reads_bytes: bool,
}

/// A recursive filter on interleaved lines of f32.
#[derive(Clone, Copy, Debug)]
pub struct Recursive {
    pub filter: RecursiveFilter,
    pub types: RecursiveTypes,
    pub lines: usize,
    /// Otherwise the lines are interleaved.
    pub is_rows: bool,
    pub zero_phase: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum RecursiveFilter {
    /// Order 6, from 300 to 6000 Hz at 30 kHz.
    Band,
    /// 50 Hz at 48 kHz.
    Notch,
    /// A high pass of order 2, at 0.1 Hz at 30 kHz.
    Drift,
    /// A low pass of order 16.
    Steep,
    Integrator,
}

#[derive(Clone, Copy, Debug)]
pub enum RecursiveTypes {
    F32,
    F64,
    /// From `f32` to `f64`, as SciPy does under sections in `f64`.
    Wide,
    /// From `i16` to `f64`.
    I16,
}

impl Recursive {
    fn named(pattern: &str, numbers: &[usize]) -> Option<Self> {
        let mut words = pattern.split('-').peekable();
        let mut next_is = |word| words.next_if_eq(&word).is_some();
        let zero_phase = !next_is("sosfilt") && next_is("sosfiltfilt").then_some(true)?;
        let filters = [
            ("notch", RecursiveFilter::Notch),
            ("drift", RecursiveFilter::Drift),
            ("steep", RecursiveFilter::Steep),
            ("integrator", RecursiveFilter::Integrator),
        ];
        let filter = filters
            .into_iter()
            .find(|(word, _)| next_is(word))
            .map_or(RecursiveFilter::Band, |(_, filter)| filter);
        let types = [
            ("f64", RecursiveTypes::F64),
            ("wide", RecursiveTypes::Wide),
            ("i16", RecursiveTypes::I16),
        ];
        let types = types
            .into_iter()
            .find(|(word, _)| next_is(word))
            .map_or(RecursiveTypes::F32, |(_, types)| types);
        let (is_rows, lines) = (next_is("rows"), if next_is("N") { numbers[0] } else { 1 });
        words.next().is_none().then_some(Self { filter, types, lines, is_rows, zero_phase })
    }
}

/// The size of the input in every standard GPU case.
pub const INPUT_BYTES: usize = 256 << 20;

/// Lines that are as long as the size of the case allows.
const LONG: usize = usize::MAX;

impl Filter {
    pub fn plain(taps: usize) -> Self {
        let layout = Layout::Signal(INPUT_BYTES);
        Self {
            kind: f32::KIND,
            layout,
            taps,
            complex_taps: false,
            method: Method::Auto,
            up: 1,
            down: 1,
            offset: 0,
        }
    }

    /// With as many taps as `resample_poly` takes.
    pub fn resampler(up: usize, down: usize) -> Self {
        Self { up, down, ..Self::plain(20 * up.max(down) + 1) }
    }

    pub fn on_lines(self, samples: usize, channels: usize) -> Self {
        Self { layout: Layout::Lines { samples, channels }, ..self }
    }
}

impl FromStr for Case {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let mut numbers = Vec::new();
        let mut pattern = Vec::new();
        for part in name.split('-') {
            let Ok(number) = part.parse::<usize>() else {
                pattern.push(part);
                continue;
            };
            if !(1..=Fir::MAX_RATE).contains(&number) {
                return Err(format!("{number} is outside 1 to {}", Fir::MAX_RATE));
            }
            numbers.push(number);
            pattern.push("N");
        }
        let work =
            work(&pattern.join("-"), &numbers).ok_or_else(|| format!("no such case\n\n{HELP}"))?;
        Ok(Self { name: name.into(), work })
    }
}

fn work(pattern: &str, numbers: &[usize]) -> Option<Work> {
    let filter =
        |taps, change: &dyn Fn(Filter) -> Filter| Work::Filter(change(Filter::plain(taps)));
    let complex = |double| Kind { double, complex: true };
    Some(match (pattern, numbers) {
        ("f32-N", &[taps]) => Work::Filter(Filter::plain(taps)),
        ("f32-N-offset", &[taps]) => filter(taps, &|f| Filter { offset: 1, ..f }),
        ("direct-N", &[taps]) => filter(taps, &|f| Filter { method: Method::Direct, ..f }),
        ("f64-N", &[taps]) => filter(taps, &|f| Filter { kind: f64::KIND, ..f }),
        ("c32-N", &[taps]) => {
            filter(taps, &|f| Filter { kind: complex(false), complex_taps: true, ..f })
        }
        ("c64-N", &[taps]) => {
            filter(taps, &|f| Filter { kind: complex(true), complex_taps: true, ..f })
        }
        ("rows-N", &[taps]) => filter(taps, &|f| Filter { layout: Layout::Image(1), ..f }),
        ("columns-N", &[taps]) => filter(taps, &|f| Filter { layout: Layout::Image(0), ..f }),
        ("per-row-N", &[taps]) => {
            filter(taps, &|f| Filter { layout: Layout::PerRow([1024, 65_536]), ..f })
        }
        ("decimate-N", &[down]) => {
            filter(16 * down, &|f| Filter { kind: Complex32::KIND, down, ..f })
        }
        ("resample-N-N", &[up, down]) => Work::Filter(Filter::resampler(up, down)),
        ("decimate-N-N", &[down, taps]) => {
            filter(taps, &|f| Filter { kind: Complex32::KIND, down, ..f })
        }
        ("resample-N-N-N", &[up, down, taps]) => {
            Work::Filter(Filter { taps, ..Filter::resampler(up, down) }.on_lines(LONG, 1))
        }
        ("resample-N-N-channels-N", &[up, down, channels]) => {
            Work::Filter(Filter::resampler(up, down).on_lines(LONG, channels))
        }
        ("channels-N-N", &[channels, taps]) => filter(taps, &|f| f.on_lines(LONG, channels)),
        ("short-rows-N-N", &[samples, taps]) => filter(taps, &|f| f.on_lines(samples, 1)),
        ("bank-N-N", &[filters, taps]) => filter(taps, &|f| Filter {
            kind: complex(false),
            complex_taps: true,
            layout: Layout::Bank(filters),
            ..f
        }),
        (
            "f32-N-N-N-N-N" | "c32-N-N-N-N-N" | "c32-real-N-N-N-N-N",
            &[samples, channels, taps, up, down],
        ) => {
            let kind = Kind { double: false, complex: pattern.starts_with('c') };
            let complex_taps = pattern.starts_with("c32-N");
            filter(taps, &|f| {
                Filter { kind, complex_taps, up, down, ..f }.on_lines(samples, channels)
            })
        }
        ("shapes", []) => Work::Shapes,
        ("sweep-shapes", []) => Work::SweepShapes,
        ("new-taps-N-N-N", &[rows, samples, taps]) => {
            Work::NewTaps(Filter { layout: Layout::PerRow([rows, samples]), ..Filter::plain(taps) })
        }
        ("chunk-N-N", &[samples, taps]) => Work::Chunk(samples, taps),
        ("separable-N", &[taps]) => Work::Separable(Array::Image, taps),
        ("separable-volume-N", &[taps]) => Work::Separable(Array::Volume, taps),
        ("separable-tiles-N-N", &[side, taps]) => Work::Separable(Array::Tiles(side), taps),
        ("separable-channels-N-N", &[count, taps]) => Work::Separable(Array::Channels(count), taps),
        ("kernel-N", &[taps]) => Work::Kernel(Array::Image, taps),
        ("kernel-volume-N", &[taps]) => Work::Kernel(Array::Volume, taps),
        ("kernel-tiles-N-N", &[side, taps]) => Work::Kernel(Array::Tiles(side), taps),
        ("kernel-channels-N-N", &[count, taps]) => Work::Kernel(Array::Channels(count), taps),
        ("rgb-u8-N", &[taps]) => Work::Colour(taps),
        ("i16-N", &[taps]) => Work::Pcm(1, taps),
        ("i16-channels-N-N", &[channels, taps]) => Work::Pcm(channels, taps),
        _ if pattern.starts_with("sosfilt") => Work::Recursive(Recursive::named(pattern, numbers)?),
        ("tune-cu8-N", &[down]) => Work::Tune(down),
        (_, &[count, ref rest @ ..])
            if rest.len() <= 2
                && ["bands", "bands-cu8"].contains(&pattern.trim_end_matches("-N")) =>
        {
            Work::Bands(Bands {
                count,
                down: rest.first().copied().unwrap_or(count),
                taps: rest.get(1).copied().unwrap_or(16 * count),
                reads_bytes: pattern.contains("cu8"),
            })
        }
        ("polyval-f64-N", &[degree]) => Work::Polynomial(degree),
        ("small-N", &[taps]) => Work::Small(taps),
        ("first-call", []) => Work::FirstCall(1024),
        ("first-call-N", &[taps]) => Work::FirstCall(taps),
        ("plan-N", &[taps]) => Work::Plan(taps),
        ("nan-N", &[taps]) => Work::Nan(taps),
        ("scale-N", &[factor]) => Work::Scale(factor),
        ("sweep", []) => Work::Sweep(1 << 17),
        ("sweep-N", &[taps]) => Work::Sweep(taps),
        ("host-N", &[taps]) => Work::Host(taps),
        ("host-pinned-N", &[taps]) => Work::HostPinned(taps),
        ("cpu-N", &[taps]) => Work::Cpu(taps),
        ("lags-N-N", &[samples, lags]) if lags < samples => Work::Lags(samples, lags),
        ("duplex", []) => Work::Duplex,
        ("crossover", []) => Work::Crossover,
        _ => return None,
    })
}
