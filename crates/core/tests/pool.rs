//! Quantized arrays, and pooling through `ndarray` views.

use serrate_core::ndarray::{Array, Array4, ArrayView4, array, s};
use serrate_core::pool::{Geometry, Layout, PoolOps, Quantization, QuantizedArray, Window};
use serrate_core::{Constraint, Reference};

fn scrambled(shape: [usize; 4]) -> Array4<i8> {
    let mut rng = 1u32;
    Array::from_shape_simple_fn(shape, || {
        rng = rng.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
        (rng >> 24) as i8
    })
}

/// 2 by 3 windows side by side.
fn by_chunks(view: ArrayView4<i8>) -> Array4<i8> {
    let (n, c, h, w) = view.dim();
    Array::from_shape_fn((n, c, h / 2, w / 3), |(n, c, y, x)| {
        *view.slice(s![n, c, 2 * y..2 * y + 2, 3 * x..3 * x + 3]).iter().max().unwrap()
    })
}

#[test]
fn any_view_gives_the_right_answer() {
    let (codes, plane) = (scrambled([6, 7, 8, 9]), scrambled([1, 1, 4, 6]));
    let views = [
        codes.view(),
        codes.view().permuted_axes([0, 3, 1, 2]),
        codes.view().permuted_axes([0, 3, 1, 2]).slice_move(s![.., 1.., ..;2, 1..]),
        codes.t(),
        codes.slice(s![..;-1, 2..;2, ..;-1, 1..]),
        codes.slice(s![..0, .., .., ..]),
        plane.broadcast([2, 3, 4, 6]).unwrap(),
    ];
    let mut reused = Array4::default([0; 4]);
    for view in views {
        Reference.max_pool_into(&view, &Window::new([2, 3]), &mut reused).unwrap();
        assert_eq!(reused, by_chunks(view), "strides {:?}", view.strides());
    }
}

#[test]
fn the_output_has_the_layout_of_the_input() {
    let (codes, window) = (scrambled([2, 4, 6, 3]), Window::new([2, 2]));
    assert!(Reference.max_pool(&codes, &window).unwrap().is_standard_layout());
    let last = codes.view().permuted_axes([0, 3, 1, 2]);
    assert_eq!(Reference.max_pool(&last, &window).unwrap().strides(), [18, 1, 9, 3]);
    let image = last.slice(s![0, .., .., ..4]);
    assert_eq!(Reference.max_pool(&image, &window).unwrap().strides(), [1, 6, 3]);
    assert_eq!(
        Reference.max_pool(&image.slice(s![.., 0, ..]), &Window::new([2])).unwrap().strides(),
        [1, 3]
    );
}

#[test]
fn pooling_codes_is_pooling_values() {
    let quantization = Quantization::new(0.37, -20).unwrap();
    let input = QuantizedArray::new(scrambled([2, 3, 4, 4]), quantization);
    let output = Reference.quantized_max_pool2d(&input.view(), &Window::new([4, 4])).unwrap();
    let largest = |values: &Array4<f32>, axis| {
        let axis = serrate_core::ndarray::Axis(axis);
        values.fold_axis(axis, f32::MIN, |a, b| a.max(*b)).insert_axis(axis)
    };
    assert_eq!(output.quantization(), quantization);
    assert_eq!(output.dequantize(), largest(&largest(&input.dequantize(), 3), 2));
}

/// The expected codes are those of `torch.quantize_per_tensor`.
#[test]
fn quantizing_rounds_as_pytorch_does() {
    let halves = Quantization::new(0.5, 3u8).unwrap();
    let values = [0.25, 0.75, 1.25, -0.25, 1000.0, f32::INFINITY, f32::NEG_INFINITY];
    assert_eq!(values.map(|value| halves.quantize(value)), [3, 5, 5, 3, 255, 255, 0]);
    // Dividing by the scale, rather than multiplying by its inverse, would give one less.
    let tenths = Quantization::new(0.1, 0i8).unwrap();
    assert_eq!([1.55, 2.35, 4.95, 5.95].map(|value| tenths.quantize(value)), [16, 24, 50, 60]);
    // The zero point is added in f32, and subtracted exactly.
    let offset = Quantization::new(1.0, 1 << 30).unwrap();
    assert_eq!(offset.quantize(3.0), 1 << 30);
    assert_eq!(offset.dequantize((1 << 30) + 3), 3.0);
}

#[test]
fn bad_scales_and_values_are_errors() {
    for scale in [0.0, -1.0, 1e-60, 1e60, f64::NAN] {
        assert_eq!(Quantization::new(scale, 0u8).unwrap_err().argument(), "scale");
    }
    let values = array![[0.0, 1.0, 2.0], [3.0, 4.0, f32::NAN]];
    let error = QuantizedArray::quantize(&values, Quantization::new(1.0, 0u8).unwrap());
    assert_eq!(error.unwrap_err().to_string(), "values[1][2] is NaN, but must be a number");
}

#[test]
fn impossible_shapes_are_errors() {
    let window = Window::new([2, 2]);
    let geometry = |shape: &[usize]| Geometry::new(shape, Layout::ChannelsFirst, &window);
    assert_eq!(geometry(&[0, 1, usize::MAX, 2]).unwrap_err().constraint(), Constraint::Allocation);
    let short = Reference.max_pool_flat(&[1u8, 2, 3], &geometry(&[1, 2, 2]).unwrap());
    assert_eq!(short.unwrap_err().constraint(), Constraint::Count);
    let scalar = Reference.max_pool(&serrate_core::ndarray::arr0(1u8), &window);
    assert_eq!(scalar.unwrap_err().constraint(), Constraint::Shape);
}
