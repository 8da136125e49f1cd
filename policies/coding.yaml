# For agents that edit code and run tests. policies/default.yaml explains every key.
extends: default

compact:
  # A web page is read once and acted on. The cap is the most tokens kept of one result.
  tools:
    "*web*fetch*": {cap: 1k}
    "*web*search*": {cap: 500}

  # Code and failures count for more than in the default.
  weights:
    code: 20.0
    failure: 3.0
    fields: 0.05
