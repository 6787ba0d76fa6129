//! Mechanism: the column-block copy. Blocks with several sources are sums, in a second launch.

use serrate_core::Result;
use serrate_core::regroup::{RegroupCall, RegroupOps, Span};

use crate::abi::{Move, grid, kernels, number_type, widest_unit};
use crate::job::Job;
use crate::{Cuda, Device};

kernels!("regroup": COPY_COLUMNS = copy_columns(Regroup), ADD_COLUMNS = add_columns(Regroup));

#[repr(C)]
struct Regroup {
    copy: Move,
    number_type: u64,
    spans: u64,
    span_count: usize,
    sources: u64,
}

/// The address of a block's first element, and the bytes from one row to the next.
type Columns = [u64; 2];

/// Queues the spans that are sums, or else the others. Matrices are given by their addresses.
fn queue(
    job: &mut Job<'_>,
    call: &RegroupCall<'_, Device>,
    [inputs, outputs]: [&[u64]; 2],
    sums: bool,
) -> Result<()> {
    let (plan, size) = (call.plan(), call.dtype().size());
    let spans: Vec<_> =
        plan.spans().iter().filter(|span| (span.sources.len() > 1) == sums).collect();
    let columns = |matrix: u64, width: usize, start: usize| -> Columns {
        [matrix + (start * size) as u64, (width * size) as u64]
    };
    let target =
        |span: &Span| columns(outputs[span.output], plan.output_widths()[span.output], span.start);
    let targets: Vec<_> = spans.iter().map(|span| target(span)).collect();
    let sources: Vec<_> = (spans.iter().flat_map(|span| &plan.sources()[span.sources.clone()]))
        .map(|source| {
            columns(inputs[source.input], plan.input_widths()[source.input], source.start)
        })
        .collect();
    let lowest = |blocks: &[Columns]| blocks.iter().map(|[first, _]| *first).min();
    let (from, Some(to)) = (lowest(&sources).unwrap_or(0), lowest(&targets)) else { return Ok(()) };

    let widths = spans.iter().map(|span| (span.width * size) as u64);
    let numbers = widths.chain(targets.iter().chain(&sources).flatten().copied());
    let unit = if sums { size } else { widest_unit(numbers.fold(0, |all, one| all | one)) };
    let in_units =
        |[first, stride]: Columns, base: u64| [first - base, stride].map(|n| n / unit as u64);

    // `Span` and `Columns` in regroup.cu.
    let (mut table, mut row_bytes, mut first_source) = (Vec::new(), 0, 0);
    for (span, &target) in spans.iter().zip(&targets) {
        let ([first, stride], count) = (in_units(target, to), span.sources.len() as u64);
        table.extend([(row_bytes / unit) as u64, first, stride, first_source, count]);
        (row_bytes, first_source) = (row_bytes + span.width * size, first_source + count);
    }
    let sources_at = size_of_val(table.as_slice()) as u64;
    table.extend(sources.iter().flat_map(|&source| in_units(source, from)));
    let table = job.table(&table)?;

    let args = Regroup {
        copy: Move::by_units(unit, from, to, call.rows(), row_bytes),
        number_type: if sums { number_type(call.dtype()) } else { 0 },
        spans: table,
        span_count: spans.len(),
        sources: table + sources_at,
    };
    let (kernel, blocks) = match sums {
        true => (&ADD_COLUMNS, grid(call.rows() * row_bytes / unit)),
        false => (&COPY_COLUMNS, args.copy.blocks),
    };
    // SAFETY: the plan's blocks lie within its widths, which the matrices have.
    unsafe { job.launch(kernel, blocks, &args) }
}

impl RegroupOps for Cuda {
    fn run_regroup(&self, call: &RegroupCall<'_, Device>, outs: Vec<Self::Out<'_>>) -> Result<()> {
        call.check_outputs(outs.len())?;
        self.job(
            |_| Ok(()),
            [0; 2],
            |job| {
                let inputs = call.inputs().iter().map(|input| job.input(input.array()));
                let inputs = inputs.collect::<Result<Vec<_>>>()?;
                let outputs = (outs.into_iter().zip(call.plan().output_widths()))
                    .map(|(out, width)| job.output(out, call.rows() * width, call.dtype().size()))
                    .collect::<Result<Vec<_>>>()?;
                if call.rows() == 0 {
                    return Ok(());
                }
                [false, true]
                    .into_iter()
                    .try_for_each(|sums| queue(job, call, [&inputs, &outputs], sums))
            },
        )
    }
}
