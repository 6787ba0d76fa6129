//! Regrouping, as plain loops.

use super::{RegroupCall, RegroupOps, Source};
use crate::accumulate::reference::sum_rows;
use crate::reference::zeros;
use crate::{Reference, Result};

impl RegroupOps for Reference {
    fn run_regroup(&self, call: &RegroupCall<'_>, outs: Vec<Self::Out<'_>>) -> Result<()> {
        call.check_outputs(outs.len())?;
        let (plan, size) = (call.plan(), call.dtype().size());
        for (output, out) in outs.into_iter().enumerate() {
            let row_bytes = plan.output_widths()[output].saturating_mul(size);
            let mut bytes = zeros::<u8>(call.rows() * row_bytes)?;
            // ANCHOR: regroup
            for (row, out) in bytes.chunks_mut(row_bytes.max(1)).enumerate() {
                for span in plan.spans().iter().filter(|span| span.output == output) {
                    let term = |&Source { input, start }| {
                        let row = call.inputs()[input].bytes_of(row..row + 1);
                        &row[start * size..][..span.width * size]
                    };
                    let terms = plan.sources()[span.sources.clone()].iter().map(term);
                    let out = &mut out[span.start * size..][..span.width * size];
                    sum_rows(call.dtype(), &terms.collect::<Vec<_>>(), out);
                }
            }
            // ANCHOR_END: regroup
            out.store(&bytes)?;
        }
        Ok(())
    }
}
