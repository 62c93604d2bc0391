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

/// A stream whose handshake always waits, and other costly work that is queued ahead of it.
class HandshakeQueue : public testing::Test, protected Deferred, protected tls::Handshake {
 protected:
  void SetUp() override {
    int ends[2];
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    peer_ = Descriptor(ends[0]);
    reader_.stream.adopt(Descriptor(ends[1]));
    reader_.loop.defer_costly(*this);
  }

  void run_deferred() override { order_.emplace_back("earlier work"); }

  tls::HandshakeStatus advance(Buffer& in, Buffer&, WallTime) override {
    order_.push_back("handshake:" + std::string(as_text(in.bytes())));
    reader_.loop.stop();
    return tls::HandshakeStatus::kWaiting;
  }
  std::unique_ptr<tls::Channel> take_channel() override { return nullptr; }
  std::string failure() const override { return {}; }

  PatientReader reader_;
  Descriptor peer_;
  std::vector<std::string> order_;
};

TEST_F(HandshakeQueue, AHelloThatWasAlreadyReadWaitsItsTurn) {
  reader_.stream.input().append("hello");
  reader_.stream.start_tls(*this);
  reader_.loop.run();
  EXPECT_EQ(order_, (std::vector<std::string>{"earlier work", "handshake:hello"}));
}

TEST_F(HandshakeQueue, AWokenHandshakeWaitsItsTurn) {
  reader_.stream.start_tls(*this);
  reader_.stream.resume_handshake();
  reader_.loop.run();
  EXPECT_EQ(order_, (std::vector<std::string>{"earlier work", "handshake:"}));
}

}  // namespace
}  // namespace twostep::net
