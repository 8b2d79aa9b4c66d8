// A keeper's part in checkpoints: when to ask for one, and what to make of the answer.
#include "agent/keeper/keeper.h"
#include "os/self.h"

namespace muster::agent {

void Keeper::on_checkpoint_news(const checkpoint::News& news) {
  using Heard = checkpoint::News::Kind;
  finish_starting();
  switch (news.kind) {
    case Heard::kScriptEnded:
      return on_script_exit(news.status);
    case Heard::kCannotStart:
      return perform(life().on_refused(Kind::kNodeUnsuited, news.text));
    case Heard::kRestored:
      // The output may have been cut back, and all of it is this run's.
      for (auto& start : start_report_.output_starts) start = start ? std::optional(0UL) : start;
      return tell(protocol::CheckpointNews{assignment_.start.id, "", true, news.text});
    case Heard::kSaved:
      return perform(life().on_saved(news.is_final, os::now()));
    case Heard::kSaveFailed:
      return perform(life().on_save_failed(news.is_final, news.text));
  }
}

void Keeper::await_save(Duration pause) {
  next_save_ = loop_.after(pause, [this] { perform(life().on_save_due()); });
}

void Keeper::limit_save(Duration limit) {
  save_deadline_ = loop_.after(limit, [this] { perform(life().on_save_overdue()); });
}

}  // namespace muster::agent
