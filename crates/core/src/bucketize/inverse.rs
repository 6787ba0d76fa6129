//! Tracing a routed id back to the original.

use super::{Mode, Routing, Rule};
use crate::{Constraint, Error};

impl Routing {
    /// The one id that `rule` sends to `bucket` as `new_id`; `None` unless there is exactly one.
    ///
    /// Unless `used_fallback`, only ids within the rule's range are candidates.
    #[inline]
    pub fn unroute(
        &self,
        rule: &Rule,
        bucket: usize,
        new_id: u64,
        used_fallback: bool,
    ) -> Option<u64> {
        if rule.keep_ids {
            return Some(new_id);
        }
        let b = bucket as u64;
        // The bucket owns the ids in `owned`, and the fallback ids whose remainder is in `shares`.
        let (owned, modulus, shares) = match rule.mode {
            Mode::Blocks => {
                let k = rule.blocks_per_bucket.get();
                let span = rule.block_size * k;
                (b * span..(b + 1) * span, rule.blocks.get(), b * k..(b + 1) * k)
            }
            Mode::Boundaries => {
                let cuts = self.cuts(rule);
                (cuts[bucket]..cuts[bucket + 1], self.buckets() as u64, b..b + 1)
            }
            Mode::HashedBoundaries => {
                let cuts = self.cuts(rule);
                (0..0, rule.blocks.get(), cuts[bucket]..cuts[bucket + 1])
            }
        };
        let direct = (new_id < owned.end - owned.start).then(|| owned.start + new_id);
        if !used_fallback {
            return direct;
        }
        let base = u128::from(new_id) * u128::from(modulus);
        let (start, end) = (base + u128::from(shares.start), base + u128::from(shares.end));
        let first_owned = if rule.mode == Mode::Boundaries { self.cuts(rule)[0] } else { 0 };
        let below = start..end.min(first_owned.into());
        let above = start.max(rule.limit.into())..end.min(1 << (8 * self.id_type().size()));
        let mut candidates = below.chain(above).map(|id| id as u64).chain(direct);
        candidates.next().filter(|_| candidates.next().is_none())
    }

    /// The error for the routed id at `position`, which [`unroute`](Self::unroute) cannot trace.
    pub fn ambiguous(position: usize, new_id: i64) -> Error {
        let requirement =
            "come from exactly one id; the plan is lossy here, so keep the ids instead";
        Error::new(Constraint::Lossless, "ids", new_id, requirement).at(position)
    }
}
