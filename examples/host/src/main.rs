//! Calls kernels that were written in C, C++ and Rust for the CPU, and checks their results.

unsafe extern "C" {
    fn dot(a: *const i16, b: *const i16, count: usize) -> i32;
    fn normalize(values: *mut f32, count: usize);
    fn clamp_all(values: *mut f32, count: usize, low: f32, high: f32);
}

/// No multiple of a vector's width, so that the loops' remainders are tested.
const COUNT: i16 = 1003;

fn main() {
    let (a, b): (Vec<i16>, Vec<i16>) = (0..COUNT).map(|i| (i % 17, 5 - i % 11)).unzip();
    // SAFETY: here and below, each pointer leads to as many numbers as the kernel is told.
    let product = unsafe { dot(a.as_ptr(), b.as_ptr(), a.len()) };
    assert_eq!(product, a.iter().zip(&b).map(|(&a, &b)| i32::from(a * b)).sum::<i32>());
    println!("dot: {product}, as expected");

    let mut values: Vec<f32> = a.iter().map(|&a| a.into()).collect();
    unsafe { normalize(values.as_mut_ptr(), values.len()) };
    assert!(values.iter().zip(&a).all(|(&value, &a)| value == f32::from(a) / 16.0));
    println!("normalize: {} results, as expected", values.len());

    let expected: Vec<f32> = values.iter().map(|value| value.clamp(0.25, 0.5)).collect();
    unsafe { clamp_all(values.as_mut_ptr(), values.len(), 0.25, 0.5) };
    assert_eq!(values, expected);
    println!("clamp_all: {} results, as expected", values.len());
}
