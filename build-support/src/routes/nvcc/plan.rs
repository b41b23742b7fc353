//! Asking nvcc what it would run for a unit.

use super::command_line::{self, Goal};
use super::dryrun::{Dryrun, Placeholders};
use super::host::Host;
use super::sub_commands::SubCommands;
use super::{Nvcc, module_id, msvc_steps, replay, whole};
use crate::error::error;
use crate::model::roots;
use crate::tools::advice::Failure;
use crate::tools::draft::{Draft, Product};
use crate::tools::probe::Prober;
use crate::tools::words;
use crate::vendors::nvidia::arch::Arch;
use crate::vendors::nvidia::images::{self, InlinedCalls};
use crate::{Error, Result};

const UNSUPPORTED_ARCH: &str = "Unsupported gpu architecture '";
const LTO_NEEDS_LIBRARY: &str = "Link-time optimization needs the toolkit's nvvm/lib64/libnvvm.so. NVIDIA's wheels have \
    that library only as lib/libnvvm.so.4, so make a symlink to it there.";

/// How nvcc's work is done.
#[derive(Clone, Copy)]
pub enum Manner {
    /// kdump runs the sub-commands itself, if it knows them all.
    BySteps,
    Whole,
}

pub fn plan(draft: &mut Draft<'_, '_>, nvcc: &Nvcc, manner: Manner) -> Result<()> {
    let host = Host::find(draft.prober, command_line::host_compiler(draft)?.as_deref(), &mut draft.graph.roots)?;
    if let Host::Msvc(_) = host {
        msvc_steps::define_tags_in_header(draft);
    }
    for goal in Goal::all_of(draft) {
        let sub_commands = match manner {
            // On Windows, nvcc hides the arguments of a device link in files of its own.
            Manner::BySteps if goal == Goal::DeviceLink && matches!(host, Host::Msvc(_)) => None,
            Manner::BySteps => ask_for_sub_commands(draft, nvcc, &host, goal)?,
            Manner::Whole => None,
        };
        match sub_commands {
            Some(sub_commands) => replay::plan(draft, nvcc, &host, &sub_commands)?,
            None => whole::plan(draft, nvcc, &host, goal)?,
        }
    }
    advise_on_host_compiler(draft, nvcc, "this host compiler".into());
    images::advise_on_architectures(draft);
    draft.advise(|failure| failure.says("linker library load error").then(|| LTO_NEEDS_LIBRARY.to_owned()));
    if draft.spec.product == Product::Code {
        images::plan_fatbin(draft)?;
    }
    images::plan_sass(draft, InlinedCalls::InCubin)
}

/// `None` if kdump cannot run them itself.
fn ask_for_sub_commands(
    draft: &mut Draft<'_, '_>,
    nvcc: &Nvcc,
    host: &Host,
    goal: Goal,
) -> Result<Option<SubCommands>> {
    let mut placeholders = Placeholders::default();
    let toolkit = placeholders.hide(&draft.portable(&nvcc.toolkit.root)?);
    let work = placeholders.hide(&roots::root(roots::WORK));
    let stem = if let Goal::Cubin(arch) = goal { arch.to_string() } else { "unit".to_owned() };
    let source = placeholders.hide_as(&draft.graph.source, &format!("/{stem}.cu"));

    let mut args = command_line::flags(draft, goal, |given| placeholders.hide(&given.operand))?;
    match goal {
        Goal::Cubin(arch) => args.extend(words!["--cubin", source, "-o", format!("{work}/{arch}.cubin")]),
        Goal::Object => args.extend(words!["-c", source, "-o", format!("{work}/unit.o")]),
        Goal::DeviceLink => {
            args.extend(draft.graph.supplied.iter().map(|object| format!("{work}/{}", object.file)));
            args.extend(words!["-dlink", "-o", format!("{work}/unit.o")]);
        }
    }
    args.extend(words!["--dryrun", "--keep", "--keep-dir", work]);
    let answer = host.ask(draft.prober, &nvcc.program, &args)?;
    if !answer.success {
        // A newer nvcc may no longer know the flags that only kdump passes. If it is the user's, a whole run will say so.
        if nvcc.toolkit.is_untested() && !answer.text.contains(UNSUPPORTED_ARCH) {
            return Ok(None);
        }
        return Err(refusal(draft.prober, nvcc, &answer.text));
    }

    let Some(dryrun) = Dryrun::parse(&answer.text, &toolkit) else { return Ok(None) };
    let knows_seed = module_id::offers_seed(&draft.prober.ask(&nvcc.program, &["--help"])?.text);
    let sub_commands = SubCommands { dryrun, placeholders, work, source, goal, knows_seed };
    Ok(if replay::can_replay(draft, host, &sub_commands) { Some(sub_commands) } else { None })
}

fn refusal(prober: &mut Prober<'_>, nvcc: &Nvcc, answer: &str) -> Error {
    let version = &nvcc.toolkit.version;
    let Some(arch) = answer.split_once(UNSUPPORTED_ARCH).and_then(|(_, rest)| rest.split('\'').next()) else {
        let said: Vec<_> = answer.lines().filter(|line| !line.starts_with("#$ ")).collect();
        return error!("nvcc {version} does not accept this build's options:\n{}", said.join("\n"));
    };
    let list = prober.ask(&nvcc.program, &["--list-gpu-code"]).map(|answer| answer.text).unwrap_or_default();
    let mut known: Vec<_> = list.split_whitespace().filter_map(|name| Arch::parse(name).ok()).collect();
    known.sort();
    let is_dropped = Arch::parse(arch).is_ok_and(|arch| known.first().is_some_and(|oldest| arch < *oldest));
    error!(
        "CUDA {version} does not support the architecture {}; it knows {}. Choose one of those, or set CUDA_HOME to {} \
         toolkit.",
        arch.replace("compute_", "sm_"),
        Arch::join(&known).replace('+', ", "),
        if is_dropped { "an older" } else { "a newer" },
    )
}

/// `host` names the host compiler, such as `gcc 12.2.0`.
pub fn advise_on_host_compiler(draft: &mut Draft<'_, '_>, nvcc: &Nvcc, host: String) {
    let advice = format!(
        "CUDA {} does not support {host}. Set NVCC_CCBIN to an older host compiler, or CUDA_HOME to a newer toolkit.",
        nvcc.toolkit.version
    );
    draft.advise(move |failure: &Failure<'_>| {
        let is_unsupported = ["GNU", "clang", "Microsoft Visual Studio"]
            .iter()
            .any(|name| failure.says(&format!("unsupported {name} version")));
        is_unsupported.then(|| advice.clone())
    });
}
