#include "policy/rule_set.hpp"

#include <algorithm>
#include <bit>
#include <functional>

namespace weir::policy {
namespace {

constexpr auto npos = std::string_view::npos;

std::size_t name_key(std::string_view name) {
  return std::hash<std::string_view>()(name);
}

std::size_t glob_key(std::string_view head, std::string_view tail_and_rest) {
  return name_key(head) * 31 + name_key(tail_and_rest);
}

std::size_t range_key(const AddressRange& range) {
  return std::hash<IpAddress>()(range.first()) ^ static_cast<std::size_t>(range.bits()) * 0x9e3779b97f4a7c15;
}

std::uint32_t tag_of(std::size_t key) {
  return static_cast<std::uint32_t>(key >> (4 * sizeof key));
}

template <class T, class Order>
void insert_once(std::vector<T>& sorted, const T& value, Order order) {
  const auto place = std::lower_bound(sorted.begin(), sorted.end(), value, order);
  if (place == sorted.end() || *place != value) sorted.insert(place, value);
}

}  // namespace

RuleSet::RuleSet(std::vector<Rule> rules)
    : rules_(std::move(rules)), buckets_(std::bit_ceil(2 * rules_.size() + 1)), links_(rules_.size()) {
  // Backwards, so that each chain is in the order of the file.
  for (auto index = static_cast<std::uint32_t>(rules_.size()); index > 0; --index) {
    const auto key = enrol(rules_[index - 1].host());
    auto& bucket = buckets_[key & (buckets_.size() - 1)];
    links_[index - 1] = {tag_of(key), bucket};
    bucket = index;
  }
}

// Gives a pattern's key, and notes which probes will find it.
std::size_t RuleSet::enrol(const HostPattern& host) {
  if (host.kind() == HostPattern::Kind::address) {
    insert_once(prefix_lengths_, host.range().bits(), std::greater<>());
    return range_key(host.range());
  }
  const std::string_view name = host.name();
  if (!host.has_glob()) return name_key(name);
  const auto last_star = name.rfind('*');
  const auto dot = name.rfind('.', last_star);
  const auto from_label = name.substr(dot == npos ? 0 : dot + 1);
  const auto head = from_label.substr(0, from_label.find('*'));
  const auto tail_and_rest = name.substr(last_star + 1);
  insert_once(glob_shapes_, {head.size(), std::min(tail_and_rest.find('.'), tail_and_rest.size())},
              std::less<>());
  return glob_key(head, tail_and_rest);
}

template <class Matches>
void RuleSet::probe(std::size_t key, const Matches& matches, Visitor visitor) const {
  for (auto index = buckets_[key & (buckets_.size() - 1)]; index != 0; index = links_[index - 1].next) {
    if (links_[index - 1].tag == tag_of(key) && matches(rules_[index - 1].host())) visitor(rules_[index - 1]);
  }
}

void RuleSet::visit(std::string_view canonical_name, Visitor visitor) const {
  if (rules_.empty()) return;
  const auto matches = [&](const HostPattern& host) { return host.matches(canonical_name); };
  for (auto suffix = canonical_name; !suffix.empty();) {
    const auto label_size = std::min(suffix.find('.'), suffix.size());
    probe(name_key(suffix), matches, visitor);
    for (const auto shape : glob_shapes_) {
      if (shape.head + shape.tail > label_size) continue;
      probe(glob_key(suffix.substr(0, shape.head), suffix.substr(label_size - shape.tail)), matches, visitor);
    }
    suffix.remove_prefix(std::min(label_size + 1, suffix.size()));
  }
  probe(name_key({}), matches, visitor);
}

void RuleSet::visit(const IpAddress& address, Visitor visitor) const {
  const auto matches = [&](const HostPattern& host) { return host.matches(Host(address)); };
  for (const int bits : prefix_lengths_) probe(range_key(AddressRange(address, bits)), matches, visitor);
}

void visit_matching(RuleSets sets, std::string_view canonical_name, RuleSet::Visitor visitor) {
  for (const auto& set : sets) set->visit(canonical_name, visitor);
}

void visit_matching(RuleSets sets, const Host& host, RuleSet::Visitor visitor) {
  if (host.name() != nullptr) return visit_matching(sets, std::string_view(host.name()->text()), visitor);
  for (const auto& set : sets) set->visit(*host.address(), visitor);
}

}  // namespace weir::policy
