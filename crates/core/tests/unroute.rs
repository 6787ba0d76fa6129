//! Holds the inverse of the routing rule equal to a search of the rule itself.

use std::collections::HashMap;

use serrate_core::prelude::*;

#[test]
fn an_id_is_restored_exactly_when_no_other_shares_its_place() {
    let splits = [
        (Split::blocks(5), 0..15),
        (Split::blocks(5).total_blocks(6), 0..30),
        (Split::hashed(), 0..0),
        (Split::hashed().total_blocks(6), 0..0),
        (Split::boundaries([0, 2, 2, 40]), 0..40),
        (Split::boundaries([7, 9, 30, 31]), 7..31),
        (Split::hashed_boundaries([0, 4, 8, 10]).total_blocks(5), 0..0),
        (Split::hashed_boundaries([0, 0, 1, 2]).total_blocks(2), 0..0),
    ];
    for (split, rows) in splits {
        let plan = Bucketize::<i64>::builder(3).feature(split).build().unwrap();
        let (routing, rule) = (plan.routing(), &plan.routing().rules()[0]);
        let mut sources = HashMap::<_, Vec<i64>>::new();
        (0..1000).for_each(|id| sources.entry(plan.route(0, id).unwrap()).or_default().push(id));
        for id in 0..100 {
            let place @ (bucket, new_id) = plan.route(0, id).unwrap();
            let alone = (sources[&place].len() == 1).then_some(id as u64);
            assert_eq!(routing.unroute(rule, bucket, new_id as u64, true), alone, "{plan:?}: {id}");
            if rows.contains(&id) {
                assert_eq!(routing.unroute(rule, bucket, new_id as u64, false), Some(id as u64));
            }
        }
    }
}
