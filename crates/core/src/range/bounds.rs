//! The two ways to say where bags start and end.

use crate::{Array, Constraint, Error, Host, Memory, Result, check, reference};

/// Lengths or offsets, for the operators that take either. Both hold `i32` or `i64`.
#[derive(Clone, Copy, Debug)]
pub enum Bounds<'a, M: Memory = Host> {
    /// The size of each bag. The first starts at 0.
    Lengths(Array<'a, M>),
    /// Where each bag starts, and the last one ends.
    Offsets(Array<'a, M>),
}

impl<'a, M: Memory> Bounds<'a, M> {
    /// The lengths or the offsets.
    pub fn array(&self) -> Array<'a, M> {
        let (Self::Lengths(array) | Self::Offsets(array)) = *self;
        array
    }

    /// The name that errors give them.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Lengths(_) => "lengths",
            Self::Offsets(_) => "offsets",
        }
    }

    /// The number of bags.
    pub fn bags(&self) -> usize {
        match self {
            Self::Lengths(lengths) => lengths.len(),
            Self::Offsets(offsets) => offsets.len().saturating_sub(1),
        }
    }

    /// The same bounds for a shorter time; see [`Array::shorten`].
    pub fn shorten<'short>(self) -> Bounds<'short, M>
    where
        'a: 'short,
    {
        match self {
            Self::Lengths(lengths) => Bounds::Lengths(lengths.shorten()),
            Self::Offsets(offsets) => Bounds::Offsets(offsets.shorten()),
        }
    }

    pub(crate) fn check_shape(&self) -> Result<()> {
        check::integers(self.name(), self.array())?;
        if matches!(self, Self::Offsets(offsets) if offsets.is_empty()) {
            return Err(Error::new(Constraint::Count, "offsets", 0, "have at least 1"));
        }
        Ok(())
    }

    /// Checks that the bags, which `end` there, lie within `rows` rows.
    pub fn check_end_within(&self, end: i128, rows: usize) -> Result<()> {
        match self {
            Self::Lengths(_) => check::sum_within("lengths", end, rows, "the number of values"),
            Self::Offsets(_) => check::index("offsets", end as i64, rows.saturating_add(1))
                .map(drop)
                .map_err(|error| error.at(self.bags())),
        }
    }

    /// Checks that the bags, which `end` there, end at `expected`, which is `what`.
    pub fn check_end_is(&self, end: i128, expected: usize, what: &str) -> Result<()> {
        match self {
            Self::Lengths(_) => check::sum_is("lengths", end, expected, what),
            Self::Offsets(_) => check::equal("offsets", end, expected as i128, what)
                .map_err(|error| error.at(self.bags())),
        }
    }
}

impl Bounds<'_> {
    /// Checks that no bag has a negative start or size, and returns where the last one ends.
    pub fn check(&self) -> Result<i128> {
        self.check_shape()?;
        match self {
            Self::Lengths(lengths) => check::lengths("lengths", lengths.ints()),
            Self::Offsets(offsets) => {
                check::offsets("offsets", offsets.ints())?;
                Ok(offsets.ints().get(self.bags()).into())
            }
        }
    }

    /// Where each bag starts, and the last one ends. The bounds must have been checked.
    pub(crate) fn starts(&self) -> Result<Vec<usize>> {
        match self {
            Self::Lengths(lengths) => reference::starts(lengths.ints()),
            Self::Offsets(offsets) => Ok(offsets.ints().iter().map(|at| at as usize).collect()),
        }
    }
}
