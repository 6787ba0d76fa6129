//! The backend that defines the operators. Each family implements it in its own `reference.rs`.
//!
//! Plans and checks also use [`zeros`] and [`starts`], which report a failed allocation.

use bytemuck::Zeroable;

use crate::{Array, Backend, DType, Element, Error, Host, Ints, Result, check};

/// Plain, single-threaded loops that read like the book's formulas.
///
/// Every other backend is tested against this one. Use it to check results, not for speed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reference;

/// Where the [`Reference`] leaves an output.
pub trait Store {
    /// Replaces the contents with a copy of `bytes`.
    fn store(&mut self, bytes: &[u8]) -> Result<()>;
}

impl<T: Element> Store for Vec<T> {
    fn store(&mut self, bytes: &[u8]) -> Result<()> {
        check::count_multiple("output", bytes.len(), size_of::<T>(), "the element size")?;
        self.clear();
        grow(self, bytes.len().checked_div(size_of::<T>()).unwrap_or(0))?;
        bytemuck::cast_slice_mut(self).copy_from_slice(bytes);
        Ok(())
    }
}

impl dyn Store + '_ {
    /// Stores the low bits of each of `values` as `dtype`: `i32` or `i64`.
    pub fn store_ints(&mut self, dtype: DType, values: &[i64]) -> Result<()> {
        if dtype == DType::I64 {
            return self.store(bytemuck::cast_slice(values));
        }
        let mut narrow = zeros::<i32>(values.len())?;
        for (narrow, &value) in narrow.iter_mut().zip(values) {
            *narrow = value as i32;
        }
        self.store(bytemuck::cast_slice(&narrow))
    }
}

impl Backend for Reference {
    type Memory = Host;
    type Out<'a> = &'a mut dyn Store;

    fn out<T: Element>(buffer: &mut Vec<T>) -> Self::Out<'_> {
        buffer
    }

    fn upload<T: Element>(&self, data: &[T]) -> Result<Vec<T>> {
        crate::backend::fresh(|out: &mut Vec<T>| out.store(bytemuck::cast_slice(data)))
    }

    fn download<T: Element>(&self, buffer: &Vec<T>) -> Result<Vec<T>> {
        self.upload(buffer)
    }

    fn copy(&self, array: Array<'_>, out: Self::Out<'_>) -> Result<()> {
        out.store(array.bytes())
    }
}

fn grow<T: Zeroable + Clone>(vector: &mut Vec<T>, len: usize) -> Result<()> {
    let bytes = check::size("output", &[len, size_of::<T>()])?;
    vector.try_reserve_exact(len).map_err(|_| Error::allocation("output", bytes))?;
    vector.resize(len, T::zeroed());
    Ok(())
}

/// `len` zeros, or an error if they cannot be allocated.
pub fn zeros<T: Zeroable + Clone>(len: usize) -> Result<Vec<T>> {
    crate::backend::fresh(|vector| grow(vector, len))
}

/// Where each bag starts, and the last one ends. `lengths` must have been checked.
pub fn starts(lengths: Ints<'_>) -> Result<Vec<usize>> {
    let mut starts = zeros(lengths.len() + 1)?;
    for (bag, length) in lengths.iter().enumerate() {
        starts[bag + 1] = starts[bag] + length as usize;
    }
    Ok(starts)
}
