//! Twiddle factors: computed on the host in f64, and rounded once.

use std::f64::consts::TAU;

use firnace_kernels::block::fft::Radices;
use firnace_kernels::grid::multipass::WIDE;
use firnace_kernels::{Complex, Real, Span};
use num_complex::Complex64;

use crate::error::Result;
use crate::exec::cache::{Cache, Table};
use crate::runtime::Allocator;
use crate::size;

#[derive(Clone, Copy, PartialEq)]
enum TwiddleKey {
    Block { radices: Radices, right_angled: bool },
    Outer { points: u32 },
}

/// The twiddle factors of one precision.
pub(crate) struct Twiddles {
    allocator: Allocator,
    made: Cache<TwiddleKey>,
}

impl Twiddles {
    pub fn new(allocator: Allocator) -> Self {
        Self { allocator, made: Cache::default() }
    }

    pub fn held_bytes(&self) -> usize {
        self.made.held_bytes()
    }

    pub fn of_block<R: Real>(
        &self,
        radices: Radices,
        right_angled: bool,
    ) -> Result<Span<Complex<R>>> {
        let parts = radices.twiddles();
        let len = parts.iter().map(|part| part.radix.ilog2() * part.count).sum();
        let roots = parts.into_iter().enumerate().flat_map(|(number, part)| {
            powers(part.radix, part.count, part.order, move |index| {
                radices.exponent(number, index, right_angled)
            })
        });
        self.table(TwiddleKey::Block { radices, right_angled }, len, roots)
    }

    /// For an outer pass over transforms of `points`.
    pub fn of_outer_pass<R: Real>(&self, points: u32, radix: u32) -> Result<Span<Complex<R>>> {
        let columns = points / radix;
        let turns = powers(2, columns, 4 * points, i64::from);
        let second_step = powers(WIDE, columns / WIDE, columns, i64::from);
        let roots = powers(radix, columns, points, i64::from).chain(turns).chain(second_step);
        let len = (radix.ilog2() + 1) * columns + WIDE.ilog2() * columns / WIDE;
        self.table(TwiddleKey::Outer { points }, len, roots)
    }

    fn table<R: Real>(
        &self,
        key: TwiddleKey,
        len: u32,
        roots: impl Iterator<Item = Complex64>,
    ) -> Result<Span<Complex<R>>> {
        let address = self.made.get(key, || {
            let mut bytes = size::zeros(size::bytes_of::<Complex<R>>(len as usize)?)?;
            let parts = roots.flat_map(|root| [root.re, root.im]);
            for (place, part) in bytes.chunks_exact_mut(size_of::<R>()).zip(parts) {
                place.copy_from_slice(&R::from_f64(part).part(0).to_le_bytes()[..size_of::<R>()]);
            }
            self.allocator.upload_table(&bytes).map(Table::Owned)
        })?;
        Ok(Span::new(address, len.into()))
    }
}

/// For each `e` below `log2(radix)`, the `2^e`-th powers of `count` roots `exp(-2 pi i exponent / order)`.
fn powers(
    radix: u32,
    count: u32,
    order: u32,
    exponent: impl Fn(u32) -> i64 + Copy,
) -> impl Iterator<Item = Complex64> {
    let root = move |exponent: i64| {
        Complex64::cis(-TAU * (exponent % i64::from(order)) as f64 / f64::from(order))
    };
    (0..radix.ilog2()).flat_map(move |e| (0..count).map(move |i| root(exponent(i) << e)))
}
