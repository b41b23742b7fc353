//! A program that compiles kernels at run time, for the tests.
//!
//! Its arguments are a stage, and then pairs of a name and a text. Each pair is compiled on four threads at once.
//! It prints only what it got.

use kdump_build::{Build, Compiled};

fn main() -> kdump_build::Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let stage = words[0].as_str();
    let pairs = words[1..].chunks(2);
    let compile = |pair: &[String]| Build::new().source(&pair[0], &pair[1]).compile_in_memory(&[stage]);
    let results: Vec<kdump_build::Result<Vec<Compiled>>> = std::thread::scope(|scope| {
        let threads: Vec<_> = pairs.flat_map(|pair| [pair; 4]).map(|pair| scope.spawn(move || compile(pair))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    for four in results.into_iter().collect::<kdump_build::Result<Vec<_>>>()?.concat().chunks(4) {
        assert!(four.iter().all(|unit| unit.bytes(stage) == four[0].bytes(stage)));
        let unit = &four[0];
        let hits = four.iter().filter(|unit| unit.was_cached()).count();
        println!(
            "{} {:?}, {hits} hits\n{}{}",
            unit.name(),
            unit.kernels(),
            unit.messages(),
            unit.text(stage).unwrap_or("binary")
        );
    }
    Ok(())
}
