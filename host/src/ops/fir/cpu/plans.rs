//! `rustfft`'s plans. Making one takes longer than a short call, so the small ones are shared.

use std::any::Any;
use std::sync::{Arc, Mutex};

use rustfft::{Fft, FftDirection, FftPlanner};

use crate::exec::simd::Real;

/// Fitted: planning the transforms of one size, for each point.
const PLAN_NS: f64 = 30.0;

/// A planner for each precision, which keeps all that it has made.
static PLANNERS: Mutex<Vec<Box<dyn Any + Send>>> = Mutex::new(Vec::new());

/// All smooth sizes within these bounds take about 10 MiB together.
fn is_shared(size: usize) -> bool {
    size <= if size.is_power_of_two() { 1 << 16 } else { 1 << 11 }
}

/// What a call waits for the plans of that size.
pub(super) fn planning_ns(size: usize) -> f64 {
    if is_shared(size) { 0.0 } else { PLAN_NS * size as f64 }
}

pub(super) fn plan<R: Real>(size: usize, direction: FftDirection) -> Arc<dyn Fft<R>> {
    // It never waits, since in a forked child the lock's holder is gone.
    let (true, Ok(mut planners)) = (is_shared(size), PLANNERS.try_lock()) else {
        return FftPlanner::new().plan_fft(size, direction);
    };
    if !planners.iter().any(|planner| planner.is::<FftPlanner<R>>()) {
        planners.push(Box::new(FftPlanner::<R>::new()));
    }
    let own = planners.iter_mut().find_map(|planner| planner.downcast_mut::<FftPlanner<R>>());
    own.expect("it was added").plan_fft(size, direction)
}
