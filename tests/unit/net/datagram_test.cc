#include <netinet/in.h>
#include <netinet/udp.h>
#include <poll.h>
#include <unistd.h>

#include <gtest/gtest.h>

#include "net/datagram_socket.h"
#include "net/socket.h"
#include "net/switchboard.h"

namespace twostep::net {
namespace {

using Datagrams = std::vector<std::string>;

struct UdpSocket {
  UdpSocket() {
    const NativeAddress native(Endpoint{*IpAddress::parse("127.0.0.1")});
    EXPECT_EQ(bind(fd.get(), native.get(), native.size), 0);
    address = local_endpoint(fd.get()).value();
  }

  bool is_readable() const {
    pollfd wanted{fd.get(), POLLIN};
    return poll(&wanted, 1, 20'000) == 1;
  }

  Descriptor fd{socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0)};
  Endpoint address;
};

class DatagramPair : public testing::Test {
 protected:
  // With GRO on loopback, what was sent in one call arrives in one piece.
  DatagramPair() { set_option(to.fd.get(), IPPROTO_UDP, UDP_GRO, 1); }

  void send_run() { writer.send({from.address, to.address}, as_bytes("onetwo3"), 3); }

  /// The size of the first message that waits.
  ssize_t peek() const { return to.is_readable() ? recv(to.fd.get(), nullptr, 0, MSG_PEEK | MSG_TRUNC) : -1; }

  void expect_run() {
    Datagrams arrived;
    while (arrived.size() < 3 && to.is_readable()) {
      reader.read(to.fd.get(), to.address, [&](const Path& path, Bytes datagram) {
        EXPECT_EQ(path, (Path{to.address, from.address}));
        arrived.emplace_back(as_text(datagram));
      });
    }
    EXPECT_EQ(arrived, (Datagrams{"one", "two", "3"}));
    EXPECT_FALSE(writer.blocked());
  }

  UdpSocket from, to;
  DatagramWriter writer{from.fd.get(), from.address};
  DatagramReader reader;
};

TEST_F(DatagramPair, CarriesARunInOneMessage) {
  send_run();
  EXPECT_EQ(peek(), 7);
  expect_run();
}

TEST_F(DatagramPair, SendsSinglyForGoodOnceOffloadIsRefused) {
  // Linux segments nothing that has no checksum.
  for (const int no_checksums : {1, 0}) {
    set_option(from.fd.get(), SOL_SOCKET, SO_NO_CHECK, no_checksums);
    send_run();
    EXPECT_EQ(peek(), 3);
    expect_run();
  }
}

TEST_F(DatagramPair, KeepsOffloadWhenAnAddressWasAtFault) {
  writer.send({from.address, {to.address.ip, 0}}, as_bytes("to port zero"), 3);
  send_run();
  EXPECT_EQ(peek(), 7);
  expect_run();
}

const Path kSomePath{{*IpAddress::parse("192.0.2.1"), 443}, {*IpAddress::parse("2001:db8::1"), 50'000}};

Datagrams collect(const Switchboard& switchboard, size_t worker) {
  Datagrams arrived;
  switchboard.collect(worker, [&](const Path& path, Bytes datagram) {
    EXPECT_EQ(path, kSomePath);
    arrived.emplace_back(as_text(datagram));
  });
  return arrived;
}

TEST(Switchboard, PassesDatagramsToTheWorkerOfThatNumber) {
  Switchboard switchboard;
  ASSERT_TRUE(switchboard.grow_to(2));
  const Switchboard copy = switchboard;
  const Datagrams sent = {"a", std::string(65'527, 'b')};
  for (const std::string& each : sent)
    EXPECT_TRUE(copy.forward(copy.number_of(1), kSomePath, as_bytes(each)));
  EXPECT_FALSE(copy.forward(copy.number_of(2), kSomePath, as_bytes("no such worker")));
  EXPECT_FALSE(copy.forward(copy.number_of(1) ^ 1, kSomePath, as_bytes("no such process")));
  ASSERT_TRUE(switchboard.grow_to(3));
  EXPECT_EQ(collect(switchboard, 0), Datagrams());
  EXPECT_EQ(collect(switchboard, 1), sent);
}

TEST(Switchboard, LosesWhatAFullInboxCannotTakeAndEmptiesItByTurns) {
  constexpr size_t kSent = 10'000;
  Switchboard switchboard;
  ASSERT_TRUE(switchboard.grow_to(1));
  const std::string datagram(1200, 'x');
  for (size_t i = 0; i < kSent; ++i) {
    ASSERT_TRUE(switchboard.forward(switchboard.number_of(0), kSomePath, as_bytes(datagram)));
  }
  const size_t first_turn = collect(switchboard, 0).size();
  size_t total = first_turn;
  while (const size_t more = collect(switchboard, 0).size()) total += more;
  EXPECT_LT(first_turn, total);
  EXPECT_LT(total, kSent);
}

TEST(Switchboard, ReachesAnEarlierProcessUntilThatExits) {
  std::optional<Switchboard> earlier(std::in_place);
  ASSERT_TRUE(earlier->grow_to(1));
  const uint32_t number = earlier->number_of(0);
  const auto inlet = earlier->inlets().at(number);
  Switchboard later;
  later.adopt(number, Descriptor(dup(inlet->get())));
  EXPECT_TRUE(later.forward(number, kSomePath, as_bytes("old")));
  EXPECT_EQ(collect(*earlier, 0), Datagrams{"old"});

  earlier.reset();
  EXPECT_FALSE(later.forward(number, kSomePath, as_bytes("late")));
  Switchboard latest;
  latest.adopt(number, Descriptor(dup(inlet->get())));
  EXPECT_EQ(latest.descriptors(), 0);
}

}  // namespace
}  // namespace twostep::net
