#include "net/stream.h"

#include <poll.h>
#include <sys/socket.h>

#include <gtest/gtest.h>

#include "net/listener.h"
#include "net/socket.h"

namespace twostep::net {
namespace {

struct PatientReader final : Stream::Handler {
  void on_input() override {
    if (stream.input_ended()) loop.stop();
  }
  void on_failure(const Stream::Failure&) override {
    failed = true;
    loop.stop();
  }
  bool reads_after_write_error() const override { return true; }

  Loop loop;
  Stream stream{loop, this};
  bool failed = false;
};

bool becomes_ready(int socket, short events) {
  pollfd watched{.fd = socket, .events = events};
  return poll(&watched, 1, 20'000) == 1;
}

TEST(Stream, AResetThatAWriteFoundIsNoCleanEnd) {
  const auto listener = ListeningSocket::open(Endpoint{*IpAddress::parse("127.0.0.1"), 0}, false, {}).value();
  Descriptor peer = begin_connect(listener->address()).value();
  ASSERT_TRUE(becomes_ready(listener->fd(), POLLIN));
  PatientReader reader;
  reader.stream.adopt(Descriptor(accept4(listener->fd(), nullptr, nullptr, SOCK_NONBLOCK)));

  reset_on_close(peer.get());
  peer.close();
  ASSERT_TRUE(becomes_ready(reader.stream.socket(), POLLHUP));
  reader.stream.write(as_bytes("too late"));
  reader.stream.flush();
  ASSERT_TRUE(reader.stream.write_failed());

  reader.loop.run();
  EXPECT_TRUE(reader.failed);
  EXPECT_FALSE(reader.stream.input_ended());
}

}  // namespace
}  // namespace twostep::net
