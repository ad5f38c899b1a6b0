//! The formats that samples are stored in, and what a call does to them on their way in and out.

use std::any::type_name;
use std::fmt::Debug;

pub(crate) use firnace_kernels::block::stored::Encoding;
pub(crate) use firnace_kernels::thread::phasor::Shift;
use half::{bf16, f16};
use num_complex::Complex;

use super::filter::Filter;
use super::in_out::InOut;
use crate::error::{Error, Result};

mod sealed {
    pub trait Encoded {
        #[doc(hidden)]
        const STORED_AS: (firnace_kernels::block::stored::Encoding, usize);
    }
}

/// A type that samples can be read from and written to: see [`Plan::reading`](crate::Plan::reading).
///
/// Beside every [`Sample`](crate::Sample), those are `u8`, `i8`, `u16`, `i16`, [`half::f16`],
/// [`half::bf16`], and `Complex` of `u8`, `i8` or `i16`.
pub trait Stored:
    sealed::Encoded + bytemuck::Pod + Debug + Default + PartialEq + Send + Sync
{
}

macro_rules! stored {
    ($($type:ty: $encoding:ident, $parts:literal;)*) => {$(
        impl Stored for $type {}

        impl sealed::Encoded for $type {
            const STORED_AS: (Encoding, usize) = (Encoding::$encoding, $parts);
        }
    )*};
}

stored! {
    u8: U8, 1;
    i8: I8, 1;
    u16: U16, 1;
    i16: I16, 1;
    f16: F16, 1;
    bf16: Bf16, 1;
    f32: Float, 1;
    f64: Float, 1;
    Complex<u8>: U8, 2;
    Complex<i8>: I8, 2;
    Complex<i16>: I16, 2;
    Complex<f32>: Float, 2;
    Complex<f64>: Float, 2;
}

/// A [`Stored`] type as a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Element {
    encoding: Encoding,
    /// The reals in it.
    pub(crate) parts: usize,
    bytes: usize,
    name: &'static str,
}

impl Element {
    /// The element that `S` is stored as.
    pub fn of<S: Stored>() -> Self {
        let (encoding, parts) = S::STORED_AS;
        Self { encoding, parts, bytes: size_of::<S>(), name: type_name::<S>() }
    }

    /// In bytes.
    pub fn size(self) -> usize {
        self.bytes
    }

    /// Whether its reals are `f32` or `f64`.
    pub(crate) fn is_float(self) -> bool {
        self.encoding == Encoding::Float
    }

    /// Whether sums in `f64` under `filter` convert it themselves: `f32`, and integers if the sums are real.
    pub(crate) fn widens_in(self, filter: &Filter) -> bool {
        let is_half = matches!(self.encoding, Encoding::F16 | Encoding::Bf16);
        self.is_float() || !(is_half || filter.parts > 1)
    }

    /// The size of a real in the plans that take it.
    pub(crate) fn real_bytes(self) -> usize {
        if self.encoding == Encoding::Float { self.bytes / self.parts } else { 4 }
    }
}

/// What a stored number means: the sample is `(stored - offset) * scale`, in each of its parts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scaling {
    /// The sample's step from one stored integer to the next.
    pub scale: f64,
    /// The stored number that means 0.
    pub offset: f64,
}

impl Scaling {
    /// Each number means itself.
    pub const NONE: Self = Self { scale: 1.0, offset: 0.0 };
}

impl Default for Scaling {
    fn default() -> Self {
        Self::NONE
    }
}

/// How the elements of one array are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Format {
    pub encoding: Encoding,
    /// The reals in an element.
    pub parts: usize,
    /// The size of an element.
    pub bytes: usize,
    /// A load gives `(stored - offset) * factor`, and a store writes `value * factor + offset`.
    pub factor: f64,
    pub offset: f64,
}

impl Format {
    /// The format of `filter`'s own samples.
    pub fn plain(filter: &Filter) -> Self {
        let (parts, bytes) = (filter.parts, filter.sample_bytes());
        Self { encoding: Encoding::Float, parts, bytes, factor: 1.0, offset: 0.0 }
    }

    /// The size of the reals that its elements are converted to and from.
    pub fn real_bytes(&self) -> usize {
        if self.encoding == Encoding::Float { self.bytes / self.parts } else { 4 }
    }

    pub fn is_scaled(&self) -> bool {
        (self.factor, self.offset) != (1.0, 0.0)
    }

    /// `None` if that is the plain format.
    fn of(
        element: Element,
        filter: &Filter,
        scaling: Scaling,
        [writes, widens]: [bool; 2],
    ) -> Result<Option<Self>> {
        let (Element { encoding, parts, bytes, name }, real_bytes) =
            (element, element.real_bytes());
        let advice = match parts.cmp(&filter.parts) {
            _ if real_bytes == 8 && filter.real_bytes == 4 => Some("it needs a plan in f64"),
            // A scaling would be done in the precision of the format.
            _ if real_bytes != filter.real_bytes && !(widens && scaling == Scaling::NONE) => {
                Some("it needs a plan in f32")
            }
            std::cmp::Ordering::Greater => Some("it needs a plan for complex samples"),
            std::cmp::Ordering::Less if writes => Some("the outputs are complex"),
            _ => None,
        };
        if let Some(advice) = advice {
            let verb = if writes { "writing" } else { "reading" };
            return Err(Error::unsupported(format!("{verb} {name}"), advice));
        }
        let Scaling { scale, offset } = scaling;
        let is_finite = |value: f64| {
            if real_bytes == 4 { (value as f32).is_finite() } else { value.is_finite() }
        };
        if ![scale, scale.recip(), offset].into_iter().all(is_finite) {
            let reason =
                "the scale, its reciprocal and the offset must be finite in the samples' precision";
            return Err(Error::unsupported(
                format!("the scale {scale:e} with the offset {offset:e}"),
                reason,
            ));
        }
        let factor = if writes { scale.recip() } else { scale };
        Ok(Some(Self { encoding, parts, bytes, factor, offset })
            .filter(|&format| format != Self::plain(filter)))
    }
}

/// A shift of `filter`'s samples by that many turns each, from a phase of 0.
pub(crate) fn shift_by(turns: f64, filter: &Filter) -> Result<Shift> {
    let refuse = |reason| Err(Error::unsupported(format!("a frequency shift of {turns}"), reason));
    if !turns.is_finite() {
        return refuse("it must be finite");
    } else if filter.parts == 1 {
        return refuse("plan for complex samples, and call Plan::reading for real ones");
    }
    // Only the last rounding is not exact, and then only for less than 2^-11 turns.
    let step = ((turns - turns.round()) * 2_f64.powi(64)).round() as i128;
    Ok(Shift { phase: 0, step: step as u64 })
}

/// The steps of a call's loads and stores. The default does nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Conversion {
    /// `None` for plain samples.
    pub input: Option<Format>,
    pub output: Option<Format>,
    /// It multiplies the extended signal, and counts from the input's sample 0.
    pub shift: Shift,
}

impl Conversion {
    pub fn reading(
        self,
        element: Element,
        filter: &Filter,
        scaling: Scaling,
        widens: bool,
    ) -> Result<Self> {
        Ok(Self { input: Format::of(element, filter, scaling, [false, widens])?, ..self })
    }

    pub fn writing(
        self,
        element: Element,
        filter: &Filter,
        scaling: Scaling,
        widens: bool,
    ) -> Result<Self> {
        Ok(Self { output: Format::of(element, filter, scaling, [true, widens])?, ..self })
    }

    pub fn changes_input(&self) -> bool {
        self.input.is_some() || self.shift.turns()
    }

    pub fn is_none(&self) -> bool {
        !self.changes_input() && self.output.is_none()
    }

    /// The steps of the load alone.
    pub fn of_input(self) -> Self {
        Self { output: None, ..self }
    }

    /// The steps of the store alone.
    pub fn of_output(self) -> Self {
        Self { output: self.output, ..Self::default() }
    }

    /// The formats of the input and of the output.
    pub fn formats(&self, filter: &Filter) -> InOut<Format> {
        InOut { input: self.input, output: self.output }
            .map(|format| format.unwrap_or_else(|| Format::plain(filter)))
    }

    /// The sizes of their elements.
    #[inline]
    pub fn sizes(&self, filter: &Filter) -> InOut<usize> {
        InOut { input: &self.input, output: &self.output }
            .map(|format| format.map_or(filter.sample_bytes(), |format| format.bytes))
    }
}
