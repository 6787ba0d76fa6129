// Mechanism: a single-pass prefix sum with decoupled look-back. Sums are exact, in 128 bits.
#pragma once
#include "faults.cuh"

// What a tile tells the later ones. Each word holds half a sum and the state, so a reader that
// sees one state in both has a whole sum, and no fence is needed.
struct TileStatus {
  enum State : u32 { PENDING, OWN_SUM, RUNNING_SUM };
  volatile u64 words[2];

  DEVICE void publish(State state, i128 sum) {
    words[0] = u64(sum) << 2 | state;
    words[1] = u64(sum >> 62) << 2 | state;
  }
  DEVICE State read(i128& sum) const {
    const u64 low = words[0], high = words[1];
    sum = i128(i64(high) >> 2) * (1ll << 62) + (low >> 2);
    return (low & 3) == (high & 3) ? State(low & 3) : PENDING;
  }
};

// Zeroed before the launch. Both are null if no tile depends on another.
struct Chain {
  u64* tickets;
  TileStatus* tiles;

  // Hands out tiles in the order in which blocks start, so that a block waits only for blocks
  // that are running. `index` numbers the blocks that share this chain.
  DEVICE u64 take_tile(u64 index) const {
    if (!tickets) return index;
    SHARED(u64, ticket);
    if (threadIdx.x == 0) ticket = atomicAdd(tickets, 1ull);
    __syncthreads();
    return ticket;
  }

  // The sum of the `earlier` tiles before `tile`, whose own sum is `own`. For one warp.
  DEVICE i128 look_back(u64 tile, u64 earlier, i128 own) const {
    if (!tiles) return 0;
    if (earlier && lane() == 0) tiles[tile].publish(TileStatus::OWN_SUM, own);
    i128 before = 0;
    NO_UNROLL for (u64 seen = 0; seen < earlier;) {
      const u64 distance = seen + lane();
      i128 sum = 0;
      const auto state =
          distance < earlier ? tiles[tile - 1 - distance].read(sum) : TileStatus::RUNNING_SUM;
      const u32 complete = __ballot_sync(ALL_LANES, state == TileStatus::RUNNING_SUM);
      const u32 needed = complete ^ (complete - 1);  // Up to the nearest running sum.
      if (__ballot_sync(ALL_LANES, state == TileStatus::PENDING) & needed) {
        __nanosleep(20);
        continue;
      }
      before += warp_sum(needed >> lane() & 1 ? sum : 0);
      seen = complete ? earlier : seen + 32;
    }
    if (lane() == 0) tiles[tile].publish(TileStatus::RUNNING_SUM, before + own);
    return before;
  }
};

// Replaces the striped `items` by the sums of everything before them, cut to 64 bits, and returns
// the exact sum up to the end of the tile.
DEVICE i128 scan_tile(Chain chain, u64 tile, u64 earlier, i64 (&items)[ITEMS]) {
  struct Exchange {
    i128 before;
    i64 items[TILE + TILE / 16];
    // Padded, so that neither striped nor consecutive accesses collide in a bank.
    DEVICE i64& operator[](u32 place) { return items[place + place / 16]; }
  };
  SHARED(Exchange, exchange);
  FOR_ITEMS(i) exchange[striped(i)] = items[i];
  __syncthreads();

  const u32 first = threadIdx.x * ITEMS;
  i128 sum = 0;
  FOR_ITEMS(i) sum += items[i] = exchange[first + i];
  const Scanned<i128> scanned = block_sum_scan(sum);
  if (warp() == 0) {
    const i128 before = chain.look_back(tile, earlier, scanned.total);
    if (lane() == 0) exchange.before = before;
  }
  __syncthreads();

  u64 running = u64(exchange.before) + u64(scanned.before);
  FOR_ITEMS(i) {
    exchange[first + i] = running;
    running += items[i];
  }
  __syncthreads();
  FOR_ITEMS(i) items[i] = exchange[striped(i)];
  return exchange.before + scanned.total;
}

// Turns lengths into offsets, and checks them. It takes `count / TILE + 1` blocks.
struct LengthScan {
  Ints lengths;
  u64 count;
  i64* offsets;    // Receives every `stride`-th of the `count + 1` offsets.
  Divisor stride;
  Ints claimed;    // Offsets that the caller gave as well, if any.
  u64 min_total;
  u64 max_total;
  u64 check;       // Of the signs. The total and the claimed offsets follow.
  u64 blocks;
  Chain chain;

  // Scans the lengths that `load(tile, items)` reads.
  template <class Load>
  DEVICE void run(const Call& call, u64 block, Load load) const {
    const u64 index = chain.take_tile(block);
    const Tile tile(index, count);
    i64 items[ITEMS];
    load(tile, items);
    u32 negative = TILE;
    i64 value = 0;
    UNROLL for (u32 i = ITEMS; i-- > 0;) {
      if (items[i] < 0) negative = striped(i), value = items[i];
    }
    if (negative < TILE) raise(call, check, tile.first + negative, value);

    const i128 total = scan_tile(chain, index, index, items);
    if (index == blocks - 1 && threadIdx.x == 0 && (total < min_total || total > max_total)) {
      raise(call, check + 1, 0, total, max_total);
    }
    u64 wrong = count + 1;
    UNROLL for (u32 i = ITEMS; i-- > 0;) {
      const u64 at = tile.first + striped(i);
      if (at > count) continue;
      const auto [segment, within] = stride.divide(at);
      if (within == 0) offsets[segment] = items[i];
      if (claimed && claimed[at] != items[i]) wrong = at, value = items[i];
    }
    if (wrong <= count) raise(call, check + 2, wrong, claimed[wrong], value);
  }

  DEVICE void load(Tile tile, i64 (&items)[ITEMS]) const {
    u64 bits[ITEMS];
    lengths.load(tile, [](u32 i) { return striped(i); }, bits);
    FOR_ITEMS(i) items[i] = lengths.sign_extend(bits[i]);
  }

  DEVICE void run(const Call& call, u64 block) const {
    run(call, block, [&](Tile tile, i64(&items)[ITEMS]) { load(tile, items); });
  }
};
