//! The project's chores: `cargo xtask --help`.

mod compare;
mod golden;
mod gpu_bundle;
mod ptx;

use std::path::Path;

use clap::Parser;
use xshell::Shell;

/// The project's chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Regenerate the golden snapshots from the reference
    Golden(golden::Args),
    /// Time serrate beside FBGEMM and PyTorch
    Compare(compare::Args),
    /// Regenerate the PTX of the CUDA kernels
    Ptx(ptx::Args),
    /// Pack the GPU tests and benchmarks for a machine without Rust or a network
    GpuBundle(gpu_bundle::Args),
}

fn main() -> anyhow::Result<()> {
    let task = Task::parse();
    let shell = Shell::new()?;
    shell.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").canonicalize()?);
    match task {
        Task::Golden(args) => golden::run(&shell, &args),
        Task::Compare(args) => compare::run(&shell, &args),
        Task::Ptx(args) => ptx::run(&shell, &args),
        Task::GpuBundle(args) => gpu_bundle::run(&shell, &args),
    }
}
