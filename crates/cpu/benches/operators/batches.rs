//! Batches of sparse features, shaped like the ones that recommenders see.

use fastrand::Rng;

/// Ids per sample, and table rows, of the 26 features of MLPerf's DLRM-DCNv2.
const MULTI_HOT: [i32; 26] =
    [3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1];
const TABLE_ROWS: [i64; 26] = [
    40_000_000, 39_060, 17_295, 7_424, 20_265, 3, 7_122, 1_543, 63, 40_000_000, 3_067_956, 405_282,
    10, 2_209, 11_938, 155, 4, 976, 14, 40_000_000, 40_000_000, 40_000_000, 590_152, 12_973, 108,
    36,
];

pub struct Workload {
    pub name: String,
    /// `[features, samples]`.
    pub lengths: Vec<i32>,
    pub ids: Vec<i64>,
    /// Whether the ids are to be narrowed to 32 bits.
    pub narrow_ids: bool,
    /// Table rows per feature.
    pub rows: Vec<i64>,
    pub ranks: usize,
}

impl Workload {
    /// Fills bags with skewed ids: a few popular rows, spread over each table.
    fn new(
        name: impl Into<String>,
        rows: &[i64],
        samples: usize,
        ranks: usize,
        length: impl Fn(&mut Rng, usize) -> i32,
    ) -> Self {
        let (mut rng, mut lengths, mut ids) = (Rng::with_seed(1), Vec::new(), Vec::new());
        for (feature, &size) in rows.iter().enumerate() {
            for _ in 0..samples {
                let length = length(&mut rng, feature);
                lengths.push(length);
                let id = |_| (size as f64 * rng.f64().powi(3)) as i64 * 2_654_435_761 % size;
                ids.extend((0..length).map(id));
            }
        }
        let (narrow_ids, rows) = (false, rows.to_vec());
        Self { name: name.into(), lengths, ids, narrow_ids, rows, ranks }
    }

    pub fn ids<I: serrate_core::Integer>(&self) -> Vec<I> {
        self.ids.iter().copied().map(I::wrap).collect()
    }

    pub fn features(&self) -> usize {
        self.rows.len()
    }

    pub fn samples(&self) -> usize {
        self.lengths.len() / self.features()
    }
}

fn poisson(rng: &mut Rng, mean: f64) -> i32 {
    let mut time = 0.0;
    let before_the_end = |_: &i32| {
        time -= (1.0 - rng.f64()).ln();
        time < mean
    };
    (0..).take_while(before_the_end).count() as i32
}

fn geometric(rng: &mut Rng, chance: f64) -> i32 {
    ((1.0 - rng.f64()).ln() / (1.0 - chance).ln()) as i32 + 1
}

fn log_normal(rng: &mut Rng, mean: f64) -> i32 {
    let normal = (0..12).map(|_| rng.f64()).sum::<f64>() - 6.0;
    ((mean + normal).exp() as i32).clamp(1, 16_384)
}

pub fn standard() -> Vec<Workload> {
    let mut rng = Rng::with_seed(2);
    let wide_rows: Vec<_> = (0..128).map(|_| rng.i64(10_000..100_000_000)).collect();
    let sparse = |rng: &mut Rng, _| geometric(rng, 0.12) * i32::from(rng.f64() < 0.6);
    let ratings = |rng: &mut Rng, feature: usize| log_normal(rng, [4.6, 3.9, 0.3][feature]);
    vec![
        Workload::new("request", &TABLE_ROWS, 32, 8, |rng, _| poisson(rng, 3.0)),
        Workload { narrow_ids: true, ..Workload::new("one-hot", &TABLE_ROWS, 16_384, 8, |_, _| 1) },
        Workload::new("multi-hot", &TABLE_ROWS, 8192, 8, |_, feature| MULTI_HOT[feature]),
        Workload::new("wide", &wide_rows, 1024, 64, sparse),
        Workload::new("history", &[100_000_000; 4], 1024, 16, |rng, _| log_normal(rng, 6.0)),
        // The size of MovieLens's small set: movies rated, liked and tagged by 610 users.
        Workload::new("ratings", &[193_610; 3], 610, 4, ratings),
    ]
}

/// Batches that no kernel was tuned for: one property at a time, pushed to each extreme.
pub fn sweep() -> impl Iterator<Item = Workload> {
    fn batch(
        name: impl Into<String>,
        [features, samples, ranks]: [usize; 3],
        length: impl Fn(&mut Rng, usize) -> i32,
    ) -> Workload {
        Workload::new(name, &vec![10_000_000; features], samples, ranks, length)
    }
    let ranks = [1, 2, 3, 33, 257, 4096].into_iter().map(|ranks| {
        batch(format!("{ranks} buckets"), [10, 300, ranks], |rng, _| poisson(rng, 50.0))
    });
    let features = [1, 7, 300, 2000].into_iter().map(|count| {
        batch(format!("{count} features"), [count, 60_000 / count, 8], |rng, _| poisson(rng, 5.0))
    });
    let bags: [fn() -> Workload; 4] = [
        || {
            batch("mostly empty", [50, 4000, 8], |rng, _| {
                geometric(rng, 0.12) * i32::from(rng.f64() < 0.02)
            })
        },
        || batch("single-id bags", [40, 5000, 8], |_, _| 1),
        || batch("one giant bag", [128, 1, 8], |_, feature| 1_000_000 * i32::from(feature == 39)),
        || {
            batch("skewed features", [40, 2000, 8], |rng, feature| {
                poisson(rng, if feature == 0 { 400.0 } else { 0.5 })
            })
        },
    ];
    let sizes = [("100", 2, 5), ("10k", 20, 50), ("1M", 20, 5000), ("10M", 20, 50_000)];
    let sizes = sizes.into_iter().map(|(name, features, samples)| {
        batch(format!("{name} ids"), [features, samples, 8], |rng, _| poisson(rng, 10.0))
    });
    ranks.chain(features).chain(bags.into_iter().map(|build| build())).chain(sizes)
}
