//! Plans on the device: uploaded once from the host, or derived from arrays already there.

use std::sync::{Arc, Mutex};

use serrate_core::bucketize::{self, Mode, Routing, RoutingArrays};
use serrate_core::{Array, Constraint, DType, Error, Input, Result, check};

use crate::Device;
use crate::abi::{Divisor, Ints};
use crate::driver::lock;
use crate::faults::Fault;
use crate::job::Job;
use crate::stream::{Allocation, Stream};

/// How many plans a stream keeps, besides those that a graph refers to.
const KEPT_PLANS: usize = 64;
const LISTS_PER_LAUNCH: usize = 128;

/// `Rule` in `routing.cuh`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Rule {
    mode: u32,
    keep_ids: u32,
    limit: u64,
    cuts_at: u64,
    span: Divisor,
    modulus: Divisor,
    blocks_per_bucket: Divisor,
}

// SAFETY: it holds only integers, in pairs of `u32` and in `u64`s, and so has no padding.
unsafe impl bytemuck::NoUninit for Rule {}

impl Rule {
    pub fn of(routing: &Routing, rule: &bucketize::Rule) -> Self {
        let (mode, modulus) = match rule.mode {
            Mode::Blocks => (0, rule.blocks),
            Mode::Boundaries => (1, routing.bucket_divisor()),
            Mode::HashedBoundaries => (2, rule.blocks),
        };
        Self {
            mode,
            keep_ids: rule.keep_ids.into(),
            limit: rule.limit,
            cuts_at: rule.cuts_at as u64,
            span: rule.span.into(),
            modulus: modulus.into(),
            blocks_per_bucket: rule.blocks_per_bucket.into(),
        }
    }
}

/// The plans that a stream has uploaded, most recently used last.
#[derive(Debug, Default)]
pub(crate) struct Plans(Mutex<Vec<Uploaded>>);

#[derive(Debug)]
struct Uploaded {
    routing: Routing,
    memory: Arc<Allocation>,
    in_a_graph: bool,
}

impl Plans {
    /// The rules of `routing`, followed by its table.
    pub(super) fn upload(
        &self,
        stream: &Arc<Stream>,
        routing: &Routing,
    ) -> Result<Arc<Allocation>> {
        let (in_a_graph, mut plans) = (stream.is_capturing()?, lock(&self.0));
        let mut plan = match plans.iter().rposition(|plan| plan.routing == *routing) {
            Some(found) => plans.remove(found),
            None => {
                let rules: Vec<_> = routing.rules().iter().map(|r| Rule::of(routing, r)).collect();
                let bytes = [bytemuck::cast_slice(&rules), bytemuck::cast_slice(routing.table())];
                let memory = Arc::new(stream.upload(&bytes.concat())?);
                let mut evictable = (0..plans.len()).filter(|&i| !plans[i].in_a_graph);
                if let Some(oldest) = evictable.nth_back(KEPT_PLANS - 1) {
                    plans.remove(oldest);
                }
                Uploaded { routing: routing.clone(), memory, in_a_graph }
            }
        };
        plan.in_a_graph |= in_a_graph;
        let memory = Arc::clone(&plan.memory);
        plans.push(plan);
        Ok(memory)
    }
}

/// A plan whose settings are arrays on the device, as PyTorch passes them: the counterpart of
/// [`RoutingArrays`]. The device checks it on every call, so the host never waits to read it.
#[derive(Clone, Copy, Debug)]
pub struct DeviceRouting<'a> {
    /// The number of buckets.
    pub buckets: i64,
    /// Each feature's block size, in the ids' type.
    pub block_sizes: Array<'a, Device>,
    /// Each feature's number of blocks, in the ids' type.
    pub total_blocks: Option<Array<'a, Device>>,
    /// A list of `buckets + 1` boundaries per feature, in the ids' type, or no lists at all.
    pub boundaries: &'a [Array<'a, Device>],
    /// Whether ids leave unchanged.
    pub keep_ids: bool,
    /// The same, as a byte per feature. It replaces `keep_ids`.
    pub keep_ids_per_feature: Option<Array<'a, Device>>,
}

/// `PlanArrays` in `routing.cuh`.
#[repr(C)]
pub(super) struct PlanArrays {
    first: usize,
    pub count: usize,
    block_sizes: Ints,
    total_blocks: Ints,
    keep_ids_per_feature: u64,
    keep_ids: u64,
    check: u64,
    boundaries: [u64; LISTS_PER_LAUNCH],
}

impl Default for PlanArrays {
    fn default() -> Self {
        // SAFETY: it holds only integers.
        unsafe { std::mem::zeroed() }
    }
}

impl DeviceRouting<'_> {
    /// Checks types and shapes. Returns a plan with the same features and buckets, and no rules
    /// of interest.
    pub(super) fn outline(&self, id_type: DType) -> Result<Routing> {
        const PER_FEATURE: &str = "one per feature";
        let features = self.block_sizes.len();
        check::dtype("ids", id_type, &DType::INTEGERS)?;
        check::dtype("block_sizes", self.block_sizes.dtype(), &[id_type])?;
        if let Some(blocks) = self.total_blocks {
            check::dtype("total_blocks", blocks.dtype(), &[id_type])?;
            check::count("total_blocks", blocks.len(), features, PER_FEATURE)?;
        }
        if !self.boundaries.is_empty() {
            check::count("boundaries", self.boundaries.len(), features, PER_FEATURE)?;
        }
        for (feature, list) in self.boundaries.iter().enumerate() {
            check::dtype("boundaries", list.dtype(), &[id_type]).map_err(|e| e.at(feature))?;
        }
        if let Some(keep) = self.keep_ids_per_feature {
            check::count("keep_ids_per_feature", keep.len(), features, PER_FEATURE)?;
        }
        let outline = uniform(id_type, self.buckets, features, 0)?;
        for (feature, list) in self.boundaries.iter().enumerate() {
            let reason = "one more than the buckets";
            check::count("boundaries", list.len(), outline.buckets() + 1, reason)
                .map_err(|error| error.at(feature))?;
        }
        Ok(outline)
    }

    /// The features, in as many parts as it takes to pass their lists as kernel arguments.
    pub(super) fn parts(&self, job: &Job<'_>, check: u64) -> Result<Vec<PlanArrays>> {
        let features = self.block_sizes.len();
        let per_part = if self.boundaries.is_empty() { features } else { LISTS_PER_LAUNCH };
        let part = |first: usize| {
            let mut boundaries = [0; LISTS_PER_LAUNCH];
            for (address, &list) in boundaries.iter_mut().zip(self.boundaries.iter().skip(first)) {
                *address = job.input(list)?;
            }
            Ok(PlanArrays {
                first,
                count: per_part.min(features - first),
                block_sizes: job.ints(self.block_sizes)?,
                total_blocks: job.optional_ints(self.total_blocks)?,
                keep_ids_per_feature: job.optional_ints(self.keep_ids_per_feature)?.data,
                keep_ids: self.keep_ids.into(),
                check,
                boundaries,
            })
        };
        (0..features).step_by(per_part).map(part).collect()
    }
}

/// A plan whose `features` all have one `block_size`.
pub(super) fn uniform(
    id_type: DType,
    buckets: i64,
    features: usize,
    block_size: i32,
) -> Result<Routing> {
    let (narrow, wide) = (vec![block_size; features], vec![i64::from(block_size); features]);
    let arrays = RoutingArrays {
        buckets,
        block_sizes: if id_type == DType::I32 { narrow.array() } else { wide.array() },
        total_blocks: None,
        boundaries: &[],
        keep_ids: false,
        keep_ids_per_feature: None,
    };
    Routing::from_arrays(id_type, arrays)
}

/// Words a `PlanArrays::Flaw` as [`Routing::from_arrays`] does.
pub(super) fn explain_flaw(fault: &Fault) -> Result<()> {
    let &Fault { position, value, limit, .. } = fault;
    let (feature, flaw, entry) = (position >> 32, position >> 24 & 0xFF, position & 0xFF_FFFF);
    let broken = |constraint, argument: &'static str, requirement: &str| {
        Err(Error::new(constraint, argument, value, requirement))
    };
    match flaw {
        0 => broken(Constraint::InRange, "total_blocks", "be at least 1"),
        1 => {
            let requirement = format!("be a multiple of {limit}, the number of buckets");
            broken(Constraint::Divisible, "total_blocks", &requirement)
        }
        2 => {
            let (bits, hint) = if entry == 4 { (32, "; use 64-bit ids") } else { (64, "") };
            let requirement = format!("keep its {limit} blocks below 2^{bits} ids{hint}");
            broken(Constraint::Overflow, "block_sizes", &requirement)
        }
        3 => Fault { position: entry, ..*fault }.offsets("boundaries"),
        _ => {
            let requirement = if flaw == 4 { "be 0" } else { "be above 0" };
            let requirement = format!("{requirement} when the block size is 0");
            broken(Constraint::InRange, "boundaries", &requirement).map_err(|error| error.at(entry))
        }
    }
    .map_err(|error| error.at(feature))
}
