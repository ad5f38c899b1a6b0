//! What a stored number means, in `f64`.

use bytemuck::{bytes_of, bytes_of_mut, pod_read_unaligned as read};
use half::{bf16, f16};
use num_complex::Complex;

use crate::array::{Encoding, Scaling, Stored};

/// The sample that a plan reads from `stored`, before it is rounded to the plan's precision.
///
/// ```
/// use firnace::Scaling;
/// use firnace::reference::{load, store};
///
/// let scaling = Scaling { scale: 0.5, offset: 128.0 };
/// assert_eq!(load(131_u8, scaling).re, 1.5);
/// assert_eq!(store::<u8>(1.25.into(), scaling), 130);
/// ```
pub fn load<S: Stored>(stored: S, Scaling { scale, offset }: Scaling) -> Complex<f64> {
    let (encoding, parts) = S::STORED_AS;
    let mut parts = bytes_of(&stored).chunks(size_of::<S>() / parts).map(|bytes| {
        let number: f64 = match encoding {
            Encoding::U8 => read::<u8>(bytes).into(),
            Encoding::I8 => read::<i8>(bytes).into(),
            Encoding::U16 => read::<u16>(bytes).into(),
            Encoding::I16 => read::<i16>(bytes).into(),
            Encoding::F16 => read::<f16>(bytes).into(),
            Encoding::Bf16 => read::<bf16>(bytes).into(),
            Encoding::Float if bytes.len() == 4 => read::<f32>(bytes).into(),
            Encoding::Float => read(bytes),
        };
        (number - offset) * scale
    });
    Complex::new(parts.next().unwrap_or(0.0), parts.next().unwrap_or(0.0))
}

/// What a plan writes for `sample`. A real type drops the imaginary part.
pub fn store<S: Stored>(sample: Complex<f64>, Scaling { scale, offset }: Scaling) -> S {
    let ((encoding, parts), mut stored) = (S::STORED_AS, S::default());
    for (bytes, part) in
        bytes_of_mut(&mut stored).chunks_mut(size_of::<S>() / parts).zip([sample.re, sample.im])
    {
        let (number, size) = (part / scale + offset, bytes.len());
        let (whole, mut write) =
            (number.round_ties_even(), |from: &[u8]| bytes.copy_from_slice(from));
        match encoding {
            Encoding::U8 => write(bytes_of(&(whole as u8))),
            Encoding::I8 => write(bytes_of(&(whole as i8))),
            Encoding::U16 => write(bytes_of(&(whole as u16))),
            Encoding::I16 => write(bytes_of(&(whole as i16))),
            Encoding::F16 => write(bytes_of(&f16::from_f64(number))),
            Encoding::Bf16 => write(bytes_of(&bf16::from_f64(number))),
            Encoding::Float if size == 4 => write(bytes_of(&(number as f32))),
            Encoding::Float => write(bytes_of(&number)),
        }
    }
    stored
}
