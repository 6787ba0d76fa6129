//! The arguments of the regroup kernel, and their constraints.

use super::Regroup;
use crate::accumulate::FLOATS;
use crate::{Constraint, DType, Error, Host, Memory, Result, Rows, check};

/// A [`Regroup`] of row-major matrices. Making the call checks everything.
#[derive(Clone, Debug)]
pub struct RegroupCall<'a, M: Memory = Host> {
    plan: &'a Regroup,
    inputs: Vec<Rows<'a, M>>,
}

impl<'a, M: Memory> RegroupCall<'a, M> {
    /// `inputs` have the plan's widths, and share one type and one number of rows.
    pub fn new(plan: &'a Regroup, inputs: Vec<Rows<'a, M>>) -> Result<Self> {
        check::count("inputs", inputs.len(), plan.input_widths().len(), "as the plan has")?;
        let Some(first) = inputs.first() else {
            return Err(Error::new(Constraint::Count, "inputs", 0, "have at least 1"));
        };
        let (rows, dtype) = (first.count(), first.array().dtype());
        for (i, (input, &width)) in inputs.iter().zip(plan.input_widths()).enumerate() {
            check::dtype("inputs", input.array().dtype(), &[dtype]).map_err(|error| error.at(i))?;
            if (input.count(), input.width()) != (rows, width) {
                let shape = format!("[{}, {}]", input.count(), input.width());
                let requirement = format!("have shape [{rows}, {width}]");
                return Err(Error::new(Constraint::Shape, "inputs", shape, requirement).at(i));
            }
        }
        if plan.adds() {
            check::dtype("inputs", dtype, &FLOATS)?;
        }
        check::size("output", &[rows, plan.output_widths().iter().sum(), dtype.size()])?;
        Ok(Self { plan, inputs })
    }

    /// The plan.
    pub fn plan(&self) -> &'a Regroup {
        self.plan
    }

    /// The inputs.
    pub fn inputs(&self) -> &[Rows<'a, M>] {
        &self.inputs
    }

    /// The number of rows of every input and output.
    pub fn rows(&self) -> usize {
        self.inputs[0].count()
    }

    /// The type of every input and output.
    pub fn dtype(&self) -> DType {
        self.inputs[0].array().dtype()
    }

    /// Checks that a kernel was given `count` places to write: one per output.
    pub fn check_outputs(&self, count: usize) -> Result<()> {
        check::count("outputs", count, self.plan.output_widths().len(), "as the plan has")
    }
}
