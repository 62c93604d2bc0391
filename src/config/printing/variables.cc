#include "config/printing/variables.h"

#include <algorithm>

#include <yaml-cpp/yaml.h>

#include "base/text.h"
#include "config/effective.h"
#include "config/scalars.h"

namespace twostep::config {
namespace {

// A secret this long is not part of another value by chance.
constexpr size_t kUnmistakableSize = 20;

bool is_spelt(const EnvVariable& variable, std::string_view text) {
  return std::ranges::count(variable.spellings, text) > 0;
}

/// Whether `text` is the printer's way to write the same flag, number, duration or size.
bool has_same_amount(const EnvVariable& variable, std::string_view text) {
  const auto same = [&](auto parse) {
    const auto amount = parse(text);
    return amount && amount == parse(variable.value());
  };
  return same(parse_flag) || same(Time{.min = {}}) || same(Size{});
}

/// Copies the text, with changes, while it walks the tree that was parsed from it.
class Restoration {
 public:
  Restoration(const std::string& printed, const Environment& environment)
      : printed_(printed), environment_(environment) {}

  std::string run() {
    visit(YAML::Load(printed_), {});
    copy_until(printed_.size());
    return std::move(out_);
  }

 private:
  /// The keys that lead to a value. A short form, such as a server's bare address, is printed one deeper.
  struct Keys {
    std::string_view outer;
    std::string_view inner;

    bool fit(const EnvVariable& variable) const {
      return variable.keys.contains(inner) || variable.keys.contains(outer);
    }
  };

  template <typename Predicate>
  const EnvVariable* find(Predicate matches) const {
    const auto found = std::ranges::find_if(environment_.variables(), matches);
    return found != environment_.variables().end() ? &*found : nullptr;
  }

  void visit(const YAML::Node& node, Keys keys) {
    if (node.IsScalar()) return rewrite(node, replacement_of(node.Scalar(), keys));
    if (node.IsSequence()) return visit_list(node, keys);
    for (const auto& entry : node) {
      const std::string& key = entry.first.Scalar();
      const EnvVariable* variable = find([&](const EnvVariable& v) { return v.is_key && is_spelt(v, key); });
      rewrite(entry.first, variable != nullptr ? std::optional(reference(*variable, key)) : std::nullopt);
      visit(entry.second, {keys.inner, key});
    }
  }

  /// The words of one variable become one item, which is cut up again when it is read.
  void visit_list(const YAML::Node& list, Keys keys) {
    const auto is_listed = [&](const EnvVariable& word) {
      return std::any_of(list.begin(), list.end(),
                         [&](const YAML::Node& item) { return is_spelt(word, item.Scalar()); });
    };
    std::vector<const EnvVariable*> written;
    for (const YAML::Node& item : list) {
      const EnvVariable* whole = find([&](const EnvVariable& v) {
        const auto is_item = [&](const EnvVariable& word) { return is_spelt(word, item.Scalar()); };
        return keys.fit(v) && std::ranges::any_of(v.words, is_item) &&
               std::ranges::all_of(v.words, is_listed);
      });
      if (whole == nullptr) {
        visit(item, keys);
      } else if (std::ranges::count(written, whole) > 0) {
        copied_ = end_of(item);  // With the comma or the dash before it.
      } else {
        written.push_back(whole);
        rewrite(item, reference(*whole, item.Scalar()));
      }
    }
  }

  std::optional<std::string> replacement_of(const std::string& text, Keys keys) const {
    const EnvVariable* variable =
        find([&](const EnvVariable& v) { return keys.fit(v) && is_spelt(v, text); });
    if (variable == nullptr)
      variable = find([&](const EnvVariable& v) { return v.is_secret && v.value() == text; });
    if (variable == nullptr && text.size() >= kUnmistakableSize)
      variable = find([&](const EnvVariable& v) { return v.is_secret && is_spelt(v, text); });
    if (variable == nullptr) {
      variable =
          find([&](const EnvVariable& v) { return v.keys.contains(keys.inner) && has_same_amount(v, text); });
    }
    if (variable != nullptr) return reference(*variable, text);

    // A printer has put a secret into a longer text. To lose that text is better than to show it.
    const auto is_inside = [&](const EnvVariable& v) {
      return v.is_secret && v.value().size() >= kUnmistakableSize &&
             find_ignoring_case(text, v.value()) != std::string::npos;
    };
    return find(is_inside) != nullptr ? std::optional(quote(kHiddenValue)) : std::nullopt;
  }

  /// A relative path takes its folder along, since the output may be saved anywhere.
  static std::string reference(const EnvVariable& variable, std::string_view text) {
    if (variable.folder.empty() || text == variable.value()) return "!env " + variable.name;
    YAML::Emitter scalar;
    scalar << YAML::DoubleQuoted << fmt::format("{} from {}", variable.name, variable.folder);
    return fmt::format("!env {}", scalar.c_str());
  }

  /// The emitter writes each scalar on one line, either as it is or in double quotes.
  size_t end_of(const YAML::Node& scalar) const {
    size_t at = scalar.Mark().pos;
    if (printed_[at] != '"') return at + scalar.Scalar().size();
    for (++at; printed_[at] != '"';) at += printed_[at] == '\\' ? 2 : 1;
    return at + 1;
  }

  void rewrite(const YAML::Node& scalar, const std::optional<std::string>& replacement) {
    if (!scalar.IsScalar()) return;
    const size_t start = scalar.Mark().pos;
    copy_until(start);
    copied_ = end_of(scalar);
    out_ += replacement.value_or(printed_.substr(start, copied_ - start));
  }

  /// Between scalars there is only punctuation, and comments.
  void copy_until(size_t end) {
    const std::string between = printed_.substr(copied_, end - copied_);
    const size_t comment = std::min(between.find('#'), between.size());
    const size_t line_end = std::min(between.find('\n', comment), between.size());
    out_ += between.substr(0, comment);
    if (comment != line_end) out_ += environment_.conceal(between.substr(comment, line_end - comment));
    out_ += between.substr(line_end);
    copied_ = end;
  }

  const std::string& printed_;
  const Environment& environment_;
  std::string out_;
  size_t copied_ = 0;
};

}  // namespace

std::string restore_variables(const std::string& printed, const Environment& environment) {
  return environment.variables().empty() ? printed : Restoration(printed, environment).run();
}

}  // namespace twostep::config
