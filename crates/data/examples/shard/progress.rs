//! One pass over the data, with a progress bar if it takes long.

use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use serrate_core::keyed::KeyedBatch;
use serrate_data::Loader;

const QUIET: Duration = Duration::from_millis(500);

/// Hands every batch to `visit`, and returns the number of rows. The bar shows only on a terminal.
pub fn for_each_batch(
    label: &'static str,
    loader: Loader,
    rows: Option<u64>,
    mut visit: impl FnMut(&KeyedBatch<i32, i64>) -> Result<()>,
) -> Result<u64> {
    let template = match rows {
        Some(_) => "{msg} {wide_bar} {human_pos}/{human_len} rows, {eta} left",
        None => "{msg} {spinner} {human_pos} rows",
    };
    let bar = ProgressBar::with_draw_target(rows, ProgressDrawTarget::hidden())
        .with_style(ProgressStyle::with_template(template)?)
        .with_message(label)
        .with_finish(ProgressFinish::AndClear);
    let mut terminal = Some(ProgressDrawTarget::stderr());
    for samples in loader {
        let samples = samples?;
        visit(&samples.sparse)?;
        if let Some(terminal) = terminal.take_if(|_| bar.elapsed() > QUIET) {
            bar.set_draw_target(terminal);
        }
        bar.inc(samples.rows() as u64);
    }
    Ok(bar.position())
}
