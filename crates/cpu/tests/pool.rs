//! Max pooling against the reference.

mod common;

use serrate_core::Reference;
use serrate_core::pool::{Geometry, Layout, PoolOps, Window};
use serrate_cpu::Cpu;

#[test]
fn matches_the_reference() {
    common::check(&serrate_golden::families::pool::family());
}

/// Random cases rarely have rows or windows large enough to outgrow a tile.
#[test]
fn shapes_that_span_many_tiles() {
    let square =
        |kernel, stride| Window::new([kernel; 2]).stride([stride; 2]).padding([kernel / 2; 2]);
    let cases = [
        ([1, 1, 1, 200_001], Window::new([1, 5]).stride([1, 3]).padding([0, 2])),
        ([1, 1, 1, 150_000], Window::new([1, 3]).stride([1, 1]).dilation([1, 40_000])),
        ([1, 1, 3, 70_000], square(3, 2)),
        ([1, 3, 70_000, 1], Window::new([4, 1]).stride([3, 1])),
        ([1, 2, 400, 400], square(13, 1)),
        ([1, 500, 5, 150], square(5, 2)),
        ([1, 500, 5, 150], square(2, 2)),
        ([1, 2, 700, 300], Window::new([700, 300])),
        ([3000, 2, 7, 7], square(3, 1)),
    ];
    let mut rng = fastrand::Rng::with_seed(6);
    for (shape, window) in cases {
        let codes: Vec<_> = (0..shape.iter().product()).map(|_: usize| rng.i32(..)).collect();
        let bytes: Vec<_> = codes.iter().map(|&code| code as u8 / (1 + rng.u8(..64))).collect();
        for layout in [Layout::ChannelsFirst, Layout::ChannelsLast] {
            let geometry = Geometry::new(&shape, layout, &window).unwrap();
            let cpu = Cpu::detect();
            let same = cpu.max_pool_flat(&codes, &geometry)
                == Reference.max_pool_flat(&codes, &geometry)
                && cpu.max_pool_flat(&bytes, &geometry)
                    == Reference.max_pool_flat(&bytes, &geometry);
            assert!(same, "{geometry:?}");
        }
    }
}
