//! The serialised form of a plan.

use std::borrow::Cow;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::plan::{Bucketize, BucketizeBuilder, Extras, Split};
use crate::{Integer, check};

/// The format version that plans are stored with.
pub const PLAN_FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Bucketize", deny_unknown_fields, bound = "")]
struct Stored<'a, I: Integer> {
    /// First, so that a newer plan is refused for its version and not for a new field.
    #[serde(deserialize_with = "check::format_version::<_, PLAN_FORMAT_VERSION>")]
    version: u32,
    id_bits: usize,
    buckets: usize,
    features: Cow<'a, [Split<I>]>,
    #[serde(default)]
    outputs: Extras,
}

impl<I: Integer> Serialize for Bucketize<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Stored {
            version: PLAN_FORMAT_VERSION,
            id_bits: 8 * size_of::<I>(),
            buckets: self.buckets(),
            features: self.splits().into(),
            outputs: self.source.extras,
        }
        .serialize(serializer)
    }
}

impl<'de, I: Integer> Deserialize<'de> for Bucketize<I> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = Stored::<I>::deserialize(deserializer)?;
        let builder = BucketizeBuilder {
            buckets: stored.buckets,
            splits: stored.features.into_owned(),
            extras: stored.outputs,
        };
        // Negative ids route differently at each width, so a plan is tied to its own.
        let bits = 8 * size_of::<I>() as i128;
        check::equal(
            "id_bits",
            stored.id_bits as i128,
            bits,
            "the width of the ids it is loaded for",
        )
        .and_then(|()| builder.build())
        .map_err(D::Error::custom)
    }
}
