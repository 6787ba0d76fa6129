//! The first launch of every call of this family: offsets, rules and cleared counters.

use serrate_core::bucketize::Routing;
use serrate_core::{Array, Result};

use super::plan::{DeviceRouting, PlanArrays, Rule};
use super::{BATCH_SIZES, LENGTHS, PLAN, SETUP};
use crate::Device;
use crate::abi::{Ints, WARPS, grid};
use crate::faults::Call;
use crate::job::Job;
use crate::lengths::LengthScan;

/// `Router` in `routing.cuh`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Router {
    rules: u64,
    table: u64,
    features: usize,
    pub buckets: usize,
    offsets: u64,
    first_bags: u64,
    batch_size: usize,
}

/// Bytes to clear, from an address that is a multiple of 16.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Region {
    pub data: u64,
    pub size: usize,
}

#[derive(Default)]
#[repr(C)]
pub(super) struct BucketizeSetup {
    call: Call,
    router: Router,
    scans: [LengthScan; 2],
    counters: [Region; 2],
    has_inline_rule: u64,
    inline_rule: Rule,
    plan: PlanArrays,
}

/// A plan and the bags that it routes.
#[derive(Clone, Copy)]
pub(super) struct Layout<'a, 'plan> {
    pub routing: &'a Routing,
    /// Replaces the rules of `routing`.
    pub arrays: Option<DeviceRouting<'plan>>,
    pub lengths: Ints,
    pub bags: usize,
    pub batch_sizes: Option<Array<'a, Device>>,
    pub ids: usize,
}

impl Layout<'_, '_> {
    /// Queues the setup. The router is sound for kernels that run only if the call has not failed.
    ///
    /// # Safety
    ///
    /// `lengths` has `bags` entries, and `counters` are in this call's outputs or scratch memory.
    pub unsafe fn set_up(&self, job: &mut Job<'_>, counters: [Region; 2]) -> Result<Router> {
        let (routing, bags) = (self.routing, self.bags);
        let (features, buckets) = (routing.rules().len(), routing.buckets());
        let is_inline = self.arrays.is_none() && features == 1 && routing.table().is_empty();
        let is_uploaded = self.arrays.is_none() && !is_inline;
        let lists = self.arrays.map_or(0, |arrays| arrays.boundaries.len());
        job.stop_at_faults()?;
        let [offsets, first_bags, mut rules, mut table] = job.scratch([
            (bags + 1, 8),
            (self.batch_sizes.map_or(0, |_| features + 1), 8),
            (if is_uploaded { 0 } else { features }, size_of::<Rule>()),
            (lists, 8 * (buckets + 1)),
        ])?;
        if is_uploaded {
            let memory = job.cuda.plans().upload(job.cuda.stream(), routing)?;
            rules = memory.address;
            table = rules + (features * size_of::<Rule>()) as u64;
            job.keep(memory);
        }

        let mut args = BucketizeSetup { call: job.call, counters, ..Default::default() };
        let batch_size = bags / features;
        args.router =
            Router { rules, table, features, buckets, offsets, first_bags: 0, batch_size };
        args.scans[0] = job.length_scan(self.lengths, bags, offsets, LENGTHS)?.summing_to(self.ids);
        if let Some(sizes) = self.batch_sizes {
            let scan = job.length_scan(job.ints(sizes)?, features, first_bags, BATCH_SIZES)?;
            (args.scans[1], args.router.first_bags) = (scan.summing_to(bags), first_bags);
        }
        if is_inline {
            (args.has_inline_rule, args.inline_rule) = (1, Rule::of(routing, &routing.rules()[0]));
        }
        let parts = match self.arrays {
            Some(arrays) => arrays.parts(job, PLAN)?,
            None => vec![PlanArrays::default()],
        };
        for plan in parts {
            let blocks = args.scans[0].blocks + args.scans[1].blocks + plan.count.div_ceil(WARPS);
            args.plan = plan;
            // SAFETY: the scratch arrays were sized above, and the calls' constructors and
            // `DeviceRouting::outline` have checked the sizes of the inputs.
            unsafe { job.launch(&SETUP, blocks.max(grid(args.counters[0].size / 64)), &args) }?;
            // Further launches only derive more rules.
            (args.scans, args.counters) = Default::default();
        }
        Ok(args.router)
    }
}
