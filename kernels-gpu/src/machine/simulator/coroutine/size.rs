//! The stack of a simulated thread.

/// Address space, of which only the pages that a kernel touches cost memory.
pub const STACK_BYTES: usize = 1 << 20;
