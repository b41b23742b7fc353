//! The module id, from which nvcc's front ends make the names of a unit's private symbols.
//!
//! Left alone they make it from the source's absolute path, and from the process id if the file has no public symbol.
//! Two objects that are linked together need different ids.

use std::path::Path;

use kdump_cache::Hash;

use crate::model::action::Action;
use crate::model::made::{Made, Transformed};
use crate::model::roots;
use crate::model::stage::Stage;
use crate::model::step::{Output, Step};
use crate::model::target::Branch;
use crate::os::paths::with_slashes;
use crate::tools::draft::{Draft, Product};
use crate::tools::gnu::definitions::definitions;
use crate::tools::words;

static NAME_MODULE: Action = Action::in_process("name-module", add_function_names);

pub const SEED_FLAG: &str = "--frandom-seed";
pub const MAKING_FLAG: &str = "--gen_module_id_file";
const FILE_FLAG: &str = "--module_id_file_name";

/// Whether nvcc's help offers the flag for a seed.
pub fn offers_seed(help: &str) -> bool {
    help.contains(SEED_FLAG)
}

/// Gives the arguments of cicc or cudafe++ an id that is the same in every run and every checkout.
pub fn with_fixed_id(draft: &mut Draft<'_, '_>, mut args: Vec<String>, knows_seed: bool) -> Vec<String> {
    let name = roots::label(&draft.graph.source);
    let path = portable_path(draft);
    for position in 1..args.len() {
        match args[position - 1].as_str() {
            "--orig_src_file_name" => args[position].clone_from(&name),
            "--orig_src_path_name" => args[position].clone_from(&path),
            _ => {}
        }
    }
    if args.iter().any(|arg| arg == SEED_FLAG) {
        return args;
    }
    if knows_seed {
        return [words![SEED_FLAG, draft.seed()], args].concat();
    }

    // An older front end takes no seed, but reads the id from its file unless it is told to make one.
    let Some(file) = args.windows(2).find(|pair| pair[0] == FILE_FLAG).map(|pair| pair[1].clone()) else {
        return args;
    };
    if !draft.graph.has_file(&file) {
        plan_id_file(draft, &file, from_path_and_seed(draft));
    }
    args.retain(|arg| arg != MAKING_FLAG);
    args
}

fn portable_path(draft: &Draft<'_, '_>) -> String {
    let path = Path::new(&draft.spec.options.namespace).join(roots::label(&draft.graph.source));
    with_slashes(&path.to_string_lossy()).into_owned()
}

/// A front end's own id has a part from a public symbol, which keeps apart two files of one name. Where no library's
/// name does that, the functions in the preprocessed text take its place.
fn plan_id_file(draft: &mut Draft<'_, '_>, file: &str, id: String) {
    let needs_functions = draft.spec.product == Product::Object && draft.spec.options.namespace.is_empty();
    let mut outputs = draft.graph.steps.iter().flat_map(|step| &step.outputs);
    match outputs.find(|output| output.stage == Some(Stage::Preprocessed)) {
        Some(text) if needs_functions => {
            let step = Step::in_process(&NAME_MODULE, &Branch::host(), vec![id]).with_input(&text.file);
            draft.add(step.with_output(Output::new(file)));
        }
        _ => draft.graph.supply(file, id),
    }
}

/// An id in the front ends' own form: a hash of the path, the file's name after its length, and a number.
pub fn from_path_and_seed(draft: &Draft<'_, '_>) -> String {
    let path = portable_path(draft);
    let seed = draft.seed();
    let name = path.rsplit('/').next().unwrap_or(&path).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let path_hash = Hash::of(path.as_bytes()).to_string();
    format!("_{}_{}_{name}_{:0>8}", &path_hash[..8], name.len(), seed.trim_start_matches("0x"))
}

/// Gives the id with a hash of the names of the user's functions after it. An edit inside a function leaves it as it is.
fn add_function_names(args: &[String], inputs: &[&str]) -> Transformed {
    let ([id], [preprocessed]) = (args, inputs) else { return Err(Made::misplanned()) };
    let functions = definitions(preprocessed.as_bytes(), &[]);
    let names = functions.iter().flat_map(|function| function.scopes.iter().chain([&function.name]));
    Ok(Made::from(format!("{id}_{}", &Hash::of_parts(names).to_string()[..8])))
}
