#include <gtest/gtest.h>

#include "tests/lab/dns_server.hpp"
#include "tests/lab/origin.hpp"
#include "tests/lab/weir.hpp"

namespace weir::lab {
namespace {

// Each package, unpacked outside the checkout with its files under prefix().
class Package : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const auto packages = source_path("build/packages");
    if (!exists(packages + "/SHA256SUMS")) GTEST_SKIP() << "./dev package has not been run";
    output_of({"sha256sum", "--check", "SHA256SUMS"}, {.cwd = packages});
    const std::string unpack =
        GetParam() == "deb" ? "dpkg-deb --extract " + packages + "/*.deb ."
                            : "mkdir usr && tar -C usr --strip-components=1 -xf " + packages + "/*.tar.gz";
    output_of(shell(unpack), {.cwd = root_.path()});
  }

  std::string prefix() const { return root_ / "usr"; }
  Outcome in_shell(const std::string& name, const std::string& script) const {
    return run(
        {name, "-c", script},
        {.env = {"PATH=" + prefix() + "/bin:/usr/bin:/bin", "PREFIX=" + prefix()}, .cwd = work_.path()});
  }

  TempDir root_;
  TempDir work_;
};

TEST_P(Package, PassesTheProbe) {
  const auto outcome = in_shell("sh", "weir --version && weir probe");
  EXPECT_EQ(outcome.code, 0) << outcome;
  EXPECT_TRUE(outcome.out.starts_with(run_weir({"--version"}).out)) << outcome;
}

TEST_P(Package, LetsOneHostThroughAndNoOther) {
  DnsServer dns;
  dns.add("*.example", "203.0.113.10");
  const HttpOrigin origin("203.0.113.10:80");
  work_.write("policy.yaml", policy("allow: [a.example]"));

  EXPECT_EQ(in_shell("sh", "weir run -p policy.yaml -- curl -fsS http://b.example/").code, 22);
  EXPECT_TRUE(in_shell("sh", "weir log --denied").mentions("b.example"));
  EXPECT_EQ(origin.connections(), 0);
  EXPECT_EQ(in_shell("sh", "weir run -p policy.yaml -- curl -fsS http://a.example/").out,
            HttpOrigin::kGreeting);
}

TEST_P(Package, IsHardened) {
  const auto headers = in_shell("sh", "readelf --wide --program-headers --dynamic $PREFIX/bin/weir");
  for (const auto* sign : {"GNU_RELRO", "BIND_NOW", "Flags: NOW PIE"})
    EXPECT_TRUE(headers.mentions(sign)) << sign;
  for (const auto* fault : {" RWE ", "TEXTREL", "RPATH", "RUNPATH"})
    EXPECT_FALSE(headers.mentions(fault)) << fault;
  EXPECT_EQ(headers.mentions("NEEDED"), GetParam() == "deb");
  if (GetParam() != "deb") return;
  const auto imports = in_shell("sh", "readelf --wide --dyn-syms $PREFIX/bin/weir");
  EXPECT_TRUE(imports.mentions("__stack_chk_fail"));
  EXPECT_TRUE(imports.mentions("__memcpy_chk"));
}

TEST_P(Package, HasAManPageAUnitAndAProfile) {
  const auto page = in_shell("sh", "man --warnings -M $PREFIX/share/man weir");
  EXPECT_EQ(page.err, "");
  for (const auto* text : {"weir log verify", "--allow RULE", "EXIT STATUS"})
    EXPECT_TRUE(page.mentions(text)) << text;
  for (const auto* file : {"lib/systemd/system/weir.service", "share/weir/apparmor/weir",
                           "share/doc/weir/docs/reference/policy.md"}) {
    EXPECT_TRUE(exists(prefix() + "/" + file)) << file;
  }
  for (const auto* library : {"libboost", "libhiredis", "libminizip", "libssl", "libyaml", "zlib1g"})
    EXPECT_TRUE(exists(prefix() + "/share/doc/weir/licences/" + library)) << library;
}

TEST_P(Package, CompletesInBashFishAndZsh) {
  const auto bash = [&](const std::string& line) {
    return in_shell("bash", "source $PREFIX/share/bash-completion/completions/weir; COMP_LINE='" + line +
                                "'; COMP_POINT=${#COMP_LINE}; _weir weir; echo ${COMPREPLY[*]}")
        .out;
  };
  EXPECT_EQ(bash("weir log ver"), "verify\n");
  EXPECT_EQ(bash("weir run --write . --allow preset:pyp"), "pypi\n");
  EXPECT_EQ(bash("weir run -q curl --al"), "\n");
  EXPECT_EQ(in_shell("fish", "source $PREFIX/share/fish/*/weir.fish; complete -C 'weir run --al'").out,
            "--allow\n");
  EXPECT_EQ(in_shell("zsh",
                     "compadd() { print ${(P)2} }; words=(weir run --mode ob); CURRENT=4; "
                     "source $PREFIX/share/zsh/*/_weir")
                .out,
            "observe\n");
}

INSTANTIATE_TEST_SUITE_P(Each, Package, testing::Values("deb", "tarball"),
                         [](const auto& named) { return named.param; });

}  // namespace
}  // namespace weir::lab
