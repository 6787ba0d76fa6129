//! A gather of rows that all have one size.

use std::mem::MaybeUninit;

use fearless_simd::dispatch;
use serrate_core::{Ints, Result, check, with_ints};

use crate::output::{Output, write_slice};
use crate::rows::{copy_with_slack, prefetch, with_row_size};
use crate::word::Word;
use crate::{Cpu, Sink};

/// How many rows ahead to prefetch.
pub(super) const AHEAD: usize = 16;

/// From each of `groups` groups of `choices` rows of `source`, writes the rows at `picks`.
///
/// The picks are below `choices`.
pub(super) fn take(
    cpu: &Cpu,
    picks: Ints<'_>,
    [groups, choices]: [usize; 2],
    source: &[u8],
    row_bytes: usize,
    sink: &mut dyn Sink,
) -> Result<()> {
    let mut out = Output::new(sink, check::size("output", &[groups, picks.len(), row_bytes])?)?;
    if !out.is_empty() {
        // A random read costs about a cache line, however short the row.
        let rows = cpu.chunk_len(groups * picks.len(), 2 * row_bytes.max(16));
        cpu.for_each(out.chunks_mut(rows * row_bytes).enumerate(), |(chunk, mut out)| {
            let (mut group, mut first) = (chunk * rows / picks.len(), chunk * rows % picks.len());
            while !out.is_empty() {
                let count = (picks.len() - first).min(out.len() / row_bytes);
                let part;
                (part, out) = out.split_at_mut(count * row_bytes);
                let source = &source[group * choices * row_bytes..];
                with_ints!(picks.slice(first..first + count), picks => with_row_size!(row_bytes,
                    N => take_fixed::<_, N>(picks, source, part),
                    _ => dispatch!(cpu.level, _ => take_any(picks, source, row_bytes, part)),
                ));
                (group, first) = (group + 1, 0);
            }
        });
    }
    // SAFETY: the chunks cover the output, and each wrote one row per pick until it was full.
    unsafe { out.finish() };
    Ok(())
}

fn take_fixed<P: Word, const N: usize>(picks: &[P], source: &[u8], out: &mut [MaybeUninit<u8>]) {
    let (rows, _) = source.as_chunks::<N>();
    for (out, pick) in out.as_chunks_mut::<N>().0.iter_mut().zip(picks) {
        write_slice(out, &rows[pick.size()]);
    }
}

#[inline(always)]
fn take_any<P: Word>(picks: &[P], source: &[u8], row_bytes: usize, out: &mut [MaybeUninit<u8>]) {
    for (i, pick) in picks.iter().enumerate() {
        if let Some(next) = picks.get(i + AHEAD) {
            prefetch(source, next.size() * row_bytes);
            prefetch(source, next.size() * row_bytes + row_bytes.min(128) - 1);
        }
        copy_with_slack::<32>(
            &mut out[i * row_bytes..],
            &source[pick.size() * row_bytes..],
            row_bytes,
        );
    }
}
