//! The arguments of the pooling kernel, and their constraints.

use super::{Axis, CodeType, Window};
use crate::{Array, Constraint, Error, Host, Memory, Result, check};

/// The order of an array's axes in memory. Shapes always list the channels before the pooled axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// NCHW, or NCL: each channel is a plane of its own.
    ChannelsFirst,
    /// NHWC, or NLC: the channels of a position lie side by side.
    ChannelsLast,
}

/// A window checked against the shape of a dense array.
///
/// To a kernel, every array is `[images, rows, columns, channels]` in memory. Each plane of a
/// channels-first array is an image of one channel, and a sequence is an image of one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    images: usize,
    rows: Axis,
    columns: Axis,
    channels: usize,
    output_shape: [usize; 4],
    rank: usize,
}

impl Geometry {
    /// Checks `window` against a `shape` of an optional batch size, the number of channels and
    /// the `N` pooled sizes. Only the batch may be empty.
    pub fn new<const N: usize>(
        shape: &[usize],
        layout: Layout,
        window: &Window<N>,
    ) -> Result<Self> {
        let refuse = |requirement: String| {
            Error::new(Constraint::Shape, "input", format!("{shape:?}"), requirement)
        };
        let (batch, channels, pooled) = match shape.split_last_chunk::<N>() {
            Some((&[channels], &pooled)) => (1, channels, pooled),
            Some((&[batch, channels], &pooled)) => (batch, channels, pooled),
            _ => return Err(refuse(format!("have {} or {} dimensions", N + 1, N + 2))),
        };
        if channels == 0 || pooled.contains(&0) {
            return Err(refuse("be empty only in its batch dimension".to_owned()));
        }
        let axes = window.axes(pooled)?;
        let (rows, columns) = (if N == 2 { axes[0] } else { Axis::UNIT }, axes[N - 1]);
        // So that kernels can compute any byte offset, for any code type, without overflow.
        let plane_bytes = check::size("input", &[batch.max(1), channels, size_of::<i32>()])?;
        check::size("input", &[plane_bytes, rows.input, columns.input])?;
        check::size("output", &[plane_bytes, rows.output, columns.output])?;

        let (rank, mut output_shape) = (shape.len(), [0; 4]);
        output_shape[..rank].copy_from_slice(shape);
        output_shape[rank - N..rank].copy_from_slice(&axes.map(|axis| axis.output));
        let (images, channels) = match layout {
            Layout::ChannelsFirst => (batch * channels, 1),
            Layout::ChannelsLast => (batch, channels),
        };
        Ok(Self { images, rows, columns, channels, output_shape, rank })
    }

    /// The shape of the output, which has the layout of the input.
    pub fn output_shape(&self) -> &[usize] {
        &self.output_shape[..self.rank]
    }

    /// The number of images.
    pub fn images(&self) -> usize {
        self.images
    }

    /// The window down an image.
    pub fn rows(&self) -> Axis {
        self.rows
    }

    /// The window across an image.
    pub fn columns(&self) -> Axis {
        self.columns
    }

    /// Codes in a pixel.
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// Codes in the input.
    pub fn input_len(&self) -> usize {
        self.images * self.rows.input * self.columns.input * self.channels
    }

    /// Codes in the output.
    pub fn output_len(&self) -> usize {
        self.images * self.rows.output * self.columns.output * self.channels
    }
}

/// A max pooling of a dense array. The output has the input's type and layout.
#[derive(Clone, Copy, Debug)]
pub struct MaxPoolCall<'a, M: Memory = Host> {
    input: Array<'a, M>,
    code: CodeType,
    geometry: Geometry,
}

impl<'a, M: Memory> MaxPoolCall<'a, M> {
    /// Pools `input`, whose codes are in memory order. Any codes are valid.
    pub fn new(input: Array<'a, M>, geometry: &Geometry) -> Result<Self> {
        let code = CodeType::new("input", input.dtype())?;
        check::count("input", input.len(), geometry.input_len(), "the product of its shape")?;
        Ok(Self { input, code, geometry: *geometry })
    }

    /// The codes.
    pub fn input(&self) -> Array<'a, M> {
        self.input
    }

    /// Their type.
    pub fn code(&self) -> CodeType {
        self.code
    }

    /// Their shape, and the window.
    pub fn geometry(&self) -> &Geometry {
        &self.geometry
    }
}
