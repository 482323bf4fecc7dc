//! A record that is overwritten in place. Two files take turns, so a torn write spares the one before.

use std::{
    fs::File,
    io::{self, Read},
    os::unix::fs::FileExt,
    path::Path,
};

use quorumbench_consensus::{Record, Register, Wire};

pub(super) struct RegisterFile {
    slots: [File; 2],
    version: u64,
    last: Option<Record>,
}

impl RegisterFile {
    pub fn open(directory: &Path, register: Register) -> io::Result<Self> {
        let open = |slot: usize| {
            let path = directory.join(format!("{register:?}.{slot}").to_lowercase());
            File::options().read(true).write(true).create(true).truncate(false).open(path)
        };
        let mut file = Self { slots: [open(0)?, open(1)?], version: 0, last: None };
        let mut written = 0;
        for mut slot in &file.slots {
            let mut bytes = Vec::new();
            written += usize::from(slot.read_to_end(&mut bytes)? > 0);
            if let Some((version, record)) = decode(&bytes).filter(|(version, _)| *version > file.version) {
                (file.version, file.last) = (version, Some(record));
            }
        }
        // One torn write cannot do this, and starting afresh could mean voting twice.
        if written == 2 && file.last.is_none() && register == Register::Voting {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "both copies are damaged"));
        }
        Ok(file)
    }

    pub fn last(&self) -> Option<&Record> {
        self.last.as_ref()
    }

    pub fn write(&mut self, record: Record, sync: bool) -> io::Result<()> {
        self.version += 1;
        let head = record.head();
        let checked = [&self.version.to_be_bytes()[..], &head].concat();
        let prefix = [crc32fast::hash(&checked), checked.len() as u32].map(u32::to_be_bytes);
        let slot = &self.slots[(self.version % 2) as usize];
        slot.write_all_at(&[prefix.as_flattened(), &checked].concat(), 0)?;
        self.last = Some(record);
        if sync { slot.sync_data() } else { Ok(()) }
    }
}

fn decode(bytes: &[u8]) -> Option<(u64, Record)> {
    let (checksum, rest) = bytes.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let checked = rest.get(..u32::from_be_bytes(*length) as usize)?;
    let (version, head) = checked.split_first_chunk()?;
    (crc32fast::hash(checked) == u32::from_be_bytes(*checksum)).then_some(())?;
    Some((u64::from_be_bytes(*version), Record::decode(head, None)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_write_leaves_the_record_before_it() {
        let directory = tempfile::tempdir().unwrap();
        let open = || RegisterFile::open(directory.path(), Register::Voting);
        let tear = |slot: &str| File::options().write(true).open(directory.path().join(slot)).unwrap().set_len(12);
        assert_eq!(open().unwrap().last(), None);
        for value in [u64::MAX, u64::MAX - 1, 3] {
            open().unwrap().write(Record::Lane(value), true).unwrap();
            assert_eq!(open().unwrap().last(), Some(&Record::Lane(value)));
        }
        tear("voting.1").unwrap();
        assert_eq!(open().unwrap().last(), Some(&Record::Lane(u64::MAX - 1)));
        tear("voting.0").unwrap();
        assert!(open().is_err());
    }
}
