use quorumbench_cluster::doctor::{self, Finding};

use super::runtime;
use crate::{
    exit::{FAILED, Failure, Outcome, say},
    target::Target,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Leave out the short experiment that tries Argo and Chaos Mesh for real
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    target: Target,
}

pub fn main(Arguments { quick, target }: Arguments) -> Outcome {
    let mut is_broken = false;
    let mut tell = |Finding { subject, is_vital, trouble }| match trouble {
        None => say(&format!("ok       {subject}")),
        Some(trouble) => {
            is_broken |= is_vital;
            say(&format!("{:8} {subject}\n         {trouble}", if is_vital { "MISSING" } else { "limited" }));
        }
    };
    let runtime = runtime(1)?;
    let cluster = runtime.block_on(target.connect())?;
    runtime.block_on(doctor::examine(&cluster, !quick, &mut tell));
    if is_broken { Err(Failure::Explained(FAILED)) } else { Ok(()) }
}
