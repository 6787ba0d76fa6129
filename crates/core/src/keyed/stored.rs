//! The serialised form of a keyed batch.

use std::borrow::Cow;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{KeyedBatch, Keys};
use crate::{Constraint, Element, Error, Integer, Result, check};

/// The format version that keyed batches are stored with.
pub const BATCH_FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename = "KeyedBatch", deny_unknown_fields)]
struct Stored<'a, L: Clone, V: Clone, W: Clone> {
    /// First, so that a newer batch is refused for its version and not for a new field.
    #[serde(deserialize_with = "check::format_version::<_, BATCH_FORMAT_VERSION>")]
    version: u32,
    keys: Cow<'a, [String]>,
    lengths: Cow<'a, [L]>,
    width: usize,
    values: Cow<'a, [V]>,
    weights: Option<Weights<'a, W>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Weights<'a, W: Clone> {
    width: usize,
    values: Cow<'a, [W]>,
}

impl<L: Integer, V: Element + Serialize, W: Element + Serialize> Serialize for KeyedBatch<L, V, W> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let layout = self.data.layout;
        Stored {
            version: BATCH_FORMAT_VERSION,
            keys: self.keys().into(),
            lengths: self.lengths().into(),
            width: layout.width,
            values: self.values().into(),
            weights: layout
                .weight_width
                .map(|width| Weights { width, values: self.weights().into() }),
        }
        .serialize(serializer)
    }
}

/// Loading makes every check that building does.
impl<'de, L: Integer, V: Element + DeserializeOwned, W: Element + DeserializeOwned> Deserialize<'de>
    for KeyedBatch<L, V, W>
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Stored::deserialize(deserializer)?.build().map_err(D::Error::custom)
    }
}

impl<L: Integer, V: Element, W: Element> Stored<'_, L, V, W> {
    fn build(self) -> Result<KeyedBatch<L, V, W>> {
        if self.weights.is_none() && size_of::<W>() > 0 {
            let requirement = "be present, to load a weighted batch";
            return Err(Error::new(Constraint::Consistent, "weights", "absent", requirement));
        }
        let weight_width = self.weights.as_ref().map(|weights| weights.width);
        let weights = self.weights.map_or(Vec::new(), |weights| weights.values.into_owned());
        let parts = (self.lengths.into_owned(), self.values.into_owned(), weights);
        KeyedBatch::with_widths(Keys::new(self.keys.into_owned())?, self.width, weight_width, parts)
    }
}
