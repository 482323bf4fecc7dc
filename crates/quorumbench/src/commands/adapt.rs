//! `quorumbench adapt`: a validator's process round someone else's engine.

use std::{ffi::OsString, path::PathBuf};

use anyhow::Context;
use quorumbench_adapter::{Adapter, CometBft, Engine, Failures, Options, Piped};
use quorumbench_spec::engines::{self, COMETBFT, SHIPPED};

use super::{part, runtime};
use crate::{
    exit::{CommandResult, Failure, say},
    stop::Stop,
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true))]
pub struct Arguments {
    /// An engine that quorumbench has an adapter for
    #[arg(group = "subject", value_parser = SHIPPED.map(|engine| engine.name))]
    engine: Option<String>,
    /// Your own engine with its arguments, which speaks in lines on its standard input and output
    #[arg(last = true, group = "subject")]
    command: Vec<OsString>,
    /// The engine's stock program [default: the one on PATH]
    #[arg(long, requires = "engine", value_name = "FILE")]
    program: Option<PathBuf>,
    #[command(flatten)]
    ports: part::Ports,
    /// The folder for the assignment and the engine's store
    #[arg(long, env = "QUORUMBENCH_DATA")]
    data: PathBuf,
    /// When standard input closes, delete --data and exit
    #[arg(long, hide = true, env = quorumbench_backend_local::SUPERVISED_VARIABLE)]
    supervised: bool,
}

pub fn main(arguments: Arguments) -> CommandResult {
    let options = Options {
        control: arguments.ports.control,
        peer: arguments.ports.peer,
        client: arguments.ports.client,
        data: arguments.data.clone(),
        token: part::token()?,
    };
    let serve = async {
        let failures = Failures::default();
        let engine = engine(&arguments, &failures).await?;
        let adapter = Adapter::start(options, engine, failures)?;
        say(&adapter.control_address()?.to_string());
        Err(Failure::Failed(adapter.serve().await))
    };
    // The engine is killed as the runtime ends, however that comes about.
    runtime(1)?.block_on(async {
        let mut stop = Stop::listen()?;
        tokio::select! {
            served = stop.unless_signalled(serve) => served.map_err(Failure::Explained)?,
            () = parent_gone(), if arguments.supervised => Ok(()),
        }
    })?;
    part::remove_store(&arguments.data);
    Ok(())
}

async fn engine(arguments: &Arguments, failures: &Failures) -> CommandResult<Box<dyn Engine>> {
    let Some(shipped) = arguments.engine.as_deref().and_then(engines::shipped) else {
        return Ok(Box::new(Piped::start(&arguments.command, failures).await?));
    };
    let program = arguments.program.clone().unwrap_or(shipped.program.into());
    let advice = format!("install it with `make {}`", shipped.name);
    let program = which::which(&program)
        .ok()
        .with_context(|| format!("`{}` was not found; {advice}", program.display()))
        .map_err(Failure::BadCall)?;
    if shipped.name == COMETBFT.name {
        Ok(Box::new(CometBft::new(program)?))
    } else {
        Ok(Box::new(Piped::start(&[program.into()], failures).await?))
    }
}

async fn parent_gone() {
    let (closed, gone) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || {
        part::wait_for_end_of_input();
        _ = closed.send(());
    });
    _ = gone.await;
}
