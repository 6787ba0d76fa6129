//! Plans from permutations, from names, and from FBGEMM's tensors.

use std::collections::HashMap;

use super::{Block, Regroup};
use crate::permute::InvertCall;
use crate::{Array, Constraint, Error, Input, Integer, Result, check};

/// The columns of a row of `permutes`.
const PERMUTE_COLUMNS: usize = 6;

impl Regroup {
    /// One input with features of these `widths`; feature `i` of the one output is `permute[i]`.
    pub fn permutation<P: Integer>(widths: &[usize], permute: &[P]) -> Result<Self> {
        let mut offsets = vec![0];
        for &width in widths {
            let end = i128::from(offsets[offsets.len() - 1]) + width as i128;
            offsets.push(check::fits("widths", end, crate::DType::I64)?);
        }
        Self::permuted(offsets.array(), permute.array())
    }

    /// Each output is the features that one of `groups` names. An input lists names and widths.
    ///
    /// If several features have one name, the first is used.
    pub fn by_key<K: AsRef<str>>(inputs: &[&[(K, usize)]], groups: &[&[K]]) -> Result<Self> {
        let (mut places, mut input_widths) = (HashMap::new(), vec![0usize; inputs.len()]);
        for (input, features) in inputs.iter().enumerate() {
            for (key, width) in *features {
                places.entry(key.as_ref()).or_insert((input, input_widths[input], *width));
                input_widths[input] = input_widths[input].saturating_add(*width);
            }
        }
        let (mut blocks, mut output_widths) = (Vec::new(), vec![0usize; groups.len()]);
        for (output, keys) in groups.iter().enumerate() {
            for (i, key) in keys.iter().map(K::as_ref).enumerate() {
                let &(input, input_start, width) = places.get(key).ok_or_else(|| {
                    let requirement = "be a key of one of the inputs";
                    Error::new(Constraint::InRange, "groups", key, requirement).at(i).at(output)
                })?;
                let output_start = output_widths[output];
                blocks.push(Block { input, input_start, output, output_start, width });
                output_widths[output] = output_start.saturating_add(width);
            }
        }
        Self::new(&input_widths, &output_widths, &blocks)
    }

    /// The plan of `permute_pooled_embs`, from its four lists. They must agree with each other.
    pub fn from_pooled_lists(
        offset_dim_list: Array<'_>,
        permute_list: Array<'_>,
        inv_offset_dim_list: Array<'_>,
        inv_permute_list: Array<'_>,
    ) -> Result<Self> {
        let names = [("offsets", "offset_dim_list"), ("permute", "permute_list")];
        let plan = Self::permuted(offset_dim_list, permute_list).map_err(|e| e.rename(&names))?;
        let features = permute_list.len();
        check::integers("inv_offset_dim_list", inv_offset_dim_list)?;
        check::integers("inv_permute_list", inv_permute_list)?;
        let (offsets, inverse) = (inv_offset_dim_list.ints(), inv_permute_list.ints());
        check::count("inv_offset_dim_list", offsets.len(), features + 1, "one more than features")?;
        check::count("inv_permute_list", inverse.len(), features, "one per feature")?;
        let starts = plan.blocks().iter().map(|block| block.output_start);
        for (i, start) in starts.chain([plan.output_widths()[0]]).enumerate() {
            let what = "the width of the permuted features before it";
            check::equal("inv_offset_dim_list", offsets.get(i).into(), start as i128, what)
                .map_err(|error| error.at(i))?;
        }
        for (i, feature) in permute_list.ints().iter().enumerate() {
            let (found, what) = (inverse.get(feature as usize), "its place in permute_list");
            check::equal("inv_permute_list", found.into(), i as i128, what)
                .map_err(|error| error.at(feature as usize))?;
        }
        Ok(plan)
    }

    fn permuted(offsets: Array<'_>, permute: Array<'_>) -> Result<Self> {
        check::integers("offsets", offsets)?;
        let call = InvertCall::new(permute)?;
        let (offsets, features) = (offsets.ints(), offsets.len().saturating_sub(1));
        check::count("offsets", offsets.len(), features + 1, "one more than features")?;
        check::count("permute", permute.len(), features, "one per feature")?;
        crate::range::RangeCall::<crate::Host>::check_first_offset(offsets.get(0))?;
        check::offsets("offsets", offsets)?;
        call.check()?;
        let mut end = 0;
        let block = |feature: i64| {
            let input_start = offsets.get(feature as usize) as usize;
            let width = offsets.get(feature as usize + 1) as usize - input_start;
            end += width;
            Block { input: 0, input_start, output: 0, output_start: end - width, width }
        };
        let blocks: Vec<_> = permute.ints().iter().map(block).collect();
        Self::new(&[end], &[end], &blocks)
    }

    /// The plan of `permute_multi_embedding`, from the widths and its `permutes` table.
    ///
    /// A row is input, output, input start, output start, width, and a link that is not needed.
    pub fn from_permutes(
        permutes: Array<'_>,
        in_shapes: Array<'_>,
        out_shapes: Array<'_>,
    ) -> Result<Self> {
        let sizes = |name, array: Array<'_>| -> Result<Vec<usize>> {
            check::integers(name, array)?;
            check::lengths(name, array.ints())?;
            Ok(array.ints().iter().map(|size| size as usize).collect())
        };
        let (inputs, outputs) = (sizes("in_shapes", in_shapes)?, sizes("out_shapes", out_shapes)?);
        check::integers("permutes", permutes)?;
        check::count_multiple("permutes", permutes.len(), PERMUTE_COLUMNS, "the row width")?;
        let block = |row: usize| {
            let field = |column: usize| {
                check::non_negative("permutes", permutes.ints().get(row * PERMUTE_COLUMNS + column))
                    .map_err(|error| error.at(column).at(row))
            };
            let (input, output, input_start) = (field(0)?, field(1)?, field(2)?);
            Ok(Block { input, output, input_start, output_start: field(3)?, width: field(4)? })
        };
        let blocks: Vec<_> =
            (0..permutes.len() / PERMUTE_COLUMNS).map(block).collect::<Result<_>>()?;
        let names = [
            ("blocks", "permutes"),
            ("input_widths", "in_shapes"),
            ("output_widths", "out_shapes"),
        ];
        Self::new(&inputs, &outputs, &blocks).map_err(|error| error.rename(&names))
    }

    /// The blocks as a `permutes` table, with the links that FBGEMM's own gradient follows.
    ///
    /// A link is the next row that has the same source columns, or the number of rows after the
    /// last. It is negated in all but the first such row, and 0 in a row that has no other.
    pub fn to_permutes(&self) -> Vec<[i64; PERMUTE_COLUMNS]> {
        let (mut rows, mut latest) = (Vec::<[i64; PERMUTE_COLUMNS]>::new(), HashMap::new());
        for (i, block) in self.blocks().iter().enumerate() {
            let Block { input, input_start, output, output_start, width } = *block;
            let mut row = [input, output, input_start, output_start, width, 0].map(|n| n as i64);
            if let Some(earlier) = latest.insert((input, input_start, width), i) {
                let link = &mut rows[earlier][5];
                *link = if *link == 0 { i as i64 } else { -(i as i64) };
                row[5] = -(self.blocks().len() as i64);
            }
            rows.push(row);
        }
        rows
    }
}
