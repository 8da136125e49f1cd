# For customer conversations. policies/default.yaml explains every key.
extends: default

compact:
  # A case hardly ages: an order number from the first minute still matters in the last.
  half_life: 60

  # A help article can be retrieved again. The cap is the most tokens kept of one.
  kinds:
    document: {cap: 400}

  weights:
    fields: 2.0   # ids, amounts and statuses
    code: 0.0     # no files are edited
