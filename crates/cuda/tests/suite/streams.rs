//! Streams, graphs, foreign memory, and when errors surface.

use cudarc::driver::{result, sys};
use serrate_core::bucketize::Bucketized;
use serrate_core::permute::TakeCall;
use serrate_core::prelude::*;
use serrate_core::{Array, Constraint, Input};
use serrate_cuda::{Cuda, Device, DeviceBuffer, DeviceSlice, RawSink};

use super::{cuda, named};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    named![
        a_graph_replays_on_new_data,
        a_graph_reports_bad_data_and_recovers,
        a_capture_survives_calls_that_it_cannot_record,
        bad_data_is_reported_once_by_the_next_call,
        a_callers_stream_and_memory_are_used,
        buffers_stay_on_their_stream,
        a_device_that_does_not_exist_is_an_error,
        an_output_too_large_for_the_device_is_an_error,
    ]
}

pub fn plan() -> Bucketize<i64> {
    let builder = Bucketize::builder(3).feature(Split::blocks(400));
    builder.feature(Split::boundaries([0, 10, 500, 900])).build().unwrap()
}

/// Lengths and ids of several tiles each. Every `turn` gives the same sizes.
pub fn batch(turn: usize) -> (Vec<i32>, Vec<i64>) {
    let lengths: Vec<_> = (0..5000).map(|bag| ((bag + turn) % 5) as i32).collect();
    (lengths, (0..10_000).map(|i| (i * 7919 + turn as i64) % 1500).collect())
}

struct Graph<'a>(&'a Cuda, sys::CUgraphExec);

impl<'a> Graph<'a> {
    fn capture(cuda: &'a Cuda, calls: impl FnOnce()) -> Self {
        let (stream, mut runnable) = (cuda.raw_stream().cast(), std::ptr::null_mut());
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
        make_current();
        // SAFETY: the stream is alive, and the graph is destroyed after its last use.
        unsafe {
            result::stream::begin_capture(stream, mode).unwrap();
            calls();
            let graph = result::stream::end_capture(stream).unwrap();
            sys::cuGraphInstantiateWithFlags(&mut runnable, graph, 0).result().unwrap();
            result::graph::destroy(graph).unwrap();
        }
        Self(cuda, runnable)
    }

    fn replay(&self) {
        // SAFETY: the tests keep a graph's buffers alive, and in place, while they replay it.
        unsafe { result::graph::launch(self.1, self.0.raw_stream().cast()) }.unwrap();
    }
}

impl Drop for Graph<'_> {
    fn drop(&mut self) {
        // SAFETY: this value owns the graph.
        unsafe { result::graph::exec_destroy(self.1) }.unwrap();
    }
}

/// The tests' own driver calls need the context that the backend uses.
fn make_current() {
    // SAFETY: device 0 is open, and its primary context is never released.
    unsafe {
        let context = result::primary_ctx::retain(result::device::get(0).unwrap()).unwrap();
        result::ctx::set_current(context).unwrap();
    }
}

fn overwrite<T: serrate_core::Element>(cuda: &Cuda, buffer: &mut DeviceBuffer<T>, data: &[T]) {
    cuda.copy(cuda.upload(data).unwrap().array(), buffer).unwrap();
}

fn a_graph_replays_on_new_data() {
    let (cuda, plan, (lengths, ids)) = (cuda(), plan(), batch(0));
    let (mut lengths, mut ids) = (cuda.upload(&lengths).unwrap(), cuda.upload(&ids).unwrap());
    let swap = cuda.upload(&[1, 0]).unwrap();
    let mut routed = Bucketized::<_, _, (), Device>::default();
    let (mut swapped, mut offsets) = Default::default();
    let mut calls = || {
        let batch = Batch::from_lengths(2, &lengths, &ids).unwrap();
        cuda.bucketize_into(&plan, batch, &mut routed).unwrap();
        cuda.permute_2d_into(Picks::with_total(&swap, 10_000), batch, &mut swapped).unwrap();
        cuda.cumsum_into(Cumsum::Complete, &lengths, &mut offsets).unwrap();
    };
    calls();
    let graph = Graph::capture(&cuda, calls);

    for turn in 1..4 {
        let host = batch(turn);
        overwrite(&cuda, &mut lengths, &host.0);
        overwrite(&cuda, &mut ids, &host.1);
        graph.replay();
        let batch = Batch::from_lengths(2, &host.0, &host.1).unwrap();
        let expected = Reference.bucketize(&plan, batch).unwrap();
        assert_eq!(cuda.download(routed.ids()).unwrap(), *expected.ids());
        assert_eq!(cuda.download(routed.lengths()).unwrap(), *expected.lengths());
        let expected = Reference.permute_2d(&[1, 0], batch).unwrap();
        assert_eq!(cuda.download(swapped.values()).unwrap(), *expected.values());
        let expected = Reference.cumsum(Cumsum::Complete, &host.0).unwrap();
        assert_eq!(cuda.download(&offsets).unwrap(), expected);
    }
}

fn a_graph_reports_bad_data_and_recovers() {
    let cuda = cuda();
    let (mut permute, mut inverse) = (cuda.upload(&[1, 2, 0]).unwrap(), DeviceBuffer::default());
    let mut call = || cuda.invert_permutation_into(&permute, &mut inverse).unwrap();
    call();
    let graph = Graph::capture(&cuda, call);
    for data in [[1, 1, 0], [2, 0, 1], [0, 7, 1]] {
        overwrite(&cuda, &mut permute, &data);
        graph.replay();
        assert_eq!(cuda.download(&inverse), Reference.invert_permutation(&data));
    }
}

fn a_capture_survives_calls_that_it_cannot_record() {
    let cuda = cuda();
    let (lengths, values) = (cuda.upload(&[1, 2]).unwrap(), cuda.upload(&[5, 6, 7]).unwrap());
    let (swap, batch) = (cuda.upload(&[1, 0]).unwrap(), Batch::flat(&lengths, &values));
    let mut out = cuda.permute_1d(&swap, batch).unwrap();
    let graph = Graph::capture(&cuda, || {
        let errors = [
            cuda.permute_1d_into(&swap, batch, &mut out).unwrap_err(),
            cuda.cumsum(Cumsum::Complete, &lengths).unwrap_err(),
            cuda.upload(&[1]).unwrap_err(),
        ];
        assert!(errors.iter().all(|error| error.to_string().contains("being captured")));
        cuda.permute_1d_into(Picks::with_total(&swap, 3), batch, &mut out).unwrap();
    });
    graph.replay();
    assert_eq!(cuda.download(out.values()).unwrap(), [6, 7, 5]);
}

fn bad_data_is_reported_once_by_the_next_call() {
    let cuda = cuda();
    let (bad, good) = (cuda.upload(&[0, 5]).unwrap(), cuda.upload(&[1, 0]).unwrap());
    cuda.invert_permutation(&bad).unwrap();
    drop(bad);
    make_current();
    // SAFETY: the stream is alive.
    unsafe { result::stream::synchronize(cuda.raw_stream().cast()) }.unwrap();
    let expected = Reference.invert_permutation(&[0, 5]).unwrap_err();
    assert_eq!(cuda.invert_permutation(&good).unwrap_err(), expected);
    assert_eq!(cuda.download(&cuda.invert_permutation(&good).unwrap()).unwrap(), [1, 0]);
}

fn a_callers_stream_and_memory_are_used() {
    let (owner, other) = (cuda(), cuda());
    let (rows, indices) = (owner.upload(&[10i64, 11, 12]).unwrap(), owner.upload(&[2, 0]).unwrap());
    let target = owner.upload(&[0i64; 3]).unwrap();
    // SAFETY: `owner` and its buffers outlive these, and the work is queued on its stream.
    let (cuda, rows, indices, mut sink) = unsafe {
        (
            other.on_stream(owner.raw_stream()),
            DeviceSlice::<i64>::from_raw(rows.address(), 3),
            DeviceSlice::<i32>::from_raw(indices.address(), 2),
            RawSink::new(target.address(), 16),
        )
    };
    cuda.run_take(TakeCall::new(indices.array(), rows.array().into()).unwrap(), &mut sink).unwrap();
    assert_eq!((sink.size(), owner.download(&target).unwrap()), (16, vec![12, 10, 0]));
    let too_large = cuda.copy(rows.array(), &mut sink).unwrap_err();
    assert_eq!(too_large.constraint(), Constraint::Allocation);
}

fn buffers_stay_on_their_stream() {
    let (owner, other) = (cuda(), cuda());
    let values = owner.upload(&[1, 2]).unwrap();
    assert_eq!(other.download(&values).unwrap_err().constraint(), Constraint::Device);
    let refused = other.cumsum(Cumsum::Inclusive, &values).unwrap_err();
    assert_eq!(refused.constraint(), Constraint::Device);
    let sums = owner.clone().cumsum(Cumsum::Inclusive, &values).unwrap();
    assert_eq!(owner.download(&sums).unwrap(), [1, 3]);
}

fn a_device_that_does_not_exist_is_an_error() {
    let error = Cuda::new(4096).unwrap_err();
    assert_eq!((error.constraint(), error.argument()), (Constraint::InRange, "device"));
}

fn an_output_too_large_for_the_device_is_an_error() {
    let cuda = cuda();
    let lengths = cuda.upload(&[1i64 << 45]).unwrap();
    let call = serrate_core::range::RangeCall::lengths(Array::of::<i64>(&lengths), None).unwrap();
    let outcome =
        serrate_core::range::RangeOps::run_range(&cuda, call, &mut DeviceBuffer::<i64>::default());
    assert_eq!(outcome.unwrap_err().constraint(), Constraint::Allocation);
    cuda.synchronize().unwrap();
}
