//! What one thread does in its registers.

pub mod chain;
pub mod polynomial;
pub mod radix;
pub mod window;
