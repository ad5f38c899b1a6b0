//! Building a network that selects a rank from each of several overlapping windows.
//!
//! A window is some neighbouring *sections*, such as the rows of a box, and the next window starts a section later.
//! The sections that a group of windows has in common are sorted once. Whatever then ranks too low or too high to be
//! the answer is dropped, and the group splits in two (Adams, "Fast median filters using separable sorting networks",
//! 2021). Every merge is Batcher's odd-even one, and the steps that lead to no result are pruned.
//!
//! It all runs at compile time for a kernel, and at run time for the CPU.

/// What a step does with its slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Slot `to` gets input number `from[0]`.
    Load,
    /// Slot `to` gets the lesser of the two slots `from`.
    Min,
    /// Slot `to` gets the greater of the two slots `from`.
    Max,
    /// Result number `to` is slot `from[0]`.
    Store,
}

/// One instruction of a network.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the action explains the fields")]
pub struct Step {
    pub action: Action,
    pub to: u32,
    pub from: [u32; 2],
}

impl Step {
    /// A filler for room that is not used yet.
    pub const NONE: Self = Self { action: Action::Load, to: 0, from: [0; 2] };

    /// How many of `from` are slots.
    const fn operands(self) -> usize {
        match self.action {
            Action::Load => 0,
            Action::Store => 1,
            Action::Min | Action::Max => 2,
        }
    }
}

/// What a network takes.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    /// Its steps.
    pub steps: usize,
    /// The values that it holds at once.
    pub slots: usize,
}

/// What a network computes. Inputs are numbered section by section, and results window by window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Selection {
    /// The sections in a window.
    pub sections: usize,
    /// The values in a section.
    pub section: usize,
    /// The number of windows.
    pub windows: usize,
    /// The first rank that each gives, from 0 for the least.
    pub rank: usize,
    /// The number of ranks that each gives.
    pub ranks: usize,
}

impl Selection {
    /// Writes the network to the front of `steps`, or gives `None` if those are too few to build it in.
    /// `lists` is working memory of twice that length.
    pub const fn build(self, steps: &mut [Step], lists: &mut [u32]) -> Option<Size> {
        let mut builder = Builder { selection: self, steps, lists, len: 0, used: 0, runs: 0 };
        builder.windows([0, self.windows], Candidates::NONE);
        if builder.is_full() {
            return None;
        }
        let len = builder.len;
        Some(allocate(steps.split_at_mut(len).0, lists))
    }
}

/// Values in rising order: `len` entries of the builder's lists. A value is the number of the step that makes it.
#[derive(Clone, Copy)]
struct List {
    start: usize,
    stride: usize,
    len: usize,
}

impl List {
    const EMPTY: Self = Self { start: 0, stride: 1, len: 0 };

    /// Every other value, from number `first` on.
    const fn alternate(self, first: usize) -> Self {
        let (start, len) = (self.start + first * self.stride, (self.len + 1 - first) / 2);
        Self { start, stride: 2 * self.stride, len }
    }
}

/// The values of some sections that may still be the answer.
#[derive(Clone, Copy)]
struct Candidates {
    list: List,
    /// How many were dropped as too low.
    below: usize,
    /// The first of the sections, and their end.
    sections: [usize; 2],
}

impl Candidates {
    const NONE: Self = Self { list: List::EMPTY, below: 0, sections: [0; 2] };
}

struct Builder<'a> {
    selection: Selection,
    steps: &'a mut [Step],
    /// Lists grow from the front. From the back, three entries say where each sorted run of inputs is.
    lists: &'a mut [u32],
    len: usize,
    used: usize,
    runs: usize,
}

impl Builder<'_> {
    const fn is_full(&self) -> bool {
        self.len > self.steps.len() || self.used + 3 * self.runs > self.lists.len()
    }

    const fn push(&mut self, action: Action, to: usize, from: [u32; 2]) -> u32 {
        self.len += 1;
        if !self.is_full() {
            self.steps[self.len - 1] = Step { action, to: to as u32, from };
        }
        self.len as u32 - 1
    }

    const fn append(&mut self, value: u32) {
        self.used += 1;
        if !self.is_full() {
            self.lists[self.used - 1] = value;
        }
    }

    /// Appends the lesser and then the greater of two values.
    const fn append_in_order(&mut self, pair: [u32; 2]) {
        let (lesser, greater) = (self.push(Action::Min, 0, pair), self.push(Action::Max, 0, pair));
        self.append(lesser);
        self.append(greater);
    }

    const fn get(&self, list: List, index: usize) -> u32 {
        if self.is_full() { 0 } else { self.lists[list.start + index * list.stride] }
    }

    const fn merge(&mut self, a: List, b: List) -> List {
        if a.len == 0 || b.len == 0 {
            return if a.len == 0 { b } else { a };
        }
        let merged = List { start: self.used, stride: 1, len: a.len + b.len };
        if merged.len == 2 {
            self.append_in_order([self.get(a, 0), self.get(b, 0)]);
            return merged;
        }
        let evens = self.merge(a.alternate(0), b.alternate(0));
        let odds = self.merge(a.alternate(1), b.alternate(1));
        let (start, mut index) = (self.used, 0);
        self.append(self.get(evens, 0));
        while index < odds.len || index + 1 < evens.len {
            match (index < odds.len, index + 1 < evens.len) {
                (true, true) => {
                    self.append_in_order([self.get(odds, index), self.get(evens, index + 1)]);
                }
                (true, false) => self.append(self.get(odds, index)),
                _ => self.append(self.get(evens, index + 1)),
            }
            index += 1;
        }
        // The result takes the place of its two halves.
        if !self.is_full() {
            index = 0;
            while index < merged.len {
                self.lists[merged.start + index] = self.lists[start + index];
                index += 1;
            }
            self.used = merged.start + merged.len;
        }
        merged
    }

    /// The inputs from `first` to `end`. Runs of whole sections are kept, since other windows need them too.
    const fn sorted(&mut self, first: usize, end: usize) -> List {
        let (section, len, mut run) = (self.selection.section, end - first, 0);
        if len == 0 || self.is_full() {
            return List { len, ..List::EMPTY };
        }
        while len >= section && run < self.runs {
            run += 1;
            let at = self.lists.len() - 3 * run;
            if self.lists[at] == first as u32 && self.lists[at + 1] == end as u32 {
                return List { start: self.lists[at + 2] as usize, stride: 1, len };
            }
        }
        let list = if len == 1 {
            let value = self.push(Action::Load, 0, [first as u32; 2]);
            self.append(value);
            List { start: self.used - 1, stride: 1, len }
        } else {
            let middle = first + if len > section { len / section / 2 * section } else { len / 2 };
            let (low, high) = (self.sorted(first, middle), self.sorted(middle, end));
            self.merge(low, high)
        };
        if len >= section {
            self.runs += 1;
            if !self.is_full() {
                let at = self.lists.len() - 3 * self.runs;
                (self.lists[at], self.lists[at + 1]) = (first as u32, end as u32);
                self.lists[at + 2] = list.start as u32;
            }
        }
        list
    }

    /// Adds the steps for the windows from `first` to `end`, which all hold the sections of `known`.
    const fn windows(&mut self, [first, end]: [usize; 2], mut known: Candidates) {
        let Selection { sections, section, rank, ranks, .. } = self.selection;
        let common = [end - 1, first + sections];
        if common[0] < common[1] {
            let [from, to] = match known.sections {
                [0, 0] => common,
                [from, _] if common[0] < from => [common[0], from],
                [_, to] => [to, common[1]],
            };
            let added = self.sorted(from * section, to * section);
            let all = self.merge(known.list, added);
            let (lowest, unseen) = (rank - known.below, (end - first - 1) * section);
            let dropped = lowest.saturating_sub(unseen);
            let len = if all.len < lowest + ranks { all.len } else { lowest + ranks } - dropped;
            let list = List { start: all.start + dropped, stride: 1, len };
            known = Candidates { list, below: known.below + dropped, sections: common };
        }
        if end - first > 1 {
            let middle = first + (end - first).next_power_of_two() / 2;
            self.windows([first, middle], known);
            return self.windows([middle, end], known);
        }
        let mut index = 0;
        while index < ranks {
            self.push(Action::Store, first * ranks + index, [self.get(known.list, index); 2]);
            index += 1;
        }
    }
}

/// Drops the steps that lead to no result, and gives each value a slot for as long as it is needed.
const fn allocate(steps: &mut [Step], memory: &mut [u32]) -> Size {
    const UNUSED: u32 = u32::MAX;
    let (slot_of, free) = memory.split_at_mut(steps.len());
    let (mut index, mut slots, mut spare, mut kept) = (0, 0, 0, steps.len());
    while index < steps.len() {
        slot_of[index] = UNUSED;
        index += 1;
    }
    // Backwards, a value takes its slot where it is last read, and leaves it where it is made.
    while index > 0 {
        index -= 1;
        let (mut step, mut operand) = (steps[index], 0);
        if !matches!(step.action, Action::Store) {
            if slot_of[index] == UNUSED {
                continue;
            }
            (step.to, free[spare]) = (slot_of[index], slot_of[index]);
            spare += 1;
        }
        while operand < step.operands() {
            let value = step.from[operand] as usize;
            if slot_of[value] == UNUSED && spare > 0 {
                spare -= 1;
                slot_of[value] = free[spare];
            } else if slot_of[value] == UNUSED {
                slot_of[value] = slots as u32;
                slots += 1;
            }
            step.from[operand] = slot_of[value];
            operand += 1;
        }
        kept -= 1;
        steps[kept] = step;
    }
    while kept + index < steps.len() {
        steps[index] = steps[kept + index];
        index += 1;
    }
    Size { steps: index, slots }
}
