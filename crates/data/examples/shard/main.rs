//! Routes a data set's ids to ranks, with uniform blocks and with balanced boundaries, and
//! shows how evenly each spreads the load.
//!
//! ```text
//! cargo run --release --example shard
//! cargo run --release --example shard -- clicks.parquet --columns item,history --ranks 5
//! ```

mod input;
mod plan;
mod progress;
mod report;
mod route;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use serrate_core::bucketize::MAX_BUCKETS;
use serrate_cpu::Cpu;
use serrate_data::{Columns, Loader};

use crate::plan::Survey;
use crate::progress::for_each_batch;
use crate::report::Report;
use crate::route::Router;

/// Route sparse ids to ranks, with uniform blocks and with balanced boundaries.
#[derive(Parser)]
#[command(name = "shard")]
struct Args {
    /// Parquet or Arrow IPC files, folders of them, or one .csv or .tsv file with a header
    /// [default: a generated click log]
    paths: Vec<PathBuf>,

    /// Integer list or scalar columns, separated by commas [default: all of them]
    #[arg(long, value_delimiter = ',')]
    columns: Vec<String>,

    /// How many ranks share each table
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..=MAX_BUCKETS as i64))]
    ranks: u32,

    /// What separates the fields of a text file [default: a comma, or a tab in .tsv]
    #[arg(long)]
    delimiter: Option<char>,

    /// Print one JSON object and nothing else
    #[arg(long)]
    json: bool,
}

fn main() -> ExitCode {
    run(std::env::args_os(), &mut io::stdout().lock(), &mut io::stderr()).into()
}

/// The whole command; returns its exit code.
fn run(
    args: impl IntoIterator<Item: Into<OsString> + Clone>,
    out: &mut dyn Write,
    errors: &mut dyn Write,
) -> u8 {
    let (code, message) = match Args::try_parse_from(args) {
        Err(help) if !help.use_stderr() => return print(&help.to_string(), out),
        Err(error) => (2, error.to_string().lines().next().unwrap_or_default().to_owned()),
        Ok(args) => match shard(&args) {
            Ok(report) if args.json => return print(&format!("{}\n", report.json()), out),
            Ok(report) => return print(&report.to_string(), out),
            Err(error) => (1, format!("error: {error:#}").replace('\n', " ")),
        },
    };
    print(&format!("{message}\n"), errors).max(code)
}

/// A reader that has seen enough, such as `head`, is no failure.
fn print(text: &str, to: &mut dyn Write) -> u8 {
    u8::from(to.write_all(text.as_bytes()).is_err_and(|e| e.kind() != io::ErrorKind::BrokenPipe))
}

/// Streams the data twice: to plan, and to route.
fn shard(args: &Args) -> Result<Report> {
    let (source, ranks) = (input::open(&args.paths, args.delimiter)?, args.ranks as usize);
    let names = input::columns(&source, &args.columns)?;
    // Routing writes a length for every rank and bag.
    let batch_size = ((1 << 24) / (ranks * names.len())).clamp(1, 8192);
    let loader = Loader::builder(source.clone(), Columns::new(&names), batch_size);

    let mut surveys: Vec<_> = names.iter().map(|_| Survey::default()).collect();
    let rows = for_each_batch("planning", loader.clone().build()?, source.rows(), |batch| {
        surveys.iter_mut().zip(batch.iter()).for_each(|(survey, (_, bags))| survey.add(bags.ids()));
        Ok(())
    })?;

    let cpu = Cpu::detect();
    let mut uniform = Router::new(ranks, surveys.iter().map(|survey| survey.uniform(ranks)))?;
    let mut balanced = Router::new(ranks, plan::balanced(&surveys, ranks)?)?;
    let started = std::time::Instant::now();
    for_each_batch("routing", loader.build()?, Some(rows), |batch| {
        uniform.route(&cpu, batch.as_batch())?;
        balanced.route(&cpu, batch.as_batch())
    })?;
    Ok(Report {
        rows,
        tables: names.into_iter().zip(surveys.iter().map(Survey::table_rows)).collect(),
        uniform: uniform.tally,
        balanced: balanced.tally,
        elapsed: started.elapsed(),
    })
}
