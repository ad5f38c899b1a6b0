//! Carries out shuffles and ballots, once the lanes that they name have come.

use core::cell::Cell;

use super::fault::FaultKind;
use super::lane::{SyncKind, Waiting};
use crate::machine::primitives::{Shuffle, SourceLine, WARP_SIZE};

/// A lane's mistake.
pub(super) struct LaneFault {
    pub lane: u32,
    pub location: SourceLine,
    pub kind: FaultKind,
}

/// The indices of the bits that are set.
pub(super) fn each_lane(mut lanes: u32) -> impl Iterator<Item = u32> {
    core::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| lanes.trailing_zeros())?;
        lanes &= lanes - 1;
        Some(lane)
    })
}

/// The threads of one warp, when none of them can run. `None` has returned.
pub(super) struct StoppedWarp<'a> {
    pub first_thread: u32,
    pub threads: &'a [Option<Waiting>],
}

impl StoppedWarp<'_> {
    /// The lanes that the block has in this warp.
    pub fn all_lanes(threads: usize) -> u32 {
        u32::MAX >> (WARP_SIZE - threads as u32)
    }

    /// Fills in the replies of all complete operations, and gives the lanes that may now go on.
    ///
    /// A lane that one operation lacks may be on its way from another. So it is at fault only once
    /// no operation is complete.
    pub fn exchange(&self, replies: &[Cell<u32>]) -> Result<u32, LaneFault> {
        let (mut released, mut skipped) = (0, None);
        for (lane, waiting) in (0..).zip(self.threads) {
            let Some(Waiting { sync_point, .. }) = *waiting else { continue };
            let (SyncKind::Shuffle { lanes, .. } | SyncKind::Ballot { lanes }) = sync_point.kind
            else {
                continue;
            };
            if released >> lane & 1 != 0 {
                continue;
            }
            let (lanes, location) =
                (lanes & Self::all_lanes(self.threads.len()), sync_point.location);
            if lanes >> lane & 1 == 0 {
                return Err(LaneFault {
                    lane,
                    location,
                    kind: FaultKind::AbsentLane { lane, lanes },
                });
            }
            let is_here =
                |other| self.at(other).is_some_and(|other| other.sync_point == sync_point);
            if let Some(stray) = each_lane(lanes).find(|&other| !is_here(other)) {
                let kind =
                    FaultKind::SkippedWarpOperation { waiting_thread: self.first_thread + lane };
                skipped.get_or_insert(LaneFault { lane: stray, location, kind });
            } else {
                self.reply(sync_point.kind, lanes, replies)?;
                released |= lanes;
            }
        }
        skipped.filter(|_| released == 0).map_or(Ok(released), Err)
    }

    fn at(&self, lane: u32) -> Option<Waiting> {
        *self.threads.get(lane as usize)?
    }

    fn reply(&self, kind: SyncKind, lanes: u32, replies: &[Cell<u32>]) -> Result<(), LaneFault> {
        let members = || each_lane(lanes).filter_map(|lane| Some((lane, self.at(lane)?)));
        let SyncKind::Shuffle { shuffle, .. } = kind else {
            let ballot = members().fold(0, |ballot, (lane, member)| ballot | member.word << lane);
            each_lane(lanes).for_each(|lane| replies[lane as usize].set(ballot));
            return Ok(());
        };
        for (lane, member) in members() {
            let source = source(shuffle, lane, member.operand % WARP_SIZE);
            let Some(sender) = self.at(source).filter(|_| lanes >> source & 1 != 0) else {
                let kind = FaultKind::AbsentLane { lane: source, lanes };
                return Err(LaneFault { lane, location: member.sync_point.location, kind });
            };
            replies[lane as usize].set(sender.word);
        }
        Ok(())
    }
}

/// The lane that `lane` reads from.
fn source(shuffle: Shuffle, lane: u32, operand: u32) -> u32 {
    match shuffle {
        Shuffle::Index => operand,
        Shuffle::Up if operand <= lane => lane - operand,
        Shuffle::Down if lane + operand < WARP_SIZE => lane + operand,
        Shuffle::Up | Shuffle::Down => lane,
        Shuffle::Xor => lane ^ operand,
    }
}
