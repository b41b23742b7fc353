//! Which architectures a source is compiled for.

use super::{Caller, Options, Request, Source};
use crate::Result;
use crate::arch::{Arch, DEFAULT_ARCH, HOST, is_cpu, words_of};
use crate::environment::Environment;
use crate::error::{bail, error};
use crate::language::{Language, Side};

#[derive(Clone, Debug, Default)]
pub struct Targets {
    pub gpus: Vec<Arch>,
    pub cpus: Vec<String>,
}

impl Targets {
    pub fn names(&self) -> Vec<String> {
        self.gpus.iter().map(Arch::to_string).chain(self.cpus.iter().cloned()).collect()
    }
}

impl Options {
    /// The architectures that were named for GPUs, and those for CPUs.
    pub fn named_archs(&self) -> (Vec<&str>, Vec<&str>) {
        self.arch_lists.iter().flat_map(|list| words_of(list)).partition(|word| !is_cpu(word))
    }

    /// The NVIDIA architectures to compile for. `gpus` gives those of the GPUs present.
    pub fn archs(&self, environment: &Environment, mut gpus: impl FnMut() -> Vec<Arch>) -> Result<Vec<Arch>> {
        let variable = |name: &'static str| environment.text(name).map(|list| (name, list));
        let given = Some(("the architecture", self.named_archs().0.join(","))).filter(|(_, list)| !list.is_empty());
        let Some((origin, list)) = variable("KDUMP_ARCH").or(given).or(variable("CUDA_COMPUTE_CAP")) else {
            return Ok(Some(gpus()).filter(|present| !present.is_empty()).unwrap_or(vec![DEFAULT_ARCH]));
        };
        let native = || {
            let present = Some(gpus()).filter(|present| !present.is_empty());
            present.ok_or_else(|| error!("`native` needs a GPU, and nvidia-smi reports none; name one like sm_80"))
        };
        Arch::parse_list(&[&list], native).map_err(|cause| error!("cannot use {origin}: {cause}"))
    }
}

impl Request {
    /// Of the architectures that were named, a source takes those that its language and the kind of build allow.
    pub fn targets(
        &self,
        source: &Source,
        options: &Options,
        environment: &Environment,
        gpus: impl FnMut() -> Vec<Arch>,
    ) -> Result<Targets> {
        let (named_gpus, named_cpus) = options.named_archs();
        let (path, language) = (source.path.display(), source.language);
        let text =
            || String::from_utf8_lossy(&std::fs::read(self.root.join(&source.path)).unwrap_or_default()).into_owned();
        let needed = match self.caller {
            Caller::BuildScript if self.has_bindings() => Some(Side::Gpu),
            Caller::BuildScript if language != Language::Cuda => Some(Side::Host),
            _ => None,
        };
        let sides = match (language.bound_side(text), needed) {
            (Some(Side::Host), Some(Side::Gpu)) => {
                bail!("{path} is {language} for the host, and has no PTX; build it with .compile_lib(name)")
            }
            (Some(Side::Gpu), Some(Side::Host)) => {
                bail!("{path} is {language} for a GPU, and has no host code; build it with .compile(name)")
            }
            (Some(side), _) | (_, Some(side)) => vec![side],
            _ if !named_gpus.is_empty() && !named_cpus.is_empty() => vec![Side::Gpu, Side::Host],
            _ if !named_gpus.is_empty() => vec![Side::Gpu],
            _ if !named_cpus.is_empty() || self.emit.iter().any(|stage| stage.is_for_host()) => vec![Side::Host],
            _ if self.emit.iter().any(|stage| stage.is_for_gpu()) || text().contains("-kernel\" fn") => vec![Side::Gpu],
            _ => vec![Side::Host],
        };

        let mut targets = Targets::default();
        if sides.contains(&Side::Gpu) {
            targets.gpus = options.archs(environment, gpus)?;
        }
        if sides.contains(&Side::Host) {
            targets.cpus = named_cpus.iter().map(|cpu| cpu.to_ascii_lowercase()).collect();
            targets.cpus.extend(named_cpus.is_empty().then(|| HOST.to_owned()));
            targets.cpus.sort();
            targets.cpus.dedup();
        }
        if needed.is_some() && targets.cpus.len() > 1 {
            bail!(
                "a library can hold {path} for one CPU only, and not for {}: its functions would be defined twice",
                targets.cpus.join(" and ")
            );
        }
        Ok(targets)
    }
}
