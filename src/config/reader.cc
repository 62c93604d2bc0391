#include "config/reader.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <iterator>
#include <sstream>

#include <fmt/format.h>

#include "base/text.h"
#include "config/scalars.h"

namespace twostep::config {

using Kind = YamlNode::Kind;

namespace {

std::vector<std::string> split_words(std::string text, std::string_view more_separators = "") {
  std::ranges::replace_if(
      text, [&](char c) { return c == ',' || c == ';' || more_separators.find(c) != std::string_view::npos; },
      ' ');
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

std::string to_yaml_list(const std::string& line) {
  std::vector<std::string> words = split_words(line);
  std::ranges::transform(words, words.begin(), quote);
  return fmt::format("[{}]", fmt::join(words, ", "));
}

}  // namespace

std::string alternatives(std::span<const std::string_view> words) {
  std::string text;
  for (size_t i = 0; i < words.size(); ++i) {
    if (i > 0) text += i + 1 < words.size() ? ", " : " or ";
    text += words[i];
  }
  return text;
}

Position Value::message_place() const {
  if (is(Kind::kScalar) && variable() == nullptr) reading_->environment->note_literal(at());
  return at();
}

std::string Value::line_of(Position other) const {
  if (other.file == at().file) return fmt::format("line {}", other.line);
  return fmt::format("line {} of {}", other.line, reading_->files[other.file].name);
}

std::string Value::resolve(std::string_view path) const {
  if (path.starts_with('/')) return std::string(path);
  if (path.starts_with("./")) path.remove_prefix(2);
  std::string folder = reading_->files[at().file].folder;
  if (EnvVariable* source = variable()) {
    if (source->folder.empty()) source->folder = folder;
    folder = source->folder;
  }
  std::string resolved = fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", path);
  note_normal_form(resolved);
  return resolved;
}

bool Value::is_off() const { return is(Kind::kScalar) && parse_flag(node_->text) == Result<bool>(false); }
bool Value::is_on() const { return is(Kind::kScalar) && parse_flag(node_->text) == Result<bool>(true); }

std::optional<std::string_view> Value::text() const {
  if (node_ == nullptr || is(Kind::kBroken)) return std::nullopt;
  if (!node_->text.empty()) return node_->text;
  if (is(Kind::kList)) {
    error("{} takes one value, not a list; remove the brackets or dashes, or put the value in quotes", key_);
  } else if (is(Kind::kMap)) {
    error("{} takes one value, not a map; check the indentation, or put the value in quotes", key_);
  } else {
    error("{} has an empty value; write one, or remove it", key_);
  }
  return std::nullopt;
}

Result<size_t> Value::find_name(std::string_view word, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, to_lower(word));
  if (found == names.end()) return fail("unknown value {}; write {}", quote(word), alternatives(names));
  return found - names.begin();
}

bool Value::read_input_path(std::string& out, bool folder) const {
  const bool found = read(out, [&](std::string_view written) -> Result<std::string> {
    std::string path = resolve(written);
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) {
      return fail("cannot read {}: {}; {}", path, error_text(errno),
                  errno == EACCES ? "give this user access to its folders"
                                  : "create it or correct the path, which starts at this file's folder");
    }
    if (S_ISDIR(status.st_mode) == folder) return path;
    return folder ? fail("{} is not a folder; name a folder", path)
                  : fail("{} is a folder; name a file", path);
  });
  if (found) reading_->inputs.push_back({out, at()});
  return found;
}

bool Value::read_file_path(std::string& out) const { return read_input_path(out, false); }
bool Value::read_folder_path(std::string& out) const { return read_input_path(out, true); }

bool Value::read_output_path(std::string& out) const {
  return read(out, [&](std::string_view written) -> Result<std::string> {
    std::string path = resolve(written);
    const std::string parent = path.substr(0, path.rfind('/') + 1);
    struct stat status{};
    if (::stat(parent.c_str(), &status) != 0) {
      return fail("cannot write in {}: {}; create that folder or correct the path", parent,
                  error_text(errno));
    }
    if (::stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode))
      return fail("{} is a folder; name a file", path);
    return path;
  });
}

std::vector<Value> Value::items() const {
  std::vector<Value> items;
  if (is(Kind::kScalar)) error("{0} takes a list; write {0}: {1}", key_, to_yaml_list(node_->text));
  if (is(Kind::kMap)) error("{} takes a list, not a map; start each entry with a dash and a space", key_);
  if (!is(Kind::kList)) return items;
  items.reserve(node_->items.size());
  for (const YamlNode* item : node_->items) items.emplace_back(*reading_, key_, item, item->at);
  return items;
}

std::vector<Value> Value::some_items(std::string_view remedy) const {
  if (is(Kind::kNull) || (is(Kind::kList) && node_->items.empty())) error("{} is empty; {}", key_, remedy);
  return items();
}

std::vector<Value> Value::maps(std::string_view example) const {
  if (!is(Kind::kScalar)) return items();
  error("{0} takes a list of maps; write it like {0}: [{1}]", key_, example);
  return {};
}

std::vector<Value> Value::words(std::string_view remedy, std::string_view more_separators) const {
  std::vector<Value> words;
  for (const Value& line : is(Kind::kScalar) ? std::vector{*this} : some_items(remedy)) {
    if (!line.text()) continue;
    const std::vector<std::string> texts = split_words(line.node_->text, more_separators);
    if (texts.empty()) line.error("{} is empty; {}", key_, remedy);
    for (const std::string& text : texts) {
      EnvVariable* source = line.variable();
      if (source != nullptr && texts.size() > 1) source = &source->word(text);
      const YamlNode& word = reading_->made_nodes.emplace_back(
          YamlNode{.kind = Kind::kScalar, .at = line.at(), .text = text, .variable = source});
      words.emplace_back(*reading_, key_, &word, word.at);
    }
  }
  return words;
}

std::vector<Value> Value::words_if_any() const {
  if (node_ == nullptr || is_off() || (is(Kind::kList) && items().empty())) return {};
  return words("write a list, or remove the key");
}

std::vector<Value> Value::entries() const {
  std::vector<Value> entries;
  if (is(Kind::kScalar))
    error("{} takes a map, not a single value; write key: value, with a space after the colon", key_);
  if (is(Kind::kList)) error("{} takes a map, not a list; write key: value, without a dash", key_);
  if (!is(Kind::kMap)) return entries;
  entries.reserve(node_->entries.size());
  for (const auto& [key, value] : node_->entries) entries.emplace_back(*reading_, key->text, value, key->at);
  return entries;
}

Section::Section(const Value& value) : value_(value) {
  if (value.is(Kind::kMap)) unread_ = value.entries();
}

Section::~Section() {
  if (value_.is(Kind::kScalar) || value_.is(Kind::kList)) {
    const std::string_view found = value_.is(Kind::kList) ? "a list" : "a single value";
    value_.error("{} takes a map, not {}; write key: value pairs with {}", value_.key(), found,
                 alternatives(known_));
    return;
  }
  if (!value_ || value_.is(Kind::kBroken)) return;
  for (const Value& entry : unread_) report_unknown(entry);
  for (const auto& [key, example] : missing_) value_.error("{0} is missing; add {0}: {1}", key, example);
}

void Section::report_unknown(const Value& entry) {
  const std::string_view word = entry.key().substr(0, entry.key().find_first_of(":="));
  const auto meant = nearest(word, known_);
  std::string remedy = "the keys here are " + alternatives(known_);
  if (meant) {
    remedy = word == entry.key() ? fmt::format("did you mean {}?", *meant)
                                 : fmt::format("write {}: with a space after the colon", *meant);
    std::erase_if(missing_, [&](const Missing& missing) { return missing.key == *meant; });
  }
  value_.reading().errors.add(entry.key_at_, fmt::format("unknown key {}; {}", quote(entry.key()), remedy));
}

Value Section::extract(std::string_view key) {
  const auto found = std::ranges::find(unread_, key, &Value::key);
  if (found == unread_.end()) return {value_.reading(), key, nullptr, value_.at()};
  const Value value = *found;
  unread_.erase(found);
  return value;
}

Value Section::operator[](std::string_view key) {
  known_.push_back(key);
  const auto fallback = std::ranges::find(inherited_, key, &Value::key);
  return fallback != inherited_.end() ? *fallback : extract(key);
}

Value Section::require(std::string_view key, std::string_view example) {
  const Value value = (*this)[key];
  if (!value) missing_.push_back({key, example});
  return value;
}

void Section::refuse(std::initializer_list<std::string_view> keys, std::string_view where) {
  for (const std::string_view key : keys) {
    std::erase_if(inherited_, [key](const Value& fallback) { return fallback.key() == key; });
    if (const Value value = extract(key)) {
      value_.reading().errors.add(value.key_at_, fmt::format("{} has no effect {}; remove it", key, where));
    }
  }
}

void Section::inherit(const Value& fallback, const std::function<Value(const Value& own)>& merge) {
  const auto own = std::ranges::find(unread_, fallback.key(), &Value::key);
  if (own == unread_.end()) {
    inherited_.push_back(fallback);
  } else if (own->is_off()) {
    inherited_.push_back(*own);
    unread_.erase(own);
  } else {
    *own = merge(*own);
  }
}

bool Section::inherits(std::string_view key) const {
  return std::ranges::count(inherited_, key, &Value::key) != 0;
}

void Section::ignore(std::string_view prefix) {
  std::erase_if(unread_, [&](const Value& entry) { return entry.key().starts_with(prefix); });
}

}  // namespace twostep::config
