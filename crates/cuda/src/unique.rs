//! Deduplication. It waits twice: for the largest key, which spares sorting passes, and for the
//! size of its output.

use serrate_core::unique::{UniqueCall, UniqueOps, UniqueOuts};
use serrate_core::{Result, check};

use crate::abi::{Ints, grid, kernels};
use crate::bounds::{self, Bounds};
use crate::faults::{Call, Fault};
use crate::partition::bits_for;
use crate::{Cuda, Device};

kernels!("unique": KEYS = unique_keys(Unique), MARKS = unique_marks(Unique), EMIT = unique_emit(Unique));

#[derive(Default)]
#[repr(C)]
struct Unique {
    call: Call,
    bounds: Bounds,
    tables: u64,
    table_count: usize,
    ids: Ints,
    count: usize,
    keys: u64,
    largest_key: u64,
    order: u64,
    is_new: u64,
    ranks: u64,
    lengths: Ints,
    offsets: Ints,
    unique_ids: Ints,
    reverse_index: u64,
}

fn explain(fault: &Fault) -> Result<()> {
    if fault.check < bounds::CHECKS {
        return bounds::explain(fault, Some("the number of ids"));
    }
    fault.at(check::non_negative("ids", fault.value as i64)).and(fault.index("ids"))
}

impl UniqueOps for Cuda {
    fn run_unique(
        &self,
        call: UniqueCall<'_, Device>,
        out: UniqueOuts<Self::Out<'_>>,
    ) -> Result<()> {
        let (count, bags) = (call.ids().len(), call.bounds().bags());
        let length_type = call.bounds().array().dtype();
        let tables = call.tables().iter().flat_map(|table| {
            let bags = call.bags_of(table);
            [bags.start as u64, bags.end as u64, table.first_row, table.limit]
        });
        self.job(explain, [bounds::note(call.bounds()), 0], |job| {
            let [keys, is_new, ranks] = job.scratch([(count, 8), (count, 4), (count + 1, 8)])?;
            let mut args = Unique {
                call: job.call,
                bounds: job.bounds(call.bounds(), count..=count, 0)?,
                tables: job.table(&tables.collect::<Vec<_>>())?,
                table_count: call.tables().len(),
                ids: job.ints(call.ids())?,
                count,
                keys,
                largest_key: job.zeroed(1, 8)?,
                is_new,
                ranks,
                lengths: job.output_ints(out.lengths, bags, length_type)?,
                offsets: job.output_ints(out.offsets, bags + 1, length_type)?,
                reverse_index: job.output(out.reverse_index, count, 8)?,
                ..Unique::default()
            };
            let blocks = grid(count.max(bags + 1));
            // SAFETY: the arrays were sized above. The first kernel only compares offsets, and
            // reading its result returns any error in them, so the later ones can index by them.
            unsafe {
                job.launch(&KEYS, blocks, &args)?;
                let bits = bits_for(job.read_size(args.largest_key)? + 1) + 1;
                let sorted = job.sort(Ints::i64(keys), count, bits)?;
                (args.keys, args.order) = (sorted.keys.data, sorted.indices);
                job.launch(&MARKS, grid(count), &args)?;
                let scan = job.length_scan(Ints { data: is_new, width: 4 }, count, ranks, 0)?;
                job.scan_lengths(scan)?;
                let distinct = job.read_size(ranks + 8 * count as u64)?;
                args.unique_ids = job.output_ints(out.ids, distinct, call.ids().dtype())?;
                job.launch(&EMIT, blocks, &args)
            }
        })
    }
}
