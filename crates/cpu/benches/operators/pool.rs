//! Max pooling: windows from well-known networks, wide and dilated ones, and odd channel counts.

use criterion::Criterion;
use serrate_core::pool::{Geometry, Layout, PoolOps, Window};
use serrate_cpu::Cpu;

use crate::fresh_and_reused;

fn square(kernel: usize, stride: usize, padding: usize) -> Window<2> {
    Window::new([kernel; 2]).stride([stride; 2]).padding([padding; 2])
}

pub fn bench(criterion: &mut Criterion, cpu: &Cpu) {
    let images = [
        ("resnet-1", [1, 64, 112, 112], square(3, 2, 1)),
        ("resnet-32", [32, 64, 112, 112], square(3, 2, 1)),
        ("vgg", [8, 128, 112, 112], square(2, 2, 0)),
        ("rgb", [8, 3, 224, 224], square(3, 2, 1)),
        ("dilated", [8, 40, 56, 56], square(3, 2, 1).dilation([2, 2])),
        ("global", [16, 512, 7, 7], square(7, 7, 0)),
        ("spp-5", [8, 256, 20, 20], square(5, 1, 2)),
        ("spp-9", [8, 256, 20, 20], square(9, 1, 4)),
        ("spp-13", [8, 256, 20, 20], square(13, 1, 6)),
    ];
    for (name, shape, window) in images {
        both_layouts(criterion, cpu, name, &shape, window);
    }
    both_layouts(criterion, cpu, "audio", &[16, 128, 16_000], Window::new([4]));
    both_layouts(criterion, cpu, "text", &[64, 256, 128], Window::new([3]));
}

fn both_layouts<const N: usize>(
    criterion: &mut Criterion,
    cpu: &Cpu,
    name: &str,
    shape: &[usize],
    window: Window<N>,
) {
    let mut codes = vec![0u8; shape.iter().product()];
    fastrand::Rng::with_seed(3).fill(&mut codes);
    for (label, layout) in
        [("channels-first", Layout::ChannelsFirst), ("channels-last", Layout::ChannelsLast)]
    {
        let geometry = Geometry::new(shape, layout, &window).unwrap();
        fresh_and_reused(criterion, &format!("pool/{name}/{label}"), |out| {
            cpu.max_pool_flat_into(&codes, &geometry, out)
        });
    }
}
