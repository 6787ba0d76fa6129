//! A keyed batch as text.

use std::fmt::{self, Debug, Display, Formatter};

use super::KeyedBatch;
use crate::{Element, Integer};

/// The most bags of a feature, and values of a bag, that are shown without `{:#}`.
const SHOWN: usize = 8;

/// One line per key. A weight follows its value after `*`. Long features and bags are cut short,
/// unless the format is `{:#}`.
impl<L: Integer, V: Element, W: Element> Display for KeyedBatch<L, V, W> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let limit = if f.alternate() { usize::MAX } else { SHOWN };
        let label = |key: &str| format!("{}:", key.escape_debug());
        let widest = self.keys().iter().map(|key| label(key).chars().count()).max();
        let Some(column) = widest.map(|widest| widest.min(64)) else {
            return f.write_str("(no keys)");
        };
        for (line, (key, feature)) in self.iter().enumerate() {
            write!(f, "{}{:column$} ", if line > 0 { "\n" } else { "" }, label(key))?;
            let (lengths, mut start) = (feature.lengths(), 0);
            list(f, lengths.len(), limit, |f, bag| {
                let length = lengths[bag].bits() as usize;
                start += length;
                list(f, length, limit, |f, position| {
                    let value = start - length + position;
                    row(f, feature.values(), value, feature.width())?;
                    feature.weight_width().map_or(Ok(()), |width| {
                        f.write_str("*")?;
                        row(f, feature.weights(), value, width)
                    })
                })
            })?;
        }
        Ok(())
    }
}

/// The first `limit` of `count` items, in brackets.
fn list(
    f: &mut Formatter<'_>,
    count: usize,
    limit: usize,
    mut item: impl FnMut(&mut Formatter<'_>, usize) -> fmt::Result,
) -> fmt::Result {
    f.write_str("[")?;
    for index in 0..count.min(limit) {
        f.write_str(if index > 0 { ", " } else { "" })?;
        item(f, index)?;
    }
    if count > limit {
        write!(f, ", ... {} more", count - limit)?;
    }
    f.write_str("]")
}

fn row<T: Debug>(f: &mut Formatter<'_>, all: &[T], index: usize, width: usize) -> fmt::Result {
    match &all[index * width..][..width] {
        [single] => write!(f, "{single:?}"),
        row => write!(f, "{row:?}"),
    }
}
