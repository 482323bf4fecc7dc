//! The subcommands, each with its `Arguments` and its `main`.

pub mod adapt;
pub mod advise;
pub mod cloud;
pub mod compare;
pub mod conform;
pub mod controller;
pub mod crypto;
pub mod doctor;
pub mod load;
pub mod metrics;
mod part;
pub mod plan;
pub mod render;
pub mod report;
pub mod results;
pub mod run;
pub mod schema;
pub mod shaper;
pub mod step;
pub mod validate;
pub mod validator;

/// With one thread, nothing is handed between threads.
fn runtime(threads: usize) -> std::io::Result<tokio::runtime::Runtime> {
    match threads {
        1 => tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build(),
        _ => tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .enable_all()
            .build(),
    }
}
