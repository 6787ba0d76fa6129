//! The arguments of the selects' gradient, and their constraints.

use super::FLOATS;
use crate::{Array, Host, Memory, Result, Rows, check};

/// The gradient of a select: each source row gets the sum of the rows that were copied from it.
///
/// The source's bags form a `[groups, choices]` grid, and the gradient has the rows of bags
/// `(g, indices[i])`, ordered by `g` and then `i`. The output has the gradient's type and width.
#[derive(Clone, Copy, Debug)]
pub struct AccumulateCall<'a, M: Memory = Host> {
    indices: Array<'a, M>,
    lengths: Array<'a, M>,
    gradient: Rows<'a, M>,
    grid: [usize; 2],
    rows: usize,
}

impl<'a, M: Memory> AccumulateCall<'a, M> {
    /// `indices` picked among bags of these `lengths`, from a source of `rows` rows.
    pub fn bags(
        indices: Array<'a, M>,
        lengths: Array<'a, M>,
        gradient: Rows<'a, M>,
        rows: usize,
    ) -> Result<Self> {
        Self::samples(indices, lengths, lengths.len(), gradient, rows)
    }

    /// `indices` picked among the `samples` bags of every feature.
    pub fn samples(
        indices: Array<'a, M>,
        lengths: Array<'a, M>,
        samples: usize,
        gradient: Rows<'a, M>,
        rows: usize,
    ) -> Result<Self> {
        check::integers("indices", indices)?;
        check::integers("lengths", lengths)?;
        check::dtype("gradient", gradient.array().dtype(), &FLOATS)?;
        check::count_multiple("lengths", lengths.len(), samples, "the batch size")?;
        let groups = lengths.len().checked_div(samples).unwrap_or(0);
        check::size("output", &[rows, gradient.row_bytes()])?;
        Ok(Self { indices, lengths, gradient, grid: [groups, samples], rows })
    }

    /// The bags that were picked.
    pub fn indices(&self) -> Array<'a, M> {
        self.indices
    }

    /// The lengths of the source's bags.
    pub fn lengths(&self) -> Array<'a, M> {
        self.lengths
    }

    /// A row for each row that was picked.
    pub fn gradient(&self) -> Rows<'a, M> {
        self.gradient
    }

    /// `[groups, choices]`.
    pub fn grid(&self) -> [usize; 2] {
        self.grid
    }

    /// The number of rows in the source, and so in the output. The lengths may cover fewer.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Checks the `sum` of the lengths.
    pub fn check_source_sum(&self, sum: i128) -> Result<()> {
        check::sum_within("lengths", sum, self.rows, "the number of values")
    }

    /// Checks that the gradient has as many rows as were `picked`.
    pub fn check_picked(&self, picked: i128) -> Result<()> {
        let rows = self.gradient.count() as i128;
        check::equal("gradient rows", rows, picked, "the sum of the picked lengths")
    }
}

impl AccumulateCall<'_> {
    /// Checks the lengths, the indices, and the gradient's number of rows.
    pub fn check(&self) -> Result<()> {
        let (lengths, indices, [groups, choices]) =
            (self.lengths.ints(), self.indices.ints(), self.grid);
        self.check_source_sum(check::lengths("lengths", lengths)?)?;
        check::indices("indices", indices, choices)?;
        let picked = |g| indices.iter().map(move |i| lengths.get(g * choices + i as usize));
        self.check_picked((0..groups).flat_map(picked).map(i128::from).sum())
    }
}
