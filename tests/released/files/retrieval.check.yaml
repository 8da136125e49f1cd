policy: default
memory:
  ingest: [writes.jsonl, AGENTS.md]
  at: 2026-03-10
  queries:
    - {query: port, scope: user=ann, budget: 500, must: ["9090"], must_not: [{key: api.port, value: "8080"}]}
    - {query: engine, must: [{pattern: sql\w+}]}
  audit:
    - {key: api.port, value: "8080", status: revoked}
snapshot: true
