//! An owned batch: what the permutes, merges and unbucketize return.

use std::marker::PhantomData;

use crate::batch::Bags;
use crate::{Array, Backend, Batch, Element, Host, Integer, Memory, Result, Rows};

/// The owned form of a [`Batch`]. Pass it to an `_into` operator again to reuse its memory.
#[derive(Debug)]
pub struct BatchBuf<L: Integer, V: Element, W: Element = (), M: Memory = Host> {
    pub(crate) layout: Layout,
    pub(crate) batch_sizes: M::Buffer<L>,
    pub(crate) lengths: M::Buffer<L>,
    pub(crate) values: M::Buffer<V>,
    pub(crate) weights: M::Buffer<W>,
}

/// How the buffers of an owned batch are to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub features: usize,
    pub width: usize,
    pub weight_width: Option<usize>,
}

impl Layout {
    pub const EMPTY: Self = Self { features: 0, width: 1, weight_width: None };

    pub fn of<L: Integer, V: Element, W: Element, M: Memory>(
        batch: &Batch<'_, L, V, W, M>,
    ) -> Self {
        Self {
            features: batch.features(),
            width: batch.width(),
            weight_width: batch.weight_width(),
        }
    }

    /// Borrows arrays that an operator wrote in this layout.
    pub fn view<'a, L, V, W, M: Memory>(
        self,
        [batch_sizes, lengths, values, weights]: [Array<'a, M>; 4],
    ) -> Batch<'a, L, V, W, M> {
        const WHOLE: &str = "operators write whole rows";
        let values = Rows::of_width("values", values, self.width).expect(WHOLE);
        let weights = |width| Rows::new("weights", weights, values.count(), width).expect(WHOLE);
        Batch {
            features: self.features,
            batch_sizes: Some(batch_sizes).filter(|sizes| !sizes.is_empty()),
            bags: Bags::Lengths(lengths),
            values,
            weights: self.weight_width.map(weights),
            types: PhantomData,
        }
    }
}

impl<L: Integer, V: Element, W: Element, M: Memory> Default for BatchBuf<L, V, W, M> {
    fn default() -> Self {
        Self {
            layout: Layout::EMPTY,
            batch_sizes: Default::default(),
            lengths: Default::default(),
            values: Default::default(),
            weights: Default::default(),
        }
    }
}

impl<L: Integer, V: Element, W: Element, M: Memory> BatchBuf<L, V, W, M> {
    /// Borrows the batch, to pass it to another operator.
    pub fn as_batch(&self) -> Batch<'_, L, V, W, M> {
        self.layout.view([
            Array::of::<L>(&self.batch_sizes),
            Array::of::<L>(&self.lengths),
            Array::of::<V>(&self.values),
            Array::of::<W>(&self.weights),
        ])
    }

    /// The number of values in each bag.
    pub fn lengths(&self) -> &M::Buffer<L> {
        &self.lengths
    }

    /// The values of every bag, back to back.
    pub fn values(&self) -> &M::Buffer<V> {
        &self.values
    }

    /// The weights, in the order of the values.
    pub fn weights(&self) -> &M::Buffer<W> {
        &self.weights
    }

    /// Takes out the lengths, the values and the weights.
    pub fn into_parts(self) -> (M::Buffer<L>, M::Buffer<V>, M::Buffer<W>) {
        (self.lengths, self.values, self.weights)
    }

    /// Copies the batch to the host.
    pub fn download(&self, backend: &impl Backend<Memory = M>) -> Result<BatchBuf<L, V, W>> {
        Ok(BatchBuf {
            layout: self.layout,
            batch_sizes: backend.download(&self.batch_sizes)?,
            lengths: backend.download(&self.lengths)?,
            values: backend.download(&self.values)?,
            weights: backend.download(&self.weights)?,
        })
    }

    /// Has `operator` refill the buffers in `layout`; the batch is empty if it fails.
    pub(crate) fn refill(
        &mut self,
        layout: Layout,
        operator: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.clear();
        operator(self).inspect_err(|_| self.clear())?;
        self.layout = layout;
        Ok(())
    }

    fn clear(&mut self) {
        self.layout = Layout::EMPTY;
        M::clear(&mut self.batch_sizes);
        M::clear(&mut self.lengths);
        M::clear(&mut self.values);
        M::clear(&mut self.weights);
    }
}
