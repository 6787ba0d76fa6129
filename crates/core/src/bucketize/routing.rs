//! A checked plan with its types erased: the constants that kernels route by.

use std::sync::Arc;

use crate::{Array, Constraint, DType, Divisor, Error, Integer, Ints, Result, check, with_ints};

/// The most buckets a plan can have.
pub const MAX_BUCKETS: usize = 1 << 20;

/// How a feature's ids find their buckets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// No boundaries: blocks of equal size, and the remainder by the block count past them.
    Blocks,
    /// Boundaries, block size not 0: a search for the id, and its remainder outside them.
    Boundaries,
    /// Boundaries, block size 0: a search for the id's remainder by the block count.
    HashedBoundaries,
}

/// One feature's part of a [`Routing`]. The book calls the block size `s` and the block count `G`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rule {
    /// Which rule applies.
    pub mode: Mode,
    /// Whether ids leave unchanged.
    pub keep_ids: bool,
    /// `s`, read as unsigned.
    pub block_size: u64,
    /// `G`.
    pub blocks: Divisor,
    /// In [`Mode::Blocks`], `G / buckets`.
    pub blocks_per_bucket: Divisor,
    /// In [`Mode::Blocks`], the ids in a bucket's range: `s * G / buckets`, or 1 if `s` is 0.
    pub span: Divisor,
    /// Ids from here up take the fallback: `s * G`, the last boundary, or 0 if all are hashed.
    pub limit: u64,
    /// Where the feature's [cuts](Routing::cuts) start in [`Routing::table`].
    pub cuts_at: usize,
}

/// The checked rules of every feature. [`Bucketize`](super::Bucketize) is its typed form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Routing(Arc<Rules>);

#[derive(Debug, PartialEq, Eq)]
struct Rules {
    id_type: DType,
    buckets: Divisor,
    rules: Vec<Rule>,
    table: Vec<u64>,
}

/// A plan as FBGEMM's operators receive it: one host array per setting, one entry per feature.
#[derive(Clone, Copy, Debug)]
pub struct RoutingArrays<'a> {
    /// `my_size`.
    pub buckets: i64,
    /// `block_sizes`. Its length is the number of features.
    pub block_sizes: Array<'a>,
    /// `total_num_blocks`.
    pub total_blocks: Option<Array<'a>>,
    /// `block_bucketize_pos`: a list per feature, or none at all.
    pub boundaries: &'a [Array<'a>],
    /// `keep_orig_idx`.
    pub keep_ids: bool,
    /// `keep_orig_idx_per_feature`, a byte each. It replaces `keep_ids`.
    pub keep_ids_per_feature: Option<&'a [u8]>,
}

/// One feature's settings, before they are checked.
pub(super) struct Settings<'a> {
    pub block_size: u64,
    pub total_blocks: Option<i64>,
    pub boundaries: Option<Ints<'a>>,
    pub keep_ids: bool,
}

impl Routing {
    /// Checks a plan for ids of `id_type`, which the arrays must have too.
    pub fn from_arrays(id_type: DType, arrays: RoutingArrays<'_>) -> Result<Self> {
        const PER_FEATURE: &str = "one per feature";
        let features = arrays.block_sizes.len();
        check::dtype("ids", id_type, &DType::INTEGERS)?;
        check::dtype("block_sizes", arrays.block_sizes.dtype(), &[id_type])?;
        if let Some(blocks) = arrays.total_blocks {
            check::dtype("total_blocks", blocks.dtype(), &[id_type])?;
            check::count("total_blocks", blocks.len(), features, PER_FEATURE)?;
        }
        if !arrays.boundaries.is_empty() {
            check::count("boundaries", arrays.boundaries.len(), features, PER_FEATURE)?;
        }
        for (feature, list) in arrays.boundaries.iter().enumerate() {
            check::dtype("boundaries", list.dtype(), &[id_type]).map_err(|e| e.at(feature))?;
        }
        if let Some(keep) = arrays.keep_ids_per_feature {
            check::count("keep_ids_per_feature", keep.len(), features, PER_FEATURE)?;
        }
        let settings = (0..features).map(|feature| Settings {
            block_size: arrays.block_sizes.ints().bits(feature),
            total_blocks: arrays.total_blocks.map(|blocks| blocks.ints().get(feature)),
            boundaries: arrays.boundaries.get(feature).map(Array::ints),
            keep_ids: (arrays.keep_ids_per_feature).map_or(arrays.keep_ids, |k| k[feature] != 0),
        });
        Self::new(id_type, arrays.buckets, settings)
    }

    /// One feature whose ids go to bucket `id % buckets`, as `id / buckets`.
    pub fn modulo(id_type: DType, buckets: i64) -> Result<Self> {
        check::dtype("ids", id_type, &DType::INTEGERS)?;
        let settings =
            Settings { block_size: 0, total_blocks: None, boundaries: None, keep_ids: false };
        Self::new(id_type, buckets, [settings].into_iter())
    }

    pub(super) fn new<'a>(
        id_type: DType,
        buckets: i64,
        features: impl ExactSizeIterator<Item = Settings<'a>>,
    ) -> Result<Self> {
        let mut plan = Rules {
            id_type,
            buckets: Self::check_buckets(buckets)?,
            rules: Vec::with_capacity(features.len()),
            table: Vec::new(),
        };
        if features.len() == 0 {
            let requirement = "have one per feature, and at least 1";
            return Err(Error::new(Constraint::Count, "block_sizes", 0, requirement));
        }
        for (feature, settings) in features.enumerate() {
            plan.push(settings).map_err(|error| error.at(feature))?;
        }
        Ok(Self(Arc::new(plan)))
    }

    /// Checks a number of buckets.
    pub fn check_buckets(buckets: i64) -> Result<Divisor> {
        let requirement = || format!("be in 1..={MAX_BUCKETS}");
        Divisor::new(buckets as u64)
            .filter(|buckets| buckets.get() <= MAX_BUCKETS as u64)
            .ok_or_else(|| Error::new(Constraint::InRange, "buckets", buckets, requirement()))
    }

    /// The type of the ids.
    pub fn id_type(&self) -> DType {
        self.0.id_type
    }

    /// The number of buckets.
    #[inline]
    pub fn buckets(&self) -> usize {
        self.0.buckets.get() as usize
    }

    /// Division by the number of buckets.
    #[inline]
    pub fn bucket_divisor(&self) -> Divisor {
        self.0.buckets
    }

    /// One rule per feature.
    #[inline]
    pub fn rules(&self) -> &[Rule] {
        &self.0.rules
    }

    /// Every feature's cuts and boundaries, in one array.
    pub fn table(&self) -> &[u64] {
        &self.0.table
    }

    /// The `buckets + 1` numbers that a rule with boundaries searches.
    ///
    /// They are the boundaries themselves or, in [`Mode::HashedBoundaries`], the first remainder
    /// whose key reaches each boundary. Searching those needs no 128-bit product.
    #[inline]
    pub fn cuts(&self, rule: &Rule) -> &[u64] {
        &self.table()[rule.cuts_at..][..=self.buckets()]
    }

    /// A rule's boundaries as they were given, if it has any.
    pub fn boundaries(&self, rule: &Rule) -> Option<&[u64]> {
        let skip = match rule.mode {
            Mode::Blocks => return None,
            Mode::Boundaries => 0,
            Mode::HashedBoundaries => self.buckets() + 1,
        };
        Some(&self.table()[rule.cuts_at + skip..][..=self.buckets()])
    }
}

impl Rules {
    fn push(&mut self, settings: Settings<'_>) -> Result<()> {
        let blocks = settings.total_blocks.map_or(Ok(self.buckets), |blocks| {
            Divisor::new(blocks.max(0) as u64).ok_or_else(|| {
                Error::new(Constraint::InRange, "total_blocks", blocks, "be at least 1")
            })
        })?;
        let mut rule = Rule {
            mode: Mode::Blocks,
            keep_ids: settings.keep_ids,
            block_size: settings.block_size,
            blocks,
            blocks_per_bucket: Divisor::ONE,
            span: Divisor::ONE,
            limit: 0,
            cuts_at: self.table.len(),
        };
        match settings.boundaries {
            None => self.complete_blocks(&mut rule)?,
            Some(boundaries) => self.complete_boundaries(&mut rule, boundaries)?,
        }
        self.rules.push(rule);
        Ok(())
    }

    fn complete_blocks(&self, rule: &mut Rule) -> Result<()> {
        let (size, blocks) = (rule.block_size, rule.blocks.get());
        let (per_bucket, spare) = self.buckets.div_rem(blocks);
        if spare != 0 {
            let requirement =
                format!("be a multiple of {}, the number of buckets", self.buckets.get());
            return Err(Error::new(Constraint::Divisible, "total_blocks", blocks, requirement));
        }
        let bits = 8 * self.id_type.size();
        if (u128::from(size) * u128::from(blocks)) >> bits != 0 {
            let hint = if bits == 32 { "; use 64-bit ids" } else { "" };
            let requirement = format!("keep its {blocks} blocks below 2^{bits} ids{hint}");
            return Err(Error::new(Constraint::Overflow, "block_sizes", size, requirement));
        }
        rule.limit = size * blocks;
        rule.blocks_per_bucket = Divisor::new(per_bucket).unwrap_or(Divisor::ONE);
        rule.span = Divisor::new(size * per_bucket).unwrap_or(Divisor::ONE);
        Ok(())
    }

    fn complete_boundaries(&mut self, rule: &mut Rule, boundaries: Ints<'_>) -> Result<()> {
        let buckets = self.buckets.get() as usize;
        check::count("boundaries", boundaries.len(), buckets + 1, "one more than the buckets")?;
        check::offsets("boundaries", boundaries)?;
        if self.table.is_empty() {
            // Usually every feature has boundaries if one does. If not, the room goes unused.
            _ = self
                .table
                .try_reserve(self.rules.capacity().min(1024) * boundaries.len().min(1024));
        }
        let (first, end) = (boundaries.bits(0), boundaries.bits(buckets));
        if rule.block_size != 0 {
            (rule.mode, rule.limit) = (Mode::Boundaries, end);
        } else {
            let broken = |value, requirement| {
                let requirement = format!("{requirement} when the block size is 0");
                Error::new(Constraint::InRange, "boundaries", value, requirement)
            };
            if first != 0 {
                return Err(broken(first, "be 0").at(0));
            }
            if end == 0 {
                return Err(broken(end, "be above 0").at(buckets));
            }
            rule.mode = Mode::HashedBoundaries;
            let blocks = u128::from(rule.blocks.get());
            let cut = |boundary| (boundary as u128 * blocks).div_ceil(end.into()) as u64;
            self.table.extend(boundaries.iter().map(cut));
        }
        with_ints!(boundaries, list => self.table.extend(list.iter().map(|boundary| boundary.bits())));
        Ok(())
    }
}
