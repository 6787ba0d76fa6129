//! From an `ndarray` view with any strides to the dense codes that kernels read, and back.

use ndarray::{Array, ArrayRef, ArrayViewMut, Dimension};

use super::{Code, Geometry, Layout, Window};
use crate::Result;
use crate::reference::zeros;

/// Pools `input` with `kernel`, which replaces the contents of `out` by the dense output.
pub(super) fn pool<T: Code, D: Dimension, const N: usize>(
    input: &ArrayRef<T, D>,
    window: &Window<N>,
    mut out: Vec<T>,
    kernel: impl FnOnce(&[T], &Geometry, &mut Vec<T>) -> Result<()>,
) -> Result<Array<T, D>> {
    let rank = input.ndim();
    let channel = rank.saturating_sub(N + 1);
    let layout = nearest_layout(&input.shape()[channel..], &input.strides()[channel..]);
    let geometry = Geometry::new(input.shape(), layout, window)?;

    // The permutations from the order of the shape to the order in memory, and back.
    let mut to_memory = input.raw_dim();
    to_memory.slice_mut().iter_mut().enumerate().for_each(|(i, axis)| *axis = i);
    let (mut from_memory, mut shape) = (to_memory.clone(), to_memory.clone());
    shape.slice_mut().copy_from_slice(geometry.output_shape());
    if layout == Layout::ChannelsLast {
        to_memory.slice_mut()[channel..].rotate_left(1);
        shape.slice_mut()[channel..].rotate_left(1);
        from_memory.slice_mut()[channel..].rotate_right(1);
    }

    let input = input.view().permuted_axes(to_memory);
    if let Some(dense) = input.as_slice() {
        kernel(dense, &geometry, &mut out)?;
    } else {
        let mut dense = zeros(input.len())?;
        let copy = ArrayViewMut::from_shape(input.raw_dim(), &mut dense);
        copy.expect("it has the input's length").assign(&input);
        kernel(&dense, &geometry, &mut out)?;
    }
    let out = Array::from_shape_vec(shape, out).expect("kernels fill the output shape");
    Ok(out.permuted_axes(from_memory))
}

/// Channels-last if channels lie closer together than positions do. The axes start at the channel.
fn nearest_layout(shape: &[usize], strides: &[isize]) -> Layout {
    let mut gaps =
        shape.iter().zip(strides).map(|(&len, gap)| (len > 1).then(|| gap.unsigned_abs()));
    match (gaps.next().flatten(), gaps.flatten().min()) {
        (Some(channels), Some(positions)) if channels < positions => Layout::ChannelsLast,
        _ => Layout::ChannelsFirst,
    }
}
