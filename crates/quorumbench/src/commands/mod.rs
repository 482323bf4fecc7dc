pub mod load;
mod part;
pub mod plan;
pub mod report;
pub mod run;
pub mod schema;
pub mod validate;
pub mod validator;

/// With one thread, nothing is handed between threads.
fn runtime(threads: usize) -> std::io::Result<tokio::runtime::Runtime> {
    match threads {
        1 => tokio::runtime::Builder::new_current_thread().enable_all().build(),
        _ => tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build(),
    }
}
