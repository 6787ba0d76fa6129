//! Max pooling, one axis after the other.
//!
//! Both layouts and both ranks are images of rows of pixels. A [`plan`] cuts the output into
//! tiles. Each [`tile`] is pooled down its columns, where whole rows are vectors, and then along
//! its rows. Every pass is a [`sweep`]: the maximum of a few shifted runs of bytes. Wide windows
//! first climb a [`ladder`] of such passes.

mod ladder;
mod plan;
mod scratch;
mod simd;
mod span;
mod sweep;
mod tile;

use serrate_core::Result;
use serrate_core::pool::{MaxPoolCall, PoolOps};

use self::plan::Plan;
use crate::Cpu;
use crate::output::Output;
use crate::parallel::ranges;

impl PoolOps for Cpu {
    fn run_max_pool(&self, call: MaxPoolCall<'_>, out: Self::Out<'_>) -> Result<()> {
        let (input, geometry) = (call.input().bytes(), call.geometry());
        let mut out = Output::<u8>::new(out, geometry.output_len() * call.code().size())?;
        if !out.is_empty() {
            let tasks = self.tasks(input.len().saturating_add(out.len()));
            let plan = Plan::new(self.level, call.code(), geometry, input.len() / tasks);
            let per_task = plan.tiles().div_ceil(tasks).next_multiple_of(plan.group());
            let mut rest = &mut *out;
            let parts = ranges(plan.tiles(), per_task).map(|tiles| {
                let len = plan.start(tiles.end) - plan.start(tiles.start);
                (tiles, rest.split_off_mut(..len).expect("tiles lie within the output"))
            });
            let results = self.map(parts, |(tiles, part)| plan.pool(input, tiles, part));
            results.into_iter().collect::<Result<()>>()?;
        }
        // SAFETY: the parts cover the output, and `pool` has written every byte of each.
        unsafe { out.finish() };
        Ok(())
    }
}
