- id: acmctl-check
  name: acmctl check
  description: Lint agent traces and run *.check.yaml files.
  entry: acmctl check
  language: python
  # acmctl finds its own files: a changed policy or trace bears on check files that did not change,
  # and a changed package.json is no trace. So `files` only decides whether the hook runs.
  pass_filenames: false
  files: (?i)\.((json|jsonl|ndjson|traj)(\.gz)?|ya?ml|md|snap)$
- id: acmctl-memory-scan
  name: acmctl memory scan
  description: Find what is stale or contradictory in CLAUDE.md, AGENTS.md and their kin.
  entry: acmctl memory scan
  language: python
  # Memory goes stale when code is changed or deleted, so the hook runs whichever files a commit touches.
  pass_filenames: false
  always_run: true
