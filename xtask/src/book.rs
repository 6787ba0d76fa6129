//! `cargo xtask book`: the site, in `target/book`.

#[cfg(feature = "book")]
mod links;
#[cfg(feature = "book")]
mod serve;
#[cfg(feature = "book")]
mod site;

use xshell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// Put the crates' rustdoc beside the book, under `api/`
    #[arg(long)]
    api: bool,
    /// Then show the site at http://127.0.0.1:PORT
    #[arg(long)]
    serve: bool,
    /// The port to serve on
    #[arg(long, default_value_t = 3000)]
    port: u16,
}

#[cfg(feature = "book")]
pub fn run(shell: &Shell, args: &Args) -> anyhow::Result<()> {
    let site = site::build(shell)?;
    links::check(&site)?;
    if args.api {
        site::add_rustdoc(shell, &site)?;
    }
    println!("The book is in {}", site.display());
    if args.serve { serve::serve(&site, args.port) } else { Ok(()) }
}

/// Runs the same task again, in an xtask that has the book's builder.
#[cfg(not(feature = "book"))]
pub fn run(shell: &Shell, _args: &Args) -> anyhow::Result<()> {
    let args = std::env::args_os().skip(1);
    Ok(xshell::cmd!(shell, "cargo run --package xtask --features book -- {args...}")
        .quiet()
        .run()?)
}
