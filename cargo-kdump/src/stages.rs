//! Fetching the content of a unit's stages.

use anyhow::{Result, anyhow};
use kdump_build::internal::{Compiler, IR_NEEDS_CLANG, Listing, Reader, Run, Stage, Tag, Unit, log};
use kdump_cache::Store;

use crate::select::{Choice, Scope};
use crate::view::tagged;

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
    // A CUDA object holds host code, under the name of its GPUs.
    let is_in_scope = |branch: &str| scope.admits_branch(branch) || (stage == Stage::Object && !unit.has(Stage::Asm));
    unit.offers(stage).into_iter().filter(|(branch, _)| is_in_scope(branch) && has_kernel(branch)).map(piece).collect()
}

/// The whole stage.
pub fn whole(
    piece: &Piece,
    unit: &mut Unit,
    choice: Choice<'_>,
    reader: &Reader<'_>,
    store: &Store,
) -> Result<Vec<u8>> {
    if piece.stage == Stage::Log {
        let runs: Vec<_> = unit.steps.iter().map(|&key| Run::load(store, key)).collect();
        let ran = choice.entry.build.as_ref().map(|(_, listed)| listed.ran.as_slice());
        return Ok(log::render(unit, &runs, ran).into_bytes());
    }
    Ok(std::sync::Arc::unwrap_or_clone(reader.file(unit, &piece.file)?))
}

/// Whether a stage has a part for each kernel.
pub fn is_divisible(stage: Stage) -> bool {
    Listing::can_read(stage) || stage == Stage::Analysis
}

/// What starts a comment in a stage.
pub fn comment_mark(stage: Stage) -> &'static str {
    match stage {
        Stage::Ir | Stage::OptIr => ";",
        Stage::Asm | Stage::MarkedAsm => "#",
        _ => "//",
    }
}

/// The whole stage, or the part of the chosen kernel or tag where the stage has parts. `line` chooses a loop to mark.
pub fn content(
    piece: &Piece,
    unit: &mut Unit,
    choice: Choice<'_>,
    line: Option<&str>,
    reader: &Reader<'_>,
    store: &Store,
) -> Result<Vec<u8>> {
    let tags: Vec<Tag> = unit.tags.iter().filter(|tag| Some(tag.name.as_str()) == choice.tag).cloned().collect();
    let function = choice.kernel.map(|kernel| kernel.name.as_str());
    let bytes = match piece.stage {
        Stage::MarkedAsm | Stage::Analysis if choice.part().is_some() || line.is_some() => {
            let tagged = tags.iter().find_map(|tag| tag.symbols.first().or(Some(&tag.function))).map(String::as_str);
            reader.for_loop(unit, piece.stage, &piece.branch, function.or(tagged), line)?.to_vec()
        }
        _ => whole(piece, unit, choice, reader, store)?,
    };
    let text = choice.part().map(|_| String::from_utf8_lossy(&bytes)).unwrap_or_default();
    let (Some(name), Some(listing)) = (choice.part(), Listing::read(&text, piece.stage)) else { return Ok(bytes) };
    if function.is_some() {
        let missing = || {
            anyhow!("the `{}` stage of `{}` has no function named {name}; show the whole unit", piece.stage, unit.name)
        };
        let part: String = listing.parts_of(name).iter().map(|function| function.text).collect();
        return if part.is_empty() { Err(missing()) } else { Ok(part.into_bytes()) };
    }
    let mut part = String::new();
    for site in tagged::sites(&listing, &tags.iter().collect::<Vec<_>>(), piece.stage == Stage::Ir) {
        let heading = tagged::heading(name, &site, &unit.name).replace(char::is_control, " ");
        part += &format!("{}{} {heading}\n", if part.is_empty() { "" } else { "\n" }, comment_mark(piece.stage));
        part.extend(site.lines.iter().flat_map(|line| [line.text, "\n"]));
    }
    Ok(part.into_bytes())
}

/// The error for a stage that a unit does not have.
pub fn absence(unit: &Unit, stage: Stage) -> anyhow::Error {
    let has: Vec<_> = Stage::ALL.iter().filter(|&&stage| unit.has(stage)).map(|stage| stage.name()).collect();
    let reason = match (stage, &unit.failure) {
        _ if unit.has(stage) => " for that architecture".to_owned(),
        (Stage::Ir | Stage::OptIr, _) if matches!(unit.compiler, Compiler::Nvcc | Compiler::Cc) => {
            format!(", since {} compiled it. {IR_NEEDS_CLANG}", unit.compiler)
        }
        (_, Some(failure)) => format!(", since its compile stopped before that: {failure}"),
        (Stage::Object, _) if unit.source.ends_with(".cu") => {
            "; objects come from compile_lib(), or from `cargo kdump compile --emit object`".to_owned()
        }
        _ => String::new(),
    };
    anyhow!("`{}` has no `{stage}` stage{reason}\nIts stages are: {}", unit.name, has.join(", "))
}
