//! The record format, on arbitrary fields and arbitrary damage.

use kdump_cache::{Hash, Record};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn records() -> impl Strategy<Value = Record> {
    let field = "[a-z0é\\\\\t\n\r\\x00 ]{0,8}";
    prop::collection::vec((field, prop::collection::vec(field, 0..4)), 0..6).prop_map(|rows| {
        let mut record = Record::new();
        rows.iter().for_each(|(tag, fields)| record.push(tag, fields));
        record
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_record_reads_back_alone_and_nested(record in records()) {
        prop_assert_eq!(Record::decode(record.encode().as_bytes()), Some(record.clone()));
        let mut outer = Record::new();
        outer.nest("inner", &record);
        let outer = Record::decode(outer.encode().as_bytes()).unwrap();
        prop_assert_eq!(outer.nested("inner").collect::<Vec<_>>(), [Some(record)]);
    }

    #[test]
    fn any_cut_or_changed_byte_is_noticed(record in records(), at: prop::sample::Index, flip in 1..=255u8) {
        let mut bytes = record.encode().into_bytes();
        let at = at.index(bytes.len());
        prop_assert_eq!(Record::decode(&bytes[..at]), None);
        bytes[at] ^= flip;
        prop_assert_eq!(Record::decode(&bytes), None);
    }

    #[test]
    fn sealed_nonsense_is_refused_or_read_stably(body in "[a\\\\\t\né0n]{0,20}") {
        let sealed = format!("{body}blake3\t{}\n", Hash::of(body.as_bytes()));
        if let Some(record) = Record::decode(sealed.as_bytes()) {
            prop_assert_eq!(Record::decode(record.encode().as_bytes()), Some(record));
        }
    }
}
