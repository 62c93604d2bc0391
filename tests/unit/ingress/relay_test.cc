#include "ingress/relay.h"

#include <gtest/gtest.h>

#include "base/buffer.h"

namespace twostep::ingress {
namespace {

enum class End : uint8_t { kNone, kProven, kUnproven };

struct FakeStream {
  Buffer& input() { return unread; }
  bool input_ended() const { return received_end != End::kNone; }
  bool input_end_unproven() const { return received_end == End::kUnproven; }
  void resume_reading() { ++resumes; }
  void write(Bytes data) { written += as_text(data); }
  size_t output_room() const { return room; }
  bool congested() const { return room == 0; }
  bool write_failed() const { return broken; }
  void end_output() { sent_end = End::kProven; }
  void end_output_unproven() { sent_end = End::kUnproven; }
  bool output_ended() const { return sent_end != End::kNone; }

  Buffer unread;
  std::string written;
  End received_end = End::kNone;
  End sent_end = End::kNone;
  size_t room = 100;
  int resumes = 0;
  bool broken = false;
};

class TunnelRelay : public testing::Test {
 protected:
  FakeStream client_;
  FakeStream backend_;
  Relay<FakeStream> upload_{client_, backend_};
  Relay<FakeStream> download_{backend_, client_};
};

TEST_F(TunnelRelay, PassesBytesAtThePaceOfItsSink) {
  client_.unread.append(as_bytes("hello"));
  EXPECT_EQ(upload_.pass_input(), 5U);
  EXPECT_EQ(backend_.written, "hello");
  EXPECT_TRUE(client_.unread.empty());

  backend_.room = 0;
  EXPECT_EQ(upload_.room(), 0U);
  EXPECT_EQ(download_.room(), 100U);
  upload_.resume();
  EXPECT_EQ(std::pair(client_.resumes, backend_.resumes), std::pair(1, 0));
}

TEST_F(TunnelRelay, EachDirectionEndsOnItsOwnOnceAllHasGone) {
  client_.unread.append(as_bytes("last"));
  client_.received_end = End::kProven;
  EXPECT_FALSE(upload_.is_over());
  backend_.room = 0;
  upload_.pass_input();
  EXPECT_EQ(backend_.sent_end, End::kProven);
  EXPECT_FALSE(upload_.is_over());
  backend_.room = 1;
  EXPECT_TRUE(upload_.is_over());
  EXPECT_FALSE(download_.is_over());
}

TEST_F(TunnelRelay, AnUnprovenEndStaysUnproven) {
  client_.received_end = End::kUnproven;
  upload_.pass_input();
  EXPECT_EQ(backend_.sent_end, End::kUnproven);
}

TEST_F(TunnelRelay, ALostSinkEndsOnlyItsOwnDirection) {
  backend_.broken = true;
  EXPECT_TRUE(upload_.is_over());
  EXPECT_FALSE(download_.is_over());
}

}  // namespace
}  // namespace twostep::ingress
