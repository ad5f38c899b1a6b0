//! The header of NumPy's .npy format.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::encoding::Integer;
use super::{Encoding, Header, Number};

pub const MAGIC: &[u8] = b"\x93NUMPY";

// NumPy's own limits.
const MAX_HEADER_BYTES: usize = 10_000;
const MAX_AXES: usize = 64;

/// Reads up to the first sample, and returns how many bytes that was.
pub fn read_header(file: &mut dyn Read) -> Result<(Header, u64)> {
    let (dictionary, start) = read_dictionary(file)?;
    let dictionary = modernised(&String::from_utf8_lossy(&dictionary));
    let length = (dictionary.len() as u32).to_le_bytes();
    let bytes = [MAGIC, &[3, 0], &length, dictionary.as_bytes()].concat();
    let parsed = NpyHeader::from_reader(bytes.as_slice()).map_err(|error| {
        // The parser goes on to draw the header, whatever bytes it holds.
        let reason = error.to_string().lines().next().unwrap_or_default().to_owned();
        anyhow::anyhow!("the .npy header is damaged: {reason}")
    })?;
    let shape: Result<Vec<usize>, _> =
        parsed.shape().iter().map(|&extent| extent.try_into()).collect();
    let shape = shape.context("the shape is too large")?;
    ensure!(shape.len() <= MAX_AXES, "the array has {} axes; the limit is {MAX_AXES}", shape.len());
    let header = Header::of_array(encoding(&parsed.dtype())?, &shape);
    Ok((Header { fortran_order: parsed.order() == Order::Fortran, ..header }, start))
}

/// NumPy also reads Python 2's `4L` and `u'key'`, and a type such as `=f8` or `f8` in the machine's
/// byte order. npyz reads only what NumPy writes today.
fn modernised(dictionary: &str) -> String {
    let order = if cfg!(target_endian = "big") { '>' } else { '<' };
    let respell = |piece: &str| match piece.trim_start_matches(['=', '|']) {
        code if code.get(1..).is_some_and(|size| size.parse::<u8>().is_ok()) => {
            format!("{order}{code}")
        }
        _ => piece.trim_end_matches('u').replace('L', ""),
    };
    dictionary.trim().split(['\'', '"']).map(respell).collect::<Vec<_>>().join("'")
}

/// Also gives the offset of its end. npyz recurses into brackets, so this bounds them.
fn read_dictionary(file: &mut dyn Read) -> Result<(Vec<u8>, u64)> {
    const CUT: &str = "the file is truncated inside its .npy header";
    let mut bytes = vec![0; 12];
    file.read_exact(&mut bytes).context(CUT)?;
    ensure!(bytes.starts_with(MAGIC), "not a .npy file: it does not start with NumPy's signature");
    let length = match bytes[6] {
        1 => 10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]])),
        2 | 3 => (u32::from_le_bytes([bytes[8], bytes[9], bytes[10], bytes[11]]) as usize)
            .saturating_add(12),
        version => bail!(".npy version {version} is not one of 1, 2 and 3"),
    };
    ensure!(
        (12..=MAX_HEADER_BYTES).contains(&length),
        "the .npy header claims {length} bytes; the limit is {MAX_HEADER_BYTES}"
    );
    bytes.resize(length, 0);
    file.read_exact(&mut bytes[12..]).context(CUT)?;
    let brackets = bytes[10..].iter().filter(|byte| b"([{".contains(byte)).count();
    ensure!(
        brackets <= 4,
        "the .npy header is damaged, or describes records instead of plain numbers"
    );
    Ok((bytes.split_off(if bytes[6] == 1 { 10 } else { 12 }), length as u64))
}

fn encoding(dtype: &DType) -> Result<Encoding> {
    let DType::Plain(plain) = dtype else {
        bail!("the array holds records ({}), not plain numbers", dtype.descr());
    };
    let number = match (plain.type_char(), plain.size_field()) {
        (TypeChar::Bool, 1) => Number::Bool,
        (letter @ (TypeChar::Int | TypeChar::Uint), bytes @ (1 | 2 | 4 | 8)) => {
            let signed = letter == TypeChar::Int;
            Number::Integer(Integer { bytes: bytes as usize, signed, scaled: false })
        }
        (TypeChar::Float, 2) => Number::F16,
        (TypeChar::Float, 4) | (TypeChar::Complex, 8) => Number::F32,
        (TypeChar::Float, 8) | (TypeChar::Complex, 16) => Number::F64,
        _ => bail!(
            "dtype '{plain}' is not an integer, float or complex type of up to 64 bits a number"
        ),
    };
    let complex = plain.type_char() == TypeChar::Complex;
    Ok(Encoding::new(number, complex, plain.endianness() == Endianness::Big))
}

/// A version 1 header. Its length depends on the rank only, so it can be rewritten once a stream has ended.
pub fn header(encoding: Encoding, shape: &[usize], fortran_order: bool) -> Vec<u8> {
    let letter = match encoding.number {
        Number::Bool => 'b',
        Number::Integer(Integer { signed: true, .. }) => 'i',
        Number::Integer(_) => 'u',
        _ if encoding.complex => 'c',
        _ => 'f',
    };
    let extents: String = shape.iter().map(|extent| format!("{extent},")).collect();
    let dictionary = format!(
        "{{'descr': '<{letter}{}', 'fortran_order': {}, 'shape': ({extents}), }}",
        encoding.bytes(),
        if fortran_order { "True" } else { "False" },
    );
    let total = (80 + 21 * shape.len()).next_multiple_of(64);
    let mut bytes =
        [MAGIC, &[1, 0], &(total as u16 - 10).to_le_bytes(), dictionary.as_bytes()].concat();
    bytes.resize(total - 1, b' ');
    bytes.push(b'\n');
    bytes
}
