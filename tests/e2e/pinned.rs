//! Keys, ids and encoded records stay as they were released. A change here turns every user's cache into misses.

use std::fs;

use kdump_build::internal::records::{Run, Subject, Unit};
use kdump_cache::{Hash, Kind, Record, Store};
use kdump_tests::{Project, Route, files_in, kernel, tools};

/// Records of real builds of every route, each in a file that is named after its key.
fn pinned_records(kind: &str) -> Vec<(Hash, Record)> {
    let files = files_in(&tools::repository().join("tests/formats/v1/records").join(kind));
    assert!(!files.is_empty());
    let read = |(name, bytes): (String, Vec<u8>)| (Hash::parse(&name).unwrap(), Record::decode(&bytes).unwrap());
    files.into_iter().map(read).collect()
}

/// Leaves out the rows that the store itself adds.
fn own_rows(mut record: Record) -> String {
    record.remove("self");
    record.remove("link");
    record.encode()
}

#[test]
fn each_step_has_its_released_key_and_encoding() {
    for (key, record) in pinned_records("steps") {
        let run = Run::from_record(&record).unwrap();
        assert_eq!(run.key(), key, "{}", run.action);
        assert_eq!(own_rows(run.to_record()), own_rows(record));
    }
}

#[test]
fn each_unit_has_its_released_id_and_encoding() {
    let read_step = |key: &Hash| {
        let file = tools::repository().join(format!("tests/formats/v1/records/steps/{key}"));
        Run::from_record(&Record::decode(&fs::read(file).unwrap()).unwrap()).unwrap()
    };
    for (id, record) in pinned_records("units") {
        let unit = Unit::from_record(id, &record).unwrap();
        let runs: Vec<_> = unit.steps.iter().map(read_step).collect();
        assert_eq!(unit.id_from(&runs), id, "{}", unit.name);
        assert_eq!(own_rows(unit.to_record()), own_rows(record));
    }
}

/// The facts of a build's steps that do not depend on the versions of this machine's tools.
fn arguments_of_steps(route: Route, arguments: &str) -> Vec<String> {
    let project = Project::new(route);
    project.write("a.cu", kernel("a", "1")).compile(arguments);
    let store = Store::at(&project.cache());
    let unit = Unit::load(&store, store.entries(Kind::Unit).next().unwrap().link.hash).unwrap();
    let runs = unit.runs(&store);
    let facts = runs.iter().flat_map(|run| run.facts_about(Subject::Arguments));
    facts.map(|fact| format!("{}: {}", fact.name, fact.value)).collect()
}

#[test]
fn today_s_plans_give_the_released_arguments() {
    let by_clang = arguments_of_steps(Route::Bare, "a.cu");
    assert_eq!(
        by_clang[2..],
        [
            "generate: -O3 -fp-contract=fast -mcpu=sm_80 -mattr=+ptx70 -enable-memcpyopt-without-libcalls \
             -dwarf-directory=0 -disable-verify sm_80.optimized.bc -o sm_80.ptx",
            "before generate: -O3 -mcpu=sm_80 -mattr=+ptx70 -enable-memcpyopt-without-libcalls \
             -preserve-bc-uselistorder sm_80.ll",
        ]
    );
    let by_nvcc = arguments_of_steps(Route::Nvcc, "a.cu --emit sass");
    assert_eq!(
        by_nvcc[2..],
        [
            "assemble: -arch=sm_80 -m64 --generate-line-info sm_80.ptx -o sm_80.cubin --verbose",
            "disassemble: --print-code --print-line-info-inline sm_80.cubin",
        ]
    );
}
