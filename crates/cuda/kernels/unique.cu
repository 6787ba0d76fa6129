// Deduplication: sort the ids by table and value, then number the first of each run.
#include "bounds.cuh"

struct Table {
  u64 first_bag;
  u64 end_bag;
  u64 first_row;
  u64 limit;
};

struct Unique {
  Call call;
  Bounds bounds;
  const Table* tables;
  u64 table_count;
  Ints ids;
  u64 count;
  u64* keys;         // An id's row among those of all the tables. Sorted, after the first kernel.
  u64* largest_key;  // Zeroed.
  const u64* order;
  u32* is_new;
  const u64* ranks;  // The prefix sums of `is_new`.
  Ints lengths;
  Ints offsets;
  Ints unique_ids;
  u64* reverse_index;

  template <class Test>
  DEVICE const Table& last_table(Test test) const {
    return tables[last_passing(0, table_count - 1, [&](u64 t) { return test(tables[t]); })];
  }
};

KERNEL(unique_keys, Unique) {
  const Bounds& bounds = args.bounds;
  bounds.verify(args.call);
  if (bounds.unchecked && grid_thread() == 0 && bounds[0] != 0) {
    raise(args.call, bounds.check + 1, 0, i64(bounds[0]));
  }
  u64 largest = 0;
  FOR_GRID(i, args.count) {
    const Table& table = args.last_table([&](const Table& t) { return bounds[t.first_bag] <= i; });
    const i64 id = args.ids[i];
    check_index(args.call, bounds.check + 3, i, id, table.limit);
    largest = greatest(largest, args.keys[i] = table.first_row + id);
  }
  UNROLL for (u32 half = 16; half; half /= 2) largest = greatest(largest, shuffle_xor(largest, half));
  // Halved, so that it reads back as a size.
  if (lane() == 0) atomicMax(args.largest_key, largest / 2);
}

KERNEL(unique_marks, Unique) {
  FOR_GRID(i, args.count) args.is_new[i] = i == 0 || args.keys[i] != args.keys[i - 1];
}

KERNEL(unique_emit, Unique) {
  FOR_GRID(i, args.count) {
    const u64 rank = args.ranks[i + 1] - 1;
    args.reverse_index[args.order[i]] = rank;
    if (args.is_new[i]) args.unique_ids.set(rank, args.ids[args.order[i]]);
  }
  // Sorting keeps each table's ids in their range of positions. Its bags share them evenly.
  FOR_GRID(bag, args.bounds.bags) {
    const Table& table = args.last_table([&](const Table& t) { return t.first_bag <= bag; });
    const u64 before = args.ranks[args.bounds[table.first_bag]];
    const u64 distinct = args.ranks[args.bounds[table.end_bag]] - before;
    const u64 bags = table.end_bag - table.first_bag, index = bag - table.first_bag;
    const u64 each = distinct / bags, spare = distinct - each * bags;
    args.lengths.set(bag, each + (index < spare));
    args.offsets.set(bag, before + index * each + least(index, spare));
  }
  if (grid_thread() == 0) args.offsets.set(args.bounds.bags, args.ranks[args.count]);
}
