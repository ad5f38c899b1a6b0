//! Running a second cargo that compiles for the GPU.
//!
//! As a `staticlib` with fat LTO and one codegen unit, the crate needs no linker: the assembly that
//! rustc emits is the whole PTX.

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use crate::{Builder, Error, fingerprint, out_dir, rust_src, std_workspace};

const TARGET: &str = "nvptx64-nvidia-cuda";

const RUSTFLAGS: [&str; 3] =
    ["-Ctarget-cpu=sm_75", "-Zunstable-options", "-Cpanic=immediate-abort"];

/// Overrides whatever the crate's workspace or the environment say of the release profile.
const PROFILE: [&str; 7] = [
    "opt-level=3",
    "lto='fat'",
    "codegen-units=1",
    "debug=false",
    "debug-assertions=false",
    "overflow-checks=false",
    "incremental=false",
];

pub(crate) struct Compiled {
    /// All entries in one module, as rustc wrote them.
    pub assembly: String,
    /// The files that it was made from.
    pub inputs: Vec<PathBuf>,
}

pub(crate) fn compile(builder: &Builder) -> Result<Compiled, Error> {
    let manifest = builder.source.join("Cargo.toml");
    let manifest = path::absolute(&manifest).map_err(Error::io("resolve", &manifest))?;
    fs::metadata(&manifest).map_err(Error::io("read", &manifest))?;
    let target_dir = (builder.target_dir.clone())
        .or_else(|| Some(out_dir()?.join("device")))
        .ok_or_else(|| Error::new("outside a build script, call `Builder::target_dir`"))?;
    let target_dir = path::absolute(&target_dir).map_err(Error::io("resolve", &target_dir))?;
    let library = rust_src::find()?;

    // Cargo writes nothing when a build is fresh, so each configuration keeps a file of its own.
    let features = builder.features.join(",");
    let configuration = fingerprint::of_text(&format!("{} {features}", manifest.display()));
    let assembly = target_dir.join(configuration).with_extension("s");
    let mut emit = OsString::from("--emit=asm=");
    emit.push(&assembly);

    let std_workspace = std_workspace::write(&target_dir, &library)?;
    let mut cargo = isolated_cargo(&target_dir, &std_workspace);
    cargo.args(["rustc", "--lib", "--release", "--crate-type=staticlib"]);
    cargo.args(["-Zbuild-std=core", "-Zbuild-std-features="]);
    cargo.args(["--target", TARGET, "--features", &features, "--manifest-path"]).arg(&manifest);
    cargo.args(PROFILE.map(|setting| format!("--config=profile.release.{setting}")));
    cargo.args(["--", "-Zcrate-attr=feature(abi_ptx)"]).arg(emit);
    let status = cargo.status().map_err(Error::io("run", Path::new(cargo.get_program())))?;
    if !status.success() {
        return Err(Error::new(format!(
            "{} did not compile for the GPU ({status}); cargo's messages are above. If they are about \
             the network, run `cargo fetch` for that manifest. If they are about `core`, check that \
             {} is of your compiler's version.",
            manifest.display(),
            library.display(),
        )));
    }

    let mut inputs = sources(&target_dir.join(TARGET).join("release"))?;
    inputs.retain(|input| !input.starts_with(&library) && input.exists());
    inputs.push(manifest);
    let assembly = fs::read_to_string(&assembly).map_err(Error::io("read", &assembly))?;
    Ok(Compiled { assembly, inputs })
}

/// A cargo that takes no flag, wrapper or folder from the one that runs this build script.
fn isolated_cargo(target_dir: &Path, std_workspace: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if ["CARGO_FEATURE_", "CARGO_CFG_", "CARGO_PROFILE_"].iter().any(|p| text.starts_with(p)) {
            cargo.env_remove(name);
        }
    }
    cargo
        .env("CARGO_ENCODED_RUSTFLAGS", RUSTFLAGS.join("\x1f"))
        .env("CARGO_TARGET_DIR", target_dir)
        .env("CARGO_BUILD_BUILD_DIR", target_dir)
        // Empty, not removed: that also overrides a wrapper in a configuration file.
        .env("RUSTC_WRAPPER", "")
        .env("RUSTC_WORKSPACE_WRAPPER", "")
        .env("RUSTC_BOOTSTRAP", "1")
        .env("RUSTUP_AUTO_INSTALL", "0")
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", std_workspace)
        // The outer cargo would read this as the build script's instructions.
        .stdout(Stdio::null());
    cargo
}

/// The local files that the libraries in `artifacts` were built from, by cargo's `.d` files.
fn sources(artifacts: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut sources = Vec::new();
    for file in crate::ptx::files_with_extension(artifacts, "d")? {
        let rule = fs::read_to_string(&file).map_err(Error::io("read", &file))?;
        sources.extend(prerequisites(&rule));
    }
    Ok(sources)
}

fn prerequisites(makefile_rule: &str) -> Vec<PathBuf> {
    let rule = makefile_rule.replace("\\ ", "\0");
    rule.split_ascii_whitespace().skip(1).map(|path| path.replace('\0', " ").into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prerequisites_may_hold_spaces() {
        let paths = prerequisites("/my\\ work/libk.a: /my\\ work/lib.rs /other.rs\n");
        assert_eq!(paths, ["/my work/lib.rs", "/other.rs"].map(PathBuf::from));
    }

    #[test]
    fn a_folder_without_a_crate_is_named() {
        let message = Builder::new("no-such-kernels").compile().unwrap_err().to_string();
        assert!(message.contains("no-such-kernels"), "{message}");
    }
}
