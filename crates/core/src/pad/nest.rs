//! How jagged rows are laid out in a dense array.

use crate::range::Bounds;
use crate::{Array, Constraint, Error, Host, Input, Integer, Memory, Result, check};

/// The most levels that bags can be nested.
pub const MAX_LEVELS: usize = 5;

/// One to five levels of bags, each with the length that it has in the dense form.
///
/// The bags of one level hold the bags of the next, and those of the last level hold rows.
#[derive(Clone, Copy, Debug)]
pub struct Nest<'a, M: Memory = Host> {
    levels: [Bounds<'a, M>; MAX_LEVELS],
    max_lengths: [usize; MAX_LEVELS],
    depth: usize,
    slots: usize,
}

impl<'a, M: Memory> Nest<'a, M> {
    /// One level of bags with these `lengths`.
    pub fn from_lengths(
        lengths: impl Input<'a, Item: Integer, Memory = M>,
        max_length: usize,
    ) -> Result<Self> {
        Self::flat(Bounds::Lengths(lengths.array()), max_length)
    }

    /// A level for each of `offsets`, outermost first.
    pub fn from_offsets(
        offsets: impl IntoIterator<Item: Input<'a, Item: Integer, Memory = M>>,
        max_lengths: &[usize],
    ) -> Result<Self> {
        Self::new(&offsets.into_iter().map(Input::array).collect::<Vec<_>>(), max_lengths)
    }

    /// One level of bags.
    pub fn flat(bounds: Bounds<'a, M>, max_length: usize) -> Result<Self> {
        Self::of([bounds; MAX_LEVELS], &[max_length])
    }

    /// [`from_offsets`](Self::from_offsets), with the types erased. Levels may differ in type.
    pub fn new(offsets: &[Array<'a, M>], max_lengths: &[usize]) -> Result<Self> {
        if !(1..=MAX_LEVELS).contains(&offsets.len()) {
            let requirement = format!("have 1 to {MAX_LEVELS}, one per level");
            return Err(Error::new(Constraint::Count, "offsets", offsets.len(), requirement));
        }
        check::count("max_lengths", max_lengths.len(), offsets.len(), "one per level")?;
        let level = |i: usize| Bounds::Offsets(offsets[i.min(offsets.len() - 1)]);
        Self::of(std::array::from_fn(level), max_lengths)
    }

    fn of(levels: [Bounds<'a, M>; MAX_LEVELS], lengths: &[usize]) -> Result<Self> {
        let (depth, mut sizes) = (lengths.len(), [1; MAX_LEVELS + 1]);
        sizes[0] = levels[0].bags();
        sizes[1..=depth].copy_from_slice(lengths);
        let [_, max_lengths @ ..] = sizes;
        let nest = Self { levels, max_lengths, depth, slots: check::size("output", &sizes)? };
        for (level, bounds) in nest.levels().iter().enumerate() {
            bounds.check_shape().map_err(|error| nest.locate(level, error))?;
        }
        Ok(nest)
    }

    /// The levels, outermost first. Only a lone level can be [`Bounds::Lengths`].
    pub fn levels(&self) -> &[Bounds<'a, M>] {
        &self.levels[..self.depth]
    }

    /// The dense length of each level's bags.
    pub fn max_lengths(&self) -> &[usize] {
        &self.max_lengths[..self.depth]
    }

    /// The dense dimensions before the row's own: the outermost bags, then the maximum lengths.
    pub fn shape(&self) -> impl Iterator<Item = usize> + use<'_, 'a, M> {
        std::iter::once(self.levels[0].bags()).chain(self.max_lengths().iter().copied())
    }

    /// The number of rows in the dense form: the product of the [`shape`](Self::shape).
    pub fn slots(&self) -> usize {
        self.slots
    }

    /// The same nest for a shorter time; see [`Array::shorten`].
    pub fn shorten<'short>(self) -> Nest<'short, M>
    where
        'a: 'short,
    {
        let Self { levels, max_lengths, depth, slots } = self;
        Nest { levels: levels.map(Bounds::shorten), max_lengths, depth, slots }
    }

    /// Adds the `level` to the position of an error in its bounds, if there are several levels.
    pub fn locate(&self, level: usize, error: Error) -> Error {
        if self.depth > 1 { error.at(level) } else { error }
    }

    /// Checks where the bags of `level` `end`: with the next level's, or within `rows` if given.
    pub fn check_end(&self, level: usize, end: i128, rows: Option<usize>) -> Result<()> {
        let bounds = self.levels[level];
        match (self.levels().get(level + 1), rows) {
            (Some(next), _) => bounds.check_end_is(end, next.bags(), "the next level's bag count"),
            (None, Some(rows)) => bounds.check_end_within(end, rows),
            (None, None) => check::fits("total", end, crate::DType::I64).map(drop),
        }
        .map_err(|error| self.locate(level, error))
    }
}

impl Nest<'_> {
    /// Checks each level in turn, then where it ends. Returns where the last level ends.
    pub fn check(&self, rows: Option<usize>) -> Result<usize> {
        self.levels().iter().enumerate().try_fold(0, |_, (level, bounds)| {
            let end = bounds.check().map_err(|error| self.locate(level, error))?;
            self.check_end(level, end, rows).map(|()| end as usize)
        })
    }
}
