//! The arguments of the deduplication kernel, and their constraints.

use super::{Table, Tables};
use crate::range::{Bounds, RangeCall};
use crate::{Array, Constraint, Error, Host, Memory, Result, check};

/// The most ids that one call can deduplicate.
pub const MAX_IDS: usize = i32::MAX as usize;

/// The deduplication of each table's ids.
#[derive(Clone, Copy, Debug)]
pub struct UniqueCall<'a, M: Memory = Host> {
    tables: &'a Tables,
    bounds: Bounds<'a, M>,
    ids: Array<'a, M>,
}

/// The outputs of a [`UniqueCall`].
#[derive(Debug)]
pub struct UniqueOuts<O> {
    /// A length for each bag, in the type of the bounds.
    pub lengths: O,
    /// The offsets of those lengths, in the same type.
    pub offsets: O,
    /// Each table's distinct ids in ascending order, in the type of the input's.
    pub ids: O,
    /// The index in `ids` of each input id, as `i64`.
    pub reverse_index: O,
}

impl<'a, M: Memory> UniqueCall<'a, M> {
    /// Every feature has the same number of bags, and the bags cover `ids` exactly.
    pub fn new(tables: &'a Tables, bounds: Bounds<'a, M>, ids: Array<'a, M>) -> Result<Self> {
        bounds.check_shape()?;
        check::integers("ids", ids)?;
        if !bounds.bags().is_multiple_of(tables.features()) {
            let extra = if matches!(bounds, Bounds::Offsets(_)) { "one more than " } else { "" };
            let features = tables.features();
            let requirement =
                format!("have {extra}a multiple of {features}, the number of features");
            let (name, count) = (bounds.name(), bounds.array().len());
            return Err(Error::new(Constraint::Count, name, count, requirement));
        }
        if ids.len() > MAX_IDS {
            let requirement = format!("have at most {MAX_IDS}");
            return Err(Error::new(Constraint::Count, "ids", ids.len(), requirement));
        }
        Ok(Self { tables, bounds, ids })
    }

    /// The tables.
    pub fn tables(&self) -> &'a [Table] {
        self.tables.tables()
    }

    /// The bags.
    pub fn bounds(&self) -> Bounds<'a, M> {
        self.bounds
    }

    /// The ids.
    pub fn ids(&self) -> Array<'a, M> {
        self.ids
    }

    /// The bags of `table`, one of [`tables`](Self::tables).
    pub fn bags_of(&self, table: &Table) -> std::ops::Range<usize> {
        let samples = self.bounds.bags() / self.tables.features();
        table.features.start * samples..table.features.end * samples
    }

    /// Checks where the bags `end`.
    pub fn check_end(&self, end: i128) -> Result<()> {
        self.bounds.check_end_is(end, self.ids.len(), "the number of ids")
    }

    /// Checks the `id` at `position`, which looks up `table`.
    pub fn check_id(table: &Table, position: usize, id: i64) -> Result<()> {
        check::non_negative("ids", id)
            .and_then(|_| {
                check::index("ids", id, usize::try_from(table.limit).unwrap_or(usize::MAX))
            })
            .map(drop)
            .map_err(|error| error.at(position))
    }
}

impl UniqueCall<'_> {
    /// Checks the bounds, that they start at 0, where they end, and then the ids.
    pub fn check(&self) -> Result<()> {
        let end = self.bounds.check()?;
        if let Bounds::Offsets(offsets) = self.bounds {
            RangeCall::<Host>::check_first_offset(offsets.ints().get(0))?;
        }
        self.check_end(end)?;
        let starts = self.bounds.starts()?;
        self.tables().iter().try_for_each(|table| {
            let bags = self.bags_of(table);
            (starts[bags.start]..starts[bags.end])
                .try_for_each(|i| Self::check_id(table, i, self.ids.ints().get(i)))
        })
    }
}
