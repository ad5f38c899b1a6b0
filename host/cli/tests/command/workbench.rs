//! A scratch folder to run the command in, and plain readers and writers that share no code with it.

use std::fs;
use std::io::{Cursor, Write};
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use firnace::reference::widen;
use firnace::{Device, Sample};
use ndarray::{ArrayD, ShapeBuilder};
use num_complex::Complex64;
use tempfile::TempDir;
use waveadapter::{SampleFormat, WavSpec, WavWriter};

pub struct Workbench(TempDir);

/// The values of `--device` that work here. Says so if CUDA is not among them.
pub fn devices() -> Vec<&'static str> {
    match Device::cuda(0) {
        Ok(_) => vec!["cpu", "sim", "cuda"],
        Err(reason) => {
            assert!(
                std::env::var("FIRNACE_REQUIRE_GPU").as_deref() != Ok("1"),
                "FIRNACE_REQUIRE_GPU is set: {reason}"
            );
            // Written directly, since the test harness hides `eprintln`.
            let _ =
                writeln!(std::io::stderr(), "CUDA was left out of a test of the command: {reason}");
            vec!["cpu", "sim"]
        }
    }
}

fn binary() -> PathBuf {
    let path = std::env::var_os("FIRNACE_BIN").unwrap_or(env!("CARGO_BIN_EXE_firnace").into());
    std::path::absolute(path).unwrap()
}

/// Small integers, on which direct convolution is exact.
pub fn integers(len: usize) -> Vec<f32> {
    (0..len as u64)
        .map(|index| {
            (index.wrapping_mul(index).wrapping_mul(2_654_435_761) >> 9) as u8 as f32 - 128.0
        })
        .collect()
}

impl Workbench {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<String> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(binary());
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn pipe(&self, arguments: &str, input: &[u8]) -> Output {
        let mut child = self.command(arguments).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap()
        })
    }

    /// Must succeed. Gives standard output and standard error.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> (String, String) {
        let output = self.pipe(arguments, &[]);
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{arguments}: {stderr}");
        (String::from_utf8(output.stdout).unwrap(), stderr)
    }

    /// Must succeed. Gives standard output.
    #[track_caller]
    pub fn filter(&self, arguments: &str, input: &[u8]) -> Vec<u8> {
        let output = self.pipe(arguments, input);
        assert!(
            output.status.success(),
            "{arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        output.stdout
    }

    /// Runs a shell script in which `$0` is the command.
    #[cfg(unix)]
    pub fn shell(&self, script: &str) -> Output {
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).arg(binary()).current_dir(self.0.path()).output().unwrap()
    }

    /// Must fail with a message that holds `reason`, and change no file.
    #[track_caller]
    pub fn refuse(&self, arguments: &str, reason: &str) {
        self.refuse_piped(arguments, &[], reason);
    }

    #[track_caller]
    pub fn refuse_piped(&self, arguments: &str, input: &[u8], reason: &str) {
        let outputs = || {
            self.names()
                .into_iter()
                .map(|name| (name.starts_with("out").then(|| self.read(&name)), name))
        };
        let before: Vec<_> = outputs().collect();
        let output = self.pipe(arguments, input);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            matches!(output.status.code(), Some(1 | 2)),
            "{arguments}: {}: {stderr}",
            output.status
        );
        assert!(stderr.contains(reason), "{arguments}: {stderr}");
        assert_eq!(before, outputs().collect::<Vec<_>>(), "{arguments}");
    }

    /// `shape` is a Python tuple.
    pub fn write_npy<T: bytemuck::Pod>(
        &self,
        name: &str,
        dtype: &str,
        shape: &str,
        fortran: bool,
        values: &[T],
    ) {
        let order = if fortran { "True" } else { "False" };
        let header = format!(
            "{:<117}\n",
            format!("{{'descr': '{dtype}', 'fortran_order': {order}, 'shape': {shape}}}")
        );
        self.write(
            name,
            [b"\x93NUMPY\x01\0\x76\0", header.as_bytes(), bytemuck::cast_slice(values)].concat(),
        );
    }

    #[track_caller]
    pub fn read_npy<T: bytemuck::Pod>(&self, name: &str, dtype: &str) -> ArrayD<T> {
        let bytes = self.read(name);
        let mut rest = bytes.as_slice();
        let header = npyz::NpyHeader::from_reader(&mut rest).unwrap();
        assert_eq!(header.dtype().descr(), format!("'{dtype}'"));
        let shape: Vec<usize> = header.shape().iter().map(|&extent| extent as usize).collect();
        ArrayD::from_shape_vec(shape.set_f(header.order() == npyz::Order::Fortran), cast(rest))
            .unwrap()
    }

    pub fn write_wav(&self, name: &str, rate: usize, channels: usize, samples: &[i16]) {
        self.write_wav_as(name, WavSpec::new(channels, rate, SampleFormat::I16), samples);
    }

    pub fn write_float_wav(&self, name: &str, rate: usize, samples: &[f32]) {
        self.write_wav_as(name, WavSpec::new(1, rate, SampleFormat::F32), samples);
    }

    fn write_wav_as<T: bytemuck::Pod>(&self, name: &str, spec: WavSpec, samples: &[T]) {
        let mut writer = WavWriter::new(Cursor::new(Vec::new()), spec).unwrap();
        writer.write_raw_interleaved(bytemuck::cast_slice(samples)).unwrap();
        self.write(name, writer.finalize().unwrap().into_inner());
    }

    /// The rate, the number of channels and the samples of a float WAV.
    pub fn read_wav(&self, name: &str) -> (usize, usize, Vec<f32>) {
        let bytes = self.read(name);
        let header = waveadapter::header::read_wav_header(Cursor::new(&bytes)).unwrap();
        assert_eq!(header.sample_format(), Some(SampleFormat::F32));
        assert_eq!(header.data_offset + header.data_length, bytes.len() as u64);
        (header.sample_rate(), header.channels(), cast(&bytes[header.data_offset as usize..]))
    }
}

pub fn cast<T: bytemuck::Pod>(bytes: &[u8]) -> Vec<T> {
    bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
}

/// Each sample within `tolerance` of the largest expected.
#[track_caller]
pub fn assert_close<T: Sample>(
    found: impl IntoIterator<Item = T>,
    expected: &[Complex64],
    tolerance: f64,
    case: &str,
) {
    let found: Vec<Complex64> = found.into_iter().map(widen).collect();
    assert_eq!(found.len(), expected.len(), "{case}");
    let limit = tolerance * expected.iter().map(|value| value.norm()).fold(0.0, f64::max);
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found - expected).norm() <= limit,
            "{case}: sample {index} is {found}, not {expected}"
        );
    }
}
