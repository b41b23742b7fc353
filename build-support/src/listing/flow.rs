//! A function's control flow: its blocks and its loops.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;

use super::{Kind, Line};

#[derive(Debug)]
pub struct Block<'a> {
    pub label: Option<&'a str>,
    /// Positions among the function's lines.
    pub lines: Range<usize>,
    pub successors: Vec<usize>,
}

#[derive(Debug)]
pub struct Loop {
    pub header: usize,
    /// Those of the loops inside it too.
    pub blocks: BTreeSet<usize>,
}

#[derive(Debug)]
pub struct Flow<'a> {
    pub blocks: Vec<Block<'a>>,
    /// The smaller before the larger.
    pub loops: Vec<Loop>,
}

impl<'a> Flow<'a> {
    pub fn of(lines: &[Line<'a>]) -> Self {
        let blocks = blocks(lines);
        let mut loops = loops(&blocks);
        loops.sort_by_key(|found| found.blocks.len());
        Self { blocks, loops }
    }

    /// The position of the innermost loop that holds a block.
    pub fn loop_of(&self, block: usize) -> Option<usize> {
        self.loops.iter().position(|found| found.blocks.contains(&block))
    }

    pub fn is_innermost(&self, index: usize) -> bool {
        self.loops[index].blocks.iter().all(|&block| self.loop_of(block) == Some(index))
    }
}

fn blocks<'a>(lines: &[Line<'a>]) -> Vec<Block<'a>> {
    let used: HashSet<&str> =
        lines.iter().filter_map(Line::instruction).flat_map(|jump| jump.targets.clone()).collect();
    let (mut blocks, mut by_label) = (Vec::<Block<'_>>::new(), HashMap::<_, Vec<_>>::new());
    // The last instruction of each block, and whether the newest block may take more.
    let (mut ends, mut is_open) = (Vec::new(), false);
    for (position, line) in lines.iter().enumerate() {
        let label =
            if let Kind::Label(label) = line.kind { Some(label) } else { line.instruction().and_then(|own| own.label) };
        let label = label.filter(|label| used.contains(label));
        let is_empty = is_open && ends.last() == Some(&None);
        if (label.is_some() && !is_empty) || (line.instruction().is_some() && !is_open) {
            blocks.push(Block { label, lines: position..position, successors: Vec::new() });
            ends.push(None);
            is_open = true;
        }
        let (Some(block), Some(end)) = (blocks.last_mut(), ends.last_mut()) else { continue };
        if line.is_code() || label.is_some() {
            block.lines.end = position + 1;
        }
        if let Some(instruction) = line.instruction() {
            (*end, is_open) = (Some(instruction), instruction.falls_through && instruction.targets.is_empty());
        }
        label.into_iter().for_each(|label| by_label.entry(label).or_default().push((ends.len() - 1, position)));
    }
    let count = blocks.len();
    for (index, (block, end)) in blocks.iter_mut().zip(ends).enumerate() {
        // Each copy of inline assembly has its own labels of the same names, in PTX between braces of its own.
        let distance = |&&(_, at): &&(usize, usize)| {
            let between = &lines[at.min(block.lines.end)..at.max(block.lines.end)];
            (
                between
                    .iter()
                    .skip(usize::from(at < block.lines.end))
                    .any(|line| line.text.trim_start().starts_with(['{', '}'])),
                between.len(),
            )
        };
        let nearest = |label| match by_label.get(label)?.as_slice() {
            [(only, _)] => Some(*only),
            several => several.iter().min_by_key(distance).map(|&(block, _)| block),
        };
        let jumps = end.iter().flat_map(|end| &end.targets).filter_map(nearest);
        let next = Some(index + 1).filter(|&next| next < count && end.is_none_or(|end| end.falls_through));
        block.successors = jumps.chain(next).collect::<BTreeSet<_>>().into_iter().collect();
    }
    blocks
}

/// An edge to a block that the search is still inside closes a loop.
fn loops(blocks: &[Block<'_>]) -> Vec<Loop> {
    let mut predecessors = vec![Vec::new(); blocks.len()];
    for (index, block) in blocks.iter().enumerate() {
        block.successors.iter().for_each(|&next| predecessors[next].push(index));
    }
    // When the search entered and left each block.
    let (mut spans, mut clock) = (vec![None::<Range<usize>>; blocks.len()], 0);
    let mut latches: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for root in 0..blocks.len() {
        let mut way = vec![(root, 0)];
        while let Some((block, tried)) = way.pop() {
            clock += 1;
            match &mut spans[block] {
                Some(_) if tried == 0 => continue,
                span => span.get_or_insert(clock..usize::MAX),
            };
            let Some(&next) = blocks[block].successors.get(tried) else {
                spans[block].iter_mut().for_each(|span| span.end = clock + 1);
                continue;
            };
            if spans[next].as_ref().is_some_and(|span| span.end == usize::MAX) {
                latches.entry(next).or_default().push(block);
            }
            way.extend([(block, tried + 1), (next, 0)]);
        }
    }

    let close = |(header, mut pending): (usize, Vec<usize>)| {
        let is_below = |block: usize| {
            spans[header].as_ref().zip(spans[block].as_ref()).is_some_and(|(outer, inner)| outer.contains(&inner.start))
        };
        let mut members = BTreeSet::from([header]);
        while let Some(block) = pending.pop() {
            if is_below(block) && members.insert(block) {
                pending.extend(&predecessors[block]);
            }
        }
        Loop { header, blocks: members }
    };
    // ptxas ends each function with a jump to itself that nothing reaches.
    let is_entered =
        |found: &Loop| found.header == 0 || predecessors[found.header].iter().any(|&from| from != found.header);
    latches.into_iter().map(close).filter(is_entered).collect()
}
