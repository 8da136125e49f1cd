# For customer conversations. policies/default.yaml explains every key.
extends: default

compact:
  # A help article can be retrieved again. The cap is the most tokens kept of one.
  kinds:
    document: {cap: 400}

  weights:
    fields: 2.0   # ids, amounts and statuses
    code: 0.0     # no files are edited
