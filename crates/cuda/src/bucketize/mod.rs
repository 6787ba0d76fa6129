//! Bucketize and its inverses.

mod plan;
mod setup;

use serrate_core::bucketize::{
    BucketizeCall, BucketizeOps, BucketizeOuts, RestoreOrderCall, Routing, UnbucketizeCall,
    UnbucketizeOuts,
};
use serrate_core::{Array, DType, Jagged, Result, check};

pub use self::plan::DeviceRouting;
pub(crate) use self::plan::Plans;
use self::setup::{BucketizeSetup, Layout, Region, Router};
use crate::abi::{Ints, Move, grid, kernels, tiles};
use crate::faults::{Call, Fault};
use crate::job::Job;
use crate::partition::{MAX_PARTS, Partition, bits_for};
use crate::{Cuda, Device, Sink};

kernels!("bucketize":
    SETUP = bucketize_setup(BucketizeSetup),
    COUNT = bucketize_count(Bucketize),
    SCATTER = bucketize_scatter(Bucketize),
    EMIT = bucketize_emit(Bucketize),
    CHECK_MAPPING = check_mapping(CheckMapping),
    UNBUCKETIZE_LENGTHS = unbucketize_lengths(Unbucketize),
    UNBUCKETIZE_IDS = unbucketize_ids(Unbucketize),
);

#[derive(Default)]
#[repr(C)]
struct Bucketize {
    call: Call,
    router: Router,
    partition: Partition,
    ids: Ints,
    count: usize,
    bags: usize,
    weights: Move,
    new_lengths: Ints,
    new_ids: Ints,
    positions: Ints,
    restore_order: Ints,
    mapping: Ints,
    bucket_offsets: u64,
    used_fallback: u64,
    keys: u64,
    order: u64,
}

#[repr(C)]
struct CheckMapping {
    call: Call,
    check: u64,
    mapping: Ints,
    count: usize,
    buckets: usize,
    claimed: Ints,
    counted: Ints,
    counters: usize,
}

#[repr(C)]
struct Unbucketize {
    call: Call,
    check: u64,
    router: Router,
    bags: usize,
    count: usize,
    routed_lengths: Ints,
    routed_ids: Ints,
    order: Ints,
    bucket_offsets: u64,
    used_fallback: u64,
    lengths: Ints,
    ids: Ints,
}

// The checks of all three operators. Only the inverses have the last two.
const PLAN: u64 = 0;
const BATCH_SIZES: u64 = 1;
const BATCH_SIZE_SUM: u64 = 2;
const LENGTHS: u64 = 4;
const LENGTH_SUM: u64 = 5;
const INDICES: u64 = 7;
const AGREEMENT: u64 = 8;

fn explain_bucketize(fault: &Fault) -> Result<()> {
    let (sum, expected) = (fault.value, fault.limit as usize);
    match fault.check {
        PLAN => plan::explain_flaw(fault),
        BATCH_SIZES => fault.negative("batch_sizes"),
        BATCH_SIZE_SUM => check::sum_is("batch_sizes", sum, expected, "the number of bags"),
        LENGTHS => fault.negative("lengths"),
        _ => check::sum_is("lengths", sum, expected, "the number of ids"),
    }
}

fn explain_restore_order(fault: &Fault) -> Result<()> {
    let &Fault { position, value, limit, .. } = fault;
    match fault.check {
        LENGTH_SUM => {
            check::sum_is("lengths", value, limit as usize, "the size of the bucket mapping")
        }
        INDICES => fault.index("bucket_mapping"),
        AGREEMENT => RestoreOrderCall::<Device>::check_count(position, value as i64, limit as i64),
        _ => explain_bucketize(fault),
    }
}

fn explain_unbucketize(fault: &Fault) -> Result<()> {
    match fault.check {
        INDICES => fault.index("restore_order"),
        AGREEMENT => Err(Routing::ambiguous(fault.limit as usize, fault.value as i64)),
        _ => explain_bucketize(fault),
    }
}

/// Queues the setup and the partition. `args` needs only its ids, weights and outputs filled in.
///
/// # Safety
///
/// Those are arrays of this call, of the sizes that `layout` implies.
unsafe fn route(job: &mut Job<'_>, layout: Layout<'_, '_>, mut args: Bucketize) -> Result<()> {
    let (buckets, count) = (layout.routing.buckets(), layout.ids);
    let flags = if args.used_fallback == 0 { 0 } else { layout.routing.rules().len() };
    let counters = [
        Region {
            data: args.new_lengths.data,
            size: buckets * layout.bags * args.new_lengths.width,
        },
        Region { data: args.used_fallback, size: flags },
    ];
    // SAFETY: the caller vouches for the lengths and for both outputs.
    args.router = unsafe { layout.set_up(job, counters) }?;
    (args.call, args.count, args.bags) = (job.call, count, layout.bags);
    if count == 0 {
        let size = if args.bucket_offsets == 0 { 0 } else { 8 * (buckets + 1) };
        // SAFETY: that is the size of this output.
        return unsafe { job.clear(args.bucket_offsets, size) };
    }
    if buckets <= MAX_PARTS {
        args.partition = job.partition(count, buckets)?;
        // SAFETY: the kernels run only if the lengths cover the ids and the rules are sound.
        return unsafe { job.run_partition(args.partition, [&COUNT, &SCATTER], &args) };
    }

    // Too many buckets for one pass: sort the ids' positions by bucket, a digit at a time.
    [args.keys] = job.scratch([(count, 4)])?;
    // SAFETY: as above. The order is a permutation of the positions, whatever the keys hold.
    unsafe {
        job.launch(&COUNT, tiles(count), &args)?;
        let sorted = job.sort(Ints { data: args.keys, width: 4 }, count, bits_for(buckets))?;
        (args.keys, args.order) = (sorted.keys.data, sorted.indices);
        job.launch(&EMIT, grid(count.max(buckets)), &args)?;
        if args.weights.blocks > 0 {
            job.take(Ints::i64(args.order), count, count, args.weights, INDICES)?;
        }
    }
    Ok(())
}

impl Cuda {
    /// [`run_bucketize`](BucketizeOps::run_bucketize) by a plan that is in device memory.
    ///
    /// An error in the plan's contents is deferred, like one in the batch's.
    pub fn run_bucketize_by(
        &self,
        plan: DeviceRouting<'_>,
        source: Jagged<'_, Device>,
        batch_sizes: Option<Array<'_, Device>>,
        out: BucketizeOuts<&mut dyn Sink>,
    ) -> Result<()> {
        let outline = plan.outline(source.values.array().dtype())?;
        let call = BucketizeCall::new(&outline, source.shorten(), batch_sizes.map(Array::shorten))?;
        self.queue_bucketize(call, Some(plan), out)
    }

    fn queue_bucketize(
        &self,
        call: BucketizeCall<'_, Device>,
        arrays: Option<DeviceRouting<'_>>,
        out: BucketizeOuts<&mut dyn Sink>,
    ) -> Result<()> {
        call.check_outs(&out)?;
        let (routing, source) = (call.routing(), call.source());
        let (ids, bags, buckets) = (source.values.count(), source.lengths.len(), routing.buckets());
        self.job(explain_bucketize, [0; 2], |job| {
            let optional = |out: Option<&mut dyn Sink>, count, dtype| {
                out.map_or(Ok(Ints::default()), |out| job.output_ints(out, count, dtype))
            };
            let args = Bucketize {
                ids: job.ints(source.values.array())?,
                new_lengths: job.output_ints(
                    out.lengths,
                    buckets * bags,
                    source.lengths.dtype(),
                )?,
                new_ids: job.output_ints(out.ids, ids, routing.id_type())?,
                weights: match source.weights.zip(out.weights) {
                    Some((weights, out)) => job.output_rows(out, ids, weights)?,
                    None => Move::default(),
                },
                positions: optional(out.positions, ids, routing.id_type())?,
                restore_order: optional(out.restore_order, ids, routing.id_type())?,
                mapping: optional(out.bucket_mapping, ids, routing.id_type())?,
                bucket_offsets: optional(out.bucket_offsets, buckets + 1, DType::I64)?.data,
                used_fallback: optional(out.used_fallback, routing.rules().len(), DType::U8)?.data,
                ..Bucketize::default()
            };
            let (lengths, batch_sizes) = (job.ints(source.lengths)?, call.batch_sizes());
            let layout = Layout { routing, arrays, lengths, bags, batch_sizes, ids };
            // SAFETY: the outputs were just sized for this layout.
            unsafe { route(job, layout, args) }
        })
    }
}

impl BucketizeOps for Cuda {
    fn run_bucketize(
        &self,
        call: BucketizeCall<'_, Device>,
        out: BucketizeOuts<Self::Out<'_>>,
    ) -> Result<()> {
        self.queue_bucketize(call, None, out)
    }

    /// Routing the mapping by blocks of one sends each entry to the bucket that it names.
    fn run_restore_order(
        &self,
        call: RestoreOrderCall<'_, Device>,
        out: Self::Out<'_>,
    ) -> Result<()> {
        let (mapping, claimed) = (call.mapping(), call.bucketized_lengths());
        let (bags, ids) = (call.lengths().len(), mapping.len());
        let routing = &plan::uniform(mapping.dtype(), call.buckets().max(1) as i64, 1, 1)?;
        self.job(explain_restore_order, [0; 2], |job| {
            let (lengths, counters) = (job.ints(call.lengths())?, claimed.len());
            let counted = Ints { data: job.scratch([(counters, lengths.width)])?[0], ..lengths };
            let args = Bucketize {
                ids: job.ints(mapping)?,
                new_lengths: counted,
                restore_order: job.output_ints(out, ids, mapping.dtype())?,
                ..Bucketize::default()
            };
            let layout = Layout { routing, arrays: None, lengths, bags, batch_sizes: None, ids };
            // SAFETY: there is a counter for each bucket and bag, and an order entry for each id.
            unsafe { route(job, layout, args) }?;
            let args = CheckMapping {
                call: job.call,
                check: INDICES,
                mapping: job.ints(mapping)?,
                count: ids,
                buckets: call.buckets(),
                claimed: job.ints(claimed)?,
                counted,
                counters,
            };
            // SAFETY: the counts are those of the arrays.
            unsafe { job.launch(&CHECK_MAPPING, grid(ids.max(counters)), &args) }
        })
    }

    fn run_unbucketize(
        &self,
        call: UnbucketizeCall<'_, Device>,
        out: UnbucketizeOuts<Self::Out<'_>>,
    ) -> Result<()> {
        let (routing, bags, ids) = (call.routing(), call.bags(), call.ids().len());
        self.job(explain_unbucketize, [0; 2], |job| {
            let lengths = job.output_ints(out.lengths, bags, call.lengths().dtype())?;
            let mut args = Unbucketize {
                call: job.call,
                check: INDICES,
                router: Router::default(),
                bags,
                count: ids,
                routed_lengths: job.ints(call.lengths())?,
                routed_ids: job.ints(call.ids())?,
                order: job.ints(call.order())?,
                bucket_offsets: job.input(call.bucket_offsets())?,
                used_fallback: job.input(call.used_fallback())?,
                lengths,
                ids: job.output_ints(out.ids, ids, routing.id_type())?,
            };
            args.router.buckets = routing.buckets();
            let batch_sizes = call.batch_sizes();
            let layout = Layout { routing, arrays: None, lengths, bags, batch_sizes, ids };
            // SAFETY: the arrays are one bucketize's outputs, and so have this layout's sizes.
            // Their contents are checked as they are read.
            unsafe {
                job.launch(&UNBUCKETIZE_LENGTHS, grid(bags), &args)?;
                args.router = layout.set_up(job, Default::default())?;
                args.call = job.call;
                job.launch(&UNBUCKETIZE_IDS, grid(ids), &args)
            }
        })
    }
}
