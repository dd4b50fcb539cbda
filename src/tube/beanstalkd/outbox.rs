//! Bytes that wait to be written. Small pieces are joined, and a large body is not copied.

use std::{collections::VecDeque, fmt, io::IoSlice};

use bytes::{Buf, Bytes, BytesMut};

const COPY_BELOW: usize = 4 << 10;

#[derive(Default)]
pub(super) struct Outbox {
    /// What comes before `tail`. None of them is empty.
    pieces: VecDeque<Bytes>,
    bytes_in_pieces: usize,
    tail: BytesMut,
}

impl Outbox {
    pub fn push_body(&mut self, body: &Bytes) {
        if body.len() < COPY_BELOW {
            return self.tail.extend_from_slice(body);
        }
        self.bytes_in_pieces += self.tail.len() + body.len();
        let pieces = [self.tail.split().freeze(), body.clone()];
        self.pieces.extend(pieces.into_iter().filter(|piece| !piece.is_empty()));
    }
}

impl fmt::Write for Outbox {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.tail.extend_from_slice(text.as_bytes());
        Ok(())
    }
}

impl Buf for Outbox {
    fn remaining(&self) -> usize {
        self.bytes_in_pieces + self.tail.len()
    }

    fn chunk(&self) -> &[u8] {
        self.pieces.front().map_or(&self.tail[..], |piece| piece)
    }

    fn chunks_vectored<'a>(&'a self, slots: &mut [IoSlice<'a>]) -> usize {
        let chunks = self.pieces.iter().map(|piece| &piece[..]).chain([&self.tail[..]]);
        let filled = slots.iter_mut().zip(chunks.filter(|chunk| !chunk.is_empty()));
        filled.fold(0, |count, (slot, chunk)| {
            *slot = IoSlice::new(chunk);
            count + 1
        })
    }

    fn advance(&mut self, mut count: usize) {
        while let Some(piece) = self.pieces.front_mut() {
            let step = count.min(piece.len());
            piece.advance(step);
            self.bytes_in_pieces -= step;
            count -= step;
            if !piece.is_empty() {
                return;
            }
            self.pieces.pop_front();
        }
        self.tail.advance(count);
    }
}
