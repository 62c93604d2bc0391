#include "census/user_agent.h"

#include <algorithm>

#include "http/syntax.h"

namespace twostep::census {
namespace {

bool is_product(std::string_view word) {
  const size_t slash = word.find('/');
  return slash != std::string_view::npos && http::is_token(word.substr(0, slash)) &&
         http::is_token(word.substr(slash + 1));
}

/// `text` from the end of the comment with which it begins. Comments nest.
std::string_view after_comment(std::string_view text) {
  size_t end = 1;
  for (size_t depth = 1; depth > 0 && end < text.size(); ++end) {
    if (text[end] == '(') ++depth;
    if (text[end] == ')') --depth;
    if (text[end] == '\\') ++end;
  }
  return text.substr(std::min(end, text.size()));
}

/// Every browser claims these, and says who it is only at the end.
bool is_pretence(std::string_view product) {
  return product.starts_with("Mozilla/") || product.starts_with("AppleWebKit/");
}

struct Products {
  std::string text;
  bool is_whole = true;
};

Products collect_products(std::string_view rest, bool keeps_pretences) {
  const auto ends_word = [](char c) { return c == ' ' || c == '\t' || c == '('; };
  Products products;
  products.text.reserve(kMostUserAgentBytes);
  while (!rest.empty()) {
    const std::string_view word(rest.begin(), std::ranges::find_if(rest, ends_word));
    rest = rest.front() == '(' ? after_comment(rest) : rest.substr(std::max<size_t>(word.size(), 1));
    if (!is_product(word) || (!keeps_pretences && is_pretence(word))) continue;
    const std::string_view gap = products.text.empty() ? "" : " ";
    if (products.text.size() + gap.size() + word.size() > kMostUserAgentBytes) {
      products.is_whole = false;
    } else {
      products.text.append(gap).append(word);
    }
  }
  return products;
}

}  // namespace

std::string product_tokens(std::string_view user_agent) {
  Products products = collect_products(user_agent, true);
  if (!products.is_whole) products = collect_products(user_agent, false);
  return std::move(products.text);
}

void Poll::vote(std::string_view name, uint64_t votes) {
  if (name.empty()) return;
  if (name == leader_) {
    lead_ += votes;
  } else if (votes <= lead_ && !leader_.empty()) {
    lead_ -= votes;
  } else {
    leader_ = name;
    lead_ = votes - lead_;
  }
}

}  // namespace twostep::census
