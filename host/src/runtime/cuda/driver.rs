//! The driver's functions, as forwarders to a library that is opened at run time.
//!
//! A program that links `libcuda` dies before `main` where there is no driver. So this file defines
//! the symbols that `cust` would take from it: all of them, so that a user's own `cust` calls link
//! too. Every statically bound call in the program then passes through here, and is unchanged but
//! for one thing: a code newer than `cust`'s closed `CUresult` enum, which would be undefined
//! behaviour there, comes back as `CUDA_ERROR_UNKNOWN`. Crates that open the driver themselves, as
//! `cudarc` does by default, never come here.
//!
//! The symbols are hidden, so a shared library built on firnace exports none of them, and its calls
//! never bind to a `libcuda` that the process loaded for itself.

#![allow(non_snake_case)]

use std::cell::Cell;
use std::error::Error as _;
use std::ffi::c_void;
use std::sync::LazyLock;

use libloading::Library;

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

const NO_DEVICE: i32 = 100;
const NOT_FOUND: i32 = 500;
const UNKNOWN: i32 = 999;

static DRIVER: LazyLock<Result<Library, String>> = LazyLock::new(|| {
    // SAFETY: the driver's initialisers make no demands, and it is never unloaded.
    unsafe { Library::new(LIBRARY) }.map_err(|error| {
        let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
        format!("the NVIDIA driver is not installed or cannot be loaded ({cause})")
    })
});

thread_local! {
    static LAST_FAILURE: Cell<i32> = const { Cell::new(0) };
}

/// Opens the driver, or says why that fails.
pub(super) fn open() -> Result<(), &'static str> {
    DRIVER.as_ref().map(|_| ()).map_err(String::as_str)
}

/// The true code of this thread's last failed call.
pub(super) fn last_failure() -> i32 {
    LAST_FAILURE.get()
}

/// Keeps a failure's code, and gives one that `CUresult` has a variant for.
#[inline]
fn known_to_cust(code: i32) -> i32 {
    if code == 0 {
        return 0;
    }
    LAST_FAILURE.set(code);
    match code {
        1..=8 | 34 | 100..=102 | 200..=202 | 205..=224 | 300..=304 | 400 | 401 | 500 | 600 => code,
        700..=705 | 708..=720 | 800..=809 | 900..=911 => code,
        _ => UNKNOWN,
    }
}

/// Any pointer or handle.
type P = *mut c_void;

/// The assembly for a hidden symbol that jumps to the operand of its name. Rust's own `no_mangle`
/// would export it from every `cdylib`.
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
macro_rules! hidden_symbols {
    ($($name:ident)*) => {
        #[cfg(target_arch = "x86_64")]
        hidden_symbols!(@ "jmp" $($name)*);
        #[cfg(target_arch = "aarch64")]
        hidden_symbols!(@ "b" $($name)*);

        /// Makes the linker take the symbols in, even if only `cust` refers to them.
        #[used]
        static ANCHOR: unsafe extern "C" fn(u32) -> cust::sys::CUresult = cust::sys::cuInit;
    };
    (@ $jump:literal $($name:ident)*) => {
        std::arch::global_asm!(
            ".balign 4",
            $(concat!(
                ".globl ", stringify!($name), "\n.hidden ", stringify!($name),
                "\n.type ", stringify!($name), ", %function\n",
                stringify!($name), ": ", $jump, " {", stringify!($name), "}",
            ),)*
            $($name = sym $name,)*
        );
    };
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        #[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
        hidden_symbols!($($name)*);
        $(
        // Windows and macOS bind each symbol to its own library, so there an export does no harm.
        #[cfg_attr(
            not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
            unsafe(no_mangle)
        )]
        unsafe extern "C" fn $name($($argument: $type),*) -> i32 {
            type Signature = unsafe extern "C" fn($($type),*) -> i32;
            // With its NUL, so that not even the first call allocates.
            const NAME: &str = concat!(stringify!($name), "\0");
            static TARGET: LazyLock<Result<Signature, i32>> = LazyLock::new(|| {
                let driver = DRIVER.as_ref().map_err(|_| NO_DEVICE)?;
                // SAFETY: the signature is that of `cuda.h`, and the library stays loaded.
                let symbol = unsafe { driver.get::<Signature>(NAME) };
                symbol.map(|symbol| *symbol).map_err(|_| NOT_FOUND)
            });
            known_to_cust(match *TARGET {
                // SAFETY: the caller keeps the contract of the driver function of this name.
                Ok(target) => unsafe { target($($argument),*) },
                Err(code) => code,
            })
        }
        )*
    };
}

forward! {
    cuArray3DCreate_v2(a: P, b: P);
    cuArray3DGetDescriptor_v2(a: P, b: P);
    cuArrayDestroy(a: P);
    cuCtxCreate_v2(a: P, b: u32, c: i32);
    cuCtxDestroy_v2(a: P);
    cuCtxGetApiVersion(a: P, b: P);
    cuCtxGetCacheConfig(a: P);
    cuCtxGetCurrent(a: P);
    cuCtxGetDevice(a: P);
    cuCtxGetFlags(a: P);
    cuCtxGetLimit(a: P, b: u32);
    cuCtxGetSharedMemConfig(a: P);
    cuCtxGetStreamPriorityRange(a: P, b: P);
    cuCtxPopCurrent_v2(a: P);
    cuCtxPushCurrent_v2(a: P);
    cuCtxSetCacheConfig(a: u32);
    cuCtxSetCurrent(a: P);
    cuCtxSetLimit(a: u32, b: usize);
    cuCtxSetSharedMemConfig(a: u32);
    cuCtxSynchronize();
    cuDestroyExternalMemory(a: P);
    cuDeviceGet(a: P, b: i32);
    cuDeviceGetAttribute(a: P, b: u32, c: i32);
    cuDeviceGetCount(a: P);
    cuDeviceGetName(a: P, b: i32, c: i32);
    cuDevicePrimaryCtxRelease_v2(a: i32);
    cuDevicePrimaryCtxReset_v2(a: i32);
    cuDevicePrimaryCtxRetain(a: P, b: i32);
    cuDevicePrimaryCtxSetFlags_v2(a: i32, b: u32);
    cuDeviceTotalMem_v2(a: P, b: i32);
    cuDriverGetVersion(a: P);
    cuEventCreate(a: P, b: u32);
    cuEventDestroy_v2(a: P);
    cuEventElapsedTime(a: P, b: P, c: P);
    cuEventQuery(a: P);
    cuEventRecord(a: P, b: P);
    cuEventSynchronize(a: P);
    cuExternalMemoryGetMappedBuffer(a: P, b: P, c: P);
    cuFuncGetAttribute(a: P, b: u32, c: P);
    cuFuncSetAttribute(a: P, b: u32, c: i32);
    cuFuncSetCacheConfig(a: P, b: u32);
    cuFuncSetSharedMemConfig(a: P, b: u32);
    cuGetErrorString(a: u32, b: P);
    cuGraphAddKernelNode(a: P, b: P, c: P, d: usize, e: P);
    cuGraphCreate(a: P, b: u32);
    cuGraphDebugDotPrint(a: P, b: P, c: u32);
    cuGraphDestroy(a: P);
    cuGraphGetEdges(a: P, b: P, c: P, d: P);
    cuGraphGetNodes(a: P, b: P, c: P);
    cuGraphKernelNodeGetParams(a: P, b: P);
    cuGraphNodeGetType(a: P, b: P);
    cuImportExternalMemory(a: P, b: P);
    cuInit(a: u32);
    cuLaunchHostFunc(a: P, b: P, c: P);
    cuLaunchKernel(a: P, b: u32, c: u32, d: u32, e: u32, f: u32, g: u32, h: u32, i: P, j: P, k: P);
    cuLinkAddData_v2(a: P, b: u32, c: P, d: usize, e: P, f: u32, g: P, h: P);
    cuLinkComplete(a: P, b: P, c: P);
    cuLinkCreate_v2(a: u32, b: P, c: P, d: P);
    cuLinkDestroy(a: P);
    cuMemAdvise(a: u64, b: usize, c: u32, d: i32);
    cuMemAllocAsync(a: P, b: usize, c: P);
    cuMemAllocHost_v2(a: P, b: usize);
    cuMemAllocManaged(a: P, b: usize, c: u32);
    cuMemAlloc_v2(a: P, b: usize);
    cuMemFreeAsync(a: u64, b: P);
    cuMemFreeHost(a: P);
    cuMemFree_v2(a: u64);
    cuMemGetInfo_v2(a: P, b: P);
    cuMemHostAlloc(a: P, b: usize, c: u32);
    cuMemPrefetchAsync(a: u64, b: usize, c: i32, d: P);
    cuMemcpy2DAsync_v2(a: P, b: P);
    cuMemcpy2D_v2(a: P);
    cuMemcpyAtoH_v2(a: P, b: P, c: usize, d: usize);
    cuMemcpyDtoDAsync_v2(a: u64, b: u64, c: usize, d: P);
    cuMemcpyDtoD_v2(a: u64, b: u64, c: usize);
    cuMemcpyDtoHAsync_v2(a: P, b: u64, c: usize, d: P);
    cuMemcpyDtoH_v2(a: P, b: u64, c: usize);
    cuMemcpyHtoA_v2(a: P, b: usize, c: P, d: usize);
    cuMemcpyHtoDAsync_v2(a: u64, b: P, c: usize, d: P);
    cuMemcpyHtoD_v2(a: u64, b: P, c: usize);
    cuMemsetD16Async(a: u64, b: u16, c: usize, d: P);
    cuMemsetD16_v2(a: u64, b: u16, c: usize);
    cuMemsetD32Async(a: u64, b: u32, c: usize, d: P);
    cuMemsetD32_v2(a: u64, b: u32, c: usize);
    cuMemsetD8Async(a: u64, b: u8, c: usize, d: P);
    cuMemsetD8_v2(a: u64, b: u8, c: usize);
    cuModuleGetFunction(a: P, b: P, c: P);
    cuModuleGetGlobal_v2(a: P, b: P, c: P, d: P);
    cuModuleLoad(a: P, b: P);
    cuModuleLoadData(a: P, b: P);
    cuModuleLoadDataEx(a: P, b: P, c: u32, d: P, e: P);
    cuModuleUnload(a: P);
    cuOccupancyAvailableDynamicSMemPerBlock(a: P, b: P, c: i32, d: i32);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(a: P, b: P, c: i32, d: usize);
    cuOccupancyMaxPotentialBlockSize(a: P, b: P, c: P, d: P, e: usize, f: i32);
    cuStreamCreate(a: P, b: u32);
    cuStreamCreateWithPriority(a: P, b: u32, c: i32);
    cuStreamDestroy_v2(a: P);
    cuStreamGetCtx(a: P, b: P);
    cuStreamGetFlags(a: P, b: P);
    cuStreamGetPriority(a: P, b: P);
    cuStreamIsCapturing(a: P, b: P);
    cuStreamQuery(a: P);
    cuStreamSynchronize(a: P);
    cuStreamWaitEvent(a: P, b: P, c: u32);
    cuSurfObjectCreate(a: P, b: P);
    cuSurfObjectDestroy(a: u64);
    cuSurfObjectGetResourceDesc(a: P, b: u64);
    cuTexObjectCreate(a: P, b: P, c: P, d: P);
    cuTexObjectDestroy(a: u64);
    cuTexObjectGetResourceDesc(a: P, b: u64);
    cuThreadExchangeStreamCaptureMode(a: P);
}
