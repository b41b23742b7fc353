//! nvcc's `-arch`, `-code` and `-gencode`, as the architectures and the images that they name.

use super::arch::Arch;
use super::arch_groups::NATIVE_CUBINS;
use super::image_choice::{FROM, LTO, REAL, VIRTUAL};
use crate::Result;
use crate::error::bail;
use crate::model::options::{Options, UnpairedFlag};
use crate::tools::flags::Given;

/// Takes `-arch`.
pub fn add_arch(options: &mut Options, given: &Given<'_>) -> Result<()> {
    if let Some(code) = options.gpu.unpaired_flag.take_if(|flag| flag.is_code) {
        options.arch_lists.drain(code.added);
        return add_pair(given.operand, &code.operand, options);
    }
    let start = options.arch_lists.len();
    let mut generic_ptx = None;
    match Arch::parse(given.operand) {
        Ok(arch) => {
            if !given.operand.starts_with("compute_") {
                options.arch_lists.push(format!("{arch}{REAL}"));
            }
            options.arch_lists.push(format!("{arch}{VIRTUAL}"));
            generic_ptx = arch.suffix.map(|_| format!("{}{VIRTUAL}", arch.number));
        }
        Err(_) if given.operand == "native" => options.arch_lists.push(NATIVE_CUBINS.to_owned()),
        Err(_) if given.operand.starts_with("lto_") => add_codes("", given.operand, options)?,
        Err(_) => options.arch_lists.push(given.operand.to_owned()),
    }
    let added = start..options.arch_lists.len();
    options.gpu.unpaired_flag =
        Some(UnpairedFlag { is_code: false, operand: given.operand.to_owned(), added, generic_ptx });
    Ok(())
}

/// Takes `-code`.
pub fn add_code(options: &mut Options, given: &Given<'_>) -> Result<()> {
    let mut codes = given.operand.to_owned();
    if let Some(earlier) = options.gpu.unpaired_flag.take() {
        options.arch_lists.drain(earlier.added);
        if !earlier.is_code {
            return add_pair(&earlier.operand, &codes, options);
        }
        codes = format!("{},{codes}", earlier.operand);
    }
    let start = options.arch_lists.len();
    add_codes("", &codes, options)?;
    let added = start..options.arch_lists.len();
    options.gpu.unpaired_flag = Some(UnpairedFlag { is_code: true, operand: codes, added, generic_ptx: None });
    Ok(())
}

/// `-code` may be repeated, so the `-arch` stays in force for the next one.
fn add_pair(arch: &str, codes: &str, options: &mut Options) -> Result<()> {
    options.gpu.unpaired_flag =
        Some(UnpairedFlag { is_code: false, operand: arch.to_owned(), added: 0..0, generic_ptx: None });
    add_codes(arch, codes, options)
}

/// Takes `-gencode`, whose two parts may stand in either order.
pub fn add_generated_code(options: &mut Options, given: &Given<'_>) -> Result<()> {
    let (mut arch, mut codes) = (Vec::new(), Vec::new());
    let mut is_in_code = false;
    for item in items(given.operand) {
        let (key, value) = item.split_once('=').unwrap_or(("", item));
        is_in_code = key == "code" || (is_in_code && key != "arch");
        if is_in_code {
            codes.extend(items(value));
        } else {
            arch.extend(items(value));
        }
    }
    if codes.is_empty() {
        bail!("the flag `{}` has no `code=`", given.words.join(" "));
    }
    add_codes(&arch.join(","), &codes.join(","), options)
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(|c| ",[]\"'\\ ".contains(c)).filter(|item| !item.is_empty())
}

/// Takes a list like `[sm_80,compute_80]` of what is to be made from the PTX for `arch`, which is empty if not known.
fn add_codes(arch: &str, codes: &str, options: &mut Options) -> Result<()> {
    let of_ptx = if arch.is_empty() { None } else { Some(Arch::parse(arch)?) };
    for code in items(codes) {
        let (ending, name) = match code.split_once('_') {
            Some(("compute", name)) => (VIRTUAL, name),
            Some(("lto", name)) => (LTO, name),
            _ => (REAL, code),
        };
        let made = Arch::parse(name)?;
        let of_ptx = of_ptx.unwrap_or(made);
        // NVIDIA writes a family's machine code without its suffix too.
        let as_family = Arch { suffix: made.suffix.or(Some('f')), ..made };
        if of_ptx == made || of_ptx == as_family {
            options.arch_lists.push(format!("{of_ptx}{ending}"));
        } else if ending == REAL && of_ptx.number <= made.number {
            options.arch_lists.push(format!("{made}{FROM}{}", of_ptx.code()));
        } else {
            bail!("{code} cannot be made from the PTX for {arch}; name the same architecture twice");
        }
    }
    Ok(())
}
