//! Compiles the kernels and the stand-in driver into one shared library.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The name cudarc asks the dynamic loader for. A loaded library of that name answers.
const LIBRARY: &str = "libcuda.so";

fn main() {
    println!("cargo::rerun-if-changed=cpp");
    println!("cargo::rerun-if-changed=../kernels");
    println!("cargo::rerun-if-env-changed=SIMT_SANITIZE");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let library = out.join(LIBRARY);
    println!("cargo::rustc-env=SHIM_LIBRARY={}", library.display());
    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }

    let mut command = compiler();
    command.arg("-shared").arg(format!("-Wl,-soname,{LIBRARY}"));
    command.args(["-x", "c++"]);
    command.args(sources("cpp", "cpp")).args(sources("../kernels", "cu"));
    let status = command.arg("-o").arg(&library).status();
    assert!(status.is_ok_and(|s| s.success()), "failed: {command:?}");
}

fn compiler() -> Command {
    let mut build = cc::Build::new();
    build.cpp(true).std("c++17").opt_level(1).debug(false).pic(true).include("cpp");
    let mut command = build.get_compiler().to_command();
    command.args(["-Wall", "-Wextra", "-Wno-unknown-pragmas", "-fvisibility=hidden"]);
    // Kernels reinterpret bytes as CUDA allows, and a fused multiply-add would change sums.
    command.args(["-fno-strict-aliasing", "-ffp-contract=off"]);
    if let Ok(sanitizers) = env::var("SIMT_SANITIZE") {
        command.arg(format!("-fsanitize={sanitizers}"));
        command.args(["-fno-sanitize-recover=all", "-g1"]);
    }
    command
}

fn sources(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(folder)).expect("the source folder is readable");
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|e| e == extension));
    paths.sort();
    paths
}
