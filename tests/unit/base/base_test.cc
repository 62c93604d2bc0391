#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <future>
#include <latch>

#include <gtest/gtest.h>

#include "base/address.h"
#include "base/background.h"
#include "base/buffer.h"
#include "base/file.h"
#include "base/host_map.h"
#include "base/memory_tally.h"
#include "base/temp_folder.h"
#include "base/text.h"

namespace twostep {
namespace {

IpAddress ip(std::string_view text) { return IpAddress::parse(text).value(); }

TEST(Text, QuoteLeavesOnlyPrintableAscii) {
  EXPECT_EQ(quote(std::string_view("a\"\\\n\0\xff", 6)), R"("a\"\\\x0a\x00\xff")");
}

TEST(Text, TrimsBothEnds) {
  EXPECT_EQ(trim(" \ta b\r\n"), "a b");
  EXPECT_EQ(trim(" \n"), "");
}

TEST(Text, ANumberMustFillItsTextAndFitItsType) {
  EXPECT_EQ(parse_number<uint16_t>("65535"), 65535);
  for (const char* bad : {"", "65536", "-1", "+1", " 1", "1x"})
    EXPECT_FALSE(parse_number<uint16_t>(bad)) << bad;
}

TEST(Text, NearestFindsTyposAndNothingElse) {
  constexpr std::array<std::string_view, 4> kWords = {"upstream", "upstreams", "tls", "certificates"};
  EXPECT_EQ(nearest("upstrem", kWords), "upstream");
  EXPECT_EQ(nearest("Upstreams", kWords), "upstreams");
  EXPECT_EQ(nearest("tsl", kWords), "tls");
  EXPECT_EQ(nearest("cert", kWords), "certificates");
  EXPECT_FALSE(nearest("backend", kWords));
  EXPECT_FALSE(nearest("", kWords));
}

TEST(HostMap, AWildcardStandsForOneLabelAndLosesToAnExactName) {
  HostMap<int> map;
  map["*.Example.test."] = 1;
  map["www.example.test"] = 2;
  EXPECT_EQ(*map.find("a.example.test"), 1);
  EXPECT_EQ(*map.find("www.example.test"), 2);
  for (const char* host : {"example.test", ".example.test", "a.b.example.test"})
    EXPECT_FALSE(map.find(host)) << host;
}

TEST(Address, PrintsWhatItParses) {
  for (const char* text : {"0.0.0.0", "255.255.255.255", "10.0.20.3", "::", "2001:db8::1"}) {
    EXPECT_EQ(ip(text).to_string(), text);
  }
  EXPECT_EQ(ip("::ffff:192.0.2.1"), ip("192.0.2.1"));
  for (const char* bad : {"", "1.2.3", "1.2.3.256", "010.0.0.1", "[::1]", "1.2.3.4 "}) {
    EXPECT_FALSE(IpAddress::parse(bad)) << bad;
  }
  EXPECT_FALSE(IpAddress::parse(std::string_view("1.2.3.4\0x", 9)));
}

TEST(Address, SurvivesTheNativeForm) {
  for (const Endpoint& endpoint : {Endpoint{ip("192.0.2.1"), 443}, Endpoint{ip("2001:db8::1"), 8443}}) {
    EXPECT_EQ(NativeAddress(endpoint).endpoint(), endpoint);
  }
  EXPECT_EQ(to_string(Endpoint{ip("::1"), 80}), "[::1]:80");
  EXPECT_FALSE(NativeAddress(UnixPath{"/run/a"}).endpoint());
  EXPECT_EQ(NativeAddress(UnixPath{std::string(108, 'a')}).size, 0U);
}

TEST(Network, HoldsExactlyItsBlock) {
  const auto holds = [](const char* block, const char* address) {
    return Network::parse(block).value().contains(ip(address));
  };
  EXPECT_TRUE(holds("172.16.0.0/12", "172.31.255.255"));
  EXPECT_FALSE(holds("172.16.0.0/12", "172.32.0.0"));
  EXPECT_TRUE(holds("2001:db8::/33", "2001:db8:7fff::1"));
  EXPECT_FALSE(holds("2001:db8::/33", "2001:db8:8000::"));
  EXPECT_TRUE(holds("192.0.2.1", "192.0.2.1"));
  EXPECT_FALSE(holds("192.0.2.1", "192.0.2.0"));
  EXPECT_TRUE(holds("0.0.0.0/0", "8.8.8.8"));
  EXPECT_FALSE(holds("0.0.0.0/0", "::1"));
  EXPECT_FALSE(holds("::/0", "8.8.8.8"));
}

TEST(Network, RefusesWhatIsAmbiguous) {
  for (const char* bad : {"10.0.0.0/33", "::/129", "10.0.0.0/", "10.0.0.0/-1", "example.test"}) {
    EXPECT_FALSE(Network::parse(bad)) << bad;
  }
  EXPECT_EQ(
      Network::parse("10.1.2.3/8").error(),
      R"("10.1.2.3/8" has bits set beyond its prefix; write 10.0.0.0/8 for the block or 10.1.2.3 for the one address)");
}

TEST(Buffer, MoveAssignmentReturnsTheOldStorageAtOnce) {
  Buffer source;
  source.append("new");
  const size_t borrowed = memory_tally.buffers;
  Buffer target;
  target.append("old");
  target = std::move(source);
  EXPECT_EQ(as_text(target.bytes()), "new");
  EXPECT_TRUE(source.empty());  // NOLINT(bugprone-use-after-move)
  EXPECT_EQ(memory_tally.buffers, borrowed);
}

TEST(Descriptor, MoveAssignmentClosesTheOldOneAtOnce) {
  Descriptor source(open("/dev/null", O_RDONLY));
  Descriptor target(open("/dev/null", O_RDONLY));
  const int moved = source.get();
  const int replaced = target.get();
  target = std::move(source);
  EXPECT_EQ(target.get(), moved);
  EXPECT_FALSE(source);  // NOLINT(bugprone-use-after-move)
  EXPECT_NE(fcntl(moved, F_GETFD), -1);
  EXPECT_EQ(fcntl(replaced, F_GETFD), -1);
}

TEST(File, IsReadUpToTheLimit) {
  const TempFolder folder;
  const std::string path = folder.write("a", "12345");
  EXPECT_EQ(read_file(path, 5).value(), "12345");
  EXPECT_FALSE(read_file(path, 4));
  EXPECT_FALSE(read_file("/dev/zero", 100'000));
  EXPECT_FALSE(read_file(folder.path(), 100'000));
  EXPECT_EQ(read_file(folder / "b", 5).error(),
            "cannot read " + folder / "b" + ": No such file or directory");
}

TEST(File, APipeWithoutAWriterDoesNotHang) {
  const TempFolder folder;
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_EQ(read_file(folder / "pipe", 5).value(), "");
}

TEST(Background, RunsJobsSideBySideAndBoundsItsQueue) {
  std::latch started(2);
  std::latch release(1);
  std::promise<bool> takes_signals;
  Background background(2, 2);
  for (int i = 0; i < 2; ++i) {
    ASSERT_TRUE(background.submit([&] {
      started.count_down();
      release.wait();
    }));
  }
  started.wait();
  EXPECT_TRUE(background.submit([] {}));
  EXPECT_TRUE(background.submit([&] {
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
    takes_signals.set_value(sigismember(&blocked, SIGTERM) == 0);
  }));
  EXPECT_FALSE(background.submit([] {}));
  release.count_down();
  EXPECT_FALSE(takes_signals.get_future().get());
}

}  // namespace
}  // namespace twostep
