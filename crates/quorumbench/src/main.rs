//! The `quorumbench` command.

mod commands;
mod cost_cache;
mod costs;
mod exit;
mod manifest;
mod price;
mod progress;
mod stop;
mod target;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use commands::{
    adapt, advise, cloud, compare, conform, controller, crypto, doctor, load, metrics, plan,
    render, report, results, run, schema, shaper, step, validate, validator,
};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

const COMMIT: Option<&str> = option_env!("QUORUMBENCH_COMMIT");

/// Benchmarks BFT consensus: which signature scheme, protocol, transport and engine to ship.
///
/// Exits with 0 when every run was measured, 1 when one failed or was unsafe, 2 for a bad
/// manifest or call, and 3 when a run missed a requirement.
#[derive(Parser)]
#[command(name = "quorumbench", version)]
enum Command {
    /// Check manifests
    Validate(validate::Arguments),
    /// List the runs of a manifest, with their expected time and, for a cloud, their cost
    Plan(plan::Arguments),
    /// Print a manifest with the content of its files in it, for `kubectl apply`
    Render(render::Arguments),
    /// Run a manifest, and write its results and report
    Run(run::Arguments),
    /// Rebuild the report from stored results
    Report(report::Arguments),
    /// Say what changed from a baseline beyond noise; exits with 1 on a regression, and 3 when it cannot tell
    Compare(compare::Arguments),
    /// Time every signature scheme's operations on this machine
    Crypto(crypto::Arguments),
    /// Rank the schemes for a pattern of communication, from such timings
    Advise(advise::Arguments),
    /// Serve local runs, live and finished, to Prometheus
    Metrics(metrics::Arguments),
    /// List and download the results on a cluster, or accept a night's regressions
    Results(results::Arguments),
    /// Check a cluster for everything that a run needs
    Doctor(doctor::Arguments),
    /// Check a description of clusters, or make and remove the AWS testbed
    Cloud(cloud::Arguments),
    /// Find out which parts of the validator contract an image or a program breaks
    Conform(conform::Arguments),
    /// Print the manifest's JSON Schema
    Schema(schema::Arguments),
    #[command(flatten)]
    Part(Part),
}

/// The processes that users do not start themselves.
#[derive(Subcommand)]
enum Part {
    /// Be one validator (backends start these)
    Validator(validator::Arguments),
    /// Be one validator round someone else's engine (backends start these)
    Adapt(adapt::Arguments),
    /// Be a load generator (backends start these)
    Load(load::Arguments),
    /// Be the controller (the platform chart starts it)
    Controller(controller::Arguments),
    /// Be the shaper of one node (the platform chart starts these)
    Shaper(shaper::Arguments),
    /// Be one step of a workflow (Argo starts these)
    Step(step::Arguments),
}

fn main() -> ExitCode {
    let command = Command::parse();
    // Commands that users type talk to them directly. The processes that backends start keep a log.
    if matches!(command, Command::Part(_)) {
        tracing_subscriber::fmt()
            .with_writer(std::io::stderr)
            .with_target(false)
            .init();
    }
    // A validator has four sockets for each peer, and most systems allow 1,024 files at first.
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        _ = setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(10_240)), hard);
    }
    exit::code(match command {
        Command::Validate(arguments) => validate::main(arguments),
        Command::Plan(arguments) => plan::main(arguments),
        Command::Render(arguments) => render::main(arguments),
        Command::Run(arguments) => run::main(arguments),
        Command::Report(arguments) => report::main(arguments),
        Command::Compare(arguments) => compare::main(arguments),
        Command::Crypto(arguments) => crypto::main(arguments),
        Command::Advise(arguments) => advise::main(arguments),
        Command::Metrics(arguments) => metrics::main(arguments),
        Command::Results(arguments) => results::main(arguments),
        Command::Doctor(arguments) => doctor::main(arguments),
        Command::Cloud(arguments) => cloud::main(arguments),
        Command::Conform(arguments) => conform::main(arguments),
        Command::Part(Part::Controller(arguments)) => controller::main(arguments),
        Command::Part(Part::Shaper(arguments)) => shaper::main(arguments),
        Command::Part(Part::Step(arguments)) => step::main(arguments),
        Command::Schema(arguments) => schema::main(arguments),
        Command::Part(Part::Validator(arguments)) => validator::main(arguments),
        Command::Part(Part::Adapt(arguments)) => adapt::main(arguments),
        Command::Part(Part::Load(arguments)) => load::main(arguments),
    })
}
