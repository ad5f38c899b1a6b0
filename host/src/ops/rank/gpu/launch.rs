//! One launch of a rank filter, with its table.

use std::fmt;

use bytemuck::cast_slice;
use firnace_kernels::Span;
use firnace_kernels::grid::rank::THREADS;
use firnace_kernels::grid::rank::select::SelectArguments;
use firnace_kernels::variants::SELECT;

use super::recipe::{RankKernel, Recipe, keyed_arrays};
use super::select;
use crate::error::Result;
use crate::exec::arguments::footprint;
use crate::exec::cache::{Cache, Table};
use crate::exec::sizes::shape;
use crate::exec::{Addresses, Launchable, Requirements};
use crate::ops::rank::selection::Selection;
use crate::runtime::{Allocator, Launcher};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TableName {
    Chords,
    Masks,
}

pub(super) struct WithTables<'a> {
    pub recipe: &'a Recipe,
    pub selection: &'a Selection,
    pub tables: &'a Cache<TableName>,
    pub allocator: &'a Allocator,
}

impl WithTables<'_> {
    /// The table under `name`, which `make` gives the first time.
    fn table(&self, name: TableName, make: impl FnOnce() -> Vec<u32>) -> Result<Span<u32>> {
        let upload = || self.allocator.upload_table(cast_slice(&make())).map(Table::Owned);
        Ok(Span::new(self.tables.get(name, upload)?, self.table_len() as u64))
    }

    fn table_len(&self) -> usize {
        match &self.recipe.kernel {
            RankKernel::Networks(..) => 0,
            RankKernel::Maximum(_, arguments) => arguments.chords.len() as usize,
            RankKernel::Select(arguments) => arguments.masks.len() as usize,
        }
    }
}

impl Launchable for WithTables<'_> {
    fn requirements(&self) -> Requirements {
        let (table_bytes, microseconds) = (4 * self.table_len(), self.recipe.microseconds);
        Requirements { table_bytes, microseconds, ..Requirements::NONE }
    }

    fn launch(&self, launcher: Launcher<'_>, at: Addresses) -> Result<()> {
        let (Recipe { kernel, volume, blocks, shared_bytes, .. }, window) =
            (self.recipe, &self.selection.window);
        let (shape, writes) =
            (shape(&[*blocks], THREADS, *shared_bytes)?, [footprint(volume, at.output)]);
        let arrays = keyed_arrays(self.selection, volume, at);
        match kernel {
            RankKernel::Networks(kernel, arguments) => {
                let mut arguments = **arguments;
                arguments.tile.arrays = arrays;
                launcher.launch(kernel, shape, &arguments, &writes)
            }
            RankKernel::Maximum(kernel, arguments) => {
                let mut arguments = **arguments;
                arguments.tile.arrays = arrays;
                if !window.is_box() {
                    let chords = window
                        .slowest_chords()
                        .flat_map(|chord| [chord.first as u32, chord.len as u32]);
                    arguments.chords = self.table(TableName::Chords, || chords.collect())?;
                }
                launcher.launch(kernel, shape, &arguments, &writes)
            }
            RankKernel::Select(arguments) => {
                let masks = self.table(TableName::Masks, || select::masks(window))?;
                launcher.launch(
                    &SELECT,
                    shape,
                    &SelectArguments { arrays, masks, ..**arguments },
                    &writes,
                )
            }
        }
    }
}

impl fmt::Display for WithTables<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, tile) = match &self.recipe.kernel {
            RankKernel::Networks(_, arguments) => ("networks", &arguments.tile),
            RankKernel::Maximum(_, arguments) => ("maximum", &arguments.tile),
            RankKernel::Select(arguments) => {
                let (strips, outputs) = (arguments.block_strips.count, arguments.outputs.count);
                return write!(f, "kernel select on {strips} strips of {outputs} outputs");
            }
        };
        let rows = tile.rows[..tile.rank as usize].iter().rev();
        let kept: Vec<_> = rows.chain([&tile.columns]).map(|axis| axis.kept).collect();
        write!(f, "kernel {name} in tiles of {kept:?}")
    }
}
