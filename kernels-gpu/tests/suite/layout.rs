//! What a host and saved PTX must agree on.

use std::mem::offset_of;

use firnace_kernels::block::signal::Rule;
use firnace_kernels::grid::direct::{self, DirectArguments};
use firnace_kernels::grid::polyval::PolyvalArguments;
use firnace_kernels::{Span, layout};

/// The offsets of some fields, then the size of the whole.
macro_rules! offsets {
    ($type:ty: $($($field:ident).+),*) => {
        [$(offset_of!($type, $($field).+),)* size_of::<$type>()]
    };
}

/// If this fails or stops compiling, raise `layout::STAMP` and record the new layout here.
#[test]
fn the_baked_kernels_layout_is_that_of_their_stamp() {
    assert_eq!(layout::STAMP, 1);

    let direct = offsets!(DirectArguments<f32, f32>:
        lines.input.span, lines.input.outer, lines.input.along, lines.output,
        lines.extent.samples, lines.extent.rule, lines.extent.fill,
        lines.origin, lines.length, lines.lookahead,
        filters.span, filters.per_outer, filters.taps, tiles, stage
    );
    assert_eq!(direct, [0, 16, 24, 32, 64, 72, 76, 80, 88, 96, 104, 120, 128, 136, 140, 144]);
    let rules = [Rule::Constant, Rule::Nearest, Rule::Reflect, Rule::Mirror, Rule::Wrap];
    assert_eq!(rules.map(|rule| rule as u32), [0, 1, 2, 3, 4]);
    assert_eq!((direct::VECTORS, direct::shared_bytes::<f32, f32>(128, 8)), (5, 10_336));

    assert_eq!(offsets!(PolyvalArguments<f32>: input, output, coefficients), [0, 16, 32, 48]);
    let span = Span::<f32>::new(0, 1 << 20);
    let shape = PolyvalArguments { input: span, output: span, coefficients: span }.shape();
    assert_eq!((shape.blocks, shape.threads), (512, 128));
}
