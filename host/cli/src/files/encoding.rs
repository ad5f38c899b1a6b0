//! How a file stores its samples, and their conversion to and from floats.

use half::{bf16, f16};
use num_complex::Complex64;

use crate::value::{Kind, Value};

/// One stored number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    /// A byte, which is 1 unless it is 0.
    Bool,
    Integer(Integer),
    F16,
    Bf16,
    F32,
    F64,
}

impl Number {
    /// As in a WAV, where one byte is unsigned and all others are signed.
    pub fn pcm(bytes: usize) -> Self {
        Self::Integer(Integer { bytes, signed: bytes > 1, scaled: true })
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Integer(integer) => integer.bytes,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Integer {
    /// 1, 2, 3, 4 or 8.
    pub bytes: usize,
    pub signed: bool,
    /// Its range stands for [-1, 1).
    pub scaled: bool,
}

impl Integer {
    /// Half the number of values that it can hold.
    fn half_range(self) -> f64 {
        (1_u64 << (8 * self.bytes - 1)) as f64
    }

    /// The integer that stands for 0, and how much more stands for 1.
    fn zero_and_unit(self, is_radio: bool) -> (f64, f64) {
        match (self.scaled, self.signed) {
            (false, _) => (0.0, 1.0),
            (true, true) => (0.0, self.half_range()),
            (true, false) if is_radio && self.bytes == 1 => (127.5, self.half_range()),
            (true, false) => (self.half_range(), self.half_range()),
        }
    }

    fn decode<const BYTES: usize>(self, bytes: &[u8], is_radio: bool) -> Vec<f64> {
        let (zero, unit) = self.zero_and_unit(is_radio);
        let (step, spare_bits) = (unit.recip(), 64 - 8 * BYTES);
        each(bytes, |stored: [u8; BYTES]| {
            // From the top bytes, a shift extends the sign.
            let mut wide = [0; 8];
            wide[8 - BYTES..].copy_from_slice(&stored);
            let value = match self.signed {
                true => (i64::from_le_bytes(wide) >> spare_bits) as f64,
                false => (u64::from_le_bytes(wide) >> spare_bits) as f64,
            };
            (value - zero) * step
        })
    }

    /// Appends the nearest integer, and tells whether that clipped `value`. NaN becomes 0, and counts.
    fn encode(self, value: f64, is_radio: bool, bytes: &mut Vec<u8>) -> bool {
        let (zero, unit) = self.zero_and_unit(is_radio);
        let least = if self.signed { -self.half_range() } else { 0.0 };
        let rounded = (value * unit + zero).round_ties_even();
        let kept = rounded.clamp(least, least + 2.0 * self.half_range() - 1.0);
        bytes.extend_from_slice(&(kept as i64).to_le_bytes()[..self.bytes]);
        kept != rounded
    }
}

/// One stored sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    pub number: Number,
    pub complex: bool,
    pub big_endian: bool,
    /// A radio's pairs of unsigned bytes have their 0 midway between two integers. A WAV's do not.
    pub is_radio: bool,
}

impl Encoding {
    pub fn new(number: Number, complex: bool, big_endian: bool) -> Self {
        Self { number, complex, big_endian, is_radio: complex }
    }

    /// How samples of this kind lie in memory.
    pub fn native(kind: Kind) -> Self {
        let number = if kind.double { Number::F64 } else { Number::F32 };
        Self::new(number, kind.complex, cfg!(target_endian = "big"))
    }

    pub fn bytes(self) -> usize {
        self.number.bytes() << usize::from(self.complex)
    }

    /// The narrowest type that keeps these samples' values.
    pub fn kind(self) -> Kind {
        let double = self.number != Number::F32 && self.number.bytes() > 3;
        Kind { double, complex: self.complex }
    }

    /// Appends the samples in `bytes`, which it may reorder.
    pub fn decode<T: Value>(self, bytes: &mut [u8], samples: &mut Vec<T>) {
        if self == Self::native(T::KIND) {
            return samples
                .extend(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>));
        }
        let numbers = self.numbers(bytes);
        if self.complex {
            let pairs = numbers.as_chunks().0.iter();
            samples.extend(pairs.map(|&[re, im]| T::from_wide(Complex64::new(re, im))));
        } else {
            samples.extend(numbers.iter().map(|&re| T::from_wide(re.into())));
        }
    }

    fn numbers(self, bytes: &mut [u8]) -> Vec<f64> {
        if self.big_endian {
            bytes.chunks_exact_mut(self.number.bytes()).for_each(<[u8]>::reverse);
        }
        match self.number {
            Number::Bool => each(bytes, |[byte]| (byte != 0).into()),
            Number::Integer(integer) => match integer.bytes {
                1 => integer.decode::<1>(bytes, self.is_radio),
                2 => integer.decode::<2>(bytes, self.is_radio),
                3 => integer.decode::<3>(bytes, self.is_radio),
                4 => integer.decode::<4>(bytes, self.is_radio),
                _ => integer.decode::<8>(bytes, self.is_radio),
            },
            Number::F16 => each(bytes, |b| f16::from_le_bytes(b).into()),
            Number::Bf16 => each(bytes, |b| bf16::from_le_bytes(b).into()),
            Number::F32 => each(bytes, |b| f32::from_le_bytes(b).into()),
            Number::F64 => each(bytes, f64::from_le_bytes),
        }
    }

    /// Appends `samples`, always little-endian, and counts the numbers that were clipped.
    pub fn encode<T: Value>(self, samples: &[T], bytes: &mut Vec<u8>) -> usize {
        if self == Self::native(T::KIND) && !self.big_endian {
            bytes.extend_from_slice(bytemuck::cast_slice(samples));
            return 0;
        }
        let mut clipped = 0;
        for sample in samples {
            let Complex64 { re, im } = sample.to_wide();
            for &part in &[re, im][..1 + usize::from(self.complex)] {
                match self.number {
                    Number::Bool => bytes.push((part != 0.0).into()),
                    Number::Integer(integer) => {
                        clipped += usize::from(integer.encode(part, self.is_radio, bytes))
                    }
                    Number::F16 => bytes.extend(f16::from_f64(part).to_le_bytes()),
                    Number::Bf16 => bytes.extend(bf16::from_f64(part).to_le_bytes()),
                    Number::F32 => bytes.extend((part as f32).to_le_bytes()),
                    Number::F64 => bytes.extend(part.to_le_bytes()),
                }
            }
        }
        clipped
    }
}

fn each<const BYTES: usize>(bytes: &[u8], read: impl Fn([u8; BYTES]) -> f64) -> Vec<f64> {
    bytes.as_chunks().0.iter().map(|&number| read(number)).collect()
}
