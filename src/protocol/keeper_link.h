#pragma once

#include <deque>

#include "protocol/keeper_calls.h"
#include "wire/link.h"
#include "wire/tls.h"

namespace muster::protocol {

/// A connection to one keeper, for a caller that may block.
class KeeperLink {
 public:
  static Result<std::unique_ptr<KeeperLink>> on_this_node(std::string_view token);

  /// Tries all of the addresses at once.
  static Result<std::unique_ptr<KeeperLink>> dial(const KeeperContact& contact);

  void send(const KeeperCall& call);

  /// Gives nothing if `patience` has passed. A refusal is an error, and so is a closed connection.
  Result<std::optional<KeeperReply>> receive(std::optional<Duration> patience = {});

  template <class Reply>
  Result<Reply> call(const KeeperCall& call, std::optional<Duration> patience = {}) {
    send(call);
    return receive(patience).and_then([](std::optional<KeeperReply> reply) -> Result<Reply> {
      if (reply && std::holds_alternative<Reply>(*reply)) return std::get<Reply>(std::move(*reply));
      return fail({.cause = "the job's keeper did not answer"});
    });
  }

  bool is_open() const { return link_ != nullptr; }

 private:
  wire::Link::Handlers handlers();

  os::EventLoop loop_;
  std::optional<wire::Tls> tls_;
  std::unique_ptr<wire::Link> link_;
  std::deque<KeeperReply> replies_;
};

/// Calls `visit` with the position of each keeper that can be reached, and a link to it. It blocks,
/// and uses up to `most_threads`, so that a node which is down delays only one of them.
void for_each_keeper(std::span<const KeeperContact> contacts, std::size_t most_threads,
                     const std::function<void(std::size_t, KeeperLink&)>& visit);

}  // namespace muster::protocol
