//! Embeds the kernels' PTX.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use firnace_build::{Builder, Ptx};

const KERNELS: &str = "kernels-gpu";
const SHIPPED: &str = "host/ptx";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    embed_ptx()?;
    name_entries()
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
