//! Deduplicating ids, so that each row of a table is sent and looked up once.

mod call;
mod reference;
mod tables;

pub use call::{MAX_IDS, UniqueCall, UniqueOuts};
pub use tables::{Table, Tables};

use crate::backend::fresh;
use crate::batch_buf::Layout;
use crate::range::Bounds;
use crate::{Backend, Batch, BatchBuf, Element, Host, Integer, Memory, Result, check};

/// What [`deduplicate`](UniqueOps::deduplicate) returns.
#[derive(Debug)]
pub struct Deduplicated<L: Integer, I: Integer, M: Memory = Host> {
    batch: BatchBuf<L, I, (), M>,
    offsets: M::Buffer<L>,
    reverse_index: M::Buffer<i64>,
}

impl<L: Integer, I: Integer, M: Memory> Default for Deduplicated<L, I, M> {
    fn default() -> Self {
        let (offsets, reverse_index) = Default::default();
        Self { batch: BatchBuf::default(), offsets, reverse_index }
    }
}

impl<L: Integer, I: Integer, M: Memory> Deduplicated<L, I, M> {
    /// The distinct ids, as a batch with the input's features and samples.
    pub fn as_batch(&self) -> Batch<'_, L, I, (), M> {
        self.batch.as_batch()
    }

    /// Each table's distinct ids, in ascending order.
    pub fn ids(&self) -> &M::Buffer<I> {
        self.batch.values()
    }

    /// Lengths that spread each table's ids evenly over its bags.
    pub fn lengths(&self) -> &M::Buffer<L> {
        self.batch.lengths()
    }

    /// The offsets of those lengths.
    pub fn offsets(&self) -> &M::Buffer<L> {
        &self.offsets
    }

    /// The index in [`ids`](Self::ids) of each input id. Pass it to
    /// [`take_rows`](crate::permute::PermuteOps::take_rows) with the rows that were looked up.
    pub fn reverse_index(&self) -> &M::Buffer<i64> {
        &self.reverse_index
    }
}

/// Deduplication.
pub trait UniqueOps: Backend {
    /// The kernel.
    fn run_unique(
        &self,
        call: UniqueCall<'_, Self::Memory>,
        out: UniqueOuts<Self::Out<'_>>,
    ) -> Result<()>;

    /// Finds the distinct ids of each table, and where each input id is among them.
    ///
    /// ```
    /// # use serrate_core::prelude::*;
    /// let batch = Batch::from_lengths(2, &[2, 1, 1, 1], &[7, 3, 7, 3, 3])?;
    /// let unique = Reference.deduplicate(&Tables::new([(1, 10), (1, 10)])?, batch)?;
    /// assert_eq!(unique.ids(), &[3, 7, 3]);
    /// assert_eq!(unique.reverse_index(), &[1, 0, 1, 2, 2]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias = "jagged_unique_indices")]
    fn deduplicate<L: Integer, I: Integer, W: Element>(
        &self,
        tables: &Tables,
        batch: Batch<'_, L, I, W, Self::Memory>,
    ) -> Result<Deduplicated<L, I, Self::Memory>> {
        fresh(|out| self.deduplicate_into(tables, batch, out))
    }

    /// [`deduplicate`](Self::deduplicate), reusing the memory of `out`.
    fn deduplicate_into<L: Integer, I: Integer, W: Element>(
        &self,
        tables: &Tables,
        batch: Batch<'_, L, I, W, Self::Memory>,
        out: &mut Deduplicated<L, I, Self::Memory>,
    ) -> Result<()> {
        let Deduplicated { batch: unique, offsets, reverse_index } = out;
        let layout = Layout { features: batch.features(), ..Layout::EMPTY };
        let result = unique.refill(layout, |unique| {
            batch.shared_batch_size()?;
            let (features, expected) = (batch.features() as i128, tables.features() as i128);
            check::equal("features", features, expected, "as the tables have")?;
            check::equal("width", batch.width() as i128, 1, "for ids")?;
            let outs = UniqueOuts {
                lengths: Self::out(&mut unique.lengths),
                offsets: Self::out(&mut *offsets),
                ids: Self::out(&mut unique.values),
                reverse_index: Self::out(&mut *reverse_index),
            };
            batch.erased(self, |bags| {
                let bags = bags.shorten();
                let (bounds, ids) = (Bounds::Lengths(bags.lengths), bags.values.array());
                self.run_unique(UniqueCall::new(tables, bounds, ids)?, outs)
            })
        });
        result.inspect_err(|_| {
            Self::Memory::clear(offsets);
            Self::Memory::clear(reverse_index);
        })
    }
}
