//! A cache may be shared with a later kdump. What only that one knows leaves a unit listable, and is no damage.

use kdump_build::internal::records::{Run, Unit};
use kdump_cache::{Hash, Kind, Link, Record, Store};
use kdump_tests::{Project, Route, kernel};

/// The record with some of its text replaced, and with a row that this release does not know.
fn rewritten(record: &Record, changes: &[(&str, &str)]) -> Record {
    let encoded = record.encode();
    let (rows, _seal) = encoded.trim_end().rsplit_once('\n').unwrap();
    let mut changed = Record::new();
    for row in rows.lines() {
        let row = changes.iter().fold(row.to_owned(), |row, (old, new)| row.replace(old, new));
        let fields: Vec<_> = row.split('\t').map(unescaped).collect();
        match Record::decode(fields[fields.len() - 1].as_bytes()) {
            Some(inner) => changed.nest(&fields[0], &rewritten(&inner, changes)),
            None if fields[0] == "self" => {}
            None => changed.push(&fields[0], &fields[1..]),
        }
    }
    changed.set("novelty", "of a later release");
    changed
}

fn unescaped(field: &str) -> String {
    let parts = field.split("\\\\").map(|part| part.replace("\\t", "\t").replace("\\n", "\n").replace("\\0", "\0"));
    parts.collect::<Vec<_>>().join("\\")
}

/// Makes a built unit look as if a later release had built it with a new compiler. Gives its id.
fn age_forward(store: &Store) -> Hash {
    let link = store.entries(Kind::Unit).next().unwrap().link;
    let mut key_changes = Vec::new();
    for key in Unit::load(store, link.hash).unwrap().steps {
        let changes =
            [("step\tgenerate", "step\tpolish"), ("fact\ttool", "fact\tfirmware"), ("making\ttool", "making\tdreamt")];
        let record = rewritten(&store.record(Kind::Step.link(key)).unwrap(), &changes);
        let new_key = Run::from_record(&record).expect("a step with unknown names reads").key();
        store.put_record(Kind::Step.link(new_key), record).unwrap();
        key_changes.push((key.to_string(), new_key.to_string()));
    }
    let mut changes: Vec<_> = key_changes.iter().map(|(old, new)| (old.as_str(), new.as_str())).collect();
    changes.extend([("compiler\tclang", "compiler\tfuturec"), ("sm_80\tir", "sm_80\thologram")]);
    changes.push(("step\tprint-ir", "step\tconjure"));
    rewrite(store, link, &changes);
    rewrite(store, store.entries(Kind::Build).next().unwrap().link, &[("outcome\tcompiled", "outcome\tforeseen")]);
    link.hash
}

fn rewrite(store: &Store, link: Link, changes: &[(&str, &str)]) {
    store.put_record(link, rewritten(&store.record(link).unwrap(), changes)).unwrap();
}

#[test]
fn unknown_compilers_stages_actions_and_facts_leave_a_unit_whole() {
    let project = Project::new(Route::Bare);
    project.write("a.cu", kernel("a", "7001")).compile("a.cu");
    let store = Store::at(&project.cache());
    let id = age_forward(&store);

    for scope in ["", "--all"] {
        assert_eq!(project.listed(scope, "compiler"), ["futurec"]);
    }
    assert_eq!(project.listed("", "outcome"), ["foreseen"]);
    project.kdump("show a").succeeds().prints("7001").omits("damaged");
    project.kdump("show a --stage log").succeeds().prints("# polish sm_80").omits("damaged");
    project.kdump("show a --stage opt-ir").exits(1).reports("only a later release of kdump can run the step `conjure`");
    project.kdump("why a").succeeds().omits("damaged");
    project.kdump("verify").succeeds();

    // It outlives a purge of unused entries, and its names outlive a journey.
    project.kdump("clean --max-size 1GB").succeeds();
    project.kdump("export --out a.tar.zst").succeeds();
    let other = project.on_another_machine();
    other.kdump("import a.tar.zst").succeeds();
    for store in [store, Store::at(&other.cache())] {
        let unit = Unit::load(&store, id).unwrap();
        assert!(unit.artifacts.iter().any(|artifact| artifact.stage.is_some_and(|stage| stage.name() == "hologram")));
        assert!(unit.runs(&store).iter().any(|run| run.action.name() == "polish"));
    }

    // A fact that this release cannot check proves nothing.
    other.compile("a.cu");
    assert_eq!(other.take_compiles(), 1);
}
