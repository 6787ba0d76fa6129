//! Moving a case's tensors into and out of a backend's memory.

use serrate_core::{Array, Backend, Buffer, DType, Memory, Result, Rows};

use crate::Tensor;

/// The named results of a case.
pub type Outputs = Vec<(&'static str, Tensor)>;

/// An input or an output in the memory of backend `B`.
pub struct Staged<B: Backend> {
    dtype: DType,
    shape: Vec<usize>,
    words: Words<B::Memory>,
}

/// A buffer of the right element size, and so of the right alignment.
enum Words<M: Memory> {
    One(Buffer<u8, M>),
    Two(Buffer<u16, M>),
    Four(Buffer<u32, M>),
    Eight(Buffer<u64, M>),
}

macro_rules! with_words {
    ($words:expr, $buffer:ident => $body:expr) => {
        match $words {
            Words::One($buffer) => $body,
            Words::Two($buffer) => $body,
            Words::Four($buffer) => $body,
            Words::Eight($buffer) => $body,
        }
    };
}

impl<B: Backend> Staged<B> {
    /// An output of `dtype`, yet to be written.
    pub fn output(dtype: DType) -> Self {
        let words = match dtype.size() {
            1 => Words::One(Default::default()),
            2 => Words::Two(Default::default()),
            4 => Words::Four(Default::default()),
            _ => Words::Eight(Default::default()),
        };
        let shape = Vec::new();
        Self { dtype, shape, words }
    }

    /// Uploads an input.
    pub fn input(backend: &B, tensor: &Tensor) -> Result<Self> {
        let mut staged = Self::output(tensor.dtype);
        staged.shape.clone_from(&tensor.shape);
        with_words!(&mut staged.words, buffer => *buffer = backend.upload(&tensor.to_vec())?);
        Ok(staged)
    }

    /// Uploads an optional input.
    pub fn optional(backend: &B, arg: Option<&crate::Arg>) -> Result<Option<Self>> {
        arg.map(|arg| Self::input(backend, arg.tensor())).transpose()
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// An input's shape.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The elements.
    pub fn array(&self) -> Array<'_, B::Memory> {
        let bytes = with_words!(&self.words, buffer => B::Memory::bytes(buffer));
        Array::from_bytes("tensor", bytes, self.dtype).expect("words are aligned")
    }

    /// An input, as one row per index of its first dimension.
    pub fn rows(&self) -> Rows<'_, B::Memory> {
        let (count, width) = (self.shape[0], self.shape[1..].iter().product());
        Rows::new("tensor", self.array(), count, width).expect("the shape fits")
    }

    /// Where a kernel writes this output.
    pub fn out(&mut self) -> B::Out<'_> {
        with_words!(&mut self.words, buffer => B::out(buffer))
    }

    /// Downloads an output, flat. A device reports its kernels' errors here.
    pub fn download(&self, backend: &B) -> Result<Tensor> {
        let mut tensor = with_words!(&self.words, buffer => Tensor::of(&backend.download(buffer)?));
        tensor.dtype = self.dtype;
        Ok(tensor)
    }

    /// Downloads an output whose rows have the shape of the rows of `input`.
    pub fn download_like(&self, backend: &B, input: &Self) -> Result<Tensor> {
        let (tensor, mut shape) = (self.download(backend)?, input.shape.clone());
        shape[0] = tensor.len().checked_div(input.rows().width()).unwrap_or(0);
        Ok(tensor.reshape(shape))
    }
}
