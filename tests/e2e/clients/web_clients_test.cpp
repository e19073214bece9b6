// Real tools in a box. None is told of a proxy or of a certificate authority.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/lab/dns_server.hpp"
#include "tests/lab/registry.hpp"
#include "tests/lab/weir.hpp"

namespace weir::lab {
namespace {

struct Client {
  std::string name;
  std::string program;
  // Fetches from $URL, and prints "fetched" only if that worked.
  std::string script;
  // Puts into the registry what the script needs.
  std::function<void(const Registry&, const std::string& url, const TempDir& work)> prepare;
};

void prepare_java(const Registry&, const std::string&, const TempDir& work) {
  static const TempDir classes;
  if (!exists(classes / "Fetch.class"))
    output_of({"javac", "-J-XX:TieredStopAtLevel=1", "-d", classes.path(),
               source_path("tests/e2e/clients/Fetch.java")});
  work.write("Fetch.class", classes.read("Fetch.class"));
}

void prepare_apt(const Registry& registry, const std::string&, const TempDir& work) {
  registry.add_debian_package("demo");
  work.make_folder("lists/partial");
}

void prepare_cargo(const Registry& registry, const std::string& url, const TempDir& work) {
  registry.add_crate("demo", url);
  work.write("src/lib.rs", "");
  work.write("Cargo.toml",
             "[package]\nname = \"app\"\nversion = \"0.1.0\"\n"
             "[dependencies]\ndemo = {version = \"1\", registry = \"lab\"}\n");
}

std::vector<Client> clients() {
  return {
      {"curl", "curl", "curl -fsS $URL/file"},
      {"wget", "wget", "wget -nv -O- $URL/file"},
      {"git", "git", "git clone $URL/app.git && cat app/file",
       [](auto& registry, auto&, auto&) { registry.add_repository("app.git", {{"file", "fetched"}}); }},
      {"pip", "pip",
       "case $URL in http:*) export PIP_TRUSTED_HOST=${URL#*//};; esac;"  // pip shuns plain HTTP
       " pip install --disable-pip-version-check --no-compile --retries 0 --target deps -i $URL/simple demo"
       " && test -f deps/demo/__init__.py && echo fetched",
       [](auto& registry, auto& url, auto&) { registry.add_python_package("demo", url); }},
      {"requests", "python3",
       R"(python3 -c 'import requests, sys; r = requests.get(sys.argv[1]); r.raise_for_status(); print(r.text)' $URL/file)"},
      {"strict_urllib", "python3",
       "python3 -c 'import ssl, sys, urllib.request as u; c = ssl.create_default_context();"
       " c.verify_flags |= ssl.VERIFY_X509_STRICT; print(u.urlopen(sys.argv[1], context=c).read())' "
       "$URL/file"},
      {"npm", "npm",
       "npm install --no-update-notifier --prefix . --registry $URL @acme/demo"
       " && test -f node_modules/@acme/demo/index.js && echo fetched",
       [](auto& registry, auto& url, auto&) { registry.add_npm_package("@acme/demo", url); }},
      {"node_fetch", "node",
       "node -e 'fetch(process.argv[1]).then(async r => r.ok ? console.log(await r.text()) : "
       "process.exit(1))' "
       "$URL/file"},
      {"java", "javac", "java -XX:TieredStopAtLevel=1 Fetch $URL/file", prepare_java},
      {"cargo", "cargo",
       "CARGO_NET_RETRY=0 CARGO_REGISTRIES_LAB_INDEX=$URL/crates.git cargo fetch"
       " && ls ~/.cargo/registry/cache/*/demo-1.0.0.crate && echo fetched",
       prepare_cargo},
      {"apt", "apt-get",
       R"(echo "deb [trusted=yes] $URL/debian ./" > sources.list
          apt() { apt-get -o Dir::Etc::SourceList=$PWD/sources.list -o Dir::Etc::SourceParts=- -o Dir::Cache=$PWD \
                          -o Dir::State::Lists=$PWD/lists -o Dir::State::Status=/dev/null -o Acquire::Retries=0 "$@"; }
          apt update && apt download demo && test -f demo_1.0.0_all.deb && echo fetched)",
       prepare_apt},
  };
}

std::ostream& operator<<(std::ostream& stream, const Client& client) {
  return stream << client.name;
}

class WebClient : public testing::TestWithParam<Client> {
 protected:
  void SetUp() override {
    if (!has_program(GetParam().program)) GTEST_SKIP() << GetParam().program << " is not installed";
    dns_.add("*.example", "203.0.113.10");
  }

  // Starts the origin of every name, and makes a box in which only allowed.example is allowed.
  void set_scene(const std::string& scheme, std::string_view rule) {
    scheme_ = scheme;
    const bool tls = scheme == "https";
    origin_.emplace(tls ? "203.0.113.10:443" : "203.0.113.10:80", registry_.handler(),
                    tls ? authority_.issue({"allowed.example", "denied.example"}) : Identity());
    box_.emplace(policy(fmt::format("allow: [{}]", rule),
                        tls ? fmt::format("tls: {{trust: [{}]}}", authority_.root().certificate) : ""));
    registry_.add_file("file", "fetched");
    if (GetParam().prepare) GetParam().prepare(registry_, scheme + "://allowed.example", box_->work());
  }

  Outcome fetch_from(std::string_view host) {
    return box_->run(shell(fmt::format("URL={}://{}; {}", scheme_, host, GetParam().script)));
  }

  void expect_denied() {
    const auto outcome = fetch_from("denied.example");
    EXPECT_NE(outcome.code, 0) << outcome;
    EXPECT_TRUE(contains(outcome.err, "--allow denied.example")) << outcome;
    box_->log().await({{"decision", "deny"}, {"reason", "not-allowed"}, {"host", "denied.example"}});
    EXPECT_EQ(origin_->connections(), 0);
    EXPECT_EQ(dns_.count("denied"), 0);
  }

  // Returns the records of the requests that the gate saw.
  std::vector<Json> expect_fetched() {
    const auto outcome = fetch_from("allowed.example");
    EXPECT_EQ(outcome.code, 0) << outcome;
    EXPECT_TRUE(contains(outcome.out, "fetched")) << outcome;
    EXPECT_FALSE(origin_->requests().empty());
    return box_->log().all({{"event", "request"}, {"decision", "allow"}, {"host", "allowed.example"}});
  }

  DnsServer dns_;
  Authority authority_;
  Registry registry_;
  std::optional<HttpOrigin> origin_;
  std::optional<Box> box_;
  std::string scheme_;
};
INSTANTIATE_TEST_SUITE_P(, WebClient, testing::ValuesIn(clients()), testing::PrintToStringParamName());

TEST_P(WebClient, FailsOnADeniedHostAndReachesAnAllowedOne) {
  set_scene("http", "allowed.example");
  expect_denied();
  const auto recorded = expect_fetched();
  EXPECT_EQ(recorded.size(), origin_->requests().size());
}

TEST_P(WebClient, TrustsTheRootsOfTlsTrustAtAnUninspectedHost) {
  set_scene("https", "allowed.example");
  EXPECT_EQ(expect_fetched().size(), 0U);
}

TEST_P(WebClient, AcceptsTheRunsOwnCaAtAnInspectedHost) {
  set_scene("https", "{rule: allowed.example, inspect: true}");
  const auto recorded = expect_fetched();
  EXPECT_EQ(recorded.size(), origin_->requests().size());
}

}  // namespace
}  // namespace weir::lab
