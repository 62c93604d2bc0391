#pragma once

#include <deque>
#include <list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "config/diagnostics.h"

namespace twostep::config {

/// One `!env NAME`, and what its readers have made of it.
struct EnvVariable {
  const std::string& value() const { return spellings.front(); }

  void add_spelling(std::string_view text);

  /// The record of one word of a value that is read as a list.
  EnvVariable& word(std::string_view text);

  std::string name;
  std::string folder;  // Where a relative path starts, if not at its file's folder.
  Position at;
  std::vector<std::string> spellings;       // The value, and then its normal forms.
  std::set<std::string, std::less<>> keys;  // Those that it was read under.
  std::list<EnvVariable> words;
  bool is_key = false;
  bool is_secret = true;  // False if the value is a commonplace, or is in the files anyway.
};

/// The values that a configuration takes from the environment. Any may be a secret, so all that twostep says
/// of a configuration passes through `conceal`, and no section's reader has to think of it.
class Environment {
 public:
  /// Reads what `!env` is followed by: "NAME", or "NAME from FOLDER". The variable lives as long as this.
  Result<EnvVariable*> read(std::string_view reference, Position at);

  /// Notes text that the operator has written openly.
  void note_public(std::string_view text);

  /// Notes that messages at this place are about such text, and so quote that.
  void note_literal(Position at) { literals_.insert(at); }

  /// `message` with `$NAME` for each secret. If it is about a value from the environment, which stands `at`
  /// that place, then whatever might be a piece of that value goes too.
  std::string conceal(std::string message, std::optional<Position> at = {}) const;

  /// Whether `text` is the value of a variable that was read under `key`.
  bool supplied(std::string_view key, std::string_view text) const;

  const std::deque<EnvVariable>& variables() const { return variables_; }

 private:
  std::deque<EnvVariable> variables_;
  std::set<Position> literals_;
};

/// Where `part` first is in `text`, from `start` on and in any case; or `npos`.
size_t find_ignoring_case(std::string_view text, std::string_view part, size_t start = 0);

}  // namespace twostep::config
