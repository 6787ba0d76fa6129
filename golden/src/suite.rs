//! The checks that every backend must pass, for each family that it implements.

use std::ops::Range;

use serrate_core::{Backend, Result};

use crate::{Case, Dice, Family, Golden, Outputs};

/// Runs the family's golden cases on `backend`, and compares them with their snapshots.
pub fn goldens<B: Backend>(family: &Family<B>, backend: &B) {
    let mut cases = Golden::all();
    cases.retain(|golden| family.has(&golden.case));
    assert!(!cases.is_empty(), "{} has no golden cases", family.name);
    for golden in cases {
        let path = golden.path.with_extension("snap");
        let stored = std::fs::read_to_string(&path).unwrap_or_default().replace('\r', "");
        let found = golden.snapshot(&(family.run)(backend, &golden.case));
        assert!(stored.contains(&found), "{} does not hold:\n{found}", path.display());
    }
}

/// Holds each of `backends` equal to the reference on one random case per seed.
///
/// The cases have up to about `scale` elements.
pub fn random<B: Backend>(family: &Family<B>, backends: &[B], seeds: Range<u64>, scale: usize) {
    let mut accepted = 0;
    for seed in seeds.clone() {
        let case = (family.random)(&mut Dice::seeded(seed, scale));
        accepted += usize::from(agree(family, backends, &case, &format!("seed {seed}")));
    }
    assert!(accepted >= seeds.count() / 3, "most random cases of {} are errors", family.name);
}

/// Holds each of `backends` equal to the reference on `case`, errors included.
///
/// Returns whether the case is valid.
pub fn agree<B: Backend>(family: &Family<B>, backends: &[B], case: &Case, label: &str) -> bool {
    let expected = (family.reference)(&serrate_core::Reference, case);
    for (i, backend) in backends.iter().enumerate() {
        let found = (family.run)(backend, case);
        if found != expected {
            let call: String =
                case.render(&expected).lines().map(|line| format!("{line:.300}\n")).collect();
            panic!(
                "{label}, backend {i}: {}\nThe reference has:\n{call}",
                difference(&found, &expected)
            );
        }
    }
    expected.is_ok()
}

fn difference(found: &Result<Outputs>, expected: &Result<Outputs>) -> String {
    let (found, expected) = match (found, expected) {
        (Ok(found), Ok(expected)) => (found, expected),
        (Ok(_), Err(_)) => return "succeeds".to_owned(),
        (Err(error), _) => return format!("fails with {error:?}"),
    };
    let Some(((name, ours), (_, theirs))) = found.iter().zip(expected).find(|(a, b)| a != b) else {
        return format!("has {} outputs", found.len());
    };
    let mut pairs = ours.texts().into_iter().zip(theirs.texts()).enumerate();
    match pairs.find(|(_, (a, b))| a != b) {
        Some((at, (a, b))) => format!("{name}[{at}] is {a}, not {b}"),
        None => format!("{name} is {} of shape {:?}, or differs in a NaN", ours.dtype, ours.shape),
    }
}
