#include "client/job_keeper.h"

#include "client/listing.h"
#include "model/spec_text.h"
#include "os/files.h"
#include "os/self.h"

namespace muster::client {
namespace {

using protocol::KeeperLink;
using Link = Result<std::unique_ptr<KeeperLink>>;

Link dial_as_in(std::string_view contact) {
  const auto reply = protocol::decode_keeper_reply(contact).message;
  if (!reply || !std::holds_alternative<protocol::KeeperFound>(*reply))
    return fail({.cause = "the job's keeper is not known"});
  return KeeperLink::dial(std::get<protocol::KeeperFound>(*reply).first);
}

Link nearest_keeper(const Environment& environment) {
  if (environment.contains("MUSTER_JOB_TOKEN"))
    return KeeperLink::on_this_node(value_of(environment, "MUSTER_JOB_TOKEN"));
  return dial_as_in(os::read_or_empty(std::string(value_of(environment, kContactVariable))));
}

Link first_keeper_by_controller(const Environment& environment) {
  auto cluster = Client::open(environment);
  if (!cluster) return fail(cluster.error());
  return model::parse_job_name(value_of(environment, "MUSTER_JOB_ID"))
      .and_then([&](const model::JobName& name) { return running_job(*cluster, name); })
      .and_then([&](const model::Job& job) {
        return fetch_contact_file(*cluster, job.id, job.attempt().allocation.front().node);
      })
      .and_then([](const os::Fd& file) { return dial_as_in(os::read_back(file)); });
}

/// Goes on to the first keeper if `link` is to another, and leaves `link` there.
template <class Reply>
Result<Reply> ask_first(std::unique_ptr<KeeperLink>& link, const protocol::KeeperCall& call) {
  link->send(call);
  auto reply = link->receive();
  if (!reply) return fail(reply.error());
  if (const auto* found = std::get_if<protocol::AskTheFirst>(&**reply)) {
    auto first = KeeperLink::dial(found->first);
    if (!first) return fail(first.error());
    link = std::move(*first);
  } else if (std::holds_alternative<Reply>(**reply)) {
    return std::get<Reply>(std::move(**reply));
  }
  return link->call<Reply>(call);
}

}  // namespace

Result<FirstKeeper> reach_first_keeper(const Environment& environment) {
  const auto introduce = [](std::unique_ptr<KeeperLink> link) {
    return ask_first<protocol::JobFacts>(link, protocol::AskJob{}).map([&](protocol::JobFacts job) {
      return FirstKeeper{std::move(link), std::move(job)};
    });
  };
  auto first = nearest_keeper(environment).and_then(introduce);
  return first ? std::move(first) : first_keeper_by_controller(environment).and_then(introduce);
}

Result<void> tell_first_keeper(const Environment& environment, const protocol::KeeperCall& call) {
  return nearest_keeper(environment)
      .and_then(
          [&](std::unique_ptr<KeeperLink> link) { return ask_first<protocol::Done>(link, call); })
      .map([](protocol::Done) {});
}

Result<os::Fd> fetch_contact_file(Client& cluster, JobId job, const std::string& first_node) {
  return cluster
      .call(protocol::RunCommand{.token = os::random_hex(32),
                                 .job = {job},
                                 .node = first_node,
                                 .arguments = {os::installed_file("muster"), "cluster", "contact"},
                                 .is_bare = true})
      .and_then([](const protocol::CommandEnded& ended) -> Result<os::Fd> {
        if (!ended.status.ok()) return fail({.cause = std::string(trim(ended.errors))});
        return os::make_memory_file(ended.output);
      });
}

Result<std::string> own_contact(const Environment& environment) {
  return KeeperLink::on_this_node(value_of(environment, "MUSTER_JOB_TOKEN"))
      .and_then([](const auto& link) {
        return link->template call<protocol::KeeperFound>(protocol::FindKeeper{});
      })
      .map([](const protocol::KeeperFound& found) { return protocol::encode_keeper_reply(found); });
}

Result<std::optional<protocol::CommandEnded>> run_through_keepers(
    const Environment& environment, const protocol::RunCommand& call) {
  Link link = nearest_keeper(environment);
  if (link && call.node != value_of(environment, "MUSTER_JOB_NODE")) {
    const auto found = ask_first<protocol::KeeperFound>(*link, protocol::FindKeeper{call.node});
    if (!found && found.error().kind == Error::Kind::kNotFound) return fail(found.error());
    if (!found) return std::nullopt;
    if (found->other) link = KeeperLink::dial(*found->other);
    if (found->other && link) (*link)->send(protocol::Introduce{found->first});
  }
  if (!link) return std::nullopt;
  const auto ended = (*link)->call<protocol::CommandEnded>(call);
  if (ended) return *ended;
  if ((*link)->is_open()) return fail(ended.error());
  return std::nullopt;
}

}  // namespace muster::client
