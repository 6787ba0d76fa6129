//! The arguments of the permute kernels, and their constraints.
//!
//! Making a call checks types and shapes. Its `check` checks the contents, in the order in which
//! every backend reports them.

use crate::{
    Array, Constraint, Error, Host, Input, Integer, Jagged, Memory, Result, Rows, check, reference,
};

/// The indices that a permute or select picks. Any slice of `i32` or `i64` converts to this.
#[derive(Clone, Copy, Debug)]
pub struct Picks<'a, M: Memory = Host> {
    /// The indices.
    pub indices: Array<'a, M>,
    /// How many values they pick in all, if that is known; it is checked. With it, a device
    /// backend need not wait for the device before it allocates the output.
    pub total: Option<usize>,
}

impl<'a, M: Memory> Picks<'a, M> {
    /// `indices` that are known to pick `total` values in all.
    pub fn with_total(indices: impl Input<'a, Item: Integer, Memory = M>, total: usize) -> Self {
        let (indices, total) = (indices.array(), Some(total));
        Self { indices, total }
    }

    pub(super) fn len(&self) -> usize {
        self.indices.len()
    }

    pub(super) fn shorten<'short>(self) -> Picks<'short, M>
    where
        'a: 'short,
    {
        let (indices, total) = (self.indices.shorten(), self.total);
        Picks { indices, total }
    }
}

impl<'a, X: Input<'a, Item: Integer>> From<X> for Picks<'a, X::Memory> {
    fn from(indices: X) -> Self {
        let (indices, total) = (indices.array(), None);
        Self { indices, total }
    }
}

/// A segmented gather, which every permute and select is.
///
/// The source's bags form a `[groups, choices, run]` grid, and the picks index its middle axis:
/// output bag `(g, i, r)` is source bag `(g, picks[i], r)`.
#[derive(Clone, Copy, Debug)]
pub struct GatherCall<'a, M: Memory = Host> {
    source: Jagged<'a, M>,
    picks: Picks<'a, M>,
    picks_name: &'static str,
    grid: [usize; 3],
    offsets: Option<Array<'a, M>>,
}

/// The outputs of a [`GatherCall`], each of the type of its input.
#[derive(Debug)]
pub struct GatherOuts<O> {
    /// The picked bags' lengths.
    pub lengths: O,
    /// Their values.
    pub values: O,
    /// Their weights. Written only if the source has weights.
    pub weights: Option<O>,
}

impl<'a, M: Memory> GatherCall<'a, M> {
    /// Picks among `features` features of `samples` bags each.
    pub fn features(
        permute: Picks<'a, M>,
        source: Jagged<'a, M>,
        features: usize,
        samples: usize,
    ) -> Result<Self> {
        Self::new("permute", permute, source, [1, features, samples])
    }

    /// Picks among as many features of `samples` bags each as the source has.
    pub fn strided(permute: Picks<'a, M>, source: Jagged<'a, M>, samples: usize) -> Result<Self> {
        Self::features(permute, source, count_features(source.lengths, samples)?, samples)
    }

    /// Picks among bags.
    pub fn bags(permute: Picks<'a, M>, source: Jagged<'a, M>) -> Result<Self> {
        Self::new("permute", permute, source, [1, source.lengths.len(), 1])
    }

    /// Picks among the `samples` bags of every feature.
    pub fn samples(indices: Picks<'a, M>, source: Jagged<'a, M>, samples: usize) -> Result<Self> {
        let features = count_features(source.lengths, samples)?;
        Self::new("indices", indices, source, [features, samples, 1])
    }

    fn new(
        picks_name: &'static str,
        picks: Picks<'a, M>,
        source: Jagged<'a, M>,
        grid @ [groups, _, run]: [usize; 3],
    ) -> Result<Self> {
        check::integers(picks_name, picks.indices)?;
        check::integers("lengths", source.lengths)?;
        let bags = check::size("lengths", &grid)?;
        check::count("lengths", source.lengths.len(), bags, "one per feature and sample")?;
        check::size("output", &[groups, picks.len(), run, source.lengths.dtype().size()])?;
        let offsets = None;
        Ok(Self { source, picks, picks_name, grid, offsets })
    }

    /// Adds the source's offsets, for an interface that passes both forms. They are only checked.
    pub fn with_offsets(mut self, offsets: Array<'a, M>) -> Result<Self> {
        check::integers("offsets", offsets)?;
        let bags = self.source.lengths.len();
        check::count("offsets", offsets.len(), bags + 1, "one more than the lengths")?;
        self.offsets = Some(offsets);
        Ok(self)
    }

    /// The bags picked from. There may be more values and weights than the lengths cover.
    pub fn source(&self) -> Jagged<'a, M> {
        self.source
    }

    /// The indices, and their total if it is known.
    pub fn picks(&self) -> Picks<'a, M> {
        self.picks
    }

    /// The name that errors give the indices.
    pub fn picks_name(&self) -> &'static str {
        self.picks_name
    }

    /// `[groups, choices, run]`.
    pub fn grid(&self) -> [usize; 3] {
        self.grid
    }

    /// The source's offsets, if they were given.
    pub fn offsets(&self) -> Option<Array<'a, M>> {
        self.offsets
    }

    /// The number of bags in the output.
    pub fn output_bags(&self) -> usize {
        self.grid[2] * self.picks.len() * self.grid[0]
    }

    /// Checks that the source has values and weights for lengths that sum to `sum`.
    pub fn check_source_sum(&self, sum: i128) -> Result<()> {
        check::sum_within("lengths", sum, self.source.values.count(), "the number of values")?;
        self.source.weights.map_or(Ok(()), |weights| {
            check::sum_within("lengths", sum, weights.count(), "the number of weights")
        })
    }

    /// Checks that offset number `bag` is `start`, the sum of the lengths before it.
    pub fn check_offset(bag: usize, offset: i64, start: usize) -> Result<()> {
        check::equal("offsets", offset.into(), start as i128, "the sum of the lengths before it")
            .map_err(|error| error.at(bag))
    }

    /// Checks the number of values picked against the stated total, and that it is a size.
    pub fn check_total(&self, picked: i128) -> Result<usize> {
        if let Some(total) = self.picks.total {
            check::equal("total", total as i128, picked, "the sum of the picked lengths")?;
        }
        check::fits("total", picked, crate::DType::I64).map(|total| total as usize)
    }
}

fn count_features<M: Memory>(lengths: Array<'_, M>, samples: usize) -> Result<usize> {
    check::count_multiple("lengths", lengths.len(), samples, "the batch size")?;
    Ok(lengths.len().checked_div(samples).unwrap_or(0))
}

impl GatherCall<'_> {
    /// Checks the lengths, the offsets and the picks.
    pub fn check(&self) -> Result<()> {
        let lengths = self.source.lengths.ints();
        self.check_source_sum(check::lengths("lengths", lengths)?)?;
        if let Some(offsets) = self.offsets {
            for (bag, start) in reference::starts(lengths)?.into_iter().enumerate() {
                Self::check_offset(bag, offsets.ints().get(bag), start)?;
            }
        }
        check::indices(self.picks_name, self.picks.indices.ints(), self.grid[1])
    }
}

/// A gather of single rows. The output has the type of the rows.
#[derive(Clone, Copy, Debug)]
pub struct TakeCall<'a, M: Memory = Host> {
    indices: Array<'a, M>,
    rows: Rows<'a, M>,
}

impl<'a, M: Memory> TakeCall<'a, M> {
    /// Output row `i` is `rows[indices[i]]`.
    pub fn new(indices: Array<'a, M>, rows: Rows<'a, M>) -> Result<Self> {
        check::integers("indices", indices)?;
        check::size("output", &[indices.len(), rows.row_bytes()])?;
        Ok(Self { indices, rows })
    }

    /// The rows to pick.
    pub fn indices(&self) -> Array<'a, M> {
        self.indices
    }

    /// The rows picked from.
    pub fn rows(&self) -> Rows<'a, M> {
        self.rows
    }
}

impl TakeCall<'_> {
    /// Checks the indices.
    pub fn check(&self) -> Result<()> {
        check::indices("indices", self.indices.ints(), self.rows.count())
    }
}

/// The expansion of a permutation of segments. Inputs and output share one type.
#[derive(Clone, Copy, Debug)]
pub struct ExpandCall<'a, M: Memory = Host> {
    permute: Array<'a, M>,
    input_offsets: Array<'a, M>,
    output_offsets: Array<'a, M>,
    output_size: usize,
}

impl<'a, M: Memory> ExpandCall<'a, M> {
    /// Output segment `i` lists the members of input segment `permute[i]`.
    pub fn new(
        permute: Array<'a, M>,
        input_offsets: Array<'a, M>,
        output_offsets: Array<'a, M>,
        output_size: usize,
    ) -> Result<Self> {
        check::integers("permute", permute)?;
        for (name, offsets) in
            [("input_offsets", input_offsets), ("output_offsets", output_offsets)]
        {
            check::dtype(name, offsets.dtype(), &[permute.dtype()])?;
            check::count(name, offsets.len(), permute.len() + 1, "one more than permute")?;
        }
        Ok(Self { permute, input_offsets, output_offsets, output_size })
    }

    /// The input segment of each output segment.
    pub fn permute(&self) -> Array<'a, M> {
        self.permute
    }

    /// Where the input segments start.
    pub fn input_offsets(&self) -> Array<'a, M> {
        self.input_offsets
    }

    /// Where the output segments start.
    pub fn output_offsets(&self) -> Array<'a, M> {
        self.output_offsets
    }

    /// The number of entries in the output.
    pub fn output_size(&self) -> usize {
        self.output_size
    }

    /// Checks that output offset number `i` is `start`, the size of the segments picked before it.
    pub fn check_output_offset(i: usize, offset: i64, start: i128) -> Result<()> {
        check::equal("output_offsets", offset.into(), start, "the size of the segments before it")
            .map_err(|error| error.at(i))
    }

    /// Checks the output size against the `last` output offset.
    pub fn check_output_size(&self, last: i64) -> Result<()> {
        check::equal("output_size", self.output_size as i128, last.into(), "the last output offset")
    }
}

impl ExpandCall<'_> {
    /// Checks the input offsets, the permutation, the output offsets and the output size.
    pub fn check(&self) -> Result<()> {
        let permute = self.permute.ints();
        let (input, output) = (self.input_offsets.ints(), self.output_offsets.ints());
        check::offsets("input_offsets", input)?;
        check::indices("permute", permute, permute.len())?;
        Self::check_output_offset(0, output.get(0), 0)?;
        for (i, segment) in permute.iter().enumerate() {
            let size = input.get(segment as usize + 1) - input.get(segment as usize);
            let end = i128::from(output.get(i)) + i128::from(size);
            Self::check_output_offset(i + 1, output.get(i + 1), end)?;
        }
        self.check_output_size(output.get(permute.len()))
    }
}

/// The inversion of a permutation. The output has its type.
#[derive(Clone, Copy, Debug)]
pub struct InvertCall<'a, M: Memory = Host> {
    permute: Array<'a, M>,
}

impl<'a, M: Memory> InvertCall<'a, M> {
    /// Output entry `permute[i]` is `i`.
    pub fn new(permute: Array<'a, M>) -> Result<Self> {
        check::integers("permute", permute)?;
        Ok(Self { permute })
    }

    /// The permutation.
    pub fn permute(&self) -> Array<'a, M> {
        self.permute
    }

    /// The error for `value` at `position`, the first entry that repeats an earlier one.
    pub fn repeated(position: usize, value: i64) -> Error {
        Error::new(Constraint::Unique, "permute", value, "not repeat an earlier entry").at(position)
    }
}

impl InvertCall<'_> {
    /// Checks that the entries are in range, and then that none repeats.
    pub fn check(&self) -> Result<()> {
        let permute = self.permute.ints();
        check::indices("permute", permute, permute.len())?;
        let mut seen = reference::zeros::<bool>(permute.len())?;
        for (i, value) in permute.iter().enumerate() {
            if std::mem::replace(&mut seen[value as usize], true) {
                return Err(Self::repeated(i, value));
            }
        }
        Ok(())
    }
}
