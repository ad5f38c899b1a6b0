//! Short-time spectra: in one kernel where a frame fits in shared memory, and else step by step through device memory.

pub mod branches;
pub mod channelize;
pub mod fused;
pub mod inverse;
pub mod mean;
pub mod power_of_two;
pub mod staged;
pub mod transform;
