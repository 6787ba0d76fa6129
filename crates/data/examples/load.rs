//! Reads a data set and reports the speed and memory, or prints its batches, as lines of JSON.
//! The scripts in `peer/` compare both with pyarrow.
//!
//! ```text
//! cargo run --release --example load -- clicks.parquet --columns item,history --seed 7
//! ```

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;
use serde_json::json;
use serrate_data::{Columns, Loader, Sampler, Source};

/// Load sparse features.
#[derive(Parser)]
struct Args {
    /// A Parquet or Arrow IPC file, or a folder of them
    path: PathBuf,

    /// Integer list or scalar columns, separated by commas
    #[arg(long, value_delimiter = ',', required = true)]
    columns: Vec<String>,

    /// Rows per batch
    #[arg(long, default_value_t = 8192)]
    batch_size: usize,

    /// Passes over the data
    #[arg(long, default_value_t = 1)]
    epochs: u64,

    /// Shuffle with this seed
    #[arg(long)]
    seed: Option<u64>,

    /// Decode on this many threads [default: one per core]
    #[arg(long)]
    threads: Option<usize>,

    /// Print each batch instead of the summary
    #[arg(long)]
    print: bool,
}

fn main() -> Result<()> {
    let (args, mut out) = (Args::parse(), std::io::stdout().lock());
    let started = Instant::now();
    let source = Source::open(&args.path)?;
    let mut builder = Loader::builder(source, Columns::new(&args.columns), args.batch_size)
        .epochs(0..args.epochs)
        .sampler(args.seed.map_or_else(Sampler::sequential, Sampler::shuffled));
    if let Some(threads) = args.threads {
        builder = builder.threads(threads);
    }

    let (mut rows, mut ids) = (0, 0);
    for samples in builder.build()? {
        let batch = samples?.sparse;
        (rows, ids) = (rows + batch.batch_size(), ids + batch.ids().len());
        if args.print {
            writeln!(out, "{}", serde_json::to_string(&batch)?)?;
        }
    }
    if !args.print {
        let (seconds, peak_bytes) = (started.elapsed().as_secs_f64(), peak_bytes());
        let summary =
            json!({"rows": rows, "ids": ids, "seconds": seconds, "peak_bytes": peak_bytes});
        writeln!(out, "{summary}")?;
    }
    Ok(())
}

/// The most memory that this process has had resident, on Linux.
fn peak_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim_end_matches("kB").trim().parse::<u64>().ok()? << 10)
}
