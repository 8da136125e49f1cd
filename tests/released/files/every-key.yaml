extends: coding
compact:
  strategy: chunks
  low_water: 0.3
  half_life: 9
  pins:
    - {pattern: 'shelf 1 bin 17\b', kind: result, tool: "ba*"}
  kinds:
    reasoning: {cap: 200, max_age: 2}
  tools:
    WebFetch: {cap: 1k, max_age: 20}
  weights: {names: 2, code: 9, failure: 3, attempt: 1, rule: 2, fields: 0.2, promise: 0.3, command: 0.6, prose: 0.7, output: 0.2}
memory:
  revoke_on: [conflict, outcomes, dependency, evidence_gone, decision]
  needs_support: [agent_inference, weak_cue, low_confidence]
  scope_order: [session, checkout, project, machine, user, team, org]
  org_constraints_win: false
  kinds:
    constraint: {mode: always, lifetime: 900d, stale_after: 60d, trust: {user: 3, system: 2, tool: 2, agent_inference: 0}}
    preference: {mode: always, lifetime: 900d, stale_after: 60d, trust: {user: 3, system: 2, tool: 2, agent_inference: 0}}
    fact: {mode: search, lifetime: 900d, stale_after: 60d, trust: {user: 3, system: 2, tool: 2, agent_inference: 0}}
    lesson: {mode: key, lifetime: 900d, stale_after: 60d, trust: {user: 3, system: 2, tool: 2, agent_inference: 0}}
    task_state: {mode: recent, lifetime: 900d, stale_after: 60d, trust: {user: 3, system: 2, tool: 2, agent_inference: 0}}
  keys:
    "*.owner": {mode: key, lifetime: never, stale_after: 30d, many: true, exact: true}
    "sale.open=true": {lifetime: 2d}
  aliases: {port: api.port}
  outcomes: {promote_supports: 4, promote_score: 0.7, revoke_trials: 6, revoke_score: 0.2, recent: 6, recent_least: 4, recent_share: 0.25}
  retrieval: {budget: 1k, recent: 4, stale: false, least_confidence: medium, model: models/embedder, least_similarity: 0.4}
  rules:
    - pattern: 'shelf (?P<shelf>\d+) bin 0: (?P<count>\d+)'
      key: "shelf.{shelf}.first"
      value: "{count} boxes"
      where: result
      tool: Bash
      command: "^cat "
      kind: fact
      scope: project
      confidence: high
