//! Deduplication, as plain loops.

use super::{UniqueCall, UniqueOps, UniqueOuts};
use crate::{DType, Reference, Result};

impl UniqueOps for Reference {
    fn run_unique(&self, call: UniqueCall<'_>, out: UniqueOuts<Self::Out<'_>>) -> Result<()> {
        call.check()?;
        let starts = call.bounds().starts()?;
        let (mut lengths, mut unique, mut reverse_index) = (Vec::new(), Vec::new(), Vec::new());
        // ANCHOR: unique
        for table in call.tables() {
            let bags = call.bags_of(table);
            let ids = call.ids().ints().slice(starts[bags.start]..starts[bags.end]);
            let mut distinct: Vec<i64> = ids.iter().collect();
            distinct.sort();
            distinct.dedup();
            for id in ids.iter() {
                let rank = distinct.partition_point(|&other| other < id);
                reverse_index.push((unique.len() + rank) as i64);
            }
            for bag in 0..bags.len() {
                let extra = bag < distinct.len() % bags.len();
                lengths.push((distinct.len() / bags.len() + usize::from(extra)) as i64);
            }
            unique.extend(distinct);
        }
        // ANCHOR_END: unique
        let mut offsets = vec![0];
        lengths.iter().for_each(|length| offsets.push(offsets[offsets.len() - 1] + length));
        out.lengths.store_ints(call.bounds().array().dtype(), &lengths)?;
        out.offsets.store_ints(call.bounds().array().dtype(), &offsets)?;
        out.ids.store_ints(call.ids().dtype(), &unique)?;
        out.reverse_index.store_ints(DType::I64, &reverse_index)
    }
}
