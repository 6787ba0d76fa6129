//! Moving blocks of columns between matrices of pooled embeddings.

mod build;
mod call;
mod plan;
mod reference;

pub use call::RegroupCall;
use ndarray::{Array2, ArrayView2};
pub use plan::{Block, Regroup, Source, Span};

use crate::pad::{row_major, shaped};
use crate::{Backend, Buffer, Element, Host, Input, Memory, Result, Rows, check};

/// Regrouping pooled embeddings. Its gradient is the same operator, on [`Regroup::gradient`].
pub trait RegroupOps: Backend {
    /// The kernel. It takes a place for each of the plan's outputs.
    fn run_regroup(
        &self,
        call: &RegroupCall<'_, Self::Memory>,
        outs: Vec<Self::Out<'_>>,
    ) -> Result<()>;

    /// Makes the plan's outputs from `inputs`, which are `[samples, width]` in any layout.
    ///
    /// ```
    /// # use serrate_core::{ndarray::array, prelude::*};
    /// let plan = Regroup::permutation(&[2, 1], &[1, 0])?;
    /// let swapped = Reference.regroup(&plan, &[array![[1, 2, 3], [4, 5, 6]].view()])?;
    /// assert_eq!(swapped, [array![[3, 1, 2], [6, 4, 5]]]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias("permute_pooled_embs", "permute_multi_embedding", "regroup_keyed_tensor"))]
    fn regroup<T: Element>(
        &self,
        plan: &Regroup,
        inputs: &[ArrayView2<'_, T>],
    ) -> Result<Vec<Array2<T>>>
    where
        Self: Backend<Memory = Host>,
    {
        let flat: Vec<_> =
            inputs.iter().map(|input| row_major("inputs", input)).collect::<Result<_>>()?;
        let rows = inputs.iter().zip(&flat).map(|(input, flat)| {
            Rows::new("inputs", flat[..].array(), input.nrows(), input.ncols())
        });
        let rows: Vec<_> = rows.collect::<Result<_>>()?;
        let call = RegroupCall::new(plan, rows)?;
        let mut outputs = vec![Vec::new(); plan.output_widths().len()];
        self.run_regroup(&call, outputs.iter_mut().map(Self::out).collect())?;
        let widths = plan.output_widths();
        outputs.into_iter().zip(widths).map(|(out, &w)| shaped([call.rows(), w], out)).collect()
    }

    /// [`regroup`](Self::regroup) in any memory, on row-major buffers, reusing those in `outputs`.
    fn regroup_into<'a, T: Element>(
        &self,
        plan: &Regroup,
        samples: usize,
        inputs: impl IntoIterator<Item: Input<'a, Item = T, Memory = Self::Memory>>,
        outputs: &mut Vec<Buffer<T, Self::Memory>>,
    ) -> Result<()> {
        outputs.resize_with(plan.output_widths().len(), Default::default);
        let inputs: Vec<_> = inputs.into_iter().map(Input::array).collect();
        let mut run = || {
            check::count("inputs", inputs.len(), plan.input_widths().len(), "as the plan has")?;
            let rows =
                inputs.iter().zip(plan.input_widths()).enumerate().map(|(i, (input, &w))| {
                    Rows::new("inputs", input.shorten(), samples, w).map_err(|error| error.at(i))
                });
            let rows: Vec<_> = rows.collect::<Result<_>>()?;
            let outs = outputs.iter_mut().map(Self::out).collect();
            self.run_regroup(&RegroupCall::new(plan, rows)?, outs)
        };
        run().inspect_err(|_| outputs.iter_mut().for_each(Self::Memory::clear))
    }
}
