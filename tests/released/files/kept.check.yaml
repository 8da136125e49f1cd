trace: chat.jsonl
policy: pinned-window.yaml
budgets: [1k, 32k]
survive: [Never edit the files in vendor/, {pattern: 'test_\w+'}]
checkpoint:
  budget: 1k
  holds: [{type: constraint, text: Never edit}]
replay: {max_tokens_per_step: 4k, max_cost_per_step: 4k, max_compactions: 9, max_quoted_dropped: 9, max_repeated_failures: 9}
use_memory: false
ignore: [roomy-budget]
snapshot: true
