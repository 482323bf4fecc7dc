//! The socket on which CometBFT calls its application: protobuf messages, each after its length.
//!
//! The types have only the fields that are used here, with the numbers that they have in CometBFT's
//! `proto/tendermint/abci/types.proto`.

use std::sync::Arc;

use anyhow::bail;
use bytes::{Buf, Bytes, BytesMut};
use prost::{Message, Oneof};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::Application;
use crate::Failures;

/// For consensus, the mempool, queries and snapshots.
const CONNECTIONS: usize = 4;
const READ_BYTES: usize = 64 << 10;
const PROPOSAL_ACCEPTED: i32 = 1;

#[derive(Clone, PartialEq, Message)]
struct Request {
    #[prost(oneof = "Call", tags = "1, 2, 3, 5, 8, 11, 12, 16, 17, 20")]
    call: Option<Call>,
}

#[derive(Clone, PartialEq, Oneof)]
enum Call {
    #[prost(message, tag = 1)]
    Echo(Echo),
    #[prost(message, tag = 2)]
    Flush(Empty),
    #[prost(message, tag = 3)]
    Info(Empty),
    #[prost(message, tag = 5)]
    InitChain(Empty),
    #[prost(message, tag = 8)]
    CheckTx(Transaction),
    #[prost(message, tag = 11)]
    Commit(Empty),
    #[prost(message, tag = 12)]
    ListSnapshots(Empty),
    #[prost(message, tag = 16)]
    PrepareProposal(Candidates),
    #[prost(message, tag = 17)]
    ProcessProposal(Empty),
    #[prost(message, tag = 20)]
    FinalizeBlock(Block),
}

#[derive(Clone, PartialEq, Message)]
struct Response {
    #[prost(oneof = "Answer", tags = "2, 3, 4, 6, 9, 12, 13, 17, 18, 21")]
    answer: Option<Answer>,
}

#[derive(Clone, PartialEq, Oneof)]
enum Answer {
    #[prost(message, tag = 2)]
    Echo(Echo),
    #[prost(message, tag = 3)]
    Flush(Empty),
    #[prost(message, tag = 4)]
    Info(Info),
    #[prost(message, tag = 6)]
    InitChain(Empty),
    #[prost(message, tag = 9)]
    CheckTx(Outcome),
    #[prost(message, tag = 12)]
    Commit(Empty),
    #[prost(message, tag = 13)]
    ListSnapshots(Empty),
    #[prost(message, tag = 17)]
    PrepareProposal(Proposal),
    #[prost(message, tag = 18)]
    ProcessProposal(Verdict),
    #[prost(message, tag = 21)]
    FinalizeBlock(Outcomes),
}

#[derive(Clone, PartialEq, Message)]
struct Empty {}

#[derive(Clone, PartialEq, Message)]
struct Echo {
    #[prost(string, tag = 1)]
    message: String,
}

#[derive(Clone, PartialEq, Message)]
struct Info {
    #[prost(uint64, tag = 4)]
    last_block_height: u64,
}

#[derive(Clone, PartialEq, Message)]
struct Transaction {
    #[prost(bytes = "bytes", tag = 1)]
    tx: Bytes,
}

/// Any code but 0 refuses a transaction.
#[derive(Clone, PartialEq, Message)]
struct Outcome {
    #[prost(uint32, tag = 1)]
    code: u32,
}

#[derive(Clone, PartialEq, Message)]
struct Candidates {
    #[prost(uint64, tag = 1)]
    max_tx_bytes: u64,
    #[prost(bytes = "bytes", repeated, tag = 2)]
    txs: Vec<Bytes>,
}

#[derive(Clone, PartialEq, Message)]
struct Proposal {
    #[prost(bytes = "bytes", repeated, tag = 1)]
    txs: Vec<Bytes>,
}

#[derive(Clone, PartialEq, Message)]
struct Verdict {
    #[prost(int32, tag = 1)]
    status: i32,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Block {
    #[prost(bytes = "bytes", repeated, tag = 1)]
    pub txs: Vec<Bytes>,
    #[prost(message, optional, tag = 2)]
    pub decided_last_commit: Option<CommitInfo>,
    #[prost(bytes = "vec", tag = 4)]
    pub hash: Vec<u8>,
    #[prost(uint64, tag = 5)]
    pub height: u64,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct CommitInfo {
    #[prost(uint32, tag = 1)]
    pub round: u32,
}

#[derive(Clone, PartialEq, Message)]
struct Outcomes {
    #[prost(message, repeated, tag = 2)]
    tx_results: Vec<Empty>,
}

/// The port closes once CometBFT has its connections.
pub(super) async fn serve(
    listener: TcpListener,
    application: Arc<Application>,
    failures: Failures,
) -> anyhow::Result<()> {
    for _ in 0..CONNECTIONS {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        failures.watch(converse(stream, application.clone()));
    }
    Ok(())
}

/// A connection that breaks is no error here, since CometBFT then ends with a better one.
async fn converse(mut stream: TcpStream, application: Arc<Application>) -> anyhow::Result<()> {
    let mut input = BytesMut::new();
    let mut output = Vec::new();
    loop {
        input.reserve(READ_BYTES);
        if stream.read_buf(&mut input).await.unwrap_or(0) == 0 {
            return Ok(());
        }
        while let Some(message) = take_message(&mut input) {
            let answer = Some(answer(Request::decode(message)?, &application)?);
            Response { answer }.encode_length_delimited(&mut output)?;
        }
        if stream.write_all(&output).await.is_err() {
            return Ok(());
        }
        output.clear();
    }
}

/// The first message, once all of it is there.
fn take_message(input: &mut BytesMut) -> Option<Bytes> {
    let length = prost::decode_length_delimiter(&input[..]).ok()?;
    let prefix = prost::length_delimiter_len(length);
    if input.len() - prefix < length {
        return None;
    }
    input.advance(prefix);
    Some(input.split_to(length).freeze())
}

fn answer(request: Request, application: &Application) -> anyhow::Result<Answer> {
    let Some(call) = request.call else {
        bail!(
            "CometBFT made a call that this adapter does not know; use the release that `make cometbft` installs"
        );
    };
    Ok(match call {
        Call::Echo(echo) => Answer::Echo(echo),
        Call::Flush(_) => Answer::Flush(Empty {}),
        Call::Info(_) => Answer::Info(Info {
            last_block_height: application.height(),
        }),
        Call::InitChain(_) => Answer::InitChain(Empty {}),
        Call::ListSnapshots(_) => Answer::ListSnapshots(Empty {}),
        Call::CheckTx(Transaction { tx }) => Answer::CheckTx(Outcome {
            code: u32::from(!application.is_new(&tx)),
        }),
        Call::PrepareProposal(candidates) => Answer::PrepareProposal(propose(candidates)),
        Call::ProcessProposal(_) => Answer::ProcessProposal(Verdict {
            status: PROPOSAL_ACCEPTED,
        }),
        Call::FinalizeBlock(block) => {
            let tx_results = vec![Empty {}; block.txs.len()];
            application.finalize(block);
            Answer::FinalizeBlock(Outcomes { tx_results })
        }
        Call::Commit(_) => {
            application.commit()?;
            Answer::Commit(Empty {})
        }
    })
}

/// As many as fit, each with the bytes that it takes in a block.
fn propose(Candidates { max_tx_bytes, txs }: Candidates) -> Proposal {
    let mut total = 0;
    let fits = |tx: &Bytes| {
        total += 1 + prost::length_delimiter_len(tx.len()) + tx.len();
        total as u64 <= max_tx_bytes
    };
    Proposal {
        txs: txs.into_iter().take_while(fits).collect(),
    }
}
