//! Times round trips and the upload, on connections that are relayed like the engine's.
//!
//! A ping is a u32 length and that much padding. Its answer is the u64 time of its arrival, in
//! nanoseconds on the peer's clock.

use std::{
    io,
    time::{Duration, Instant},
};

use futures::future::join_all;
use quorumbench_contract::{ProbeReport, ProbeRequest};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream},
    time::{sleep, timeout},
};

use super::{BUFFER_BYTES, Links, Purpose};

const PING_SPACING: Duration = Duration::from_millis(2);
/// Longer than any round trip that a manifest allows, with its jitter.
const TIMEOUT: Duration = Duration::from_secs(25);
const UPLOAD_PIECES: usize = 32;

struct Pong {
    round_trip: Duration,
    peer_nanos: u64,
}

pub(super) async fn answer(mut stream: DuplexStream) -> io::Result<()> {
    let epoch = Instant::now();
    loop {
        let padding = stream.read_u32().await?;
        tokio::io::copy(
            &mut (&mut stream).take(padding.into()),
            &mut tokio::io::sink(),
        )
        .await?;
        stream.write_u64(epoch.elapsed().as_nanos() as u64).await?;
    }
}

impl Links {
    pub async fn probe(&self, request: &ProbeRequest) -> ProbeReport {
        let round_trips = async |peer: &usize| {
            let pongs = self.ping(*peer, request.pings, 0).await.unwrap_or_default();
            let times = pongs.iter().map(|pong| 1e3 * pong.round_trip.as_secs_f64());
            times.collect()
        };
        let rtt_ms = join_all(request.peers.iter().map(round_trips)).await;
        let receivers = request.receivers();
        let mut upload_bits_per_second = None;
        if request.upload_bytes > 0 && !receivers.is_empty() {
            let piece = request
                .upload_bytes
                .div_ceil(UPLOAD_PIECES * receivers.len());
            let rates = receivers.iter().map(|peer| self.time_upload(*peer, piece));
            upload_bits_per_second = join_all(rates).await.into_iter().sum();
        }
        ProbeReport {
            rtt_ms,
            upload_bits_per_second,
            lost_packets: None,
        }
    }

    /// In bits a second. The first quarter of the pieces is left out, and with it the delay and any
    /// burst that a shaper allows at first.
    async fn time_upload(&self, peer: usize, piece_bytes: usize) -> Option<f64> {
        let pongs = self.ping(peer, UPLOAD_PIECES, piece_bytes).await?;
        let timed = &pongs[UPLOAD_PIECES / 4..];
        let nanos = timed.last()?.peer_nanos.checked_sub(timed[0].peer_nanos)?;
        let bits = 8 * (size_of::<u32>() + piece_bytes) * (timed.len() - 1);
        (nanos > 0).then(|| 1e9 * bits as f64 / nanos as f64)
    }

    /// `None` unless every ping was answered.
    async fn ping(&self, peer: usize, count: usize, padding: usize) -> Option<Vec<Pong>> {
        let remote = self.dial(peer, Purpose::Probe).await.ok()?;
        let (near, far) = tokio::io::duplex(BUFFER_BYTES);
        tokio::select! {
            () = self.carry(near, remote, peer) => None,
            pongs = timeout(TIMEOUT, exchange(far, count, padding)) => pongs.ok()?.ok(),
        }
    }
}

async fn exchange(stream: DuplexStream, count: usize, padding: usize) -> io::Result<Vec<Pong>> {
    let (mut reader, mut writer) = tokio::io::split(stream);
    let ping = [&(padding as u32).to_be_bytes()[..], &vec![0; padding]].concat();
    let sending = async {
        let mut times = Vec::new();
        for _ in 0..count {
            times.push(Instant::now());
            writer.write_all(&ping).await?;
            if padding == 0 {
                sleep(PING_SPACING).await;
            }
        }
        io::Result::Ok(times)
    };
    let receiving = async {
        let mut answers = Vec::new();
        for _ in 0..count {
            answers.push((reader.read_u64().await?, Instant::now()));
        }
        Ok(answers)
    };
    let (sent, answers) = tokio::try_join!(sending, receiving)?;
    let pong = |(sent, (peer_nanos, answered)): (Instant, (u64, Instant))| Pong {
        round_trip: answered - sent,
        peer_nanos,
    };
    Ok(std::iter::zip(sent, answers).map(pong).collect())
}
