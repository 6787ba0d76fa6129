//! Cases of max pooling. Their tensors hold the codes alone, in the order of their shape.

use serrate_core::ndarray::{ArrayD, IxDyn};
use serrate_core::pool::{Geometry, Layout, MAX_WINDOW, MaxPoolCall, PoolOps, Window};
use serrate_core::{DType, Result};

use crate::{Arg, Case, Dice, Family, Outputs, Staged, Tensor};

const POOL_1D: &str = "quantized_max_pool1d";
const POOL_2D: &str = "quantized_max_pool2d";

/// Max pooling on backend `B`.
pub fn family<B: PoolOps>() -> Family<B> {
    Family { name: "pool", ops: &[POOL_1D, POOL_2D], run, reference: run, random }
}

fn run<B: PoolOps>(backend: &B, case: &Case) -> Result<Outputs> {
    let output = match case.op.as_str() {
        POOL_1D => pool::<B, 1>(backend, case),
        _ => pool::<B, 2>(backend, case),
    };
    Ok(vec![("output", output?)])
}

fn window<const N: usize>(case: &Case) -> Result<Window<N>> {
    let list = |name, default: &[i64]| match case.get(name) {
        None => default.to_vec(),
        Some(_) => case.list(name).iter().map(Arg::int).collect(),
    };
    let [kernel_size, stride] = ["kernel_size", "stride"].map(|name| list(name, &[]));
    let (padding, dilation) = (list("padding", &[0]), list("dilation", &[1]));
    let window = Window::from_lists(&kernel_size, &stride, &padding, &dilation)?;
    Ok(if case.flag("ceil_mode") { window.ceil_mode() } else { window })
}

fn pool<B: PoolOps, const N: usize>(backend: &B, case: &Case) -> Result<Tensor> {
    let (input, channels_last) = (case.tensor("input"), case.flag("channels_last"));
    let layout = if channels_last { Layout::ChannelsLast } else { Layout::ChannelsFirst };
    let geometry = Geometry::new(&input.shape, layout, &window::<N>(case)?)?;

    let mut to_memory: Vec<_> = (0..input.shape.len()).collect();
    let (mut from_memory, mut shape) = (to_memory.clone(), geometry.output_shape().to_vec());
    if channels_last {
        let channel = shape.len() - N - 1;
        to_memory[channel..].rotate_left(1);
        shape[channel..].rotate_left(1);
        from_memory[channel..].rotate_right(1);
    }
    let input = Staged::input(backend, &transpose(input.clone(), &to_memory))?;
    let mut output = Staged::<B>::output(input.dtype());
    backend.run_max_pool(MaxPoolCall::new(input.array(), &geometry)?, output.out())?;
    Ok(transpose(output.download(backend)?.reshape(shape), &from_memory))
}

/// The tensor whose axis `i` is axis `axes[i]` of `tensor`.
fn transpose(tensor: Tensor, axes: &[usize]) -> Tensor {
    if axes.is_sorted() {
        return tensor;
    }
    let array = ArrayD::from_shape_vec(IxDyn(&tensor.shape), tensor.to_ints());
    let array = array.expect("the shape fits").permuted_axes(axes);
    Tensor::ints(tensor.dtype, array.iter().copied()).reshape(array.shape())
}

/// The kernel size, stride, padding and dilation of a window that usually fits `size` positions.
fn random_axis(dice: &mut Dice<'_>, size: usize, widest: usize) -> [usize; 4] {
    if size <= 16 && dice.one_in(20) {
        // Far wider than the input, so nearly all of it is padding.
        let kernel = dice.pick(&[4 * size, 1000, MAX_WINDOW]);
        return [kernel, dice.pick(&[1, 2, kernel / 2, kernel]), kernel / 2, 1];
    }
    let most = dice.pick(&[3, 3, 5, 14, widest]).min(widest).min(size + 2);
    let kernel = 1 + dice.below(most);
    let stride = dice.pick(&[1, 1, 2, 2, 3, kernel, kernel, 17]);
    let padding = dice.maybe(2, |dice| dice.below(kernel / 2 + 1)).unwrap_or(kernel / 2);
    let loosest = (size + 2 * padding - 1) / (kernel - 1).max(1);
    [kernel, stride, padding, dice.maybe(3, |dice| dice.size(loosest)).unwrap_or(1).max(1)]
}

fn random(dice: &mut Dice<'_>) -> Case {
    let (op, widest) = dice.pick(&[(POOL_1D, 150), (POOL_2D, 20), (POOL_2D, 20)]);
    let channels = dice.pick(&[1, 1, 2, 3, 4, 5, 8, 16, 24, 32, 40, 64]).min(1 + dice.scale / 4);
    let batch = dice.maybe(2, |dice| dice.pick(&[0, 1, 1, 2, 2, 3, 5]));
    let area = 2 + dice.scale / (channels * batch.unwrap_or(1).max(1));
    let mut sizes = vec![1 + dice.size(if op == POOL_1D { area } else { 2 * area.isqrt() })];
    if op == POOL_2D {
        let other = 1 + dice.size(area / sizes[0]);
        sizes.insert(dice.below(2), other);
    }
    // A wide window costs the reference its whole area, so only one axis gets the widest.
    let widest = [widest, dice.pick(&[5, 14, 90]).min(if area > 2000 { 14 } else { 90 })];
    let flip = dice.below(sizes.len());
    let axes: Vec<_> = sizes
        .iter()
        .enumerate()
        .map(|(i, &size)| random_axis(dice, size, widest[i ^ flip]))
        .collect();

    let shape: Vec<_> = batch.into_iter().chain([channels]).chain(sizes).collect();
    let dtype = dice.pick(&[DType::U8, DType::I8, DType::I32]);
    // Most codes are low, or the maxima of wide windows would all be alike.
    let bits = 8 * dtype.size() - 1;
    let least = if dtype == DType::U8 { 0 } else { -1 << bits };
    let codes = (0..shape.iter().product()).map(|_: usize| {
        let top = (2 << bits) - 1;
        least + dice.int(0..=top) * dice.int(1..=16) / 16
    });
    let mut case = Case::new(op).with("input", Tensor::ints(dtype, codes).reshape(shape));
    let names = ["kernel_size", "stride", "padding", "dilation"];
    for (i, name) in names.into_iter().enumerate() {
        case = case.with(name, axes.iter().map(|axis| axis[i]).collect::<Vec<_>>());
    }
    dice.maybe(16, |dice| dice.spoil(&mut case, &names));
    case.with("ceil_mode", dice.one_in(2)).with("channels_last", dice.one_in(2))
}
