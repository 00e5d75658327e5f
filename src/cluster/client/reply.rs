//! The body of an answer, as it came over the wire.

use std::io::Read;

use bytes::Bytes;
use flate2::read::GzDecoder;

use crate::cluster::Error;

#[derive(Clone)]
pub struct Encoded {
    pub bytes: Bytes,
    pub is_gzip: bool,
}

impl Encoded {
    pub fn decode(&self, limit: usize, what: &str) -> Result<Bytes, Error> {
        let too_large = || Error::TooLarge { what: what.to_owned(), limit };
        if !self.is_gzip {
            return if self.bytes.len() > limit { Err(too_large()) } else { Ok(self.bytes.clone()) };
        }
        // Gzip ends with the size, so most answers that are too large need not be unpacked to find out.
        let stated = self.bytes.last_chunk().map_or(0, |size| u32::from_le_bytes(*size) as usize);
        if stated > limit {
            return Err(too_large());
        }
        let mut plain = Vec::with_capacity(stated);
        let read = GzDecoder::new(&self.bytes[..]).take(limit as u64 + 1).read_to_end(&mut plain);
        match read.map_err(|_| Error::Garbled(what.to_owned()))? {
            size if size > limit => Err(too_large()),
            _ => Ok(plain.into()),
        }
    }
}
