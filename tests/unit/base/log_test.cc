#include "base/log.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cmath>
#include <sstream>
#include <thread>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "base/line_writer.h"
#include "base/temp_folder.h"

namespace twostep::log {
namespace {

constexpr size_t kTimeSize = sizeof "2006-01-02T15:04:05.000Z ";

void wait_for_lines() { LineWriter::flush_all(Clock::now() + std::chrono::minutes(1)); }

std::vector<std::string> split_lines(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

std::vector<std::string> captured_lines() {
  wait_for_lines();
  wait_for_lines();  // For what the writers logged meanwhile.
  return split_lines(testing::internal::GetCapturedStderr());
}

std::string without_time(const std::string& line) { return line.substr(kTimeSize - 1); }

class LogSink : public testing::Test {
 protected:
  std::vector<std::string> lines_of(std::string_view name) const {
    wait_for_lines();
    return split_lines(read_file(folder_ / name, 1 << 24).value());
  }

  /// The reading end of a named pipe called "pipe".
  Descriptor make_pipe() const {
    ::mkfifo((folder_ / "pipe").c_str(), 0600);
    return Descriptor(::open((folder_ / "pipe").c_str(), O_RDONLY | O_NONBLOCK));
  }

  TempFolder folder_;
  std::shared_ptr<Sink> sink_ = Sink::open(folder_ / "log").value();
};

TEST_F(LogSink, TextCannotBeMadeToHoldAnotherLineOrField) {
  sink_->write(Format::kText, {{"path", "/a"},
                               {"agent", "x status=1\n\x1b"},
                               {"host", ""},
                               {"bytes", uint64_t{7}},
                               {"seconds", 0.25}});
  EXPECT_EQ(without_time(lines_of("log").at(0)),
            R"(path=/a agent="x status=1\x0a\x1b" host="" bytes=7 seconds=0.25)");
}

TEST_F(LogSink, JsonStaysValidWhateverTheBytes) {
  std::string every_byte;
  for (int byte = 0; byte < 256; ++byte) every_byte += static_cast<char>(byte);
  sink_->write(Format::kJson,
               {{"all", every_byte}, {"cut", "caf\xc3"}, {"good", "caf\u00e9 \"x\""}, {"nan", std::nan("")}});
  const auto line = nlohmann::json::parse(lines_of("log").at(0));
  EXPECT_EQ(line["cut"], "caf\ufffd");
  EXPECT_EQ(line["good"], "caf\u00e9 \"x\"");
  EXPECT_TRUE(line["nan"].is_null());

  tm time{};
  ASSERT_NE(strptime(line["time"].get<std::string>().c_str(), "%FT%T.", &time), nullptr);
  EXPECT_NEAR(std::difftime(timegm(&time), std::time(nullptr)), 0, 600);
}

TEST_F(LogSink, KeepsEveryLineOfEveryThreadWholeAndInOrderEvenOnceItIsGone) {
  constexpr uint64_t kThreads = 70;  // More than there are lanes.
  constexpr uint64_t kLines = 500;
  {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (uint64_t id = 0; id < kThreads; ++id) {
      threads.emplace_back([this, id] {
        for (uint64_t n = 0; n < kLines; ++n) sink_->write(Format::kJson, {{"id", id}, {"n", n}});
      });
    }
  }
  sink_.reset();
  std::vector<uint64_t> counts(kThreads);
  for (const std::string& text : lines_of("log")) {
    const auto line = nlohmann::json::parse(text);
    ASSERT_EQ(line["n"].get<uint64_t>(), counts.at(line["id"].get<size_t>())++);
  }
  EXPECT_EQ(counts, std::vector(kThreads, kLines));
}

TEST_F(LogSink, FollowsARotation) {
  sink_->write(Format::kText, {{"n", "1"}});
  wait_for_lines();
  std::filesystem::rename(folder_ / "log", folder_ / "log.1");
  sink_->reopen();
  sink_->write(Format::kText, {{"n", "2"}});
  EXPECT_EQ(lines_of("log.1").size(), 1U);
  EXPECT_EQ(without_time(lines_of("log").at(0)), "n=2");
}

TEST_F(LogSink, DropsLinesForAStalledPipeAndOutlivesItsClosing) {
  Descriptor reader = make_pipe();
  const auto sink = Sink::open(folder_ / "pipe").value();
  const std::string filler(1000, 'x');
  const size_t count = 3 * LineWriter::kQueueLimit / filler.size();
  for (size_t i = 0; i < count; ++i) sink->write(Format::kText, {{"filler", filler}});
  const uint64_t dropped_while_stalled = sink->dropped_lines();
  EXPECT_GT(dropped_while_stalled, 0U);
  EXPECT_GT(count - dropped_while_stalled, count * 3 / 10) << "one thread may fill the whole queue";

  testing::internal::CaptureStderr();
  reader.close();
  EXPECT_TRUE(captured_lines().at(0).ends_with(R"(cause="Broken pipe")"));
  EXPECT_GT(sink->dropped_lines(), dropped_while_stalled);
}

TEST_F(LogSink, ReportsADiskThatKeepsFillingOnceAndStartsAFreshLineEachTime) {
  testing::internal::CaptureStderr();
  // The size limit holds for the captured report too, so it must be well above that.
  sink_->write(Format::kText, {{"filler", std::string(5000, 'x')}});
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  for (int round = 0; round < 3; ++round) {
    wait_for_lines();
    const rlimit full{std::filesystem::file_size(folder_ / "log") + 10, usual.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &full);
    sink_->write(Format::kText, {{"n", "1"}});
    sink_->write(Format::kText, {{"n", "2"}});
    wait_for_lines();
    ::setrlimit(RLIMIT_FSIZE, &usual);
    sink_->write(Format::kText, {{"n", "3"}});
    EXPECT_EQ(without_time(lines_of("log").back()), "n=3");
  }
  const auto reports = captured_lines();
  EXPECT_EQ(sink_->dropped_lines(), 6U);
  ASSERT_EQ(reports.size(), 1U);
  EXPECT_TRUE(reports[0].ends_with(R"(cause="File too large")")) << reports[0];
}

TEST_F(LogSink, SaysWhyItCannotOpen) {
  EXPECT_EQ(Sink::open(folder_ / "a/b").error(),
            "cannot open the log " + folder_ / "a/b" + ": No such file or directory");
}

TEST(ProcessLog, HonoursLevelAndFormat) {
  testing::internal::CaptureStderr();
  configure(Level::kWarning, Format::kText);
  info("hidden");
  warning("two\nlines", {{"peer", "a"}});
  configure(Level::kInfo, Format::kJson);
  info("shown");
  configure(Level::kInfo, Format::kText);
  const auto lines = captured_lines();
  ASSERT_EQ(lines.size(), 2U);
  EXPECT_EQ(without_time(lines[0]), "warning two lines peer=a");
  EXPECT_TRUE(lines[1].ends_with(R"(Z","level":"info","message":"shown"})")) << lines[1];
}

TEST(ProcessLog, KeepsItsOrderAcrossThreads) {
  testing::internal::CaptureStderr();
  for (int i = 0; i < 50; ++i) {
    info("before");
    std::thread([] { info("after"); }).join();
  }
  const auto lines = captured_lines();
  ASSERT_EQ(lines.size(), 100U);
  for (size_t i = 0; i < lines.size(); ++i) {
    EXPECT_EQ(without_time(lines[i]), i % 2 == 0 ? "info before" : "info after");
  }
}

TEST(ProcessLog, AThrottleCountsWhatItLeavesOut) {
  testing::internal::CaptureStderr();
  Throttle throttle;
  const Instant now = Clock::now();
  for (int i = 0; i < 25; ++i) throttle.write(now, Level::kError, "flood");
  throttle.write(now + std::chrono::seconds(1), Level::kError, "later");
  const auto lines = captured_lines();
  ASSERT_EQ(lines.size(), 11U);
  EXPECT_EQ(without_time(lines.back()), "error later left_out=15");
}

}  // namespace
}  // namespace twostep::log
