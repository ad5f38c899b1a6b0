//! Compiles a Rust crate of GPU kernels to PTX, from a build script.
//!
//! ```no_run
//! // build.rs
//! fn main() -> Result<(), firnace_build::Error> {
//!     firnace_build::Builder::new("kernels").build()
//! }
//! ```
//!
//! That writes `$OUT_DIR/ptx.rs`, which the crate includes to get one function,
//! `pub fn module(name: &str) -> Option<&'static str>`. It gives the PTX of the kernel of that
//! name, as a module that a driver can load alone.
//!
//! # What it needs
//!
//! The compiler is rustc's own NVPTX back end, so no CUDA toolkit is needed, but the source of the
//! standard library is. That is looked for in these places, in order, and never downloaded:
//!
//! 1. the toolchain, after `rustup component add rust-src`;
//! 2. the `library` folder that the environment variable `FIRNACE_RUST_SRC` names;
//! 3. `${XDG_CACHE_HOME:-~/.cache}/firnace/rust-src`, a conda prefix with conda-forge's `rust-src`.
//!
//! It needs no crates but those that the kernels depend on, so it works offline and with vendored ones.

mod cargo;
mod error;
mod fingerprint;
mod ptx;
mod rust_src;
mod split;
mod std_workspace;

use std::env;
use std::path::PathBuf;

pub use error::Error;
pub use ptx::Ptx;

/// How to compile one crate of kernels.
///
/// The crate is an ordinary `no_std` library that declares its kernels with
/// `firnace_kernels::kernels!`. The PTX runs on compute capability 7.5 and later.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    source: PathBuf,
    features: Vec<String>,
    target_dir: Option<PathBuf>,
}

impl Builder {
    /// Starts from the folder that holds the crate's `Cargo.toml`. In a build script, a relative
    /// path starts at the package being built.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { source: folder.into(), features: Vec::new(), target_dir: None }
    }

    /// Turns on a feature of the crate, beside its default ones.
    pub fn feature(mut self, name: impl Into<String>) -> Self {
        self.features.push(name.into());
        self
    }

    /// Sets the folder for intermediate files, by default one under `$OUT_DIR`. It must not be the
    /// target folder of a cargo that is waiting for this build.
    pub fn target_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.target_dir = Some(folder.into());
        self
    }

    /// Does a build script's whole job: compiles the crate, [embeds](Ptx::embed) the result, and
    /// tells cargo which files to watch. On docs.rs it compiles nothing and embeds no module.
    /// A script can embed only one crate.
    ///
    /// # Errors
    ///
    /// Those of [`compile`](Self::compile) and [`Ptx::embed`].
    pub fn build(&self) -> Result<(), Error> {
        println!("cargo::rerun-if-env-changed=DOCS_RS");
        if env::var_os("DOCS_RS").is_some() {
            return Ptx::default().embed();
        }
        let compiled = cargo::compile(self)?;
        for input in &compiled.inputs {
            println!("cargo::rerun-if-changed={}", input.display());
        }
        split::by_entry(&compiled.assembly)?.embed()
    }

    /// Compiles the crate to one module per kernel. The text does not depend on the machine, and
    /// an edit to one kernel leaves the others' modules as they were.
    ///
    /// # Errors
    ///
    /// If the standard library's source is missing, the crate does not compile, or it declares no
    /// kernel. The message says what to do.
    pub fn compile(&self) -> Result<Ptx, Error> {
        split::by_entry(&cargo::compile(self)?.assembly)
    }

    /// A hash for telling whether saved PTX is still current, without a device toolchain.
    ///
    /// It covers the crate's `Cargo.toml`, the `.rs` files under its `src`, the features, and this
    /// builder's flags and rewriting. It ignores line endings, the crate's dependencies and the
    /// compiler's version.
    ///
    /// # Errors
    ///
    /// If a file cannot be read.
    #[doc(hidden)]
    pub fn fingerprint(&self) -> Result<String, Error> {
        fingerprint::of_crate(&self.source, &self.features)
    }
}

fn out_dir() -> Option<PathBuf> {
    env::var_os("OUT_DIR").map(PathBuf::from)
}
