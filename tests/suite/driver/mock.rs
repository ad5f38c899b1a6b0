//! A stand-in for `libcuda.so.1`, which the tests beside it compile by itself.
//!
//! Device memory is host memory and kernels do nothing. It is as late as a driver may be: queued work
//! runs only when something waits for it, so a missing wait shows as wrong data. Misuse aborts.
//! A capture is global, as PyTorch's is, so a call that would end it is misuse too.

#![allow(non_snake_case, clippy::missing_safety_doc)]

use std::alloc::{Layout, alloc, dealloc};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::ptr;
use std::sync::Mutex;

const PRIMARY: usize = 0x1000;
const PER_THREAD: usize = 2;
const RELAXED: u32 = 2;
const SHARED_BYTES: i32 = 227 << 10;

enum Work {
    Copy {
        from: usize,
        to: usize,
        bytes: usize,
    },
    Fill {
        at: usize,
        value: u8,
        bytes: usize,
    },
    /// A kernel, with the words of its arguments, of which some are addresses.
    Launch(Vec<usize>),
    Free(usize),
    /// Until this many works of that stream are done.
    Wait(Point),
}

impl Work {
    fn uses(&self, memory: &Range<usize>) -> bool {
        match self {
            Self::Copy { from, to, .. } => memory.contains(from) || memory.contains(to),
            Self::Fill { at, .. } => memory.contains(at),
            Self::Launch(words) => words.iter().any(|word| memory.contains(word)),
            Self::Free(_) | Self::Wait(_) => false,
        }
    }
}

type Point = (usize, usize);

#[derive(Default)]
struct Stream {
    queued: VecDeque<Work>,
    done: usize,
}

struct Driver {
    handles: usize,
    /// The kind and size of all that is alive, by handle or address.
    alive: BTreeMap<usize, (&'static str, usize)>,
    streams: BTreeMap<usize, Stream>,
    recorded: BTreeMap<usize, Point>,
    shared_bytes: BTreeMap<usize, i32>,
    argument_bytes: BTreeMap<usize, usize>,
    /// The stream that is being captured, and all work that graphs hold.
    capturing: Option<usize>,
    graph: Vec<Work>,
    /// Values by device and attribute, in place of an H100's.
    attributes: BTreeMap<(i32, u32), i32>,
    /// The process that started the driver.
    process: u32,
    calls: BTreeMap<&'static str, usize>,
    /// By function: the calls that still succeed, and the code of all later ones.
    failures: BTreeMap<String, (usize, i32)>,
}

static DRIVER: Mutex<Driver> = Mutex::new(Driver {
    handles: PRIMARY,
    alive: BTreeMap::new(),
    streams: BTreeMap::new(),
    recorded: BTreeMap::new(),
    shared_bytes: BTreeMap::new(),
    argument_bytes: BTreeMap::new(),
    capturing: None,
    graph: Vec::new(),
    attributes: BTreeMap::new(),
    process: 0,
    calls: BTreeMap::new(),
    failures: BTreeMap::new(),
});

thread_local! {
    static CONTEXTS: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
    static CAPTURE_MODE: Cell<u32> = const { Cell::new(0) };
}

fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, 256).unwrap()
}

impl Driver {
    fn create(&mut self, kind: &'static str) -> usize {
        self.handles += 1;
        self.alive.insert(self.handles, (kind, 0));
        self.handles
    }

    unsafe fn allocate(&mut self, kind: &'static str, bytes: usize) -> usize {
        assert!(bytes > 0);
        let start = alloc(layout(bytes));
        start.write_bytes(0xff, bytes);
        self.alive.insert(start as usize, (kind, bytes));
        start as usize
    }

    unsafe fn destroy(&mut self, kind: &str, handle: usize) {
        let (found, bytes) = self.alive.remove(&handle).expect("destroyed twice");
        assert_eq!(found, kind);
        if bytes > 0 {
            dealloc(handle as *mut u8, layout(bytes));
        }
    }

    fn check(&self, kind: &str, handle: usize, bytes: usize) {
        let (&start, &(found, len)) = self.alive.range(..=handle).next_back().expect("not alive");
        assert!(found == kind && handle + bytes <= start + len, "no such {kind}: {handle:#x}");
    }

    fn stream(&mut self, handle: usize) -> &mut Stream {
        if handle != PER_THREAD {
            self.check("stream", handle, 0);
        }
        self.streams.entry(handle).or_default()
    }

    fn queue(&mut self, stream: usize, work: Work) {
        if self.capturing != Some(stream) {
            return self.stream(stream).queued.push_back(work);
        }
        assert!(!matches!(work, Work::Wait(_) | Work::Free(_)), "a capture is disturbed");
        self.graph.push(work);
    }

    unsafe fn free(&mut self, address: usize) {
        let memory = address..address + self.alive[&address].1;
        let mut queued = self.streams.values().flat_map(|stream| &stream.queued);
        assert!(!queued.any(|work| work.uses(&memory)), "freed under queued work");
        assert!(!self.graph.iter().any(|work| work.uses(&memory)), "freed under a graph");
        self.destroy("memory", address);
    }

    /// Runs what the driver would not have to be asked to: the frees, and what they follow.
    unsafe fn settle(&mut self) {
        let frees =
            |stream: &Stream| stream.queued.iter().any(|work| matches!(work, Work::Free(_)));
        while let Some((&handle, _)) = self.streams.iter().find(|(_, stream)| frees(stream)) {
            self.finish(handle);
        }
    }

    fn end_of(&mut self, handle: usize) -> Point {
        assert_ne!(self.capturing, Some(handle), "a capture is disturbed");
        let stream = self.streams.entry(handle).or_default();
        (handle, stream.done + stream.queued.len())
    }

    /// Which of the two ends are in device memory.
    fn copy(&mut self, stream: usize, from: usize, to: usize, bytes: usize, on_device: [bool; 2]) {
        for (address, _) in [from, to].into_iter().zip(on_device).filter(|end| end.1) {
            self.check("memory", address, bytes);
        }
        self.queue(stream, Work::Copy { from, to, bytes });
    }

    unsafe fn run_until(&mut self, (handle, count): Point) {
        while let Some(stream) = self.streams.get_mut(&handle).filter(|stream| stream.done < count)
        {
            stream.done += 1;
            match stream.queued.pop_front().unwrap() {
                Work::Copy { from, to, bytes } => {
                    ptr::copy(from as *const u8, to as *mut u8, bytes)
                }
                Work::Fill { at, value, bytes } => (at as *mut u8).write_bytes(value, bytes),
                Work::Launch(_) => {}
                Work::Free(address) => self.free(address),
                Work::Wait(point) => self.run_until(point),
            }
        }
    }

    unsafe fn finish(&mut self, stream: usize) {
        let end = self.end_of(stream);
        self.run_until(end);
    }

    fn queued(&self) -> usize {
        let queued = self.streams.values().flat_map(|stream| &stream.queued);
        queued.filter(|work| !matches!(work, Work::Wait(_) | Work::Free(_))).count()
    }

    fn outcome(&mut self, function: &'static str) -> i32 {
        *self.calls.entry(function).or_default() += 1;
        if ![0, std::process::id()].contains(&self.process) {
            return 3;
        }
        let is_prohibited =
            ["Alloc", "Free", "Synchronize", "Load"].iter().any(|word| function.contains(word));
        let is_relaxed = CAPTURE_MODE.get() == RELAXED && function != "cuCtxSynchronize";
        assert!(
            self.capturing.is_none() || !is_prohibited || is_relaxed,
            "{function} ends a capture"
        );
        match self.failures.get_mut(function) {
            Some((0, code)) => *code,
            Some((successes, _)) => {
                *successes -= 1;
                0
            }
            None => 0,
        }
    }
}

/// The number of calls to a function, of live things of a kind, of "queued" or "captured" works, or
/// of this thread's "contexts".
#[no_mangle]
pub unsafe extern "C" fn mock_count(name: *const c_char) -> usize {
    let (mut driver, name) = (DRIVER.lock().unwrap(), CStr::from_ptr(name).to_str().unwrap());
    match name {
        "contexts" => CONTEXTS.with_borrow(Vec::len),
        "queued" => driver.queued(),
        "captured" => driver.graph.len(),
        _ if name.starts_with("cu") => driver.calls.get(name).copied().unwrap_or(0),
        kind => {
            driver.settle();
            driver.alive.values().filter(|thing| thing.0 == kind).count()
        }
    }
}

/// Makes a function return `code` after `successes` more calls.
#[no_mangle]
pub unsafe extern "C" fn mock_fail(function: *const c_char, successes: usize, code: i32) {
    let function = CStr::from_ptr(function).to_str().unwrap().to_owned();
    DRIVER.lock().unwrap().failures.insert(function, (successes, code));
}

#[no_mangle]
pub extern "C" fn mock_attribute(device: i32, attribute: u32, value: i32) -> i32 {
    DRIVER.lock().unwrap().attributes.insert((device, attribute), value);
    0
}

#[no_mangle]
pub unsafe extern "C" fn cuModuleLoadDataEx(
    module: *mut usize,
    ptx: *const c_char,
    count: u32,
    options: *const u32,
    values: *const usize,
) -> i32 {
    const LOG: &[u8] = b"ptxas application ptx input, line 7; error\0";
    assert_eq!(CONTEXTS.with_borrow(|stack| stack.last().copied()), Some(PRIMARY));
    let entry = CStr::from_ptr(ptx).to_str().unwrap().split_once(".entry").unwrap().1;
    let bytes = entry
        .split_once("_param_0[")
        .map_or(0, |(_, rest)| rest.split(']').next().unwrap().parse().unwrap());
    let mut driver = DRIVER.lock().unwrap();
    let code = driver.outcome("cuModuleLoadDataEx");
    if code == 0 {
        *module = driver.create("module");
        driver.argument_bytes.insert(*module, bytes);
    } else if count == 2 && *options == 5 && *options.add(1) == 6 && *values.add(1) >= LOG.len() {
        ptr::copy(LOG.as_ptr(), *values as *mut u8, LOG.len());
    }
    code
}

macro_rules! functions {
    ($driver:ident, in_context = $in_context:literal; $($name:ident($($argument:ident: $type:ty),*) $body:block)*) => {$(
        #[no_mangle]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> i32 {
            let current = CONTEXTS.with_borrow(|stack| stack.last().copied());
            assert!(!$in_context || current == Some(PRIMARY), "{} outside the context", stringify!($name));
            let mut $driver = DRIVER.lock().unwrap();
            let code = $driver.outcome(stringify!($name));
            if code == 0 $body
            code
        }
    )*};
}

functions! {
    driver, in_context = false;
    cuInit(_flags: u32) { driver.process = std::process::id() }
    cuThreadExchangeStreamCaptureMode(mode: *mut u32) { *mode = CAPTURE_MODE.replace(*mode) }
    cuStreamBeginCapture_v2(stream: usize, _mode: u32) { driver.capturing = Some(stream) }
    cuStreamEndCapture(_stream: usize, _graph: usize) { driver.capturing = None }
    cuGraphDestroy(_graph: usize) { driver.graph.clear() }
    cuDeviceGetCount(count: *mut i32) { *count = 2 }
    cuDeviceGet(device: *mut i32, ordinal: i32) { *device = ordinal }
    cuDeviceGetName(name: *mut u8, _len: i32, _device: i32) { ptr::copy(b"Mock\0".as_ptr(), name, 5) }
    cuDeviceTotalMem_v2(bytes: *mut usize, _device: i32) { *bytes = 1 << 30 }
    cuDeviceGetAttribute(value: *mut i32, attribute: u32, device: i32) {
        *value = driver.attributes.get(&(device, attribute)).copied().unwrap_or(match attribute {
            13 => 1_980_000,
            16 => 132,
            36 => 2_619_000,
            37 => 5120,
            87 => 2,
            115 => 1,
            38 => 50 << 20,
            75 => [9, 6][device as usize],
            17 | 76 => 0,
            97 => SHARED_BYTES,
            other => panic!("attribute {other}"),
        })
    }
    cuDevicePrimaryCtxRetain(context: *mut usize, _device: i32) { *context = PRIMARY }
    cuCtxPushCurrent_v2(context: usize) { CONTEXTS.with_borrow_mut(|stack| stack.push(context)) }
    cuCtxPopCurrent_v2(context: *mut usize) { *context = CONTEXTS.with_borrow_mut(Vec::pop).unwrap() }
}

functions! {
    driver, in_context = true;
    cuCtxSynchronize() {
        for stream in driver.streams.keys().copied().collect::<Vec<_>>() {
            driver.finish(stream);
        }
    }
    cuMemAlloc_v2(address: *mut usize, bytes: usize) { *address = driver.allocate("memory", bytes) }
    cuMemHostAlloc(address: *mut usize, bytes: usize, _flags: u32) { *address = driver.allocate("pinned", bytes) }
    cuMemAllocAsync(address: *mut usize, bytes: usize, _stream: usize) { *address = driver.allocate("memory", bytes) }
    cuMemFree_v2(address: usize) { driver.free(address) }
    cuMemFreeAsync(address: usize, stream: usize) { driver.queue(stream, Work::Free(address)) }
    cuStreamIsCapturing(stream: usize, state: *mut u32) { *state = u32::from(driver.capturing == Some(stream)) }
    cuMemFreeHost(address: usize) { driver.destroy("pinned", address) }
    cuMemsetD8Async(at: usize, value: u8, bytes: usize, stream: usize) {
        driver.check("memory", at, bytes);
        driver.queue(stream, Work::Fill { at, value, bytes });
    }
    cuMemcpyHtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: usize) { driver.copy(stream, from, to, bytes, [false, true]) }
    cuMemcpyDtoHAsync_v2(to: usize, from: usize, bytes: usize, stream: usize) { driver.copy(stream, from, to, bytes, [true, false]) }
    cuMemcpyDtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: usize) { driver.copy(stream, from, to, bytes, [true, true]) }
    cuMemcpy2DAsync_v2(copy: *const [usize; 16], stream: usize) {
        // Each side is x, y, memory type, host address, device address, array and pitch.
        let side = |side: &[usize]| (side[2] as u32 == 2, side[if side[2] as u32 == 2 { 4 } else { 3 }], side[6]);
        let (from, to, [.., bytes, rows]) = (side(&(&*copy)[..7]), side(&(&*copy)[7..]), *copy);
        assert!(from.2 >= bytes && to.2 >= bytes);
        for row in 0..rows {
            driver.copy(stream, from.1 + row * from.2, to.1 + row * to.2, bytes, [from.0, to.0]);
        }
    }
    cuStreamCreate(stream: *mut usize, flags: u32) {
        assert_eq!(flags, 1, "a stream that waits for the null stream");
        *stream = driver.create("stream");
    }
    cuStreamGetCtx(stream: usize, context: *mut usize) { *context = if driver.alive.contains_key(&stream) { PRIMARY } else { 1 } }
    cuStreamSynchronize(stream: usize) { driver.finish(stream) }
    cuStreamWaitEvent(stream: usize, event: usize, _flags: u32) {
        if let Some(&point) = driver.recorded.get(&event) {
            driver.queue(stream, Work::Wait(point));
        }
    }
    cuStreamDestroy_v2(stream: usize) { driver.destroy("stream", stream) }
    cuEventCreate(event: *mut usize, _flags: u32) { *event = driver.create("event") }
    cuEventRecord(event: usize, stream: usize) {
        let end = driver.end_of(stream);
        driver.recorded.insert(event, end);
    }
    cuEventSynchronize(event: usize) {
        let point = driver.recorded[&event];
        driver.run_until(point);
    }
    cuEventElapsedTime(milliseconds: *mut f32, _start: usize, _end: usize) { *milliseconds = 1.5 }
    cuEventDestroy_v2(event: usize) { driver.destroy("event", event) }
    cuModuleGetFunction(function: *mut usize, module: usize, _name: *const c_char) { *function = module }
    cuModuleUnload(module: usize) { driver.destroy("module", module) }
    cuFuncGetAttribute(value: *mut i32, _attribute: u32, _function: usize) { *value = 0 }
    cuFuncSetAttribute(function: usize, attribute: u32, value: i32) {
        assert!(attribute == 8 && value <= SHARED_BYTES);
        driver.shared_bytes.insert(function, value);
    }
    cuLaunchKernel(function: usize, x: u32, y: u32, z: u32, threads: u32, _y: u32, _z: u32, shared: u32, stream: usize, arguments: *const *const usize, _extra: usize) {
        driver.check("module", function, 0);
        assert!(x > 0 && (y, z) == (1, 1) && threads <= 1024);
        assert!(shared as i32 <= driver.shared_bytes.get(&function).copied().unwrap_or(48 << 10));
        let words = (0..driver.argument_bytes[&function] / 8).map(|word| (*arguments).add(word).read_unaligned()).collect();
        driver.queue(stream, Work::Launch(words));
    }
}
