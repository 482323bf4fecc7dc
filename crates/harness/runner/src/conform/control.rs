//! The checks of the token and the assignment.

use anyhow::ensure;
use quorumbench_contract::{self as contract, Assignment, Info};
use reqwest::{Method, StatusCode};

use super::Committee;
use crate::dealer::{Dealer, assign_committee};

impl Committee {
    pub(super) async fn is_idle(&self) -> anyhow::Result<()> {
        ensure!(
            self.infos.iter().all(|info| info.run.is_none()),
            "`run` in /v1/info must be null before an assignment"
        );
        Ok(())
    }

    pub(super) async fn guards_control(&self) -> anyhow::Result<()> {
        let reads = ["/v1/info", "/v1/status", "/v1/commits?after=0"];
        let mut routes = Vec::from(reads.map(|path| (Method::GET, path)));
        routes.push((Method::PUT, "/v1/assignment"));
        routes.extend(
            self.can(contract::CONDITIONS)
                .then_some((Method::PUT, "/v1/conditions")),
        );
        routes.extend(
            self.can(contract::PROBE)
                .then_some((Method::POST, "/v1/probe")),
        );
        let token = self.record.token();
        let callers = [
            ("no token", None),
            ("a wrong token", Some("not the token")),
            ("half of the token", Some(&token[..token.len() / 2])),
        ];
        for (method, path) in routes {
            for (caller, token) in callers {
                let mut request = self.apis[0].request_without_token(method.clone(), path);
                if let Some(token) = token {
                    request = request.bearer_auth(token);
                }
                let status = request.send().await?.status();
                ensure!(
                    status == StatusCode::UNAUTHORIZED,
                    "with {caller}, {path} answered {status}, not 401"
                );
            }
        }
        Ok(())
    }

    /// That of validator 0.
    fn assignment(&self) -> anyhow::Result<Assignment> {
        let infos = self.infos.iter().enumerate();
        let peers = infos.map(|(index, info)| self.address(index, info.peer_port));
        let dealer = Dealer::new(&self.record, &peers.collect::<Result<Vec<_>, _>>()?)?;
        Ok(dealer.assignment(0, self.emulator()))
    }

    async fn answer_to(&self, assignment: &Assignment) -> anyhow::Result<StatusCode> {
        let request = self.apis[0].request(Method::PUT, "/v1/assignment");
        Ok(request.json(assignment).send().await?.status())
    }

    pub(super) async fn refuses_invalid(&self) -> anyhow::Result<()> {
        let outsider = Assignment {
            index: self.apis.len(),
            ..self.assignment()?
        };
        let status = self.answer_to(&outsider).await?;
        ensure!(
            status == StatusCode::UNPROCESSABLE_ENTITY,
            "an `index` beyond `members` got {status}, not 422"
        );
        Ok(())
    }

    pub(super) async fn assign(&self) -> anyhow::Result<()> {
        assign_committee(&self.record, self.emulator()).await?;
        let info: Info = self.apis[0].get("/v1/info").await?;
        ensure!(
            info.run == Some(self.assignment()?.run),
            "`run` in /v1/info must be that of the assignment"
        );
        Ok(())
    }

    pub(super) async fn keeps_assignment(&self) -> anyhow::Result<()> {
        let same = self.assignment()?;
        self.apis[0].put("/v1/assignment", &same).await?;
        let other = Assignment {
            run: "another".into(),
            ..same
        };
        let status = self.answer_to(&other).await?;
        ensure!(
            status == StatusCode::CONFLICT,
            "another assignment got {status}, not 409"
        );
        Ok(())
    }
}
