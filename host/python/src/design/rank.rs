//! A step of the kind "rank", as a plan.

use firnace::binding::{self, AnyPlan, Order, RankSettings, Window};
use firnace::half::{bf16, f16};
use firnace::ndarray::{ArrayView, Axis};
use firnace::{Device, Rank};

use super::Step;
use crate::error::{Result, invalid};

/// The order of the type that NumPy calls `name`.
pub fn order(name: &str) -> Result<Order> {
    Ok(match name {
        "bool" | "uint8" => Order::of::<u8>(),
        "uint16" => Order::of::<u16>(),
        "uint32" => Order::of::<u32>(),
        "uint64" => Order::of::<u64>(),
        "int8" => Order::of::<i8>(),
        "int16" => Order::of::<i16>(),
        "int32" => Order::of::<i32>(),
        "int64" => Order::of::<i64>(),
        "float16" => Order::of::<f16>(),
        "bfloat16" => Order::of::<bf16>(),
        "float32" => Order::of::<f32>(),
        "float64" => Order::of::<f64>(),
        other => return Err(invalid(format!("the type {other} has no order"))),
    })
}

impl Step {
    /// The `footprint` has a number for each sample of the window's box, or one for all.
    pub(super) fn rank_filter(
        &self,
        samples: &str,
        footprint: &[f64],
        device: &Device,
    ) -> Result<AnyPlan> {
        let window = if footprint == [1.0] {
            Window::of_size(&self.lengths)
        } else {
            let cells = ArrayView::from_shape(&*self.lengths, footprint).map_err(invalid)?;
            Window::of_footprint(cells.mapv(|cell| cell != 0.0).view())
        };
        let rank = match (&*self.rank.0, self.rank.1) {
            ("median", _) => Rank::Median,
            ("index", index) => Rank::Index(index as isize),
            ("percentile", percent) => Rank::Percentile(percent),
            (other, _) => return Err(invalid(format!("there is no rank '{other}'"))),
        };
        let edges = (0..self.axes.len()).map(|number| Ok(self.edge(number)?.map(drop)));
        let settings = RankSettings {
            order: order(samples)?,
            rank,
            window: window?,
            origins: self.origins.clone(),
            edges: edges.collect::<Result<_>>()?,
            fill: self.fill_bits,
            omits_nan: self.omits_nan,
        };
        let axes: Vec<_> = self.axes.iter().copied().map(Axis).collect();
        Ok(binding::rank_filter(&settings, &axes, device)?)
    }
}
