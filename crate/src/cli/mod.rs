//! The `cinecoder` command. Results go to standard output; progress and notes to standard error.

mod bench;
mod cache;
mod checkpoints;
mod compact;
mod demo;
mod describe;
mod destination;
mod download;
mod embed;
mod evaluate;
mod html;
mod inspect;
mod options;
mod predict;
mod print;
mod progress;
mod recommend;
mod reproduce;
mod rows;
mod serve;
mod similar;
mod split;
mod table;
mod train;
mod tune;

use std::ffi::OsString;
use std::io::Write;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

const EXAMPLES: &str = "Examples:
  cinecoder                                         train on the bundled data and recommend
  cinecoder download ml-20m                         fetch a MovieLens set
  cinecoder train ml-20m --out films.safetensors    train on it, or on a file of your own
  cinecoder recommend films.safetensors --like \"The Matrix\" \"Alien (1979)\"
  cinecoder recommend films.safetensors --history letterboxd.zip --why
  cinecoder similar films.safetensors \"Toy Story\"
  cinecoder train ratings.csv --preset ratings --out stars.safetensors
  cinecoder inspect ratings.csv";

/// An autoencoder recommender. With no command, it trains on the bundled MovieLens data and shows
/// what it has learned.
#[derive(Parser)]
#[command(name = "cinecoder", bin_name = "cinecoder", version, args_override_self = true, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Threads to use [default: one a core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

#[derive(Subcommand)]
enum Command {
    Train(train::Train),
    Tune(tune::Tune),
    Recommend(recommend::Recommend),
    Similar(similar::Similar),
    Predict(predict::Predict),
    Embed(embed::Embed),
    Compact(compact::Compact),
    Serve(serve::Serve),
    Evaluate(evaluate::Evaluate),
    Inspect(inspect::Inspect),
    Split(split::WriteSplit),
    Subsample(split::Subsample),
    #[command(subcommand)]
    Reproduce(reproduce::Reproduce),
    Bench(bench::Bench),
    Download(download::Download),
    /// Print a script that completes commands and flags in a shell
    #[command(
        after_help = "Example:\n  cinecoder completions bash > ~/.local/share/bash-completion/completions/cinecoder"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn run(cli: Cli) -> Result<()> {
    let mut pool = rayon::ThreadPoolBuilder::new().num_threads(cli.threads.map_or(0, usize::from));
    // With this thread in the pool, a step's short parallel parts need not wait to be handed over.
    // A server needs this thread for its connections.
    if !matches!(cli.command, Some(Command::Serve(_))) {
        pool = pool.use_current_thread();
    }
    pool.build_global()?;
    match cli.command {
        None => demo::run(),
        Some(Command::Train(command)) => command.run(),
        Some(Command::Recommend(command)) => command.run(),
        Some(Command::Similar(command)) => command.run(),
        Some(Command::Predict(command)) => command.run(),
        Some(Command::Embed(command)) => command.run(),
        Some(Command::Compact(command)) => command.run(),
        Some(Command::Serve(command)) => command.run(),
        Some(Command::Evaluate(command)) => command.run(),
        Some(Command::Inspect(command)) => command.run(),
        Some(Command::Split(command)) => command.run(),
        Some(Command::Subsample(command)) => command.run(),
        Some(Command::Reproduce(command)) => command.run(),
        Some(Command::Bench(command)) => command.run(),
        Some(Command::Tune(command)) => command.run(),
        Some(Command::Download(command)) => command.run(),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "cinecoder", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
    }
}

/// Runs the command that `arguments` spell, the first of which is its name. Gives the exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    /// What a shell reports for a program that Ctrl-C ended.
    const INTERRUPTED: u8 = 130;
    let show_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !crate::io::IS_DECODING.get() {
            show_panic(panic);
        }
    }));
    let Err(error) = run(Cli::parse_from(arguments)) else {
        return 0;
    };
    if print::is_broken_pipe(&error) {
        return 0;
    }
    print::print_note(format!("error: {}", print::format_error(&error)));
    if error.is::<checkpoints::Interrupted>() {
        INTERRUPTED
    } else {
        1
    }
}
