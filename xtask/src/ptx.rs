//! `cargo xtask ptx`: compiles the CUDA kernels to the PTX that `serrate-cuda` embeds.
//!
//! The compilers come from PyPI at fixed versions, so the PTX is the same on every machine.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

/// NVRTC 12.0 writes PTX 8.0, which every driver from CUDA 12.0 on accepts.
const PACKAGES: [&str; 2] = ["nvidia-cuda-nvrtc-cu12==12.0.140", "nvidia-cuda-nvcc==13.0.88"];
/// The oldest GPU that the backend supports, and the one it is tuned for.
const ARCHITECTURES: [&str; 2] = ["sm_75", "sm_90"];

#[derive(clap::Args)]
pub struct Args {
    /// Write nothing; fail if the committed PTX is out of date
    #[arg(long)]
    check: bool,
    /// Only these modules, such as `scan`
    modules: Vec<String>,
}

pub fn run(shell: &Shell, args: &Args) -> Result<()> {
    let tools = install_tools(shell)?;
    let mut sources = shell.read_dir("crates/cuda/kernels")?;
    sources.retain(|path| path.extension() == Some(OsStr::new("cu")));
    let name = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    if !args.modules.is_empty() {
        sources.retain(|source| args.modules.contains(&name(source)));
        ensure!(sources.len() == args.modules.len(), "no such modules: {:?}", args.modules);
    }
    println!("{:28}{:>10}{:>14}", "kernel, for sm_90", "registers", "shared bytes");
    for source in sources {
        let target = PathBuf::from(format!("crates/cuda/ptx/{}.ptx", name(&source)));
        let ptx = cmd!(shell, "python3 xtask/src/ptx/nvrtc.py {tools} {source}").read()? + "\n";
        if args.check {
            let current = shell.read_file(&target).is_ok_and(|stored| stored == ptx);
            ensure!(current, "{} is out of date; run `cargo xtask ptx`", target.display());
        } else {
            shell.write_file(&target, ptx)?;
        }
        for architecture in ARCHITECTURES {
            assemble(shell, &tools, &target, architecture)?;
        }
    }
    Ok(())
}

fn install_tools(shell: &Shell) -> Result<PathBuf> {
    let tools = shell.current_dir().join("target/cuda-tools");
    let (stamp, wanted) = (tools.join("installed"), PACKAGES.join("\n"));
    if !shell.read_file(&stamp).is_ok_and(|installed| installed == wanted) {
        shell.remove_path(&tools)?;
        cmd!(shell, "python3 -m pip install --quiet --no-deps --target {tools} {PACKAGES...}")
            .run()?;
        shell.write_file(stamp, wanted)?;
    }
    Ok(tools)
}

/// Assembles `ptx` as a driver would. On sm_90, lists its kernels, none of which may spill.
fn assemble(shell: &Shell, tools: &Path, ptx: &Path, architecture: &str) -> Result<()> {
    let (ptxas, binary) = (tools.join("nvidia/cu13/bin/ptxas"), tools.join("module.cubin"));
    let command = cmd!(shell, "{ptxas} --verbose -arch={architecture} {ptx} -o {binary}");
    let output = command.ignore_status().output()?;
    let report = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} does not assemble:\n{report}", ptx.display());
    if architecture != "sm_90" {
        return Ok(());
    }
    for entry in report.split("Compiling entry function '").skip(1) {
        let kernel = entry.split('\'').next().unwrap_or_default();
        let first = |unit| figures(entry, unit).next().unwrap_or(0);
        println!("{kernel:28}{:>10}{:>14}", first(" registers"), first(" bytes smem"));
        let spills: Vec<_> = figures(entry, " bytes spill").collect();
        ensure!(!spills.is_empty(), "ptxas did not report on spills:\n{entry}");
        ensure!(spills.iter().all(|&bytes| bytes == 0), "{kernel} spills registers:\n{entry}");
        ensure!(first(" bytes stack") == 0, "{kernel} uses local memory:\n{entry}");
    }
    Ok(())
}

/// The numbers that stand before `unit` in a report.
fn figures<'a>(report: &'a str, unit: &'a str) -> impl Iterator<Item = u64> + 'a {
    report.match_indices(unit).filter_map(|(at, _)| report[..at].rsplit(' ').next()?.parse().ok())
}
