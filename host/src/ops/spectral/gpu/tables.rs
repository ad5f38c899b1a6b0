//! The tables of a plan in device memory, and what a launch needs to make them.

use bytemuck::cast_slice;
use firnace_kernels::block::bins::{Bins, Phasors};
use firnace_kernels::thread::phasor::Angle;
use firnace_kernels::variants::{SPECTRAL_F32, SPECTRAL_F64, SpectralKernels};
use firnace_kernels::{Addend, Complex, Plain, Real, Span};
use num_complex::Complex64;

use super::factors::phasor;
use crate::error::Result;
use crate::exec::cache::{Cache, Table};
use crate::exec::sizes::rounded;
use crate::ops::spectral::settings::Framing;
use crate::runtime::{Allocator, Launcher};
use crate::size;

/// `f32` or `f64`, with its kernels.
pub(crate) trait Precision: Real + Addend {
    fn kernels() -> &'static SpectralKernels<Self>;
}

impl Precision for f32 {
    fn kernels() -> &'static SpectralKernels<Self> {
        &SPECTRAL_F32
    }
}

impl Precision for f64 {
    fn kernels() -> &'static SpectralKernels<Self> {
        &SPECTRAL_F64
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TableName {
    /// Of the transforms in a block, by their size.
    Places(usize),
    Factors(usize),
    Twiddles,
    Before,
    Spectrum,
    After,
    Window,
    Weights,
    Runs,
    Roots,
    Phases,
}

/// A stream to launch on, and the tables of the plan that does.
#[derive(Clone, Copy)]
pub(crate) struct Session<'a> {
    pub launcher: Launcher<'a>,
    pub allocator: &'a Allocator,
    pub tables: &'a Cache<TableName>,
}

impl Session<'_> {
    /// The table of `len` values under `name`, which `make` gives the first time. An empty one is never made.
    pub(super) fn table<T: Plain, V: IntoIterator<Item = Complex64>>(
        &self,
        name: TableName,
        len: usize,
        make: impl FnOnce() -> Result<V>,
    ) -> Result<Span<T>> {
        let upload = || {
            let mut bytes = size::zeros(size::bytes_of::<T>(len)?)?;
            for (place, value) in bytes.chunks_exact_mut(size_of::<T>()).zip(make()?) {
                let value = rounded::<T>(value);
                for (part, place) in place.chunks_exact_mut(T::PART_BYTES).enumerate() {
                    place.copy_from_slice(&value.part(part).to_le_bytes()[..T::PART_BYTES]);
                }
            }
            self.allocator.upload_table(&bytes).map(Table::Owned)
        };
        Ok(Span::new(if len == 0 { 0 } else { self.tables.get(name, upload)? }, len as u64))
    }

    /// [`Session::table`] from a function of the index.
    pub(super) fn table_of<T: Plain>(
        &self,
        name: TableName,
        len: usize,
        value: impl Fn(usize) -> Complex64,
    ) -> Result<Span<T>> {
        self.table(name, len, || Ok((0..len).map(value)))
    }

    /// [`Session::table`] for words.
    pub(super) fn words(
        &self,
        name: TableName,
        len: usize,
        make: impl FnOnce() -> Vec<u32>,
    ) -> Result<Span<u32>> {
        let upload = || self.allocator.upload_table(cast_slice(&make())).map(Table::Owned);
        Ok(Span::new(if len == 0 { 0 } else { self.tables.get(name, upload)? }, len as u64))
    }

    pub(super) fn bins<R: Real>(&self, framing: &Framing, is_tabled: bool) -> Result<Bins<R>> {
        let settings = &framing.settings;
        let phasors = |name, angle, len| {
            let table: Span<Complex<R>> =
                self.table_of(name, len, |multiple| phasor(angle, multiple))?;
            Ok::<_, crate::Error>(Phasors { angle, table })
        };
        let [roots, phases] = if is_tabled { tabled_phasors(framing) } else { [0; 2] };
        // Points that were not transformed are stored as they are.
        let [count, size] =
            if settings.transforms { [framing.bins, settings.size] } else { [framing.points(); 2] };
        Ok(Bins {
            roots: phasors(TableName::Roots, Angle::new(-1, settings.size as u32), roots)?,
            phases: phasors(TableName::Phases, framing.phase_step(), phases)?,
            interior: R::from_f64(settings.interior),
            ends: [
                1.0,
                if settings.size.is_multiple_of(2) || settings.size == 1 {
                    1.0
                } else {
                    settings.interior
                },
            ]
            .map(R::from_f64),
            last: count as u32 - 1,
            pairs: count.div_ceil(2) as u32,
            size: size as u32,
            paired: (framing.is_paired() && settings.transforms).into(),
            quantity: settings.quantity,
        })
    }
}

/// The lengths of the tables of roots and of phases.
pub(super) fn tabled_phasors(framing: &Framing) -> [usize; 2] {
    let bins = framing.bins;
    [
        if framing.is_parted() { bins.div_ceil(2) } else { 0 },
        if framing.phase_step() == Angle::ZERO { 0 } else { bins },
    ]
}
