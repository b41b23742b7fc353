//! The store on real folders.

use std::fs;
use std::time::{Duration, SystemTime};

use kdump_cache::{Fault, Hash, Kind, Link, Miss, Policy, Record, Store};
use tempfile::TempDir;

fn new_store() -> (TempDir, Store) {
    let folder = TempDir::new().unwrap();
    let store = Store::at(&folder.path().join("cache"));
    store.create().unwrap();
    (folder, store)
}

fn blob(text: &str) -> Link {
    Kind::Blob.link(Hash::of(text.as_bytes()))
}

/// Stores a unit that holds these texts and was last used some hours ago.
fn add_unit(store: &Store, name: &str, texts: &[&str], hours_ago: u64) -> Link {
    let unit = Kind::Unit.link(Hash::of(name.as_bytes()));
    let mut record = Record::new();
    for text in texts {
        store.put_blob(blob(text).hash, text.as_bytes()).unwrap();
        record.link(blob(text));
    }
    store.put_record(unit, record).unwrap();
    for link in texts.iter().map(|text| blob(text)).chain([unit]) {
        let file = fs::File::options().write(true).open(store.path(link)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(hours_ago * 3600)).unwrap();
    }
    unit
}

fn policy_with(change: impl FnOnce(&mut Policy)) -> Policy {
    let mut policy = Policy::default();
    change(&mut policy);
    policy
}

#[test]
fn damage_is_a_miss_and_storing_again_repairs_it() {
    let (_folder, store) = new_store();
    let link = blob("text");
    assert_eq!(store.blob(link.hash), Err(Miss::Absent));
    store.put_blob(link.hash, b"text").unwrap();
    fs::write(store.path(link), "next").unwrap();
    assert_eq!(store.blob(link.hash), Err(Miss::Damaged));
    store.put_blob(link.hash, b"text").unwrap();
    assert_eq!(store.blob(link.hash).unwrap(), b"text");
}

#[test]
fn a_file_in_the_place_of_a_folder_is_replaced() {
    let (_folder, store) = new_store();
    for name in ["v1/tmp", "v1/blobs"] {
        fs::remove_dir_all(store.root().join(name)).and_then(|()| fs::write(store.root().join(name), "")).unwrap();
    }
    store.put_blob(blob("text").hash, b"text").unwrap();
    assert_eq!(store.blob(blob("text").hash).unwrap(), b"text");
}

#[test]
fn a_record_under_another_name_is_damage() {
    let (_folder, store) = new_store();
    let (a, b) = (add_unit(&store, "a", &["1"], 1), add_unit(&store, "b", &["2"], 1));
    fs::copy(store.path(a), store.path(b)).unwrap();
    assert_eq!(store.record(b), Err(Miss::Damaged));
}

#[test]
fn eviction_takes_the_least_recently_used_and_keeps_shared_blobs() {
    let (_folder, store) = new_store();
    let old = add_unit(&store, "old", &["shared", "only old"], 3);
    let touched = add_unit(&store, "touched", &["only touched"], 4);
    add_unit(&store, "new", &["shared"], 1);
    assert!(store.touch(touched));

    let policy = policy_with(|policy| policy.max_size = Some(store.measure() - 1));
    let foreseen = store.sweep(&policy_with(|dry| (dry.max_size, dry.dry_run) = (policy.max_size, true))).unwrap();
    assert!(store.entry(old).is_some());
    let removal = store.sweep(&policy).unwrap();

    assert_eq!(removal, foreseen);
    assert_eq!(removal.units, [old.hash]);
    assert_eq!((removal.left, store.usage().bytes), (store.measure(), store.measure()));
    assert!(store.entry(blob("shared")).is_some() && store.entry(blob("only old")).is_none());
}

#[test]
fn age_chooses_among_the_given_units_only() {
    let (_folder, store) = new_store();
    let (old, new) = (add_unit(&store, "old", &["1"], 5), add_unit(&store, "new", &["2"], 1));
    add_unit(&store, "old, of another workspace", &["3"], 5);
    let unused_since = Some(SystemTime::now() - Duration::from_secs(2 * 3600));
    let removal = store
        .sweep(&policy_with(|policy| (policy.among, policy.unused_since) = (Some([old, new].into()), unused_since)))
        .unwrap();
    assert_eq!(removal.units, [old.hash]);
}

#[test]
fn what_a_running_build_uses_is_not_purged() {
    let (_folder, store) = new_store();
    let (used, idle) = (add_unit(&store, "used", &["1"], 2), add_unit(&store, "idle", &["2"], 2));
    let lease = store.lease().unwrap();
    lease.hold().unwrap();
    store.touch(used);
    store.put_blob(blob("not yet linked").hash, b"not yet linked").unwrap();

    let removal = store.sweep(&Policy::default()).unwrap();
    assert_eq!((removal.units, removal.in_use), (vec![idle.hash], 1));
    assert!(store.entry(blob("1")).is_some() && store.entry(blob("not yet linked")).is_some());

    drop(lease);
    assert_eq!(store.sweep(&Policy::default()).unwrap().left, 0);
}

#[test]
fn purging_leaves_foreign_files_and_they_are_not_hidden_from_backups() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("thesis.txt"), "mine").unwrap();
    let store = Store::at(folder.path());
    assert!(!store.is_cache());
    store.create().unwrap();
    let unit = add_unit(&store, "a", &["1"], 1);
    let stray = store.path(unit).with_file_name("notes.txt");
    fs::write(&stray, "mine too").unwrap();

    assert_eq!(store.sweep(&Policy::default()).unwrap().units, [unit.hash]);
    assert!(store.is_cache() && stray.exists() && folder.path().join("thesis.txt").exists());
    assert!(!folder.path().join("CACHEDIR.TAG").exists());
}

#[test]
fn an_index_forgets_what_was_purged() {
    let (_folder, store) = new_store();
    let (a, b) = (add_unit(&store, "a", &[], 1), add_unit(&store, "b", &[], 1));
    let index = store.index(Hash::of(b"set"));
    index.add(a).unwrap();
    index.add(b).unwrap();
    store.sweep(&policy_with(|policy| policy.among = Some([a].into()))).unwrap();
    assert_eq!(index.members(Kind::Unit).iter().map(|member| member.0).collect::<Vec<_>>(), [b.hash]);
}

#[test]
fn a_lock_has_one_holder() {
    let (_folder, store) = new_store();
    let name = Hash::of(b"work");
    let held = store.try_lock(name).unwrap();
    assert!(held.is_some() && store.try_lock(name).unwrap().is_none());
    drop(held);
    assert!(store.try_lock(name).unwrap().is_some());
}

#[test]
fn verify_finds_damage_and_repair_removes_it() {
    let (_folder, store) = new_store();
    let (unit, sound) = (add_unit(&store, "a", &["1"], 1), add_unit(&store, "b", &["2"], 1));
    fs::write(store.path(blob("1")), "x").unwrap();
    let faults = store.verify().faults;
    assert_eq!(faults, [Fault::Damaged(blob("1")), Fault::Incomplete { unit, needs: blob("1") }]);
    store.repair(&faults).unwrap();
    assert_eq!(store.verify().faults, []);
    assert!(store.entry(sound).is_some());
}

#[cfg(unix)]
#[test]
fn a_new_cache_is_private_and_a_group_s_stays_writable_for_the_group() {
    use std::os::unix::fs::PermissionsExt;
    let mode = |path: &std::path::Path| fs::metadata(path).unwrap().permissions().mode() & 0o7777;
    let (folder, store) = new_store();
    assert_eq!(mode(store.root()), 0o700);

    fs::set_permissions(store.root(), fs::Permissions::from_mode(0o2770)).unwrap();
    let store = Store::at(&folder.path().join("cache"));
    let path = store.path(add_unit(&store, "a", &[], 1));
    assert_eq!((mode(&path), mode(path.parent().unwrap())), (0o660, 0o2770));
}

#[test]
fn a_packed_blob_is_read_kept_checked_and_purged_like_any_other() {
    let (_folder, store) = new_store();
    let text = "a line that comes again\n".repeat(1000);
    let unit = add_unit(&store, "unit", &[&text], 1);
    let Link { hash, .. } = blob(&text);
    let pack = Kind::Pack.link(hash);
    store.pack_blob(hash, |_| Some(b"no frame".to_vec())).unwrap();
    assert!(store.entry(pack).is_none());

    store.pack_blob(hash, |bytes| zstd::bulk::compress(bytes, 3).ok()).unwrap();
    store.put_blob(hash, text.as_bytes()).unwrap();
    assert!(store.entry(blob(&text)).is_none() && store.keep_blob(hash));
    store.sweep(&policy_with(|policy| policy.kept = [unit].into())).unwrap();
    assert_eq!((store.blob(hash), store.verify().faults), (Ok(text.clone().into_bytes()), Vec::new()));

    let sound = fs::read(store.path(pack)).unwrap();
    for length in 0..sound.len() {
        fs::write(store.path(pack), &sound[..length]).unwrap();
        assert_eq!(store.hold_blob(hash).unwrap_err(), Miss::Damaged);
    }
    assert_eq!(store.verify().faults, [Fault::Damaged(pack), Fault::Incomplete { unit, needs: blob(&text) }]);
    store.put_blob(hash, text.as_bytes()).unwrap();
    assert_eq!(store.blob(hash).unwrap(), text.as_bytes());
}
