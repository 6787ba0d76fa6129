//! `cargo xtask golden`: the snapshots, from the reference.

use xshell::{Shell, cmd};

#[derive(clap::Args)]
pub struct Args {
    /// Change nothing, and fail on a stale, missing or orphaned snapshot
    #[arg(long)]
    check: bool,
}

pub fn run(shell: &Shell, args: &Args) -> anyhow::Result<()> {
    if !args.check {
        remove_orphans(shell)?;
    }
    cmd!(shell, "cargo test --quiet --package serrate-golden --test snapshots")
        .env("INSTA_UPDATE", if args.check { "no" } else { "always" })
        .env_remove("INSTA_FORCE_PASS")
        .run()?;
    Ok(())
}

fn remove_orphans(shell: &Shell) -> anyhow::Result<()> {
    for folder in shell.read_dir("golden")?.iter().filter(|path| path.is_dir()) {
        for file in shell.read_dir(folder)? {
            if file.extension() == Some("snap".as_ref()) && !file.with_extension("toml").exists() {
                println!("removing {}, which has no case", file.display());
                shell.remove_path(file)?;
            }
        }
    }
    Ok(())
}
