#include "net/loop.h"

#include <list>
#include <string>
#include <thread>

#include <gtest/gtest.h>

namespace twostep::net {
namespace {

struct Chore final : Deferred {
  explicit Chore(std::function<void()> what) : action(std::move(what)) {}
  void run_deferred() override { action(); }
  std::function<void()> action;
};

TEST(Loop, RunsWorkOnceAndInOrderWithCostlyWorkLast) {
  Loop loop;
  std::string order;
  Chore first([&] { order += '1'; });
  Chore second([&] { order += '2'; });
  Chore costly([&] { order += 'c'; });
  Chore stop([&] { loop.stop(); });
  {
    Chore cancelled([&] { order += 'x'; });
    Chore cancelled_costly([&] { order += 'x'; });
    loop.defer(cancelled);
    loop.defer_costly(cancelled_costly);
  }
  for (Chore* chore : {&costly, &stop, &costly}) loop.defer_costly(*chore);
  for (Chore* chore : {&first, &second, &first}) loop.defer(*chore);
  loop.run();
  EXPECT_EQ(order, "12c");
}

TEST(Loop, WorkThatYieldsRunsAgainRightAfterTheNextHelloAndInTheSameTurn) {
  struct Hello final : Deferred {
    explicit Hello(std::string& log) : order(log) {}
    void run_deferred() override { order += 'h'; }
    bool answers_hello() const override { return true; }
    std::string& order;
  };
  Loop loop;
  std::string order;
  Hello hello(order);
  Chore other([&] { order += 'o'; });
  Chore yielding([&] {
    order += loop.yield_to_next_hello(yielding) ? 'y' : 's';
    loop.stop();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));  // Past the turn's share.
  });
  for (Deferred* work : std::initializer_list<Deferred*>{&yielding, &other, &hello}) loop.defer_costly(*work);
  loop.run();
  EXPECT_EQ(order.substr(0, 3), "yhs");
  EXPECT_FALSE(hello.scheduled());
}

TEST(Loop, HandlesEventsDuringABurstOfCostlyWork) {
  constexpr int kBurst = 200;
  Loop loop;
  int done = 0;
  std::list<Chore> burst;
  for (int i = 0; i < kBurst; ++i) {
    loop.defer_costly(burst.emplace_back([&] {
      if (++done == 1) loop.mailbox()->post([&] { loop.stop(); });
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }));
  }
  loop.run();
  EXPECT_GE(done, 1);
  EXPECT_LT(done, kBurst);
}

}  // namespace
}  // namespace twostep::net
