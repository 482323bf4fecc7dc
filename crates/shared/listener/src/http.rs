//! HTTP on bounded connections.

use std::{sync::Arc, time::Duration};

use axum::{
    Extension, Router,
    extract::Request,
    http::{StatusCode, header},
    middleware::{self, Next},
};
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use quorumbench_contract as contract;
use tokio::net::TcpListener;

use crate::{Caller, accept_all};

/// A connection is closed when its next request takes longer than this to arrive.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

pub async fn serve_http(listener: TcpListener, router: Router) -> ! {
    accept_all(listener, |stream, caller| {
        let routes = TowerToHyperService::new(router.clone());
        let service = service_fn(move |mut request: hyper::Request<_>| {
            request.extensions_mut().insert(caller.clone());
            routes.call(request)
        });
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_TIMEOUT);
        let connection = builder.serve_connection(TokioIo::new(stream), service);
        async move { _ = connection.await }
    })
    .await
}

/// Refuses a request to any of the routes so far unless it has `token`.
pub fn require_token<S: Clone + Send + Sync + 'static>(
    router: Router<S>,
    token: &str,
) -> Router<S> {
    let token: Arc<str> = token.into();
    router.route_layer(middleware::from_fn(
        move |caller: Extension<Arc<Caller>>, request: Request, next: Next| {
            let presented = request
                .headers()
                .get(header::AUTHORIZATION)
                .map(AsRef::as_ref);
            let authorised = contract::authorise(&token, presented);
            async move {
                authorised.map_err(|advice| (StatusCode::UNAUTHORIZED, advice))?;
                // If no slot is free, the request is still served, and its connection stays
                // pending.
                caller.take_slot();
                Ok::<_, (StatusCode, &str)>(next.run(request).await)
            }
        },
    ))
}
