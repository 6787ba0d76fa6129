//! Which features share an embedding table.

use std::ops::Range;

use crate::{Array, Constraint, DType, Error, Result, check};

/// One embedding table of [`Tables`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Table {
    /// The features that look it up; at least one.
    pub features: Range<usize>,
    /// The rows of the tables before it. Adding this to an id gives a `u64` key that sorts by table.
    pub first_row: u64,
    /// The number of ids that it takes: its rows, or 2^63 for the last table.
    pub limit: u64,
}

/// The embedding tables of a batch's features, in the order of the features.
///
/// ```
/// use serrate_core::unique::Tables;
///
/// // Two features share a table of 1000 rows; the third has one of 50.
/// assert_eq!(Tables::new([(2, 1000), (1, 50)])?.features(), 3);
/// # Ok::<(), serrate_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tables(Vec<Table>);

impl Tables {
    /// From each table's number of features and of rows. The last also takes ids past its rows.
    pub fn new(tables: impl IntoIterator<Item = (usize, u64)>) -> Result<Self> {
        let (mut all, mut first_feature, mut first_row) = (Vec::new(), 0, 0);
        for (i, (count, limit)) in tables.into_iter().enumerate() {
            let add = |name, sum: i128| check::fits(name, sum, DType::I64).map_err(|e| e.at(i));
            let end_feature =
                add("total features", first_feature as i128 + count as i128)? as usize;
            let end_row = add("total rows", i128::from(first_row) + i128::from(limit))? as u64;
            if count > 0 {
                all.push(Table { features: first_feature..end_feature, first_row, limit });
            }
            (first_feature, first_row) = (end_feature, end_row);
        }
        let none = || Error::new(Constraint::Count, "tables", 0, "have at least 1 with a feature");
        all.last_mut().ok_or_else(none)?.limit = 1 << 63;
        Ok(Self(all))
    }

    /// From FBGEMM's two arrays, which have one entry per feature and one more.
    ///
    /// Feature `t` has rows from `hash_size_cumsum[t]` on. Neighbouring entries of
    /// `hash_size_offsets` enclose the features of one table, or are equal.
    pub fn from_arrays(hash_size_cumsum: Array<'_>, hash_size_offsets: Array<'_>) -> Result<Self> {
        const ROWS: &str = "hash_size_cumsum";
        const CUTS: &str = "hash_size_offsets";
        check::integers(ROWS, hash_size_cumsum)?;
        check::integers(CUTS, hash_size_offsets)?;
        let (rows, cuts) = (hash_size_cumsum.ints(), hash_size_offsets.ints());
        for (name, list) in [(ROWS, rows), (CUTS, cuts)] {
            if list.len() < 2 {
                return Err(Error::new(Constraint::Count, name, list.len(), "have at least 2"));
            }
            check::offsets(name, list)?;
        }
        let (features, last) = (rows.len() - 1, cuts.len() - 1);
        check::equal(CUTS, cuts.get(0).into(), 0, "the first feature").map_err(|e| e.at(0))?;
        check::equal(CUTS, cuts.get(last).into(), features as i128, "the number of features")
            .map_err(|error| error.at(last))?;
        let table = |i: usize| {
            let (first, end) = (cuts.get(i) as usize, cuts.get(i + 1) as usize);
            for feature in first..end {
                let (start, what) = (rows.get(feature).into(), "as for its table's first feature");
                check::equal(ROWS, start, rows.get(first).into(), what)
                    .map_err(|e| e.at(feature))?;
            }
            Ok((end - first, (rows.get(end) - rows.get(first)) as u64))
        };
        Self::new((0..last).map(table).collect::<Result<Vec<_>>>()?)
    }

    /// The tables; at least one.
    pub fn tables(&self) -> &[Table] {
        &self.0
    }

    /// The number of features; at least one.
    pub fn features(&self) -> usize {
        self.0[self.0.len() - 1].features.end
    }
}
