//! Embeds the kernels' PTX, and lets the crate link on a machine without CUDA.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use firnace_build::{Builder, Ptx};

const KERNELS: &str = "kernels-gpu";
const SHIPPED: &str = "host/ptx";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    embed_ptx()?;
    name_entries()?;
    #[cfg(feature = "cuda")]
    libcuda::stand_in_if_missing()?;
    Ok(())
}

/// Takes the shipped PTX unless the kernels have changed since it was made.
fn embed_ptx() -> Result<(), firnace_build::Error> {
    println!("cargo::rerun-if-env-changed=FIRNACE_PTX_DIR");
    if let Some(folder) = env::var_os("FIRNACE_PTX_DIR").filter(|folder| !folder.is_empty()) {
        println!("cargo::rerun-if-changed={}", folder.display());
        return Ptx::load(folder)?.embed();
    }

    println!("cargo::rerun-if-changed={SHIPPED}");
    // A packaged crate has no kernel source.
    if Path::new(KERNELS).join("Cargo.toml").exists() {
        println!("cargo::rerun-if-changed={KERNELS}/Cargo.toml");
        println!("cargo::rerun-if-changed={KERNELS}/src");
        let builder = Builder::new(KERNELS).feature("variants");
        let shipped =
            fs::read_to_string(Path::new(SHIPPED).join("fingerprint")).unwrap_or_default();
        if shipped.trim() != builder.fingerprint()? {
            println!(
                "cargo::warning={KERNELS} is newer than {SHIPPED}; `scripts/ptx` updates that"
            );
            return builder.build();
        }
    }
    Ptx::load(SHIPPED)?.embed()
}

/// Tells the tests which kernels were embedded.
fn name_entries() -> Result<(), Box<dyn Error>> {
    let embedded = Ptx::load(Path::new(&env::var("OUT_DIR")?).join("ptx")).unwrap_or_default();
    let names: Vec<&str> = embedded.modules().map(|(name, _)| name).collect();
    println!("cargo::rustc-env=FIRNACE_ENTRIES={}", names.join(" "));
    Ok(())
}

/// Unless `host/no-toolkit` is patched in, `cust` asks the linker for `-lcuda`, though firnace loads
/// the driver at run time.
#[cfg(feature = "cuda")]
mod libcuda {
    use std::path::{Path, PathBuf};
    use std::process::Command;
    use std::{env, fs, io};

    const LIBRARY: &str = "libcuda.so";

    /// Answers the linker with an empty archive. That would hide a real library from a user's own
    /// driver calls, so it is there only when no real one is.
    pub fn stand_in_if_missing() -> io::Result<()> {
        for variable in ["CUDA_LIBRARY_PATH", "LIBRARY_PATH"] {
            println!("cargo::rerun-if-env-changed={variable}");
        }
        // On Windows, cust itself needs the toolkit.
        let toolkit = find_cuda_helper::find_cuda_lib_dirs();
        if env::var_os("CARGO_CFG_WINDOWS").is_some() || toolkit.is_empty() {
            return Ok(());
        }
        if let Some(real) = find(toolkit) {
            println!("cargo::rerun-if-changed={}", real.display());
            return Ok(());
        }
        let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("libcuda");
        fs::create_dir_all(&out)?;
        fs::write(out.join("libcuda.a"), "!<arch>\n")?;
        println!("cargo::rustc-link-search=native={}", out.display());
        Ok(())
    }

    /// Looks where cust and the user's `-L` flags send the linker, then where it looks by itself.
    fn find(toolkit: Vec<PathBuf>) -> Option<PathBuf> {
        let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default().replace("-L\x1f", "-L");
        let named = flags.split('\x1f').filter_map(|flag| flag.strip_prefix("-L"));
        let named = named.map(|folder| PathBuf::from(folder.trim_start_matches("native=")));
        toolkit
            .into_iter()
            .chain(named)
            .map(|folder| folder.join(LIBRARY))
            .find(|library| library.exists())
            .or_else(|| {
                let linker = env::var_os("RUSTC_LINKER").unwrap_or_else(|| "cc".into());
                let answer =
                    Command::new(linker).arg(format!("-print-file-name={LIBRARY}")).output();
                let answer = String::from_utf8(answer.ok()?.stdout).ok()?;
                // It repeats the bare name when it finds nothing.
                Some(Path::new(answer.trim())).filter(|path| path.is_absolute()).map(PathBuf::from)
            })
    }
}
