#include <sys/stat.h>

#include <filesystem>

#include "config/effective.h"
#include "config/site.h"
#include "config/tls_settings.h"

namespace twostep::config {
namespace {

class Including : public Site {
 protected:
  Loaded with(std::string_view included, std::string_view top = "include: [sites/*.yaml]") {
    folder_.write("sites/a.yaml", included);
    folder_.write("main.yaml", file_with({.top = top, .listener = "name: web", .route = "host: main.test"}));
    return load_file(folder_ / "main.yaml");
  }

  /// The errors and warnings, without the folder.
  std::string said(const Loaded& loaded) const {
    std::string text = joined(loaded.errors) + joined(loaded.warnings);
    for (size_t at = 0; (at = text.find(folder_ / "")) != std::string::npos;)
      text.erase(at, (folder_ / "").size());
    return text;
  }
};

TEST_F(Including, NamesAListenerInAnyNaturalWay) {
  for (const char* text :
       {"listeners: [{name: web, routes: [{host: a.test}]}]",
        "listeners: [{address: localhost:443, routes: [{host: a.test}]}]",
        "listeners: [{name: web, address: 127.0.0.1:443, routes: [{host: a.test}]}]",
        "listeners: {web: {routes: [{host: a.test}]}}", "\xEF\xBB\xBFroutes:\r\n- host: a.test\r\n"}) {
    const Loaded loaded = with(text);
    ASSERT_EQ(said(loaded), "") << text;
    EXPECT_EQ(loaded.config->listeners[0].routes.size(), 2U) << text;
  }
}

TEST_F(Including, ReadsEachFileOnceInOrderAndFromItsOwnFolder) {
  folder_.write("sites/B.yaml",
                "upstreams: {first: {servers: [unix:b.sock]}}\ninclude: [../*.yaml, 'x[1]/*']");
  folder_.write("sites/x1/c", "upstreams: {second: {servers: [unix:c.sock]}}");
  folder_.write("sites/.hidden.yaml", "]");
  folder_.write("sites/folder.yaml/file", "]");
  const Loaded loaded = with("upstreams: {third: {servers: [a:1]}}\ninclude: B.yaml");
  ASSERT_EQ(said(loaded), "");
  std::string names;
  for (const Upstream& upstream : loaded.config->upstreams) names += upstream.name + " ";
  EXPECT_EQ(names, "app first second third ");
  EXPECT_NE(effective_yaml(*loaded.config).find("unix:" + folder_ / "sites/x1/c.sock"), std::string::npos);
}

TEST_F(Including, AListenersNewCertificatesJoinThoseThatItInherits) {
  const Loaded loaded = with(
      "listeners: {web: {tls: {certificates: [{cert: ../site.pem}]}}}\ntls: {certificates: [{cert: "
      "../site.pem}]}");
  ASSERT_EQ(said(loaded), "");
  EXPECT_EQ(loaded.config->tls->certificates->credentials.size(), 2U);
  EXPECT_EQ(loaded.config->listeners[0].tls->certificates->credentials.size(), 3U);
}

TEST_F(Including, AddsAcmeNamesAndLeavesAnAliasAlone) {
  folder_.write("a.yaml",
                "tls: {acme: {names: b.example.com}}\nlisteners: {':1': {routes: [{host: a.test}]}}");
  const auto config = valid(R"(include: a.yaml
listeners: [{address: ":1", upstream: app, routes: &shared [{host: b.test}]}, {address: ":2", upstream: app, routes: *shared}]
tls: {acme: {names: a.example.com, accept_terms: true}}
upstreams: {app: {servers: [a:1]}})");
  EXPECT_EQ(joined(config->acme.at(0)->names), "a.example.com\nb.example.com\n");
  EXPECT_EQ(config->listeners[0].routes.size(), 2U);
  EXPECT_EQ(config->listeners[1].routes.size(), 1U);
}

TEST_F(Including, MessagesNameTheRightFileAndLine) {
  const std::pair<const char*, const char*> cases[] = {
      {"\nupstreams: {app: {servers: [a:1]}}",
       "sites/a.yaml:2:13: the upstream \"app\" is already defined on line 13 of main.yaml"},
      {"routes: [{host: main.test}]", "sites/a.yaml:1:10: the route on line 7 of main.yaml"},
      {"routes: [{path_prefix: /admin, allow: [10.0.0.0/8]}]", "line 1 of sites/a.yaml"},
      {"routes: [{upstream: none}]", "sites/a.yaml:1:21: unknown upstream"},
      {"\n\nworkers: 1", "sites/a.yaml:3:1: unknown key \"workers\""},
      {"a: [", "sites/a.yaml:1:"},
      {"\n\x02", "sites/a.yaml:2:1: this is not text"},
      {"- a", "sites/a.yaml:1:1: an included file takes a map"},
      {"listeners: [{address: ':444'}]",
       "sites/a.yaml:1:23: no listener of the main file fits \":444\"; define it there, or write web"},
      {"listeners: [{routes: []}]", "sites/a.yaml:1:13: say which listener"},
      {"tls: {acme: {names: [a.test]}}", "sites/a.yaml:1:7: the main file has no acme section"},
      {"include: none.yaml", "sites/a.yaml:1:10: include: cannot read sites/none.yaml"},
      {"include: none/*.yaml", "sites/a.yaml:1:10: no file matches"},
      {"include: ../main.yaml", "would include itself"},
      {"include: ../pipe", "is not a file"}};
  ASSERT_EQ(::mkfifo((folder_ / "pipe").c_str(), 0600), 0);
  for (const auto& [text, expected] : cases) {
    const std::string messages = said(with(text));
    EXPECT_NE(messages.find(expected), std::string::npos) << text << "\n" << messages;
  }
}

TEST_F(Including, BoundsNestingAndTheTotalSize) {
  for (int i = 0; i < 9; ++i) folder_.write(fmt::format("sites/{}", i), fmt::format("include: '{}'", i + 1));
  EXPECT_NE(said(with("include: '0'")).find("nested more than 8 deep"), std::string::npos);
  folder_.write("sites/large", "");
  std::filesystem::resize_file(folder_ / "sites/large", 16 << 20);
  EXPECT_NE(said(with("include: large")).find("past the limit"), std::string::npos);
}

TEST_F(Including, WarnsOfWhatTheUserCannotReadAgain) {
  constexpr std::string_view kTop = "<<: {user: nobody, include: sites/*.yaml}";
  with("", kTop);
  ::chmod(folder_.path().c_str(), 0755);
  ::chmod((folder_ / "sites").c_str(), 0711);
  ::chmod((folder_ / "sites/a.yaml").c_str(), 0600);
  const std::string messages = said(load_file(folder_ / "main.yaml"));
  EXPECT_NE(messages.find("nobody cannot read sites/a.yaml,"), std::string::npos) << messages;
  EXPECT_NE(messages.find("nobody cannot read sites/,"), std::string::npos) << messages;
}

TEST_F(Including, TextInMemoryReachesNoOtherFolder) {
  for (const char* top : {"include: /*/*", "include: '.*/*'", "include: ../x"})
    EXPECT_NE(said(load(file_with({.top = top}))).find("only files in its own folder"), std::string::npos);
}

}  // namespace
}  // namespace twostep::config
