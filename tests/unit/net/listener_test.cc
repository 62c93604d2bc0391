#include "net/listener.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <vector>

#include <gtest/gtest.h>

namespace twostep::net {
namespace {

Endpoint endpoint(const char* ip, uint16_t port = 0) { return {*IpAddress::parse(ip), port}; }

uint16_t port_of(const ListeningSocket::Shared& socket) { return std::get<Endpoint>(socket->address()).port; }

ListeningSocket::Shared listen_on(const SocketAddress& address, bool both_families = false) {
  return ListeningSocket::open(address, both_families).value();
}

/// No descriptor if the connection is refused.
Descriptor connect_to(const SocketAddress& address) {
  const NativeAddress native(address);
  Descriptor client(socket(native.storage.ss_family, SOCK_STREAM, 0));
  return connect(client.get(), native.get(), native.size) == 0 ? std::move(client) : Descriptor();
}

std::string refusal(const SocketAddress& address) {
  const auto socket = ListeningSocket::open(address, false);
  return socket ? "none" : socket.error();
}

class UnixListener : public testing::Test {
 protected:
  ~UnixListener() override { unlink(file.path.c_str()); }

  UnixPath file{fmt::format("{}listener-{}.sock", testing::TempDir(), getpid())};
};

TEST(Listener, ASecondCopyCannotBind) {
  const auto first = listen_on(endpoint("127.0.0.1"));
  EXPECT_NE(refusal(first->address()).find("already in use"), std::string::npos);
}

TEST(Listener, AnAddressMayWidenBesideTheOutgoingSocketAndIsThenExclusive) {
  ListeningSocket::Shared narrow = listen_on(endpoint("127.0.0.1"));
  const Endpoint any = endpoint("0.0.0.0", port_of(narrow));
  const auto wide = ListeningSocket::open(any, false, {&narrow, 1});
  ASSERT_TRUE(wide) << wide.error();
  narrow.reset();
  EXPECT_TRUE(connect_to(endpoint("127.0.0.1", any.port)));
  EXPECT_NE(refusal(any), "none");
}

TEST(Listener, OutgoingSocketsDoNotOpenTheWayToAStrangersPort) {
  const auto stranger = listen_on(endpoint("127.0.0.1"));
  const auto outgoing = listen_on(endpoint("127.0.0.1"));
  EXPECT_FALSE(ListeningSocket::open(stranger->address(), false, {&outgoing, 1}));
}

TEST(Listener, AnIpv6WildcardTakesIpv4OnlyWhenAsked) {
  if (refusal(endpoint("::1")) != "none") GTEST_SKIP() << "no IPv6";
  const auto both = listen_on(endpoint("::"), true);
  EXPECT_TRUE(connect_to(endpoint("127.0.0.1", port_of(both))));
  EXPECT_TRUE(connect_to(endpoint("::1", port_of(both))));
  const auto only_v6 = listen_on(endpoint("::"));
  EXPECT_EQ(refusal(endpoint("127.0.0.1", port_of(only_v6))), "none");

  for (const auto& [socket, both_families] : {std::pair(both, true), std::pair(only_v6, false)}) {
    const ListeningSocket inherited{Descriptor(dup(socket->fd()))};
    EXPECT_TRUE(inherited.serves(socket->address(), both_families));
    EXPECT_FALSE(inherited.serves(socket->address(), !both_families));
  }
}

TEST(Listener, PortZeroIsKnownByBothItsNames) {
  const auto socket = listen_on(endpoint("127.0.0.1"));
  EXPECT_TRUE(socket->serves(endpoint("127.0.0.1"), false));
  EXPECT_TRUE(socket->serves(endpoint("127.0.0.1", port_of(socket)), false));
  EXPECT_FALSE(socket->serves(endpoint("127.0.0.2"), false));
}

TEST_F(UnixListener, ReplacesAStaleSocketAndRemovesItsOwn) {
  listen_on(file)->set_owns_file(false);
  ASSERT_TRUE(std::filesystem::exists(file.path));
  auto socket = listen_on(file);
  EXPECT_TRUE(connect_to(file));
  socket.reset();
  EXPECT_FALSE(std::filesystem::exists(file.path));
}

TEST_F(UnixListener, LeavesALiveSocketAlone) {
  const auto first = listen_on(file);
  EXPECT_NE(refusal(file).find("taken"), std::string::npos);
  EXPECT_TRUE(connect_to(file));
}

TEST_F(UnixListener, LeavesAnOrdinaryFileAlone) {
  std::ofstream(file.path) << "data";
  EXPECT_NE(refusal(file).find("taken"), std::string::npos);
  EXPECT_EQ(std::filesystem::file_size(file.path), 4);
}

TEST(Acceptor, TakesAFewEachTurnAndTheyInheritNoDelay) {
  const auto socket = listen_on(endpoint("127.0.0.1"));
  std::vector<Descriptor> clients(5);
  for (Descriptor& client : clients) client = connect_to(socket->address());

  Loop loop;
  std::vector<Descriptor> accepted;
  const auto keep = [&](Descriptor client, std::optional<Endpoint> peer) {
    EXPECT_EQ(peer->ip.to_string(), "127.0.0.1");
    accepted.push_back(std::move(client));
    loop.stop();
  };
  Acceptor acceptor(loop, socket, 2, {.on_connection = keep});
  loop.run();
  EXPECT_EQ(accepted.size(), 2);
  acceptor.empty_queue();
  EXPECT_EQ(accepted.size(), 5);

  int no_delay = 0;
  socklen_t size = sizeof no_delay;
  getsockopt(accepted.back().get(), IPPROTO_TCP, TCP_NODELAY, &no_delay, &size);
  EXPECT_NE(no_delay, 0);
}

}  // namespace
}  // namespace twostep::net
