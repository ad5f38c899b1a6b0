//! What one thread does in its registers.

pub mod by_parts;
pub mod chain;
pub mod clock;
pub mod index;
pub mod keys;
pub mod phasor;
pub mod polynomial;
pub mod radix;
pub mod section;
pub mod wide;
pub mod window;
