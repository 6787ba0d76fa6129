//! The arguments of the pad and unpad kernels, and their constraints.

use half::{bf16, f16};

use super::Nest;
use crate::{Array, Constraint, DType, Error, Host, Memory, Result, Rows, check};

/// Jagged rows to dense ones. The output has the type of the values.
#[derive(Clone, Copy, Debug)]
pub struct PadCall<'a, M: Memory = Host> {
    nest: Nest<'a, M>,
    values: Rows<'a, M>,
    padding: &'a [u8],
    output_bytes: usize,
}

impl<'a, M: Memory> PadCall<'a, M> {
    /// `padding` is the bytes of one element, on the host; see [`padding_bytes`].
    pub fn new(nest: Nest<'a, M>, values: Rows<'a, M>, padding: &'a [u8]) -> Result<Self> {
        let size = values.array().dtype().size();
        check::count("padding", padding.len(), size, "the bytes of one element")?;
        let output_bytes = check::size("output", &[nest.slots(), values.row_bytes()])?;
        Ok(Self { nest, values, padding, output_bytes })
    }

    /// The bags, and the dense shape.
    pub fn nest(&self) -> &Nest<'a, M> {
        &self.nest
    }

    /// The rows. There may be more than the bags cover.
    pub fn values(&self) -> Rows<'a, M> {
        self.values
    }

    /// The bytes of the element that fills the slots which have no value.
    pub fn padding(&self) -> &'a [u8] {
        self.padding
    }

    /// The size of the output.
    pub fn output_bytes(&self) -> usize {
        self.output_bytes
    }
}

impl PadCall<'_> {
    /// Checks the bags.
    pub fn check(&self) -> Result<()> {
        self.nest.check(Some(self.values.count())).map(drop)
    }
}

/// Dense rows to jagged ones; a row that has no slot is zero. The output has the dense type.
#[derive(Clone, Copy, Debug)]
pub struct UnpadCall<'a, M: Memory = Host> {
    nest: Nest<'a, M>,
    dense: Rows<'a, M>,
    total: Option<usize>,
}

impl<'a, M: Memory> UnpadCall<'a, M> {
    /// `dense` has a row of `width` for each slot. The output has `total` rows, or by default ends
    /// with the last bag; given `total`, a device need not be waited for.
    pub fn new(
        nest: Nest<'a, M>,
        dense: Array<'a, M>,
        width: usize,
        total: Option<usize>,
    ) -> Result<Self> {
        Ok(Self { nest, dense: Rows::new("dense", dense, nest.slots(), width)?, total })
    }

    /// The bags, and the dense shape.
    pub fn nest(&self) -> &Nest<'a, M> {
        &self.nest
    }

    /// A row for each slot.
    pub fn dense(&self) -> Rows<'a, M> {
        self.dense
    }

    /// The number of output rows, if it is given.
    pub fn total(&self) -> Option<usize> {
        self.total
    }
}

impl UnpadCall<'_> {
    /// Checks the bags, and returns the number of output rows.
    pub fn check(&self) -> Result<usize> {
        self.nest.check(self.total).map(|end| self.total.unwrap_or(end))
    }
}

/// `value` as an element of `dtype`, in the first bytes of the result.
///
/// Floats are rounded, the 16-bit ones by way of `f32`. Integers are cut toward zero, and must fit.
pub fn padding_bytes(value: f64, dtype: DType) -> Result<[u8; 8]> {
    let bits: u64 = match dtype {
        DType::F16 => f16::from_f32(value as f32).to_bits().into(),
        DType::BF16 => bf16::from_f32(value as f32).to_bits().into(),
        DType::F32 => (value as f32).to_bits().into(),
        DType::F64 => value.to_bits(),
        DType::Opaque(_) if value == 0.0 => 0,
        DType::Opaque(_) => {
            let requirement = format!("be 0 for values of type {dtype}");
            return Err(Error::new(Constraint::InRange, "padding_value", value, requirement));
        }
        integer => {
            let signed = matches!(integer, DType::I8 | DType::I16 | DType::I32 | DType::I64);
            let end = 1i128 << (8 * integer.size() - usize::from(signed));
            if value.is_nan() || !(if signed { -end } else { 0 }..end).contains(&(value as i128)) {
                let (value, requirement) = (format!("{value:?}"), format!("fit in {dtype}"));
                return Err(Error::new(Constraint::InRange, "padding_value", value, requirement));
            }
            value as i128 as u64
        }
    };
    Ok(bits.to_le_bytes())
}
