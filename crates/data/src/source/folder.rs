//! Finding the data files of a folder.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// The data files in `folder` and below it, ordered by path.
///
/// Like Spark, this passes over files of no bytes and names that start with `_` or `.`.
pub(crate) fn data_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    collect(folder, &mut files)?;
    if files.is_empty() {
        return Err(Error::unreadable("the folder holds no data files").in_file(folder));
    }
    files.sort();
    Ok(files)
}

fn collect(folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    let names: Vec<_> = fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect())
        .map_err(|error| Error::from(error).in_file(folder))?;
    for name in names {
        let (path, name) = (folder.join(&name), name.to_string_lossy());
        if name == "_delta_log" {
            let cause = "a Delta Lake table keeps files of deleted rows: name its live files";
            return Err(Error::unreadable(cause).in_file(folder));
        }
        if name.starts_with(['_', '.']) || name.ends_with(".crc") {
            continue;
        }
        let metadata = fs::metadata(&path).map_err(|error| Error::from(error).in_file(&*path))?;
        if metadata.is_dir() {
            collect(&path, files)?;
        } else if metadata.len() > 0 {
            files.push(path);
        }
    }
    Ok(())
}
