# The policy that applies when none is named. Every other policy extends it, unless its `extends:` names another.
# Mappings merge key by key, `pins` are added to, and any other value replaces the one that it extends.

compact:
  # chunks: keep the most useful lines of the whole history. window: keep the newest whole steps.
  strategy: chunks

  # With --stable, a compaction fills this share of the room that is left after tool schemas, system text, the newest
  # step and the dialogue. Lower means fewer compactions and a cheaper prompt; higher means less is lost.
  low_water: 0.12

  # The number of steps after which recent text is worth half as much.
  half_life: 14

  # Text that must survive. If it cannot fit, compaction fails and names the smallest budget that works.
  # The conditions of one pin must all hold:
  #   - pattern: "TICKET-\\d+"       the lines around each match of a regular expression
  #   - kind: memory                 whole segments of a kind
  #   - tool: "mcp__billing__*"      whole calls and results of a tool
  pins: []

  # Limits for a kind of segment: system, developer, user, harness, summary, memory, document, reasoning, reply, call,
  # result, image or other. `cap` is the most tokens kept of one segment, and `max_age` the most steps for which it is
  # kept. They apply only when a trace is compacted, and never to pins, system text, the request or the newest step.
  # A call cannot be cut, so one over its cap goes whole, with its result.
  kinds:
    reasoning: {max_age: 5}

  # The same limits for a tool's calls and results, by name or glob. They come before those of the kind.
  # `acts` says whether the tool changes something outside the workspace, where its name would mislead. Such calls are
  # kept before any read, and a marker counts those that cannot stay.
  #   WebFetch: {cap: 1k, max_age: 20}
  #   get_next_ticket: {acts: true}
  tools: {}

  # What a chunk of about eight lines of a call or a result earns. Only the ratios matter, and 0 turns one off.
  weights:
    names: 1.0    # for each identifier, path or id that is in use and not kept elsewhere
    code: 16.0    # lines of the files being read and edited, which an edit may have to quote
    failure: 2.0  # evidence of an unresolved failure, beyond the key lines that are always kept
    fields: 0.1   # ids, statuses, permissions and amounts

memory:
  # What may revoke an entry: newer evidence for another value, failed outcomes, a revoked entry that it depends on,
  # the loss of its evidence, and a person's decision. Also: verdict, a judge's word that a newer entry outdates it.
  revoke_on: [conflict, outcomes, dependency, evidence_gone, decision]

  # What starts as a candidate, which is not retrieved until it is confirmed or promoted. Also: low_confidence.
  needs_support: [agent_inference, weak_cue]

  # Of the visible entries with one key, that of the earliest scope here is retrieved, unless its source ranks lower.
  # If they are not listed, `agent` comes just after `user`, and `tenant` just after `org`.
  scope_order: [session, checkout, project, machine, team, user, org]
  # An organisation's constraint comes before all of those.
  org_constraints_win: true

  # mode:        how entries are retrieved. always: in every retrieval. recent: the newest few, in every retrieval.
  #              search: when they match the query, or there is none. key: only when asked for by key.
  # lifetime:    an entry is archived this long after its last support. A duration such as 7d, or never.
  # stale_after: `memory audit` reports an entry that has gone this long without support.
  # trust:       newer evidence revokes older unless its source has a lower number. 0 makes only candidates.
  kinds:
    constraint:
      mode: always
      lifetime: never
      stale_after: never
      trust: {user: 2, system: 2, tool: 0, agent_inference: 0}
    preference:
      mode: always
      lifetime: never
      stale_after: 365d
      trust: {user: 2, system: 2, tool: 0, agent_inference: 0}
    fact:
      mode: search
      lifetime: never
      stale_after: 90d
      trust: {user: 2, system: 2, tool: 2, agent_inference: 1}
    lesson:
      mode: search
      lifetime: never
      stale_after: 180d
      trust: {user: 2, system: 2, tool: 2, agent_inference: 1}
    task_state:
      mode: recent
      lifetime: never
      stale_after: 14d
      trust: {user: 2, system: 2, tool: 2, agent_inference: 1}

  # mode, lifetime and stale_after for keys that match a glob, or KEY=VALUE that does. Later globs override earlier.
  # many: the key may hold several values at once. exact: its values differ even by case or spacing.
  keys:
    repo.default_branch: {exact: true}
    "tool.*.installed=false": {lifetime: 3d}
    # Ledgers of 0.2.0 hold these keys. Without a lifetime, their expired entries would be active again.
    repo.branch: {lifetime: 7d, exact: true}
    "pr.*.state=open": {lifetime: 7d}
    "pr.*.state=merged": {lifetime: 14d}
    "pr.*.state=closed": {lifetime: 14d}
    "file.*=deleted": {lifetime: 30d}
    "file.*=moved:*": {lifetime: 30d}
    "file.*=present": {lifetime: 30d}

  # Other spellings of a key, such as `default_branch: repo.default_branch`.
  aliases: {}

  # An entry's score is (successes + 1) / (trials + 2), from `memory feedback`.
  outcomes:
    promote_supports: 3  # a candidate becomes active with this many observations and successes
    promote_score: 0.6   # and this score
    revoke_trials: 5     # an entry is revoked after this many trials
    revoke_score: 0.3    # with a score under this,
    recent: 5            # or when, of this many last trials,
    recent_least: 3      # if there are at least this many,
    recent_share: 0.34   # under this share succeeded

  retrieval:
    budget: 2k             # tokens, unless --budget is given
    recent: 10             # how many entries the mode `recent` brings
    stale: true            # whether stale entries are retrieved; they are marked as old
    least_confidence: low  # low, medium or high
    model: null            # to search by meaning too: an embedding model's name on Hugging Face, or its folder
    least_similarity: 0.25 # with a model, the cosine from which an entry matches without a word of the query

  # Your own rules for `acmctl ingest`. They are added to those of the policy that this one extends.
  #   - pattern: 'Deployed (?P<service>\w+) version (?P<value>\S+)'
  #     key: "deploy.{service}.version"
  #     where: result      # or user, for what the person typed
  #     command: '^make deploy'
  # Also: value (else the group `value`, else the whole match), tool, kind, scope and confidence.
  rules: []

scan:
  # Files that `memory scan` leaves out, as patterns of a .gitignore at the repository's root. Dependencies, test
  # fixtures and installed skills are left out already. A pattern such as '!vendor/' brings them back.
  exclude: []

  # Types of finding that are not reported: missing, outdated, contradiction, duplicate, secret or oversize.
  exclude_types: []
