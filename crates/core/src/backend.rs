//! What every backend provides, whichever operators it has.

use crate::{Array, Buffer, Element, Memory, Result};

/// Something that runs operators: [`Reference`](crate::Reference), `Cpu` or `Cuda`.
///
/// Every backend gives the same bits and the same errors.
pub trait Backend: Sized {
    /// Where its inputs and outputs live.
    type Memory: Memory;

    /// Where a kernel writes one output. The kernel asks it for as much space as it needs.
    type Out<'a>;

    /// Makes `buffer` the place of an output. The kernel replaces its contents.
    fn out<T: Element>(buffer: &mut Buffer<T, Self::Memory>) -> Self::Out<'_>;

    /// Copies `data` from the host into this backend's memory.
    fn upload<T: Element>(&self, data: &[T]) -> Result<Buffer<T, Self::Memory>>;

    /// Copies `buffer` to the host, once earlier calls have finished; reports their errors.
    fn download<T: Element>(&self, buffer: &Buffer<T, Self::Memory>) -> Result<Vec<T>>;

    /// Copies `array` within this backend's memory.
    fn copy(&self, array: Array<'_, Self::Memory>, out: Self::Out<'_>) -> Result<()>;

    /// Runs a kernel that has one output, and leaves `buffer` empty if it fails.
    fn write_to<T: Element>(
        buffer: &mut Buffer<T, Self::Memory>,
        kernel: impl FnOnce(Self::Out<'_>) -> Result<()>,
    ) -> Result<()> {
        kernel(Self::out(buffer)).inspect_err(|_| Self::Memory::clear(buffer))
    }
}

/// The allocating form of an operator, from its `_into` form.
pub(crate) fn fresh<T: Default>(fill: impl FnOnce(&mut T) -> Result<()>) -> Result<T> {
    let mut out = T::default();
    fill(&mut out)?;
    Ok(out)
}
