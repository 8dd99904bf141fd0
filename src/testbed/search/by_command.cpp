#include "sys/shell.hpp"
#include "testbed/search/proposers.hpp"

namespace perceptile::testbed::search {

Proposer command_proposer(const std::string& command, double seconds, std::int64_t memory_bytes) {
  return {"command", [=](const Archive& archive, const Ticket& ticket) {
            std::vector<int> parents;
            if (const auto verified = archive.verified(); !verified.empty()) parents = {verified[0]->number};
            return Draft{parents, [=, json = archive.json_for(ticket.number)] {
                           return shell_output(command, json,
                                               {std::min(seconds, ticket.seconds_left()), memory_bytes});
                         }};
          }};
}

}  // namespace perceptile::testbed::search
