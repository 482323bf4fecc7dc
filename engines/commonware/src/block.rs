//! A block holds whole batches of transactions.

use bytes::{BufMut, Bytes};
use commonware_codec::{Buf, Encode, EncodeSize, Error, RangeCfg, Read, ReadExt, Write};
use commonware_consensus::{
    CertifiableBlock, Heightable, simplex,
    types::{Height, Round, View},
};
use commonware_cryptography::{
    Blake3, Digest as _, Digestible, Hasher, blake3::Digest, ed25519::PublicKey,
};

pub type Context = simplex::types::Context<Digest, PublicKey>;

#[derive(Clone)]
pub struct Block {
    pub context: Context,
    pub height: Height,
    /// For each member, the number of its last batch in this block or an earlier one.
    pub frontier: Vec<u64>,
    /// In a batch, each transaction follows its length, as a big-endian u32.
    pub batches: Vec<Bytes>,
}

impl Block {
    pub fn genesis(members: &[PublicKey]) -> Self {
        Self {
            context: Context {
                round: Round::zero(),
                leader: members[0].clone(),
                parent: (View::zero(), Digest::EMPTY),
            },
            height: Height::zero(),
            frontier: vec![0; members.len()],
            batches: Vec::new(),
        }
    }

    pub fn transactions(&self) -> impl Iterator<Item = &[u8]> {
        self.batches.iter().flat_map(|batch| {
            let mut rest = &batch[..];
            std::iter::from_fn(move || {
                let (length, after) = rest.split_first_chunk()?;
                let transaction;
                (transaction, rest) =
                    after.split_at_checked(u32::from_be_bytes(*length) as usize)?;
                Some(transaction)
            })
        })
    }
}

impl Write for Block {
    fn write(&self, buffer: &mut impl BufMut) {
        self.context.write(buffer);
        self.height.write(buffer);
        self.frontier.write(buffer);
        self.batches.write(buffer);
    }
}

impl EncodeSize for Block {
    fn encode_size(&self) -> usize {
        self.context.encode_size()
            + self.height.encode_size()
            + self.frontier.encode_size()
            + self.batches.encode_size()
    }
}

impl Read for Block {
    /// The size of the committee.
    type Cfg = usize;

    fn read_cfg(buffer: &mut impl Buf, members: &usize) -> Result<Self, Error> {
        // The network bounds the size of a whole message.
        let any_length = RangeCfg::from(..);
        Ok(Self {
            context: Context::read(buffer)?,
            height: Height::read(buffer)?,
            frontier: Vec::read_cfg(buffer, &(RangeCfg::exact(*members), ()))?,
            batches: Vec::read_cfg(buffer, &(any_length, any_length))?,
        })
    }
}

impl Digestible for Block {
    type Digest = Digest;

    fn digest(&self) -> Digest {
        Blake3::hash(&[&self.encode()])
    }
}

impl Heightable for Block {
    fn height(&self) -> Height {
        self.height
    }
}

impl commonware_consensus::Block for Block {
    fn parent(&self) -> Digest {
        self.context.parent.1
    }
}

impl CertifiableBlock for Block {
    type Context = Context;

    fn context(&self) -> Context {
        self.context.clone()
    }
}
