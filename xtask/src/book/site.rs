//! Building the pages.

use std::path::{Path, PathBuf};

use mdbook_driver::MDBook;
use xshell::{Shell, cmd};

use crate::PUBLISHED_CRATES;

/// Returns the folder of the site.
pub fn build(shell: &Shell) -> anyhow::Result<PathBuf> {
    let book = MDBook::load(shell.current_dir().join("book"))?;
    book.build()?;
    Ok(book.build_dir_for("html").canonicalize()?)
}

pub fn add_rustdoc(shell: &Shell, site: &Path) -> anyhow::Result<()> {
    let packages = PUBLISHED_CRATES.iter().flat_map(|name| ["--package", name]);
    let docs = crate::target_dir(shell)?.join("doc");
    shell.remove_path(&docs)?;
    cmd!(shell, "cargo doc --no-deps {packages...}").env("RUSTDOCFLAGS", "-D warnings").run()?;
    for file in walkdir::WalkDir::new(&docs) {
        let file = file?;
        let copy = site.join("api").join(file.path().strip_prefix(&docs)?);
        if file.file_type().is_dir() {
            shell.create_dir(copy)?;
        } else {
            shell.copy_file(file.path(), copy)?;
        }
    }
    Ok(())
}
