//! The project's chores: `cargo xtask --help`.

mod book;
mod compare;
mod dist;
mod golden;
mod gpu_bundle;
mod ptx;

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Parser;
use xshell::{Shell, cmd};

/// The crates that users depend on, each after those that it needs.
const PUBLISHED_CRATES: [&str; 4] = ["serrate-core", "serrate-cpu", "serrate-cuda", "serrate-data"];

/// The project's chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Regenerate the golden snapshots from the reference
    Golden(golden::Args),
    /// Build the book, and check its links
    Book(book::Args),
    /// Time serrate beside FBGEMM and PyTorch
    Compare(compare::Args),
    /// Regenerate the PTX of the CUDA kernels
    Ptx(ptx::Args),
    /// Pack the GPU tests and benchmarks for a machine without Rust or a network
    GpuBundle(gpu_bundle::Args),
    /// Package the crates and the wheel
    Dist(dist::Args),
}

fn main() -> anyhow::Result<()> {
    let task = Task::parse();
    let shell = Shell::new()?;
    shell.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").canonicalize()?);
    match task {
        Task::Golden(args) => golden::run(&shell, &args),
        Task::Book(args) => book::run(&shell, &args),
        Task::Dist(args) => dist::run(&shell, &args),
        Task::Compare(args) => compare::run(&shell, &args),
        Task::Ptx(args) => ptx::run(&shell, &args),
        Task::GpuBundle(args) => gpu_bundle::run(&shell, &args),
    }
}

/// Where cargo builds.
fn target_dir(shell: &Shell) -> anyhow::Result<PathBuf> {
    let metadata = cmd!(shell, "cargo metadata --format-version 1 --no-deps").read()?;
    let metadata: serde_json::Value = metadata.parse()?;
    Ok(metadata["target_directory"].as_str().context("cargo names no target directory")?.into())
}
