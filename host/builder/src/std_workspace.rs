//! A workspace that stands in for the standard library's.
//!
//! To build `core`, cargo resolves the package `sysroot` of that workspace, and downloads all that
//! `std` and `test` depend on. This `sysroot` depends on `alloc` alone, which is not compiled, but
//! names `core` and `compiler_builtins` with the features that its version of Rust wants.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Error, fingerprint};

/// Writes the workspace for the source in `library` under `target_dir`, and gives its folder.
pub(crate) fn write(target_dir: &Path, library: &Path) -> Result<PathBuf, Error> {
    let alloc =
        library.join("alloc").display().to_string().replace('\\', "\\\\").replace('"', "\\\"");
    let manifest = format!(
        r#"[workspace]

[package]
name = "sysroot"
edition = "2024"

[lib]
path = "never-compiled.rs"

[dependencies]
alloc = {{ path = "{alloc}" }}
"#
    );

    // Named by its content and written once, since another build may be reading it.
    let folder = target_dir.join(format!("std-{}", fingerprint::of_text(&manifest)));
    let file = folder.join("Cargo.toml");
    if fs::read_to_string(&file).ok().as_ref() != Some(&manifest) {
        fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
        fs::write(&file, manifest).map_err(Error::io("write", &file))?;
    }
    Ok(folder)
}
