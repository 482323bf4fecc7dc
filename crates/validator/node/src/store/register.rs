//! One register on disk: its latest record, and those appended to it. A new record goes to the
//! other of two files, so that a torn write leaves the one before intact.
//!
//! Each entry is a checksum, a length, a version that rises by one, and the encoded record.

use std::{
    fs::File,
    io::{self, Read},
    os::unix::fs::FileExt,
    path::Path,
};

use quorumbench_consensus::{Record, Register, Wire};

pub(super) struct RegisterFile {
    slots: [File; 2],
    /// The slot in use.
    current: usize,
    /// Where its records end.
    end: u64,
    /// That of the last record.
    version: u64,
}

impl RegisterFile {
    /// Also gives the records that it holds.
    pub fn open(directory: &Path, register: Register) -> io::Result<(Self, Vec<Record>)> {
        let open = |slot: usize| {
            let path = directory.join(format!("{register:?}.{slot}").to_lowercase());
            File::options()
                .read(true)
                .write(true)
                .create(true)
                .truncate(false)
                .open(path)
        };
        let mut file = Self {
            slots: [open(0)?, open(1)?],
            current: 0,
            end: 0,
            version: 0,
        };
        let mut written = 0;
        let mut held = Vec::new();
        for (index, mut slot) in file.slots.iter().enumerate() {
            let mut bytes = Vec::new();
            written += usize::from(slot.read_to_end(&mut bytes)? > 0);
            let mut rest = &bytes[..];
            let mut version = 0;
            let mut records = Vec::new();
            // A slot is never truncated, so older records may follow. Their versions are lower.
            while let Some((next, record, after)) = decode(rest)
                && (records.is_empty() || next == version + 1)
            {
                rest = after;
                version = next;
                records.push(record);
            }
            if version > file.version {
                file.current = index;
                file.end = (bytes.len() - rest.len()) as u64;
                file.version = version;
                held = records;
            }
        }
        // One torn write cannot do this, and starting afresh could mean voting twice.
        if written == 2 && held.is_empty() && register == Register::Voting {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "both copies are damaged",
            ));
        }
        Ok((file, held))
    }

    pub fn write(&mut self, record: &Record, sync: bool) -> io::Result<()> {
        if !record.appends() {
            self.current = 1 - self.current;
            self.end = 0;
        }
        self.version += 1;
        let checked = [&self.version.to_be_bytes()[..], &record.head()].concat();
        let prefix = [crc32fast::hash(&checked), checked.len() as u32].map(u32::to_be_bytes);
        let slot = &self.slots[self.current];
        let framed = [prefix.as_flattened(), &checked].concat();
        slot.write_all_at(&framed, self.end)?;
        self.end += framed.len() as u64;
        if sync { slot.sync_data() } else { Ok(()) }
    }
}

/// Gives the first entry's version and record, and the bytes after it.
fn decode(bytes: &[u8]) -> Option<(u64, Record, &[u8])> {
    let (checksum, rest) = bytes.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let (checked, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    let (version, head) = checked.split_first_chunk()?;
    if crc32fast::hash(checked) != u32::from_be_bytes(*checksum) {
        return None;
    }
    let record = Record::decode(head, None)?;
    Some((u64::from_be_bytes(*version), record, rest))
}

#[cfg(test)]
mod tests {
    use quorumbench_consensus::JournalPage;

    use super::*;

    #[test]
    fn a_torn_write_leaves_the_record_before_it() {
        let directory = tempfile::tempdir().unwrap();
        let open = || RegisterFile::open(directory.path(), Register::Voting);
        let tear = |slot: &str| {
            File::options()
                .write(true)
                .open(directory.path().join(slot))
                .unwrap()
                .set_len(12)
        };
        assert_eq!(open().unwrap().1, []);
        for value in [u64::MAX, u64::MAX - 1, 3] {
            open().unwrap().0.write(&Record::Lane(value), true).unwrap();
            assert_eq!(open().unwrap().1, [Record::Lane(value)]);
        }
        tear("voting.1").unwrap();
        assert_eq!(open().unwrap().1, [Record::Lane(u64::MAX - 1)]);
        tear("voting.0").unwrap();
        assert!(open().is_err());
    }

    #[test]
    fn appended_records_stay_until_one_replaces_them() {
        let directory = tempfile::tempdir().unwrap();
        let page = Record::from(JournalPage::default());
        let open = || RegisterFile::open(directory.path(), Register::Voting).unwrap();
        let mut expected = Vec::new();
        for record in [
            &page,
            &page,
            &Record::Lane(1),
            &page,
            &page,
            &page,
            &Record::Lane(2),
            &Record::Lane(3),
            &page,
        ] {
            open().0.write(record, false).unwrap();
            if !record.appends() {
                expected.clear();
            }
            expected.push(record.clone());
            assert_eq!(open().1, expected);
        }
    }
}
