//! Quantized max pooling.

use serrate_core::pool::{self, Geometry, MaxPoolCall, PoolOps, Window};

use crate::{Device, Error, Layout, Output, Result, Table, Tensor};

pub fn register<B: Device + PoolOps>(table: &mut Table) {
    table.add(
        "quantized_max_pool1d(Tensor self, int[1] kernel_size, int[1] stride=[], \
         int[1] padding=[0], int[1] dilation=[1], bool ceil_mode=False) -> Tensor",
        max_pool::<B, 1>,
    );
    table.add(
        "quantized_max_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], \
         int[2] padding=0, int[2] dilation=1, bool ceil_mode=False) -> Tensor",
        max_pool::<B, 2>,
    );
}

fn max_pool<B: Device + PoolOps, const N: usize>(
    backend: &B,
    input: Tensor,
    kernel_size: Vec<i64>,
    stride: Vec<i64>,
    padding: Vec<i64>,
    dilation: Vec<i64>,
    ceil_mode: bool,
) -> Result<Tensor> {
    if input.is_quantized() && !input.is_quantized_per_tensor() {
        return Err(Error::new("self is quantized per channel, but must be quantized per tensor"));
    }
    let window = Window::<N>::from_lists(&kernel_size, &stride, &padding, &dilation)?;
    let window = if ceil_mode { window.ceil_mode() } else { window };
    let is_batched = input.shape().len() == N + 2;
    let (layout, order) = match is_batched && is_channels_last(input.shape(), input.strides()?) {
        true => (pool::Layout::ChannelsLast, Layout::AxisLast(1)),
        false => (pool::Layout::ChannelsFirst, Layout::RowMajor),
    };
    let input = input.in_layout(order);

    let rename = |error: serrate_core::Error| error.rename(&[("input", "self")]);
    let geometry = Geometry::new(input.shape(), layout, &window).map_err(rename)?;
    let call = MaxPoolCall::new(backend.array(&input)?, &geometry).map_err(rename)?;
    // With one window per channel the layouts coincide, and torch allocates row-major faster.
    let is_global = geometry.rows().output == 1 && geometry.columns().output == 1;
    let order = if is_global { Layout::RowMajor } else { order };
    let mut output = Output::shaped(&input, geometry.output_shape()).in_layout(order);
    backend.run_max_pool(call, B::sink(&mut output))?;
    output.finish()
}

/// Whether a batch is dense with its channels innermost, and is not also row-major.
fn is_channels_last(shape: &[usize], strides: &[usize]) -> bool {
    let mut size = 1_usize;
    let mut inner_first = [1].into_iter().chain((2..shape.len()).rev()).chain([0]);
    let is_dense = inner_first.all(|axis| {
        let follows = shape[axis] == 1 || strides[axis] == size;
        size = size.saturating_mul(shape[axis]);
        follows
    });
    is_dense && shape[1] > 1 && shape[2..].iter().any(|&len| len > 1)
}
