//! Holds the pooling kernels equal to the reference.

use libtest_mimic::Trial;
use serrate_core::DType;
use serrate_golden::families::pool;
use serrate_golden::{Case, Dice, Tensor, suite};

use super::{cuda, family, test};

/// Shapes that random cases rarely have: a shape, and a kernel size, stride, padding and dilation
/// for each axis.
const SHAPES: [([usize; 3], [[usize; 2]; 4]); 9] = [
    // Several tiles across, with each size of piece.
    ([1, 2, 20_000], [[2, 3], [1, 1], [0, 1], [1, 1]]),
    ([3, 2, 6_001], [[2, 5], [1, 1], [1, 2], [1, 2]]),
    ([64, 3, 300], [[3, 3], [2, 2], [1, 1], [1, 1]]),
    ([20, 2, 900], [[1, 4], [1, 3], [0, 2], [1, 1]]),
    // Tiles that span images.
    ([100, 7, 7], [[3, 3], [1, 1], [1, 1], [1, 1]]),
    // Too wide for a tile, by its pixels and by its dilation.
    ([1040, 4, 17], [[2, 17], [1, 1], [1, 8], [1, 1]]),
    ([1, 1, 30_000], [[1, 2], [1, 1], [0, 1], [1, 20_000]]),
    // Windows that a warp shares.
    ([3, 70, 2], [[70, 20_000], [1, 20_000], [10, 10_000], [1, 1]]),
    ([4, 2, 1000], [[2, 300], [1, 200], [1, 150], [1, 1]]),
];

fn unusual_shapes() {
    let (family, backends, mut dice) = (pool::family(), [cuda()], Dice::seeded(6, 0));
    for (shape, window) in SHAPES {
        for dtype in [DType::U8, DType::I8, DType::I32] {
            let codes = (0..shape.iter().product()).map(|_: usize| dice.int(0..=1 << 32));
            let input = Tensor::ints(dtype, codes).reshape(shape);
            let mut case = Case::new("quantized_max_pool2d").with("input", input);
            for (name, sizes) in ["kernel_size", "stride", "padding", "dilation"].iter().zip(window)
            {
                case = case.with(name, sizes.to_vec());
            }
            for channels_last in [false, true] {
                let case = case.clone().with("channels_last", channels_last);
                assert!(
                    suite::agree(&family, &backends, &case, &format!("{shape:?}")),
                    "{shape:?}"
                );
            }
        }
    }
}

pub fn tests() -> Vec<Trial> {
    let mut tests = family("pool", pool::family);
    tests.push(test("pool::unusual_shapes", unusual_shapes));
    tests
}
