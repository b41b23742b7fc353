//! Which of AMD's GPUs this machine has, as Linux's driver lists them. That needs no ROCm.

use std::path::Path;

use super::NAME;
use crate::model::environment::variables::FOR_AMD_GPUS;
use crate::tools::probe::Prober;

const TOPOLOGY: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";
/// It chooses among all GPUs, by their positions.
const VISIBLE_TO_ROCM: &str = "ROCR_VISIBLE_DEVICES";
/// The first of these that is set chooses among those that are left.
const VISIBLE_TO_HIP: [&str; 2] = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];
/// It makes the runtime take every GPU for one of this version, such as `10.3.0`.
const PRETENDED_VERSION: &str = "HSA_OVERRIDE_GFX_VERSION";

/// The architectures of the GPUs that a HIP program would see.
pub fn present(prober: &mut Prober<'_>) -> Vec<String> {
    if !prober.looks_for_devices {
        return Vec::new();
    }
    prober.variables.extend(FOR_AMD_GPUS);
    let listed = prober.devices.entry(NAME).or_insert_with(describe_devices);
    let mut gpus: Vec<_> = listed.split_whitespace().map(str::to_owned).collect();
    let environment = prober.environment;
    if let Some(pretended) = environment.text(PRETENDED_VERSION).and_then(|version| processor_of(&version)) {
        gpus.fill(pretended);
    }
    let choices = [environment.text(VISIBLE_TO_ROCM), VISIBLE_TO_HIP.iter().find_map(|name| environment.text(name))];
    for visible in choices.into_iter().flatten() {
        // A GPU may also be named by its UUID, which is not looked up.
        let Ok(positions) = visible.split(',').map(|word| word.trim().parse()).collect::<Result<Vec<i64>, _>>() else {
            continue;
        };
        gpus = positions.into_iter().map_while(|position| gpus.get(usize::try_from(position).ok()?).cloned()).collect();
    }
    gpus
}

/// The driver's list, as text that a repeated build can compare.
pub fn describe_devices() -> String {
    let nodes = (0..).map(|number| Path::new(TOPOLOGY).join(number.to_string())).take_while(|node| node.is_dir());
    // In a container, the nodes of the GPUs that it was not given cannot be read.
    let gpus = nodes.filter_map(|node| processor_in(&std::fs::read_to_string(node.join("properties")).ok()?));
    gpus.collect::<Vec<_>>().join(" ")
}

fn processor_of(dotted_version: &str) -> Option<String> {
    let numbers: Vec<u32> = dotted_version.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let [major, minor, stepping] = numbers[..] else { return None };
    Some(format!("gfx{major}{minor}{stepping:x}"))
}

/// The version has two decimal digits each for the minor number and the stepping. That of a CPU is zero.
fn processor_in(properties: &str) -> Option<String> {
    let version = properties.lines().find_map(|line| line.strip_prefix("gfx_target_version "))?;
    let version: u32 = version.trim().parse().ok().filter(|&version| version > 0)?;
    Some(format!("gfx{}{}{:x}", version / 10_000, version / 100 % 100, version % 100))
}
