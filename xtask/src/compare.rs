//! `cargo xtask compare`: builds the binding, sets up the peers, and runs `xtask/compare`.

use xshell::{Shell, cmd};

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// Passed on to the comparison, whose `--help` lists them
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    options: Vec<String>,
}

pub fn run(shell: &Shell, args: &Args) -> anyhow::Result<()> {
    let (environment, options) =
        (shell.current_dir().join("crates/python/environment.sh"), &args.options);
    Ok(cmd!(shell, "{environment} python xtask/compare/main.py {options...}").quiet().run()?)
}
