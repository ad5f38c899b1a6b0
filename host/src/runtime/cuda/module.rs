//! Compiling PTX for a GPU.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_void};
use std::sync::Mutex;
use std::{mem, ptr, thread};

use cust::error::CudaResult;
use cust::function::FunctionAttribute;
use cust::link::Linker;
use cust::sys::{self, CUfunction_attribute, CUjit_option};

use super::context::Context;
use super::error::Outcome;
use crate::error::{Error, Result};
use crate::lock::lock;
use crate::runtime::gpu::{Function, Module};

mod shipped {
    include!(concat!(env!("OUT_DIR"), "/ptx.rs"));
}

/// The kernels compiled so far, by name and, unless they are shipped, by PTX.
#[derive(Default)]
pub(super) struct Modules(Mutex<BTreeMap<(&'static str, Option<String>), Function>>);

type Compiler = fn(&CStr) -> CudaResult<cust::module::Module>;

/// No options, since `cust` can corrupt their list.
const LOADER: Compiler = |ptx| cust::module::Module::from_ptx_cstr(ptx, &[]);

/// Unlike the loader, it runs on several threads at once. But it cannot fold the address of shared memory.
const LINKER: Compiler = |ptx| {
    let mut linker = Linker::new()?;
    linker.add_ptx(String::from_utf8_lossy(ptx.to_bytes_with_nul()))?;
    cust::module::Module::from_cubin(linker.complete()?, &[])
};

impl Modules {
    pub fn load(
        &self,
        context: Context,
        entry: &'static str,
        module: Module<'_>,
        shared_bytes: u32,
    ) -> Result<Function> {
        self.load_by(LOADER, context, (entry, module), shared_bytes)
    }

    pub fn load_together(
        &self,
        context: Context,
        entry: &'static str,
        lesser: [&'static str; 4],
        shared_bytes: u32,
    ) {
        let load = |compiler, entry| {
            _ = self.load_by(compiler, context, (entry, Module::Shipped), shared_bytes);
        };
        thread::scope(|scope| {
            for entry in lesser {
                if !lock(&self.0).contains_key(&(entry, None)) {
                    _ = thread::Builder::new().spawn_scoped(scope, move || load(LINKER, entry));
                }
            }
            load(LOADER, entry);
        });
    }

    fn load_by(
        &self,
        compiler: Compiler,
        context: Context,
        (entry, module): (&'static str, Module<'_>),
        shared_bytes: u32,
    ) -> Result<Function> {
        let key = match module {
            Module::Shipped => (entry, None),
            Module::Given(ptx) => (entry, Some(ptx.unwrap_or_default().to_owned())),
        };
        if let Some(&function) = lock(&self.0).get(&key) {
            return Ok(function);
        }
        let ptx = if let Module::Given(ptx) = module { ptx } else { shipped::module(entry) };
        let ptx = ptx.ok_or_else(|| {
            let reason = "no PTX module has that name, so the PTX was made from other kernel \
                          source (is FIRNACE_PTX_DIR set?)";
            Error::unsupported(format!("kernel {entry}"), reason)
        })?;
        // Not under the lock, so that compiling one kernel holds up no other.
        let function = compile(compiler, context, (ptx, entry), shared_bytes)?;
        Ok(*lock(&self.0).entry(key).or_insert(function))
    }
}

/// Compiles `entry`, and lets it use all of `shared_bytes`: past 48 KB a kernel has to opt in.
fn compile(
    compiler: Compiler,
    context: Context,
    (ptx, entry): (&str, &str),
    shared_bytes: u32,
) -> Result<Function> {
    let (Ok(ptx), false) = (CString::new(ptx), entry.contains('\0')) else {
        let what = format!("a NUL byte in the PTX or the name of {entry:?}");
        return Err(Error::unsupported(what, "PTX is text"));
    };
    let _entered = context.enter()?;
    let module = compiler(&ptx)
        .during("compiling a kernel")
        .map_err(|error| add_detail(error, entry, &compiler_log(&ptx)))?;
    let function = module
        .get_function(entry)
        .during("looking up a kernel")
        .map_err(|error| add_detail(error, entry, ""))?;

    let fixed = function.get_attribute(FunctionAttribute::SharedMemorySizeBytes);
    let dynamic = shared_bytes as i32 - fixed.during("reading a kernel's attributes")?;
    let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    let handle = function.to_raw();
    // SAFETY: the function's module is loaded.
    unsafe { sys::cuFuncSetAttribute(handle, attribute, dynamic) }
        .during("granting a kernel shared memory")?;
    mem::forget(module);
    Ok(Function(handle.expose_provenance()))
}

fn add_detail(mut error: Error, entry: &str, log: &str) -> Error {
    if let Error::Cuda { advice, .. } = &mut error {
        *advice = format!("{advice} (kernel {entry})\n{log}").trim_end().to_owned();
    }
    error
}

/// Compiles again to get the log, which `cust` has no way to ask for.
fn compiler_log(ptx: &CStr) -> String {
    let mut log = vec![0u8; 16 << 10];
    let mut options =
        [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values: [*mut c_void; 2] =
        [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
    let mut module = ptr::null_mut();
    // SAFETY: the text ends in NUL, both lists hold two entries, and the log is longer than stated.
    unsafe {
        let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
        let outcome = sys::cuModuleLoadDataEx(&mut module, ptx.as_ptr().cast(), 2, options, values);
        if outcome == sys::CUresult::CUDA_SUCCESS {
            sys::cuModuleUnload(module);
        }
    }
    CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy().into_owned()
}
