#pragma once

#include "controller/auth/authorise.h"

namespace muster::controller {

/// A submission or a change on its way through the site's submit filter. Does no I/O: the caller
/// runs the filter on each `question` and passes on what it printed, until the call `is_settled`.
class FilteredCall {
 public:
  /// Every new submission is filtered, even a test, and every change that is not an
  /// administrator's.
  static bool is_needed(const Caller& caller, const protocol::Call& call,
                        const ClusterState& state);

  /// Refuses a call that is malformed, or that would need too many questions.
  static Result<FilteredCall> begin(const Caller& caller, protocol::Call call,
                                    const ClusterState& state);

  bool is_settled() const { return refusal_ || answered_ == requests_.size(); }

  /// The JSON for the filter's stdin.
  std::string question() const;

  /// Fails if the filter is at fault, and not if it refuses the job.
  Result<void> on_answer(std::string_view printed);

  /// The call as the filter has left it, or why it is refused.
  Result<protocol::Call> finish(const ClusterState& state) &&;

  /// What the filter had to say of a request that it accepted.
  const Strings& messages() const { return messages_; }

 private:
  using Specs = std::vector<std::shared_ptr<const model::JobSpec>>;

  /// Those of the named jobs that are not over, each once.
  static Result<Specs> specs_of(const protocol::ChangeJobs& call, const ClusterState& state);
  void amend(const model::JobSpec& asked, model::JobSpec allowed);

  protocol::Call call_;
  bool is_test_ = false;  ///< A TestSubmit is filtered as a Submit.
  schedule::UserInfo user_;
  Specs before_;  ///< For a change, what the jobs had when it was asked for.
  std::vector<model::JobSpec> requests_;  ///< One for each question.
  std::size_t answered_ = 0;
  model::SpecChange amendment_;  ///< What the filter adds to a change.
  Strings messages_;
  std::optional<Error> refusal_;
};

}  // namespace muster::controller
