//! Shows the results service's pages to a browser on this machine.
//!
//! It listens on loopback only, and answers only below a secret path. So neither another user of
//! the machine nor a web page that the browser has open can read results through it.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::Context;
use axum::{
    Router,
    extract::Path,
    http::{StatusCode, header},
    response::{Html, IntoResponse, Redirect, Response},
    routing::get,
};
use quorumbench_listener::serve_http;
use tokio::net::TcpListener;

use super::{check_name, remote};
use crate::Cluster;

/// A stored report can draw and save its plots, but can neither fetch nor read another page.
const POLICY: &str = "sandbox allow-scripts allow-downloads allow-forms allow-modals; default-src 'none'; \
                      script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data:";

pub struct Viewer {
    cluster: Cluster,
    listener: TcpListener,
    local: SocketAddr,
    secret: String,
    ticket: String,
}

impl Viewer {
    pub async fn start(cluster: Cluster) -> anyhow::Result<Self> {
        remote::get(&cluster, "/")
            .await?
            .context("the controller is older than this command; run `make install`")?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        Ok(Self {
            cluster,
            local: listener.local_addr()?,
            listener,
            secret: random_word()?,
            ticket: random_word()?,
        })
    }

    /// Where the index is.
    pub fn address(&self) -> String {
        format!("http://{}/{}/", self.local, self.secret)
    }

    /// Leads to the index once. This is for a browser's command line, which other users can see.
    pub fn one_time_address(&self) -> String {
        format!("http://{}/{}", self.local, self.ticket)
    }

    pub async fn serve(self) -> ! {
        let cluster = self.cluster;
        let fetch = move |path: String| {
            let cluster = cluster.clone();
            async move { remote::get(&cluster, &path).await }
        };
        serve_http(self.listener, router(&self.secret, &self.ticket, fetch)).await
    }
}

fn random_word() -> anyhow::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| anyhow::anyhow!("no random bytes: {error}"))?;
    Ok(hex::encode(bytes))
}

/// `fetch` gives the page at a path of the results service, or `None` if there is none.
fn router<F, Page>(secret: &str, ticket: &str, fetch: F) -> Router
where
    F: Fn(String) -> Page + Clone + Send + Sync + 'static,
    Page: Future<Output = anyhow::Result<Option<Vec<u8>>>> + Send + 'static,
{
    let home = format!("/{secret}/");
    let is_used = Arc::new(AtomicBool::new(false));
    let redirect = Redirect::temporary(&home);
    let admit = move || async move {
        if is_used.swap(true, Ordering::Relaxed) {
            return Err((
                StatusCode::GONE,
                "Open the address that the command printed.",
            ));
        }
        Ok(redirect)
    };
    let fetch_index = fetch.clone();
    let index = move || async move { respond(fetch_index("/".into()).await) };
    let report = move |Path(name): Path<String>| async move {
        if check_name(&name).is_err() {
            return respond(Ok(None));
        }
        respond(fetch(format!("/reports/{name}")).await)
    };
    Router::new()
        .route(&format!("/{ticket}"), get(admit))
        .route(&home, get(index))
        .route(&format!("{home}reports/{{name}}"), get(report))
}

fn respond(page: anyhow::Result<Option<Vec<u8>>>) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        // A link to Grafana must not give the secret away.
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    match page {
        Ok(Some(page)) => (headers, Html(page)).into_response(),
        Ok(None) => (StatusCode::NOT_FOUND, "There is no such report.").into_response(),
        Err(error) => (StatusCode::BAD_GATEWAY, format!("{error:#}")).into_response(),
    }
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpStream,
    };

    use super::*;

    #[tokio::test]
    async fn pages_need_the_secret_and_the_ticket_gives_it_once() {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let address = listener.local_addr().unwrap();
        let echo = |path: String| async move { Ok(Some(format!("page {path}").into_bytes())) };
        tokio::spawn(async move { serve_http(listener, router("secret", "ticket", echo)).await });
        let ask = async |path: &str| {
            let mut stream = TcpStream::connect(address).await.unwrap();
            let request = format!("GET {path} HTTP/1.0\r\n\r\n");
            stream.write_all(request.as_bytes()).await.unwrap();
            let mut answer = String::new();
            stream.read_to_string(&mut answer).await.unwrap();
            answer
        };
        assert!(ask("/secret/").await.ends_with("page /"));
        let report = ask("/secret/reports/monday").await;
        assert!(report.ends_with("page /reports/monday") && report.contains("sandbox"));
        for path in [
            "/",
            "/reports/monday",
            "/secret/v1/results",
            "/secret/reports/..%2Fv1",
        ] {
            assert!(ask(path).await.starts_with("HTTP/1.0 404"), "{path}");
        }
        assert!(ask("/ticket").await.contains("location: /secret/"));
        assert!(!ask("/ticket").await.contains("secret"));
    }
}
