//! The one error type.

use std::borrow::Cow;
use std::fmt;

/// The result of an operator.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind of rule that an argument broke. The book labels constraints with these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Constraint {
    /// A length, offset or size is below zero.
    NonNegative,
    /// A value is outside its range.
    InRange,
    /// An entry is below the one before it.
    NonDecreasing,
    /// An entry is repeated.
    Unique,
    /// A number is not a multiple of another.
    Divisible,
    /// An array has the wrong number of entries.
    Count,
    /// An array's entries have the wrong sum.
    Sum,
    /// An array has the wrong shape.
    Shape,
    /// An array has the wrong element type.
    DType,
    /// An argument contradicts another.
    Consistent,
    /// A result does not fit its type.
    Overflow,
    /// A result cannot be traced back to one input.
    Lossless,
    /// An output or scratch space cannot be allocated.
    Allocation,
    /// A device or its driver failed, or is missing.
    Device,
}

/// The offending value of an [`Error`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// An entry, a count or a sum.
    Int(i128),
    /// Anything else, such as a type, a shape or a name.
    Text(String),
}

macro_rules! value_from {
    ($variant:ident, $convert:expr, $($source:ty),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant($convert(value))
            }
        }
    )*};
}
value_from!(Int, i128::from, i32, i64, i128, u32, u64);
value_from!(Int, |value| value as i128, usize);
value_from!(Text, |value| ToString::to_string(&value), &str, String, f64, crate::DType);

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
        }
    }
}

/// A broken constraint, with the argument, position and value that broke it.
///
/// ```
/// use serrate_core::{Constraint, Value, prelude::*};
///
/// let error = Batch::flat(&[2, -1], &[7]).check().unwrap_err();
/// assert_eq!(error.constraint(), Constraint::NonNegative);
/// assert_eq!((error.argument(), error.position()), ("lengths", &[1][..]));
/// assert_eq!(error.value(), &Value::Int(-1));
/// assert_eq!(error.to_string(), "lengths[1] is -1, but must not be negative");
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    constraint: Constraint,
    argument: Cow<'static, str>,
    position: Vec<usize>,
    value: Value,
    requirement: String,
}

impl Error {
    /// An error that reads "`argument` is `value`, but must `requirement`".
    ///
    /// The verb follows the constraint: "has 3 entries", "sums to 3", "has type f32".
    #[cold]
    pub fn new(
        constraint: Constraint,
        argument: impl Into<Cow<'static, str>>,
        value: impl Into<Value>,
        requirement: impl Into<String>,
    ) -> Self {
        Self(Box::new(Details {
            constraint,
            argument: argument.into(),
            position: Vec::new(),
            value: value.into(),
            requirement: requirement.into(),
        }))
    }

    /// The error for `bytes` bytes of `argument` that could not be allocated.
    pub fn allocation(argument: &'static str, bytes: impl Into<Value>) -> Self {
        Self::new(Constraint::Allocation, argument, bytes, "fit in memory")
    }

    /// Adds a position. The innermost is added first: `.at(2).at(0)` reads `argument[0][2]`.
    #[must_use]
    pub fn at(mut self, position: usize) -> Self {
        self.0.position.insert(0, position);
        self
    }

    /// Renames the argument, by `(from, to)` pairs, for an interface that has other names.
    #[must_use]
    pub fn rename(mut self, names: &[(&str, &'static str)]) -> Self {
        if let Some(&(_, name)) = names.iter().find(|(from, _)| *from == self.argument()) {
            self.0.argument = name.into();
        }
        self
    }

    /// The kind of rule that was broken.
    pub fn constraint(&self) -> Constraint {
        self.0.constraint
    }

    /// The name of the argument that broke it.
    pub fn argument(&self) -> &str {
        &self.0.argument
    }

    /// The indices of the offending entry; empty if the argument is wrong as a whole.
    pub fn position(&self) -> &[usize] {
        &self.0.position
    }

    /// The offending entry, count, sum, shape or type.
    pub fn value(&self) -> &Value {
        &self.0.value
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.value();
        f.write_str(self.argument())?;
        for index in self.position() {
            write!(f, "[{index}]")?;
        }
        match self.constraint() {
            Constraint::Count if *value == Value::Int(1) => write!(f, " has 1 entry"),
            Constraint::Count => write!(f, " has {value} entries"),
            Constraint::Sum => write!(f, " sums to {value}"),
            Constraint::Shape => write!(f, " has shape {value}"),
            Constraint::DType => write!(f, " has type {value}"),
            Constraint::Allocation => write!(f, " needs {value} bytes"),
            Constraint::Device => return write!(f, ": {value}; it must {}", self.0.requirement),
            _ => write!(f, " is {value}"),
        }?;
        write!(f, ", but must {}", self.0.requirement)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.constraint())
    }
}

impl std::error::Error for Error {}
