//! `swegrade completions`: a completion script for a shell.

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Globals, Status, print};
use crate::base::Result;

const EXAMPLES: &str = "\
Examples:
  source <(swegrade completions bash)                                    In ~/.bashrc
  swegrade completions zsh > ~/.zfunc/_swegrade                          With ~/.zfunc in fpath
  swegrade completions fish > ~/.config/fish/completions/swegrade.fish";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell that will read the script
    shell: Shell,
}

pub fn run(args: Args, _: &Globals) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "swegrade", &mut script);
    print(&String::from_utf8_lossy(&script))?;
    Ok(Status::Done)
}
