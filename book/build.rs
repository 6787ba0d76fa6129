//! Lists every page as a module, so that no page's examples can be left out of the tests.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn pages(folder: &Path, found: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if path.is_dir() {
            pages(&path, found)?;
        } else if path.extension().is_some_and(|extension| extension == "md") {
            found.push(path);
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=src");
    let book = env::current_dir()?;
    let mut found = vec![book.join("../README.md")];
    pages(&book.join("src"), &mut found)?;
    let mut modules = String::new();
    for page in found {
        let path = page.strip_prefix(&book)?.with_extension("");
        let name =
            path.to_string_lossy().to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_");
        let name = name.trim_start_matches('_');
        modules += &format!("#[doc = include_str!({page:?})] mod {name} {{}}\n");
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("pages.rs"), modules)?)
}
