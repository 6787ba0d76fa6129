//! The selects' gradient, as plain loops.

use bytemuck::{bytes_of, pod_read_unaligned};

use super::{AccumulateCall, AccumulateOps};
use crate::reference::{starts, zeros};
use crate::scan::Float;
use crate::{DType, Reference, Result, with_float};

impl AccumulateOps for Reference {
    fn run_accumulate(&self, call: AccumulateCall<'_>, out: Self::Out<'_>) -> Result<()> {
        call.check()?;
        let (gradient, [groups, choices]) = (call.gradient(), call.grid());
        let (starts, size) = (starts(call.lengths().ints())?, gradient.row_bytes());
        let mut bytes = zeros::<u8>(call.rows() * size)?;
        // ANCHOR: accumulate
        let (mut copies, mut next) = (vec![Vec::new(); groups * choices], 0);
        for group in 0..groups {
            for index in call.indices().ints().iter() {
                let bag = group * choices + index as usize;
                let length = starts[bag + 1] - starts[bag];
                copies[bag].push(gradient.bytes_of(next..next + length));
                next += length;
            }
        }
        for (bag, copies) in copies.iter().enumerate() {
            let out = &mut bytes[starts[bag] * size..starts[bag + 1] * size];
            sum_rows(gradient.array().dtype(), copies, out);
        }
        // ANCHOR_END: accumulate
        out.store(&bytes)
    }
}

// ANCHOR: sum
/// No terms give zeros and one a copy. Several are added left to right, and rounded once.
pub(crate) fn sum_rows(dtype: DType, terms: &[&[u8]], out: &mut [u8]) {
    match terms {
        [] => out.fill(0),
        [only] => out.copy_from_slice(only),
        _ => with_float!(dtype, T => add::<T>(terms, out), _ => unreachable!("only floats add")),
    }
}

fn add<T: Float>(terms: &[&[u8]], out: &mut [u8]) {
    for (i, out) in out.chunks_mut(size_of::<T>()).enumerate() {
        let at = i * size_of::<T>()..(i + 1) * size_of::<T>();
        let wide = |term: &[u8]| pod_read_unaligned::<T>(&term[at.clone()]).widen();
        let sum = terms[1..].iter().fold(wide(terms[0]), |sum, term| sum + wide(term));
        out.copy_from_slice(bytes_of(&T::narrow(sum)));
    }
}
// ANCHOR_END: sum
