//! nvcc's host compiler, and how nvcc is started so that it finds that one.

use std::path::Path;

use crate::Result;
use crate::model::roots::Roots;
use crate::os::platform;
use crate::tools::msvc::find::Msvc;
use crate::tools::probe::{Answer, Prober};

/// Without it, nvcc would run Visual Studio's set-up script each time, which takes seconds.
const AS_SET_UP: &str = "--use-local-env";

pub enum Host {
    /// gcc, clang or one like them, which nvcc finds by itself. It holds the name that it was given for it, if any.
    Gnu(Option<String>),
    Msvc(Msvc),
}

impl Host {
    /// `named` is the operand of `-ccbin`.
    pub fn find(prober: &Prober<'_>, named: Option<&str>, roots: &mut Roots) -> Result<Self> {
        if !platform::USES_MSVC {
            return Ok(Self::Gnu(named.map(str::to_owned)));
        }
        let msvc = Msvc::find(prober, named)?;
        msvc.add_roots(roots);
        Ok(Self::Msvc(msvc))
    }

    /// The flags that nvcc needs beside the unit's.
    pub fn flags(&self) -> Vec<String> {
        match self {
            Self::Gnu(_) => Vec::new(),
            Self::Msvc(_) => vec![AS_SET_UP.to_owned()],
        }
    }

    /// The variables of a step that runs nvcc itself.
    pub fn variables(&self, prober: &Prober<'_>, roots: &Roots) -> Result<Vec<(String, String)>> {
        let Self::Msvc(msvc) = self else { return prober.environment.keyed() };
        let mut variables = msvc.variables(prober, roots)?;
        variables.retain(|(name, _)| name != "PATH");
        variables.push(("PATH".to_owned(), msvc.search_path(prober)));
        Ok(variables)
    }

    /// Asks nvcc a question that involves the host compiler.
    pub fn ask(&self, prober: &mut Prober<'_>, nvcc: &Path, args: &[String]) -> Result<Answer> {
        let mut command = prober.environment.command(nvcc);
        command.args(self.flags()).args(args);
        if let Self::Msvc(msvc) = self {
            command.env("PATH", msvc.search_path(prober));
        }
        prober.run(command)
    }
}
