//! An owned reference to a torch tensor.

use std::cell::OnceCell;
use std::ffi::c_void;
use std::fmt;

use serrate_core::{Constraint, DType};

use super::dtype::ScalarType;
use super::shim::{Handle, Slot, fetch, shim};
use super::stack::{Value, dispatch};
use crate::{Error, Result};

/// Where a tensor's elements live.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Ordinary memory.
    Host,
    /// An accelerator, by torch's number for its kind, and its index.
    Accelerator(i32, i32),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("the CPU"),
            Self::Accelerator(_, index) => write!(f, "GPU {index}"),
        }
    }
}

/// The order of a dense tensor's axes in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// The order of the shape.
    RowMajor,
    /// The same, but with this axis innermost: 1 for torch's `channels_last`.
    AxisLast(usize),
}

impl Layout {
    /// The axes of a tensor of this `rank`, outermost first.
    pub(super) fn axes(self, rank: usize) -> impl DoubleEndedIterator<Item = usize> {
        let last = match self {
            Self::AxisLast(axis) if axis < rank => Some(axis),
            _ => None,
        };
        (0..rank).filter(move |&axis| Some(axis) != last).chain(last)
    }
}

struct Owned(Handle);

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and is not used again.
        unsafe { (shim().delete_tensor)(self.0) };
    }
}

/// An argument or a result. A [`Device`](crate::Device) lends its elements to a kernel.
///
/// It is small, as a call moves dozens of them: what torch can answer quickly is not stored.
pub struct Tensor {
    handle: Owned,
    name: &'static str,
    pub(super) scalar_type: ScalarType,
    place: Place,
    /// Torch's own sizes, which stay put unless the caller resizes a tensor during the call.
    shape: *const [usize],
    layout: Layout,
    /// What kernels read if they cannot read the tensor itself.
    copy: OnceCell<Box<Tensor>>,
}

impl Tensor {
    pub(super) fn handle(&self) -> Handle {
        self.handle.0
    }

    /// The name of the argument.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The element type. That of a quantized tensor is the type of its codes.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.scalar_type.dtype()
    }

    /// Where the elements live.
    pub fn place(&self) -> Place {
        self.place
    }

    /// The size of each dimension.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        // SAFETY: the sizes belong to the tensor, which our handle keeps alive.
        unsafe { &*self.shape }
    }

    /// The shape, which must have `RANK` dimensions.
    pub fn dims<const RANK: usize>(&self) -> Result<[usize; RANK]> {
        let plural = if RANK == 1 { "" } else { "s" };
        (self.shape().try_into())
            .map_err(|_| self.wrong_shape(format!("have {RANK} dimension{plural}")))
    }

    /// The number of elements.
    pub fn numel(&self) -> usize {
        self.shape().iter().fold(1, |count, &size| count.saturating_mul(size))
    }

    /// The error "`name` has shape `[..]`, but must `requirement`".
    pub fn wrong_shape(&self, requirement: impl Into<String>) -> Error {
        let shape = format!("{:?}", self.shape());
        serrate_core::Error::new(Constraint::Shape, self.name, shape, requirement).into()
    }

    /// The error "`name` has type `bool`, but must `requirement`".
    pub fn wrong_type(&self, requirement: impl Into<String>) -> Error {
        let name = self.scalar_type.name();
        serrate_core::Error::new(Constraint::DType, self.name, name, requirement).into()
    }

    /// The step between neighbours in each dimension, in elements.
    pub fn strides(&self) -> Result<&[usize]> {
        // SAFETY: the tensor is live, and has a stride for each dimension; none is negative.
        unsafe { Ok(dims(fetch(|out| (shim().strides)(self.handle(), out))?, self.shape().len())) }
    }

    /// Makes kernels see the elements in `layout`, whatever the tensor's own strides.
    #[must_use]
    pub fn in_layout(self, layout: Layout) -> Self {
        Self { layout, copy: OnceCell::new(), ..self }
    }

    /// Another reference to the same tensor.
    pub(super) fn share(&self) -> Result<Self> {
        // SAFETY: the tensor is live, and the new handle is ours.
        unsafe {
            Self::take(fetch(|out| (shim().share_tensor)(self.handle(), out))? as Slot, self.name)
        }
    }

    /// Whether it is quantized, with one scale and zero point or with one for each channel.
    pub fn is_quantized(&self) -> bool {
        self.scalar_type.is_quantized()
    }

    /// Whether it is quantized with one scale and zero point.
    pub fn is_quantized_per_tensor(&self) -> bool {
        let ask = |slot| {
            // SAFETY: the schema is `q_zero_point(Tensor) -> int`, and other schemes fail it.
            unsafe { dispatch(c"aten::q_zero_point", &mut [slot]) }
        };
        self.is_quantized() && self.share().and_then(Value::give).and_then(ask).is_ok()
    }

    /// A dense copy at `place`.
    pub fn copy_to(&self, place: Place) -> Result<Self> {
        self.if_dense()?;
        let copy = self.new_empty(self.scalar_type, place, self.shape(), self.layout)?;
        // SAFETY: both tensors are live.
        let status = unsafe { (shim().copy)(copy.handle(), self.handle(), 0) };
        shim().ok(status, || format!("copy {}", self.name))?;
        Ok(copy.in_layout(self.layout))
    }

    /// The address and size in bytes of the elements, dense and aligned, which stay there while
    /// `self` lives. They must be at `place`, except that the host can have a copy of any tensor.
    #[inline]
    pub fn dense(&self, place: Place) -> Result<(*const u8, usize)> {
        if place == self.place
            && let Some(dense) = self.if_dense()?
        {
            return Ok(dense);
        }
        self.dense_copy(place)
    }

    #[cold]
    fn dense_copy(&self, place: Place) -> Result<(*const u8, usize)> {
        let (name, found) = (self.name, self.place);
        if place != found && place != Place::Host {
            return Err(Error::new(format!("{name} is on {found}, but must be on {place}")));
        }
        if self.copy.get().is_none() {
            _ = self.copy.set(Box::new(self.copy_to(place)?));
        }
        let copy = self.copy.get().filter(|copy| copy.place == place);
        let dense = copy.map(|copy| copy.if_dense()).transpose()?.flatten();
        dense.ok_or_else(|| Error::new(format!("{name} is read on two devices")))
    }

    /// The address and size of the elements, if they are aligned and dense in our layout. It is an
    /// error if they are not within the storage, which can be resized under a tensor.
    fn if_dense(&self) -> Result<Option<(*const u8, usize)>> {
        let (shape, strides, dtype) = (self.shape(), self.strides()?, self.dtype());
        if shape.contains(&0) {
            return Ok(Some((std::ptr::null(), 0)));
        }
        let (shim, handle) = (shim(), self.handle());
        // SAFETY: the tensor is live.
        let (start, offset, size) = unsafe {
            let start = fetch(|out| (shim.const_data)(handle, out))?;
            let offset = fetch(|out| (shim.storage_offset)(handle, out))?;
            (start, offset as usize, fetch(|out| (shim.storage_size)(handle, out))? as usize)
        };
        let (mut end, mut count, mut is_dense) = (offset + 1, 1_usize, true);
        for axis in self.layout.axes(shape.len()).rev() {
            is_dense &= shape[axis] == 1 || strides[axis] == count;
            count = count.saturating_mul(shape[axis]);
            end = end.saturating_add((shape[axis] - 1).saturating_mul(strides[axis]));
        }
        let needed = end.saturating_mul(dtype.size());
        if needed > size || start.is_null() {
            return Err(self.outside_storage(needed, if start.is_null() { 0 } else { size }));
        }
        let is_aligned = start.addr() & (dtype.align() - 1) == 0;
        Ok((is_dense && is_aligned).then(|| (start.cast(), count * dtype.size())))
    }

    #[cold]
    fn outside_storage(&self, needed: usize, size: usize) -> Error {
        Error::new(format!("{} spans {needed} bytes, but its storage has {size}", self.name))
    }
}

/// # Safety
///
/// `start` points to `rank` numbers that are not negative, and that outlive `'a`.
unsafe fn dims<'a>(start: *const i64, rank: usize) -> &'a [usize] {
    const { assert!(size_of::<usize>() == size_of::<i64>(), "torch needs a 64-bit target") };
    // SAFETY: the caller's promise, and the two types have one layout.
    if rank == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start.cast(), rank) } }
}

impl Value for Tensor {
    fn schema_type() -> String {
        "Tensor".to_owned()
    }

    #[inline(always)]
    unsafe fn take(slot: Slot, name: &'static str) -> Result<Self> {
        // SAFETY: the contracts are the same.
        let tensor = unsafe { Self::take_optional(slot, name) }?;
        tensor.ok_or_else(|| Error::new(format!("{name} is None, but must be a tensor")))
    }

    /// C++ callers pass an undefined tensor for `None`.
    #[inline(always)]
    unsafe fn take_optional(slot: Slot, name: &'static str) -> Result<Option<Self>> {
        let (owned, shim) = (Owned(slot as Handle), shim());
        let handle = owned.0;
        // SAFETY: the caller has given us a live handle. A tensor has a size for each dimension.
        unsafe {
            if !fetch(|out| (shim.is_defined)(handle, out))? {
                return Ok(None);
            }
            let rank = fetch(|out| (shim.dim)(handle, out))? as usize;
            let shape = dims(fetch(|out| (shim.sizes)(handle, out))?, rank);
            let scalar_type = ScalarType(fetch(|out| (shim.dtype)(handle, out))?);
            let place = match fetch(|out| (shim.device_type)(handle, out))? {
                kind if kind == (shim.cpu)() => Place::Host,
                kind => Place::Accelerator(kind, fetch(|out| (shim.device_index)(handle, out))?),
            };
            let (layout, copy) = (Layout::RowMajor, OnceCell::new());
            Ok(Some(Self { handle: owned, name, scalar_type, place, shape, layout, copy }))
        }
    }

    unsafe fn wants_gradient(slot: Slot) -> bool {
        let handle = slot as Handle;
        // SAFETY: the handle is live. It points to an `at::Tensor`, whose one field is the address
        // of the `TensorImpl` that the method takes.
        unsafe {
            match shim().requires_grad {
                Some(requires_grad) => requires_grad(handle.cast::<*const c_void>().read()),
                None => fetch(|out| (shim().dtype)(handle, out))
                    .is_ok_and(|number| !DType::INTEGERS.contains(&ScalarType(number).dtype())),
            }
        }
    }

    fn accelerator(&self) -> Option<i32> {
        match self.place {
            Place::Host => None,
            Place::Accelerator(_, index) => Some(index),
        }
    }

    fn give(self) -> Result<Slot> {
        Ok(std::mem::ManuallyDrop::new(self.handle).0 as Slot)
    }
}
