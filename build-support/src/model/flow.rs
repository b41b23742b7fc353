//! A function's control flow: its basic blocks and its loops.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;

use super::listing::{Instruction, Kind, Line};

#[derive(Debug)]
pub struct Block<'a> {
    pub label: Option<&'a str>,
    /// Indices into the function's lines.
    pub lines: Range<usize>,
    /// The indices of the blocks that may run next, in ascending order.
    pub successors: Vec<usize>,
}

#[derive(Debug)]
pub struct Loop {
    /// The index of the block that each iteration starts with.
    pub header: usize,
    /// The indices of all its blocks, including those of nested loops.
    pub blocks: BTreeSet<usize>,
}

#[derive(Debug)]
pub struct Flow<'a> {
    pub blocks: Vec<Block<'a>>,
    /// Sorted by size, so a loop comes before any loop that holds it.
    pub loops: Vec<Loop>,
}

impl<'a> Flow<'a> {
    pub fn of(lines: &[Line<'a>]) -> Self {
        let blocks = Outline::of(lines).into_blocks();
        let mut loops = find_loops(&blocks);
        loops.sort_by_key(|found| found.blocks.len());
        Self { blocks, loops }
    }

    /// The index of the innermost loop that holds a block.
    pub fn loop_of(&self, block: usize) -> Option<usize> {
        self.loops.iter().position(|found| found.blocks.contains(&block))
    }

    /// The blocks of the loop at this index, without those of nested loops.
    pub fn own_blocks(&self, index: usize) -> impl Iterator<Item = usize> {
        self.loops[index].blocks.iter().copied().filter(move |&block| self.loop_of(block) == Some(index))
    }

    /// Whether the loop at this index holds no other.
    pub fn is_innermost(&self, index: usize) -> bool {
        self.loops[index].blocks.iter().all(|&block| self.loop_of(block) == Some(index))
    }
}

/// A function that has been cut into blocks, which are not yet connected.
struct Outline<'l, 'a> {
    lines: &'l [Line<'a>],
    blocks: Vec<UnconnectedBlock<'l, 'a>>,
    /// A name may be defined several times, since each copy of inline assembly brings its own labels.
    labels: HashMap<&'a str, Vec<LabelDefinition>>,
}

struct UnconnectedBlock<'l, 'a> {
    label: Option<&'a str>,
    lines: Range<usize>,
    last_instruction: Option<&'l Instruction<'a>>,
}

struct LabelDefinition {
    block: usize,
    line: usize,
}

/// How far a label is from a jump. In PTX each copy of inline assembly stands between braces of its own, so a label
/// that is reached without crossing a brace is nearer than any other.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Distance {
    crosses_brace: bool,
    lines: usize,
}

impl<'l, 'a> Outline<'l, 'a> {
    fn of(lines: &'l [Line<'a>]) -> Self {
        let jump_targets: HashSet<&str> =
            lines.iter().filter_map(Line::instruction).flat_map(|jump| &jump.targets).copied().collect();
        let mut outline = Self { lines, blocks: Vec::new(), labels: HashMap::new() };
        for (index, line) in lines.iter().enumerate() {
            // A label that nothing jumps to does not divide the code.
            if let Some(label) = label_of(line).filter(|label| jump_targets.contains(label)) {
                outline.add_label(label, index);
            }
            if let Some(instruction) = line.instruction() {
                outline.add_instruction(instruction, index);
            }
            if line.is_code() {
                outline.extend_last_block_to(index);
            }
        }
        outline
    }

    fn add_label(&mut self, label: &'a str, line: usize) {
        // Labels that follow one another share a block.
        if self.blocks.last().is_none_or(|block| block.last_instruction.is_some()) {
            self.start_block(Some(label), line);
        }
        self.extend_last_block_to(line);
        self.labels.entry(label).or_default().push(LabelDefinition { block: self.blocks.len() - 1, line });
    }

    fn add_instruction(&mut self, instruction: &'l Instruction<'a>, line: usize) {
        if self.blocks.last().is_none_or(|block| block.last_instruction.is_some_and(ends_block)) {
            self.start_block(None, line);
        }
        if let Some(block) = self.blocks.last_mut() {
            block.last_instruction = Some(instruction);
        }
    }

    fn start_block(&mut self, label: Option<&'a str>, line: usize) {
        self.blocks.push(UnconnectedBlock { label, lines: line..line, last_instruction: None });
    }

    fn extend_last_block_to(&mut self, line: usize) {
        if let Some(block) = self.blocks.last_mut() {
            block.lines.end = line + 1;
        }
    }

    fn into_blocks(self) -> Vec<Block<'a>> {
        let mut blocks = Vec::new();
        for (index, block) in self.blocks.iter().enumerate() {
            blocks.push(Block { label: block.label, lines: block.lines.clone(), successors: self.successors(index) });
        }
        blocks
    }

    fn successors(&self, index: usize) -> Vec<usize> {
        let block = &self.blocks[index];
        let mut successors = BTreeSet::new();
        if let Some(jump) = block.last_instruction {
            successors.extend(jump.targets.iter().filter_map(|label| self.nearest_block(label, block.lines.end)));
        }
        let falls_through = block.last_instruction.is_none_or(|last| last.falls_through);
        if falls_through && index + 1 < self.blocks.len() {
            successors.insert(index + 1);
        }
        successors.into_iter().collect()
    }

    /// The block that a label stands for, in a jump that ends just before the line `jump_end`.
    fn nearest_block(&self, label: &str, jump_end: usize) -> Option<usize> {
        let nearest = match self.labels.get(label)?.as_slice() {
            [only] => only,
            several => several.iter().min_by_key(|definition| self.distance(definition.line, jump_end))?,
        };
        Some(nearest.block)
    }

    fn distance(&self, label_line: usize, jump_end: usize) -> Distance {
        let between = if label_line < jump_end {
            &self.lines[label_line + 1..jump_end]
        } else {
            &self.lines[jump_end..label_line]
        };
        Distance {
            crosses_brace: between.iter().any(|line| line.text.trim_start().starts_with(['{', '}'])),
            lines: label_line.abs_diff(jump_end),
        }
    }
}

fn label_of<'a>(line: &Line<'a>) -> Option<&'a str> {
    match &line.kind {
        Kind::Label(label) => Some(label),
        Kind::Instruction(instruction) => instruction.label,
        _ => None,
    }
}

fn ends_block(instruction: &Instruction<'_>) -> bool {
    !instruction.falls_through || !instruction.targets.is_empty()
}

fn find_loops(blocks: &[Block<'_>]) -> Vec<Loop> {
    let predecessors = predecessors(blocks);
    let search = Search::of(blocks);
    let mut loops = Vec::new();
    for (&header, latches) in &search.latches {
        // ptxas ends each function with a jump to itself that nothing reaches.
        let is_entered = header == 0 || predecessors[header].iter().any(|&from| from != header);
        if !is_entered {
            continue;
        }
        // The loop is all that lies on a path from the header to one of its latches.
        let mut members = BTreeSet::from([header]);
        let mut pending = latches.clone();
        while let Some(block) = pending.pop() {
            if search.is_descendant(block, header) && members.insert(block) {
                pending.extend(&predecessors[block]);
            }
        }
        loops.push(Loop { header, blocks: members });
    }
    loops
}

fn predecessors(blocks: &[Block<'_>]) -> Vec<Vec<usize>> {
    let mut predecessors = vec![Vec::new(); blocks.len()];
    for (index, block) in blocks.iter().enumerate() {
        for &next in &block.successors {
            predecessors[next].push(index);
        }
    }
    predecessors
}

/// A depth-first search of all blocks. An edge back to a block that the search has not left yet closes a loop.
struct Search {
    /// For each block, the clock when the search entered it.
    entered: Vec<Option<usize>>,
    /// For each block, the clock when the search left it.
    left: Vec<Option<usize>>,
    clock: usize,
    /// For each loop's header, the blocks that jump back to it.
    latches: BTreeMap<usize, Vec<usize>>,
}

impl Search {
    fn of(blocks: &[Block<'_>]) -> Self {
        let unvisited = vec![None; blocks.len()];
        let mut search = Self { entered: unvisited.clone(), left: unvisited, clock: 0, latches: BTreeMap::new() };
        for root in 0..blocks.len() {
            if search.entered[root].is_none() {
                search.visit(root, blocks);
            }
        }
        search
    }

    /// This keeps its own stack, because a large function would overflow the thread's.
    fn visit(&mut self, root: usize, blocks: &[Block<'_>]) {
        self.entered[root] = Some(self.tick());
        let mut path = vec![(root, blocks[root].successors.iter())];
        while let Some((block, untried)) = path.last_mut() {
            let Some(&next) = untried.next() else {
                self.left[*block] = Some(self.tick());
                path.pop();
                continue;
            };
            if self.entered[next].is_none() {
                self.entered[next] = Some(self.tick());
                path.push((next, blocks[next].successors.iter()));
            } else if self.left[next].is_none() {
                self.latches.entry(next).or_default().push(*block);
            }
        }
    }

    fn tick(&mut self) -> usize {
        self.clock += 1;
        self.clock
    }

    /// Whether the search visited `block` while it was inside `ancestor`.
    fn is_descendant(&self, block: usize, ancestor: usize) -> bool {
        self.entered[ancestor] <= self.entered[block] && self.left[block] <= self.left[ancestor]
    }
}
