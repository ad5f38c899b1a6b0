//! Launching over an array of several dimensions.

use crate::{Shape, Thread, unroll};

/// Gives each element of an array of `D` dimensions a thread, and each tile of the array a block.
///
/// Axes run from the slowest to the fastest, as in `[rows, columns]`. The launch itself has one
/// dimension, so no axis ends at 65,535 blocks. The host passes this in the kernel's arguments.
///
/// ```
/// use firnace_kernels::{Shape, Span, Thread, Tiles, View};
///
/// fn checkerboard(thread: impl Thread, image: Span<u8>, tiles: Tiles<2>) {
///     let Some([row, column]) = tiles.guarded(thread) else { return };
///     let [_, width] = tiles.size();
///     let line = thread.global(image).offset(i64::from(row) * i64::from(width));
///     line.store(column, if (row + column) % 2 == 0 { 0 } else { 255 });
/// }
///
/// assert_eq!(Tiles::new([480, 650], [8, 32]).shape(), Shape::new(60 * 21, 256));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Tiles<const D: usize> {
    size: [u32; D],
    tile: [u32; D],
    /// The tiles along each axis.
    grid: [u32; D],
}

impl<const D: usize> Tiles<D> {
    /// Cuts an array of `size` into tiles of `tile`. The last tile on each axis may stick out.
    pub fn new(size: [u32; D], tile: [u32; D]) -> Self {
        let grid = core::array::from_fn(|axis| size[axis].div_ceil(tile[axis].max(1)));
        Self { size, tile, grid }
    }

    /// The size of the array.
    #[inline(always)]
    pub const fn size(self) -> [u32; D] {
        self.size
    }

    /// What to launch. It has no shared memory, and no blocks if the array is empty. A launch refuses
    /// it if a tile is empty or too large for the kernel, or if there are too many.
    pub fn shape(self) -> Shape {
        let product = |extents: [u32; D]| extents.into_iter().fold(1, u32::saturating_mul);
        Shape::new(product(self.grid), product(self.tile))
    }

    /// Which tile this thread's block has, on each axis.
    #[inline(always)]
    pub fn block(self, thread: impl Thread) -> [u32; D] {
        coordinates(thread.block(), self.grid)
    }

    /// Where this thread lies in its tile.
    #[inline(always)]
    pub fn index(self, thread: impl Thread) -> [u32; D] {
        coordinates(thread.index(), self.tile)
    }

    /// Where this thread lies in the array, or `None` if outside it. Such a thread must still reach
    /// every barrier.
    #[inline(always)]
    pub fn guarded(self, thread: impl Thread) -> Option<[u32; D]> {
        let (block, mut position) = (self.block(thread), self.index(thread));
        let mut is_inside = true;
        unroll!(axis in 0..D => {
            position[axis] = position[axis].saturating_add(block[axis] * self.tile[axis]);
            is_inside &= position[axis] < self.size[axis];
        });
        is_inside.then_some(position)
    }
}

#[inline(always)]
fn coordinates<const D: usize>(mut index: u32, extents: [u32; D]) -> [u32; D] {
    let mut coordinates = const { [0; D] };
    unroll!(from_last in 0..D => {
        let axis = D - 1 - from_last;
        // The first axis takes all that is left, which saves a division.
        let rest = if axis == 0 { 0 } else { index / extents[axis].max(1) };
        coordinates[axis] = index - rest * extents[axis];
        index = rest;
    });
    coordinates
}
