#include "cli/clients_source.h"

#include <unistd.h>

#include "base/file.h"
#include "http/url.h"
#include "net/loop.h"
#include "upstream/http_client.h"

namespace twostep::cli {
namespace {

Result<std::string> download(const http::Url& address) {
  std::string url =
      fmt::format("{}://{}{}", address.secure ? "https" : "http", address.authority, address.target);
  if (address.target.find(".json") == std::string::npos)
    url += url.ends_with('/') ? "clients.json" : "/clients.json";

  net::Loop loop;
  upstream::HttpClient client(loop, 1);
  Result<upstream::HttpClient::Answer> answer;
  const net::Pending call =
      client.send({.url = url, .largest_answer = census::kLargestDocument}, [&](auto result) {
        answer = std::move(result);
        loop.stop();
      });
  loop.run();
  if (!answer) return fail("{}: {}", url, answer.error());
  if (answer->head.status != 200)
    return fail("{} answered with status {}; is that the metrics address of a current twostep?", url,
                answer->head.status);
  return std::move(answer->body);
}

Result<std::string> read_source(const std::string& source) {
  if (source == "-") return read_all(STDIN_FILENO, "standard input", census::kLargestDocument);
  if (const auto url = http::Url::parse(source)) return download(*url);
  if (source.find(':') != std::string::npos && is_absent(source))
    return fail("{} is no file, and no URL such as http://127.0.0.1:9145", source);
  return read_text_file(source, census::kLargestDocument);
}

}  // namespace

Result<census::Document> read_clients(const std::string& source) {
  const Result<std::string> text = read_source(source);
  if (!text) return tl::unexpected(text.error());
  return census::read_document(*text).map_error([&](const std::string& error) {
    return fmt::format("{} {}", source == "-" ? "standard input" : source, error);
  });
}

}  // namespace twostep::cli
