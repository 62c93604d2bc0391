#include "config/yaml/environment.h"

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "config/scalars.h"

namespace twostep::config {
namespace {

constexpr size_t kMaxVariables = 4096;
constexpr size_t kShortestSecretValue = 4;
constexpr size_t kShortestTellingPiece = 12;  // In a message about something else.
constexpr size_t kNowhere = std::string_view::npos;

// Stands for a concealed value until its name is put in, so that one variable's name is not taken for
// another's value. No scalar can hold it.
constexpr char kMarker = '\x01';

bool is_variable_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](char c) { return is_alphanumeric(c) || c == '_'; });
}

/// Hiding these wherever they occur would garble messages, and protect nothing.
bool is_commonplace(std::string_view value) {
  return value.size() < kShortestSecretValue || parse_flag(value) || value == "auto";
}

std::vector<std::string_view> alphanumeric_runs(std::string_view text) {
  std::vector<std::string_view> runs;
  for (auto start = text.begin(); (start = std::find_if(start, text.end(), is_alphanumeric)) != text.end();) {
    const auto end = std::find_if_not(start, text.end(), is_alphanumeric);
    runs.emplace_back(start, end);
    start = end;
  }
  return runs;
}

/// A message from which values are being taken.
class Concealment {
 public:
  explicit Concealment(std::string message) : text_(std::move(message)) {
    std::ranges::replace(text_, kMarker, ' ');
  }

  /// Takes out the value in each of its spellings, quoted or not.
  void remove_whole(const EnvVariable& variable) {
    std::vector<std::string> spellings = variable.spellings;
    std::ranges::sort(spellings, std::greater(), &std::string::size);
    for (const std::string& spelling : spellings) {
      if (spelling.empty()) continue;
      const std::string quoted = quote(spelling);
      for (const std::string& form : {quoted, quoted.substr(1, quoted.size() - 2), spelling})
        remove_each(form, variable.name);
    }
  }

  /// Readers cite in quotes a piece of what they were given. This takes out those that are in the value, or
  /// `all`.
  void remove_quotations(const EnvVariable& variable, bool all) {
    const std::string whole = quote(variable.value());
    for (size_t open = 0; (open = text_.find('"', open)) != kNowhere; ++open) {
      size_t close = open + 1;
      while (close < text_.size() && text_[close] != '"') close += text_[close] == '\\' ? 2 : 1;
      if (all || find_ignoring_case(whole, text_.substr(open + 1, close - open - 1)) != kNowhere) {
        replace(open, std::min(close + 1, text_.size()) - open, variable.name);
      } else {
        open = close;
      }
    }
  }

  /// Takes out each word that shares with the value a run of at least `shortest` letters and digits.
  void remove_pieces(const EnvVariable& variable, size_t shortest) {
    for (size_t start = 0; start < text_.size();) {
      std::string_view word = std::string_view(text_).substr(start, text_.find(' ', start) - start);
      word = word.substr(0, word.find_last_not_of(",;:") + 1);
      if (holds_piece(word, variable.value(), shortest)) replace(start, word.size(), variable.name);
      start = std::min(text_.find(' ', start), text_.size()) + 1;
    }
  }

  std::string finish() const {
    std::string message;
    auto name = names_.begin();
    for (const char c : text_) message += c == kMarker ? fmt::format("${}", *name++) : std::string(1, c);
    return message;
  }

 private:
  static bool holds_piece(std::string_view word, std::string_view value, size_t shortest) {
    // Paths are made of the same words as messages, such as "key".
    const auto is_prose = [](char c) { return (c >= 'a' && c <= 'z') || c == '_'; };
    if (value.find('/') != kNowhere && std::ranges::all_of(word, is_prose)) return false;
    const std::vector<std::string_view> own = alphanumeric_runs(value);
    return std::ranges::any_of(alphanumeric_runs(word), [&](std::string_view run) {
      if (run.size() < shortest) return false;
      if (run.size() >= 2 * kShortestSecretValue) return find_ignoring_case(value, run) != kNowhere;
      return std::ranges::any_of(own,
                                 [&](std::string_view piece) { return equals_ignoring_case(piece, run); });
    });
  }

  void remove_each(std::string_view form, std::string_view name) {
    const auto joins = [&](size_t at) {
      return at > 0 && at < text_.size() && is_alphanumeric(text_[at - 1]) && is_alphanumeric(text_[at]);
    };
    for (size_t at = 0; (at = find_ignoring_case(text_, form, at)) != kNowhere; ++at) {
      if (form.size() >= kShortestTellingPiece || (!joins(at) && !joins(at + form.size())))
        replace(at, form.size(), name);
    }
  }

  void replace(size_t start, size_t size, std::string_view name) {
    const std::string_view text = text_;
    const auto first = names_.begin() + std::ranges::count(text.substr(0, start), kMarker);
    names_.insert(names_.erase(first, first + std::ranges::count(text.substr(start, size), kMarker)), name);
    text_.replace(start, size, 1, kMarker);
  }

  std::string text_;
  std::vector<std::string_view> names_;  // One for each marker.
};

}  // namespace

size_t find_ignoring_case(std::string_view text, std::string_view part, size_t start) {
  const auto lower = [](char c) { return to_lower(c); };
  const auto found = std::ranges::search(text.substr(std::min(start, text.size())), part, {}, lower, lower);
  return found.empty() ? kNowhere : found.begin() - text.begin();
}

void EnvVariable::add_spelling(std::string_view text) {
  if (std::ranges::count(spellings, text) == 0) spellings.emplace_back(text);
}

EnvVariable& EnvVariable::word(std::string_view text) {
  if (const auto known = std::ranges::find(words, text, &EnvVariable::value); known != words.end())
    return *known;
  return words.emplace_back(
      EnvVariable{.name = name, .folder = folder, .at = at, .spellings = {std::string(text)}});
}

Result<EnvVariable*> Environment::read(std::string_view reference, Position at) {
  constexpr std::string_view kFrom = " from ";
  const size_t from = reference.find(kFrom);
  const std::string name(reference.substr(0, from));
  const std::string folder(from == kNowhere ? "" : reference.substr(from + kFrom.size()));
  if (!is_variable_name(name) || (from != kNowhere && !folder.starts_with('/')))
    return fail("!env takes only a variable's name, without $ or a default; write it like !env API_TOKEN");
  if (variables_.size() == kMaxVariables)
    return fail("!env is written more than {} times; use an anchor for each variable", kMaxVariables);
  const char* value = std::getenv(name.c_str());
  if (value == nullptr)
    return fail("the environment variable {} is not set; set it for twostep, or write the value here", name);
  const std::string text(trim(value));
  return &variables_.emplace_back(EnvVariable{
      .name = name, .folder = folder, .at = at, .spellings = {text}, .is_secret = !is_commonplace(text)});
}

void Environment::note_public(std::string_view text) {
  for (EnvVariable& variable : variables_)
    variable.is_secret = variable.is_secret && text.find(variable.value()) == kNowhere;
}

std::string Environment::conceal(std::string message, std::optional<Position> at) const {
  if (variables_.empty()) return message;
  std::vector<const EnvVariable*> hidden;
  for (const EnvVariable& variable : variables_) {
    if (variable.is_secret || variable.at == at) hidden.push_back(&variable);
  }
  // One value may hold another, or equal it.
  std::ranges::sort(hidden, std::greater(), [&](const EnvVariable* variable) {
    return std::pair(variable->value().size(), variable->at == at);
  });

  Concealment concealment(std::move(message));
  for (const EnvVariable* variable : hidden) concealment.remove_whole(*variable);
  for (const EnvVariable* variable : hidden) {
    for (const EnvVariable& word : variable->words) {
      if (variable->at == at || !is_commonplace(word.value())) concealment.remove_whole(word);
    }
    if (variable->at == at || !at || !literals_.contains(*at))
      concealment.remove_quotations(*variable, /*all=*/variable->at == at);
    concealment.remove_pieces(*variable, variable->at == at ? 2 : kShortestTellingPiece);
  }
  return concealment.finish();
}

bool Environment::supplied(std::string_view key, std::string_view text) const {
  return std::ranges::any_of(variables_, [&](const EnvVariable& variable) {
    return variable.keys.contains(key) && variable.value() == text;
  });
}

}  // namespace twostep::config
