//! The result, as a chart and as JSON.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use indicatif::HumanCount;
use serde_json::{Value, json};

use crate::route::Tally;

const BAR_WIDTH: u64 = 40;

pub struct Report {
    pub rows: u64,
    /// Each column with the rows of its table; `None` for hashes.
    pub tables: Vec<(String, Option<i64>)>,
    pub uniform: Tally,
    pub balanced: Tally,
    /// The routing pass: reading, both plans and their checks.
    pub elapsed: Duration,
}

impl Report {
    pub fn json(&self) -> Value {
        let speeds = |tally: &Tally| json!({ "bucketize": self.speed(tally.bucketize), "permute": self.speed(tally.permute) });
        let table = |(column, rows): &(_, Option<_>)| json!({ "column": column, "rows": rows, "hashed": rows.is_none() });
        json!({
            "rows": self.rows,
            "ids": self.ids(),
            "ranks": self.uniform.ids_per_rank.len(),
            "tables": self.tables.iter().map(table).collect::<Vec<_>>(),
            "uniform": self.uniform.ids_per_rank,
            "balanced": self.balanced.ids_per_rank,
            "ids_per_second": {
                "uniform": speeds(&self.uniform),
                "balanced": speeds(&self.balanced),
                "overall": self.speed(self.elapsed),
            },
        })
    }

    fn ids(&self) -> u64 {
        self.uniform.ids_per_rank.iter().sum()
    }

    fn speed(&self, time: Duration) -> u64 {
        (self.ids() as f64 / time.as_secs_f64()) as u64
    }

    fn millions(&self, time: Duration) -> String {
        format!("{:.1}M ids/s", self.speed(time) as f64 / 1e6)
    }

    fn chart(&self, f: &mut Formatter<'_>, title: &str, tally: &Tally) -> fmt::Result {
        let busiest = |tally: &Tally| tally.ids_per_rank.iter().copied().max().unwrap_or(0);
        // Both charts have one scale, so that they can be compared.
        let full = busiest(&self.uniform).max(busiest(&self.balanced)).max(1);
        let (ranks, ids) = (tally.ids_per_rank.len(), self.ids().max(1) as f64);
        let load = busiest(tally) as f64 * ranks as f64 / ids;
        writeln!(f, "\n{title}: the busiest rank has {load:.2}x an even share")?;

        let (digits, width) = ((ranks - 1).to_string().len(), HumanCount(full).to_string().len());
        for (rank, &count) in tally.ids_per_rank.iter().enumerate() {
            let bar = "█".repeat((count * BAR_WIDTH).div_ceil(full) as usize);
            let (share, count) = (100.0 * count as f64 / ids, HumanCount(count).to_string());
            let cells = BAR_WIDTH as usize;
            writeln!(f, "  rank {rank:>digits$} {bar:cells$} {count:>width$} {share:5.1}%")?;
        }
        let (bucketize, permute) = (self.millions(tally.bucketize), self.millions(tally.permute));
        writeln!(f, "  bucketize {bucketize}, permute {permute}")
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} ids in {} rows", HumanCount(self.ids()), HumanCount(self.rows))?;
        for (column, rows) in &self.tables {
            let column = column.escape_debug();
            match rows {
                Some(rows) => {
                    writeln!(f, "  {column}: a table of {} rows", HumanCount(*rows as u64))
                }
                None => {
                    writeln!(f, "  {column}: 64-bit hashes or negative ids, routed by remainder")
                }
            }?;
        }
        self.chart(f, "Uniform blocks", &self.uniform)?;
        self.chart(f, "Balanced boundaries", &self.balanced)?;
        let overall = self.millions(self.elapsed);
        writeln!(f, "\nEvery id survived both round trips. With reading and checks: {overall}")
    }
}
