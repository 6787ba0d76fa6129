//! Which columns go where.

use std::ops::Range;

use crate::{Constraint, DType, Error, Result, check, reference};

/// Columns that are copied from one input to one output, in every row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    /// The input that has them.
    pub input: usize,
    /// The first of them in the input.
    pub input_start: usize,
    /// The output that gets them.
    pub output: usize,
    /// The first of them in the output.
    pub output_start: usize,
    /// How many there are.
    pub width: usize,
}

/// Columns of one output that have the same sources.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// The output.
    pub output: usize,
    /// The first column.
    pub start: usize,
    /// The number of columns, at least 1.
    pub width: usize,
    /// Its part of [`Regroup::sources`]. No source gives zeros, one a copy, several their sum.
    pub sources: Range<usize>,
}

/// Where one term of a [`Span`] starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    /// The input.
    pub input: usize,
    /// The first column.
    pub start: usize,
}

/// A checked plan that makes the columns of some matrices from those of others.
///
/// ```
/// use serrate_core::regroup::Regroup;
///
/// let (user, item) = ([("age", 4), ("city", 8)], [("brand", 16)]);
/// let plan = Regroup::by_key(&[&user, &item], &[&["brand", "age"], &["city"]])?;
/// assert_eq!((plan.input_widths(), plan.output_widths()), (&[12, 16][..], &[20, 8][..]));
/// # Ok::<(), serrate_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Regroup {
    input_widths: Vec<usize>,
    output_widths: Vec<usize>,
    /// In the caller's order, which is the order of a gradient's additions.
    blocks: Vec<Block>,
    spans: Vec<Span>,
    sources: Vec<Source>,
}

impl Regroup {
    /// Copies `blocks`, which must cover each output exactly. They may repeat and omit inputs.
    pub fn new(input_widths: &[usize], output_widths: &[usize], blocks: &[Block]) -> Result<Self> {
        for (name, widths) in [("input_widths", input_widths), ("output_widths", output_widths)] {
            check::fits(name, widths.iter().map(|&width| width as i128).sum(), DType::I64)?;
        }
        for (i, block) in blocks.iter().enumerate() {
            check_side("input", block.input, block.input_start, block.width, input_widths)
                .and_then(|()| {
                    let Block { output, output_start, width, .. } = *block;
                    check_side("output", output, output_start, width, output_widths)
                })
                .map_err(|error| error.at(i))?;
        }
        let mut sorted: Vec<_> = blocks.iter().enumerate().filter(|(_, b)| b.width > 0).collect();
        sorted.sort_by_key(|(_, block)| (block.output, block.output_start));

        let mut plan = Self::empty(input_widths, output_widths, blocks.to_vec());
        let mut covered = vec![0; output_widths.len()];
        for (i, block) in sorted {
            let Block { input, input_start: start, output, output_start, width } = *block;
            if output_start != covered[output] {
                let value = format!("at column {output_start} of output {output}");
                let requirement =
                    format!("be at column {}, with no gap or overlap", covered[output]);
                return Err(Error::new(Constraint::Consistent, "blocks", value, requirement).at(i));
            }
            covered[output] += width;
            plan.push(output, output_start, width, [Source { input, start }].into_iter())?;
        }
        for (output, (&width, covered)) in output_widths.iter().zip(covered).enumerate() {
            check::equal("output_widths", width as i128, covered as i128, "what its blocks cover")
                .map_err(|error| error.at(output))?;
        }
        Ok(plan)
    }

    fn empty(input_widths: &[usize], output_widths: &[usize], blocks: Vec<Block>) -> Self {
        Self {
            input_widths: input_widths.to_vec(),
            output_widths: output_widths.to_vec(),
            spans: Vec::with_capacity(blocks.len()),
            sources: Vec::with_capacity(blocks.len()),
            blocks,
        }
    }

    /// Adds the next span, or widens the last one if all of its sources run on.
    fn push(
        &mut self,
        output: usize,
        start: usize,
        width: usize,
        sources: impl ExactSizeIterator<Item = Source> + Clone,
    ) -> Result<()> {
        if let Some(last) = self.spans.last_mut().filter(|last| last.output == output) {
            let next = |source: &Source| Source { start: source.start + last.width, ..*source };
            if self.sources[last.sources.clone()].iter().map(next).eq(sources.clone()) {
                last.width += width;
                return Ok(());
            }
        }
        let (first, end) = (self.sources.len(), self.sources.len() + sources.len());
        (self.sources.try_reserve(sources.len()))
            .map_err(|_| Error::allocation("plan", end * size_of::<Source>()))?;
        self.sources.extend(sources);
        self.spans.push(Span { output, start, width, sources: first..end });
        Ok(())
    }

    /// The plan that takes the gradients of the outputs to those of the inputs.
    ///
    /// A column that was left out gets zero. One that was repeated gets a sum, in the order of the
    /// blocks. For a permutation, this is its inverse.
    pub fn gradient(&self) -> Result<Self> {
        let flip = |block: &Block| Block {
            input: block.output,
            input_start: block.output_start,
            output: block.input,
            output_start: block.input_start,
            width: block.width,
        };
        let blocks: Vec<_> = self.blocks.iter().map(flip).collect();
        let mut plan = Self::empty(&self.output_widths, &self.input_widths, blocks.clone());

        // Sweeps over every column at which an output ends, or a block starts or ends.
        let mut edges = reference::zeros(2 * blocks.len() + plan.output_widths.len())?;
        edges.clear();
        for (i, block) in blocks.iter().enumerate().filter(|(_, block)| block.width > 0) {
            edges.extend([0, block.width].map(|at| [block.output, block.output_start + at, i]));
        }
        let ends = plan.output_widths.iter().enumerate();
        edges.extend(ends.map(|(output, &width)| [output, width, usize::MAX]));
        edges.sort_unstable();

        let (mut open, mut start) = (Vec::<usize>::new(), 0);
        for [output, column, block] in edges {
            let source = |&i: &usize| Source {
                input: blocks[i].input,
                start: blocks[i].input_start + (start - blocks[i].output_start),
            };
            if column > start {
                plan.push(output, start, column - start, open.iter().map(source))?;
            }
            start = if block == usize::MAX { 0 } else { column };
            match open.binary_search(&block) {
                Ok(at) => drop(open.remove(at)),
                Err(at) if block != usize::MAX => open.insert(at, block),
                Err(_) => {}
            }
        }
        Ok(plan)
    }

    /// The number of columns of each input.
    pub fn input_widths(&self) -> &[usize] {
        &self.input_widths
    }

    /// The number of columns of each output.
    pub fn output_widths(&self) -> &[usize] {
        &self.output_widths
    }

    /// The blocks, as they were given.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// What kernels run: spans that cover the outputs exactly, by output and then by column.
    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    /// The terms of all the spans.
    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// Whether any span is a sum, which only floats can be.
    pub fn adds(&self) -> bool {
        self.spans.iter().any(|span| span.sources.len() > 1)
    }
}

fn check_side(side: &str, index: usize, start: usize, len: usize, widths: &[usize]) -> Result<()> {
    let end = start as u128 + len as u128;
    let requirement = match widths.get(index) {
        Some(&width) if end <= width as u128 => return Ok(()),
        Some(width) => format!("lie within its {width} columns"),
        None => format!("name an {side} in 0..{}", widths.len()),
    };
    let value = format!("columns {start}..{end} of {side} {index}");
    Err(Error::new(Constraint::InRange, "blocks", value, requirement))
}
