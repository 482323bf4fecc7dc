//! Link authentication with keyed BLAKE3. It is the same under every signature scheme, so it does
//! not confound their comparison.

use quorumbench_netmodel::Priority;

use crate::Frame;

/// A frame carries this much of its hash.
pub(crate) const TAG_BYTES: usize = 24;
pub(crate) type Tag = [u8; TAG_BYTES];
pub(crate) type Nonce = [u8; 32];

/// Tags the frames of one connection. The receiver's nonce and a counter rule out replay. Where
/// frames may be lost there is no counter, and a repeated frame is left to the protocol, which
/// tolerates it.
pub(crate) struct Seal {
    key: [u8; 32],
    frames: u64,
    is_counting: bool,
}

impl Seal {
    pub fn new(
        link_key: &[u8; 32],
        nonce: &Nonce,
        from: usize,
        to: usize,
        priority: Priority,
        is_counting: bool,
    ) -> Self {
        let context = [
            &nonce[..],
            &(from as u64).to_be_bytes(),
            &(to as u64).to_be_bytes(),
            &[priority as u8],
        ];
        Self {
            key: blake3::keyed_hash(link_key, &context.concat()).into(),
            frames: 0,
            is_counting,
        }
    }

    /// Shows that the dialler holds the link key. Comparing two hashes takes constant time.
    pub fn greeting(&self) -> blake3::Hash {
        blake3::keyed_hash(&self.key, &[])
    }

    pub fn tag(&mut self, frame: &Frame) -> Tag {
        let hash = self.hash(frame);
        std::array::from_fn(|place| hash.as_bytes()[place])
    }

    pub fn verifies(&mut self, frame: &Frame, tag: &Tag) -> bool {
        let expected = self.hash(frame);
        // Filled up to a whole hash, since comparing those takes constant time.
        let mut presented = *expected.as_bytes();
        presented[..TAG_BYTES].copy_from_slice(tag);
        expected == presented
    }

    fn hash(&mut self, frame: &Frame) -> blake3::Hash {
        if self.is_counting {
            self.frames += 1;
        }
        let mut hasher = blake3::Hasher::new_keyed(&self.key);
        hasher
            .update(&self.frames.to_be_bytes())
            .update(&[frame.channel as u8, frame.body.is_some().into()])
            .update(&frame.trace);
        if let Some(body) = &frame.body {
            hasher.update(&body.digest);
        }
        hasher.update(&frame.head).finalize()
    }
}
