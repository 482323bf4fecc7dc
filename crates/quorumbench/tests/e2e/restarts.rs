//! A validator that is killed again and again, with all that it sends overheard.

use std::{
    fs,
    io::{self, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use quorumbench_consensus::{Kind, Message, Record, Statement, VotingState};
use quorumbench_netmodel::FRAME_HEADER_BYTES;
use quorumbench_spec::{Spec, quantity::Span};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{
    committee::Committee,
    workspace::{machine, until},
};

const VICTIM: usize = 3;
const GREETING_BYTES: usize = 37;

type Heard = Arc<Mutex<Vec<Statement>>>;

/// Relays links to `peer`, and notes what is signed on them.
fn tap(peer: SocketAddr, heard: Heard) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for (near, far) in listener
            .incoming()
            .filter_map(|near| near.ok().zip(TcpStream::connect(peer).ok()))
        {
            let [mut back, mut forth] = [&far, &near].map(|it| it.try_clone().unwrap());
            let heard = heard.clone();
            thread::spawn(move || io::copy(&mut back, &mut forth));
            thread::spawn(move || {
                overhear(&near, &far, &heard).or_else(|_| far.shutdown(Shutdown::Both))
            });
        }
    });
    address
}

fn overhear(mut near: &TcpStream, mut far: &TcpStream, heard: &Heard) -> io::Result<()> {
    far.set_nodelay(true)?;
    let mut pass = |length: usize| {
        let mut bytes = vec![0; length];
        near.read_exact(&mut bytes)
            .and_then(|()| far.write_all(&bytes))
            .map(|()| bytes)
    };
    pass(GREETING_BYTES)?;
    loop {
        let header = pass(FRAME_HEADER_BYTES)?;
        let [head, body] =
            [1, 5].map(|at| u32::from_be_bytes(header[at..at + 4].try_into().unwrap()) as usize);
        let statement = Message::decode(&pass(head)?, None).and_then(|message| message.statement());
        heard.lock().unwrap().extend(statement);
        pass(body)?;
    }
}

fn last_voted_on_disk(committee: &Committee) -> u64 {
    let slots = [0, 1].map(|slot| {
        fs::read(
            committee
                .data
                .path()
                .join(format!("{VICTIM}/voting.{slot}")),
        )
        .unwrap()
    });
    let rounds = slots.iter().filter_map(|bytes| {
        // A checksum, a length, a version and the record.
        let length = u32::from_be_bytes(bytes.get(4..8)?.try_into().unwrap()) as usize;
        let record = Record::decode(bytes.get(16..8 + length)?, None)?;
        serde_json::to_value(record.get::<VotingState>()?).unwrap()["last_voted"].as_u64()
    });
    rounds.max().unwrap()
}

#[test]
fn twenty_times_killed_under_load_it_catches_up_and_never_votes_twice() {
    let _machine = machine();
    let mut spec = Spec::default();
    spec.protocol.timeout = Span::millis(300);
    spec.protocol.batch_delay = Span::millis(2);
    let mut committee = Committee::idle(spec);
    let heard = Heard::default();
    for index in 0..4 {
        let mut assignment = committee.assignment(index);
        for member in assignment.members[..VICTIM]
            .iter_mut()
            .filter(|_| index == VICTIM)
        {
            member.address = tap(member.address, heard.clone());
        }
        committee.assign(index, &assignment).unwrap();
    }
    let rounds_of = |kind| {
        Vec::from_iter(
            heard
                .lock()
                .unwrap()
                .iter()
                .filter(|it| it.kind == kind)
                .map(|it| it.round),
        )
    };
    let mut steady = committee.client(0, 0);
    let is_over = Arc::new(AtomicBool::new(false));
    let load = thread::spawn({
        let is_over = is_over.clone();
        move || {
            let turns = (0..).take_while(|_| !is_over.load(Ordering::Relaxed));
            let sent = turns
                .inspect(|turn| steady.send(10 * turn..10 * turn + 10, 512))
                .map(|_| thread::sleep(Duration::from_millis(5)));
            let count = sent.count() as u64;
            steady.expect(0..10 * count);
        }
    });
    let mut rng = StdRng::seed_from_u64(1);
    let mut last_notice = 0;
    let mut promised = 0;
    for life in 0..=20 {
        committee.assert_catches_up(VICTIM);
        let first = (1 << 40) + 100 * life;
        last_notice = committee
            .client(VICTIM, last_notice)
            .commit(first..first + 100, 512);
        until("it votes again", || {
            rounds_of(Kind::Vote).iter().any(|round| *round > promised)
        });
        if life < 20 {
            thread::sleep(Duration::from_micros(rng.random_range(0..20_000)));
            committee.kill(VICTIM);
            promised = last_voted_on_disk(&committee);
            assert!(
                rounds_of(Kind::Vote).iter().all(|round| *round <= promised),
                "a vote left before its state was stored"
            );
            thread::sleep(Duration::from_millis(rng.random_range(0..400)));
            committee.start(VICTIM);
        }
    }
    is_over.store(true, Ordering::Relaxed);
    load.join().unwrap();
    // The restarted validator is now needed for a quorum.
    committee.kill(1);
    committee.client(2, 0).commit(0..10, 512);
    assert_eq!(committee.status(VICTIM).rejoins, 0);
    // A vote goes to one validator, and a proposal to three.
    for (kind, copies) in [(Kind::Vote, 1), (Kind::Proposal, 3)] {
        let mut rounds = rounds_of(kind);
        rounds.sort_unstable();
        assert!(
            rounds.len() >= 20 && rounds.chunk_by(u64::eq).all(|same| same.len() <= copies),
            "{rounds:?}"
        );
    }
}
