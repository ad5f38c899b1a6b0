//! What is known of a GPU.

use std::fmt;

/// The limits that recipes must stay within, and the speeds that their costs are scaled by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceProperties {
    /// The number of multiprocessors.
    pub multiprocessors: u32,
    /// The `f32` multiply-adds that each does in a cycle.
    pub f32_lanes: u32,
    /// The `f64` multiply-adds that each does in a cycle.
    pub f64_lanes: u32,
    /// Their clock, in megahertz.
    pub megahertz: u32,
    /// The peak bandwidth of device memory, in gigabytes a second.
    pub gigabytes_per_second: u32,
    /// The most shared memory that a block can opt in to, which is about all a multiprocessor has.
    pub shared_bytes_per_block: u32,
    /// The size of the L2 cache.
    pub l2_bytes: u64,
    /// Whether a display's watchdog ends kernels that run for seconds.
    pub watchdog: bool,
}

impl DeviceProperties {
    /// How long the whole GPU takes to issue so many instructions, each of one thread.
    pub(crate) fn microseconds(&self, slots: f64) -> f64 {
        slots / f64::from(self.multiprocessors * self.f32_lanes) / f64::from(self.megahertz)
    }
}

#[cfg(any(feature = "simulator", feature = "unstable"))]
impl DeviceProperties {
    /// An H100 SXM, which the simulator stands for unless told otherwise.
    pub const H100: Self = Self::of(132, [128, 64], 1980, 3352, 227, 50);

    /// A GPU with no display. Shared memory is in KiB and the cache in MiB.
    const fn of(
        multiprocessors: u32,
        [f32_lanes, f64_lanes]: [u32; 2],
        megahertz: u32,
        gigabytes_per_second: u32,
        shared: u32,
        l2: u64,
    ) -> Self {
        Self {
            multiprocessors,
            f32_lanes,
            f64_lanes,
            megahertz,
            gigabytes_per_second,
            shared_bytes_per_block: shared << 10,
            l2_bytes: l2 << 20,
            watchdog: false,
        }
    }
}

#[cfg(feature = "unstable")]
impl DeviceProperties {
    /// A Tesla T4.
    pub const T4: Self = Self::of(40, [64, 2], 1590, 320, 64, 4);
    /// An A100 SXM with 80 GB.
    pub const A100: Self = Self::of(108, [64, 32], 1410, 2039, 163, 40);
    /// A GeForce RTX 4090.
    pub const RTX_4090: Self = Self::of(128, [128, 2], 2520, 1008, 99, 72);
}

/// A CUDA GPU, as [`Device::list`](crate::Device::list) found it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CardInfo {
    pub(crate) ordinal: usize,
    pub(crate) name: String,
    pub(crate) memory_bytes: u64,
    pub(crate) compute_capability: (u32, u32),
}

impl CardInfo {
    /// The number that [`Device::cuda`](crate::Device::cuda) takes.
    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// The model's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The size of its memory.
    pub fn memory_bytes(&self) -> u64 {
        self.memory_bytes
    }

    /// The major and minor version of its architecture. The kernels need 7.5 or later.
    pub fn compute_capability(&self) -> (u32, u32) {
        self.compute_capability
    }
}

impl fmt::Display for CardInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { ordinal, name, memory_bytes, compute_capability: (major, minor) } = self;
        let gibibytes = *memory_bytes as f64 / f64::from(1 << 30);
        write!(f, "cuda:{ordinal} ({name}), {gibibytes:.1} GiB, compute capability {major}.{minor}")
    }
}
