//! The `--device` flag and `firnace info`.

use std::io::{self, Write};
use std::str::FromStr;

use anyhow::Result;
use firnace::Device;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceName {
    Auto,
    Cpu,
    Simulator,
    Cuda(usize),
}

impl FromStr for DeviceName {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "sim" => Ok(Self::Simulator),
            "cuda" => Ok(Self::Cuda(0)),
            _ => name
                .strip_prefix("cuda:")
                .and_then(|ordinal| ordinal.parse().ok())
                .map(Self::Cuda)
                .ok_or("the devices are auto, cpu, sim, cuda and cuda:N"),
        }
    }
}

impl DeviceName {
    pub fn open(self) -> Result<Device> {
        Ok(match self {
            Self::Auto => Device::auto(),
            Self::Cpu => Device::cpu(),
            Self::Simulator => Device::simulator(),
            Self::Cuda(ordinal) => Device::cuda(ordinal)?,
        })
    }
}

/// Lists the devices, or why there is no GPU.
pub fn info() -> Result<()> {
    let mut out = io::stdout();
    match Device::list() {
        Ok(cards) => cards.iter().try_for_each(|card| writeln!(out, "{card}"))?,
        Err(reason) => writeln!(out, "{reason}")?,
    }
    writeln!(out, "cpu: {} threads", rayon::current_num_threads())?;
    writeln!(out, "sim: the GPU kernels on the CPU, checked and slow")?;
    Ok(())
}
