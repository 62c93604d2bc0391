#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/host_map.h"
#include "base/result.h"
#include "config/diagnostics.h"
#include "config/replies.h"
#include "config/yaml/document.h"

namespace twostep::tls {
class CaBundle;
class ClientTrust;
}  // namespace twostep::tls

// Typed access to a document. A fault is reported where it stands and reading goes on, so that one run
// finds them all.
namespace twostep::config {

/// A file or folder that is read again on every reload.
struct Input {
  std::string path;
  Position at;
};

/// What all the values of one configuration share.
struct Reading {
  std::vector<File> files;
  std::shared_ptr<Environment> environment = std::make_shared<Environment>();
  Messages errors;
  Messages warnings;
  std::vector<Input> inputs;
  std::vector<Input> listed_folders;  // Those that `include` looks through.
  std::vector<Input> output_folders;  // Those that are made and written as the serving user.
  StringMap<Page> pages;              // By path, so that each is held once.
  StringMap<std::shared_ptr<const tls::CaBundle>> authorities;  // By path, so that each is parsed once.
  StringMap<std::shared_ptr<tls::ClientTrust>> client_trusts;   // Likewise, by the paths of both files.
  std::deque<YamlNode> made_nodes;  // Words cut from scalars, and what includes have added to.
};

/// The value of a key, or an item of a list. It may be absent; reading it then yields nothing.
class Value {
 public:
  Value(Reading& reading, std::string_view key, const YamlNode* node, Position key_at)
      : reading_(&reading), key_(key), node_(node), key_at_(key_at) {
    if (EnvVariable* source = variable()) source->keys.emplace(key);
  }

  explicit operator bool() const { return node_ != nullptr; }
  bool is(YamlNode::Kind kind) const { return node_ != nullptr && node_->kind == kind; }

  bool is_empty_string() const { return is(YamlNode::Kind::kScalar) && node_->text.empty(); }
  /// Whether it is `false`, `off` or `no`; and `true`, `on` or `yes`.
  bool is_off() const;
  bool is_on() const;

  Reading& reading() const { return *reading_; }
  const YamlNode* node() const { return node_; }
  std::string_view key() const { return key_; }
  /// Where a scalar stands; for anything else, where its key does.
  Position at() const { return is(YamlNode::Kind::kScalar) ? node_->at : key_at_; }
  /// What a message about this value calls another place: "line 5", or "line 5 of sites/shop.yaml".
  std::string line_of(Position other) const;

  /// `path` made absolute, from the folder of this value's file. Links stay, because renewals swap them.
  std::string resolve(std::string_view path) const;

  template <typename... Args>
  void error(fmt::format_string<Args...> format, Args&&... args) const {
    reading_->errors.add(message_place(), fmt::format(format, std::forward<Args>(args)...));
  }
  template <typename... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) const {
    reading_->warnings.add(message_place(), fmt::format(format, std::forward<Args>(args)...));
  }

  /// The value in `result`; or nothing, with the failure reported here.
  template <typename T>
  std::optional<T> take(Result<T> result) const {
    if (result) return std::move(*result);
    error("{}: {}", key_, result.error());
    return std::nullopt;
  }

  /// A scalar that is not empty.
  std::optional<std::string_view> text() const;

  /// Sets `out` to what `parse`, a function from text to a `Result`, makes of a scalar. False if it did not.
  template <typename T, typename Parse>
  bool read(T& out, Parse parse) const {
    const auto scalar = text();
    if (!scalar) return false;
    auto parsed = parse(*scalar);
    if (parsed) {
      note_normal_form(*parsed);
      out = static_cast<T>(std::move(*parsed));
    } else {
      error("{}: {}", key_, parsed.error());
    }
    return parsed.has_value();
  }

  /// Tells how the value will be printed, so that one from the environment is recognized. `read` does this
  /// for strings and for whatever has a `to_string`.
  template <typename T>
  void note_normal_form(const T& parsed) const {
    if (variable() == nullptr) return;
    if constexpr (std::is_convertible_v<T, std::string_view>) {
      variable()->add_spelling(parsed);
    } else if constexpr (requires { parsed.to_string(); }) {
      variable()->add_spelling(parsed.to_string());
    }
  }

  /// Sets `out` to the enumerator whose name, in `names`, the scalar is.
  template <typename Enum>
  bool choose(Enum& out, std::span<const std::string_view> names) const {
    return read(out, [&](std::string_view word) { return find_name(word, names); });
  }

  /// Sets `out` to the absolute path of a file or a folder that exists.
  bool read_file_path(std::string& out) const;
  bool read_folder_path(std::string& out) const;
  /// The same for a file that will be written, whose folder must exist.
  bool read_output_path(std::string& out) const;

  std::vector<Value> items() const;
  /// The same, but an empty list is an error with this remedy.
  std::vector<Value> some_items(std::string_view remedy) const;
  /// The same as `items` for a list of maps, of which `example` is one.
  std::vector<Value> maps(std::string_view example) const;
  /// The items of a list, or of one line as other servers write it: scalars are cut at white space, commas,
  /// semicolons and `more_separators`. To have none is an error with this remedy.
  std::vector<Value> words(std::string_view remedy, std::string_view more_separators = "") const;

  /// The same, but it may be absent, `off` or an empty list.
  std::vector<Value> words_if_any() const;

  /// What `parse` makes of each of `items`.
  template <typename T, typename Parse>
  static std::vector<T> read_each(const std::vector<Value>& items, Parse parse) {
    std::vector<T> all;
    for (const Value& item : items) {
      if (T one{}; item.read(one, parse)) all.push_back(std::move(one));
    }
    return all;
  }

  /// The entries of a map whose keys the operator names.
  std::vector<Value> entries() const;

 private:
  friend class Section;

  EnvVariable* variable() const { return node_ != nullptr ? node_->variable : nullptr; }
  Position message_place() const;
  static Result<size_t> find_name(std::string_view word, std::span<const std::string_view> names);
  bool read_input_path(std::string& out, bool folder) const;

  Reading* reading_;
  std::string_view key_;
  const YamlNode* node_;
  Position key_at_;
};

/// A map with fixed keys. When it goes, it reports the keys that nobody asked for and the required ones
/// that are missing, so a key cannot be accepted without being read.
class Section {
 public:
  explicit Section(const Value& value);
  ~Section();
  Section(const Section&) = delete;
  Section& operator=(const Section&) = delete;

  Value operator[](std::string_view key);

  /// The same, but its absence is an error that shows `example` as its value.
  Value require(std::string_view key, std::string_view example);

  /// Makes each of `keys` an error, because it has no effect `where`, such as "in tcp mode".
  void refuse(std::initializer_list<std::string_view> keys, std::string_view where);

  /// Lets `fallback` stand in for its key. This section's own value, unless it is `off`, becomes what `merge`
  /// makes of it. A fallback, or an `off` that undoes one, may be refused or left unread without an error.
  void inherit(const Value& fallback, const std::function<Value(const Value& own)>& merge);

  /// Whether that key has such a fallback, or such an `off`.
  bool inherits(std::string_view key) const;

  /// Lets keys that start with `prefix` hold anything.
  void ignore(std::string_view prefix);

 private:
  struct Missing {
    std::string_view key;
    std::string_view example;
  };

  /// Removes `key` from the unread entries.
  Value extract(std::string_view key);
  void report_unknown(const Value& entry);

  Value value_;
  std::vector<Value> unread_;
  std::vector<Value> inherited_;
  std::vector<std::string_view> known_;
  std::vector<Missing> missing_;
};

/// "a, b or c".
std::string alternatives(std::span<const std::string_view> words);

}  // namespace twostep::config
