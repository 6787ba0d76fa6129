//! Max pooling, as a plain loop over windows.

use super::{Code, CodeType, MaxPoolCall, PoolOps};
use crate::reference::{Store, zeros};
use crate::{Reference, Result};

impl PoolOps for Reference {
    fn run_max_pool(&self, call: MaxPoolCall<'_>, out: Self::Out<'_>) -> Result<()> {
        match call.code() {
            CodeType::U8 => max_pool::<u8>(call, out),
            CodeType::I8 => max_pool::<i8>(call, out),
            CodeType::I32 => max_pool::<i32>(call, out),
        }
    }
}

fn max_pool<T: Code>(call: MaxPoolCall<'_>, out: &mut dyn Store) -> Result<()> {
    let (codes, geometry) = (call.input().as_slice::<T>(), call.geometry());
    let (rows, columns, channels) = (geometry.rows(), geometry.columns(), geometry.channels());
    let input = |image: usize, y: usize, x: usize, channel: usize| {
        codes[((image * rows.input + y) * columns.input + x) * channels + channel]
    };
    let mut output = zeros::<T>(geometry.output_len())?;
    let indices = ndarray::indices((geometry.images(), rows.output, columns.output, channels));
    // ANCHOR: rule
    for (best, (image, row, column, channel)) in output.iter_mut().zip(indices) {
        *best = T::MIN;
        for y in rows.positions(row) {
            for x in columns.positions(column) {
                *best = input(image, y, x, channel).max(*best);
            }
        }
    }
    // ANCHOR_END: rule
    out.store(bytemuck::cast_slice(&output))
}
