//! Buffers that come back for reuse.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use serrate_core::Element;

/// Below this size, the allocator reuses memory well on its own.
const LEAST_BYTES: usize = 32 << 10;
const MOST_BUFFERS: usize = 24;

/// Idle buffers of about one size. Allocators return large blocks to the system, and faulting
/// them in again costs about as much as decompressing into them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spares<T>(Arc<Mutex<Vec<Vec<T>>>>);

impl<T: Element> Spares<T> {
    /// An empty vector, for about `count` values.
    pub fn empty(&self, count: usize) -> Vec<T> {
        let mut values = self.take(count);
        values.clear();
        if values.capacity() < count {
            // The count comes from the file, so it is only a hint; the vector grows if this fails.
            let _ = values.try_reserve_exact(count.saturating_add(count / 8));
        }
        values
    }

    /// Shares `values`, which come back once the last holder lets go.
    pub fn lend(&self, values: Vec<T>) -> Bytes {
        Bytes::from_owner(Loan { values, spares: self.clone() })
    }

    fn take(&self, count: usize) -> Vec<T> {
        let spare = if count >= LEAST_BYTES / size_of::<T>() { self.lock().pop() } else { None };
        spare.unwrap_or_default()
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Vec<T>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Spares<u8> {
    /// `len` bytes, all of which `fill` must write: they hold stale data.
    pub fn filled<E>(
        &self,
        len: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<Bytes, E> {
        let mut bytes = self.take(len);
        if bytes.len() < len {
            bytes = vec![0; len + len / 8];
        }
        fill(&mut bytes[..len])?;
        Ok(self.lend(bytes).slice(..len))
    }
}

struct Loan<T: Element> {
    values: Vec<T>,
    spares: Spares<T>,
}

impl<T: Element> AsRef<[u8]> for Loan<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.values)
    }
}

impl<T: Element> Drop for Loan<T> {
    fn drop(&mut self) {
        if size_of_val(&self.values[..]) >= LEAST_BYTES {
            let mut spares = self.spares.lock();
            if spares.len() < MOST_BUFFERS {
                spares.push(std::mem::take(&mut self.values));
            }
        }
    }
}
