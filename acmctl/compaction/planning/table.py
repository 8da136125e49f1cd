"""What a compaction keeps, most precious first. Each tier may use its share of the room that those before it left.

To add a tier, write a function in candidates.py, give it a row below and a case in the tests' test_floor.py. It reads a
`PlanningContext` and yields a `Candidate` for each thing to keep. The loop sees to partners, markers and the budget.
In stable mode `TIERS` fill only up to `stable.level_for`, so a tier that needs room there has a row in `RESERVES`.
"""

from acmctl.compaction.planning import candidates as c
from acmctl.compaction.planning import records, reserves
from acmctl.compaction.planning.context import PlanningContext
from acmctl.compaction.planning.reserves import Reserve
from acmctl.compaction.planning.selection import Candidate
from acmctl.compaction.tiers import Tier

Table = list[Tier[PlanningContext, Candidate]]

_BRIEFING_SHARE = 0.2

REQUIRED: Table = [Tier("the provider needs it", c.required)]

ESSENTIAL: Table = [
    Tier("the newest step", c.newest_calls),
    Tier("the current request", c.request, 0.5),
    Tier("system text", c.whole_system_text),
    Tier("system text", c.system_text, 0.75),
    Tier("the current request", c.whole_request),
    Tier("the reply that the request answers", c.question),
    Tier("the newest step", c.whole_newest_step),
    Tier("the newest step", c.newest_step, 0.5),
    Tier("in force", c.in_force, 0.5),
    Tier("the evidence for an active entry", c.ledger_evidence, 0.5),
    Tier("the provider holds its call open", c.open_calls, 0.5),
    Tier("what defines the task", c.briefing, _BRIEFING_SHARE),
    Tier("a rule that is in force", c.standing_rules, 0.15),
]
"""These may use the whole budget, even in stable mode. What has to be cut anyway leaves a share to what follows."""

TIERS: Table = [
    Tier("a client's own instructions", c.boilerplate, 0.15),
    Tier("typed by the user", c.users_words, 0.7),
    Tier("an action", c.actions, 0.8),
    Tier("it matches the focus", c.focus, 0.5),
    Tier("the only record of what came before", c.summaries, 0.4),
    Tier("the state of the work", c.state_of_work, 0.35),
    Tier("said between the user and the agent", records.customers_words, 0.35),
    Tier("a record that a tool returned", records.records),
    Tier("the dialogue", c.dialogue, 0.75),
    Tier("an action", c.publishing_commands, 0.7),
    Tier("a standing rule", c.rules, 0.2),
    Tier("a recent image", c.recent_images, 0.5),
    Tier("one of the newest steps", c.newest_steps, 0.2, skips=False),
    Tier("the work", c.work, 0.6),
    Tier("the dialogue", c.rest_of_dialogue),
    Tier("the work", c.work),
    Tier("one of the newest steps", c.newest_steps, skips=False),
    Tier("there was room", c.leftovers),
]

RESERVES = [
    Reserve(reserves.briefing, _BRIEFING_SHARE),
    Reserve(reserves.actions_and_decisions, 0.4),
    Reserve(reserves.dialogue, 0.9),
    Reserve(reserves.records, 0.7),
]
"""What stable mode sets aside, in order, before it leaves a part of the remaining room free to grow into."""

WINDOW: Table = [Tier("one of the newest steps", c.newest_steps, skips=False)]
"""What the policy `window` has in place of `TIERS`."""
