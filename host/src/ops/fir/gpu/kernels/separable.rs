//! Two short filters over images in one launch.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::Span;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::lines::{Array, Lines};
use firnace_kernels::grid::separable::{
    HEIGHT, Join, LONGEST, SeparableArguments, THREADS, TwoTermsArguments, shared_bytes,
    tile_columns,
};
use firnace_kernels::thread::index::Divisor;

use super::family::{Kernels, Offer, cheapest};
use super::separable_planes::SeparablePlanes;
use crate::array::{Dimension, InOut, Method, Volume};
use crate::error::Result;
use crate::exec::arguments::{axis, footprint};
use crate::exec::sizes::{shape, vector};
use crate::ops::fir::gpu::call::PrefetchDistance;
use crate::ops::fir::gpu::taps::Tables;
use crate::ops::fir::problem::Problem;
use crate::runtime::Launcher;

pub const NAME: &str = "separable";

// Counted: the vectors that a thread sums down the columns, and along the rows.
const DOWN_VECTORS: u32 = 8;
const ACROSS_VECTORS: u32 = 7;

// Fitted to separable-17 1.15, separable-33 1.91.
const THREAD_SLOTS: f64 = 900.0;
const PRODUCT_RATIO: f64 = 1.4;

#[derive(Clone, Copy, Debug)]
pub enum FusedPasses {
    /// For a row of plain images with one channel.
    Images,
    /// The same for two terms.
    TwoTerms(Join),
    Planes(SeparablePlanes),
}

/// The batch, the rows and the columns of such a volume.
fn images(volume: &Volume) -> Option<[Dimension; 3]> {
    let axes = match volume.axes[..] {
        [rows, columns] if rows.is_filtered() => {
            [Dimension::batch(&rows.filter, 1, InOut::both(0)), rows, columns]
        }
        [batch, rows, columns] if !batch.is_filtered() => [batch, rows, columns],
        _ => return None,
    };
    let suits = axes[1..]
        .iter()
        .all(|axis| axis.filter.keeps_rate() && axis.filter.len <= LONGEST as usize);
    (suits && axes[2].strides == InOut::both(1) && volume.conversion.is_none()).then_some(axes)
}

fn tiles<T>([batch, rows, columns]: &[Dimension; 3]) -> [usize; 3] {
    let width = tile_columns::<T>(columns.filter.len as u32) as usize;
    [batch.length, rows.length.div_ceil(HEIGHT as usize), columns.length.div_ceil(width)]
}

impl FusedPasses {
    /// For a volume with two filtered axes, which have a set of `kernels` each.
    pub fn offer<T: Packed, H>(
        kernels: [&Kernels<T, H>; 2],
        volume: &Volume,
        join: Option<Join>,
    ) -> Offer<Self> {
        // One kernel sums both ways alike.
        std::ptr::eq(kernels[0].direct, kernels[1].direct).then_some(())?;
        if let Some(join) = join {
            let (_, cycles) =
                kernels[0].direct.two_terms.and(Self::offer_images(kernels, volume))?;
            return Some((Self::TwoTerms(join), 2.0 * cycles));
        }
        let planes = SeparablePlanes::offer(kernels, volume)
            .map(|(recipe, cycles)| (Self::Planes(recipe), cycles));
        cheapest([Self::offer_images(kernels, volume), planes])
    }

    fn offer_images<T: Packed, H>(kernels: [&Kernels<T, H>; 2], volume: &Volume) -> Offer<Self> {
        let axes @ [_, rows, columns] = images(volume)?;
        let costs = kernels[0].allow_converting(NAME, Method::Direct, &rows.filter)?;
        kernels[1].allow_converting(NAME, Method::Direct, &columns.filter)?;
        let taps = [rows, columns].map(|axis| axis.filter.len as u32);
        if tile_columns::<T>(taps[1]) == 0 || !kernels[0].fit(shared_bytes::<H>(taps)) {
            return None;
        }
        let vectors = f64::from(DOWN_VECTORS * taps[0] + ACROSS_VECTORS * taps[1]);
        let slots = THREAD_SLOTS + PRODUCT_RATIO * costs.products(vectors * vector::<T>() as f64);
        let threads = f64::from(THREADS)
            * tiles::<T>(&axes).into_iter().map(|count| count as f64).product::<f64>();
        Some((Self::Images, costs.threads(threads, volume.bytes() / threads, slots)))
    }

    pub fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        launcher: Launcher<'_>,
        tables: &[&Tables],
        volume: &Volume,
        addresses: InOut<u64>,
    ) -> Result<()> {
        if let Self::Planes(recipe) = self {
            return recipe.launch(kernels, launcher, tables, volume, addresses);
        }
        let axes @ [batch, rows, columns] = images(volume).expect("a part has the whole's layout");
        let ([down, across], tiles) = ([&rows, &columns].map(axis::<T>), tiles::<T>(&axes));
        let spans =
            addresses.zip_with(volume.extents(), |address, len| Span::new(address, len as u64));
        let strides =
            batch.strides.zip_with(rows.strides, |outer, along| (outer as i64, along as i64));
        let InOut { input, output } =
            spans.zip_with(strides, |span, (outer, along)| Array { span, outer, along });

        // Tiles go across the image first, so a later block lies to the right, or below in a narrow image.
        let (ahead, height, row_length) = (
            PrefetchDistance::NEAR.samples::<T>(kernels.properties),
            i64::from(HEIGHT),
            columns.length as i64,
        );
        let below = (ahead / row_length).max(height) * input.along;
        let lookahead =
            if height * row_length > 2 * ahead { ahead / height / 128 * 128 } else { below };
        let taps = |index: usize| {
            tables[index].reversed(&Problem::dense(axes[1 + index % 2].filter, [1; 3], 0, 1))
        };
        let arguments = SeparableArguments {
            lines: Lines {
                input,
                output,
                extent: down.extent,
                origin: down.origin,
                length: rows.length as i64,
                lookahead,
            },
            filters: [taps(0)?, taps(1)?],
            row_extent: across.extent,
            row_origin: across.origin,
            row_length,
            tiles: [tiles[1], tiles[2]].map(|count| Divisor::new(count as u32)),
        };
        let shape = shape(&tiles, THREADS, shared_bytes::<H>([down.taps, across.taps]))?;
        let writes = &[footprint(volume, addresses.output)];
        match (*self, kernels.direct.two_terms) {
            (Self::TwoTerms(join), Some(kernel)) => {
                let both =
                    TwoTermsArguments { first: arguments, second: [taps(2)?, taps(3)?], join };
                launcher.launch(kernel, shape, &both, writes)
            }
            _ => launcher.launch(kernels.direct.sliding.separable, shape, &arguments, writes),
        }
    }
}

impl fmt::Display for FusedPasses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Images => write!(f, "kernel {NAME}"),
            Self::TwoTerms(_) => write!(f, "kernel {NAME}, for two terms"),
            Self::Planes(recipe) => recipe.fmt(f),
        }
    }
}
