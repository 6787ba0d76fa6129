//! Where arrays live, and the typed borrows that operators accept.

use std::fmt::Debug;
use std::marker::PhantomData;

use crate::{Array, DType, Element};

/// A place where arrays live: the [`Host`], or a device.
pub trait Memory: Copy + Debug + 'static {
    /// Borrowed, initialised bytes.
    type Bytes<'a>: Copy + Debug;

    /// An owned array that keeps its capacity when an operator overwrites it.
    type Buffer<T: Element>: Default + Debug;

    /// The address of the first byte, and the number of bytes.
    fn extent(bytes: Self::Bytes<'_>) -> (u64, usize);

    /// The same bytes, borrowed for a shorter time.
    fn shorten<'short, 'long: 'short>(bytes: Self::Bytes<'long>) -> Self::Bytes<'short>;

    /// The contents of `buffer`.
    fn bytes<T: Element>(buffer: &Self::Buffer<T>) -> Self::Bytes<'_>;

    /// Empties `buffer`, keeping its capacity.
    fn clear<T: Element>(buffer: &mut Self::Buffer<T>);
}

/// An owned array in `M`: a `Vec<T>` on the host.
pub type Buffer<T, M = Host> = <M as Memory>::Buffer<T>;

/// Ordinary memory: slices in, vectors out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Host;

impl Memory for Host {
    type Bytes<'a> = &'a [u8];
    type Buffer<T: Element> = Vec<T>;

    #[inline]
    fn extent(bytes: &[u8]) -> (u64, usize) {
        (bytes.as_ptr().addr() as u64, bytes.len())
    }

    #[inline]
    fn shorten<'short, 'long: 'short>(bytes: Self::Bytes<'long>) -> Self::Bytes<'short> {
        bytes
    }

    fn bytes<T: Element>(buffer: &Vec<T>) -> &[u8] {
        bytemuck::cast_slice(buffer)
    }

    fn clear<T: Element>(buffer: &mut Vec<T>) {
        buffer.clear();
    }
}

/// A typed borrow that an operator can read: `&[T]`, `&[T; N]`, `&Vec<T>` or a device's own.
pub trait Input<'a>: Sized {
    /// The element type.
    type Item: Element;

    /// Where the elements live.
    type Memory: Memory;

    /// The elements' bytes, aligned for their type.
    fn bytes(self) -> <Self::Memory as Memory>::Bytes<'a>;

    /// Erases the element type.
    fn array(self) -> Array<'a, Self::Memory> {
        Array::aligned(self.bytes(), DType::of::<Self::Item>())
    }
}

macro_rules! host_input {
    ($source:ty $(, $count:ident)?) => {
        impl<'a, T: Element $(, const $count: usize)?> Input<'a> for &'a $source {
            type Item = T;
            type Memory = Host;

            fn bytes(self) -> &'a [u8] {
                bytemuck::cast_slice(self)
            }
        }
    };
}
host_input!([T]);
host_input!([T; N], N);
host_input!(Vec<T>);

/// A borrowed [`Buffer`], for code that is generic over the [`Memory`].
#[derive(Clone, Copy, Debug)]
pub struct Slice<'a, T, M: Memory = Host>(M::Bytes<'a>, PhantomData<T>);

impl<'a, T: Element, M: Memory> Slice<'a, T, M> {
    /// Borrows `buffer`.
    pub fn new(buffer: &'a M::Buffer<T>) -> Self {
        Self(M::bytes(buffer), PhantomData)
    }
}

impl<'a, T: Element, M: Memory> Input<'a> for Slice<'a, T, M> {
    type Item = T;
    type Memory = M;

    fn bytes(self) -> M::Bytes<'a> {
        self.0
    }
}
