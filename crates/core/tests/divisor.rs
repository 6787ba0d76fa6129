//! Holds `Divisor` equal to `/` and `%`.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serrate_core::Divisor;

/// Numbers of every magnitude, and those next to powers of two.
fn numbers() -> impl Strategy<Value = u64> {
    prop_oneof![
        (any::<u64>(), 0..64).prop_map(|(bits, shift)| bits >> shift),
        (0..=64u32, -2..=2i64)
            .prop_map(|(log, step)| 1u64.checked_shl(log).unwrap_or(0).wrapping_add_signed(step)),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 20_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn divides_exactly(d in numbers(), any in numbers()) {
        let d = d.max(1);
        let (divisor, multiple) = (Divisor::new(d).unwrap(), any / d * d);
        for n in [any, multiple, multiple.wrapping_sub(1)] {
            prop_assert_eq!(divisor.div_rem(n), (n / d, n % d));
            if let (Ok(d), n) = (u32::try_from(d), n as u32) {
                prop_assert_eq!(divisor.div_rem32(n), (n / d, n % d));
            }
        }
    }
}

#[test]
fn zero_is_no_divisor() {
    assert_eq!(Divisor::new(0), None);
    assert_eq!(Divisor::new(1), Some(Divisor::ONE));
}
