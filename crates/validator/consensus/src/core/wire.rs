//! How messages and records become bytes.

use serde::{Serialize, de::DeserializeOwned};

use super::Payload;

/// A value that is encoded as a small head, with at most one payload beside it. A head is a tag,
/// which names the value's type, followed by the value in postcard's format.
pub trait Wire {
    fn payload(&self) -> Option<&Payload>;

    fn head(&self) -> Vec<u8>;

    /// The length of the head, found without encoding it.
    fn head_size(&self) -> usize;

    /// The length of the head and the payload together.
    fn wire_size(&self) -> usize {
        let payload_size = self.payload().map_or(0, |payload| payload.handle.length);
        self.head_size() + payload_size as usize
    }
}

/// Decodes the one type of message or record that has `tag`.
pub(crate) struct Decoder<T> {
    pub tag: u32,
    /// Takes the head without its tag, and the payload.
    pub(super) decode: fn(&[u8], Option<Payload>) -> Option<T>,
}

/// `None` when the tag is unknown or the bytes are malformed, which a faulty peer can cause.
pub(crate) fn decode<T>(
    decoders: &[Decoder<T>],
    head: &[u8],
    payload: Option<Payload>,
) -> Option<T> {
    let (tag, body) = postcard::take_from_bytes::<u32>(head).ok()?;
    let decoder = decoders.iter().find(|decoder| decoder.tag == tag)?;
    (decoder.decode)(body, payload)
}

/// Decodes all of `body`, and puts `payload` where `payload_of` points. `None` when a payload is
/// missing, or comes with a value that has none.
pub(super) fn decode_body<V: DeserializeOwned>(
    body: &[u8],
    payload: Option<Payload>,
    payload_of: fn(&mut V) -> Option<&mut Payload>,
) -> Option<V> {
    let (mut value, rest) = postcard::take_from_bytes::<V>(body).ok()?;
    match (payload_of(&mut value), payload) {
        (Some(place), Some(payload)) => *place = payload,
        (None, None) => {}
        _ => return None,
    }
    rest.is_empty().then_some(value)
}

/// Panics on a type that postcard cannot encode, such as a sequence of unknown length. That is a
/// bug, and carrying on would give different values the same digest.
#[expect(clippy::expect_used)]
pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("postcard must be able to encode this type")
}

/// The length of what [`encode`] gives. It panics in the same case.
#[expect(clippy::expect_used)]
pub(super) fn encoded_size(value: &impl Serialize) -> usize {
    postcard::serialize_with_flavor(value, postcard::ser_flavors::Size::default())
        .expect("postcard must be able to encode this type")
}

#[cfg(test)]
mod tests {
    use super::*;

    struct OfUnknownLength;

    impl Serialize for OfUnknownLength {
        fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
            output.collect_seq((0..4).filter(|number| number % 2 == 0))
        }
    }

    #[test]
    #[should_panic(expected = "postcard must be able to encode")]
    fn a_value_that_cannot_be_encoded_never_becomes_empty_bytes() {
        encode(&OfUnknownLength);
    }
}
