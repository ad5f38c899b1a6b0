//! A pass on a GPU.

mod cascade;
mod equation;
mod spans;
mod tables;

pub(super) use cascade::{CascadeKernel, Nans};
pub(super) use equation::EquationKernels;
pub(super) use tables::{CascadeName, GpuTables};
