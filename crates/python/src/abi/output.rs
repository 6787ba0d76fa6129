//! New tensors, allocated by torch so that they are ordinary ones.

use serrate_core::{Constraint, DType, check};
use smallvec::SmallVec;

use super::dtype::ScalarType;
use super::shim::{Slot, fetch, shim};
use super::stack::{Value, dispatch};
use super::{Layout, Place, Tensor};
use crate::{Error, Result};

/// A result that is allocated when its kernel knows how large it is.
pub struct Output<'a> {
    model: &'a Tensor,
    scalar_type: ScalarType,
    shape: SmallVec<[usize; 4]>,
    /// Whether the kernel decides the first dimension.
    open: bool,
    layout: Layout,
    tensor: Option<Tensor>,
}

impl<'a> Output<'a> {
    /// A result of this `shape`, with the type, device and any quantization of `model`.
    pub fn shaped(model: &'a Tensor, shape: &[usize]) -> Self {
        let (scalar_type, shape) = (model.scalar_type, SmallVec::from_slice(shape));
        Self { model, scalar_type, shape, open: false, layout: Layout::RowMajor, tensor: None }
    }

    /// A result with the shape of `model` too.
    pub fn like(model: &'a Tensor) -> Self {
        Self::shaped(model, model.shape())
    }

    /// A vector of as many elements as the kernel writes.
    pub fn vector(model: &'a Tensor) -> Self {
        Self { open: true, ..Self::shaped(model, &[0]) }
    }

    /// As many rows like those of `model` as the kernel writes. Rows of no elements cannot be
    /// counted that way: see [`finish_with_rows`](Self::finish_with_rows).
    pub fn rows(model: &'a Tensor) -> Self {
        Self::rows_of(model, model.shape().get(1..).unwrap_or_default())
    }

    /// [`rows`](Self::rows) of another shape than the model's.
    pub fn rows_of(model: &'a Tensor, row_shape: &[usize]) -> Self {
        let mut output = Self::vector(model);
        output.shape.extend_from_slice(row_shape);
        output
    }

    /// Gives it another element type than the model's.
    ///
    /// # Panics
    ///
    /// If `dtype` is opaque.
    #[must_use]
    pub fn of_type(self, dtype: DType) -> Self {
        Self { scalar_type: ScalarType::of(dtype).expect("a type that torch has"), ..self }
    }

    /// Says in which order the kernel writes the elements.
    #[must_use]
    pub fn in_layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// Allocates `bytes` uninitialised bytes, which stay at the returned address while `self` does
    /// not change. The model must be at `place`.
    pub fn allocate(&mut self, place: Place, bytes: usize) -> serrate_core::Result<*mut u8> {
        if place != self.model.place() {
            let (name, found) = (self.model.name(), format!("on {}", self.model.place()));
            let requirement = format!("be on {place}");
            return Err(serrate_core::Error::new(Constraint::Consistent, name, found, requirement));
        }
        let element = self.scalar_type.dtype().size();
        if self.open {
            let row = check::size("output", &self.shape[1..])?.saturating_mul(element);
            self.shape[0] = bytes.checked_div(row).unwrap_or(0);
        }
        let expected = check::size("output", &self.shape)?.saturating_mul(element);
        check::count("output", bytes, expected, "the bytes of its shape")?;
        let tensor = self.model.new_empty(self.scalar_type, place, &self.shape, self.layout);
        let start = tensor.and_then(|tensor| {
            let handle = self.tensor.insert(tensor).handle();
            // SAFETY: the tensor is live.
            fetch(|out| unsafe { (shim().mutable_data)(handle, out) })
        });
        start
            .map(|start| start.cast())
            .map_err(|_| serrate_core::Error::allocation("output", bytes))
    }

    /// The tensor, once its kernel has succeeded.
    pub fn finish(self) -> Result<Tensor> {
        self.tensor.ok_or_else(|| Error::new("a bug in serrate: an output was not written"))
    }

    /// [`finish`](Self::finish), which asks for the number of `rows` if they have no elements.
    pub fn finish_with_rows(mut self, rows: impl FnOnce() -> Result<usize>) -> Result<Tensor> {
        if !(self.open && self.shape[1..].contains(&0)) {
            return self.finish();
        }
        self.shape[0] = rows()?;
        self.model.new_empty(self.scalar_type, self.model.place(), &self.shape, self.layout)
    }
}

impl Tensor {
    /// An uninitialised tensor. A quantized one has the scale, zero point and device of `self`.
    pub(super) fn new_empty(
        &self,
        scalar_type: ScalarType,
        place: Place,
        shape: &[usize],
        layout: Layout,
    ) -> Result<Self> {
        let sizes = shape.iter().map(|&size| i64::try_from(size).unwrap_or(i64::MAX));
        let sizes: SmallVec<[i64; 4]> = sizes.collect();
        if scalar_type.is_quantized() {
            return self.new_quantized(&sizes, layout);
        }
        let (mut strides, mut stride) = (sizes.clone(), 1_i64);
        for axis in layout.axes(sizes.len()).rev() {
            strides[axis] = stride;
            stride = stride.saturating_mul(sizes[axis].max(1));
        }
        let (shim, mut handle) = (shim(), std::ptr::null_mut());
        // SAFETY: there is a size and a stride for each dimension. On success the handle is ours.
        unsafe {
            let (kind, index) = match place {
                Place::Host => ((shim.cpu)(), -1),
                Place::Accelerator(kind, index) => (kind, index),
            };
            let (rank, sizes, strides) = (sizes.len() as i64, sizes.as_ptr(), strides.as_ptr());
            let number = scalar_type.0;
            let status =
                (shim.empty_strided)(rank, sizes, strides, number, kind, index, &raw mut handle);
            shim.ok(status, || format!("allocate {} of shape {shape:?}", self.name()))?;
            Self::take(handle as Slot, self.name())
        }
    }

    /// `empty_quantized` refuses a memory format, so any layout but row-major is a view of a tensor
    /// that has its axes in memory order.
    fn new_quantized(&self, sizes: &[i64], layout: Layout) -> Result<Self> {
        let axes: Vec<_> = layout.axes(sizes.len()).collect();
        let sizes: Vec<_> = axes.iter().map(|&axis| sizes[axis]).collect();
        let mut stack = [sizes.give()?, self.share()?.give()?, 0, 0, 0, 0, 0];
        // SAFETY: the schemas are `empty_quantized(int[], Tensor, five optionals) -> Tensor` and
        // `permute(Tensor, int[]) -> Tensor`.
        unsafe {
            dispatch(c"aten::empty_quantized", &mut stack)?;
            if !axes.is_sorted() {
                let mut back = vec![0; axes.len()];
                axes.iter().zip(0_i64..).for_each(|(&axis, position)| back[axis] = position);
                stack[1] = back.give()?;
                dispatch(c"aten::permute", &mut stack)?;
            }
            Self::take(stack[0], self.name())
        }
    }
}
