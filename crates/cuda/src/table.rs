//! Small tables that change from call to call.

use serrate_core::Result;

use crate::abi::{grid, kernels};
use crate::job::Job;

kernels!("table": STORE_WORDS = store_words(StoreWords));

const WORDS_PER_LAUNCH: usize = 500;

#[repr(C)]
struct StoreWords {
    to: u64,
    count: usize,
    words: [u64; WORDS_PER_LAUNCH],
}

impl Job<'_> {
    /// Copies `words` to scratch memory. They travel as kernel arguments, which a graph records,
    /// where it would keep a pointer to the source of an upload.
    pub fn table(&mut self, words: &[u64]) -> Result<u64> {
        let [table] = self.scratch([(words.len(), 8)])?;
        let targets = (table..).step_by(8 * WORDS_PER_LAUNCH);
        for (part, to) in words.chunks(WORDS_PER_LAUNCH).zip(targets) {
            let mut args = StoreWords { to, count: part.len(), words: [0; WORDS_PER_LAUNCH] };
            args.words[..part.len()].copy_from_slice(part);
            // SAFETY: the table has room for this part at `to`.
            unsafe { self.launch(&STORE_WORDS, grid(part.len()), &args) }?;
        }
        Ok(table)
    }
}
