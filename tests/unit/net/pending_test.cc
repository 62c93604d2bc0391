#include "net/pending.h"

#include <future>

#include <gtest/gtest.h>

namespace twostep::net {
namespace {

/// Runs the loop until all that has been posted to it so far has run.
void run_posted(Loop& loop) {
  loop.mailbox()->post([&] { loop.stop(); });
  loop.run();
}

TEST(Pending, CompletesOnlyFromTheLoopAndNotOnceItsHandleIsGone) {
  Loop loop;
  std::vector<int> outcomes;
  auto [pending, complete] = Completion<int>::make(loop, [&](int outcome) { outcomes.push_back(outcome); });
  complete(1);
  EXPECT_TRUE(outcomes.empty());
  run_posted(loop);
  complete(2);
  pending = {};
  run_posted(loop);
  EXPECT_EQ(outcomes, std::vector{1});
}

TEST(Pending, OffloadedWorkIsSkippedIfCancelledAndFailsIfThereIsNoRoom) {
  Loop loop;
  std::promise<void> begun;
  std::promise<void> go_on;
  std::string events;
  Background background(/*threads=*/1, /*queue_limit=*/2);
  const auto note = [&](const Result<char>& outcome) {
    events += outcome.value_or('!');
    if (outcome == 'c') loop.stop();
  };
  const auto slow = [&] {
    begun.set_value();
    go_on.get_future().wait();
    return Result<char>('a');
  };
  bool ran_cancelled = false;
  const auto unwanted = [&] {
    ran_cancelled = true;
    return Result<char>('b');
  };

  const Pending first = offload(loop, background, slow, note);
  begun.get_future().wait();
  offload(loop, background, unwanted, note).cancel();
  const Pending third = offload(loop, background, [] { return Result<char>('c'); }, note);
  const Pending refused = offload(loop, background, [] { return Result<char>('d'); }, note);
  EXPECT_EQ(events, "");
  go_on.set_value();
  loop.run();
  EXPECT_EQ(events, "!ac");
  EXPECT_FALSE(ran_cancelled);
}

}  // namespace
}  // namespace twostep::net
