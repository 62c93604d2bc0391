#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace twostep::config {

/// A place in the file, counted from 1.
struct Position {
  int line = 1;
  int column = 1;

  auto operator<=>(const Position&) const = default;
};

/// Errors or warnings about one file. A message that aliases repeat is kept once.
class Messages {
 public:
  static constexpr size_t kLimit = 200;

  void add(Position at, std::string text);

  bool empty() const { return messages_.empty(); }
  /// Whether further messages will be left out.
  bool full() const { return messages_.size() >= kLimit; }

  /// Each as "FILE:LINE:COLUMN: text", in the order of the file.
  std::vector<std::string> lines(std::string_view file) const;

 private:
  std::set<std::pair<Position, std::string>> messages_;
  bool overflowed_ = false;
};

}  // namespace twostep::config
