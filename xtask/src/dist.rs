//! `cargo xtask dist`: the crates and the wheel, in `target/dist`.

use std::path::{Path, PathBuf};

use anyhow::Context;
use xshell::{Shell, cmd};

use crate::PUBLISHED_CRATES;

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(clap::Args)]
pub struct Args {
    /// Then install and run them outside the checkout, and the last commit by its git URL
    #[arg(long)]
    verify: bool,
}

pub fn run(shell: &Shell, args: &Args) -> anyhow::Result<()> {
    let target = crate::target_dir(shell)?;
    let dist = target.join("dist");
    shell.remove_path(&dist)?;
    shell.create_dir(&dist)?;

    let packages = PUBLISHED_CRATES.iter().flat_map(|name| ["--package", name]);
    cmd!(shell, "cargo package --allow-dirty --no-verify {packages...}").run()?;
    for name in PUBLISHED_CRATES {
        shell.copy_file(target.join(format!("package/{name}-{VERSION}.crate")), &dist)?;
    }
    let python = virtual_environment(shell, &target.join("dist-tools"), ["maturin>=1.9,<2"])?;
    cmd!(
        shell,
        "{python} -m maturin build --release --manifest-path crates/python/Cargo.toml --out {dist}"
    )
    .run()?;
    println!("The packages are in {}", dist.display());

    if args.verify { verify(shell, &dist, &target.join("dist-verify")) } else { Ok(()) }
}

/// Installs `packages` in a virtual environment, and returns its Python.
fn virtual_environment(
    shell: &Shell,
    folder: &Path,
    packages: impl IntoIterator<Item: AsRef<std::ffi::OsStr>>,
) -> anyhow::Result<PathBuf> {
    let python = folder.join("bin/python");
    cmd!(shell, "python3 -m venv {folder}").run()?;
    cmd!(shell, "{python} -m pip install --quiet {packages...}").run()?;
    Ok(python)
}

/// Does what the book tells a user to do, in a temporary folder. Builds go to `target`.
fn verify(shell: &Shell, dist: &Path, target: &Path) -> anyhow::Result<()> {
    let page = shell.read_file("book/src/quick-start.md")?;
    let program =
        page.split("```").find_map(|block| block.strip_prefix("rust")).context("no program")?;
    let (url, outside) =
        (format!("file://{}", shell.current_dir().display()), shell.create_temp_dir()?);
    let _outside = (shell.push_dir(outside.path()), shell.push_env("CARGO_TARGET_DIR", target));

    let mut patches = String::from("[patch.crates-io]\n");
    for name in PUBLISHED_CRATES {
        cmd!(shell, "tar xzf {dist}/{name}-{VERSION}.crate").run()?;
        patches += &format!("{name} = {{ path = '../{name}-{VERSION}' }}\n");
    }
    let (released, git) = (format!("'{VERSION}'"), format!("{{ git = '{url}' }}"));
    for (project, crates, source, patches, task) in [
        ("packaged", &PUBLISHED_CRATES[..2], &released, &*patches, "run"),
        ("all-packaged", &PUBLISHED_CRATES[..], &released, &*patches, "check"),
        ("from-git", &PUBLISHED_CRATES[..2], &git, "", "run"),
    ] {
        let dependencies: String =
            crates.iter().map(|name| format!("{name} = {source}\n")).collect();
        let manifest = format!(
            "[package]\nname = '{project}'\nedition = '2024'\n[dependencies]\n{dependencies}{patches}"
        );
        shell.write_file(format!("{project}/Cargo.toml"), manifest)?;
        shell.write_file(format!("{project}/src/main.rs"), program)?;
        cmd!(shell, "cargo {task} --quiet --manifest-path {project}/Cargo.toml").run()?;
    }

    cmd!(shell, "cargo install --quiet --root . --git {url} serrate-data --example shard").run()?;
    let shard = outside.path().join("bin/shard");
    cmd!(shell, "{shard} --json").run()?;

    let wheel =
        shell.read_dir(dist)?.into_iter().find(|file| file.extension() == Some("whl".as_ref()));
    let python = virtual_environment(
        shell,
        &outside.path().join("venv"),
        [wheel.context("no wheel")?, "torch".into()],
    )?;
    let check = "import torch, serrate.torch; \
        assert torch.ops.serrate.invert_permute(torch.tensor([2, 0, 1])).tolist() == [1, 2, 0]";
    Ok(cmd!(shell, "{python} -c {check}").run()?)
}
