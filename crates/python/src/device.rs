//! What a backend needs in order to serve torch tensors.

use serrate_core::{Array, Backend, DType, Memory, Rows, check};
use serrate_cpu::Cpu;

use crate::{Output, Result, Tensor};

/// A backend that can read and write the tensors of one kind of torch device.
pub trait Device: Backend + 'static {
    /// torch's dispatch key for that kind.
    const DISPATCH_KEY: &str;

    /// Runs `kernel` with the backend for device number `index`.
    fn enter<R>(index: i32, kernel: impl FnOnce(&Self) -> Result<R>) -> Result<R>;

    /// Borrows what [`Tensor::dense`] gives for this device.
    fn bytes<'a>(&self, tensor: &'a Tensor) -> Result<<Self::Memory as Memory>::Bytes<'a>>;

    /// The place of an output, which calls [`Output::allocate`] when the kernel asks for space.
    fn sink<'a>(output: &'a mut Output<'_>) -> Self::Out<'a>;

    /// The elements of a tensor of numbers, of any shape.
    #[inline]
    fn array<'a>(&self, tensor: &'a Tensor) -> Result<Array<'a, Self::Memory>> {
        if let DType::Opaque(_) = tensor.dtype() {
            return Err(tensor.wrong_type("be an integer or floating-point type"));
        }
        Ok(Array::from_bytes(tensor.name(), self.bytes(tensor)?, tensor.dtype())?)
    }

    /// A tensor of any type, as a row for each index of its first dimension.
    fn rows<'a>(&self, tensor: &'a Tensor) -> Result<Rows<'a, Self::Memory>> {
        let Some((&count, row)) = tensor.shape().split_first() else {
            return Err(tensor.wrong_shape("have at least 1 dimension"));
        };
        let name = tensor.name();
        let array = Array::from_bytes(name, self.bytes(tensor)?, tensor.dtype())?;
        Ok(Rows::new(name, array, count, check::size(name, row)?)?)
    }
}

impl Tensor {
    /// The numbers of a tensor that configures a call. From a device, they are copied and waited for.
    #[inline]
    pub fn on_host(&self) -> Result<Array<'_>> {
        Cpu::enter(0, |cpu| cpu.array(self))
    }

    /// The same for a tensor of flags, a byte each.
    pub fn flags_on_host(&self) -> Result<&[u8]> {
        if self.dtype().size() != 1 {
            return Err(self.wrong_type("be bool"));
        }
        Cpu::enter(0, |cpu| cpu.bytes(self))
    }
}
