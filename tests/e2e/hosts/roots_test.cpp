// The gate and the box trust what the host trusts, wherever the host keeps it.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "tests/e2e/hosts/host_files.hpp"
#include "tests/lab/dns_server.hpp"
#include "tests/lab/origin.hpp"
#include "tests/lab/weir.hpp"

namespace weir::lab {
namespace {

const std::string kHello(HttpOrigin::kGreeting);
constexpr std::string_view kInspectNone = "allow: [opaque.example]";
constexpr std::string_view kInspectOne = "allow: [opaque.example, GET inspected.example]";

class Roots : public testing::Test {
 protected:
  Roots() {
    for (const auto* name : {"opaque.example", "inspected.example"}) dns_.add(name, "203.0.113.10");
  }

  std::string root() const { return read_text(authority_.root().certificate); }
  std::string hashed_name() const {
    return output_of({"openssl", "x509", "-noout", "-hash", "-in", authority_.root().certificate})
               .substr(0, 8) +
           ".0";
  }
  // The distribution trusts some CA, but not the one of the origins.
  static void install_another_root() {
    write_text("/etc/ssl/certs/ca-certificates.crt", read_text(Authority().root().certificate));
  }
  static Outcome in_box(std::string_view rules, const std::string& script, const Words& env = {},
                        const Words& flags = {}) {
    return Box(policy(rules), flags).run(shell(script), {.env = env});
  }
  static Outcome probe(const Words& flags = {}) { return run_weir(Words{"probe", "--only", "tls"} + flags); }

  DnsServer dns_;
  Authority authority_;
  HttpOrigin origin_{"203.0.113.10:443", {}, authority_.issue({"opaque.example", "inspected.example"})};
  TempDir folder_;
};

struct Layout {
  std::string name;
  std::string bundle;
  Fields links;   // each with its target
  Words bundles;  // the paths that the distribution's programs are built to open
  std::string java_store;
  std::string java_link;
};

std::vector<Layout> layouts() {
  const std::string debian = "/etc/ssl/certs/ca-certificates.crt", cert_pem = "/etc/ssl/cert.pem";
  const std::string red_hat = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem";
  const std::string red_hat_java = "/etc/pki/ca-trust/extracted/java/cacerts";
  const std::string arch = "/etc/ca-certificates/extracted/tls-ca-bundle.pem";
  const std::string suse = "/var/lib/ca-certificates/ca-bundle.pem";
  const std::string nix = "/nix/store/1-nss-cacert/etc/ssl/certs/ca-bundle.crt";
  const std::string old = "/etc/pki/tls/certs/ca-bundle.crt";
  return {
      {"DebianAndUbuntu", debian, {}, {debian}, "/etc/ssl/certs/java/cacerts", "/etc/ssl/certs/java/cacerts"},
      {"Fedora",
       red_hat,
       {{"/etc/pki/java/cacerts", red_hat_java}},
       {red_hat},
       red_hat_java,
       "/etc/pki/java/cacerts"},
      {"Rhel",
       red_hat,
       {{old, red_hat},
        {"/etc/pki/tls/cert.pem", red_hat},
        {"/etc/ssl/certs", "../pki/tls/certs"},
        {"/etc/pki/java/cacerts", red_hat_java}},
       {old, "/etc/pki/tls/cert.pem", "/etc/ssl/certs/ca-bundle.crt"},
       red_hat_java,
       "/etc/pki/java/cacerts"},
      {"Arch",
       arch,
       {{debian, "../../ca-certificates/extracted/tls-ca-bundle.pem"},
        {cert_pem, "../ca-certificates/extracted/tls-ca-bundle.pem"},
        {"/etc/ssl/certs/java/cacerts", "../../../ca-certificates/extracted/java-cacerts.jks"}},
       {debian, cert_pem},
       "/etc/ca-certificates/extracted/java-cacerts.jks",
       "/etc/ssl/certs/java/cacerts"},
      {"OpenSuse",
       suse,
       {{"/etc/ssl/ca-bundle.pem", "../.." + suse}, {"/etc/ssl/certs", "../../var/lib/ca-certificates/pem"}},
       {"/etc/ssl/ca-bundle.pem", suse},
       "/var/lib/ca-certificates/java-cacerts",
       "/var/lib/ca-certificates/java-cacerts"},
      {"Alpine", debian, {{cert_pem, "certs/ca-certificates.crt"}}, {debian, cert_pem}},
      {"NixOs",
       nix,
       {{"/etc/static", "/nix/store/2-etc/etc"},
        {debian, "/etc/static/ssl/certs/ca-certificates.crt"},
        {old, "/etc/static/pki/tls/certs/ca-bundle.crt"},
        {"/nix/store/2-etc" + debian, nix},
        {"/nix/store/2-etc" + old, nix}},
       {debian, old}}};
}

class Distribution : public Roots, public testing::WithParamInterface<std::size_t> {};

TEST_P(Distribution, ItsRootsServeTheGateAndTheBox) {
  const auto layout = layouts()[GetParam()];
  on_a_host_without_roots([&] {
    write_text(layout.bundle, "# A root\n" + root());
    if (!layout.java_store.empty()) write_text(layout.java_store, "the host's store");
    for (const auto& [path, target] : layout.links) {
      std::filesystem::create_directories(std::filesystem::path(path).parent_path());
      std::filesystem::create_symlink(target, path);
    }
    std::string opaque, both, greetings;
    for (const auto& bundle : layout.bundles) {
      const auto fetch = "curl -sS --cacert " + bundle + " https://opaque.example";
      opaque += fetch + ";";
      both += fetch + " https://inspected.example;";
      greetings += kHello;
    }
    const bool has_java = !layout.java_link.empty();
    const auto plain = in_box(kInspectNone, opaque + (has_java ? "cat " + layout.java_link : ""));
    EXPECT_EQ(plain.out, greetings + (has_java ? "the host's store" : "")) << plain;
    const auto inspecting = in_box(kInspectOne, both + "curl -sS https://opaque.example;" +
                                                    (has_java ? "grep -ao root-1 " + layout.java_link : ""));
    EXPECT_EQ(inspecting.out, greetings + greetings + kHello + (has_java ? "root-1\n" : "")) << inspecting;
    const auto probed = probe();
    EXPECT_TRUE(probed.mentions("1 passed") && probed.mentions("(1 in /etc/")) << probed;
  });
}

INSTANTIATE_TEST_SUITE_P(Every, Distribution, testing::Range<std::size_t>(0, layouts().size()),
                         [](const auto& which) { return layouts()[which.param].name; });

TEST_F(Roots, OneWithTheIssuersNameVouchesOnlyWithItsKeyAndItsTrustSettings) {
  const auto own = authority_.root().certificate;
  const auto namesake = output_of({"openssl", "x509", "-in", own, "-signkey", Authority().root().key});
  const auto rejected = output_of({"openssl", "x509", "-in", own, "-addreject", "serverAuth"});
  on_a_host_without_roots([&] {
    const auto status_with = [](const std::string& bundle) {
      write_text("/etc/ssl/certs/ca-certificates.crt", bundle);
      return in_box(kInspectOne, "curl -s -o /dev/null -w '%{http_code}' https://inspected.example/").out;
    };
    EXPECT_EQ(status_with(root()), "200");
    EXPECT_EQ(status_with(namesake), "502");
    EXPECT_EQ(status_with(rejected), "502");
  });
}

TEST_F(Roots, AHashedFolderIsEnoughAndADanglingLinkIsNoBundle) {
  const auto name = hashed_name();
  on_a_host_without_roots([&] {
    write_text("/etc/ssl/certs/" + name, root());
    std::filesystem::create_symlink("gone", "/etc/ssl/certs/ca-certificates.crt");
    const auto outcome = in_box(kInspectOne, "curl -sS https://inspected.example https://opaque.example");
    EXPECT_EQ(outcome.out, kHello + kHello) << outcome;
  });
}

TEST_F(Roots, ABoxThatInspectsNothingTrustsTheFolderBesideABundle) {
  const auto name = hashed_name();
  on_a_host_without_roots([&] {
    install_another_root();
    EXPECT_EQ(in_box(kInspectNone, "curl -sS https://opaque.example").out, "");
    write_text("/etc/ssl/certs/" + name, root());
    const auto outcome = in_box(kInspectNone, "curl -sS https://opaque.example");
    EXPECT_EQ(outcome.out, kHello) << outcome;
  });
}

TEST_F(Roots, FindingNoneIsAnErrorWhereTheGateNeedsThemAndEachCureWorks) {
  on_a_host_without_roots([&] {
    const std::string fetch = "curl -sS https://inspected.example";
    const auto refused = in_box(kInspectOne, "echo ran");
    EXPECT_EQ(refused.code, 125);
    EXPECT_EQ(refused.out, "");
    EXPECT_TRUE(refused.mentions("trusts no CA") && refused.mentions("ca-certificates")) << refused;
    const auto probed = probe({"--allow", "GET inspected.example"});
    EXPECT_TRUE(probed.code == 1 && probed.mentions("ca-certificates")) << probed;

    const Authority own;
    const auto with_ca =
        fmt::format("tls: {{ca: {{cert: {}, key: {}}}}}", own.root().certificate, own.root().key);
    const auto served = run_weir({"serve", "-p", folder_.write("policy.yaml", policy(kInspectOne, with_ca))});
    EXPECT_TRUE(served.code == 2 && served.mentions("trusts no CA")) << served;

    const auto& file = authority_.root().certificate;
    EXPECT_EQ(in_box(kInspectOne, fetch, {"SSL_CERT_FILE=" + file}).out, kHello);
    const auto trusting = Box(policy(kInspectOne, "tls: {trust: [" + file + "]}")).run(shell(fetch));
    EXPECT_EQ(trusting.out, kHello);
    EXPECT_FALSE(trusting.mentions("no CA")) << trusting;
  });
}

TEST_F(Roots, ARunThatNeedsNoneWorksWithoutThem) {
  on_a_host_without_roots([&] {
    for (const auto* rules :
         {"allow: [opaque.example]", "allow: [\"GET inspected.example:80\"]",
          "allow: [GET inspected.example]\nmirrors: {inspected.example: \"http://m.example/\"}"}) {
      const auto outcome = in_box(rules, "echo ran");
      EXPECT_EQ(outcome.out, "ran\n") << outcome;
      EXPECT_FALSE(outcome.mentions("no CA")) << outcome;
    }
    const auto probed = probe();
    EXPECT_TRUE(probed.code == 0 && probed.mentions("1 unsupported") && probed.mentions("ca-certificates"))
        << probed;
  });
}

TEST_F(Roots, TheProbeFailsIfTheBoxCannotSeeThem) {
  on_a_host_without_roots([&] {
    install_another_root();
    EXPECT_EQ(probe().code, 0);
    const auto probed = probe({"--hide", "/etc/ssl/certs"});
    EXPECT_TRUE(probed.code == 1 && probed.mentions("a box cannot see /etc/ssl/certs")) << probed;
  });
}

TEST_F(Roots, ACompanysCaIsCarriedInWithoutItsKeyWhetherOrNotAHostIsInspected) {
  const std::string damaged = "-----BEGIN CERTIFICATE-----\nMIIBcut\n-----END CERTIFICATE-----\n";
  const auto key = read_text(authority_.root().key);
  const auto file = folder_.write("company.pem", damaged + key + root());
  folder_.write("hashed/" + hashed_name(), key + root());
  const Fields clients = {
      {"SSL_CERT_FILE=" + file, "curl -sS"},
      {"CURL_CA_BUNDLE=" + file, "curl -sS"},
      {"SSL_CERT_DIR=" + folder_ / "hashed",
       "python3 -c 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode(), "
       "end=\"\")'"},
      {"NODE_EXTRA_CA_CERTS=" + file, "node -e 'https.get(process.argv[1], r => r.pipe(process.stdout))'"}};
  const auto look_for_key =
      "; grep -rsF '" + key.substr(key.find('\n') + 1, 64) + "' /etc/weir /etc/ssl /run " + folder_.path();
  on_a_host_without_roots([&] {
    install_another_root();
    EXPECT_TRUE(in_box(kInspectNone, "curl -sS https://opaque.example").mentions("certificate"))
        << "the control";
    EXPECT_TRUE(in_box(kInspectOne, "curl -sS https://inspected.example").mentions("is not trusted"));
    for (const auto& [variable, client] : clients) {
      const auto opaque = fmt::format("{} https://opaque.example{}", client, look_for_key);
      const auto plain = in_box(kInspectNone, opaque, {variable});
      EXPECT_EQ(plain.out, kHello) << variable << plain;
      const auto inspecting =
          in_box(kInspectOne, fmt::format("{} https://inspected.example; {}", client, opaque), {variable});
      EXPECT_EQ(inspecting.out, kHello + kHello) << variable << inspecting;
    }
  });
}

TEST_F(Roots, TheCaForLaterRulesKeepsNoUninspectedBoxFromWorking) {
  const Words env = {"PIP_CERT=" + authority_.root().certificate, "CONDA_SSL_VERIFY=false"};
  const auto outcome = in_box(kInspectNone, "echo $PIP_CERT; curl -sS https://opaque.example", env,
                              {"--read", "/etc", "--env", "PIP_CERT=mine"});
  EXPECT_EQ(outcome.out, "mine\n" + kHello) << outcome;
  EXPECT_FALSE(outcome.mentions("CONDA")) << outcome;
  EXPECT_EQ(in_box(kInspectNone, "echo ran", env, {"--read", "/run"}).out, "ran\n");
  EXPECT_EQ(in_box(kInspectNone, "ls /etc/ssl/certs || echo hidden", env, {"--hide", "/etc/ssl/certs"}).out,
            "hidden\n");
}

TEST_F(Roots, AVariableThatNamesNoCaIsToldOfOnceAndTheRunGoesOn) {
  output_of({"mkfifo", folder_ / "fifo"});
  const Fields cases = {{folder_ / "missing", "No such file"},
                        {folder_ / "fifo", "holds no PEM certificate"},
                        {authority_.root().key, "holds no PEM certificate"},
                        {folder_.make_folder("empty"), "openssl rehash"},
                        {folder_.write("large", root() + std::string(8 << 20, '\n')), "is larger than"}};
  for (const auto& [path, cause] : cases) {
    const auto outcome = in_box(kInspectNone, "echo ran", {"NODE_EXTRA_CA_CERTS=" + path});
    EXPECT_EQ(outcome.out, "ran\n");
    EXPECT_TRUE(outcome.mentions("NODE_EXTRA_CA_CERTS adds no CA") && outcome.mentions(cause)) << outcome;
  }
  const auto told =
      in_box(kInspectOne, "curl -s https://inspected.example",
             {"SSL_CERT_FILE=" + authority_.root().certificate, "PIP_CERT=" + folder_ / "missing"});
  EXPECT_EQ(told.out, kHello);
  EXPECT_TRUE(told.mentions("adds no CA") && told.err.find("adds no CA") == told.err.rfind("adds no CA"))
      << told;
}

TEST_F(Roots, AwsCaBundleIsUnsetUnlessItIsPassedInAndThenHasTheRunsCa) {
  const Words env = {"AWS_CA_BUNDLE=" + authority_.root().certificate};
  EXPECT_EQ(in_box(kInspectOne, "echo ${AWS_CA_BUNDLE-unset}", env).out, "unset\n");
  const auto passed = in_box(kInspectOne, "curl -sS --cacert $AWS_CA_BUNDLE https://inspected.example", env,
                             {"--env", "AWS_CA_BUNDLE"});
  EXPECT_EQ(passed.out, kHello) << passed;
}

}  // namespace
}  // namespace weir::lab
