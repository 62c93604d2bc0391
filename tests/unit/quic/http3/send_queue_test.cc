#include "quic/http3/send_queue.h"

#include <deque>
#include <random>

#include <gtest/gtest.h>

#include "base/memory_tally.h"

namespace twostep::quic {
namespace {

TEST(SendQueue, KeepsBytesInOrderAndInPlaceUntilTheyAreAcknowledged) {
  std::mt19937 random(1);
  std::string text(1 << 20, 0);
  for (char& byte : text) byte = static_cast<char>(random());

  for (int round = 0; round < 200; ++round) {
    const size_t tally = memory_tally.buffers;
    const size_t scale = size_t{2} << round % 17;
    SendQueue queue;
    std::deque<Bytes> in_flight;
    size_t appended = 0;
    size_t taken = 0;
    size_t acknowledged = 0;
    for (int step = 0; step < 200 || acknowledged != appended; ++step) {
      const size_t action = random() % 3;
      if (action == 0 && step < 200) {
        const Bytes more = as_bytes(std::string_view(text).substr(appended, random() % scale));
        queue.append(more);
        appended += more.size();
      } else if (action == 1) {
        const Bytes piece = queue.take();
        ASSERT_EQ(piece.empty(), taken == appended);
        in_flight.push_back(piece);
        taken += piece.size();
      } else {
        size_t count = 0;
        for (size_t left = random() % (2 * scale); left != 0 && !in_flight.empty();) {
          Bytes& first = in_flight.front();
          const size_t part = std::min(left, first.size());
          ASSERT_EQ(text.compare(acknowledged + count, part, as_text(first.first(part))), 0);
          first = first.subspan(part);
          if (first.empty()) in_flight.pop_front();
          left -= part;
          count += part;
        }
        queue.acknowledge(count);
        acknowledged += count;
      }
      ASSERT_EQ(queue.untaken(), appended - taken);
      ASSERT_EQ(queue.held_bytes(), memory_tally.buffers - tally);
      ASSERT_LE(queue.held_bytes(), appended - acknowledged + 2 * SendQueue::kBlockSize);
    }
    EXPECT_EQ(queue.held_bytes(), 0);
  }
}

TEST(SendQueue, HoldsLittleForAShortBody) {
  SendQueue queue;
  queue.append(as_bytes("short"));
  EXPECT_LE(queue.held_bytes(), SendQueue::kBlockSize / 8);
}

}  // namespace
}  // namespace twostep::quic
