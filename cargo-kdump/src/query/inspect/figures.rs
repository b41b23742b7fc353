//! The figures that say what a kernel costs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use clap::ValueEnum;
use kdump_build::internal::code::Position;
use kdump_build::internal::records::Stage;
use kdump_build::internal::targets::is_amd;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;

use super::occupancy::{Demand, Occupancy};
use crate::query::predecessors::KernelKey;

/// Sizes are bytes. A figure is `None` if the tools do not report it, or if it cannot be known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub registers: Option<u64>,
    pub spill_stores: Option<u64>,
    pub spill_loads: Option<u64>,
    pub stack: Option<u64>,
    pub shared: Option<u64>,
    pub constant: Option<u64>,
    pub instructions: u64,
    pub code_size: Option<u64>,
    /// From 0 to 1, for blocks of `block_size` threads.
    pub occupancy: Option<f64>,
    pub block_size: Option<u64>,
    /// The rest are AMD's alone, whose `registers` are VGPRs, whose `stack` is scratch, and whose `shared` is LDS.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sgprs: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agprs: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vgpr_spills: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sgpr_spills: Option<u64>,
    /// How many waves a SIMD has room for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waves: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Figure {
    Registers,
    Sgprs,
    Agprs,
    VgprSpills,
    SgprSpills,
    Spill,
    Stack,
    Shared,
    Constant,
    Instructions,
}

impl Figure {
    pub const ALL: [Self; 10] = [
        Self::Registers,
        Self::Sgprs,
        Self::Agprs,
        Self::VgprSpills,
        Self::SgprSpills,
        Self::Spill,
        Self::Stack,
        Self::Shared,
        Self::Constant,
        Self::Instructions,
    ];

    pub fn of(self, figures: &Figures) -> Option<u64> {
        match self {
            Self::Registers => figures.registers,
            Self::Sgprs => figures.sgprs,
            Self::Agprs => figures.agprs,
            Self::VgprSpills => figures.vgpr_spills,
            Self::SgprSpills => figures.sgpr_spills,
            Self::Spill => figures.spill_stores,
            Self::Stack => figures.stack,
            Self::Shared => figures.shared,
            Self::Constant => figures.constant,
            Self::Instructions => Some(figures.instructions),
        }
    }

    /// What follows the number in a sentence.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Registers => "registers",
            Self::Sgprs => "SGPRs",
            Self::Agprs => "AGPRs",
            Self::VgprSpills => "spilled VGPRs",
            Self::SgprSpills => "spilled SGPRs",
            Self::Spill => "spill bytes",
            Self::Stack => "stack bytes",
            Self::Shared => "shared bytes",
            Self::Constant => "constant bytes",
            Self::Instructions => "instructions",
        }
    }

    /// The heading of its column in a table of one architecture's kernels.
    pub fn heading(self, arch: &str) -> &'static str {
        match self {
            Self::Registers if is_amd(arch) => "VGPRS",
            Self::Stack if is_amd(arch) => "SCRATCH",
            Self::Shared if is_amd(arch) => "  LDS",
            Self::Sgprs => "SGPRS",
            Self::Agprs => "AGPRS",
            Self::VgprSpills => "VSPILLS",
            Self::SgprSpills => "SSPILLS",
            Self::Registers => "REGS",
            Self::Spill => "SPILL",
            Self::Stack => "STACK",
            Self::Shared => "SHARED",
            Self::Constant => "CONST",
            Self::Instructions => "INSTR",
        }
    }
}

/// What the code of one source line costs.
#[derive(Clone, Debug, Serialize)]
pub struct LineCost {
    pub file: String,
    pub line: u32,
    pub instructions: u64,
    /// The bytes that it stores for spills, plus those that it loads.
    pub spill_bytes: u64,
    /// The most registers that hold a value at any of its instructions, if that was asked for and could be found.
    pub live_registers: Option<u64>,
}

impl LineCost {
    pub fn position(&self) -> Position {
        Position { file: self.file.as_str().into(), line: self.line }
    }
}

/// The measurements of one kernel for one architecture.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Measured {
    pub package: String,
    pub unit: String,
    pub id: String,
    pub kernel: String,
    pub demangled: String,
    /// The name that people are shown.
    pub short: String,
    pub arch: String,
    pub compiler: String,
    /// The stage whose instructions were counted.
    pub stage: &'static str,
    /// The line at which the kernel starts.
    #[serde(rename = "source")]
    pub start: Option<SourceLine>,
    #[serde(flatten)]
    pub figures: Figures,
    #[serde(flatten, serialize_with = "occupancy_fields")]
    pub occupancy: Option<Occupancy>,
    /// Its code is relocatable, and calls functions whose needs only a device link would tell.
    pub awaits_link: bool,
    /// The bytes of `__constant__` data that all of the unit's kernels share.
    pub unit_constant: Option<u64>,
    /// How many instructions there are of each kind, such as `float` or `memory`.
    pub mix: BTreeMap<&'static str, u64>,
    /// How often each opcode occurs.
    pub opcodes: BTreeMap<String, u64>,
    /// See [`Unit::variant`](kdump_build::internal::records::Unit::variant).
    #[serde(skip)]
    pub variant: String,
    /// The cost of each source line. The line with the most instructions comes first.
    #[serde(skip)]
    pub lines: Vec<LineCost>,
    #[serde(skip)]
    pub demand: Option<Demand>,
    /// The indices among its lines of SASS of the instructions that spill and reload.
    #[serde(skip)]
    pub spill_indices: HashSet<usize>,
}

/// The share and the block size are among the [`Figures`].
fn occupancy_fields<S: Serializer>(occupancy: &Option<Occupancy>, serializer: S) -> Result<S::Ok, S::Error> {
    let fields = json!({
        "occupancy_limit": occupancy.map(|occupancy| occupancy.limit),
        "occupancy_next": occupancy.and_then(|occupancy| occupancy.next),
        "blocks": occupancy.map(|occupancy| occupancy.blocks),
        "block_size_from": occupancy.map(|occupancy| occupancy.block_size_from),
    });
    fields.serialize(serializer)
}

/// A [`Position`] that can go to another thread. In JSON it is `FILE:LINE`.
#[derive(Clone, Debug, Serialize)]
#[serde(into = "String")]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
}

impl From<SourceLine> for Position {
    fn from(SourceLine { file, line }: SourceLine) -> Self {
        Self { file: file.into(), line }
    }
}

impl From<SourceLine> for String {
    fn from(line: SourceLine) -> Self {
        Position::from(line).to_string()
    }
}

impl Measured {
    pub fn key(&self) -> KernelKey<'_> {
        KernelKey { package: &self.package, unit: &self.unit, kernel: &self.kernel, arch: &self.arch }
    }

    pub fn is_for_gpu(&self) -> bool {
        self.stage != Stage::Asm.name() || is_amd(&self.arch)
    }

    /// Whether its kind of processor has this figure, so that lacking it means that it is unknown.
    pub fn should_have(&self, figure: Figure) -> bool {
        match figure {
            Figure::Agprs => false,
            Figure::Stack => true,
            Figure::Sgprs | Figure::VgprSpills | Figure::SgprSpills => is_amd(&self.arch),
            Figure::Constant => self.is_for_gpu() && !is_amd(&self.arch),
            _ => self.is_for_gpu(),
        }
    }

    /// The `FILE:LINE` to look at when a figure is too high.
    pub fn line_for(&self, figure: Figure) -> Option<String> {
        let worst = match figure {
            Figure::Spill => self.line_that_spills_most(),
            Figure::Instructions => self.lines.first(),
            _ => None,
        };
        match worst {
            Some(line) => Some(line.position().to_string()),
            None => self.start.clone().map(String::from),
        }
    }

    /// Among lines that spill equally, this is the one with the most instructions.
    pub fn line_that_spills_most(&self) -> Option<&LineCost> {
        self.lines.iter().filter(|line| line.spill_bytes > 0).min_by_key(|line| Reverse(line.spill_bytes))
    }
}

/// What the tools report of a kernel, as opposed to what is counted in its listing.
#[derive(Default)]
pub(super) struct Resources {
    /// All but `instructions`, which is left at 0.
    pub figures: Figures,
    pub unit_constant: Option<u64>,
    pub spills: Vec<Spill>,
    pub demand: Option<Demand>,
    pub awaits_link: bool,
}

/// An instruction that spills a register or reloads one.
#[derive(Debug, PartialEq)]
pub(super) struct Spill {
    /// Its index among the kernel's lines.
    pub index: usize,
    pub bytes: u64,
}
