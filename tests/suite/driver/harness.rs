//! Running a test against the mock.

use std::ffi::{CStr, c_char};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use libloading::Library;

use crate::child::{is_child, run_in_child};

/// The folder of the compiled mock.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mock-driver");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("mock.rs"), include_str!("mock.rs")).unwrap();
    let mut command = Command::new(rustc);
    command
        .args(["--edition=2021", "--crate-type=cdylib", "-Dwarnings"])
        .arg(folder.join("mock.rs"));
    let output = command.arg("-o").arg(folder.join("libcuda.so.1")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    folder
});

pub struct Mock(Library);

impl Mock {
    pub fn count(&self, name: &CStr) -> usize {
        // SAFETY: this is the mock's signature.
        unsafe {
            self.0.get::<unsafe extern "C" fn(*const c_char) -> usize>("mock_count").unwrap()(
                name.as_ptr(),
            )
        }
    }

    /// Makes `function` return `code` after `successes` more calls. Code 0 mends it.
    pub fn fail(&self, function: &CStr, successes: usize, code: i32) {
        type Fail = unsafe extern "C" fn(*const c_char, usize, i32);
        // SAFETY: this is the mock's signature.
        unsafe { self.0.get::<Fail>("mock_fail").unwrap()(function.as_ptr(), successes, code) }
    }
}

pub fn with_mock(test: impl FnOnce(&Mock)) {
    if is_child() {
        // SAFETY: the mock has no initialiser.
        let mock = Mock(unsafe { Library::new("libcuda.so.1") }.unwrap());
        test(&mock);
        assert_eq!(mock.count(c"contexts"), 0, "a context was left current");
    } else {
        run_in_child(|command| command.env("LD_LIBRARY_PATH", &*FOLDER));
    }
}
