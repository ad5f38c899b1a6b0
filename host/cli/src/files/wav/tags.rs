//! The chunks of a WAV besides its format and samples: tags, broadcast metadata and markers.
//!
//! Fields are corrected in place, so that text in any encoding keeps its bytes.

use std::sync::OnceLock;

use waveadapter::{Chunk, InfoList};

use crate::files::{Design, Timeline};

const KEPT: [&[u8]; 7] = [b"iXML", b"id3 ", b"ID3 ", b"LIST", b"bext", b"cue ", b"smpl"];
/// The first of [`KEPT`] hold no numbers in the file's byte order.
const KEPT_IF_BIG_ENDIAN: usize = 3;
/// These are written anew, or are only padding.
const STRUCTURAL: [&[u8]; 7] = [b"fmt ", b"fact", b"ds64", b"JUNK", b"junk", b"PAD ", b"FLLR"];

const COMMENT: [u8; 4] = *b"ICMT";
/// Offsets in `bext`.
const TIME_REFERENCE: usize = 338;
const CODING_HISTORY: usize = 602;

#[derive(Debug, Default)]
pub struct Tags {
    /// The speaker of each channel.
    pub channel_mask: Option<u32>,
    /// The number of channels, if they are Ambisonic B-format.
    pub(super) ambisonic_channels: Option<usize>,
    pub(super) big_endian: bool,
    pub(super) chunks: Vec<Chunk>,
    /// The chunks after the samples of a pipe, once those have been read.
    pub(super) late: OnceLock<Vec<Chunk>>,
}

/// What has changed between the file that was read and the one that is written.
#[derive(Clone, Copy)]
pub struct Change {
    pub timeline: Timeline,
    pub rate: u32,
    pub bits: usize,
}

impl Tags {
    pub fn of_design(design: &Design) -> Self {
        let mut list = InfoList::new();
        list.set(COMMENT, design.to_string());
        Self { chunks: vec![list.to_chunk()], ..Self::default() }
    }

    pub fn design(&self) -> Option<Design> {
        let mut lists = self.chunks.iter().filter_map(InfoList::from_chunk);
        lists.find_map(|list| Design::of_comment(list.get(COMMENT)?))
    }

    fn keeps(&self, chunk: &Chunk) -> bool {
        let kept = if self.big_endian { &KEPT[..KEPT_IF_BIG_ENDIAN] } else { &KEPT };
        kept.contains(&&chunk.id[..])
    }

    /// The chunks that do not reach the output, for a message.
    pub fn lost(&self, is_written: bool) -> Vec<String> {
        self.lost_of(&self.chunks, is_written)
    }

    pub fn lost_late(&self, is_written: bool) -> Vec<String> {
        self.lost_of(self.late.get().map_or(&[], Vec::as_slice), is_written)
    }

    fn lost_of(&self, chunks: &[Chunk], is_written: bool) -> Vec<String> {
        let is_lost = |chunk: &&Chunk| {
            !(STRUCTURAL.contains(&&chunk.id[..]) || is_written && self.keeps(chunk))
        };
        let name = |chunk: &Chunk| format!("the chunk \"{}\"", chunk.id.escape_ascii());
        let mut names: Vec<String> = chunks.iter().filter(is_lost).map(name).collect();
        names.sort();
        names.dedup();
        names
    }

    /// The chunks that are kept, as they are written.
    pub(super) fn corrected(&self, chunks: &[Chunk], change: Change) -> Vec<u8> {
        let kept = chunks.iter().filter(|chunk| self.keeps(chunk));
        kept.flat_map(|chunk| super::chunk(&chunk.id, &correct(chunk, change))).collect()
    }
}

fn correct(chunk: &Chunk, change: Change) -> Vec<u8> {
    let (mut body, timeline) = (chunk.data.clone(), change.timeline);
    let index = |index| timeline.index(index);
    match &chunk.id {
        b"bext" => correct_bext(&mut body, change),
        b"iXML" => body = correct_ixml(&body, change),
        // A count, then 24 bytes for each marker, with its position and its offset in the samples.
        b"cue " => {
            for marker in body.get_mut(4..).unwrap_or_default().chunks_exact_mut(24) {
                update::<4>(marker, 4, index);
                update::<4>(marker, 20, index);
            }
        }
        // The sample period in nanoseconds, and 24 bytes for each loop, with its first and last sample.
        b"smpl" => {
            if timeline.up != timeline.down {
                update::<4>(&mut body, 8, |_| 1_000_000_000 / u64::from(change.rate));
            }
            let loops = field::<4>(&body, 28).unwrap_or(0) as usize;
            for repeat in body.get_mut(36..).unwrap_or_default().chunks_exact_mut(24).take(loops) {
                update::<4>(repeat, 8, index);
                update::<4>(repeat, 12, |last| index(last + 1).saturating_sub(1));
            }
        }
        // The markers' labels. Those of type `ltxt` give a region's length.
        b"LIST" if body.starts_with(b"adtl") => {
            let mut at = 4;
            while let Some(bytes) = field::<4>(&body, at + 4) {
                if body[at..].starts_with(b"ltxt") {
                    update::<4>(&mut body, at + 12, |length| timeline.length(length));
                }
                at += 8 + bytes.next_multiple_of(2) as usize;
            }
        }
        _ => {}
    }
    body
}

fn correct_bext(body: &mut Vec<u8>, Change { timeline, rate, bits }: Change) {
    update::<8>(body, TIME_REFERENCE, |samples| timeline.clock(samples));
    if timeline.up != timeline.down && body.len() >= CODING_HISTORY {
        let history = body[CODING_HISTORY..].iter().take_while(|&&byte| byte != 0).count();
        body.truncate(CODING_HISTORY + history);
        if history > 0 && !body.ends_with(b"\n") {
            body.extend(b"\r\n");
        }
        body.extend(format!("A=PCM,F={rate},W={bits},T=firnace\r\n").bytes());
    }
}

fn correct_ixml(body: &[u8], Change { timeline, rate, bits }: Change) -> Vec<u8> {
    // A character for each byte, which leaves any encoding intact.
    let mut xml: String = body.iter().copied().map(char::from).collect();
    update_elements(&mut xml, "AUDIO_BIT_DEPTH", |_| bits as u64);
    if timeline.up != timeline.down {
        update_elements(&mut xml, "FILE_SAMPLE_RATE", |_| rate.into());
    }
    for length in ["TIMESTAMP_SAMPLE_RATE", "SYNC_POINT_EVENT_DURATION"] {
        update_elements(&mut xml, length, |samples| timeline.length(samples));
    }
    update_elements(&mut xml, "PRE_RECORD_SAMPLECOUNT", |samples| timeline.index(samples));
    for (name, halves, follow) in [
        ("TIMESTAMP_SAMPLES_SINCE_MIDNIGHT", ["HI", "LO"], Timeline::clock as fn(_, _) -> _),
        ("BWF_TIME_REFERENCE", ["HIGH", "LOW"], Timeline::clock),
        ("SYNC_POINT", ["HIGH", "LOW"], Timeline::index),
    ] {
        // Each is 64 bits in two elements.
        let [high, low] = halves.map(|half| format!("{name}_{half}"));
        let (mut highs, mut new_highs) = (Vec::new(), Vec::new());
        update_elements(&mut xml, &high, |half| {
            highs.push(half);
            half
        });
        update_elements(&mut xml, &low, |half| {
            let high = highs.get(new_highs.len());
            let samples = follow(timeline, high.unwrap_or(&0) << 32 | half);
            new_highs.push(samples >> 32);
            if high.is_some() { samples & u64::from(u32::MAX) } else { samples }
        });
        let mut new_highs = new_highs.into_iter();
        update_elements(&mut xml, &high, |half| new_highs.next().unwrap_or(half));
    }
    xml.chars().map(|character| character as u8).collect()
}

/// Replaces the whole number in each element of this name.
fn update_elements(xml: &mut String, name: &str, mut new: impl FnMut(u64) -> u64) {
    let (tag, mut updated) = (format!("<{name}>"), String::new());
    for (index, piece) in xml.split_inclusive(&tag).enumerate() {
        let (content, rest) = piece.split_at(piece.find('<').filter(|_| index > 0).unwrap_or(0));
        match content.trim().parse().map(|old| (old, new(old))) {
            Ok((old, new)) if old != new => updated += &new.to_string(),
            _ => updated += content,
        }
        updated += rest;
    }
    *xml = updated;
}

/// The little-endian integer at `offset`, if `body` is that long.
fn field<const BYTES: usize>(body: &[u8], offset: usize) -> Option<u64> {
    let mut wide = [0; 8];
    wide[..BYTES].copy_from_slice(body.get(offset..offset + BYTES)?);
    Some(u64::from_le_bytes(wide))
}

fn update<const BYTES: usize>(body: &mut [u8], offset: usize, new: impl Fn(u64) -> u64) {
    if let Some(old) = field::<BYTES>(body, offset) {
        let new = new(old).min(u64::MAX >> (64 - 8 * BYTES));
        body[offset..offset + BYTES].copy_from_slice(&new.to_le_bytes()[..BYTES]);
    }
}
