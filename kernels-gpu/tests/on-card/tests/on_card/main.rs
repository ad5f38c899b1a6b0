//! Tests that launch PTX. Those that need a card are ignored: `cargo test -- --include-ignored`.

mod same_bits;
mod saved;
