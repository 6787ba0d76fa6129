//! A loader's position, as it is stored.

use std::fmt::{self, Debug};

use serde::{Deserialize, Serialize};

use crate::interop::Selection;
use crate::{ErrorKind, Result, Sampler};

/// The format that a [`LoaderState`] is written in. It also fixes the order of rows that a
/// position stands for. Later releases open every earlier format.
pub const STATE_FORMAT_VERSION: u32 = 1;

/// Where a [`Loader`](crate::Loader) is, with what it needs to refuse other data or settings.
///
/// It serialises with serde. The counterpart of a `StatefulDataLoader`'s `state_dict`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LoaderState {
    pub(super) version: Version,
    pub(super) epoch: u64,
    pub(super) step: u64,
    pub(super) batch_size: usize,
    pub(super) sampler: Sampler,
    pub(super) columns: Selection,
    pub(super) id_type: String,
    pub(super) weight_type: Option<String>,
    /// The rows in the files; `None` for a stream.
    pub(super) rows: Option<u64>,
    /// Of the files' bytes; for a stream, of this epoch's batches so far.
    pub(super) digest: Digest,
}

impl LoaderState {
    /// The epoch of the last batch taken. Once the loader has ended, the one after its last.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// How many of that epoch's batches have been taken.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// Checks that a loader in the state `current` can continue from here.
    pub(super) fn check(&self, current: &Self) -> Result<()> {
        macro_rules! same {
            ($($what:literal: $($field:ident).+),*) => {
                $(same($what, &self.$($field).+, &current.$($field).+)?;)*
            };
        }
        same!(
            "batch size": batch_size,
            "seed": sampler.seed,
            "window": sampler.window,
            "rank": sampler.rank,
            "world size": sampler.world_size,
            "drop_remainder": sampler.drop_remainder,
            "features": columns.features,
            "weights": columns.weights,
            "pass-through columns": columns.pass_through,
            "id type": id_type,
            "weight type": weight_type,
            "row count": rows
        );
        if self.rows.is_some() {
            same!("data of digest": digest);
        }
        Ok(())
    }
}

pub(super) fn same<T: Debug + PartialEq>(what: &'static str, saved: &T, current: &T) -> Result<()> {
    if saved != current {
        let (saved, current) = (format!("{saved:?}"), format!("{current:?}"));
        return Err(ErrorKind::Resume { what, saved, current }.into());
    }
    Ok(())
}

/// Stored first, so that a newer state is refused for its version and not for a new field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub(super) struct Version;

impl From<Version> for u32 {
    fn from(_: Version) -> Self {
        STATE_FORMAT_VERSION
    }
}

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        (version == STATE_FORMAT_VERSION).then_some(Self).ok_or_else(|| {
            format!(
                "the loader state has version {version}; this release reads {STATE_FORMAT_VERSION}"
            )
        })
    }
}

/// Stored as text, since many JSON readers round 64-bit numbers.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct Digest(pub u64);

impl Digest {
    /// The digest of what this one covers, followed by a batch of digest `next`.
    pub fn then(self, next: u64) -> Self {
        Self(twox_hash::XxHash64::oneshot(self.0, &next.to_le_bytes()))
    }
}

impl Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        format!("{digest:?}")
    }
}

impl TryFrom<String> for Digest {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let digest = u64::from_str_radix(&text, 16);
        digest.map(Self).map_err(|_| format!("the digest {text:?} is not 16 hexadecimal digits"))
    }
}
