//! The passes of LLVM's optimizer that changed a function.

use anyhow::{Result, anyhow};
use kdump_build::internal::{Listing, Stage};
use serde::Serialize;

use super::Branch;
use crate::compare::{Change, Normalizer, changes};

#[derive(Serialize)]
pub struct Pass {
    pub pass: String,
    /// Before and after it.
    pub instructions: [usize; 2],
    pub changes: Vec<Change>,
}

impl Branch<'_> {
    pub fn passes(&mut self, kernel: &str) -> Result<Vec<Pass>> {
        let ir = self.text(Stage::Ir)?;
        let listing = Listing::read(&ir, Stage::Ir);
        let body = listing.as_ref().and_then(|listing| listing.parts_of(kernel).pop());
        let body = body.ok_or_else(|| anyhow!("the IR of `{}` has no function named {kernel}", self.unit.name))?;
        let flags = [
            "-print-changed".to_owned(),
            "-print-before-changed".to_owned(),
            format!("-filter-print-funcs={}", body.name),
        ];
        // Without the first, a loop's pass prints the loop alone. LLVM 19 and older lack it.
        let whole = |flag: &str| {
            self.inspector.reader.observe(&self.unit, &self.arch, &[&flags[..], &[flag.to_owned()]].concat())
        };
        let said = whole("-print-loop-func-scope").or_else(|_| whole("-print-module-scope"))?;

        // LLVM moves a tag in among the other attributes, which is no pass's doing.
        let untagged = |text: &str| {
            let (head, rest) = text.split_once("\"kdump_name\"=\"").filter(|(head, _)| !head.contains('\n'))?;
            Some(head.to_owned() + rest.split_once("\" ")?.1)
        };
        let normal = |text: &str| -> Result<_> {
            let Some(listing) = Listing::read(text, Stage::Ir) else { return Ok(None) };
            let lines = listing.kernel_lines(body.name);
            let count = lines.iter().filter(|line| line.instruction().is_some()).count();
            Ok(Some((Normalizer::new("", Stage::Ir).function(&lines, "")?, count)).filter(|_| count > 0))
        };
        let (mut before, mut passes) =
            (normal(untagged(body.text).as_deref().unwrap_or(body.text))?.unwrap_or_default(), Vec::new());
        // A pass that removes a loop prints nothing, so what it did shows only in the next text.
        let (optimized, in_kernel) = (self.text(Stage::OptIr)?, format!(" in function {} ", body.name));
        let (mut loop_removers, mut previous) = (Vec::new(), "");
        let sections = said.split("*** IR ").filter_map(|section| section.split_once(" ***"));
        for (heading, text) in sections.chain([("Dump Before", optimized.as_str())]) {
            let removed = heading.strip_prefix("Pass ").and_then(|rest| rest.strip_suffix(" invalidated"));
            loop_removers.extend(removed.filter(|_| format!("{previous} ").contains(&in_kernel)));
            previous = heading;
            let Some(after) = normal(text)?.filter(|_| heading != "Dump At Start") else { continue };
            loop_removers.dedup();
            let pass = match heading.strip_prefix("Dump After ") {
                Some(rest) => rest.split(" on ").next().unwrap_or_default().to_owned(),
                None if loop_removers.is_empty() => "(a pass on another function)".to_owned(),
                None => std::mem::take(&mut loop_removers).join(", "),
            };
            let changes = changes(&before.0, &after.0);
            passes.extend((!changes.is_empty()).then_some(Pass { pass, instructions: [before.1, after.1], changes }));
            before = after;
        }
        Ok(passes)
    }
}
