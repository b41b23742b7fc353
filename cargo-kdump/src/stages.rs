//! Fetching the content of a unit's stages.

use anyhow::{Result, anyhow};
use kdump_build::internal::{Compiler, IR_NEEDS_CLANG, Reader, Run, Stage, Unit};
use kdump_cache::Store;

use crate::select::{Choice, Scope};
use crate::view::{log, part};

/// One stage of one branch.
pub struct Piece {
    pub stage: Stage,
    pub branch: String,
    /// The unit's name for the file.
    file: String,
}

impl Piece {
    /// Whether it is made on request, by a tool that may be lacking.
    pub fn has_recipe(&self, unit: &Unit) -> bool {
        unit.recipe(&self.file).is_some()
    }
}

/// The branches in scope that have this stage, and the kernel if one is chosen.
pub fn pieces(unit: &Unit, choice: Choice<'_>, stage: Stage, scope: &Scope) -> Vec<Piece> {
    let piece = |(branch, file): (&str, &str)| Piece { stage, branch: branch.to_owned(), file: file.to_owned() };
    if matches!(stage, Stage::Source | Stage::Log) {
        return unit.has(stage).then(|| piece((&unit.archs.join("+"), &unit.source))).into_iter().collect();
    }
    let has_kernel = |branch: &str| {
        choice.kernel.is_none_or(|kernel| branch.split('+').any(|part| kernel.archs.iter().any(|arch| arch == part)))
    };
    let is_in_scope = |branch: &str| stage == Stage::Object || scope.admits_branch(branch);
    unit.offers(stage).into_iter().filter(|(branch, _)| is_in_scope(branch) && has_kernel(branch)).map(piece).collect()
}

/// The whole stage, or the chosen kernel's part of it where the stage has parts.
pub fn content(
    piece: &Piece,
    unit: &mut Unit,
    choice: Choice<'_>,
    reader: &Reader<'_>,
    store: &Store,
) -> Result<Vec<u8>> {
    if piece.stage == Stage::Log {
        let runs: Vec<_> = unit.steps.iter().map(|&key| Run::load(store, key)).collect();
        return Ok(
            log::render(unit, &runs, choice.entry.build.as_ref().map(|(_, listed)| listed.ran.as_slice())).into_bytes()
        );
    }
    let whole = reader.file(unit, &piece.file)?;
    let Some(kernel) = choice.kernel.filter(|_| part::is_divisible(piece.stage)) else {
        return Ok(std::sync::Arc::unwrap_or_clone(whole));
    };
    let text = String::from_utf8_lossy(&whole);
    let part = part::of_kernel(&text, piece.stage, &kernel.name).map(|part| part.as_bytes().to_vec());
    part.ok_or_else(|| {
        anyhow!(
            "the `{}` stage of `{}` has no function named {}; show the whole unit",
            piece.stage,
            unit.name,
            kernel.name
        )
    })
}

/// The error for a stage that a unit does not have.
pub fn absence(unit: &Unit, stage: Stage) -> anyhow::Error {
    let has: Vec<_> = Stage::ALL.iter().filter(|&&stage| unit.has(stage)).map(|stage| stage.name()).collect();
    let reason = match (stage, &unit.failure) {
        _ if unit.has(stage) => " for that architecture".to_owned(),
        (Stage::Ir | Stage::OptIr, _) if unit.compiler == Compiler::Nvcc => {
            format!(", since nvcc compiled it. {IR_NEEDS_CLANG}")
        }
        (_, Some(failure)) => format!(", since its compile stopped before that: {failure}"),
        (Stage::Object, _) => {
            "; objects come from compile_lib(), or from `cargo kdump compile --emit object`".to_owned()
        }
        _ => String::new(),
    };
    anyhow!("`{}` has no `{stage}` stage{reason}\nIts stages are: {}", unit.name, has.join(", "))
}
