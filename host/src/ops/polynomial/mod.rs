//! A polynomial at every element of an array, by Horner's rule.

mod cpu;
mod operation;

pub(crate) use operation::PowerSeries;
