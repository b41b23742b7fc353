//! The stand-in for nvcc beside nvcc, ccache and sccache, with one call for each of candle's 11 PTX files.

use kdump_tests::{Route, tools};

use crate::measure::{measure, median};
use crate::peers::{UNITS, Way, by_compiler, cold_round, program};

const RUNS: usize = 21;

/// Gives the way, and the path of its stand-in.
fn by_stand_in() -> (Way, String) {
    let mut way = by_compiler("stand-in", Route::Nvcc, "");
    way.project.unset("KDUMP_JOBS");
    let stand_in = way.project.kdump("exec -- sh -c 'command -v nvcc'").succeeds().stdout.trim().to_owned();
    way.words[2] = way.words[2].replace(tools::cuda_tool("nvcc").to_str().unwrap(), &stand_in);
    // A cold round empties the cache, and so takes the stand-in too.
    way.words[2] = format!("[ -e {stand_in} ] || cargo-kdump env; {}", way.words[2]);
    (way, stand_in)
}

/// The argument is the number of rounds of cold builds.
pub fn run(arguments: &[String]) {
    let rounds = arguments.first().map_or(9, |rounds| rounds.parse().expect("a number of rounds"));
    let (ours, stand_in) = by_stand_in();
    let peer = |name| by_compiler(name, Route::Nvcc, &program(name));
    let ways = [by_compiler("nvcc alone", Route::Nvcc, ""), ours, peer("ccache"), peer("sccache")];

    println!("{:12}{:>28}{:>20}", "", "cold (ratio; its range)", "a hit, for each call");
    let rounds: Vec<_> = (0..rounds).map(|round| cold_round(&ways, round)).collect();
    for (position, way) in ways.iter().enumerate() {
        let cold = median(rounds.iter().map(|costs| costs[position].seconds).collect());
        let mut ratios: Vec<_> = rounds.iter().map(|costs| costs[position].seconds / costs[0].seconds).collect();
        ratios.sort_by(f64::total_cmp);
        let (least, most) = (ratios[0], ratios[ratios.len() - 1]);
        print!("{:12}{cold:7.1} s ({:.2}; {least:.2}..{most:.2})", way.name, median(ratios));
        if position > 0 {
            let runs = if way.name == "sccache" { 3 } else { RUNS };
            let all_hits = median((0..runs).map(|_| way.run().seconds).collect());
            // Two calls run at once.
            print!("{:17.1} ms", all_hits * 2e3 / UNITS.split(' ').count() as f64);
        }
        println!();
    }
    let _ = ways[3].project.command(program("sccache")).arg("--stop-server").output();

    let query = |nvcc: &str| {
        let mut command = ways[1].project.command(nvcc);
        command.arg("--version");
        measure(command).seconds
    };
    let real = tools::cuda_tool("nvcc").display().to_string();
    let extra = median((0..RUNS).map(|_| query(&stand_in) - query(&real)).collect());
    println!("a call that is passed on takes {:.1} ms more", extra * 1e3);
}
