//! Seeded tests of the parsers on input that no sound server sends. `FUZZ_ROUNDS` makes them longer.

use std::env;

use bytes::{Bytes, BytesMut};
use fastrand::Rng;
use tokio_util::codec::Decoder;

use super::{
    fault::Refusal,
    reply::{MAX_BODY_BYTES, MAX_LINE_BYTES, Parser, Reply},
    stats,
};
use crate::job::{JobId, names};

fn rounds(usual: u64) -> impl Iterator<Item = (u64, Rng)> {
    let count = env::var("FUZZ_ROUNDS").map_or(usual, |count| count.parse().unwrap());
    (0..count).map(|seed| (seed, Rng::with_seed(seed)))
}

/// The replies in `chunks`, and the fault that ended them.
fn parse<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> (Vec<Reply>, Option<String>) {
    let (mut parser, mut input, mut replies) = (Parser::default(), BytesMut::new(), Vec::new());
    for chunk in chunks {
        input.extend_from_slice(chunk);
        loop {
            let room = input.capacity();
            let decoded = parser.decode(&mut input);
            assert!(
                input.capacity() <= room,
                "the parser made room for bytes that it has not seen"
            );
            match decoded {
                Ok(Some(reply)) => replies.push(reply),
                Ok(None) => break,
                Err(fault) => return (replies, Some(fault.into_loss(false).to_string())),
            }
        }
    }
    (replies, None)
}

fn noise(rng: &mut Rng, len: usize) -> Vec<u8> {
    let telling = b"\r\n\r\n 0123456789-+:\0\xff";
    (0..len).map(|_| if rng.bool() { *rng.choice(telling).unwrap() } else { rng.u8(..) }).collect()
}

fn valid_reply(rng: &mut Rng) -> (Vec<u8>, Reply) {
    let job = rng.u64(..) >> rng.u32(..64);
    let len = if rng.u8(..) == 0 { 17_000 } else { rng.usize(..24) };
    let body = Bytes::from(noise(rng, len));
    let with_body = |line: String| [line.as_bytes(), b"\r\n", &body].concat();
    let (bytes, reply) = match rng.u8(..12) {
        0 | 1 => (with_body(format!("RESERVED {job} {len}")), Reply::Reserved(job, body.clone())),
        2 => (with_body(format!("FOUND {job} {len}")), Reply::Found(job, body.clone())),
        3 => (with_body(format!("OK {len}")), Reply::Yaml(body.clone())),
        4 => (format!("INSERTED {job}").into(), Reply::Inserted(job)),
        5 => (format!("BURIED {job}").into(), Reply::InsertedBuried(job)),
        6 => (format!("KICKED {job}").into(), Reply::KickedMany(job)),
        7 => (format!("WATCHING {job}").into(), Reply::Watching),
        8 => {
            let name = "t".repeat(rng.usize(1..=200));
            (format!("USING {name}").into(), Reply::Using(name))
        }
        _ => {
            let plain = [Reply::Deleted, Reply::Buried, Reply::Kicked, Reply::TimedOut];
            let refused = [Refusal::DeadlineSoon, Refusal::Draining].map(Reply::Refused);
            let reply = rng.choice([&plain[..], &refused].concat()).unwrap();
            (reply.word().into(), reply)
        }
    };
    ([&bytes[..], b"\r\n"].concat(), reply)
}

fn valid_replies(rng: &mut Rng) -> (Vec<u8>, Vec<Reply>) {
    let (bytes, replies): (Vec<_>, _) = (0..rng.u8(1..5)).map(|_| valid_reply(rng)).unzip();
    (bytes.concat(), replies)
}

fn mutate(rng: &mut Rng, bytes: &mut Vec<u8>) {
    for _ in 0..rng.u8(1..4) {
        let start = rng.usize(..=bytes.len());
        let end = (start + rng.usize(..4)).min(bytes.len());
        let len = rng.usize(..4);
        let patch = if rng.bool() { noise(rng, len) } else { b"9".repeat(len * 7) };
        bytes.splice(start..end, patch);
    }
}

/// Parses `bytes` whole, and checks that no way of splitting them makes a difference.
fn parse_in_any_chunks(seed: u64, bytes: &[u8]) -> (Vec<Reply>, Option<String>) {
    let whole = parse([bytes]);
    for at in (0..bytes.len()).step_by(1 + bytes.len() / 1000) {
        assert!(parse([&bytes[..at], &bytes[at..]]) == whole, "seed {seed}, split at {at}");
    }
    for size in [1, 2, 3, 7] {
        assert!(parse(bytes.chunks(size)) == whole, "seed {seed}, chunks of {size}");
    }
    whole
}

#[test]
fn valid_replies_are_read_however_they_are_split() {
    for (seed, mut rng) in rounds(300) {
        let (bytes, replies) = valid_replies(&mut rng);
        assert!(parse_in_any_chunks(seed, &bytes) == (replies, None), "seed {seed}");
    }
}

#[test]
fn damaged_replies_and_noise_fail_alike_however_they_are_split() {
    let mut faults = 0;
    for (seed, mut rng) in rounds(1000) {
        let len = rng.usize(..300);
        let mut bytes =
            if seed % 4 == 0 { noise(&mut rng, len) } else { valid_replies(&mut rng).0 };
        mutate(&mut rng, &mut bytes);
        if let (_, Some(text)) = parse_in_any_chunks(seed, &bytes) {
            assert!(!text.contains(char::is_control) && text.len() < 2000, "seed {seed}: {text:?}");
            faults += 1;
        }
    }
    assert!(faults > 0);
}

#[test]
fn lengths_and_lines_are_refused_just_past_their_limits() {
    let fails = |text: String| parse([text.as_bytes()]).1.is_some();
    for word in ["RESERVED 1", "FOUND 1", "OK"] {
        assert!(!fails(format!("{word} {MAX_BODY_BYTES}\r\n")));
        assert!(fails(format!("{word} {}\r\n", MAX_BODY_BYTES + 1)));
        assert!(fails(format!("{word} {}\r\n", u64::MAX)));
        assert!(fails(format!("{word} {}\r\n", u128::MAX)));
        assert!(fails(format!("{word} -1\r\n")));
    }
    assert!(!fails("A".repeat(MAX_LINE_BYTES - 1)));
    assert!(fails("A".repeat(MAX_LINE_BYTES)));
}

#[test]
fn damaged_statistics_never_give_a_bad_name_or_limit() {
    let sound = b"---\nid: 7\ntube: \"mail\"\nstate: reserved\npri: 1\nage: -1\ndelay: 0\nttr: 9\n\
        time-left: 3\nreserves: 1\ntimeouts: 0\nreleases: 0\nburies: 0\nkicks: 0\n\
        max-job-size: 65535\ncurrent-jobs-urgent: 0\n- default\n- \"123\"\n";
    let id = JobId { origin: 1, serial: 7 };
    assert_eq!(stats::job(id, sound).unwrap().tube, "mail");
    assert_eq!(stats::tubes(sound).unwrap(), ["default", "123"]);
    for (seed, mut rng) in rounds(3000) {
        let mut yaml = sound.to_vec();
        mutate(&mut rng, &mut yaml);
        let mut tubes = stats::tubes(&yaml).unwrap_or_default();
        tubes.extend(stats::job(id, &yaml).map(|job| job.tube));
        assert!(tubes.iter().all(|name| names::check_tube(name).is_ok()), "seed {seed}");
        let limit = stats::server(&yaml).map_or(0, |server| server.max_body_bytes);
        assert!(limit <= MAX_BODY_BYTES && stats::tube(&yaml).is_err(), "seed {seed}");
    }
}
