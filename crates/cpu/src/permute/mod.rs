//! The permute and select kernels.

mod expand;
mod gather;
mod indices;
mod invert;
mod spans;
mod take;

use serrate_core::permute::{ExpandCall, GatherCall, GatherOuts, InvertCall, PermuteOps, TakeCall};
use serrate_core::{Result, with_ints};

use crate::Cpu;
use crate::bags::explain;

impl PermuteOps for Cpu {
    fn run_gather(&self, call: GatherCall<'_>, out: GatherOuts<Self::Out<'_>>) -> Result<()> {
        with_ints!(call.source().lengths.ints(), lengths => gather::gather(self, call, lengths, out))
    }

    fn run_take(&self, call: TakeCall<'_>, out: Self::Out<'_>) -> Result<()> {
        let (indices, rows) = (call.indices().ints(), call.rows());
        if !indices::all_below(self, indices, rows.count()) {
            return Err(explain(call.check()));
        }
        take::take(self, indices, [1, rows.count()], rows.array().bytes(), rows.row_bytes(), out)
    }

    fn run_expand(&self, call: ExpandCall<'_>, out: Self::Out<'_>) -> Result<()> {
        with_ints!(call.permute().ints(), permute => expand::expand(self, call, permute, out))
    }

    fn run_invert(&self, call: InvertCall<'_>, out: Self::Out<'_>) -> Result<()> {
        with_ints!(call.permute().ints(), permute => invert::invert(self, call, permute, out))
    }
}

pub(crate) use indices::{all_below, in_range};
