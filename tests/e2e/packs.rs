//! What no hit delivers is compressed, and is as good as before.

use std::fs;

use kdump_cache::{Hash, Kind, Store};
use kdump_tests::{Crate, Project, Route, Story, kernel, on_both_routes};

on_both_routes!(bare: only_the_latest_delivery_stays_plain);

fn source(value: &str) -> String {
    (0..30).map(|number| kernel(&format!("k{number}"), value)).collect()
}

/// Whether a blob has a file of its own, and whether it has a pack.
fn forms(project: &Project, text: &str) -> (bool, bool) {
    let store = Store::at(&project.cache());
    let has = |kind: Kind| store.entry(kind.link(Hash::of(text.as_bytes()))).is_some();
    (has(Kind::Blob), has(Kind::Pack))
}

fn only_the_latest_delivery_stays_plain(route: Route) {
    let project = Project::new(route);
    project.write("a.cu", source("7001"));
    let mut story = Story::begin(project, "a.cu");
    let first = story.text();
    assert_eq!([forms(&story, &first), forms(&story, "")], [(true, false), (false, false)]);
    let store = Store::at(&story.cache());
    assert!(store.entries(Kind::Pack).count() > 0);

    story.write("a.cu", format!("// Words.\n{}", source("7001")));
    assert_eq!(story.rebuild(), (0, true));
    assert_eq!([forms(&story, &first), forms(&story, &story.text())], [(false, true), (true, false)]);
    story.kdump("diff --exit-code").succeeds();
    story.kdump("verify").succeeds();
    // The running size does not follow a record that is replaced by a shorter one.
    assert!(store.usage().bytes.abs_diff(store.measure()) < 1000);

    story.write("a.cu", source("7001"));
    assert_eq!(story.rebuild(), (0, true));
    assert_eq!(forms(&story, &first), (true, false));
    story.checkout("other").compile("a.cu");
    assert_eq!(story.take_compiles(), 0);

    for pack in store.entries(Kind::Pack) {
        let mut bytes = fs::read(store.path(pack.link)).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(store.path(pack.link), bytes).unwrap();
    }
    story.kdump("verify").exits(1).prints("packs/");
    story.write("a.cu", format!("// Words.\n{}", source("7001")));
    assert!(story.rebuild().1);
    story.kdump("clean --all").succeeds();
    assert_eq!(store.entries(Kind::Pack).count(), 0);
}

#[test]
fn an_incremental_hit_packs_the_version_that_it_replaces() {
    let project = Project::new(Route::Bare);
    project.write("a.cu", source("7001"));
    let mut story = Story::begin(project, "a.cu --incremental");
    let first = story.text();
    story.write("a.cu", format!("// Words.\n{}", source("7001")));
    assert_eq!((story.rebuild(), forms(&story, &first)), ((0, true), (false, true)));
}

#[test]
fn the_command_packs_what_scripts_have_built_and_scripts_read_it() {
    let package = Crate::new(Route::Bare, "build.file(\"a.cu\").compile(\"kernels\")", "1");
    package.write("a.cu", source("7001")).kdump("build").succeeds();
    let first = package.kdump("show a").succeeds().stdout;
    package.write("a.cu", source("7002")).kdump("build").succeeds();
    assert_eq!(forms(&package, &first), (false, true));

    package.write("a.cu", source("7001")).take_runs();
    package.cargo("build").succeeds();
    assert_eq!((package.take_compiles(), forms(&package, &first)), (0, (true, false)));
}
