//! Optimized in every profile, unlike the crate's own code.

#![no_std]

/// # Safety
/// `values` must point to `count` numbers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clamp_all(values: *mut f32, count: usize, low: f32, high: f32) {
    for value in unsafe { core::slice::from_raw_parts_mut(values, count) } {
        *value = value.max(low).min(high);
    }
}
