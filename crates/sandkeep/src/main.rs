//! The `sandkeep` command.

mod cli;
mod commands;
mod exit;
mod interrupt;
mod progress;
mod streams;
mod ui;
mod wording;

use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches};
use sandbox_core::types::ErrorInfo;
use sandbox_core::{ErrorKind, NotExecutable, Result};

use crate::cli::Cli;
use crate::exit::{FAILURE, NO_PROGRAM, NOT_EXECUTABLE, OWN_FAILURE, USAGE};
use crate::ui::Ui;

fn main() -> ExitCode {
    let (cli, matches) = match Cli::command()
        .try_get_matches()
        .and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)))
    {
        Ok(parsed) => parsed,
        Err(usage) => return refuse(&usage),
    };
    let ui = Ui::new(cli.json, cli.debug);
    let code = run(cli, &matches, &ui).unwrap_or_else(|error| {
        ui.error(&error);
        match failure_code(&matches, FAILURE) {
            OWN_FAILURE if error.kind() == ErrorKind::WorkloadMissing => NO_PROGRAM,
            OWN_FAILURE if error.find::<NotExecutable>().is_some() => NOT_EXECUTABLE,
            code => code,
        }
    });
    ui.finish();
    ExitCode::from(code)
}

/// Prints the help or the version that was asked for, or what is wrong with the arguments.
fn refuse(usage: &clap::Error) -> ExitCode {
    let _ = usage.print();
    if !usage.use_stderr() {
        return ExitCode::SUCCESS;
    }
    // The parser stops at the mistake, which may come before the flag.
    if std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json") {
        let text = usage.to_string();
        let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        ui::print_error_object(&ErrorInfo::new(ErrorKind::Invalid, message, None));
    }
    let leniently = Cli::command().ignore_errors(true).try_get_matches().unwrap_or_default();
    ExitCode::from(failure_code(&leniently, USAGE))
}

fn failure_code(matches: &ArgMatches, usual: u8) -> u8 {
    if matches!(matches.subcommand_name(), Some("run" | "exec")) { OWN_FAILURE } else { usual }
}

/// An interrupt drops the command, and with it its guards. The runtime then waits for their removals.
fn run(cli: Cli, matches: &ArgMatches, ui: &Ui) -> Result<u8> {
    let interrupted = interrupt::watch(ui.clone())?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        tokio::select! {
            code = cli.dispatch(matches, ui) => code,
            Ok(code) = interrupted => Ok(code),
        }
    })
}
