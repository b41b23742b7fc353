//! The flags that clang has for HIP alone. See [`crate::tools::flags`].

use crate::Result;
use crate::model::options::Options;
use crate::tools::flags::Form::{Family, Operand, Switch};
use crate::tools::flags::scan::Dialect;
use crate::tools::flags::{Flag, Given, Table};
use crate::tools::gnu;
use crate::vendors::nvidia;

/// One build may be for both vendors, so nvcc's flags are translated as they are for CUDA.
pub const DIALECT: Dialect = Dialect { translates: nvidia::flags::FLAGS, own: &[FLAGS, gnu::flags::FLAGS] };

const FLAGS: Table = &[
    Flag::new(Operand, &["--offload-arch", "--amdgpu-target"]).taken("counts as `arch`", add_arch),
    Flag::new(Operand, &["--rocm-path", "--hip-path"]).refused("set ROCM_PATH in its place"),
    Flag::new(Operand, &["--rocm-device-lib-path", "--hip-device-lib-path"])
        .refused("set HIP_DEVICE_LIB_PATH in its place"),
    Flag::new(Family, &["-fsanitize", "-fgpu-sanitize"]).refused("it needs passes that only clang's own driver runs"),
    Flag::new(Operand, &["-Xoffload-linker"]).refused("kdump links code objects itself, with no further flags"),
    Flag::new(Switch, &["--genco", "--offload-device-only", "--offload-host-only", "--offload-compress"])
        .refused(crate::tools::flags::shared::CHOOSES_OUTPUTS),
];

fn add_arch(options: &mut Options, given: &Given<'_>) -> Result<()> {
    options.arch_lists.push(given.operand.to_owned());
    Ok(())
}
