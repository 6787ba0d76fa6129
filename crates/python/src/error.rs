//! The text of the `RuntimeError` that a failed call raises.

use std::any::Any;
use std::fmt;

/// Why a call failed. It is one word, so that results stay in registers.
#[derive(Debug)]
#[allow(clippy::box_collection)]
pub struct Error(Box<String>);

/// The result of anything that can make a call fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error with this message, which should name the argument and the value at fault.
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(message.into()))
    }

    /// A panic, caught before it reaches C++.
    pub fn from_panic(panic: &(dyn Any + Send)) -> Self {
        let owned = panic.downcast_ref::<String>().map(String::as_str);
        let message = owned.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Self::new(format!("a bug in serrate: {message}"))
    }
}

impl From<serrate_core::Error> for Error {
    #[cold]
    fn from(error: serrate_core::Error) -> Self {
        Self::new(error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
