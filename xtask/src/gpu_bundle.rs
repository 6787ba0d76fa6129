//! `cargo xtask gpu-bundle`: everything that verifies and times the CUDA backend, in one folder.
//!
//! The folder is for an offline x86-64 Linux machine with a GPU, Python 3.12 and torch 2.11.
//! `crates/cuda/bundle/run.py` starts everything there, and relies on the layout that `run` writes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

const MOST_BYTES: u64 = 60 << 20;
/// The FBGEMM release that was built for torch 2.11, and the TorchRec that has a Triton permute.
const PEERS: [&str; 2] = ["fbgemm-gpu==1.6.0", "torchrec==1.9.2"];
const BUNDLE: &str = "target/gpu-bundle";

#[derive(clap::Args)]
pub struct Args {
    /// Leave out FBGEMM and TorchRec, whose wheels are a 450 MB download
    #[arg(long)]
    no_peers: bool,
}

pub fn run(shell: &Shell, args: &Args) -> Result<()> {
    ensure!(cfg!(all(target_os = "linux", target_arch = "x86_64")), "build it on x86-64 Linux");
    let bundle = Path::new(BUNDLE);
    shell.remove_path(bundle)?;
    for (from, to) in [
        ("crates/cuda/bundle", ""),
        ("crates/python/python", "python"),
        ("xtask/compare", "compare"),
        ("golden", "golden"),
    ] {
        copy_sources(shell, from, &bundle.join(to))?;
    }

    let library = build(shell, &["build", "--package", "serrate-python"], "serrate_python")?;
    let tests = build(shell, &["build", "--package", "serrate-cuda", "--test", "gpu"], "gpu")?;
    shell.copy_file(library, shell.create_dir(bundle.join("python/serrate/_native"))?)?;
    shell.copy_file(tests, bundle.join("gpu-tests"))?;
    if !args.no_peers {
        add_peers(shell, bundle)?;
    }

    let usage = cmd!(shell, "du --summarize --bytes {bundle}").read()?;
    let bytes: u64 = usage.split_whitespace().next().unwrap_or_default().parse()?;
    ensure!(bytes < MOST_BYTES, "{BUNDLE} has {bytes} bytes, but must stay under {MOST_BYTES}");
    println!("{BUNDLE}: {} MiB. Copy it to the GPU machine and run `python3 run.py`.", bytes >> 20);
    Ok(())
}

/// Copies the files under `from` that git does not ignore.
fn copy_sources(shell: &Shell, from: &str, to: &Path) -> Result<()> {
    let files = cmd!(shell, "git ls-files --cached --others --exclude-standard {from}").read()?;
    for file in files.lines().map(Path::new) {
        let target = to.join(file.strip_prefix(from)?);
        shell.create_dir(target.parent().context("a file is in a folder")?)?;
        shell.copy_file(file, target)?;
    }
    Ok(())
}

/// Runs a release build, and returns the file of its target called `name`.
fn build(shell: &Shell, arguments: &[&str], name: &str) -> Result<PathBuf> {
    let format = "--message-format=json-render-diagnostics";
    let messages = cmd!(shell, "cargo {arguments...} --release {format}").read()?;
    (messages.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok()))
        .filter(|message| message["target"]["name"] == name)
        .find_map(|message| message["filenames"][0].as_str().map(PathBuf::from))
        .with_context(|| format!("cargo did not build {name}"))
}

fn add_peers(shell: &Shell, bundle: &Path) -> Result<()> {
    let wheels = "target/gpu-peers";
    let archive = Path::new(wheels).join(format!("{}.tar.xz", PEERS.join("+")));
    if !shell.path_exists(&archive) {
        let platform = ["--python-version=3.12", "--platform=manylinux_2_28_x86_64"];
        cmd!(shell, "python3 -m pip download --quiet --no-deps --only-binary=:all: {platform...}")
            .args(["--dest", wheels])
            .args(PEERS)
            .run()?;
        cmd!(shell, "python3 xtask/src/gpu_bundle/peers.py {archive} {PEERS...}").run()?;
    }
    Ok(shell.copy_file(archive, bundle.join("peers.tar.xz"))?)
}
