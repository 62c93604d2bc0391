#include "upstream/queue.h"

#include <map>
#include <string>

#include <gtest/gtest.h>

namespace twostep::upstream {
namespace {

/// Requests and servers are letters. Each server has one seat, and the line has three places.
class Queueing : public testing::Test {
 protected:
  using enum Queue::Ticket::Standing;

  Queue::Ticket::Standing ask(char request, std::string_view servers) {
    Queue::Wish wish{.seats_per_server = 1, .queue_size = 3};
    for (const char server : servers) wish.servers.push_back(&servers_[server]);
    const auto wake = [this, request] { woken_ += request; };
    return tickets_.try_emplace(request, queue_, wake).first->second.ask(std::move(wish));
  }

  void leave(char request) { tickets_.erase(request); }

  std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
  std::string woken_;
  std::map<char, int> servers_;
  std::map<char, Queue::Ticket> tickets_;
};

TEST_F(Queueing, SeatsGoInOrderOfArrivalAndTheLineIsBounded) {
  EXPECT_EQ(ask('a', "X"), kSeated);
  for (const char request : {'b', 'c', 'd', 'b'}) EXPECT_EQ(ask(request, "X"), kWaiting);
  EXPECT_EQ(ask('e', "X"), kQueueFull);
  leave('c');
  leave('a');
  EXPECT_EQ(ask('f', "X"), kWaiting);  // The seat is being kept for b.
  EXPECT_EQ(ask('b', "X"), kSeated);
  leave('b');
  leave('d');  // Without having taken the seat that was kept for it.
  EXPECT_EQ(woken_, "bdf");
  EXPECT_EQ(queue_->length(), 0U);
}

TEST_F(Queueing, ASeatGoesToTheFirstWhoWouldTakeIt) {
  EXPECT_EQ(ask('a', "XY"), kSeated);
  EXPECT_EQ(ask('b', "XY"), kSeated);
  EXPECT_EQ(tickets_.at('b').seat(), &servers_['Y']);
  EXPECT_EQ(ask('c', "X"), kWaiting);
  EXPECT_EQ(ask('d', "XY"), kWaiting);
  leave('b');
  EXPECT_EQ(woken_, "d");
}

TEST_F(Queueing, ARequestWhoseServerFailedGoesToTheFrontEvenOfAFullLine) {
  ask('a', "X");
  ask('b', "Y");
  for (const char request : {'c', 'd', 'e'}) ask(request, "Y");
  EXPECT_EQ(ask('a', "Y"), kWaiting);
  leave('b');
  EXPECT_EQ(woken_, "a");
}

}  // namespace
}  // namespace twostep::upstream
