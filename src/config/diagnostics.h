#pragma once

#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace twostep::config {

class Environment;

/// The main file of a configuration, or one that it includes.
struct File {
  std::string name;    // What messages call it.
  std::string folder;  // Absolute.
};

/// A place in a file. Lines and columns are counted from 1.
struct Position {
  size_t file = 0;  // In the order of reading.
  int line = 1;
  int column = 1;

  auto operator<=>(const Position&) const = default;
};

/// Errors or warnings about one configuration. A message that aliases repeat is kept once.
class Messages {
 public:
  static constexpr size_t kLimit = 200;

  void add(Position at, std::string text);

  bool empty() const { return messages_.empty(); }
  /// Whether further messages will be left out.
  bool full() const { return messages_.size() >= kLimit; }

  /// Each as "FILE:LINE:COLUMN: text", in the order of the files and with no secret from `environment`.
  std::vector<std::string> lines(std::span<const File> files, const Environment& environment) const;

 private:
  std::set<std::pair<Position, std::string>> messages_;
  bool overflowed_ = false;
};

}  // namespace twostep::config
