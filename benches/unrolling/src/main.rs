//! Checks and times the study's kernels, and prints a line of JSON for each measurement.
//!
//! `unrolling FOLDER` runs the PTX in that folder on the first GPU. `unrolling --simulate` runs the
//! same checks on a few tiles in the simulator. `unrolling --list` names the kernels.

mod bench;
mod experiments;

use std::path::PathBuf;

use bench::{Bench, Result};
use firnace::Device;
use unrolling_kernels::{branches, filter, launches, series};

fn list() {
    macro_rules! print_names {
        ($($list:expr),*) => { $($list.iter().for_each(|kernel| println!("{}", kernel.name()));)* };
    }
    print_names!(filter::PARTIAL, filter::WHOLE_1024, filter::WHOLE_2049);
    print_names!(filter::WITHOUT_TAPS, filter::WITH_TAPS, series::SHORT, series::LONG);
    print_names!(branches::BY_INDEX, branches::BY_DATA, launches::COVERS, [&filter::BAKED_2049]);
}

fn main() -> Result<()> {
    let bench = match std::env::args().nth(1).as_deref() {
        None => return Err("usage: unrolling FOLDER | --simulate | --list".into()),
        Some("--list") => {
            list();
            return Ok(());
        }
        Some("--simulate") => Bench { device: Device::simulator(), folder: None },
        Some(folder) => Bench { device: Device::cuda(0)?, folder: Some(PathBuf::from(folder)) },
    };
    // One failure should not cost the other experiments their time on a GPU.
    let failures = experiments::ALL.iter().filter_map(|experiment| experiment(&bench).err());
    match failures.inspect(|error| eprintln!("error: {error}")).count() {
        0 => Ok(()),
        count => Err(format!("{count} experiments failed").into()),
    }
}
