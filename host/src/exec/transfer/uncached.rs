//! A copy whose stores go past the cache.

#![allow(unsafe_code, reason = "no safe function stores past the cache")]

/// A shorter copy may be read again while it is still in the cache.
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
const LEAST_BYTES: usize = 256 << 10;

/// `copy_from_slice` for staging, where memory sets the pace. An ordinary store would first read its line.
pub(super) fn copy(from: &[u8], to: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    if from.len() >= LEAST_BYTES {
        use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};

        assert_eq!(from.len(), to.len());
        let (head, vectors, tail) = bytemuck::pod_align_to_mut::<u8, __m128i>(to);
        let (middle, end) = from[head.len()..].split_at(size_of_val(vectors));
        head.copy_from_slice(&from[..head.len()]);
        tail.copy_from_slice(end);
        for (vector, bytes) in vectors.iter_mut().zip(middle.as_chunks::<16>().0) {
            // SAFETY: the reference is valid and aligned, and nothing reads it before the fence.
            unsafe { _mm_stream_si128(vector, bytemuck::cast(*bytes)) };
        }
        // SAFETY: every x86-64 has this instruction.
        return unsafe { _mm_sfence() };
    }
    to.copy_from_slice(from);
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_copies_at_any_alignment() {
        let from = Vec::from_iter((0..super::LEAST_BYTES + 40).map(|index| (index % 251) as u8));
        for (skipped, len) in [(0, 7), (0, super::LEAST_BYTES), (5, super::LEAST_BYTES + 22)] {
            let mut to = vec![255; from.len()];
            super::copy(&from[3..][..len], &mut to[skipped..][..len]);
            assert!(to[skipped..][..len] == from[3..][..len] && to[skipped + len] == 255);
        }
    }
}
