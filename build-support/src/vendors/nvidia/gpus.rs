//! Which GPUs this machine has, as CUDA programs see them.

use std::ffi::{c_int, c_uint, c_void};
use std::mem::transmute;

use super::NAME;
use super::arch::Arch;
use crate::os::platform::CUDA_DRIVER;
use crate::os::shared_library::SharedLibrary;
use crate::tools::probe::Prober;

const NO_DRIVER: &str = "no driver";
/// The variables by which the driver chooses the GPUs that it shows.
pub const GPU_VARIABLES: [&str; 2] = ["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"];

/// The architectures of the GPUs present, sorted and each once.
pub fn present(prober: &mut Prober<'_>) -> Vec<Arch> {
    if !prober.looks_for_devices {
        return Vec::new();
    }
    prober.variables.extend(GPU_VARIABLES);
    let answer = prober.devices.entry(NAME).or_insert_with(describe_devices).clone();
    let mut archs = match answer.as_str() {
        NO_DRIVER => ask_nvidia_smi(prober),
        joined => joined.split('+').filter_map(|name| Arch::parse(name).ok()).collect(),
    };
    archs.sort();
    archs.dedup();
    archs
}

/// For where the driver's library cannot be used. nvidia-smi shows every GPU, so the variable is applied here.
fn ask_nvidia_smi(prober: &mut Prober<'_>) -> Vec<Arch> {
    let Some(program) = prober.on_path("nvidia-smi") else { return Vec::new() };
    prober.trail.mark_gap();
    let visible = prober.environment.value(GPU_VARIABLES[0]);
    let query = if visible.is_some() { "--query-gpu=compute_cap,uuid" } else { "--query-gpu=compute_cap" };
    match prober.ask(&program, &[query, "--format=csv,noheader"]) {
        Ok(answer) if answer.success => visible_in_listing(&answer.text, visible.as_deref()),
        _ => Vec::new(),
    }
}

/// `listing` has a line for each GPU: its compute capability, and perhaps its UUID. `visible` lists positions or the
/// starts of UUIDs, and ends before the first that names no GPU.
fn visible_in_listing(listing: &str, visible: Option<&str>) -> Vec<Arch> {
    let mut gpus = Vec::new();
    for line in listing.lines() {
        let (capability, uuid) = line.split_once(',').unwrap_or((line, ""));
        if let Ok(arch) = Arch::parse(capability) {
            gpus.push((arch, uuid.trim()));
        }
    }
    let Some(visible) = visible else { return gpus.into_iter().map(|(arch, _)| arch).collect() };
    let named = visible.split(',').map(str::trim).map_while(|name| match name.parse::<usize>() {
        Ok(position) => gpus.get(position),
        Err(_) => gpus.iter().find(|(_, uuid)| name.starts_with("GPU-") && uuid.starts_with(name)),
    });
    named.map(|&(arch, _)| arch).collect()
}

/// The driver's answer, as text that a repeated build can compare.
pub fn describe_devices() -> String {
    ask_driver().map_or(NO_DRIVER.to_owned(), |archs| Arch::join(&archs))
}

/// Asks the driver's library as nvcc does, but in this process. `None` if there is no driver that works.
fn ask_driver() -> Option<Vec<Arch>> {
    // From the driver's header, cuda.h.
    const SUCCESS: c_int = 0;
    const NO_DEVICE: c_int = 100;
    const CAPABILITY_MAJOR: c_int = 75;
    const CAPABILITY_MINOR: c_int = 76;
    type Init = unsafe extern "C" fn(c_uint) -> c_int;
    type GetCount = unsafe extern "C" fn(*mut c_int) -> c_int;
    type GetDevice = unsafe extern "C" fn(*mut c_int, c_int) -> c_int;
    type GetAttribute = unsafe extern "C" fn(*mut c_int, c_int, c_int) -> c_int;

    // SAFETY: the functions have these types in cuda.h, and each pointer is to a local that outlives the call.
    unsafe {
        let library = SharedLibrary::open(CUDA_DRIVER)?;
        let init = transmute::<*mut c_void, Init>(library.symbol(c"cuInit")?);
        let get_count = transmute::<*mut c_void, GetCount>(library.symbol(c"cuDeviceGetCount")?);
        let get_device = transmute::<*mut c_void, GetDevice>(library.symbol(c"cuDeviceGet")?);
        let get_attribute = transmute::<*mut c_void, GetAttribute>(library.symbol(c"cuDeviceGetAttribute")?);

        let mut count = 0;
        match init(0) {
            NO_DEVICE => return Some(Vec::new()),
            SUCCESS if get_count(&mut count) == SUCCESS => {}
            _ => return None,
        }
        let mut archs = Vec::new();
        for position in 0..count {
            let [mut device, mut major, mut minor] = [0; 3];
            if get_device(&mut device, position) != SUCCESS
                || get_attribute(&mut major, CAPABILITY_MAJOR, device) != SUCCESS
                || get_attribute(&mut minor, CAPABILITY_MINOR, device) != SUCCESS
            {
                return None;
            }
            archs.push(Arch::parse(&format!("{major}.{minor}")).ok()?);
        }
        Some(archs)
    }
}

#[cfg(test)]
#[test]
fn the_variable_chooses_among_listed_gpus_until_it_names_none() {
    let listing = "8.0, GPU-aa11\n8.6, GPU-bb22\n9.0, GPU-cc33\n";
    for (visible, expected) in [
        (None, "sm_80+sm_86+sm_90"),
        (Some("2, 0"), "sm_90+sm_80"),
        (Some("GPU-bb"), "sm_86"),
        (Some("1,7,0"), "sm_86"),
        (Some("-1"), ""),
        (Some(""), ""),
    ] {
        assert_eq!(Arch::join(&visible_in_listing(listing, visible)), expected, "{visible:?}");
    }
}
