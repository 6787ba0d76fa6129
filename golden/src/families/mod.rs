//! For each operator family: how to run a case, and how to make a random one.

use serrate_core::{Backend, Reference, Result};

use crate::{Case, Dice, Outputs};

pub mod accumulate;
pub mod balance;
pub mod bucketize;
pub mod merge;
pub mod pad;
pub mod permute;
pub mod pool;
pub mod range;
pub mod regroup;
pub mod scan;
pub mod unique;

/// An operator family on backend `B`.
pub struct Family<B: Backend> {
    /// The name of its module.
    pub name: &'static str,
    /// Its operators: the names of their folders of cases.
    pub ops: &'static [&'static str],
    /// Runs a case on `B`.
    pub run: fn(&B, &Case) -> Result<Outputs>,
    /// Runs a case on the reference.
    pub reference: fn(&Reference, &Case) -> Result<Outputs>,
    /// Makes a random case, which is invalid now and then.
    pub random: fn(&mut Dice<'_>) -> Case,
}

impl<B: Backend> Family<B> {
    /// Whether `case` calls one of the family's operators.
    pub fn has(&self, case: &Case) -> bool {
        self.ops.contains(&case.op.as_str())
    }
}

/// Every [`Family`], for the backend type that the context asks for.
#[macro_export]
macro_rules! families {
    () => {{
        use $crate::families::*;
        vec![
            accumulate::family(),
            balance::family(),
            bucketize::family(),
            merge::family(),
            pad::family(),
            permute::family(),
            pool::family(),
            range::family(),
            regroup::family(),
            scan::family(),
            unique::family(),
        ]
    }};
}

/// The offsets of bags with these `lengths`, from `first`.
pub fn offsets(first: i64, lengths: &[i64]) -> Vec<i64> {
    let mut offsets = vec![first];
    for length in lengths {
        offsets.push(offsets[offsets.len() - 1] + length);
    }
    offsets
}
