//! The segmented gather, which every permute and select is.

use serrate_core::permute::{GatherCall, GatherOuts, PermuteOps, Picks};
use serrate_core::{Jagged, check};

use crate::{Device, Output, Result, Tensor};

/// Lengths, values and any weights.
pub type Gathered = (Tensor, Tensor, Option<Tensor>);

/// The tensors of one gather.
pub struct Gather<'a> {
    pub picks: &'a Tensor,
    pub lengths: &'a Tensor,
    pub values: &'a Tensor,
    pub weights: Option<&'a Tensor>,
    /// The name of the argument that may state how many values are picked, and its value.
    pub total: (&'static str, Option<i64>),
}

impl<'a> Gather<'a> {
    /// Runs the call that `shape` makes of the tensors, and writes the lengths to `new_lengths`.
    pub fn run<B: Device + PermuteOps>(
        self,
        backend: &B,
        mut new_lengths: Output<'_>,
        shape: impl FnOnce(
            Picks<'a, B::Memory>,
            Jagged<'a, B::Memory>,
        ) -> serrate_core::Result<GatherCall<'a, B::Memory>>,
    ) -> Result<Gathered> {
        let (total_name, total) = self.total;
        let total = total.map(|total| check::non_negative(total_name, total)).transpose()?;
        let picks = Picks { indices: backend.array(self.picks)?, total };
        let source = Jagged {
            lengths: backend.array(self.lengths)?,
            values: backend.rows(self.values)?,
            weights: self.weights.map(|weights| backend.rows(weights)).transpose()?,
        };
        let (mut values, mut weights) = (Output::rows(self.values), self.weights.map(Output::rows));
        let outs = GatherOuts {
            lengths: B::sink(&mut new_lengths),
            values: B::sink(&mut values),
            weights: weights.as_mut().map(B::sink),
        };
        let names = [("permute", self.picks.name()), ("total", total_name)];
        (shape(picks, source).and_then(|call| backend.run_gather(call, outs)))
            .map_err(|error| error.rename(&names))?;

        let lengths = new_lengths.finish()?;
        let rows = || Ok(check::lengths("lengths", lengths.on_host()?.ints())? as usize);
        let values = values.finish_with_rows(rows)?;
        let weights = weights.map(|weights| weights.finish_with_rows(rows)).transpose()?;
        Ok((lengths, values, weights))
    }
}

/// Checks that `lengths` divides into features of `samples` bags, which is the argument `name`.
pub fn samples_per_feature(name: &'static str, samples: i64, lengths: &Tensor) -> Result<usize> {
    let samples = check::non_negative(name, samples)?;
    check::count_multiple("lengths", lengths.numel(), samples, name)?;
    Ok(samples)
}
