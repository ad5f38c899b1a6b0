//! Tests that launch PTX. Those that need a GPU are ignored: `cargo test -- --include-ignored`.

mod same_bits;
mod saved;
