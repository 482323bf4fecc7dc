//! Calls the control APIs of validators and load generators.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, bail};
use futures::future::try_join_all;
use reqwest::{Method, RequestBuilder};
use serde::{Serialize, de::DeserializeOwned};

use crate::RunRecord;

/// Generous, since a whole committee may check its keys on two cores at once.
const TIMEOUT: Duration = Duration::from_secs(90);
const MAX_ANSWER_BYTES: usize = 64 << 20;

/// A client for the control API of one process.
#[derive(Clone)]
pub struct Api {
    /// Names the process in errors.
    name: String,
    address: SocketAddr,
    token: String,
    http: reqwest::Client,
}

impl Api {
    pub fn new(name: String, address: SocketAddr, token: String) -> anyhow::Result<Self> {
        let http = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none());
        // Else a request could cross the server's closing of an idle connection.
        let http = http.pool_idle_timeout(quorumbench_listener::IDLE_TIMEOUT / 2);
        Ok(Self {
            name,
            address,
            token,
            http: http.timeout(TIMEOUT).connect_timeout(TIMEOUT / 6).build()?,
        })
    }

    pub fn validators(record: &RunRecord) -> anyhow::Result<Vec<Self>> {
        let validators = record.deployed()?.validators.iter().enumerate();
        validators
            .map(|(index, validator)| {
                Self::new(
                    format!("validator {index}"),
                    validator.control,
                    record.token(),
                )
            })
            .collect()
    }

    pub fn generators(record: &RunRecord) -> anyhow::Result<Vec<Self>> {
        let generators = record.deployed()?.generators.iter().enumerate();
        generators
            .map(|(index, generator)| {
                Self::new(
                    format!("load generator {index}"),
                    generator.control,
                    record.token(),
                )
            })
            .collect()
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        self.call(path, self.request(Method::GET, path)).await
    }

    pub async fn put(&self, path: &str, body: &impl Serialize) -> anyhow::Result<()> {
        self.call(path, self.request(Method::PUT, path).json(body))
            .await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> anyhow::Result<T> {
        self.call(path, self.request(Method::POST, path).json(body))
            .await
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.request_without_token(method, path)
            .bearer_auth(&self.token)
    }

    pub(crate) fn request_without_token(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, format!("http://{}{path}", self.address))
    }

    async fn call<T: DeserializeOwned>(
        &self,
        path: &str,
        request: RequestBuilder,
    ) -> anyhow::Result<T> {
        let answer = async {
            let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
            let mut body = Vec::new();
            while let Some(chunk) = response.chunk().await? {
                body.extend(chunk);
                anyhow::ensure!(body.len() <= MAX_ANSWER_BYTES, "the answer is over 64 MiB");
            }
            if !response.status().is_success() {
                bail!(
                    "{}: {}",
                    response.status(),
                    String::from_utf8_lossy(&body[..body.len().min(300)])
                );
            }
            // An empty body is read as `()`.
            let json: &[u8] = if body.is_empty() { b"null" } else { &body };
            Ok(serde_json::from_slice(json)?)
        };
        answer
            .await
            .with_context(|| format!("{}, {path}", self.name))
    }
}

pub(crate) async fn get_all<T: DeserializeOwned>(
    apis: &[Api],
    path: &str,
) -> anyhow::Result<Vec<T>> {
    try_join_all(apis.iter().map(|api| api.get(path))).await
}
