//! Bucketize, as a stable partition of the whole id array.
//!
//! Pass one gives each id its bucket, and counts the bucketized lengths. A scan of each task's
//! totals gives it a cursor per bucket, and pass two scatters. No (bucket, bag) needs an offset.

mod columns;
mod count;
mod cursors;
mod forward;
mod inverse;
mod masks;
mod narrow;
mod partition;
mod positions;
mod route;
mod scatter;
mod search;
mod tasks;

use std::mem::MaybeUninit;

use serrate_core::bucketize::{
    BucketizeCall, BucketizeOps, BucketizeOuts, RestoreOrderCall, UnbucketizeCall, UnbucketizeOuts,
};
use serrate_core::{Element, Result, with_ints};

use crate::Cpu;

/// Ids handled at a time, so that a tile's intermediate values stay in the first-level cache.
const TILE: usize = 1024;

/// How many ids ahead pass one prefetches.
const AHEAD: usize = 512;

/// A bucket's number between the passes: `u8` for up to 256 buckets, else `u32`.
trait Bucket: Element + Into<u32> + Ord {
    fn of(bucket: u32) -> Self;

    /// The same space, if a bucket is a byte.
    fn as_bytes(space: &mut [MaybeUninit<Self>]) -> Option<&mut [MaybeUninit<u8>]>;

    /// The same values, if a bucket is a byte.
    #[inline(always)]
    fn bytes_of(buckets: &[Self]) -> Option<&[u8]> {
        (size_of::<Self>() == 1).then(|| bytemuck::cast_slice(buckets))
    }

    #[inline(always)]
    fn index(self) -> usize {
        self.into() as usize
    }
}

impl Bucket for u8 {
    #[inline(always)]
    fn of(bucket: u32) -> Self {
        bucket as u8
    }

    fn as_bytes(space: &mut [MaybeUninit<Self>]) -> Option<&mut [MaybeUninit<u8>]> {
        Some(space)
    }
}

impl Bucket for u32 {
    #[inline(always)]
    fn of(bucket: u32) -> Self {
        bucket
    }

    fn as_bytes(_space: &mut [MaybeUninit<Self>]) -> Option<&mut [MaybeUninit<u8>]> {
        None
    }
}

impl BucketizeOps for Cpu {
    fn run_bucketize(
        &self,
        call: BucketizeCall<'_>,
        out: BucketizeOuts<Self::Out<'_>>,
    ) -> Result<()> {
        with_ints!(call.source().values.array().ints(), ids => match call.routing().buckets() {
            ..=256 => forward::bucketize::<_, u8>(self, call, ids, out),
            _ => forward::bucketize::<_, u32>(self, call, ids, out),
        })
    }

    fn run_restore_order(&self, call: RestoreOrderCall<'_>, out: Self::Out<'_>) -> Result<()> {
        with_ints!(call.mapping().ints(), mapping => match call.buckets() {
            ..=256 => inverse::restore_order::<_, u8>(self, call, mapping, out),
            _ => inverse::restore_order::<_, u32>(self, call, mapping, out),
        })
    }

    fn run_unbucketize(
        &self,
        call: UnbucketizeCall<'_>,
        out: UnbucketizeOuts<Self::Out<'_>>,
    ) -> Result<()> {
        let starts = with_ints!(call.lengths().ints(), lengths => {
            inverse::merge_lengths(self, call, lengths, out.lengths)?
        });
        with_ints!(call.ids().ints(), ids => inverse::restore_ids(self, call, ids, &starts, out.ids))
    }
}
