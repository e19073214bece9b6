#pragma once

#include "base/io/deadline.hpp"
#include "proxy/admission/identity.hpp"
#include "proxy/admission/open_flow.hpp"

namespace weir::proxy {

// Rules that the user has approved once.
using Approvals = std::vector<std::shared_ptr<const policy::RuleSet>>;

constexpr std::string_view kIssuerAddressHint =
    R"(list its address under "addresses" in its entry of tokens.oidc)";

// Who is at the other end of one connection. It is in its worker's list for as long as that lasts.
class Downstream final : public io::Link, public io::FailureHandler {
 public:
  // What a connection needs of the flows on it.
  class Member : public io::Link {
   public:
    // Judges it again by the client's present identity and policy, and cuts it if it is now denied.
    virtual void review() = 0;
    // Lets no more of its bytes pass. An empty `error` is no fault.
    virtual void stop(std::string error) = 0;
    virtual bool carries_requests() const = 0;
    virtual std::size_t backlog() const = 0;
    virtual OpenFlow describe() const = 0;

   protected:
    ~Member() = default;
  };

  Downstream(WorkerContext& thread, const Endpoint& from);
  // The gate itself, when it asks an issuer for keys.
  Downstream(WorkerContext& thread, Identity own);
  ~Downstream();

  // The same client, without a connection: for requests that the gate makes on its behalf.
  std::unique_ptr<Downstream> twin() const;

  bool is_the_gate() const { return is_the_gate_; }
  const Endpoint& source() const { return source_; }
  const Identity& identity() const { return identity_; }
  const FairShareLimiter::Permit& permit() const { return permit_; }
  ConfigSnapshot& config() const { return *identity_.config; }
  policy::Timeouts timeouts() const { return config().policy->network.timeouts; }

  // Each identifies the client again.
  void show_source(const Endpoint& from);
  void show_certificate(std::string name);
  void show_token(std::string token);

  // The client's rules, the redirect that may have opened the place, and its token's scope.
  policy::Verdict decide(const policy::Destination& to, bool granted = false,
                         const Approvals& more = {}) const;
  // Whether one more rule could turn this denial round, and the user may be asked for it.
  bool may_ask(const policy::Verdict& denial, const policy::Destination& to) const;
  // What the user can run in order to follow the hint now, if anything.
  std::string live_command(std::string_view hint) const;
  // A record that says who asked.
  audit::Record record(audit::Event event) const;

  // After a reload, a quarantine, a revocation or its token's end: cuts whatever is now denied.
  void review();
  // Whether no request or tunnel is under way.
  bool is_idle() const;
  // The connection is served inside this deadline's run(), so that hang_up() can end it.
  io::Deadline& lifetime() { return lifetime_; }
  void hang_up() { lifetime_.set(Duration::zero()); }
  // One of the connection's tasks has thrown: records that, and hangs up.
  void on_failure(const std::exception_ptr& failure) override;
  bool has_failed() const { return has_failed_; }

  // The client and its address, because one client of the policy may be a whole fleet.
  std::string memory_key() const;
  // The bytes that wait in the gate for this connection. HTTP/2 streams have bounds of their own.
  std::size_t backlog() const;
  // Its client has too many of those: records that, and resets the connection.
  void shed();

  WorkerContext& worker;
  audit::Via via = audit::Via::http;
  Process process;
  Connection* connection = nullptr;  // the client's, to be looked at only
  Approvals approvals;               // of its tunnel
  io::Link flows;
  bool connection_counted = false;
  // A tunnel counts as one request, and has looked its name up. If requests then show inside it, the
  // first of them is that one.
  bool request_counted = false;
  dns::SharedAnswer tunnel_answer;
  bool was_idle = false;
  bool speaks_http2 = false;

 private:
  void identify_anew(const Identity& before);
  void watch_token();

  Endpoint source_;
  IdentityProofs proofs_;
  Identity identity_;
  FairShareLimiter::Permit permit_;
  io::Deadline lifetime_;
  std::unique_ptr<io::Timer> token_watch_;
  bool has_failed_ = false;
  bool is_the_gate_ = false;
};

}  // namespace weir::proxy
