//! What kernels look up: taps, spectra and twiddle factors.
//!
//! Each table is computed in f64 when a call first needs it, rounded once, and kept on the device
//! for the life of its filter.

use std::sync::{Arc, Mutex};

use firnace_kernels::block::fft::Radices;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::lines::{Filters, TAP_ALIGNMENT};
use firnace_kernels::grid::multipass::WIDE;
use firnace_kernels::{Complex, Plain, Real, Span};
use num_complex::Complex64;

use super::spectrum::{Spectrum, Transform, root};
use crate::error::Result;
use crate::lock::lock;
use crate::problem::{Filter, Problem};
use crate::runtime::{Allocator, Memory};
use crate::size::{self, Bytes};

/// The device memory that the reversed taps take.
pub(super) fn bytes(filter: &Filter) -> usize {
    let pitch = filter.len.next_multiple_of(TAP_ALIGNMENT as usize);
    filter.count * pitch * filter.tap_parts * filter.real_bytes
}

#[derive(Clone, Copy, PartialEq)]
enum Key {
    Reversed,
    Phases,
    PhaseColumns,
    Spectra(Radices, u32),
    BlockTwiddles { radices: Radices, right_angled: bool },
    OuterTwiddles(u32),
}

pub(super) struct Tables {
    allocator: Allocator,
    filter: Filter,
    host: Arc<Bytes>,
    taps: usize,
    filters: usize,
    uploaded: Mutex<Vec<(Key, Memory)>>,
}

/// The nearest `T`, without the imaginary part if it is real.
pub(super) fn rounded<T: Plain>(value: Complex64) -> T {
    T::from_parts(|index| {
        let part = if index == 0 { value.re } else { value.im };
        if T::PART_BYTES == 4 { (part as f32).to_bits().into() } else { part.to_bits() }
    })
}

/// Stores element `index` of a table.
fn put<T: Plain>(table: &mut [u8], index: usize, value: T) {
    let element = &mut table[index * size_of::<T>()..][..size_of::<T>()];
    for (part, bytes) in element.chunks_exact_mut(T::PART_BYTES).enumerate() {
        bytes.copy_from_slice(&value.part(part).to_le_bytes()[..T::PART_BYTES]);
    }
}

/// Where the taps of each phase go, so that successive outputs use successive columns.
fn phase_columns(up: usize, down: usize) -> Vec<u32> {
    let cycles = num_integer::gcd(up, down);
    let mut columns = vec![0; up];
    for column in 0..up {
        let (cycle, turn) = (column / (up / cycles), column % (up / cycles));
        columns[(cycle + up - turn * down % up) % up] = column as u32;
    }
    columns
}

impl Tables {
    pub fn new(allocator: Allocator, filter: Filter, host: Arc<Bytes>) -> Self {
        Self {
            allocator,
            filter,
            host,
            taps: filter.len,
            filters: filter.count,
            uploaded: Mutex::default(),
        }
    }

    /// The table of `len` elements under `key`. `fill` gets it zeroed.
    fn table<T: Copy>(
        &self,
        key: Key,
        len: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Span<T>> {
        let mut uploaded = lock(&self.uploaded);
        if let Some((_, memory)) = uploaded.iter().find(|(other, _)| *other == key) {
            return Ok(Span::new(memory.address(), len as u64));
        }
        let mut bytes = size::zeros(size::bytes_of::<T>(len)?)?;
        fill(&mut bytes)?;
        let memory = self.allocator.upload_table(&bytes)?;
        let span = Span::new(memory.address(), len as u64);
        uploaded.push((key, memory));
        Ok(span)
    }

    /// The taps of one filter, last first.
    fn backwards(&self, filter: usize) -> impl Iterator<Item = Complex64> + Clone {
        (filter * self.taps..(filter + 1) * self.taps).rev().map(|index| {
            let part = |at: usize| match self.filter.real_bytes {
                4 => bytemuck::cast_slice::<_, f32>(&self.host)[at].into(),
                _ => bytemuck::cast_slice::<_, f64>(&self.host)[at],
            };
            if self.filter.tap_parts == 1 {
                part(index).into()
            } else {
                Complex64::new(part(2 * index), part(2 * index + 1))
            }
        })
    }

    fn select<H: Copy>(&self, span: Span<H>, pitch: usize, problem: &Problem) -> Filters<H> {
        let (skipped, per_outer) =
            ((problem.filters.first * pitch) as u64, (problem.filters.per_outer * pitch) as i64);
        let span =
            Span::new(span.address() + skipped * size_of::<H>() as u64, span.len() - skipped);
        Filters { span, per_outer, taps: self.taps as u32 }
    }

    /// The table with each filter's reversed tap `j` at `place(j)` of its row.
    fn arranged<H: Plain>(&self, table: &mut [u8], pitch: usize, place: impl Fn(usize) -> usize) {
        for filter in 0..self.filters {
            for (j, tap) in self.backwards(filter).enumerate() {
                put::<H>(table, filter * pitch + place(j), rounded(tap));
            }
        }
    }

    pub fn pitch(&self) -> usize {
        self.taps.next_multiple_of(TAP_ALIGNMENT as usize)
    }

    pub fn reversed<H: Plain>(&self, problem: &Problem) -> Result<Filters<H>> {
        let pitch = self.pitch();
        let span = self.table(Key::Reversed, self.filters * pitch, |table| {
            self.arranged::<H>(table, pitch, |j| j);
            Ok(())
        })?;
        Ok(self.select(span, pitch, problem))
    }

    /// The taps as the polyphase kernel reads them, and the column of each phase.
    pub fn phases<H: Plain>(&self, problem: &Problem) -> Result<(Filters<H>, Span<u32>)> {
        let Filter { up, down, .. } = problem.filter;
        let pitch = self.taps.next_multiple_of(up);
        let taps = self.table(Key::Phases, self.filters * pitch, |table| {
            let columns = phase_columns(up, down);
            self.arranged::<H>(table, pitch, |j| j / up * up + columns[j % up] as usize);
            Ok(())
        })?;
        let columns = self.table(Key::PhaseColumns, up, |table| {
            table.copy_from_slice(bytemuck::cast_slice(&phase_columns(up, down)));
            Ok(())
        })?;
        Ok((self.select(taps, pitch, problem), columns))
    }

    /// The spectra that correlate with the reversed taps, in the order that `recipe` leaves its bins in.
    pub fn spectra<T: Packed>(
        &self,
        problem: &Problem,
        recipe: &Transform,
    ) -> Result<Filters<Complex<T::Real>>> {
        let points = recipe.points as usize;
        let len = size::product("the size of the spectra", &[self.filters, points])?;
        let span = self.table(Key::Spectra(recipe.radices, recipe.points), len, |table| {
            let mut spectrum = Spectrum::new(recipe, T::RIGHT_ANGLED, self.taps)?;
            for (filter, table) in
                table.chunks_mut(points * size_of::<Complex<T::Real>>()).enumerate()
            {
                spectrum.of(self.backwards(filter), |index, bin| {
                    put::<Complex<T::Real>>(table, index, rounded(bin))
                });
            }
            Ok(())
        })?;
        Ok(self.select(span, points, problem))
    }

    pub fn block_twiddles<T: Packed>(&self, radices: Radices) -> Result<Span<Complex<T::Real>>> {
        let right_angled = T::RIGHT_ANGLED;
        let parts = radices.twiddles();
        let len = parts.iter().map(|part| (part.radix.ilog2() * part.count) as usize).sum();
        let roots = parts.into_iter().enumerate().flat_map(|(number, part)| {
            powers(part.radix, part.count, part.order, move |index| {
                radices.exponent(number, index, right_angled)
            })
        });
        self.twiddles(Key::BlockTwiddles { radices, right_angled }, len, roots)
    }

    /// For an outer pass over transforms of `points`.
    pub fn outer_twiddles<R: Real>(&self, points: u32, radix: u32) -> Result<Span<Complex<R>>> {
        let columns = points / radix;
        let turns = powers(2, columns, 4 * points, i64::from);
        let second_step = powers(WIDE, columns / WIDE, columns, i64::from);
        let roots = powers(radix, columns, points, i64::from).chain(turns).chain(second_step);
        let len = (radix.ilog2() + 1) * columns + WIDE.ilog2() * columns / WIDE;
        self.twiddles(Key::OuterTwiddles(points), len as usize, roots)
    }

    fn twiddles<R: Real>(
        &self,
        key: Key,
        len: usize,
        roots: impl Iterator<Item = Complex64>,
    ) -> Result<Span<Complex<R>>> {
        self.table(key, len, |table| {
            roots
                .enumerate()
                .for_each(|(index, root)| put::<Complex<R>>(table, index, rounded(root)));
            Ok(())
        })
    }
}

/// For each `e` below `log2(radix)`, the `2^e`-th powers of `count` roots of unity.
fn powers(
    radix: u32,
    count: u32,
    order: u32,
    exponent: impl Fn(u32) -> i64 + Copy,
) -> impl Iterator<Item = Complex64> {
    (0..radix.ilog2()).flat_map(move |e| (0..count).map(move |i| root(exponent(i) << e, order)))
}
